use crate::{Comparison, Execution, Measured, Repro, compare, repro};

use super::exited;
use super::reading::RUNNERS;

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

#[test]
fn a_test_or_a_script_that_ran_and_failed_reproduces() {
    let beside_a_broken_file = "______ test_bad ______\nE   assert 1 == 2\n______ test_x ______
E   ModuleNotFoundError: No module named 'x'\n====== 2 failed in 0.1s ======";
    let scripts = [
        "Traceback (most recent call last):\nZeroDivisionError: division by zero",
        "SyntaxError: Unexpected end of JSON input\n    at JSON.parse (<anonymous>)",
        "expected 3, got 4",
        beside_a_broken_file,
    ];
    for output in RUNNERS.iter().map(|(output, _)| *output).chain(scripts) {
        assert_eq!(repro(&exited(1, output)), Repro::TestFailed, "{output}");
    }
    assert_eq!(repro(&ran(1, 0)), Repro::Passed);
    assert_eq!(repro(&exited(0, "")), Repro::Passed);
}

#[test]
fn a_command_that_cannot_build_or_start_or_finds_no_test_proves_nothing() {
    for (code, output) in [
        (101, "error[E0425]: cannot find function `f`\nerror: could not compile `d` (lib test)"),
        (101, "error: no test target named `repro`"),
        (0, "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 9 filtered out"),
        (2, "____ ERROR collecting t.py ____\nE   ModuleNotFoundError: x\n1 error in 0.21s"),
        (1, "____ test_a ____\nE       ImportError: cannot import name 'f'\n1 failed in 0.1s"),
        (1, "____ ERROR at setup of test_a ____\nE   fixture 'db' not found\n1 error in 0.1s"),
        (5, "no tests ran in 0.01s"),
        (
            1,
            "ERROR: t (unittest.loader._FailedTest.t)\nImportError: Failed\nRan 1 test in 0s\n\nFAILED (errors=1)",
        ),
        (1, "  File \"t.py\", line 1\n    def (\nSyntaxError: invalid syntax"),
        (2, "python3: can't open file 't.py': [Errno 2] No such file or directory"),
        (1, "# m/q\nq/q.go:2:11: undefined: x\nFAIL\tm/q [build failed]\nFAIL"),
        (1, "  ● Test suite failed to run\n\n    Cannot find module './x'\nTests:       0 total"),
        (1, " Exception during run: Error: Cannot find module './nope'"),
        (1, "# Error: Cannot find module './x'\nnot ok 1 - k.js\n  error: 'test failed'\n# fail 1"),
        (1, "SyntaxError: Unexpected token '}'\n    at wrapSafe (node:internal/modules:1:1)"),
        (2, "a.ts(1,1): error TS2304: Cannot find name 'x'."),
        (1, "t.c:4:2: error: unknown type name 'x'"),
        (2, "sh: 0: cannot open t.sh: No such file"),
        (127, "bash: line 1: pytest: command not found"),
    ] {
        assert!(matches!(repro(&exited(code, output)), Repro::Inconclusive(_)), "{output}");
    }
}
