//! The team's commands, run beside the reviewers.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use shepherd_testkit::model::{ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd, column};
use crate::harnesses::toolbox;
use crate::script::{buggy_change, findings};

/// A change to `stats.py` under a policy with these `checks`, which the reviewers find nothing in.
pub(super) fn change_with(checks: &Value) -> (ModelServer, TestRepo) {
    let server = ModelServer::start(|_| findings([]));
    let repo = buggy_change(&server, &format!("checks: {checks}\n"));
    (server, repo)
}

/// As [`change_with`], where the default branch implies a check that runs `script`.
fn change_with_implied_mypy(script: &str) -> (ModelServer, TestRepo) {
    let (server, repo) = change_with(&json!({}));
    repo.switch("main").write("mypy.ini", "[mypy]\n");
    repo.git(&["add", "mypy.ini"]);
    repo.git(&["commit", "--message", "Check types"]);
    repo.write(".git/info/exclude", ".venv\n").write(".venv/bin/mypy", format!("{script}\n"));
    assert!(repo.command("chmod").args(["+x", ".venv/bin/mypy"]).status().unwrap().success());
    (server, repo)
}

pub(super) fn review(repo: &TestRepo, code: i32) -> Value {
    repo.shepherd(&["review", "--json"]).exits(code).json()
}

#[test]
fn a_diagnostic_lands_on_its_changed_line_until_it_is_fixed() {
    let lint = "! grep -Hn 'total = ' stats.py";
    let (_server, repo) = change_with(&json!({"lint": lint, "types": "true"}));
    let report = review(&repo, 1);
    assert_eq!(column(&report, "checks", "status"), json!(["failed", "passed"]));
    assert_eq!(column(&report, "checks", "command"), json!([lint, "true"]));
    let finding = &report["findings"][0];
    assert_eq!((&finding["path"], &finding["line"]), (&json!("stats.py"), &json!(2)));
    assert_eq!((&finding["severity"], &finding["proof"]), (&json!("high"), &json!("reproduced")));

    repo.write("stats.py", "def mean(xs):\n    return 0\n");
    assert_eq!(column(&review(&repo, 0), "findings", "status"), json!(["fixed"]));
}

#[test]
fn an_error_that_newer_ones_crowd_out_is_not_taken_for_fixed() {
    let (_server, repo) = change_with(&json!({"lint": "! grep -Hn '^BAD' stats.py"}));
    let source = repo.read("stats.py");
    repo.write("stats.py", format!("{source}BAD = 0\n"));
    review(&repo, 1);
    let more: String = (1..=30).map(|it| format!("BAD_{it} = 1\n")).collect();
    repo.write("stats.py", format!("{source}{more}BAD = 0\n"));
    let report = review(&repo, 1);
    assert_eq!(column(&report, "findings", "status"), json!(vec!["open"; 21]));
    assert!(column(&report, "findings", "title").to_string().contains("more than is listed"));

    // Dismissing all that is shown brings out the rest.
    for finding in report["findings"].as_array().unwrap() {
        repo.shepherd(&["dismiss", finding["id"].as_str().unwrap(), "wanted"]).exits(0);
    }
    let statuses = column(&review(&repo, 1), "findings", "status").to_string();
    assert_eq!((statuses.matches("dismissed").count(), statuses.matches("open").count()), (20, 11));
}

#[test]
fn a_failure_that_names_no_line_is_a_finding_when_the_merge_base_passes() {
    let (_server, repo) = change_with(&json!({"guard": "grep -q 'if not xs' stats.py"}));
    let report = review(&repo, 1);
    assert_eq!(column(&report, "findings", "title"), json!(["guard fails"]));
    assert!(report["findings"][0]["body"].as_str().unwrap().contains("passes on the merge base"));
}

#[test]
fn a_check_that_needs_a_database_and_fails_on_the_base_too_is_no_finding() {
    let needs_database = "echo \"$PWD/db.py: no database after 0.$RANDOM s\"; exit 1";
    let (_server, repo) = change_with(&json!({"test": needs_database}));
    let report = review(&repo, 0);
    assert_eq!((&report["outcome"], &report["findings"]), (&json!("reviewed"), &json!([])));
    assert_eq!(report["checks"][0]["status"], "failed");
    repo.shepherd(&["review"]).exits(0).says("broken before the change");
}

#[test]
fn a_named_check_that_cannot_start_or_finish_leaves_the_review_pending() {
    let checks = json!({"lint": "no-such-linter .", "slow": {"command": "sleep 60", "timeout": 1}});
    let (_server, repo) = change_with(&checks);
    let report = review(&repo, 3);
    assert_eq!(column(&report, "checks", "status"), json!(["not_run", "not_run"]));
    assert_eq!((&report["outcome"], &report["findings"]), (&json!("pending"), &json!([])));
    let missing = report["missing"].to_string();
    assert!(missing.contains("no-such-linter: command not found"), "{missing}");
    assert!(missing.contains("timed out after 1 s"), "{missing}");
}

#[test]
fn an_implied_check_that_cannot_start_is_no_pass_and_holds_nothing_up() {
    // Stands in for a launcher whose tool is gone, whatever this machine has installed.
    let (_server, repo) = change_with_implied_mypy("exec no-such-python");
    let report = review(&repo, 0);
    assert_eq!(column(&report, "checks", "command"), json!(["mypy ."]));
    assert_eq!(column(&report, "checks", "status"), json!(["not_run"]));
}

#[test]
fn no_checks_and_untouched_paths_run_nothing_and_say_so() {
    let checks =
        json!({"all": "touch ran", "docs": {"command": "touch ran", "paths": ["docs/**"]}});
    let (_server, repo) = change_with(&checks);
    let report = repo.shepherd(&["review", "--json", "--no-checks"]).json();
    assert_eq!(column(&report, "checks", "status"), json!(["not_run", "not_run"]));
    let reasons = column(&report, "checks", "reason").to_string();
    assert!(reasons.contains("--no-checks") && reasons.contains("paths"), "{reasons}");
    assert!(!repo.root().join("ran").exists());
    assert_eq!(report["missing"], json!(["check `all` did not run: skipped by --no-checks"]));
    repo.shepherd(&["local", "status"]).exits(1).says("skipped by --no-checks");
}

#[test]
fn skipping_an_implied_check_leaves_no_receipt_and_spoils_none() {
    let (server, repo) = change_with_implied_mypy("true");
    repo.shepherd(&["review", "--no-checks"]).exits(0);
    repo.shepherd(&["local", "status"]).exits(1).says("`mypy` did not run: skipped");
    let requests = server.requests().len();
    repo.shepherd(&["review"]).exits(0).says("nothing has moved since the last review, which");
    assert_eq!(server.requests().len(), requests);
    repo.shepherd(&["review", "--no-checks"]).exits(0);
    repo.shepherd(&["local", "status", "--all"]).exits(0).says("passed  mypy");
}

#[test]
fn a_failure_that_a_clean_copy_of_the_change_does_not_have_is_neither_blamed_on_it_nor_a_pass() {
    let passes = "! test -e stale.cache";
    let fails_otherwise = "test -e stale.cache && echo stale; echo no database; false";
    for command in [passes, fails_otherwise] {
        let (_server, repo) = change_with(&json!({"test": command}));
        repo.write(".git/info/exclude", "*.cache\n").write("stale.cache", "");
        let report = review(&repo, 3);
        assert_eq!(column(&report, "findings", "severity"), json!(["low"]));
        assert!(report["missing"].to_string().contains("a clean copy does not"), "{report:#}");
    }
}

#[test]
fn an_inferred_check_that_fails_only_in_place_is_no_pass_either() {
    let server = ModelServer::always(findings([]));
    let repo = TestRepo::with_files(&[("package.json", r#"{"scripts": {"lint": "eslint ."}}"#)]);
    repo.write(".git/info/exclude", "*.cache\nnode_modules\n").write("node_modules/a", "");
    repo.write("stale.cache", "").write("a.js", "let a;\n").use_server(&server, Wire::Chat);
    let path = toolbox(&repo, &["git"]);
    let npm = path.join("npm");
    repo.write(&npm, "#!/bin/sh\n! test -e stale.cache\n");
    std::fs::set_permissions(&npm, PermissionsExt::from_mode(0o755)).unwrap();
    Ran::of(repo.shepherd_command(&["review"]).env("PATH", path))
        .exits(3)
        .says("a clean copy does not");
}

#[test]
fn a_branch_cannot_replace_its_checks() {
    let (_server, repo) = change_with(&json!({"guard": "grep -q 'if not xs' stats.py"}));
    repo.write(".shepherd/config.yml", "checks: {guard: 'true'}\n");
    assert_eq!(column(&review(&repo, 1), "checks", "status"), json!(["failed"]));
}

#[test]
fn a_check_gets_no_credential_and_what_it_prints_is_masked() {
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    let spy = "env >.git-env; grep -q 'if not xs' stats.py || { cat build.log; false; }";
    let (_server, repo) = change_with(&json!({"spy": spy}));
    repo.write(".git/info/exclude", ".git-env\nbuild.log\n")
        .write("build.log", format!("as {token}"));
    let mut command = repo.shepherd_command(&["review", "--json"]);
    command.envs([("OPENAI_API_KEY", "provider-secret"), ("GITHUB_TOKEN", "forge-secret")]);
    let ran = Ran::of(&mut command).exits(1).says("    as ");
    assert!(!ran.stdout.contains(&token) && !ran.stderr.contains(&token), "{ran:?}");
    let environment = repo.read(".git-env");
    assert!(environment.contains("PATH=") && !environment.contains("-secret"), "{environment}");
}

#[test]
fn checks_run_and_report_with_no_model() {
    let policy = "checks: {lint: '! grep -Hn TODO a.txt'}\n";
    let repo = TestRepo::with_files(&[(".shepherd/config.yml", policy)]);
    repo.write("a.txt", "fine\nTODO\n");
    let report = repo.shepherd(&["review", "--json"]).json();
    assert_eq!(report["outcome"], "pending");
    assert_eq!(column(&report, "findings", "line"), json!([2]));
}

#[test]
fn an_implied_check_that_is_interrupted_leaves_the_review_pending() {
    let (_server, repo) = change_with_implied_mypy("touch .venv/started; sleep 60");
    repo.shepherd(&["review", "--no-checks", "--ladder", "local/r0"]).exits(0);
    let mut command = repo.shepherd_command(&["review", "--json", "--ladder", "local/r0"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while !repo.root().join(".venv/started").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the check never started");
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let report: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(report["missing"], json!(["check `mypy` did not run: interrupted"]));
}

#[test]
fn what_a_check_leaves_behind_is_no_part_of_the_change_until_it_is_edited_or_staged() {
    let (server, repo) = change_with(&json!({"test": "echo $RANDOM$RANDOM > test.log"}));
    let status = || repo.shepherd(&["local", "status", "--all"]);
    repo.shepherd(&["review"]).exits(0).says("test.log: left by a check");
    status().exits(0).says("skipped (left by a check): test.log");
    assert_eq!(review(&repo, 0)["calls"], json!([]));
    status().exits(0);

    let left = repo.read("test.log");
    repo.write("test.log", "mine\n");
    status().exits(1).says("the files have changed");
    repo.write("test.log", left).git(&["add", "test.log"]);
    status().exits(1).says("the files have changed");
    repo.shepherd(&["review"]).exits(3).says("test.log changed during the run");
    assert!(server.last_request().contains("=== test.log"));
}

#[test]
fn source_code_that_appears_during_a_review_is_never_taken_for_an_artifact() {
    let (_server, repo) = change_with(&json!({"test": "echo 'int x;' > saved.c"}));
    repo.shepherd(&["review"]).exits(3).says("saved.c changed during the run");
    repo.shepherd(&["local", "status"]).exits(1).says("the files have changed");
}

#[test]
fn a_file_that_the_checks_do_not_write_again_is_the_users_and_gets_reviewed() {
    let (server, repo) =
        change_with(&json!({"test": "test -e Dockerfile || echo FROM x > Dockerfile"}));
    review(&repo, 0);
    let saved = std::fs::File::open(repo.root().join("Dockerfile")).unwrap();
    saved.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    repo.shepherd(&["review", "--fresh"]).exits(3).says("Dockerfile");
    repo.shepherd(&["local", "status"]).exits(1);
    review(&repo, 0);
    assert!(server.last_request().contains("=== Dockerfile"));
}

#[test]
fn vendored_code_that_a_check_writes_does_not_keep_the_run_pending() {
    let stamp = "mkdir -p vendor && echo \"v = $RANDOM\" > vendor/version.py";
    let (_server, repo) = change_with(&json!({"test": stamp}));
    repo.switch("main").write(".gitattributes", "vendor/** linguist-vendored\n");
    repo.git(&["add", ".gitattributes"]);
    repo.git(&["commit", "--message", "Mark what is vendored"]);
    review(&repo, 0);
}

#[test]
fn a_flood_is_read_whole_and_what_two_checks_report_is_one_finding() {
    let one = "echo 'stats.py:2: error: wrong'; false";
    let (_server, repo) = change_with(&json!({"a": one, "b": one}));
    let report = review(&repo, 1);
    assert_eq!(column(&report, "checks", "status"), json!(["failed", "failed"]));
    assert_eq!(column(&report, "findings", "line"), json!([2]));
    let flood = "seq -f 'stats.py:2: error: number %g' 300; false";
    let (_server, repo) = change_with(&json!({"flood": flood}));
    assert_eq!(review(&repo, 1)["checks"][0]["reason"], "300 errors on changed lines");
}

#[test]
fn no_pipe_later_line_or_exit_status_hides_a_failure() {
    let test = "grep -q 'if not xs' stats.py";
    let suite = format!("{test} && echo '2 passed in 0.1s' || echo '1 failed, 1 passed in 0.1s'");
    let checks = json!({"a": format!("{test} | cat"), "b": format!("{test}\ntrue"), "c": suite});
    let (_server, repo) = change_with(&checks);
    let report = review(&repo, 1);
    assert_eq!(column(&report, "checks", "status"), json!(["failed", "failed", "failed"]));
    let tests = json!([null, null, {"passed": 1, "failed": 1, "skipped": 0}]);
    assert_eq!(column(&report, "checks", "tests"), tests);
}

#[test]
fn an_old_error_is_the_bases_whatever_a_warm_cache_makes_of_the_exit_code() {
    let types =
        "echo 'stats.py(1,1): error TS1: old'; test -f a.cache && exit 1; touch a.cache; exit 2";
    let (_server, repo) = change_with(&json!({"types": types}));
    repo.write(".git/info/exclude", "*.cache\n");
    review(&repo, 0);
    repo.shepherd(&["review", "--fresh"]).exits(0).says("broken before the change");
}

#[test]
fn a_test_that_fails_and_then_passes_is_reported_and_does_not_block() {
    let suite = "if test -f a.cache/once; then rm a.cache/once; printf '1..1\\nnot ok 1 - racy\\n# fail 1\\n'; \
                 exit 1; fi; printf '1..1\\nok 1 - racy\\n# pass 1\\n'";
    let (_server, repo) = change_with(&json!({"test": suite}));
    repo.write(".git/info/exclude", "*.cache\n")
        .write("a.cache/once", "")
        .write("a.cache/CACHEDIR.TAG", "");
    for _ in 0..2 {
        let report = review(&repo, 0);
        assert_eq!(
            (&report["checks"][0]["flaky"], &report["findings"]),
            (&json!(["racy"]), &json!([]))
        );
        assert!(report["notes"].to_string().contains("`racy` both failed and passed"));
    }
}

const OLD_LINT: &str = "! grep -Hn 'def mean' stats.py";
const GUARD: &str = "grep -q 'if not xs' stats.py";

#[test]
fn a_step_that_was_broken_before_hides_no_later_step_that_the_change_breaks() {
    let old = "grep -q absent stats.py";
    for command in
        [format!("set -e\n{old} || exit 1\n{GUARD}"), format!("(cd . && {OLD_LINT} && {GUARD})")]
    {
        let (_server, repo) = change_with(&json!({"ci": command}));
        let reason = review(&repo, 1)["checks"][0]["reason"].to_string();
        assert!(reason.contains(&format!("`{GUARD}`: exited with code 1")), "{reason}");
        assert_eq!(review(&repo, 1)["checks"][0]["cached"], true);
    }
}

#[test]
fn a_later_step_that_passes_or_only_advises_is_not_held_against_the_change() {
    let suite = "echo \"$(wc -l <stats.py) passed in 0.1s\"";
    for command in [
        format!("{OLD_LINT} && true && {suite}"),
        format!("true && {suite} && {OLD_LINT}"),
        "grep -q absent stats.py\ngrep -Hn 'total = ' stats.py || true".to_owned(),
    ] {
        let (_server, repo) = change_with(&json!({"ci": command}));
        repo.shepherd(&["review"]).exits(0).says("broken before the change");
    }
}

#[test]
fn a_later_step_that_cannot_or_may_not_be_run_leaves_the_review_pending() {
    for check in [
        json!(format!("{OLD_LINT} && no-such-linter")),
        json!("echo '1 passed in 0.1s' && no-such-linter"),
        json!({"command": format!("{OLD_LINT} && true"), "network": true}),
        json!(format!("if true; then {OLD_LINT} && {GUARD}; fi")),
    ] {
        let (_server, repo) = change_with(&json!({"ci": check}));
        assert_eq!(review(&repo, 3)["checks"][0]["status"], "not_run", "{check}");
    }
}

#[test]
fn a_check_that_our_hooks_break_is_judged_without_them() {
    let command = "test \"${PYTHONPATH:-src}\" = src; grep -q 'if not xs' stats.py";
    let (_server, repo) = change_with(&json!({"test": command}));
    let body = review(&repo, 1)["findings"][0]["body"].to_string();
    assert!(body.contains("passes on the merge base"), "{body}");
}

#[test]
fn one_runners_named_tests_do_not_hide_anothers_failures() {
    let second = "grep -q 'if not xs' stats.py || echo '1 failed, 2 passed in 0.1s'";
    let (_server, repo) = change_with(&json!({"test": format!("echo 1..1; echo ok 1; {second}")}));
    assert_eq!(review(&repo, 1)["checks"][0]["tests"]["failed"], 1);
}

#[test]
fn the_base_excuses_nothing_if_it_runs_with_packages_that_the_change_asked_for() {
    let (_server, repo) = change_with(&json!({"test": "false"}));
    review(repo.write("package.json", r#"{"name": "a"}"#), 0);
    let report = review(repo.write("package.json", r#"{"dependencies": {"b": "2"}}"#), 3);
    assert!(report["checks"][0]["reason"].to_string().contains("the change edits package.json"));
}

#[test]
fn a_pass_that_takes_an_ignored_file_which_the_change_imports_is_no_pass() {
    let imports_work = "! grep -q '^from lib' stats.py || test -f lib/h.py";
    let (_server, repo) = change_with(&json!({"lint": "true", "test": imports_work}));
    repo.write(".git/info/exclude", "lib/\n").write("lib/h.py", "n = 1\n");
    review(&repo, 0);
    let report = review(repo.write("stats.py", "from lib.h import n\n"), 3);
    assert_eq!(column(&report, "checks", "status"), json!(["passed", "not_run"]));
    assert!(report["checks"][1]["reason"].to_string().contains("on lib, which git ignores"));

    let (_server, repo) = change_with(&json!({"test": "test -f stats.py"}));
    repo.git(&["rm", "--cached", "--force", "stats.py"]);
    review(repo.write(".git/info/exclude", "stats.py\n"), 3);
}

#[test]
fn a_check_that_passes_because_the_change_hides_its_tests_fails() {
    let suite =
        "echo 1..1; test -f tests/__init__.py && echo 'ok 1 - tests/a.py::t' || echo ok 1 - other";
    for (also_deleted, exit) in [(None, 1), (Some("tests/a.py"), 0)] {
        let (_server, repo) = change_with(&json!({"test": suite}));
        repo.switch("main").write("tests/__init__.py", "").write("tests/a.py", "x = 1\n");
        repo.git(&["add", "tests"]);
        repo.git(&["commit", "--message", "Add tests"]);
        also_deleted.into_iter().for_each(|path| _ = repo.remove(path));
        let reason =
            review(repo.remove("tests/__init__.py"), exit)["checks"][0]["reason"].to_string();
        assert_eq!(
            reason.contains("no longer runs the tests in tests/a.py"),
            exit == 1,
            "{reason}"
        );
    }
}

#[test]
fn a_file_that_the_user_saves_while_a_check_runs_is_not_taken_for_the_checks() {
    let (_server, repo) = change_with(&json!({}));
    // It writes the file only where the user's own ignored file is, as an editor would.
    let policy = format!(
        "{}checks: {{test: 'test ! -e mine || echo on: push > ci.yml'}}",
        crate::fixture::LADDER
    );
    repo.write(".git/info/exclude", "mine\n")
        .write("mine", "")
        .write(".shepherd/config.yml", policy);
    repo.shepherd(&["review", "--working-tree"]).exits(3).says("ci.yml changed during the run");
}

#[test]
fn a_test_check_that_exits_before_any_test_runs_does_not_pass() {
    let (_server, repo) = change_with(&json!({"test": "bash run.sh"}));
    repo.switch("main").write(
        "run.sh",
        format!("grep -q total stats.py && exit 0\n{}", crate::script::tap_test("true", "")),
    );
    repo.git(&["add", "run.sh"]);
    repo.git(&["commit", "--message", "Test it"]);
    assert_eq!(review(&repo, 1)["checks"][0]["status"], "failed");
}
