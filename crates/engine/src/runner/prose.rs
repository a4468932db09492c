//! Finds a model's answer in a reply that is text, and tells it from JSON that is only quoted.

#[cfg(test)]
mod fuzz;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shepherd_text::pattern;

/// A reply may be long, and each `{` or `[` in it starts a parse.
const MAX_STARTS: usize = 2_000;

/// Nothing but space, code fences and tags such as `<tool_call>`.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?-u:\s|`+\w*|<[[:graph:]--[<>]]+>)*\z"));

/// Whether other lines may hold anything but a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prose {
    Allowed,
    Forbidden,
}

/// The valid value that stands on lines of its own. There is none if its fields come up anywhere
/// else with other content: that may be the real answer, spoiled, and this one an example.
pub(super) fn answer_in(
    text: &str,
    prose: Prose,
    is_valid: impl Fn(&Value) -> bool,
) -> Option<Value> {
    let text = without_thinking(text);
    // Small models write out the call that they should have made.
    let unwrap =
        |(place, value): (_, Value)| (place, value.get("arguments").cloned().unwrap_or(value));
    let found: Vec<_> = embedded_values(text).into_iter().map(unwrap).collect();
    let stands_alone = |place: &Range<usize>| {
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let beside = match prose {
            Prose::Allowed => [before.rsplit('\n').next(), after.split('\n').next()],
            Prose::Forbidden => [Some(before), Some(after)],
        };
        beside.into_iter().flatten().all(|text| FRAME.is_match(text))
    };
    let (_, answer) = found.iter().find(|(place, value)| stands_alone(place) && is_valid(value))?;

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

/// Some servers leave a model's thinking in its reply, and a draft there is no answer. The opening
/// tag may have been part of the prompt.
fn without_thinking(text: &str) -> &str {
    let is_open = text.trim_start().starts_with("<think>");
    // No JSON string holds a line break, so beside one the tag is not part of an answer.
    let ends = if is_open { &["</think>"][..] } else { &["\n</think>", "</think>\n"] };
    match ends.iter().find_map(|end| text.split_once(end)) {
        Some((_, reply)) => reply,
        None if is_open => "",
        None => text,
    }
}

/// The JSON values in `text` with their places, outermost only, in order.
fn embedded_values(text: &str) -> Vec<(Range<usize>, Value)> {
    let (mut values, mut from) = (Vec::new(), 0);
    for _ in 0..MAX_STARTS {
        let Some(start) = text[from..].find(['{', '[']).map(|at| from + at) else { break };
        let mut stream = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        from = match stream.next() {
            Some(Ok(value)) => {
                let end = start + stream.byte_offset();
                values.push((start..end, value));
                end
            }
            // The whole parts of a cut-off answer would pass for a shorter answer.
            Some(Err(error)) if error.is_eof() => return Vec::new(),
            _ => start + 1,
        };
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(text: &str, prose: Prose) -> Option<Value> {
        answer_in(text, prose, |value| value["findings"].is_array())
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
