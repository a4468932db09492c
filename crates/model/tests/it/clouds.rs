//! Bedrock, Vertex, Azure and Foundry.

use std::sync::Arc;

use serde_json::json;
use shepherd_model::{Request, Thinking};
use shepherd_testkit::http::{Response, Server};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{hello, providers, send, unknown};

#[test]
fn each_cloud_is_found_by_the_variables_of_its_sdk() {
    let env = [
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("AWS_BEARER_TOKEN_BEDROCK", "key"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "acme"),
        ("CLOUD_ML_REGION", "global"),
        ("AZURE_OPENAI_ENDPOINT", "https://acme.openai.azure.com/"),
        ("AZURE_OPENAI_AD_TOKEN", "token"),
        ("ANTHROPIC_FOUNDRY_RESOURCE", "acme"),
        ("ANTHROPIC_FOUNDRY_API_KEY", "key"),
    ];
    let providers = providers(json!({}), &env).unwrap();
    for (id, url) in [
        (
            "bedrock/anthropic.claude-opus-5-6",
            "bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
        ),
        (
            "vertex/claude-opus-5-6",
            "aiplatform.googleapis.com/v1/projects/acme/locations/global/publishers/anthropic/models/claude-opus-5-6:streamRawPredict",
        ),
        ("azure/gpt-6-luna", "acme.openai.azure.com/openai/v1/responses"),
        ("foundry/claude-opus-5-6", "acme.services.ai.azure.com/anthropic/v1/messages"),
    ] {
        let model = providers.resolve(id).unwrap();
        assert_eq!((model.url(), model.price().is_some()), (format!("https://{url}"), true));
    }
}

#[test]
fn a_region_cannot_send_the_key_to_another_host() {
    let env = [("AWS_REGION", "other.test/"), ("AWS_BEARER_TOKEN_BEDROCK", "key")];
    let error = providers(json!({}), &env).unwrap().resolve("bedrock/m").unwrap_err();
    assert_eq!(error.to_string(), "AWS_REGION: not a name");
}

#[test]
fn a_clouds_id_for_a_known_model_has_its_limits_and_price_in_any_format() {
    let known = providers(json!({}), &[("ANTHROPIC_API_KEY", "key")]).unwrap();
    let known = known.resolve("anthropic/claude-haiku-4-5").unwrap();
    for api in ["messages", "chat"] {
        let config = json!({"bedrock": {"api": api, "baseUrl": "https://llm.example.test"}});
        let providers = providers(config, &[]).unwrap();
        for name in [
            "anthropic.claude-haiku-4-5",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "bedrock/global.anthropic.claude-haiku-4-5",
            "claude-haiku-4-5@default",
        ] {
            let model = providers.resolve(&format!("bedrock/{name}")).unwrap();
            assert_eq!((model.context_window(), model.price()), (200_000, known.price()), "{name}");
        }
    }
}

#[test]
fn vertex_takes_the_model_in_its_address_and_the_version_in_the_body() {
    let whole = json!({"type": "message", "content": [{"type": "text", "text": "Fine"}], "stop_reason": "end_turn"});
    let server = Server::start(move |_| Response::json(200, &whole));
    let url = server.url();
    let env = [
        ("ANTHROPIC_VERTEX_BASE_URL", &*url),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "p"),
        ("CLOUD_ML_REGION", "r"),
    ];
    let mut providers = providers(json!({}), &env).unwrap();
    providers.run_key_commands_with(Arc::new(|command, _| Ok(command.replace(' ', "-"))));
    let model = providers.resolve("vertex/claude-opus-5-6@default").unwrap();
    let request = Request { thinking: Thinking::High, ..Request::default() };
    assert_eq!(send(&model, request).reply().text(), "Fine");
    let sent = &server.requests()[0];
    assert!(sent.path.ends_with("/models/claude-opus-5-6@default:streamRawPredict"));
    assert_eq!(sent.header("authorization"), Some("Bearer gcloud-auth-print-access-token"));
    let body = sent.json();
    assert_eq!(
        json!([
            body["model"],
            body["anthropic_version"],
            body["output_config"]["effort"],
            body["max_tokens"]
        ]),
        json!([null, "vertex-2023-10-16", "high", 32_000])
    );
}

#[test]
fn a_route_that_rejects_a_top_level_cache_mark_gets_one_on_the_last_block() {
    let server = ModelServer::queue([
        Answer::error(400, "cache_control: Extra inputs are not permitted"),
        Answer::text("Fine"),
    ]);
    assert!(hello(&unknown(&server, Wire::Messages)).notices().is_empty());
    let body = server.last_request().json;
    assert!(
        body["cache_control"].is_null()
            && body["messages"][0]["content"][0]["cache_control"].is_object()
    );
}
