//! Properties of the event splitter and of the three stream readers, on any bytes.

use std::sync::LazyLock;

use serde_json::Value;
use shepherd_fuzz::{Inputs, target};

use super::tests::{APIS, Decoded, decode, framed, sample};
use crate::{Api, Block, Event, Stop};

/// The text of each sample's reply.
const SAMPLE_TEXT: &str = "Voilà 🐑";

static SAMPLES: LazyLock<[String; 3]> = LazyLock::new(|| APIS.map(|api| framed(&sample(api))));

const FRAMING: &[&str] = &[
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    "\u{feff}",
    "data: ",
    "data: [DONE]\n\n",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "null",
    "[]",
    "{}",
    "18446744073709551615",
    "-1",
    "\"error\":{\"code\":429},",
];

target!(
    fuzz_chat,
    |body| holds(Api::Chat, body),
    Inputs {
        seeds: &[
            &framed(&sample(Api::Chat)),
            r#"{"choices":[{"message":{"content":[{"text":"a"}]},"finish_reason":"length"}]}"#,
            r#"data: {"choices":[{"delta":{"reasoning_details":[{"text":"a"},{"text":"b"}]}}]}"#,
            r#"{"error":{"message":"maximum context length is 4,096 tokens","param":"x"}}"#,
        ],
        words: &words(&["stop", "content_filter", "\"refusal\":\"No\",", "\"extra_content\":{},"]),
    }
);

target!(
    fuzz_responses,
    |body| holds(Api::Responses, body),
    Inputs {
        seeds: &[
            &framed(&sample(Api::Responses)),
            r#"data: {"type":"response.incomplete","response":{"output":[{"type":"function_call"}],"incomplete_details":{"reason":"max_output_tokens"}}}"#,
        ],
        words: &words(&["response.failed", "refusal", "\"output_index\":1,", "encrypted_content"]),
    }
);

target!(
    fuzz_messages,
    |body| holds(Api::Messages, body),
    Inputs {
        seeds: &[&framed(&sample(Api::Messages))],
        words: &words(&["max_tokens", "refusal", "redacted_thinking", "end_turn", "error"]),
    }
);

fn words(own: &[&'static str]) -> Vec<&'static str> {
    [FRAMING, own].concat()
}

fn holds(api: Api, body: &[u8]) {
    let whole = decode(api, [body]);
    assert_eq!(decode(api, body.chunks(1 + body.len() % 17)), whole, "the pieces mattered");
    an_answer_is_finished_and_consistent(api, body, &whole);
    if let Ok(text) = str::from_utf8(body) {
        line_endings_and_a_bom_change_no_answer(api, text, &whole);
        any_text_in_a_reply_arrives_intact(api, text);
    }
}

fn an_answer_is_finished_and_consistent(api: Api, body: &[u8], decoded: &Decoded) {
    let began = decoded.events.iter().rposition(|event| *event == Event::Began);
    assert!(decoded.events.is_empty() || began == Some(0));
    let Ok(answer) = &decoded.answer else { return };

    let last_words: &[&str] = match api {
        Api::Chat => &["finish_reason", "[DONE]", "\"message\""],
        Api::Responses => &["completed", "incomplete"],
        Api::Messages => &["message_stop", "stop_reason"],
    };
    let body = String::from_utf8_lossy(body);
    assert!(body.contains("\\u") || last_words.iter().any(|word| body.contains(word)));

    let calls: Vec<_> = answer.blocks.iter().filter_map(Block::as_tool_call).collect();
    assert!(calls.iter().all(|call| !call.name.is_empty()));
    assert_eq!(answer.stop == Stop::ToolUse, !calls.is_empty());
    assert!(answer.blocks.iter().all(|block| block.as_text() != Some("")));
}

fn line_endings_and_a_bom_change_no_answer(api: Api, text: &str, whole: &Decoded) {
    if !text.is_empty() && !text.contains('\r') {
        let newline = if text.len().is_multiple_of(2) { "\r\n" } else { "\r" };
        let other = format!("\u{feff}{}", text.replace('\n', newline));
        assert_eq!(decode(api, other.as_bytes().chunks(7)).answer, whole.answer);
    }
}

fn any_text_in_a_reply_arrives_intact(api: Api, text: &str) {
    let literal = |text: &str| Value::from(text).to_string();
    let body = SAMPLES[api as usize].replace(&literal(SAMPLE_TEXT), &literal(text));
    let Decoded { answer, events, .. } = decode(api, [body.as_bytes()]);
    let shown = events.iter().filter_map(|event| match event {
        Event::Text(piece) => Some(piece.as_str()),
        _ => None,
    });
    assert_eq!(shown.collect::<String>(), text);
    assert_eq!(answer.unwrap().blocks.iter().filter_map(Block::as_text).collect::<String>(), text);
}
