//! How often a fix runs the checks, and when they vouch for it.

use serde_json::json;
use shepherd_testkit::counter::RunCounter;

use super::{FIXED, models_of, result, run, server, server_where_triage};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, buggy_change, findings, role, running, writing};

#[test]
fn one_landed_fix_runs_each_check_twice_in_all() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let counters = [RunCounter::start(), RunCounter::start()];
    let [lint, test] = counters.each_ref().map(RunCounter::command);
    let checks = json!({
        "lint": {"command": lint, "network": true},
        "test": {"command": format!("{test}; echo '2 passed in 0.1s'"), "network": true},
    });
    let report = run(&buggy_change(&server, &format!("checks: {checks}\n")), 0);
    assert_eq!(result(&report), json!(["fixes_uncommitted", ["fixed"]]));
    assert_eq!(report["fixes"][0]["checks"], json!(["lint", "test"]));
    assert_eq!(counters.each_ref().map(RunCounter::take), [2, 2]);
}

#[test]
fn a_pass_on_a_fixers_files_serves_no_later_review() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, "checks: {lint: 'true'}\n");
    assert_eq!(column(&run(&repo, 0), "checks", "cached"), json!([true]));
    let report = repo.shepherd(&["review", "--json"]).exits(0).json();
    assert_eq!(column(&report, "checks", "cached"), json!([false]));
}

#[test]
fn a_fix_that_brings_whole_new_tests_runs_a_check_twice_and_one_that_may_sway_others_thrice() {
    let python = ("test_a.py", "def test_a():\n    assert mean([1]) == 1\n");
    let script = ("a.test.js", "it('a', () => { expect(mean([1])).toBe(1); });\n");
    let go = ("a_test.go", "package a\n\nfunc TestA(t *testing.T) { Mean(nil) }\n");
    let rust = ("tests/a.rs", "#[test]\nfn a() { assert_eq!(mean(&[1]), 1); }\n");
    for ((path, old), new, runs) in [
        (python, "def test_b():\n    assert mean([]) == 0\n", 2),
        (script, "it('b', () => { expect(mean([])).toBe(0); });\n", 2),
        (go, "func TestB(t *testing.T) { Mean([]int{}) }\n", 2),
        (rust, "#[test]\nfn b() { assert_eq!(mean(&[]), 0); }\n", 2),
        (python, "def test_b():\n    stats.mean = min\n", 3),
        (go, "func helper() {}\n", 3),
    ] {
        let server = server_where_triage(move |request| {
            writing(request, &[("stats.py", FIXED), (path, &format!("{old}{new}"))])
        });
        let counter = RunCounter::start();
        let command = format!("{}; echo '2 passed in 0.1s'", counter.command());
        let checks = json!({"test": {"command": command, "network": true}});
        let repo = buggy_change(&server, &format!("checks: {checks}\n"));
        repo.write(path, old);
        assert_eq!(result(&run(&repo, 0)), json!(["fixes_uncommitted", ["fixed"]]), "{new}");
        assert_eq!(counter.take(), runs, "{new}");
    }
}

#[test]
fn a_new_test_that_turns_an_old_one_green_is_found_out() {
    let rigged = "def test_0():\n    be_lenient()\n";
    let server = server("high", move |role, request| match role {
        "triage" => Some(writing(request, &[("stats.py", FIXED), ("test_0.py", rigged)])),
        "correctness" => Some(findings([])),
        _ => None,
    });
    let suite = crate::script::tap_test("test -e test_0.py || grep -q 'if not' stats.py", "wrong");
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": suite})));
    let report = run(&repo, 1);
    assert_eq!(column(&report, "fixes", "status"), json!(["held"]), "{report:#}");
    assert!(report["fixes"].to_string().contains("as they were"), "{report:#}");
}

#[test]
fn a_patch_is_held_if_a_required_check_does_less_in_a_scratch_tree_than_in_place() {
    for (elsewhere, how) in [
        ("echo '2 passed, 3 skipped in 0.1s'", "ran 5 tests, and now runs 2"),
        ("{ echo no library; exit 1; }", "passed, and now fails"),
    ] {
        let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
        let suite = format!("test -e native.bin && echo '5 passed in 0.1s' || {elsewhere}");
        let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": suite})));
        repo.write(".git/info/exclude", "*.bin\n").write("native.bin", "");
        let report = run(&repo, 1);
        let fix = &report["fixes"][0];
        assert_eq!((&fix["status"], &fix["checks"]), (&json!("held"), &json!([])));
        assert!(fix["reasons"].to_string().contains(how), "{report:#}");
        assert_eq!(
            (repo.read("stats.py").as_str(), models_of("triage", &server).len()),
            (AFTER, 1)
        );
    }
}

#[test]
fn a_failure_that_only_the_working_tree_has_is_not_mended_by_a_pass_anywhere_else() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, "checks: {lint: 'test ! -e local.bin'}\n");
    repo.write(".git/info/exclude", "*.bin\n").write("local.bin", "");
    let report = run(&repo, 3);
    assert_eq!(repo.read("stats.py"), FIXED);
    assert_eq!(column(&report, "checks", "status"), json!(["not_run"]));
}

#[test]
fn no_fixer_is_sent_for_an_error_that_an_earlier_fix_removed_from_a_check_that_is_still_red() {
    let server = server("high", |role, request| match role {
        "triage" if request.contains("lint: F821") => {
            Some(running(request, "echo 'import os' >> stats.py"))
        }
        "triage" => Some(running(request, "sed -i.old /wrong/d stats.py; rm stats.py.old")),
        "correctness" => Some(findings([])),
        _ => None,
    });
    let lint = r#"awk '/import os/ { has = 1 } /os\./ { uses[NR] } /wrong/ { bad = NR }
        END { if (!has) for (n in uses) { print "stats.py:" n ":1: F821 undefined name os"; red = 1 }
              if (bad) { print "stats.py:" bad ":1: E999 bad value"; red = 1 }
              exit red }' stats.py"#;
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"lint": lint})));
    repo.write("stats.py", "a = os.sep\nb = os.name\nc = wrong\nd = 1\n");
    let report = run(&repo, 0);
    assert_eq!(result(&report), json!(["fixes_uncommitted", ["fixed", "fixed", "fixed"]]));
    let sent =
        server.requests().into_iter().filter(|it| it.turns.len() == 1 && role(it) == "triage");
    assert_eq!((sent.count(), &report["rounds"]), (2, &json!(2)), "{report:#}");
}

#[test]
fn a_patch_is_judged_on_its_own_files_and_not_on_the_disk() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let suite = "grep -q max stats.py && echo '1 passed in 0.1s' || echo '2 passed in 0.1s'";
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": suite})));
    assert!(run(&repo, 1).to_string().contains("`test` ran 2 tests, and now runs 1"));
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn a_fix_that_changes_a_row_and_so_a_tests_name_is_held_and_not_thrown_away() {
    let table = |row| format!("def test_a():\n    for n in [{row}]:\n        assert n\n");
    let server = server_where_triage(move |request| {
        writing(request, &[("stats.py", FIXED), ("test_a.py", &table(8))])
    });
    let checks = json!({"test": "echo 1..1; echo ok 1 - $(grep -o '[0-9]' test_a.py)"});
    let repo = buggy_change(&server, &format!("checks: {checks}\n"));
    repo.write("test_a.py", table(7));
    assert_eq!(column(&run(&repo, 1), "fixes", "status"), json!(["held"]));
}

#[test]
fn a_patch_that_a_scan_or_a_check_does_not_notice_never_lands() {
    let idle = format!("{AFTER}# Fixed.\n");
    for (policy, more, fixes) in [
        ("", "x = 1  # noqa\n", json!([])),
        ("checks: {lint: '! grep -Hn BAD other.py'}\n", "BAD = 1\n", json!(["held"])),
    ] {
        let idle = idle.clone();
        let server = server("high", move |role, request| match role {
            "correctness" => Some(findings([])),
            "triage" => Some(writing(request, &[("stats.py", &idle)])),
            _ => None,
        });
        let repo = buggy_change(&server, policy);
        let report = repo.write("other.py", more).shepherd(&["run", "--json"]).json();
        assert!(!models_of("triage", &server).is_empty(), "{report:#}");
        assert_eq!(
            (column(&report, "fixes", "status"), repo.read("stats.py")),
            (fixes, AFTER.into())
        );
    }
}

#[test]
fn a_fix_is_refused_if_it_breaks_a_step_behind_one_that_was_broken_before() {
    for (later, status) in [("! grep -q max stats.py", "deferred"), ("true", "fixed")] {
        let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
        let repo = buggy_change(&server, &format!("checks: {{ci: 'false && {later}'}}\n"));
        let report = repo.shepherd(&["run", "--json"]).json();
        assert_eq!(column(&report, "findings", "status"), json!([status]), "{report:#}");
    }
}

#[test]
fn a_fix_that_imports_an_ignored_file_of_its_own_does_not_land_without_it() {
    let server = server_where_triage(|request| {
        writing(
            request,
            &[("stats.py", &format!("from lib.h import n\n{FIXED}")), ("lib/h.py", "n = 1\n")],
        )
    });
    let repo = buggy_change(&server, "");
    repo.write(".git/info/exclude", "lib/\n").shepherd(&["run"]).exits(1).says("git ignores it");
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn a_fix_may_keep_a_red_checks_errors_and_may_not_add_one() {
    for (pattern, status) in [("^BAD", "fixed"), ("^BAD|max", "deferred")] {
        let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
        let lint = json!({"lint": format!("! grep -EHn '{pattern}' old.py stats.py")});
        let repo = buggy_change(&server, &format!("checks: {lint}\n"));
        repo.switch("main").write("old.py", "BAD = 1\n");
        repo.git(&["add", "old.py"]);
        repo.git(&["commit", "--message", "Old debt"]);
        let report = repo.shepherd(&["run", "--json"]).json();
        assert_eq!(column(&report, "findings", "status"), json!([status]), "{report:#}");
    }
}

#[test]
fn a_patch_is_held_if_a_check_writes_over_one_of_its_files() {
    let server = server_where_triage(|request| {
        writing(request, &[("stats.py", FIXED), ("made.py", "A = 2\n")])
    });
    let check = "grep -q 'A = 1' made.py || echo 'A = 1' >made.py";
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"make": check})));
    let ran = repo.write("made.py", "A = 1\n").shepherd(&["run", "--json"]).exits(1);
    assert_eq!(column(&ran.json(), "fixes", "status"), json!(["held"]));
    ran.says("writes over its edit to made.py");
}
