//! Properties of the search for JSON in a model's prose.

use serde_json::{Value, json};
use shepherd_fuzz::{Inputs, parts, target};

use super::{Prose, answer_in, embedded_values};

target!(
    fuzz_lenient_json,
    |input| {
        let [text] = parts(input);
        for (place, value) in embedded_values(&text) {
            assert_eq!(serde_json::from_str::<Value>(&text[place]).unwrap(), value);
        }
        assert!(answer_in(&text, Prose::Allowed, |_| true).is_none_or(|it| it.is_object()));
        an_answer_is_found_whole_or_not_at_all(&text);
    },
    Inputs {
        seeds: &["Looking at {the} code:\n```json\n{\"a\": [1.5e3, {\"b\": \"}é\"}, null]}\n```"],
        words: &[
            "{", "}", "[", "]", "\"", "\\", "\\u", ":", ",", "[]", "{}", "-", "\n", "\0", "🐑"
        ],
    }
);

fn an_answer_is_found_whole_or_not_at_all(text: &str) {
    let answer = json!({"findings": [{"title": text, "line": -1.5}, {"body": [text, true]}]});
    let (prose, written) = (text.replace(['{', '['], ""), answer.to_string());
    let place = prose.len()..prose.len() + written.len();
    assert_eq!(embedded_values(&format!("{prose}{written}{prose}")), [(place, answer)]);

    let place = text.bytes().map(usize::from).sum::<usize>() % written.len();
    let cut_off = &written[..written.floor_char_boundary(place)];
    assert!(embedded_values(&format!("{prose}{cut_off}")).is_empty(), "{cut_off}");
}
