//! How often a fix runs the checks, and when they vouch for it.

use serde_json::json;
use shepherd_testkit::counter::RunCounter;

use super::{FIXED, result, run, server_where_triage};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, buggy_change, writing};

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
fn a_check_that_runs_fewer_tests_than_in_place_vouches_for_nothing_and_runs_in_place_again() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let suite =
        "test -e native.bin && echo '5 passed in 0.1s' || echo '2 passed, 3 skipped in 0.1s'";
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": suite})));
    repo.write(".git/info/exclude", "*.bin\n").write("native.bin", "");
    let report = run(&repo, 0);
    assert_eq!(column(&report, "fixes", "checks"), json!([[]]));
    assert!(report["notes"].to_string().contains("ran 5 tests, and now runs 2"), "{report:#}");
    assert_eq!(report["checks"][0]["tests"]["passed"], 5);
}

#[test]
fn a_patch_is_judged_on_its_own_files_and_not_on_the_disk() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let suite = "grep -q max stats.py && echo '1 passed in 0.1s' || echo '2 passed in 0.1s'";
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": suite})));
    assert!(run(&repo, 1).to_string().contains("`test` ran 2 tests, and now runs 1"));
    assert_eq!(repo.read("stats.py"), AFTER);
}
