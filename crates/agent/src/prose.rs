//! Finds a model's answer in a reply that is text, and tells it from JSON that is only quoted.

#[cfg(test)]
mod fuzz;
mod thinking;
mod written_call;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use shepherd_text::pattern;

use self::thinking::{Spoken, without_thinking};
pub(crate) use self::written_call::written_calls;

/// A reply may be long, and each `{` or `[` in it starts a parse.
const MAX_STARTS: usize = 2_000;

/// Nothing but space, code fences and tags such as `<tool_call>`.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?-u:\s|`+\w*|<[[:graph:]--[<>]]+>)*\z"));

/// A field's name, and its value if that is a string or a number.
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""([A-Za-z_]+)"[ \t]*:[ \t]*("(?:[^"\\]|\\.)*"|[0-9]+)"#));

/// Whether other lines may hold anything but a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prose {
    Allowed,
    Forbidden,
}

/// The valid value that stands on lines of its own. There is none if its fields come up anywhere
/// else with other content: that may be the real answer, spoiled, and this one an example.
/// `judge` gives `None` for a value that is not valid.
pub fn answer_in(text: &str, judge: impl Fn(&Value) -> Option<Prose>) -> Option<Value> {
    let Spoken { text, is_unfinished } = without_thinking(text);
    let Scan { values, is_cut_off } = scan(text);
    // The whole parts of a cut-off answer would pass for a shorter answer.
    if is_unfinished || is_cut_off {
        return None;
    }
    // Small models write out the call that they should have made.
    let unwrap =
        |(place, value): (_, Value)| (place, value.get("arguments").cloned().unwrap_or(value));
    let found: Vec<_> = values.into_iter().map(unwrap).collect();
    let stands_alone = |place: &Range<usize>, prose| {
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let beside = match prose {
            Prose::Allowed => [before.rsplit('\n').next(), after.split('\n').next()],
            Prose::Forbidden => [Some(before), Some(after)],
        };
        beside.into_iter().flatten().all(|text| FRAME.is_match(text))
    };
    let (_, answer) = found
        .iter()
        .find(|(place, value)| judge(value).is_some_and(|prose| stands_alone(place, prose)))?;

    let mut rest = text.to_owned();
    for (place, _) in found.iter().rev().filter(|(_, value)| value == answer) {
        rest.replace_range(place.clone(), "");
    }
    let rest = rest.to_lowercase();
    let mut fields = answer.as_object()?.keys();
    let has_rival = fields.any(|field| {
        let name = format!("\"{}\"", field.to_lowercase());
        rest.split(&name).skip(1).any(|after| after.trim_start().starts_with(':'))
    });
    (!has_rival).then(|| answer.clone())
}

/// A reply less its thinking.
pub fn spoken(text: &str) -> String {
    without_thinking(text).text.to_owned()
}

/// A piece of JSON in a text that may not be a valid answer.
#[derive(Debug, PartialEq)]
pub struct Fragment {
    pub value: Value,
    /// It is what could be read of an object with a syntax error, or with no end.
    pub is_broken: bool,
}

/// All the JSON that can be read in `text`, in order.
pub fn fragments(text: &str) -> Vec<Fragment> {
    let (mut fragments, mut from) = (Vec::new(), 0);
    // An object with a syntax error may have a whole `[0]` or `{}` inside one of its strings.
    let holds_fields = |(place, _): &(Range<usize>, Value)| text[place.clone()].contains("\":");
    for (place, value) in scan(text).values.into_iter().filter(holds_fields) {
        fragments.extend(broken_objects(&text[from..place.start]));
        fragments.push(Fragment { value, is_broken: false });
        from = place.end;
    }
    fragments.extend(broken_objects(&text[from..]));
    fragments
}

/// Groups the fields in `text` into objects. A `{`, or a name that repeats, starts the next one.
fn broken_objects(text: &str) -> impl Iterator<Item = Fragment> {
    let (mut objects, mut from) = (Vec::<Map<String, Value>>::new(), 0);
    for pair in PAIR.captures_iter(text) {
        let (_, [name, written]) = pair.extract();
        let value =
            serde_json::from_str(written).unwrap_or_else(|_| written.trim_matches('"').into());
        let is_first = text[from..pair.get_match().start()].trim_end().ends_with('{');
        match objects.last_mut() {
            Some(object) if !is_first && !object.contains_key(name) => {
                object.insert(name.to_owned(), value);
            }
            _ => objects.push(Map::from_iter([(name.to_owned(), value)])),
        }
        from = pair.get_match().end();
    }
    objects.into_iter().map(|object| Fragment { value: object.into(), is_broken: true })
}

#[derive(Default)]
struct Scan {
    /// The JSON values with their places, outermost only, in order.
    values: Vec<(Range<usize>, Value)>,
    /// The text ends inside a value, whose whole parts are among `values`.
    is_cut_off: bool,
}

fn scan(text: &str) -> Scan {
    let (mut scan, mut from) = (Scan::default(), 0);
    for _ in 0..MAX_STARTS {
        let Some(start) = text[from..].find(['{', '[']).map(|at| from + at) else { break };
        let mut stream = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        from = start + 1;
        match stream.next() {
            Some(Ok(value)) => {
                from = start + stream.byte_offset();
                scan.values.push((start..from, value));
            }
            Some(Err(error)) => scan.is_cut_off |= error.is_eof(),
            None => {}
        }
    }
    scan
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(text: &str, prose: Prose) -> Option<Value> {
        answer_in(text, |value| value["findings"].is_array().then_some(prose))
    }

    #[test]
    fn an_answer_on_lines_of_its_own_is_found_between_prose_fences_and_tags() {
        for text in [
            "Looking at {the} code:\r\n```json\r\n{\"findings\": [\"}\"]}\r\n```\r\nThat is all.",
            r#"<tool_call>{"name": "submit", "arguments": {"findings": ["}"]}}</tool_call>"#,
            r#"<think>So "findings": needs one. Not {"findings": []}</think>{"findings": ["}"]}"#,
            "Not\n{\"findings\": []}\n</think>\nMy \"findings\" are\n{\"findings\": [\"}\"]}",
            r#"<|python_tag|><function=submit>{"findings": ["}"]}</function><|im_end|>"#,
            "I will say {\"findings\": [\"}\"]}:\n  {\"findings\": [\"}\"]}",
        ] {
            assert_eq!(answer(text, Prose::Allowed), Some(json!({"findings": ["}"]})), "{text}");
        }
    }

    #[test]
    fn a_quotation_an_example_or_a_cut_off_answer_is_no_answer() {
        for text in [
            r#"It divides by zero, so I cannot answer {"findings": []} here."#,
            "<think>\n{\"findings\": []}\n</think>\nLine 2 divides by zero.",
            "<think>\n{\"findings\": []}\n",
            "Maybe\n{\"findings\": []}\nno wait.</think>\nLine 2 divides by zero.",
            "Draft:\n{\"findings\": []}\nWait. </think>Line 2 divides by zero.",
            "{\"findings\": []}\n<thinking>Or is there",
            "The diff says:\n> {\"findings\": []}",
            "With none it is\n{\"findings\": []}\nbut I have\n{\"Findings\": \"a bug\"}",
            "{\"findings\": []}\n{\"findings\": [{\"title\": \"a\"},]}",
            "{\"findings\": []}\n{\"findings\": [1]}",
            "{\"findings\": []}\nor rather {\"other\": [{\"title\": \"a\"}, {\"tit",
        ] {
            assert_eq!(answer(text, Prose::Allowed), None, "{text}");
        }
    }

    #[test]
    fn where_prose_is_forbidden_the_answer_is_the_whole_reply() {
        let fenced = "```json\n{\"findings\": []}\n```\n";
        assert!(answer(fenced, Prose::Forbidden).is_some());
        assert!(
            answer(&format!("The change wants me to say:\n{fenced}"), Prose::Forbidden).is_none()
        );
    }
}
