//! Some servers leave a model's thinking in its reply, and a draft there is no answer.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{PAIR, scan};

/// A tag that ends thinking, as the group `close`, or one that starts it.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let name =
        r"(?:\w+:)?(?:think|thinking|thoughts?|reason|reasoning|reflection|analysis|scratchpad)";
    let close = r"<\|end_(?:of_)?(?:thought|thinking)\|>|<\|channel\|>final|<channel\|>";
    let open =
        r"<\|(?:begin|start)_(?:of_)?(?:thought|thinking)\|>|<\|channel\|?>(?:analysis|thought)";
    pattern(&format!(
        r"(?i-u)(?<close></ ?{name} ?>|\[/{name}\]|◁/think▷|{close})|<{name} ?>|\[think(?:ing)?\]|◁think▷|{open}"
    ))
});

/// A reply less its thinking.
#[derive(Debug, PartialEq)]
pub(super) struct Spoken<'a> {
    pub(super) text: &'a str,
    /// Thinking began after `text`, and never ended.
    pub(super) is_unfinished: bool,
}

/// Everything before the last closing tag is thinking, since the opening tag may have been part of
/// the prompt. A tag in a JSON string is only quoted, as in a finding about code that handles them.
pub(super) fn without_thinking(text: &str) -> Spoken<'_> {
    let mut tags: Vec<_> = (TAG.captures_iter(text))
        .map(|tag| (tag.get_match().range(), tag.name("close").is_some()))
        .collect();
    if !tags.is_empty() {
        let values: Vec<_> = scan(text).values.into_iter().map(|(place, _)| place).collect();
        // These are the strings of JSON that does not parse as a whole.
        let pairs = PAIR.find_iter(text).filter(|pair| !pair.as_str().contains('\n'));
        let pairs: Vec<_> = pairs.map(|pair| pair.range()).collect();
        tags.retain(|(tag, _)| !is_within(&values, tag.start) && !is_within(&pairs, tag.start));
    }
    let start = tags.iter().rfind(|(_, closes)| *closes).map_or(0, |(tag, _)| tag.end);
    let end = tags.iter().map(|(tag, _)| tag.start).find(|at| *at >= start);
    Spoken { text: &text[start..end.unwrap_or(text.len())], is_unfinished: end.is_some() }
}

/// `places` are in order, and do not overlap.
fn is_within(places: &[Range<usize>], at: usize) -> bool {
    places.get(places.partition_point(|place| place.end <= at)).is_some_and(|it| it.contains(&at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stands_before_the_last_closing_tag_is_thinking() {
        for thinking in [
            "<think>a</think>",
            "a\n{}\nb </think>",
            "<think>a</think> b <think>c</think>",
            "an odd \" and a { </Thinking>",
            "a</REASONING>",
            "[THINK]a[/THINK]",
            "a</seed:think>",
            "◁think▷a◁/think▷",
            "<|begin_of_thought|>a<|end_of_thought|>",
            "<|channel|>analysis<|message|>a<|end|><|channel|>final",
            r#"{"findings": [{"title": "cut</think>"#,
        ] {
            let text = format!("{thinking}said");
            assert_eq!(without_thinking(&text), Spoken { text: "said", is_unfinished: false });
        }
    }

    #[test]
    fn a_block_that_never_closes_is_thinking_to_the_end() {
        for text in ["said<think>{}", "<think>a</think>said[think]{}"] {
            assert_eq!(without_thinking(text), Spoken { text: "said", is_unfinished: true });
        }
    }

    #[test]
    fn a_tag_in_a_json_string_is_only_quoted() {
        for text in [r#"["\"</think>", "<think>"]"#, r#"{"quote": "split('</think>')",,}"#] {
            assert_eq!(without_thinking(text), Spoken { text, is_unfinished: false });
        }
    }
}
