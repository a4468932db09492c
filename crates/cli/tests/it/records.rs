//! `shepherd log` and `shepherd stats` on local runs, and what a run says as it goes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;
use shepherd_testkit::model::{ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::pull::scene::{assert_holds, competent};
use crate::script::{
    AFTER, buggy_change, claim, confirming, findings, role, running, server_confirming,
};

const LOGS: &str = ".local/state/shepherd/logs";

fn stored(repo: &TestRepo, extension: &str) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(repo.home().join(LOGS)).into_iter();
    let paths = files.map(|file| file.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

#[test]
fn the_log_shows_what_a_fixer_ran_which_checks_ran_and_what_was_decided() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "triage" if !request.contains("An earlier attempt failed") => {
            running(request, "echo '# BROKEN' >> stats.py; printf 'did \\033[2Jit'")
        }
        _ => competent("high", request),
    });
    let repo = buggy_change(&server, "checks: {unit: {command: '! grep BROKEN stats.py'}}\n");
    repo.shepherd(&["log"]).exits(0).says("No run is on record");
    let report = repo.shepherd(&["run", "--json"]).exits(0).json();

    let runs = repo.shepherd(&["log", "--json"]).json();
    assert_eq!(column(&runs, "runs", "outcome"), json!(["fixes_uncommitted"]));
    assert_eq!(runs["runs"][0]["cost"]["calls"], report["calls"].as_array().unwrap().len());
    let id = runs["runs"][0]["id"].as_str().unwrap();
    repo.shepherd(&["log"]).says(id).says("work");
    let shown = repo.shepherd(&["log", &id[id.len() - 6..]]).exits(0).stdout;
    assert_holds(
        &shown,
        &[
            "correctness on local/r1",
            "call: bash",
            "│ command: echo '# BROKEN' >> stats.py",
            "ran unit: exited with code 1",
            "│ $ ! grep BROKEN stats.py",
            "decided dropped the attempt of",
            " has landed: ",
            "is fixed: high in stats.py, Empty input divides by zero",
            "│ confirmed by local/r2: I followed the input.",
        ],
    );
    assert!(!shown.contains('\x1b') && !shown.contains("Your lens"), "{shown}");
    repo.shepherd(&["log", "last", "--all"]).says("│ Your lens: correctness");
    repo.shepherd(&["log", "nope"]).exits(2).says("`shepherd log` lists the runs");
}

#[test]
fn a_record_is_private_and_holds_no_credential_that_a_model_or_a_check_printed() {
    let token = format!("ghp_{}", "x7Kq2Lm9Zt4B".repeat(3));
    let reply = format!("I came across {token}.");
    let server = ModelServer::always(shepherd_testkit::model::Answer::text(&reply));
    let (start, end) = token.split_at(2);
    let repo = buggy_change(
        &server,
        &format!(
            "checks: {{unit: {{command: 'echo printed {start}\"\"{end:.1}\"\"{}'}}}}\n",
            &end[1..]
        ),
    );
    repo.shepherd(&["review"]).exits(3);
    let files = [stored(&repo, "jsonl"), stored(&repo, "json")].concat();
    let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert_holds(&text, &["I came across [masked", "printed [masked"]);
    assert!(!text.contains(&token));
    let modes = files.iter().map(|file| file.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o600]);
}

#[test]
fn a_record_that_cannot_be_written_costs_the_run_only_a_note() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    repo.write(repo.home().join(LOGS), "a file where the folder belongs");
    repo.shepherd(&["review"]).exits(0).says("the record of this run could not be written in");
}

#[test]
fn a_run_that_was_killed_and_one_whose_transcript_is_gone_are_still_listed() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    let (transcript, summary) = (&stored(&repo, "jsonl")[0], &stored(&repo, "json")[0]);
    let whole = fs::read(transcript).unwrap();
    fs::remove_file(transcript).unwrap();
    repo.shepherd(&["log", "last"]).exits(0).says("has been removed").says("3 model calls");

    fs::remove_file(summary).unwrap();
    fs::write(transcript, &whole[..whole.len() - 9]).unwrap();
    repo.shepherd(&["log", "last"]).exits(0).says("unfinished after").says("3 model calls");
    repo.write("other.jsonl", "{}\n")
        .shepherd(&["log", "other.jsonl"])
        .exits(2)
        .says("is not the record");
}

#[test]
fn stats_counts_each_finding_once_and_drafts_a_rule_for_those_dismissed_again() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    let dismiss = |reason| {
        let report = repo.shepherd(&["review", "--json"]).exits(1).json();
        let id = report["findings"][0]["id"].as_str().unwrap().to_owned();
        repo.shepherd(&["dismiss", &id, reason]).exits(0);
    };
    repo.shepherd(&["review"]).exits(1);
    assert_eq!(repo.shepherd(&["stats", "--json"]).json()["total"]["open"], 1);
    dismiss("never empty");
    assert_eq!(repo.shepherd(&["stats", "--json"]).json()["dismissed_repeatedly"], json!([]));

    let mut again = claim("high");
    again["title"] = "An empty input now divides by zero in average".into();
    let second = ModelServer::start(move |request| confirming(&again, request));
    repo.use_server(&second, Wire::Chat);
    repo.branch("other").write("stats.py", AFTER.replace("mean", "average").replace("sum", "fsum"));
    dismiss("callers check for\nan empty list");

    let stats = repo.shepherd(&["stats", "--json"]).exits(0).json();
    let calls = server.requests().len() + second.requests().len();
    assert_eq!((&stats["counted"], &stats["total"]["cost"]["calls"]), (&json!(3), &json!(calls)));
    for row in [&stats["total"], &stats["by_lens"]["correctness"], &stats["by_model"]["local/r1"]] {
        assert_eq!(
            json!([row["found"], row["dismissed"], row["open"]]),
            json!([2, 2, 0]),
            "{stats:#}"
        );
    }
    repo.shepherd(&["stats"]).says("3 runs since").says(
        "/shepherd remember Do not report \"Empty input divides by zero\" in stats.py: callers check for an empty list\n",
    );
    repo.shepherd(&["stats", "--since", "soon"]).exits(2).says("--since");
}

#[test]
fn status_is_two_lines_unless_something_blocks() {
    let server = server_confirming(claim("medium"));
    let repo = buggy_change(&server, "checks: {unit: {command: 'true'}}\n");
    repo.shepherd(&["review"]).exits(0);
    assert_eq!(
        repo.shepherd(&["local", "status"]).exits(0).stdout,
        "reviewed: 1 medium\nNothing blocks. 1 of 1 file read, 1 of 1 check passed; --all has the details\n"
    );
    repo.shepherd(&["local", "status", "--all"]).exits(0).says("Empty input divides by zero");
}

#[test]
fn a_long_check_is_named_in_a_pipe_while_it_runs() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "checks: {slow: {command: 'sleep 13'}}\n");
    repo.shepherd(&["review"]).exits(0).says(" s so far: check slow: sleep 13");
}
