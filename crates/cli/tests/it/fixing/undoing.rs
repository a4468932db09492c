//! A finding is fixed only for as long as its fix is there, and does something.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{CHECKED, FIXED, result, run, server, server_where_triage};
use crate::fixture::Shepherd;
use crate::script::{AFTER, BUG, buggy_change, claim, confirming, findings, writing};

#[test]
fn taking_a_fix_back_brings_its_finding_back_with_no_model_call() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    run(&repo, 0);
    repo.write("stats.py", AFTER).shepherd(&["local", "status"]).exits(1).says("blocked: 1 high");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!((result(&report), &report["calls"]), (json!(["reviewed", ["open"]]), &json!([])));
}

#[test]
fn a_fix_that_is_lost_among_other_edits_has_its_finding_verified_again() {
    let server = server("high", |role, request| match role {
        "triage" => Some(writing(request, &[("stats.py", FIXED)])),
        "correctness" if request.contains("follow-up") => Some(findings([])),
        _ => None,
    });
    let repo = buggy_change(&server, CHECKED);
    run(&repo, 0);
    repo.write("stats.py", AFTER).write("more.py", "x = 1\n");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(result(&report), json!(["reviewed", ["open"]]));
}

#[test]
fn a_held_patch_can_be_applied_on_a_new_branch_and_again_after_it_was_taken_back() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, "escalate: {paths: [stats.py]}\n");
    let report = run(&repo, 1);
    let id = report["findings"][0]["id"].as_str().unwrap();
    repo.branch("other");
    for _ in 0..2 {
        repo.shepherd(&["apply", id]).exits(0);
        assert_eq!(repo.read("stats.py"), FIXED);
        repo.write("stats.py", AFTER).shepherd(&["local", "status"]).exits(1).says("apply");
    }
}

#[test]
fn undo_restores_uncommitted_work_spares_later_edits_and_opens_the_finding_again() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    repo.shepherd(&["undo"]).exits(2).says("no fix is on record");
    let edits: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("import os\n{text}"),
        |text| text.replace("(xs):\n", "(xs):  # mine\n"),
    ];
    for edit in edits {
        repo.write("stats.py", AFTER);
        repo.shepherd(&["run"]).exits(0).says("+1 -1; passes check unit").says("shepherd undo");
        repo.write("stats.py", edit(FIXED));
        repo.shepherd(&["undo"]).exits(0).says("Return 0 for no input").says("Open again");
        assert_eq!(repo.read("stats.py"), edit(AFTER));
        let status = repo.shepherd(&["local", "status", "--json"]).exits(1).json();
        assert_eq!((&result(&status)[1], &status["fixes"]), (&json!(["open"]), &json!([])));
        repo.shepherd(&["undo"]).exits(2).says("nothing to take back");
    }
}

#[test]
fn undo_on_another_branch_names_the_ways_out() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    run(&repo, 0);
    repo.branch("other").commit("Fix");
    repo.shepherd(&["undo"]).exits(2).says("on the branch work").says("shepherd undo --here");
    assert_eq!(repo.read("stats.py"), FIXED);
    repo.shepherd(&["undo", "--here"]).exits(0);
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn an_undo_that_conflicts_changes_nothing_and_says_where_the_old_file_is() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    let report = run(&repo, 0);
    assert_eq!(report["fixes"][0]["size"], json!({"added": 1, "removed": 1}));
    let mine = FIXED.replace(", 1)", ", 2)");
    repo.write("stats.py", &mine);
    let id = report["fixes"][0]["id"].as_str().unwrap();
    let ran = repo.shepherd(&["undo", id]).exits(1).says("nothing was changed").says("stats.py");
    let folder = ran.stderr.split(" are in ").nth(1).unwrap().trim();
    assert_eq!(std::fs::read_to_string(format!("{folder}/stats.py")).unwrap(), AFTER);
    assert_eq!(repo.read("stats.py"), mine);
}

#[test]
fn undoing_the_fix_for_a_failed_check_opens_its_finding_among_other_edits() {
    let server = server("high", |role, request| match role {
        "triage" => Some(writing(request, &[("stats.py", FIXED)])),
        _ => None,
    });
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", format!("{FIXED}# BROKEN\n"));
    assert_eq!(result(&run(&repo, 0)), json!(["fixes_uncommitted", ["fixed"]]));
    repo.write("more.py", "x = 1\n").shepherd(&["undo"]).exits(0);
    let status = repo.shepherd(&["local", "status", "--json"]).json();
    assert_eq!(result(&status), json!(["pending", ["open"]]));
}

#[test]
fn a_fix_is_not_written_after_a_switch_and_waits_on_the_branch_that_it_was_for() {
    for (start, switch, back) in [
        (&["switch", "work"][..], &["switch", "-c", "release"][..], "work"),
        (&["switch", "--detach"], &["commit", "--allow-empty", "-m", "Go on"], "HEAD~"),
    ] {
        let command = Arc::new(Mutex::new(None::<Command>));
        let pending = command.clone();
        let server = server_where_triage(move |request| {
            if let Some(mut git) = pending.lock().unwrap().take() {
                assert!(git.output().unwrap().status.success());
            }
            writing(request, &[("stats.py", FIXED)])
        });
        let repo = buggy_change(&server, CHECKED);
        repo.git(start);
        command.lock().unwrap().insert(repo.command("git")).args(switch);
        let report = run(&repo, 1);
        assert!(report["missing"].to_string().contains("you left"), "{report}");
        assert_eq!(result(&report), json!(["pending", ["deferred"]]));
        assert_eq!(repo.read("stats.py"), AFTER);

        repo.git(&["checkout", back]);
        repo.shepherd(&["apply", report["fixes"][0]["id"].as_str().unwrap()]).exits(0);
        assert_eq!(repo.read("stats.py"), FIXED);
        repo.shepherd(&["undo"]).exits(0);
        assert_eq!(repo.read("stats.py"), AFTER);
        assert_eq!(
            result(&repo.shepherd(&["local", "status", "--json"]).json())[1],
            json!(["open"])
        );
    }
}

#[test]
fn a_comment_alone_fixes_only_a_finding_about_a_comment() {
    let before = format!("# Gives the median.\n{AFTER}");
    for (line, quote, title, status) in [
        (4, BUG, "Empty input divides by zero", "held"),
        (1, "# Gives the median.", "It is not the median", "landed"),
        (4, BUG, "The comment does not say that this raises", "landed"),
    ] {
        let mut claim = claim("medium");
        (claim["line"], claim["quote"], claim["title"]) = (line.into(), quote.into(), title.into());
        let server = server("medium", move |role, request| match role {
            "triage" => Some(writing(request, &[("stats.py", &format!("# May raise.\n{AFTER}"))])),
            "validator" => None,
            "correctness" if request.contains("May raise") => Some(findings([])),
            _ => Some(confirming(&claim, request)),
        });
        let repo = buggy_change(&server, CHECKED);
        let fix = &repo.write("stats.py", &before).shepherd(&["run", "--json"]).json()["fixes"][0];
        assert_eq!(fix["status"], status, "{title}");
        assert_eq!(fix["reasons"].to_string().contains("only comments"), status == "held");
        assert_eq!(repo.read("stats.py") == before, status == "held");
    }
}

#[test]
fn a_lazy_rewrite_is_held_and_the_uncommitted_lines_stay() {
    let rows: String = (0..30).map(|n| format!("ROW_{n} = {n}\n")).collect();
    let server = server("high", |role, request| {
        let lazy = format!("{FIXED}\n# ... the rest is unchanged ...\n");
        (role == "triage").then(|| writing(request, &[("stats.py", &lazy)]))
    });
    let repo = buggy_change(&server, CHECKED);
    let mine = format!("{AFTER}\n{rows}");
    repo.write("stats.py", &mine)
        .shepherd(&["run"])
        .exits(1)
        .says("removes 29 lines")
        .says("+2 -31");
    assert_eq!(repo.read("stats.py"), mine);
}
