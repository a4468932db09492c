//! What becomes of a finding.

use std::sync::{Arc, OnceLock};

use serde_json::json;
use shepherd_testkit::model::Answer;

use super::{CHECKED, FIXED, action, models_of, result, run, server, server_where_triage};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BUG, buggy_change, role, running, verdict, working, writing};

#[test]
fn a_fix_reaches_the_working_tree_alone_and_is_reviewed_again() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    repo.git(&["add", "stats.py"]);
    let (head, staged) = (repo.head(), repo.git(&["diff", "--cached"]));
    insta::assert_snapshot!(repo.shepherd(&["run"]).exits(0).stdout);
    assert_eq!(
        (repo.read("stats.py"), repo.head(), repo.git(&["diff", "--cached"])),
        (FIXED.to_owned(), head, staged)
    );
    assert_eq!(models_of("triage", &server), ["r1"]);
    assert!(server.last_request().contains("+    return total / max(len(xs), 1)"));
    repo.shepherd(&["local", "status"]).exits(1).says("the staged version of stats.py");
    repo.git(&["add", "stats.py"]);
    repo.shepherd(&["local", "status"]).exits(0);
    let again = run(&repo, 0);
    assert_eq!((&again["outcome"], &again["calls"]), (&json!("reviewed"), &json!([])));
}

#[test]
fn under_suggest_nothing_is_changed_and_a_fixing_recipe_cannot_start() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, "fixes: {mode: suggest}\n");
    assert_eq!(result(&run(&repo, 1)), json!(["reviewed", ["open"]]));
    repo.shepherd(&["run", "--recipe", "pr"]).exits(2).says("suggest");
    assert_eq!((repo.read("stats.py").as_str(), models_of("triage", &server).len()), (AFTER, 0));
}

#[test]
fn a_low_finding_is_left_alone() {
    let server = server("low", |_, _| None);
    assert_eq!(result(&run(&buggy_change(&server, CHECKED), 0)), json!(["reviewed", ["open"]]));
    assert!(models_of("triage", &server).is_empty());
}

#[test]
fn fixed_with_an_empty_patch_is_retried_one_rung_up_and_then_deferred_with_what_was_tried() {
    let server = server_where_triage(|_| action("fixed"));
    let repo = buggy_change(&server, CHECKED);
    let report = run(&repo, 1);
    assert_eq!(result(&report), json!(["reviewed", ["deferred"]]));
    assert_eq!(models_of("triage", &server), ["r1", "r2"]);
    assert!(server.last_request().contains("changed no file"));
    let reason = report["findings"][0]["resolution"]["reason"].as_str().unwrap();
    assert!(reason.contains("local/r1") && reason.contains("local/r2"), "{reason}");
    assert!(reason.ends_with("`shepherd run --fresh` tries again"), "{reason}");
    assert_eq!(run(&repo, 1)["calls"], json!([]));
    repo.shepherd(&["run", "--fresh"]).exits(1);
    assert_eq!(models_of("triage", &server).len(), 4);
}

#[test]
fn a_failed_attempt_leaves_nothing_for_the_next() {
    let server = server_where_triage(|request| match request.model.as_str() {
        "r1" => writing(request, &[("stats.py", "BROKEN = 1\n"), ("litter.py", "x = 1\n")]),
        _ => writing(request, &[("stats.py", FIXED)]),
    });
    let repo = buggy_change(&server, CHECKED);
    let report = run(&repo, 0);
    assert_eq!(column(&report, "fixes", "written_by"), json!(["local/r2"]));
    assert_eq!(
        (repo.read("stats.py").as_str(), repo.root().join("litter.py").exists()),
        (FIXED, false)
    );
    let retry = server
        .requests()
        .into_iter()
        .find(|request| role(request) == "triage" && request.model == "r2")
        .unwrap();
    assert!(retry.contains("`unit` passed, and now fails") && retry.contains("1:BROKEN = 1"));
}

#[test]
fn a_fixers_dismissal_of_a_confirmed_finding_takes_the_top_rung_and_a_second_verifier() {
    const SHOWN: &str = "total = sum(xs)";
    for (agreeing, quote, status, exit, verifiers) in [
        (&["r2", "r3"][..], SHOWN, "refuted", 0, &["r2", "r2", "r3"][..]),
        (&["r3"], SHOWN, "deferred", 1, &["r2", "r2", "r3"]),
        (&["r2", "r3"], "made up", "deferred", 1, &["r2", "r3"]),
    ] {
        let server = server("high", move |role, request| match role {
            "triage" => Some(action("dismissed")),
            "verifier" if request.contains("Callers never pass an empty list") => {
                agreeing.contains(&&*request.model).then(|| verdict("refuted", quote))
            }
            _ => None,
        });
        let repo = buggy_change(&server, CHECKED);
        assert_eq!(result(&run(&repo, exit)), json!(["reviewed", [status]]));
        assert_eq!(models_of("verifier", &server), verifiers);
        assert_eq!(run(&repo, exit)["calls"], json!([]));
    }
}

#[test]
fn a_fix_after_a_disagreement_needs_a_validator() {
    let server = server("high", |role, request| match (role, request.model.as_str()) {
        ("triage", "r1") => Some(action("dismissed")),
        ("triage", _) => Some(writing(request, &[("stats.py", FIXED)])),
        ("verifier", _) => Some(verdict("confirmed", BUG)),
        _ => None,
    });
    assert_eq!(
        column(&run(&buggy_change(&server, CHECKED), 0), "fixes", "validated_by"),
        json!(["local/r3"])
    );
}

#[test]
fn no_model_can_dismiss_a_failing_check() {
    let server = server_where_triage(|_| action("dismissed"));
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", "BROKEN = 1\n");
    assert_eq!(result(&run(&repo, 1)), json!(["reviewed", ["deferred"]]));
    assert!(models_of("verifier", &server).is_empty());
}

#[test]
fn a_fix_to_a_failing_check_turns_it_green_with_no_validator() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", format!("{FIXED}# BROKEN\n"));
    let report = run(&repo, 0);
    assert_eq!(
        (result(&report), column(&report, "checks", "status")),
        (json!(["fixes_uncommitted", ["fixed"]]), json!(["passed"]))
    );
    assert!(models_of("validator", &server).is_empty());
}

#[test]
fn a_lint_fix_that_changes_a_public_declaration_needs_a_validator() {
    let policy =
        r"checks: {lint: {command: '! grep -Hn BROKEN stats.py | sed s/:#/:1:\ E1/ | grep .'}}";
    for (fixed, is_validated) in
        [(FIXED.replace("total", "all_"), false), (FIXED.replace("(xs):", "(xs, unit):"), true)]
    {
        let server = server_where_triage(move |request| writing(request, &[("stats.py", &fixed)]));
        let repo = buggy_change(&server, policy);
        let report = run(repo.write("stats.py", format!("{FIXED}# BROKEN\n")), 0);
        assert_eq!(result(&report), json!(["fixes_uncommitted", ["fixed"]]));
        assert_eq!(!models_of("validator", &server).is_empty(), is_validated);
    }
}

#[test]
fn fixers_that_are_down_leave_the_finding_open_and_the_run_pending() {
    let server = server("medium", |role, _| (role == "triage").then(Answer::no_money));
    let report = run(&buggy_change(&server, CHECKED), 3);
    assert_eq!(result(&report), json!(["pending", ["open"]]));
    assert_eq!(report["missing"], json!(["triage left 1 finding: local/r1 is unavailable"]));
}

#[test]
fn a_file_that_the_user_edits_meanwhile_is_left_as_they_made_it() {
    let file = Arc::new(OnceLock::<std::path::PathBuf>::new());
    let seen = file.clone();
    let server = server_where_triage(move |request| {
        std::fs::write(seen.get().unwrap(), "mine = 1\n").unwrap();
        writing(request, &[("stats.py", FIXED)])
    });
    let repo = buggy_change(&server, CHECKED);
    file.set(repo.root().join("stats.py")).unwrap();
    repo.shepherd(&["run"]).exits(1).says("pending").says("stats.py changed during the run");
    assert_eq!(repo.read("stats.py"), "mine = 1\n");
}

#[test]
fn a_fix_keeps_the_files_own_endings_and_bytes() {
    let server = server_where_triage(|request| {
        let edit =
            json!({"path": "stats.py", "old_string": "len(xs)", "new_string": "max(len(xs), 1)"});
        working(
            request,
            &[("read_file", json!({"path": "stats.py"})), ("edit_file", edit)],
            json!({"action": "fixed", "summary": "Mend"}),
        )
    });
    let repo = buggy_change(&server, CHECKED);
    let saved =
        |text: &str| [b"# caf\xe9\r\n", text.trim_end().replace('\n', "\r\n").as_bytes()].concat();
    repo.write("stats.py", saved(AFTER));
    run(&repo, 0);
    assert_eq!(std::fs::read(repo.root().join("stats.py")).unwrap(), saved(FIXED));
}

#[test]
fn a_fixer_sees_no_secret_file_and_no_git_folder_and_a_credential_goes_to_a_person() {
    let server = server_where_triage(|request| {
        running(request, "ls -A; sed -i.old 's/len(xs)/max(len(xs), 1)/' stats.py; rm stats.py.old")
    });
    let repo = buggy_change(&server, CHECKED);
    repo.write(".env", "PASSWORD=swordfish-on-toast\n");
    assert_eq!(result(&run(&repo, 1)), json!(["fixes_uncommitted", ["deferred", "fixed"]]));
    let last = server.requests().into_iter().rfind(|request| role(request) == "triage").unwrap();
    let listing: Vec<_> = last.tool_results()[0].lines().collect();
    assert!(
        listing.contains(&"stats.py") && !listing.contains(&".env") && !listing.contains(&".git"),
        "{listing:?}"
    );
    assert_eq!(repo.read(".env"), "PASSWORD=swordfish-on-toast\n");
}
