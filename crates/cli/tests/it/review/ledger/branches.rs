//! A finding stays with its change through whatever git does to it, and reaches no other change.

use serde_json::json;
use shepherd_testkit::model::Answer;
use shepherd_testkit::repo::TestRepo;

use super::{
    BASE, BUGGY, CAPPED, OVERSOLD, Scene, TAKE, claim, confirmed, finding, refuted, statuses,
};
use crate::fixture::Shepherd;

fn advance_main(repo: &TestRepo) {
    repo.switch("main").write("README.md", "A shop.\n").commit("Describe");
    repo.switch("work");
}

#[test]
fn a_finding_outlasts_a_new_or_renamed_branch_a_rebase_and_a_detached_head_with_no_verifier() {
    let moves: [&[&[&str]]; 6] = [
        &[&["switch", "--create", "next"]],
        &[&["branch", "--move", "renamed"]],
        &[&["rebase", "main"]],
        &[&["rebase", "main"], &["branch", "--move", "renamed"]],
        &[&["switch", "--create", "picked", "main"], &["cherry-pick", "work"]],
        &[&["switch", "--detach"]],
    ];
    for commands in moves {
        let scene = Scene::new();
        scene.repo.commit("Hold stock");
        advance_main(&scene.repo);
        scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
        for command in commands {
            scene.repo.git(command);
        }
        let report = scene.writing("notes.py", "A = 1\n").review(&[], 1);
        assert_eq!(statuses(&report), json!({OVERSOLD: "open"}), "{commands:?}");
        assert!(scene.verifiers().is_empty(), "{commands:?}");
    }
}

#[test]
fn a_finding_follows_to_a_new_branch_on_which_its_code_is_rewritten_before_any_review() {
    for commit in ["never", "before the review", "after it", "on the new branch"] {
        let scene = Scene::new();
        let commit_if = |now| (commit == now).then(|| scene.repo.commit("Hold stock"));
        commit_if("before the review");
        scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
        commit_if("after it");
        scene.repo.branch("next").write("stock.py", BUGGY.replace("wanted", "amount"));
        commit_if("on the new branch");
        assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}), "{commit}");
        assert_eq!(scene.verifiers(), ["r2"]);
    }
}

#[test]
fn a_finding_is_back_with_its_stash_though_other_work_was_reviewed_meanwhile() {
    let (scene, _) = Scene::with_finding("high");
    scene.repo.git(&["stash"]);
    scene.writing("notes.py", "A = 1\n").verifying(|_| refuted(BASE)).review(&[], 0);
    scene.repo.git(&["stash", "pop"]);
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
    assert!(scene.verifiers().is_empty());
}

#[test]
fn a_review_from_a_narrower_base_keeps_the_finding_of_one_that_did_not_finish() {
    let scene = Scene::new();
    scene.repo.commit("Hold stock");
    scene.repo.write("notes.py", "A = 1\n").commit("Take notes");
    scene.reporting(claim("high", OVERSOLD)).verifying(|_| Answer::no_money());
    assert_eq!(scene.review(&[], 1)["outcome"], "pending");
    scene.verifying(|_| confirmed());
    assert_eq!(statuses(&scene.review(&["--base", "HEAD~1"], 0)), json!({}));
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
}

#[test]
fn going_back_to_earlier_files_keeps_the_worse_severity_that_was_learnt_since() {
    let (scene, _) = Scene::with_finding("medium");
    let raised = json!({"verdict": "confirmed", "reason": "Every order.", "quote": "", "severity": "critical"});
    scene.verifying(move |_| Answer::call("submit", raised.clone()));
    scene.writing("notes.py", "A = 1\n").review(&["--fresh"], 1);
    scene.repo.remove("notes.py");
    let report = scene.review(&[], 1);
    assert_eq!(
        (&finding(OVERSOLD, &report)["severity"], &report["calls"]),
        (&json!("critical"), &json!([]))
    );
}

#[test]
fn a_merged_finding_does_not_block_later_changes_even_to_its_function() {
    for next_branch in ["work", "next"] {
        let (scene, _) = Scene::with_finding("high");
        scene.repo.commit("Hold stock");
        scene.repo.switch("main").git(&["merge", "--squash", "work"]);
        scene.repo.commit("Hold stock (squashed)");
        scene.repo.git(&["switch", "--force-create", next_branch]);
        for (path, content) in
            [("notes.py", "A = 1\n"), ("stock.py", &BUGGY.replace("held", "promised"))]
        {
            let report = scene.writing(path, content).review(&[], 0);
            assert_eq!(statuses(&report), json!({}), "{next_branch}, {path}");
            assert!(scene.verifiers().is_empty());
        }
    }
}

#[test]
fn an_unrelated_branch_does_not_inherit_a_finding_even_in_the_same_function() {
    // The review was before the commit, or after it.
    for is_committed in [false, true] {
        let scene = Scene::new();
        is_committed.then(|| scene.repo.commit("Hold stock"));
        scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
        scene.repo.commit("Finish");
        scene.repo.switch("main").branch("other");
        let report = scene.writing("stock.py", &BASE.replace("left", "free")).review(&[], 0);
        assert_eq!(statuses(&report), json!({}), "{is_committed}");
        assert!(scene.verifiers().is_empty() && !scene.asked("correctness")[0].contains(OVERSOLD));
    }
}

#[test]
fn uncommitted_work_in_one_working_tree_does_not_reach_another() {
    let (scene, _) = Scene::with_finding("high");
    let other = scene.repo.add_worktree("other");
    other.write("stock.py", BASE.replace("left", "free"));
    assert_eq!(statuses(&other.shepherd(&["review", "--json"]).exits(0).json()), json!({}));
}

#[test]
fn a_finding_follows_rewritten_code_through_an_amend_a_merge_and_a_stash() {
    let rewritten = BUGGY.replace("wanted", "amount");
    type Commands<'a> = &'a [&'a [&'a str]];
    let moves: [(Commands, Commands); 3] = [
        (&[&["branch", "--move", "renamed"]], &[&["commit", "--all", "--amend", "--no-edit"]]),
        (&[&["switch", "--create", "both", "main"], &["merge", "--no-edit", "work"]], &[]),
        (&[], &[&["stash"], &["rebase", "main"], &["stash", "pop"]]),
    ];
    for (before, after) in moves {
        let scene = Scene::new();
        scene.repo.commit("Hold stock");
        advance_main(&scene.repo);
        scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
        before.iter().for_each(|command| _ = scene.repo.git(command));
        scene.writing("stock.py", &rewritten);
        after.iter().for_each(|command| _ = scene.repo.git(command));
        assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}), "{before:?}");
    }
}

#[test]
fn a_bug_that_was_fixed_on_one_branch_is_verified_where_another_adds_its_line_again() {
    let (scene, _) = Scene::with_finding("high");
    scene.repo.commit("Hold stock");
    scene.writing("stock.py", &BUGGY.replace(TAKE, CAPPED)).verifying(|_| refuted(CAPPED));
    scene.review(&[], 0);
    scene.repo.commit("Cap");
    scene.repo.switch("main").branch("other");
    scene.writing("stock.py", &BUGGY.replace("held", "promised")).verifying(|_| confirmed());
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
}

#[test]
fn a_finding_in_unchanged_code_follows_its_cause_to_a_new_branch_on_a_newer_base() {
    let scene = Scene::new();
    scene.merge().writing("shop.py", &super::CALLER.replace(super::GUARD, "pass"));
    scene.repo.commit("Drop the check");
    scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
    scene.repo.switch("main").write("notes.py", "A = 1\n").commit("Other work");
    scene.repo.branch("again").git(&["cherry-pick", "next"]);
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
}
