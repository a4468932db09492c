//! Properties of the search for JSON in a model's prose.

use serde_json::{Value, json};
use shepherd_fuzz::{Inputs, parts, target};
use shepherd_text::shorten;

use super::{MAX_STARTS, Prose, answer_in, fragments, scan, spoken};

target!(
    fuzz_lenient_json,
    |input| {
        let [text] = parts(input);
        for (place, value) in scan(&text).values {
            assert_eq!(serde_json::from_str::<Value>(&text[place]).unwrap(), value);
        }
        assert!(answer_in(&text, |_| Some(Prose::Allowed)).is_none_or(|it| it.is_object()));
        assert!(text.contains(&spoken(&text)));
        assert!(fragments(&text).iter().all(|it| it.value.is_object() || it.value.is_array()));
        an_answer_is_found_whole_or_not_at_all(&text);
        thinking_is_never_the_answer_and_never_hides_it(&text);
    },
    Inputs {
        seeds: &[
            "Looking at {the} code:\n```json\n{\"a\": [1.5e3, {\"b\": \"}é\"}, null]}\n```",
            "<think>{\"a\": 1}</think>{\"a\": \"</think>\",}"
        ],
        words: &[
            "{", "}", "[", "]", "\"", "\\", "\\u", ":", ",", "[]", "{}", "-", "\n", "\0", "🐑",
            "<think>", "</think>", "[/THINK]", "\"a\":"
        ],
    }
);

fn an_answer_is_found_whole_or_not_at_all(text: &str) {
    let answer = json!({"findings": [{"title": text, "line": -1.5}, {"body": [text, true]}]});
    let (prose, written) = (text.replace(['{', '['], ""), answer.to_string());
    let place = prose.len()..prose.len() + written.len();
    assert_eq!(scan(&format!("{prose}{written}{prose}")).values, [(place, answer)]);

    let place = text.bytes().map(usize::from).sum::<usize>() % written.len();
    let cut_off = &written[..written.floor_char_boundary(place)];
    assert!(cut_off.is_empty() || scan(&format!("{prose}{cut_off}")).is_cut_off, "{cut_off}");
}

fn thinking_is_never_the_answer_and_never_hides_it(text: &str) {
    let find = |reply: String, prose| answer_in(&reply, |_| Some(prose));
    assert_eq!(find(format!("{text}\n{{}}\nNo. </think>A bug."), Prose::Allowed), None);
    assert_eq!(find(format!("{text}\n<think>\n{{}}"), Prose::Allowed), None);

    // Each `{` or `[` takes one of a limited number of starts.
    let thinking = shorten(text, MAX_STARTS / 2);
    let answer = json!({"findings": [text, "</think>", "<think>"]});
    assert_eq!(find(format!("{thinking}\n</think>{answer}"), Prose::Forbidden), Some(answer));
}
