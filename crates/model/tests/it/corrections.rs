//! Requests that a server rejects, and that work once a field is changed.

use serde_json::{Value, json};
use shepherd_model::{Message, ModelError, Request, Thinking};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{answer_calls, hello, preset, send, tools, unknown, with};

/// Complains whenever the value at `pointer` is one that `is_wrong`.
fn picky(
    pointer: &'static str,
    is_wrong: fn(&Value) -> bool,
    complaint: &'static str,
) -> ModelServer {
    ModelServer::start(move |request| match request.json.pointer(pointer) {
        Some(value) if is_wrong(value) => Answer::error(400, complaint),
        _ => Answer::call("read_file", json!({})).reasoning("Hm"),
    })
}

fn sent(server: &ModelServer, pointer: &str) -> Value {
    server.requests().iter().map(|request| request.json.pointer(pointer).cloned()).collect()
}

fn thinking(thinking: Thinking) -> Request<'static> {
    Request { thinking, ..Request::default() }
}

#[test]
fn a_rejected_level_gives_way_to_the_nearest_and_is_not_sent_again() {
    let server = picky(
        "/reasoning/effort",
        |it| it == "max" || it == "xhigh",
        "Unsupported value for reasoning.effort",
    );
    let model = preset(&server, "openai/gpt-6-luna");
    let runs = [(); 2].map(|()| send(&model, thinking(Thinking::Max)));

    assert_eq!(sent(&server, "/reasoning/effort"), json!(["max", "xhigh", "high", "high"]));
    assert_eq!(
        runs[0].notices(),
        ["openai/gpt-6-luna does not take thinking level `max`; used `high`"]
    );
    assert!(runs[1].notices().is_empty());
}

#[test]
fn a_new_claude_that_cannot_stop_thinking_thinks_a_little() {
    let complaint = r#""thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive"."#;
    let server = picky("/thinking/type", |it| it == "disabled", complaint);
    let run = send(&preset(&server, "anthropic/claude-next"), thinking(Thinking::Off));
    assert_eq!(sent(&server, "/output_config/effort"), json!([null, "low"]));
    assert_eq!(
        run.notices(),
        ["anthropic/claude-next does not take thinking level `off`; used `low`"]
    );
}

#[test]
fn an_old_claude_gets_a_budget() {
    for complaint in [
        "adaptive thinking is not supported on this model",
        "This model does not support the effort parameter.",
    ] {
        let server = picky("/thinking/type", |it| it == "adaptive", complaint);
        send(&preset(&server, "anthropic/claude-old"), thinking(Thinking::Low)).reply();
        assert_eq!(sent(&server, "/thinking/budget_tokens"), json!([null, 6400]));
    }
}

#[test]
fn a_model_that_does_not_think_is_asked_without_a_level() {
    let server = picky("/reasoning_effort", |_| true, r#""llama3" does not support thinking"#);
    let run = hello(&preset(&server, "ollama/llama3"));
    assert_eq!(sent(&server, "/reasoning_effort"), json!(["medium", null]));
    assert_eq!(run.notices(), ["ollama/llama3 takes no thinking level; used its default"]);
}

#[test]
fn an_optional_field_that_the_server_names_is_dropped() {
    for (wire, pointer, complaint) in [
        (Wire::Chat, "/stream_options", "Unknown field: stream_options"),
        (Wire::Chat, "/max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        (Wire::Messages, "/cache_control", "cache_control: Extra inputs are not permitted"),
        (
            Wire::Responses,
            "/reasoning/summary",
            "Your organization must be verified to generate reasoning summaries",
        ),
    ] {
        let server = picky(pointer, |_| true, complaint);
        let run = hello(&with(
            &server,
            wire,
            json!({"defaults": {"maxOutput": 4000, "thinking": ["medium"]}}),
        ));
        assert_eq!(
            (run.result.is_ok(), run.notices(), server.requests().len()),
            (true, vec![], 2),
            "{pointer}"
        );
    }
}

#[test]
fn an_output_limit_that_is_too_high_drops_to_the_one_named() {
    let complaint = "max_tokens: 32000 > 8192, which is the maximum for claude-3-20241022";
    let server = picky("/max_tokens", |it| it.as_u64() > Some(8192), complaint);
    let model = preset(&server, "anthropic/claude-old");
    hello(&model).reply();
    assert_eq!((sent(&server, "/max_tokens"), model.max_output()), (json!([32_000, 8192]), 8192));
}

#[test]
fn a_rejected_schema_moves_into_the_prompt() {
    let schema = json!({"type": "object", "properties": {"verdict": {"type": "string"}}});
    for id in ["anthropic/claude-haiku-5-5", "openai/gpt-6-luna"] {
        let server =
            ModelServer::queue([Answer::error(400, "Invalid request"), Answer::text("{}")]);
        let run = send(
            &preset(&server, id),
            Request { response_schema: Some(&schema), ..Request::default() },
        );
        let asked = server
            .requests()
            .into_iter()
            .map(|it| (it.response_schema.is_some(), it.contains("verdict")));
        assert_eq!(asked.collect::<Vec<_>>(), [(true, false), (false, true)]);
        assert_eq!(
            run.notices(),
            [format!(
                "{id} rejected a response schema; asked for the format in the prompt instead"
            )]
        );
    }
}

#[test]
fn a_guess_that_did_not_help_is_forgotten() {
    let server = ModelServer::queue([
        Answer::error(400, "Bad"),
        Answer::error(400, "Bad"),
        Answer::error(400, "Bad"),
        Answer::text("{}"),
    ]);
    let (model, schema) = (unknown(&server, Wire::Chat), json!({"type": "object"}));
    let request = Request { response_schema: Some(&schema), ..Request::default() };
    assert!(matches!(send(&model, request).error(), ModelError::Rejected { .. }));
    send(&model, request).reply();
    assert!(server.last_request().response_schema.is_some());
}

#[test]
fn reasoning_that_the_server_disowns_stays_off_the_wire_and_later_reasoning_goes_on() {
    let step = || Answer::call("read_file", json!({})).reasoning("Hm");
    let server = ModelServer::queue([
        step(),
        Answer::error(400, "Invalid `signature` in `thinking` block"),
        step(),
        step(),
    ]);
    let (model, mut history) =
        (preset(&server, "anthropic/claude-opus-5-6"), vec![Message::user("Go")]);
    for _ in 0..3 {
        let reply =
            send(&model, Request { tools: &tools(), messages: &history, ..Request::default() })
                .reply();
        answer_calls(&mut history, reply, "text");
    }
    let signed: Vec<_> =
        server.last_request().turns.iter().map(|turn| turn.signatures.len()).collect();
    assert_eq!(signed, [0, 0, 0, 1, 0]);
}
