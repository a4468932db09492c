//! `shepherd eval mine`.

use serde_json::json;
use shepherd_testkit::repo::TestRepo;

use super::{FIX, FIXED, History, cases};
use crate::fixture::Shepherd;
use crate::script::{AFTER, BEFORE, tap_test};

const MINE: &[&str] = &["eval", "mine"];

#[test]
fn a_fix_without_a_test_gives_a_case_by_blame_and_other_commits_give_none() {
    let History { repo, base, culprit, fix } = History::new();
    repo.write("stats.py", FIXED.replace("total", "all_of")).commit("Rename a variable");
    repo.write("README.md", "Means\n").commit("Fix the crash of the example");
    let ran = repo.shepherd(MINE).exits(0).says("1 by blame: the fix has no test");
    let expected = json!({
        "fix": fix, "culprit": culprit, "base": base, "path": "stats.py", "lines": [3],
        "proved": false, "description": FIX,
    });
    assert_eq!(cases(&ran), [expected]);
    ran.says("1 left out: it changes no existing code");
}

#[test]
fn the_lines_are_the_culprits_own_though_the_file_was_renamed_formatted_and_grew() {
    let others = "\n\ndef first(xs):\n    return xs[0]\n\n\ndef last(xs):\n    return xs[-1]\n";
    let repo = TestRepo::with_files(&[("stats.py", &format!("{BEFORE}{others}"))]);
    let culprit = repo.write("stats.py", format!("{AFTER}{others}")).commit("Name the total");
    repo.remove("stats.py").write("lib/means.py", format!("{AFTER}{others}")).commit("Move it");
    let grown = format!("LIMIT = 3\n\n\n{AFTER}{others}");
    repo.write("lib/means.py", &grown).commit("Add a limit");
    let formatted = grown.replace("total / len(xs)", "(total / len(xs))");
    repo.write("lib/means.py", &formatted).commit("Apply black");
    repo.write("lib/means.py", formatted.replace("len(xs)", "max(len(xs), 1)")).commit(FIX);
    let case = &cases(&repo.shepherd(MINE).exits(0))[0];
    assert_eq!(
        json!([case["culprit"], case["path"], case["lines"]]),
        json!([culprit, "stats.py", [3]])
    );
}

/// `double.sh` breaks in one commit, and a later one rewrites the broken line. Returns those two.
fn with_a_misleading_blame(test: &str) -> (TestRepo, String, String) {
    let repo = TestRepo::with_files(&[
        ("double.sh", "echo $(($1 * 2))\n"),
        (".shepherd/config.yml", "checks: {test: sh tests/double.sh}\n"),
    ]);
    repo.write("notes.txt", "1\n").commit("Take notes");
    let culprit = repo.write("double.sh", "echo $(($1 + 2))\n").commit("Avoid multiplying");
    repo.write("notes.txt", "2\n").commit("Take more notes");
    let blamed = repo.write("double.sh", "echo $((2 + $1))\n").commit("Put the constant first");
    repo.write("double.sh", "echo $((2 * $1))\n").write("tests/double.sh", tap_test(test, "wrong"));
    repo.commit("Fix doubling");
    (repo, culprit, blamed)
}

#[test]
fn the_fixs_own_test_proves_the_culprit_where_blame_names_another_commit() {
    let (repo, culprit, blamed) = with_a_misleading_blame(r#"[ "$(sh double.sh 5)" = 10 ]"#);
    let found = |arguments: &[&str]| {
        let case = &cases(&repo.shepherd(arguments).exits(0))[0];
        json!([case["culprit"], case["lines"], case["proved"]])
    };
    assert_eq!(found(MINE), json!([culprit, [1], true]));
    assert_eq!(found(&["eval", "mine", "--test-seconds", "0"]), json!([blamed, [1], false]));
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_test_that_does_not_go_from_red_to_green_with_the_fix_proves_nothing() {
    for (test, why) in
        [("true", "the tests pass without the fix"), ("false", "do not pass with it")]
    {
        let (repo, _, blamed) = with_a_misleading_blame(test);
        let case = &cases(&repo.shepherd(MINE).exits(0).says(why))[0];
        assert_eq!(json!([case["culprit"], case["proved"]]), json!([blamed, false]));
    }
}

#[test]
fn a_merged_branch_is_the_culprit_as_a_whole_unless_it_is_too_large_to_review() {
    for notes in [1, 3_000] {
        let repo = TestRepo::with_files(&[
            ("double.sh", "echo $(($1 * 2))\n"),
            (".shepherd/config.yml", "checks: {test: sh tests/double.sh}\n"),
        ]);
        repo.branch("topic").write("notes.txt", "note\n".repeat(notes)).commit("Take notes");
        let inner = repo.write("double.sh", "echo $(($1 + 2))\n").commit("Avoid multiplying");
        repo.switch("main").git(&["merge", "--no-ff", "--no-edit", "topic"]);
        let culprit = if notes == 1 { repo.head() } else { inner };
        repo.write("double.sh", "echo $((2 + $1))\n").commit("Put the constant first");
        repo.write("tests/double.sh", tap_test(r#"[ "$(sh double.sh 5)" = 10 ]"#, "wrong"));
        repo.write("double.sh", "echo $((2 * $1))\n").commit("Fix doubling");
        let case = &cases(&repo.shepherd(MINE).exits(0))[0];
        assert_eq!(json!([case["culprit"], case["proved"]]), json!([culprit, true]));
    }
}

#[test]
fn a_commit_is_not_blamed_for_a_test_that_fails_before_it_too() {
    let (repo, ..) = with_a_misleading_blame("grep -qF '2 * $1' double.sh");
    assert_eq!(repo.shepherd(MINE).exits(0).says("or fails before it").stdout, "");
}

#[test]
fn a_shallow_clone_does_not_blame_its_oldest_commit_and_an_empty_result_replaces_no_file() {
    let History { repo, .. } = History::new();
    let url = format!("file://{}", repo.add_origin().display());
    let clone = repo.outside("shallow");
    repo.git(&["clone", "--depth=2", &url, clone.to_str().unwrap()]);
    std::fs::write(clone.join("cases.jsonl"), "mine\n").unwrap();
    let mut command = repo.shepherd_command(&["eval", "mine", "--out", "cases.jsonl"]);
    let ran = crate::fixture::Ran::of(command.current_dir(&clone)).exits(0);
    ran.says("0 cases").says("as old as the first commit").says("git fetch --unshallow");
    assert_eq!(std::fs::read_to_string(clone.join("cases.jsonl")).unwrap(), "mine\n");
}

#[test]
fn the_limit_keeps_the_newest_cases_and_a_wrong_folder_is_refused_at_once() {
    let History { repo, .. } = History::new();
    let newest =
        repo.write("stats.py", FIXED.replace(", 1)", ", 1.0)")).commit("Fix the type of the mean");
    assert_eq!(cases(&repo.shepherd(MINE).exits(0)).len(), 2);
    let ran = repo.shepherd(&["eval", "mine", "--limit", "1", "--out", "cases.jsonl"]).exits(0);
    let written: serde_json::Value = serde_json::from_str(&repo.read("cases.jsonl")).unwrap();
    assert_eq!((ran.stdout.as_str(), &written["fix"]), ("", &json!(newest)));
    repo.shepherd(&["eval", "mine", "--out", "none/cases.jsonl"])
        .exits(2)
        .says("there is no folder");
    TestRepo::new().shepherd(MINE).exits(2).says("has no commit");
}
