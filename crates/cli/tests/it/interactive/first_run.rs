//! The set-up for someone with no model.

use serde_json::Value;

use super::*;

const KEY: &str = "pasted-key-0123456789";

fn welcome(repo: &TestRepo, variables: &[(&str, &str)]) -> Screen {
    let mut screen =
        Screen::start(repo.shepherd_command(&[]).envs(variables.iter().copied()), 100, 40);
    screen.shows("Where does the model run?");
    screen
}

fn config(repo: &TestRepo) -> Option<Value> {
    let text = std::fs::read_to_string(repo.home().join(".config/shepherd/config.json")).ok()?;
    Some(serde_json::from_str(&text).unwrap())
}

#[test]
fn a_local_server_is_tested_and_saved_beside_the_other_settings() {
    let server =
        ModelServer::queue([Answer::outage(), Answer::text("ready"), Answer::text("Hello there.")]);
    let repo = TestRepo::new();
    repo.write_user_file("config.json", "\u{feff}{\"agent\": \"quick\"}\r\n");
    let mut screen = welcome(&repo, &[]);
    screen
        .enter("llama.cpp")
        .shows("base URL")
        .enter(&server.url())
        .shows("model's name")
        .enter("tiny");
    screen
        .shows("❯ Test it again")
        .shows("✗ ")
        .ask("", "llama.cpp/tiny answers.")
        .ask("hi", "Hello there.");
    let providers = json!({"llama.cpp": {"baseUrl": server.url()}});
    assert_eq!(
        config(&repo),
        Some(json!({"agent": "quick", "model": "llama.cpp/tiny", "providers": providers}))
    );
    open(&repo, &[]).shows("quick · think off · llama.cpp/tiny");
}

#[test]
fn a_pasted_key_is_used_and_neither_shown_nor_saved() {
    let server =
        ModelServer::queue([Answer::text("ready"), bash("env"), Answer::text("Hello there.")]);
    let repo = TestRepo::new();
    let mut screen = welcome(&repo, &[("ANTHROPIC_BASE_URL", &server.url())]);
    screen
        .enter("anthropic")
        .shows("❯ anthropic/claude-sonnet")
        .enter("")
        .shows("ANTHROPIC_API_KEY is not set");
    screen
        .paste(KEY)
        .ask("", "export ANTHROPIC_API_KEY=")
        .enter("hi")
        .shows("Allow once")
        .press("y")
        .shows("Hello there.");
    assert_eq!(server.last_request().header("x-api-key"), Some(KEY));
    assert!(!screen.written().contains(KEY) && !server.last_request().contains(KEY));
    for file in walkdir::WalkDir::new(repo.home())
        .into_iter()
        .chain(walkdir::WalkDir::new(repo.root()))
        .flatten()
    {
        assert!(
            !std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains(KEY)),
            "{file:?}"
        );
    }
}

#[test]
fn another_server_takes_the_name_of_a_variable_and_never_a_key() {
    let server = ModelServer::queue([]);
    let repo = TestRepo::new();
    let mut screen = welcome(&repo, &[]);
    screen
        .enter("another")
        .shows("base URL")
        .enter(&server.url())
        .shows("Which API")
        .enter("messages");
    screen
        .shows("model's name")
        .enter("big")
        .shows("holds its key")
        .enter("abc_def_123")
        .shows("not the key itself");
    screen.enter("MY_KEY").shows("MY_KEY is not set").enter("").shows("export MY_KEY=");
    assert_eq!(screen.exit_code(), 0);
    let custom = json!({"api": "messages", "baseUrl": server.url(), "apiKeyEnv": "MY_KEY"});
    assert_eq!(
        config(&repo),
        Some(json!({"model": "custom/big", "providers": {"custom": custom}}))
    );
}

#[test]
fn backing_out_saves_nothing() {
    let repo = TestRepo::new();
    let mut screen = welcome(&repo, &[]);
    screen
        .enter("ollama")
        .shows("base URL")
        .press(ESC)
        .shows("Where does")
        .press(CTRL_C)
        .shows("Nothing was saved.");
    assert_eq!(screen.exit_code(), 130);
    assert!(screen.is_restored() && config(&repo).is_none());
}

#[test]
fn a_mistyped_model_is_corrected_without_giving_the_server_again() {
    let server = ModelServer::start(|request| match request.model.as_str() {
        "tiny" => Answer::text("ready"),
        _ => Answer::outage(),
    });
    let repo = TestRepo::new();
    let mut screen = welcome(&repo, &[]);
    screen.enter("llama.cpp").shows("base URL").enter(&server.url());
    screen.shows("model's name").enter("tinny").shows("What now?").enter("change");
    screen.shows("as the server knows it").ask("tiny", "llama.cpp/tiny answers.");
    assert_eq!(config(&repo).unwrap()["providers"]["llama.cpp"]["baseUrl"], server.url());
}
