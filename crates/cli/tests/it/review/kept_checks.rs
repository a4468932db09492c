//! When a check's result is taken from an earlier review, and when checks run side by side.

use serde_json::{Value, json};
use shepherd_testkit::repo::TestRepo;

use super::checks::{change_with, review};
use crate::fixture::{Ran, Shepherd, column};

const COUNTING: &str = "echo >> runs.log";

fn runs(repo: &TestRepo) -> usize {
    repo.read("runs.log").lines().count()
}

fn ignoring_logs(repo: &TestRepo) -> &TestRepo {
    repo.write(".git/info/exclude", "*.log\nnode_modules\n")
}

#[test]
fn an_unchanged_review_runs_no_check_unless_it_is_fresh() {
    let (_server, repo) = change_with(&json!({"test": COUNTING}));
    ignoring_logs(&repo);
    for (flags, cached, total) in
        [(&[][..], false, 1), (&[], true, 1), (&["--fresh"], false, 2), (&[], true, 2)]
    {
        let report = repo.shepherd(&[&["review", "--json"], flags].concat()).exits(0).json();
        assert_eq!((&report["checks"][0]["cached"], runs(&repo)), (&json!(cached), total));
    }
}

#[test]
fn a_kept_pass_does_not_stand_for_other_variables_or_services() {
    let command = "test $A = a";
    let (_server, repo) = change_with(&json!({"test": command}));
    let failing = json!([{"run": "false", "port": 27614}]);
    for (value, services, status) in
        [("a", json!([]), "passed"), ("b", json!([]), "failed"), ("a", failing, "not_run")]
    {
        let check = json!({"command": command, "env": {"A": value}, "services": services});
        repo.write(".shepherd/config.yml", json!({"checks": {"test": check}}).to_string());
        let report = repo.shepherd(&["review", "--json", "--working-tree"]).json();
        assert_eq!(column(&report, "checks", "status"), json!([status]));
    }
}

#[test]
fn a_kept_failure_is_reported_as_it_was() {
    let (_server, repo) = change_with(&json!({"guard": "grep -q 'if not xs' stats.py"}));
    let (first, second) = (review(&repo, 1), review(&repo, 1));
    assert_eq!(column(&second, "checks", "cached"), json!([true]));
    assert_eq!(column(&first, "findings", "body"), column(&second, "findings", "body"));
}

#[test]
fn whatever_a_check_could_read_runs_it_again_when_it_changes() {
    let (_server, repo) = change_with(&json!({"test": COUNTING}));
    let tools = repo.outside("tools/bin");
    ignoring_logs(&repo).write("package.json", "{}").write("node_modules/a/lib/a.js", "1");
    repo.write("local.log", "1").write(tools.join("linter"), "1");
    let review_with = |zone: &str| {
        let mut command = repo.shepherd_command(&["review"]);
        command.env("PATH", format!("{}:/usr/bin:/bin", tools.display())).env("TZ", zone);
        Ran::of(&mut command).exits(0);
        runs(&repo)
    };
    let edits: [(&str, &dyn Fn()); 7] = [
        ("nothing yet", &|| ()),
        ("a source", &|| _ = repo.write("new.py", "x = 1\n")),
        ("an ignored file", &|| _ = repo.write("local.log", "2")),
        ("a package", &|| _ = repo.write("node_modules/a/lib/a.js", "2")),
        ("a tool", &|| _ = repo.write(tools.join("linter"), "2")),
        ("the index", &|| _ = repo.git(&["add", "new.py"])),
        ("a tag", &|| _ = repo.git(&["tag", "v1"])),
    ];
    for (done, (what, edit)) in edits.iter().enumerate() {
        edit();
        assert_eq!([review_with("UTC"), review_with("UTC")], [done + 1; 2], "{what}");
    }
    assert_eq!(review_with("CET"), edits.len() + 1);
}

#[test]
fn a_check_that_has_network_could_not_run_or_saw_its_files_change_is_not_kept() {
    for (check, exit) in [
        (json!({"command": COUNTING, "network": true}), 0),
        (json!(format!("{COUNTING}; no-such-linter")), 3),
        (json!(format!("{COUNTING}; touch stats.py")), 0),
    ] {
        let (_server, repo) = change_with(&json!({"test": check}));
        ignoring_logs(&repo);
        let reports: [Value; 2] = [(); 2].map(|()| review(&repo, exit));
        assert_eq!(
            (&reports[1]["checks"][0]["cached"], runs(&repo)),
            (&json!(false), 2),
            "{check}"
        );
    }
}

#[test]
fn a_pass_is_not_kept_if_an_ignored_file_that_it_may_have_read_changed_as_it_ran() {
    let edits_once = "grep -qs bad local.log && exit 1; test ! -f local.log || echo bad >local.log";
    let (_server, repo) = change_with(&json!({"test": edits_once}));
    ignoring_logs(&repo).write("local.log", "good");
    review(&repo, 0);
    assert_eq!(review(&repo, 3)["checks"][0]["cached"], false);
}

#[test]
fn a_file_that_changes_in_two_runs_on_end_is_taken_for_the_checks_own() {
    let (_server, repo) = change_with(&json!({"test": COUNTING}));
    ignoring_logs(&repo).write("runs.log", "");
    let cached = [(); 3].map(|()| review(&repo, 0)["checks"][0]["cached"] == true);
    assert_eq!(cached, [false, false, true]);
}

#[test]
fn independent_checks_run_side_by_side_and_others_in_order() {
    let in_order = json!({"a": "sleep 0.3; touch a.log", "b": "rm a.log"});
    let (_server, repo) = change_with(&in_order);
    assert_eq!(
        column(&review(ignoring_logs(&repo), 0), "checks", "status"),
        json!(["passed", "passed"])
    );

    let (_server, repo) = change_with(&json!({"a": "sleep 1", "b": "sleep 1"}));
    let progress = repo.shepherd(&["review"]).exits(0).stderr;
    let lines: Vec<_> = progress.lines().filter(|line| line.contains("sleep 1")).collect();
    let is_wide = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(lines[0].contains("check a") != lines[1].contains("check a"), is_wide, "{progress}");
}
