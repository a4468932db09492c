//! What a user sees of keys, limits and servers that misbehave.

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::Shepherd;
use crate::script::{buggy_change, findings};

fn using(server: &ModelServer, settings: serde_json::Value) -> TestRepo {
    let repo = TestRepo::with_files(&[("notes.txt", "It is plum-orchard-42.\n")]);
    let mut provider = server.provider(Wire::Chat);
    provider.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let config = json!({"model": "local/r0", "providers": {"local": provider}});
    repo.write_user_file("config.json", config.to_string());
    repo
}

#[test]
fn a_key_command_runs_outside_the_project_and_its_key_is_masked() {
    let server = ModelServer::queue([
        Answer::call("read_file", json!({"path": "notes.txt"})),
        Answer::text("Done"),
    ]);
    let command = "test ! -e notes.txt && echo noise >&2 && echo plum-orchard-42";
    using(&server, json!({"apiKeyCommand": command})).shepherd(&["-p", "read it"]).exits(0);
    let request = server.last_request();
    assert_eq!(request.header("authorization"), Some("Bearer plum-orchard-42"));
    assert!(request.contains("It is") && !request.contains("plum-orchard"));
}

#[test]
fn a_key_command_that_fails_says_why_and_sends_nothing() {
    let repo =
        using(&ModelServer::queue([]), json!({"apiKeyCommand": "echo log in first >&2; exit 3"}));
    repo.shepherd(&["-p", "hi"]).says("the key command exited with code 3: log in first");
}

#[test]
fn a_limit_in_dollars_refuses_an_unpriced_model_before_any_call_and_takes_a_free_one() {
    let server = ModelServer::queue([]);
    let repo = buggy_change(&server, "");
    for command in [&["review"][..], &["run"], &["-p", "hi"]] {
        let ran = repo.shepherd(&[command, &["--max-usd", "1"]].concat()).exits(2);
        ran.says("local/r0 has no known price").says("\"price\"");
    }
    repo.shepherd(&["doctor", "--call", "--max-usd", "1"]).exits(1).says("has no known price");
    server.push(Answer::text("Hello"));
    let free = using(&server, json!({"defaults": {"price": {"input": 0, "output": 0}}}));
    free.shepherd(&["-p", "hi", "--max-usd", "1"]).exits(0);
}

#[test]
fn a_rate_limited_model_is_used_again_by_the_next_job() {
    let server = ModelServer::always(findings([]));
    server.push(Answer::error(429, "Try again in 10m"));
    let repo = buggy_change(&server, "models: {correctness: local/r0}\n");
    repo.shepherd(&["review"]).exits(0).says("fell back from local/r0 to local/r1");
    assert!(server.requests().iter().filter(|it| it.model == "r0").count() > 1);
}

#[test]
fn a_tool_call_left_as_text_is_asked_for_again_and_is_never_the_answer() {
    let written = Answer::text("<tool_call>\n<function=read_file>\n</function>\n</tool_call>");
    let server = ModelServer::always(written.clone());
    let repo = using(&server, json!({}));
    let ran = repo.shepherd(&["-p", "read it"]).exits(3).says("tool-call parser");
    assert_eq!((ran.stdout.as_str(), server.requests().len()), ("", 3));
    [written, Answer::text("<think>Hmm.</think>\nDone")].into_iter().for_each(|it| server.push(it));
    assert_eq!(repo.shepherd(&["-p", "read it"]).exits(0).stdout, "Done\n");
}

#[test]
fn doctor_takes_each_model_through_a_call_a_submission_and_the_cache() {
    let server = ModelServer::start(|request| {
        let submit = |word: &str| Answer::call("submit", json!({"word": word}));
        match (request.model.as_str(), request.tool_results().pop()) {
            _ if request.tools.is_empty() => Answer::text("ready"),
            ("r2", None) => Answer::text("I cannot read files."),
            (_, None) => Answer::call("read_file", json!({"path": "word.txt"})),
            ("r0", Some(word)) => submit(word).cached(90),
            ("r1", Some(word)) => submit(word),
            (_, Some(_)) => submit("a guess"),
        }
    });
    let ran = buggy_change(&server, "").shepherd(&["doctor", "--call"]).exits(1);
    ran.says("ok    models   local/r0 called a tool, submitted an answer and hit its cache")
        .says("warn  models   local/r1 called a tool and submitted an answer, but reported no cache hit")
        .says("FAIL  models   local/r2 answered, but did not call `read_file`")
        .says("FAIL  models   local/r3 did not submit the word that its tool returned");
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_names_a_program_that_only_the_sandbox_breaks() {
    use std::os::unix::fs::PermissionsExt;

    let repo = using(&ModelServer::queue([]), json!({}));
    let (folder, settings) = (repo.outside("programs"), repo.home().join("node.cnf"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(&settings, "").unwrap();
    std::fs::write(folder.join("node"), format!("#!/bin/sh\ncat {}\n", settings.display()))
        .unwrap();
    std::fs::set_permissions(folder.join("node"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = repo.shepherd_command(&["doctor"]);
    let ran =
        crate::fixture::Ran::of(command.env("PATH", format!("{}:/usr/bin:/bin", folder.display())));
    ran.says("`node -e 0` works here, but not in the sandbox").says("node.cnf");
}

#[test]
fn a_key_pasted_into_the_wrong_setting_is_never_printed() {
    let (server, key) = (ModelServer::queue([]), ["af9a1c77d2e84b0c", "9a6e5d41b7c8f203"].concat());
    for setting in ["auth", "headers", "apiKeyEnv", "apiKeyCommand", "apiKey"] {
        let ran = using(&server, json!({setting: key})).shepherd(&["doctor", "--call"]).exits(2);
        assert!(!format!("{ran:?}").contains(&key), "{ran:?}");
    }
}
