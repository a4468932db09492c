//! Streams as real servers send them, and as no server should.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{Answer, Metered, Stream};
use crate::fault::{Fault, Kind};
use crate::{Api, Block, Event, Reasoning, Stop, ToolCall, Usage};

pub(super) const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

#[derive(Debug, PartialEq)]
pub(super) struct Decoded {
    pub answer: Result<Answer, Fault>,
    pub metered: Option<Metered>,
    pub events: Vec<Event>,
}

pub(super) fn decode<'a>(api: Api, pieces: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    let (mut stream, events) = (Stream::new(api), RefCell::new(Vec::new()));
    let emit = |event| events.borrow_mut().push(event);
    let answer = pieces
        .into_iter()
        .try_for_each(|piece| stream.push(piece, &emit))
        .and_then(|()| stream.finish(&emit));
    Decoded { answer, metered: stream.metered(), events: events.into_inner() }
}

pub(super) fn framed(events: &[Value]) -> String {
    events.iter().map(|event| format!(": alive\nevent: any\ndata: {event}\n\n")).collect()
}

fn read(api: Api, events: &[Value]) -> Decoded {
    decode(api, [framed(events).as_bytes()])
}

fn call(id: &str, name: &str, arguments: &str) -> Block {
    Block::ToolCall(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() })
}

fn reasoning(text: &str, payload: Value) -> Block {
    Block::Reasoning(Reasoning { text: text.into(), payload, ..Reasoning::default() })
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// Reasoning, text and a call, with the stream's last event being the one that completes it.
pub(super) fn sample(api: Api) -> Vec<Value> {
    let events = match api {
        Api::Chat => json!([
            delta(json!({"role": "assistant", "content": null, "reasoning_content": "Hm"})),
            delta(json!({"content": "Voilà 🐑", "tool_calls": null})),
            delta(json!({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "grep", "arguments": "{\"q\""}}]})),
            delta(json!({"tool_calls": [{"index": 0, "id": "", "function": {"arguments": ":1}"}}]})),
            {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "error": null, "usage": {
                "prompt_tokens": 60, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 4},
                "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20}}},
        ]),
        Api::Responses => json!([
            {"type": "response.created", "response": {"error": null}},
            {"type": "response.reasoning_summary_text.delta", "delta": "Hm"},
            {"type": "response.output_item.done", "item": {"type": "reasoning", "id": "rs_1", "summary": [{"text": "Hm"}]}},
            {"type": "response.output_text.delta", "delta": "Voilà 🐑"},
            {"type": "response.output_item.done", "item": {"type": "message", "content": [{"text": "Voilà 🐑"}]}},
            {"type": "response.something_new"},
            {"type": "response.output_item.added"},
            {"type": "response.output_item.done", "item": {
                "type": "function_call", "call_id": "c1", "name": "grep", "arguments": "{\"q\":1}"}},
            {"type": "response.completed", "response": {"usage": {
                "input_tokens": 60, "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 4},
                "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20}}}},
        ]),
        Api::Messages => json!([
            {"type": "message_start", "message": {"usage": {
                "input_tokens": 10, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"thinking": "Hm"}},
            {"type": "content_block_delta", "index": 0, "delta": {"signature": "sig"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "ping"},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "Voilà 🐑"}},
            {"type": "content_block_stop", "index": 1},
            {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "c1", "name": "grep", "input": {}}},
            {"type": "content_block_delta", "index": 2, "delta": {"partial_json": "{\"q\":1}"}},
            {"type": "content_block_stop", "index": 2},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {
                "input_tokens": null, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}},
            {"type": "message_stop"},
        ]),
    };
    serde_json::from_value(events).unwrap()
}

#[test]
fn every_format_yields_the_same_reply_and_counts() {
    let payloads = [
        json!({"reasoning_content": "Hm"}),
        Value::Null,
        json!({"type": "thinking", "thinking": "Hm", "signature": "sig"}),
    ];
    for (api, payload) in APIS.into_iter().zip(payloads) {
        let blocks = vec![
            reasoning("Hm", payload),
            Block::text("Voilà 🐑"),
            call("c1", "grep", "{\"q\":1}"),
        ];
        let usage = Usage {
            input_tokens: 60,
            cached_tokens: 30,
            cache_write_tokens: 20,
            output_tokens: 9,
            reasoning_tokens: 4,
        };
        let expected = Decoded {
            answer: Ok(Answer { blocks, stop: Stop::ToolUse }),
            metered: Some(Metered { usage, usd: None }),
            events: vec![
                Event::Began,
                Event::Reasoning("Hm".into()),
                Event::Text("Voilà 🐑".into()),
            ],
        };
        assert_eq!(read(api, &sample(api)), expected, "{api:?}");
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_an_outage_and_never_an_answer() {
    for api in APIS {
        let whole = framed(&sample(api));
        for length in 0..whole.trim_end().len() {
            for tail in ["", "\n\ndata: [DONE]\n\n"] {
                let answer = decode(api, [&whole.as_bytes()[..length], tail.as_bytes()]).answer;
                assert_eq!(
                    answer.map_err(|fault| fault.kind),
                    Err(Kind::Outage),
                    "{api:?} at {length}"
                );
            }
        }
    }
}

#[test]
fn a_tool_call_left_open_voids_a_stream_that_claims_to_be_complete() {
    for (api, closing_event) in [(Api::Messages, 10), (Api::Responses, 7)] {
        let mut events = sample(api);
        events.remove(closing_event);
        if api == Api::Responses {
            events.splice(0..0, vec![json!({"type": "response.output_item.added"}); 2]);
        }
        assert_eq!(read(api, &events).answer, Err(Fault::cut_short()), "{api:?}");
    }
}

#[test]
fn chat_calls_are_told_apart_however_the_server_numbers_them() {
    let piece = |index: Option<u64>, id: &str, name: &str, arguments: Value| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let interleaved = vec![
        piece(Some(0), "a", "grep", "{".into()),
        piece(Some(1), "b", "glob", "{}".into()),
        piece(Some(0), "a", "grep", "}".into()),
    ];
    let unnumbered = vec![
        piece(None, "a", "grep", "{".into()),
        piece(None, "", "", "}".into()),
        piece(None, "b", "glob", "{}".into()),
    ];
    let all_zero =
        vec![piece(Some(0), "a", "grep", json!({})), piece(Some(0), "b", "glob", json!({}))];
    for mut events in [interleaved, unnumbered, all_zero] {
        events.push(finish("stop"));
        let expected = Answer {
            blocks: vec![call("a", "grep", "{}"), call("b", "glob", "{}")],
            stop: Stop::ToolUse,
        };
        assert_eq!(read(Api::Chat, &events).answer, Ok(expected));
    }
}

#[test]
fn a_gateways_own_stop_does_not_hide_the_real_reason() {
    let events = [delta(json!({"content": "Par"})), finish("length"), finish("stop")];
    assert_eq!(read(Api::Chat, &events).answer.unwrap().stop, Stop::MaxTokens);
}

#[test]
fn chat_counts_cover_each_providers_additions() {
    let metered = |usage: Value| read(Api::Chat, &[json!({"usage": usage})]).metered.unwrap();
    assert_eq!(
        metered(json!({"prompt_tokens": 9, "prompt_cache_hit_tokens": 5})).usage.cached_tokens,
        5
    );
    assert_eq!(
        metered(json!({"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 30}))
            .usage
            .output_tokens,
        21
    );
    assert_eq!(
        metered(
            json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 1}})
        )
        .usd,
        Some(1.25)
    );
}

#[test]
fn stop_reasons_that_void_a_reply_are_faults() {
    let stopped = |reason: &str| {
        vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ]
    };
    let refusal =
        json!({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]});
    let failure = json!({"error": {"code": "context_length_exceeded", "message": "Too big"}});
    for (api, events, expected) in [
        (Api::Messages, stopped("model_context_window_exceeded"), Kind::Overflow(None)),
        (Api::Messages, stopped("schema_enforcement_failed"), Kind::Outage),
        (
            Api::Responses,
            vec![json!({"type": "response.completed", "response": refusal})],
            Kind::Refusal,
        ),
        (
            Api::Responses,
            vec![json!({"type": "response.failed", "response": failure})],
            Kind::Overflow(None),
        ),
        (Api::Chat, vec![delta(json!({"refusal": "No"})), finish("stop")], Kind::Refusal),
        (Api::Chat, vec![finish("error")], Kind::Outage),
    ] {
        assert_eq!(read(api, &events).answer.unwrap_err().kind, expected, "{events:?}");
    }
}

#[test]
fn a_body_that_is_no_stream_is_read_for_what_it_is() {
    let whole = |body: &str| {
        decode(Api::Chat, [body.as_bytes()]).answer.map(|it| it.blocks).map_err(|fault| fault.kind)
    };
    assert_eq!(
        whole(r#"{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}"#),
        Ok(vec![Block::text("Hi")])
    );
    assert_eq!(whole(r#"{"error": {"message": "Insufficient balance"}}"#), Err(Kind::NoMoney));
    assert_eq!(whole("<html>Sign in</html>"), Err(Kind::WrongEndpoint));
}

/// Every place in `value`, as a JSON pointer.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(key, child)| pointers(child, &format!("{at}/{key}")))
        .chain([at.to_owned()])
        .collect()
}

#[test]
fn no_field_of_the_wrong_type_yields_a_nameless_call() {
    for api in APIS {
        let original = Value::from(sample(api));
        for pointer in pointers(&original, "").iter().filter(|pointer| !pointer.is_empty()) {
            for odd in [Value::Null, json!(u64::MAX), json!("x"), json!([[]]), json!({})] {
                let mut events = original.clone();
                *events.pointer_mut(pointer).unwrap() = odd;
                let blocks = read(api, events.as_array().unwrap())
                    .answer
                    .map(|answer| answer.blocks)
                    .unwrap_or_default();
                assert!(
                    blocks.iter().filter_map(Block::as_tool_call).all(|call| !call.name.is_empty()),
                    "{api:?} {pointer}"
                );
            }
        }
    }
}
