//! What local servers and gateways do that the makers' own APIs do not.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};
use shepherd_model::{
    Budget, Cancel, Event, Exhausted, Limits, Message, ModelError, Request, Stop, Thinking,
};
use shepherd_testkit::http::{Response, Server};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{
    answer_calls, configured, hello, preset, raw_chat, send, send_within, tools, unknown,
};

fn delta(delta: Value, finish: Option<&str>) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": finish}]})
}

#[test]
fn a_call_is_put_together_however_its_name_and_arguments_are_sent() {
    let whole = r#"{"path":"a"}"#;
    for pieces in [
        vec![("read_", ""), ("file", whole)],
        vec![("read", ""), ("read_file", whole)],
        vec![("read_file", "{}"), ("", whole)],
        vec![("read_file", whole), ("read_file", whole)],
    ] {
        let chunks = pieces.iter().map(|(name, arguments)| {
            let call =
                json!({"index": 0, "id": "k", "function": {"name": name, "arguments": arguments}});
            delta(json!({"tool_calls": [call]}), None)
        });
        let server =
            raw_chat(&Vec::from_iter(chunks.chain([delta(json!({}), Some("tool_calls"))])));
        let reply = hello(&configured(json!({"baseUrl": server.url()}))).reply();
        let calls = Vec::from_iter(reply.tool_calls().map(|call| (&*call.name, &*call.arguments)));
        assert_eq!(calls, [("read_file", whole)], "{pieces:?}");
    }
}

#[test]
fn a_stream_with_no_finish_reason_is_whole_only_with_its_count_and_its_end() {
    let (text, count) =
        (delta(json!({"content": "Fine"}), None), json!({"usage": {"completion_tokens": 1}}));
    let is_answer = |events: &[&dyn ToString]| {
        let body: String =
            events.iter().map(|it| format!("data: {}\n\n", it.to_string())).collect();
        let server = Server::start(move |_| Response::new(200, body.clone()));
        hello(&configured(json!({"baseUrl": server.url(), "maxRetries": 0}))).result.is_ok()
    };
    assert!(is_answer(&[&text, &count, &"[DONE]"]));
    assert!(!is_answer(&[&text, &count, &text, &count, &"[DONE]"]));
    assert!(!is_answer(&[&json!({"choices": [{"message": {"content": "Fi"}}]})]));
    assert!(!is_answer(&[&text, &count]) && !is_answer(&[&text, &"[DONE]"]));
    assert!(!is_answer(&[&delta(
        json!({}),
        Some("function_call_filter: MALFORMED_FUNCTION_CALL")
    )]));
}

#[test]
fn a_reply_that_does_not_stream_is_read_and_an_error_sent_as_200_is_an_error() {
    let answer = |api: &str, body: Value| {
        let server = Server::start(move |_| Response::json(200, &body));
        hello(&configured(json!({"api": api, "baseUrl": server.url(), "maxRetries": 0}))).result
    };
    let output = json!([{"type": "message", "content": [{"type": "output_text", "text": "Fine"}]}]);
    for (api, body) in [
        ("chat", json!({"choices": [{"message": {"content": "Fine"}}]})),
        (
            "responses",
            json!({"object": "response", "status": "completed", "error": null, "output": output}),
        ),
    ] {
        assert_eq!(answer(api, body).unwrap().text(), "Fine");
    }
    let words = "The maximum context length is 4096 tokens";
    for body in [
        json!({"error": words}),
        json!({"detail": words}),
        json!({"object": "error", "message": words}),
    ] {
        assert!(matches!(
            answer("chat", body),
            Err(ModelError::Overflow { context: Some(4096), .. })
        ));
    }
}

#[test]
fn a_thinking_level_goes_to_an_unknown_server_and_is_dropped_once_if_refused() {
    let request = Request { thinking: Thinking::Max, ..Request::default() };
    for (complaint, then, notice) in [
        ("Bad request", json!(null), "local/m takes no thinking level; used its default"),
        (
            "reasoning_effort should be 'low', 'medium' or 'high'",
            json!("high"),
            "local/m does not take thinking level `max`; used `high`",
        ),
    ] {
        let server = ModelServer::always(Answer::text("Fine"));
        server.push(Answer::error(400, complaint));
        let model = unknown(&server, Wire::Chat);
        assert_eq!(send(&model, request).notices(), [notice]);
        assert!(send(&model, request).notices().is_empty());
        let sent = server.requests().into_iter().map(|it| it.json["reasoning_effort"].clone());
        assert_eq!(Vec::from_iter(sent), [json!("xhigh"), then.clone(), then]);
    }
}

#[test]
fn a_server_that_forbids_a_user_after_a_tool_gets_a_reply_between_them() {
    let server = ModelServer::queue([
        Answer::call("read_file", json!({"path": "a"})),
        Answer::error(400, "Unexpected role 'user' after role 'tool'"),
        Answer::text("Fine"),
    ]);
    let (model, tools, mut history) =
        (unknown(&server, Wire::Chat), tools(), vec![Message::user("Go")]);
    let reply = send(&model, Request { tools: &tools, ..Request::default() }).reply();
    answer_calls(&mut history, reply, "text");
    history.push(Message::user("Go on"));
    send(&model, Request { tools: &tools, messages: &history, ..Request::default() }).reply();
    let sent = server.last_request().json["messages"].as_array().unwrap().clone();
    let roles = Vec::from_iter(sent.iter().map(|it| it["role"].as_str().unwrap()));
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user"]);
}

#[test]
fn a_count_that_does_not_grow_with_the_prompt_shows_a_cut_in_any_format() {
    let messages = [Message::user("let value = compute(1);\n".repeat(1000))];
    let request = Request { messages: &messages, ..Request::default() };
    for wire in Wire::ALL {
        let cuts = ModelServer::always(Answer::text("Fine").usage(4096, 1));
        let error = send(&unknown(&cuts, wire), request).error();
        assert!(matches!(error, ModelError::Overflow { context: Some(4096), .. }), "{error}");

        let counts = [3300, 3900, 3300].map(|tokens| Answer::text("Fine").usage(tokens, 1));
        let terse = ModelServer::queue(counts);
        let model = unknown(&terse, wire);
        assert_eq!([(); 2].map(|()| send(&model, request).reply().text()), ["Fine"; 2]);
    }
}

#[test]
fn a_wait_that_only_the_message_states_is_kept() {
    let server = ModelServer::always(Answer::error(429, "Please try again in 11.5s."));
    let (cancel, waited) = (Cancel::new(), Cell::new(None));
    let request = Request { messages: &[Message::user("Hello")], ..Request::default() };
    let _ =
        unknown(&server, Wire::Chat).complete(&request, &Budget::unlimited(), &cancel, &|event| {
            if let Event::Retrying { delay, .. } = event {
                waited.set(Some(delay));
                cancel.cancel();
            }
        });
    assert_eq!(waited.get(), Some(Duration::from_millis(11_500)));
}

#[test]
fn the_output_limit_is_modest_until_a_reply_needs_more_and_never_over_the_balance() {
    let broke = Answer::error(402, "You requested up to 128000 tokens, but can only afford 10000.");
    let server =
        ModelServer::queue([Answer::text("Long").truncated(), broke, Answer::text("Fine")]);
    let model = preset(&server, "openai/gpt-6-luna");
    assert_eq!([(); 2].map(|()| hello(&model).reply().stop), [Stop::MaxTokens, Stop::EndTurn]);
    let limits = server.requests().into_iter().map(|it| it.json["max_output_tokens"].clone());
    assert_eq!(Vec::from_iter(limits), [32_000, 128_000, 9000]);
}

#[test]
fn only_a_reason_that_means_finished_gives_an_answer() {
    let is_answer = |reason| {
        let server = raw_chat(&[delta(json!({"content": "I will use Vec<u8> to"}), Some(reason))]);
        hello(&configured(json!({"baseUrl": server.url(), "maxRetries": 0}))).result.is_ok()
    };
    assert_eq!(["STOP", "eos_token", "end_turn"].map(is_answer), [true; 3]);
    assert_eq!(
        ["timeout", "model_context_window_exceeded", "tool_calls"].map(is_answer),
        [false; 3]
    );
}

#[test]
fn a_stream_that_breaks_before_its_count_is_charged_for_its_prompt() {
    let server = raw_chat(&[delta(json!({"content": "It is"}), None)]);
    let price = json!({"price": {"input": 1_000_000, "output": 0}});
    let budget = Budget::new(Limits { usd: Some(1.0), ..Limits::default() });
    let model = configured(json!({"baseUrl": server.url(), "defaults": price}));
    let error = send_within(&budget, &model, Request::default()).error();
    assert_eq!((error, server.requests().len()), (Exhausted::Usd { limit: 1.0 }.into(), 1));
}
