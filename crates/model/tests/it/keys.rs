//! Keys, tokens and headers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{hello, providers};

fn sent<const N: usize>(server: &ModelServer, names: [&str; N]) -> Value {
    let request = server.last_request();
    names.iter().map(|name| json!(request.header(name))).collect()
}

#[test]
fn the_variables_of_each_makers_sdk_are_read() {
    let server = ModelServer::always(Answer::text("Fine"));
    let url = server.url();
    let env = [
        ("ANTHROPIC_BASE_URL", url.as_str()),
        ("ANTHROPIC_AUTH_TOKEN", "gateway-token"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: payments\r\nx-portal-key: portal-secret\n"),
        ("ANTHROPIC_WORKSPACE_ID", "w1"),
        ("OPENAI_BASE_URL", &url),
        ("OPENAI_API_KEY", "for-openai"),
        ("OPENAI_ORG_ID", "o1"),
        ("OPENAI_PROJECT_ID", "p1"),
    ];
    let providers = providers(json!({}), &env).unwrap();
    hello(&providers.resolve(&providers.default_ladder(None)[0]).unwrap()).reply();
    assert_eq!(
        sent(&server, ["authorization", "x-api-key", "x-team", "anthropic-workspace-id"]),
        json!(["Bearer gateway-token", null, "payments", "w1"])
    );
    hello(&providers.resolve("openai/gpt-6-luna").unwrap()).reply();
    assert_eq!(
        sent(&server, ["openai-organization", "openai-project", "x-team"]),
        json!(["o1", "p1", null])
    );
    assert_eq!(providers.key_values(), ["for-openai", "gateway-token", "portal-secret"]);
}

#[test]
fn a_configured_header_takes_its_value_from_a_variable_and_is_never_shown() {
    let server = ModelServer::always(Answer::error(403, "portal-secret is wrong"));
    let config = json!({"corp": {
        "baseUrl": server.url(), "apiKeyEnv": "K", "auth": "api-key",
        "headers": {"X-Portal": "Bearer ${PORTAL}"},
    }});
    let env = [("K", "corp-key"), ("PORTAL", "portal-secret")];
    let error = hello(&providers(config.clone(), &env).unwrap().resolve("corp/m").unwrap()).error();
    assert_eq!(error.to_string(), "corp/m: access denied: [key] is wrong (HTTP 403)");
    assert_eq!(
        sent(&server, ["api-key", "authorization", "x-portal"]),
        json!(["corp-key", null, "Bearer portal-secret"])
    );
    let unset = providers(config, &env[..1]).unwrap().resolve("corp/m").unwrap_err();
    assert_eq!(unset.to_string(), "providers.corp.headers: PORTAL is not set");
}

#[test]
fn a_messages_gateway_gets_one_key_header_and_keeps_the_one_that_it_reads() {
    let server = ModelServer::start(|request| match request.header("authorization") {
        Some(_) => Answer::text("Fine"),
        None => Answer::bad_key(),
    });
    let config = json!({"corp": {"api": "messages", "baseUrl": server.url(), "apiKeyEnv": "K"}});
    let model = providers(config, &[("K", "key")]).unwrap().resolve("corp/m").unwrap();
    hello(&model).reply();
    hello(&model).reply();
    let as_x_api_key = server.requests().into_iter().map(|it| it.header("x-api-key").is_some());
    assert_eq!(Vec::from_iter(as_x_api_key), [true, false, false]);
}

#[test]
fn a_key_command_runs_once_and_again_when_its_key_expires() {
    let fine = Answer::text("Fine");
    let server = ModelServer::always(Answer::bad_key());
    [fine.clone(), fine.clone(), Answer::bad_key(), fine]
        .into_iter()
        .for_each(|it| server.push(it));
    let mut provider = server.provider(Wire::Chat);
    provider["apiKeyCommand"] = "print-key".into();
    let mut providers = providers(json!({"corp": provider}), &[]).unwrap();
    let runs = AtomicUsize::new(1);
    providers.run_key_commands_with(Arc::new(move |_, _| {
        Ok(format!("key-{}\n", runs.fetch_add(1, Ordering::SeqCst)))
    }));
    let model = providers.resolve("corp/m").unwrap();
    (0..3).for_each(|_| drop(hello(&model).reply()));
    assert!(hello(&model).error().hint().unwrap().contains("providers.corp.apiKeyCommand"));
    let keys =
        server.requests().into_iter().map(|it| it.header("authorization").unwrap().to_owned());
    assert_eq!(
        Vec::from_iter(keys),
        [1, 1, 1, 2, 2, 3].map(|number| format!("Bearer key-{number}"))
    );
}

#[test]
fn a_key_that_spans_workspaces_is_answered_with_the_variable_to_set() {
    let server =
        ModelServer::queue([Answer::error(400, "The anthropic-workspace-id header is required")]);
    let error = hello(&crate::fixture::preset(&server, "anthropic/haiku")).error();
    assert!(error.is_unavailable() && error.hint().unwrap().contains("ANTHROPIC_WORKSPACE_ID"));
}

#[test]
fn headers_that_are_tied_to_a_url_do_not_follow_a_variable_elsewhere() {
    let config =
        json!({"openai": {"baseUrl": "https://file.test/v1", "headers": {"x-login": "${K}"}}});
    let env = [("OPENAI_BASE_URL", "https://env.test/v1"), ("K", "key")];
    let model = providers(config, &env).unwrap().resolve("openai/m").unwrap();
    assert_eq!(model.url(), "https://file.test/v1/responses");
}
