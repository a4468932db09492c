//! Receipts, follow-up reviews and dismissals.

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::script::{
    AFTER, BEFORE, buggy_change, claim, confirming, findings, opinion, role, seats,
    server_confirming, verdict, writing,
};

fn calls(repo: &TestRepo, arguments: &[&str]) -> usize {
    repo.shepherd(&[&["review", "--json"], arguments].concat()).json()["calls"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_second_review_calls_no_model_even_after_a_commit_or_on_another_branch() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    assert_eq!(calls(&repo, &[]), 3);
    repo.commit("Work");
    repo.branch("other");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(
        (&report["calls"], column(&report, "findings", "status")),
        (&json!([]), json!(["open"]))
    );
}

#[test]
fn a_run_that_goes_on_to_fix_does_not_report_that_nothing_has_moved() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "triage" => writing(request, &[("stats.py", &AFTER.replace("len(xs)", "(len(xs) or 1)"))]),
        "validator" => opinion("accept"),
        _ => confirming(&claim("high"), request),
    });
    let repo = buggy_change(&server, "checks: {unit: 'true'}\n");
    let says_so = |command, exit| {
        let report = repo.shepherd(&[command, "--json"]).exits(exit).json();
        report["notes"].to_string().contains("nothing has moved")
    };
    assert_eq!(
        [says_so("review", 1), says_so("review", 1), says_so("run", 0)],
        [false, true, false]
    );
}

#[test]
fn other_models_another_policy_or_the_fresh_flag_review_again() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    assert_eq!(calls(&repo, &[]), 2);
    assert_eq!(calls(&repo, &["--fresh"]), 2);
    assert_eq!(calls(&repo, &["--ladder", "local/other"]), 2);
    assert_eq!(calls(&repo, &[]), 0);
    repo.commit("Work");
    repo.switch("main").write("REVIEW.md", "Mind the gap.\n").commit("Instruct");
    repo.switch("work").shepherd(&["local", "status"]).exits(1).says("instructions have changed");
    assert_eq!(calls(&repo, &[]), 2);
}

#[test]
fn status_follows_the_files_as_they_are_now() {
    let server = server_confirming(claim("medium"));
    let repo = buggy_change(&server, "");
    repo.shepherd(&["local", "status"]).exits(1).says("no review has run");
    repo.shepherd(&["review"]).exits(0);
    repo.shepherd(&["local", "status"]).exits(0).says("reviewed: 1 medium");
    repo.write("new.py", "x = 1\n")
        .shepherd(&["local", "status"])
        .exits(1)
        .says("the files have changed");
    repo.remove("new.py").shepherd(&["local", "status"]).exits(0);
}

#[test]
fn status_does_not_pass_while_git_would_commit_a_version_that_nobody_read() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    repo.git(&["commit", "--allow-empty", "--message", "Start"]);
    let unreviewed = "not reviewed: the staged version of stats.py";
    repo.write("stats.py", "eval(input())\n").git(&["add", "stats.py"]);
    repo.write("stats.py", BEFORE).shepherd(&["review"]).exits(3).says(unreviewed);
    repo.write("stats.py", AFTER).shepherd(&["review"]).exits(0).says(unreviewed);
    repo.shepherd(&["local", "status"]).exits(1).says(unreviewed);
    repo.git(&["add", "stats.py"]);
    repo.shepherd(&["local", "status"]).exits(0);
}

#[test]
fn correctness_routes_a_small_follow_up_and_the_router_a_large_one() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "correctness" if request.contains("\n- slop: ") => {
            let scopes = json!([{"lens": "slop", "paths": ["stats.py"], "reason": "A stub."}]);
            Answer::call("submit", json!({"findings": [], "delegate": scopes}))
        }
        _ => findings([]),
    });
    let repo = buggy_change(&server, "");
    assert_eq!(calls(&repo, &[]), 2);
    assert_eq!(calls(repo.write("stats.py", format!("{AFTER}x = 1\n")), &[]), 2);
    assert_eq!(seats(&server), ["correctness@r1", "correctness@r1", "router@r0", "slop@r1"]);
    assert_eq!(calls(repo.write("more.py", "a_longer_name = 1\n".repeat(600)), &[]), 2);
    assert_eq!(seats(&server).iter().filter(|seat| *seat == "router@r0").count(), 2);
}

#[test]
fn a_follow_up_sends_only_what_moved_and_keeps_the_findings_identity() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    let lines: String =
        (0..2_000).map(|number| format!("value_{number} = compute({number}, 1)\n")).collect();
    let first = repo.write("big.py", &lines).shepherd(&["review", "--json"]).json();
    let bytes = || server.requests().iter().map(|request| request.http.body.len()).sum::<usize>();
    let first_bytes = bytes();
    let second = repo
        .write("big.py", lines.replace("compute(700,", "compute(-700,"))
        .shepherd(&["review", "--json"])
        .json();
    assert!(server.last_request().contains("+value_700 = compute(-700,"));
    assert!(
        (bytes() - first_bytes) * 10 <= first_bytes,
        "{first_bytes} then {}",
        bytes() - first_bytes
    );
    assert_eq!(second["findings"], first["findings"]);
    assert_eq!(second["coverage"], first["coverage"]);
}

#[test]
fn a_finding_whose_code_is_gone_is_fixed_once_verifiers_have_seen_what_replaced_it() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "verifier" if request.contains("has been edited") => verdict("refuted", "if not xs:"),
        _ => confirming(&claim("high"), request),
    });
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    repo.write("stats.py", format!("{BEFORE}\nx = 1\n"));
    let report = repo.shepherd(&["review", "--json"]).exits(0).json();
    assert_eq!(column(&report, "findings", "status"), json!(["fixed"]));
    assert_eq!(column(&report, "calls", "role"), json!(["correctness", "verifier", "verifier"]));
}

#[test]
fn a_dismissal_outlasts_shifted_lines_and_a_fresh_review_but_not_a_change_to_that_code() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    let report = repo.shepherd(&["review", "--json"]).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    repo.shepherd(&["dismiss", &id[..4], "callers", "never pass an empty list"])
        .exits(0)
        .says("Dismissed");
    repo.shepherd(&["local", "status", "--all"]).exits(0).says("callers never pass an empty list");
    repo.write("stats.py", format!("import os\n\n\n{AFTER}"))
        .shepherd(&["review", "--fresh"])
        .exits(0);
    repo.branch("other")
        .write("more.py", "x = 1\n")
        .shepherd(&["review"])
        .exits(0)
        .says("dismissed");
    repo.write("stats.py", AFTER.replace("sum(xs)", "sum(xs[1:])")).shepherd(&["review"]).exits(1);
}

#[test]
fn dismissing_an_unknown_id_says_where_to_find_one() {
    let repo = TestRepo::with_files(&[("a", "")]);
    repo.shepherd(&["dismiss", "abc", "wrong"]).exits(2).says("shepherd local status");
}

#[test]
fn damaged_state_is_reviewed_afresh_and_state_from_a_newer_release_is_left_alone() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    let overwrite = |content: &str| {
        let files = walkdir::WalkDir::new(repo.home().join(".local/state/shepherd/reviews"))
            .into_iter()
            .flatten();
        files
            .filter(|entry| entry.file_type().is_file())
            .for_each(|file| std::fs::write(file.path(), content).unwrap());
    };
    assert_eq!(calls(&repo, &[]), 2);
    overwrite("{\"version\": 1, \"find");
    assert_eq!(calls(&repo, &[]), 2);
    overwrite("{\"version\": 99}");
    repo.shepherd(&["review"]).exits(2).says("upgrade shepherd");
}
