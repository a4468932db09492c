use crate::{Comparison, Execution, Measured, compare};

use super::exited;

fn ran(passed: u32, failed: u32) -> Execution {
    exited(i32::from(failed > 0), &format!("{failed} failed, {passed} passed in 0.1s"))
}

fn named(executions: impl IntoIterator<Item = Execution>) -> Vec<Measured> {
    let checks = ["test", "lint"].into_iter().zip(executions);
    checks.map(|(name, execution)| Measured::new(name, execution)).collect()
}

#[test]
fn a_check_may_not_turn_red_stop_running_or_run_fewer_tests() {
    for (before, after, reason) in [
        (ran(3, 0), ran(3, 1), "`test` passed, and now fails: it exited with code 1"),
        (ran(3, 0), Execution::not_run("timed out"), "`test` no longer runs: timed out"),
        (ran(2, 1), Execution::not_run("timed out"), "`test` no longer runs: timed out"),
        (ran(3, 0), ran(2, 0), "`test` ran 3 tests, and now runs 2"),
        (ran(2, 1), ran(2, 0), "`test` ran 3 tests, and now runs 2"),
        (ran(2, 1), ran(1, 1), "`test` ran 3 tests, and now runs 2"),
        (ran(3, 0), exited(0, ""), "`test` ran 3 tests, and now runs 0"),
    ] {
        let [before, after] = [before, after].map(|test| named([test, exited(0, "")]));
        assert_eq!(compare(&before, &after), Comparison::Regressed(vec![reason.to_owned()]));
    }
    let lost = Comparison::Regressed(vec!["`test` no longer runs".to_owned()]);
    assert_eq!(compare(&named([ran(1, 0)]), &[]), lost);
}

#[test]
fn only_a_check_that_passes_vouches() {
    let vouched = |tests_ran| Comparison::Vouched { tests_ran };
    assert_eq!(compare(&named([ran(2, 1)]), &named([ran(4, 0)])), vouched(4));
    let red_tests_green_lint = named([ran(2, 1), exited(0, "")]);
    assert_eq!(compare(&red_tests_green_lint, &red_tests_green_lint), vouched(0));
    for same in [named([ran(2, 1)]), named([Execution::not_run("no tool")]), Vec::new()] {
        assert_eq!(compare(&same, &same), Comparison::Unvouched);
    }
}
