//! From the config and the environment to a model, a ladder and a key.

use serde_json::{Value, json};
use shepherd_model::{Price, ProviderConfig, SetupError};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{hello, providers};

const BOTH_KEYS: [(&str, &str); 2] =
    [("ANTHROPIC_API_KEY", "for-anthropic"), ("OPENAI_API_KEY", "for-openai")];

fn credentials(server: &ModelServer) -> Value {
    let request = server.last_request();
    json!([request.header("x-api-key"), request.header("authorization")])
}

#[test]
fn aliases_name_anthropics_current_models() {
    let providers = providers(json!({}), &BOTH_KEYS).unwrap();
    let ids = ["haiku", "sonnet", "anthropic/opus", "fable"]
        .map(|id| providers.resolve(id).unwrap().id().to_owned());
    assert_eq!(
        ids,
        ["haiku-5-5", "sonnet-5-6", "opus-5-6", "fable-5-2"]
            .map(|name| format!("anthropic/claude-{name}"))
    );
    assert_eq!(providers.default_ladder(None), ids);
    assert_eq!(providers.resolve("ollama/haiku").unwrap().id(), "ollama/haiku");
}

#[test]
fn the_default_ladder_follows_the_chosen_model_and_then_the_keys() {
    let bottom = |env: &[(&str, &str)], chosen| {
        let ladder = providers(json!({}), env).unwrap().default_ladder(chosen);
        (ladder.first().cloned().unwrap_or_default(), ladder.len())
    };
    assert_eq!(
        bottom(&BOTH_KEYS, Some("openai/gpt-6.3-astra")),
        ("openai/gpt-6-luna".to_owned(), 4)
    );
    assert_eq!(bottom(&BOTH_KEYS[1..], None), ("openai/gpt-6-luna".to_owned(), 4));
    assert_eq!(bottom(&BOTH_KEYS, Some("ollama/qwen3")), ("ollama/qwen3".to_owned(), 1));
    assert_eq!(bottom(&[("ANTHROPIC_API_KEY", " ")], None), (String::new(), 0));
    assert_eq!(
        providers(json!({}), &BOTH_KEYS).unwrap().default_model().unwrap(),
        "anthropic/claude-sonnet-5-6"
    );
}

#[test]
fn the_config_overrides_the_catalogue_field_by_field() {
    let config =
        json!({"anthropic": {"models": {"claude-opus-5-6": {"price": {"input": 1, "output": 5}}}}});
    let providers = providers(config, &BOTH_KEYS).unwrap();
    let model = providers.resolve("opus").unwrap();
    let price = Some(Price { input: 1.0, output: 5.0, ..Price::default() });
    assert_eq!(
        (model.price(), model.context_window(), model.max_output()),
        (price, 1_000_000, 128_000)
    );

    let listed = providers
        .list()
        .into_iter()
        .flat_map(|provider| provider.models)
        .find(|it| it.id == model.id())
        .unwrap();
    assert_eq!((listed.alias.as_deref(), listed.price), (Some("opus"), price));
}

#[test]
fn a_gateways_model_has_its_makers_limits_but_no_price() {
    let providers =
        providers(json!({"corp": {"api": "messages", "baseUrl": "https://llm.example.test"}}), &[])
            .unwrap();
    let model = providers.resolve("corp/claude-haiku-4-5").unwrap();
    assert_eq!(
        (model.context_window(), model.max_output(), model.price()),
        (200_000, 64_000, None)
    );
}

#[test]
fn each_key_goes_only_to_its_own_provider() {
    let server = ModelServer::always(Answer::text("Fine"));
    let url = server.url();
    let env =
        [&BOTH_KEYS[..], &[("ANTHROPIC_BASE_URL", &url), ("CORP_KEY", "for-corp\r\n")]].concat();
    let config = json!({"open": server.provider(Wire::Responses), "corp": {"baseUrl": url, "apiKeyEnv": "CORP_KEY"}});
    let providers = providers(config, &env).unwrap();
    assert!(providers.resolve("haiku").unwrap().url().starts_with(&url));
    let sent = ["haiku", "corp/m", "open/m"].map(|id| {
        hello(&providers.resolve(id).unwrap()).reply();
        credentials(&server)
    });
    assert_eq!(
        sent,
        [json!(["for-anthropic", null]), json!([null, "Bearer for-corp"]), json!([null, null])]
    );
    assert_eq!(providers.key_values(), ["for-anthropic", "for-corp", "for-openai"]);
    assert!(
        ["CORP_KEY", "GEMINI_API_KEY"]
            .iter()
            .all(|name| providers.key_variables().iter().any(|it| it == name))
    );
}

#[test]
fn a_key_tied_to_a_url_does_not_follow_a_variable_elsewhere() {
    let url = |config: Value| {
        let env = [("OPENAI_BASE_URL", "https://env.test/v1"), ("K", "key")];
        providers(json!({"openai": config}), &env).unwrap().resolve("openai/m").unwrap().url()
    };
    assert_eq!(url(json!({"baseUrl": "https://file.test/v1"})), "https://env.test/v1/responses");
    assert_eq!(
        url(json!({"baseUrl": "https://file.test/v1", "apiKeyEnv": "K"})),
        "https://file.test/v1/responses"
    );
}

#[test]
fn a_base_url_gets_the_model_as_written_and_no_key() {
    let server = ModelServer::always(Answer::text("Fine"));
    for name in ["openai/gpt-oss:20b", "haiku", "smollm2"] {
        let mut providers = providers(json!({}), &BOTH_KEYS).unwrap();
        providers.add_server(&server.url(), name).unwrap();
        let model = providers.resolve(name).unwrap();
        assert!(model.url().starts_with(&server.url()));
        hello(&model).reply();
        assert_eq!(
            (server.last_request().model.as_str(), credentials(&server)),
            (name, json!([null, null]))
        );
        assert_eq!(providers.default_ladder(Some(name)), [name]);
    }
}

#[test]
fn a_proxy_is_never_used_for_loopback() {
    let (server, proxy) = (ModelServer::always(Answer::text("Fine")), ModelServer::queue([]));
    let providers =
        providers(json!({"local": server.provider(Wire::Chat)}), &[("ALL_PROXY", &proxy.url())])
            .unwrap();
    hello(&providers.resolve("local/m").unwrap()).reply();
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn setup_errors_say_what_where_and_the_way_out() {
    let env = [("BROKEN", "two words"), ("OPENAI_API_KEY", "key"), ("OPENAI_BASE_URL", "nowhere")];
    let resolve = |config: Value, id| {
        providers(config, &env).and_then(|providers| providers.resolve(id)).unwrap_err()
    };
    let local = |field: &str, value: Value| {
        resolve(json!({"local": {"baseUrl": "http://h.test", field: value}}), "local/m")
    };
    let errors: [SetupError; _] = [
        resolve(json!({}), "gpt-6-luna"),
        resolve(json!({}), "ollama/"),
        resolve(json!({}), "antropic/claude"),
        resolve(json!({}), "acme/m"),
        resolve(json!({}), "sonnet"),
        resolve(json!({}), "openai/m"),
        resolve(json!({"local": {}}), "local/m"),
        resolve(json!({"a/b": {}}), "a/b/m"),
        local("baseUrl", json!("localhost:8080")),
        local("baseUrl", json!("https://me:hunter2@h.test")),
        local("apiKeyEnv", json!("pasted-key-value")),
        local("apiKeyEnv", json!("UNSET")),
        local("apiKeyEnv", json!("BROKEN")),
        local("idleTimeoutSeconds", json!(-1)),
        local("models", json!({"m": {"context": 0}})),
        local("models", json!({"m": {"price": {"input": -1, "output": 1}}})),
    ];
    insta::assert_snapshot!(
        errors.map(|error| format!("{error}\n  {}", error.hint().unwrap())).join("\n")
    );
}

#[test]
fn a_misspelt_setting_is_an_error() {
    for config in
        [json!({"baseURL": ""}), json!({"models": {"m": {"contxt": 1}}}), json!({"api": "grpc"})]
    {
        assert!(
            serde_json::from_value::<ProviderConfig>(config.clone())
                .unwrap_err()
                .to_string()
                .starts_with("unknown"),
            "{config}"
        );
    }
}

#[test]
fn a_wrong_id_is_answered_with_the_one_that_was_likely_meant() {
    let config = json!({"local": {"baseUrl": "http://h.test", "models": {"big": {}}}});
    let providers = providers(config, &[]).unwrap();
    for (id, meant) in [
        ("sonet", "sonnet"),
        ("Opus", "opus"),
        ("gpt-4o", "openai/gpt-4o"),
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4-5"),
        ("big", "local/big"),
        ("locl/big", "local/big"),
    ] {
        let hint = providers.resolve(id).unwrap_err().hint();
        assert_eq!(hint, Some(format!("did you mean `{meant}`?")));
    }
}

#[test]
fn the_only_configured_model_is_the_default_unless_a_key_is_set() {
    let defaults = |models: Value, env: &[(&str, &str)]| {
        let config = json!({"local": {"baseUrl": "http://h.test", "models": models}});
        let providers = providers(config, env).unwrap();
        (providers.default_model(), providers.default_ladder(None))
    };
    let only = "local/big".to_owned();
    assert_eq!(defaults(json!({"big": {}}), &[]), (Some(only.clone()), vec![only]));
    assert_eq!(defaults(json!({"big": {}, "small": {}}), &[]), (None, vec![]));
    assert_eq!(defaults(json!({"big": {}}), &BOTH_KEYS).1.len(), 4);
}
