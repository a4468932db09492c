//! `init --hook`, and the hook run as Claude Code and Codex run it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use shepherd_testkit::model::ModelServer;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd};
use crate::pull::scene::{FIXED, competent};
use crate::script::{AFTER, BUG, buggy_change, claim, server_confirming};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/hooks.json";

fn stop(is_continuing: bool) -> String {
    json!({"session_id": "../s", "hook_event_name": "Stop", "stop_hook_active": is_continuing})
        .to_string()
}

/// Runs the installed command through a shell.
fn fire(repo: &TestRepo, input: &str, variables: &[(&str, &str)]) -> Value {
    let settings: Value = serde_json::from_str(&repo.read(CODEX)).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    let path =
        repo.path_with("shepherd", concat!("exec '", env!("CARGO_BIN_EXE_shepherd"), "' \"$@\""));
    repo.write(repo.outside("input"), input);
    let mut shell = repo.command("sh");
    shell.args(["-c", command]).env("PATH", path).envs(variables.iter().copied());
    Ran::of(shell.stdin(File::open(repo.outside("input")).unwrap())).exits(0).json()
}

fn hooked(server: &ModelServer) -> TestRepo {
    let repo = buggy_change(server, "");
    repo.write(".git/info/exclude", ".claude\n.codex\n").shepherd(&["init", "--hook"]).exits(0);
    repo
}

#[track_caller]
fn assert_stops(reply: &Value, message: &str) {
    let is_told = reply["systemMessage"].as_str().is_some_and(|it| it.contains(message));
    assert!(is_told && reply["decision"].is_null(), "{reply}");
}

#[test]
fn what_blocks_is_handed_back_and_the_agent_may_stop_once_it_is_fixed() {
    let server = ModelServer::start(|request| competent("high", request));
    let repo = hooked(&server);
    let reply = fire(&repo, &stop(false), &[]);
    assert_eq!(reply["decision"], "block");
    assert!(
        reply["reason"].as_str().unwrap().contains("> high at stats.py:3: Empty input divides")
    );
    repo.write("stats.py", AFTER.replace(BUG, FIXED));
    assert_eq!(fire(&repo, &stop(true), &[]), json!({}));
}

#[test]
fn an_agent_is_sent_back_three_times_a_turn_and_never_twice_for_the_same_files() {
    let server = server_confirming(claim("high"));
    let repo = hooked(&server);
    let edit = |number| repo.write("stats.py", format!("{AFTER}\n\nTRY = {number}\n"));
    for number in 0..3 {
        assert_eq!(fire(edit(number), &stop(number > 0), &[])["decision"], "block");
    }
    let requests = server.requests().len();
    assert_stops(
        &fire(&repo, &stop(false), &[]),
        "1 blocking finding left, as the agent has changed nothing",
    );
    assert_eq!(server.requests().len(), requests);
    assert_stops(&fire(edit(3), &stop(true), &[]), "has had 3 tries");
    assert_eq!(fire(&repo, &stop(false), &[])["decision"], "block");
}

#[test]
fn the_hook_reviews_nothing_inside_a_runner_in_plan_mode_or_on_bad_input_and_never_blocks_on_a_fault()
 {
    let server = server_confirming(claim("high"));
    let repo = hooked(&server);
    assert_eq!(fire(&repo, &stop(false), &[("SHEPHERD_RUNNER", "1")]), json!({}));
    assert_eq!(fire(&repo, r#"{"session_id": "s", "permission_mode": "plan"}"#, &[]), json!({}));
    assert_stops(&fire(&repo, "", &[]), "stdin is not a Stop event");
    repo.write_user_file("config.json", "{");
    assert_stops(&fire(&repo, &stop(false), &[]), "nothing was reviewed");
    repo.write_user_file("config.json", "{}");
    assert_stops(&fire(&repo, &stop(false), &[]), "the review is unfinished");
    assert!(server.requests().is_empty());
}

#[test]
fn installing_keeps_every_byte_of_the_settings_their_mode_and_their_link_and_can_be_repeated() {
    let start =
        "\u{feff}{\r\n\t\"n\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{\"hooks\": []}";
    let end = "\r\n\t\t]\r\n\t}\r\n}";
    let repo = TestRepo::new();
    repo.write("shared.json", format!("{start}{end}")).symlink(CLAUDE, "../shared.json");
    fs::set_permissions(repo.root().join(CLAUDE), PermissionsExt::from_mode(0o600)).unwrap();
    repo.shepherd(&["init", "--hook"]).exits(0).says("Added the stop hook to .codex/hooks.json");
    let merged = repo.read("shared.json");
    let added = merged.strip_prefix(start).unwrap().strip_suffix(end).unwrap();
    assert!(
        added.starts_with(",\r\n\t\t\t{\r\n\t\t\t\t\"hooks\": [") && added.contains("stop-hook")
    );
    assert_eq!(repo.root().join(CLAUDE).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    repo.shepherd(&["init", "--hook"]).exits(0).says("has the stop hook already");
    assert_eq!((repo.read(CLAUDE), repo.root().join(".shepherd").exists()), (merged, false));
}

#[test]
fn settings_that_cannot_be_read_stop_the_install_before_any_file_changes() {
    for (text, why) in [
        ("{\n// mine\n}", "line 2"),
        ("[]", "not an object"),
        (r#"{"hooks": {"Stop": {}}}"#, "not a list"),
    ] {
        let repo = TestRepo::new();
        repo.write(CODEX, text).shepherd(&["init", "--hook"]).exits(2).says(CODEX).says(why);
        assert_eq!((repo.read(CODEX).as_str(), repo.root().join(CLAUDE).exists()), (text, false));
    }
}
