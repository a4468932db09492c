//! Output as the tools print it, shortened.

use std::path::Path;

use crate::{Execution, State, complaints};
use shepherd_exec::Command;
use shepherd_secrets::Masker;

use super::exited;

pub(super) const CARGO_TEST: &str = "running 2 tests\ntest ok ... ok\ntest bad ... FAILED\n
failures:\n\n---- bad stdout ----\n\nthread 'bad' (21466) panicked at src/lib.rs:3:19:
assertion `left == right` failed\n\nfailures:\n    bad\n
test result: FAILED. 1 passed; 1 failed; 4 ignored; 0 measured; 0 filtered out; finished in 0.21s
error: test failed, to rerun pass `--lib`";
const NEXTEST: &str = "        PASS [   0.024s] (1/2) d ok\n        FAIL [   0.235s] (2/2) d bad
    test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out
    thread 'bad' (21508) panicked at src/lib.rs:3:19:\n────────────
     Summary [   0.240s] 2 tests run: 1 passed, 1 failed, 3 skipped
        FAIL [   0.235s] (2/2) d bad";
const PYTEST: &str = "====== FAILURES ======\n______ T.test_bad ______\n
>       self.assertEqual(a.f(1), 2)\nE       AssertionError: 1 != 2\n\ntest_a.py:5: AssertionError
====== short test summary info ======\nFAILED test_a.py::T::test_bad - AssertionError: 1 != 2
====== 1 failed, 1 passed, 1 skipped, 2 xfailed in 0.04s ======";
const UNITTEST: &str = "F.s\n======\nFAIL: test_bad (test_a.T.test_bad)\n------
Traceback (most recent call last):\n  File \"test_a.py\", line 5, in test_bad
AssertionError: 1 != 2\n\n------\nRan 3 tests in 0.001s\n\nFAILED (failures=1, skipped=1)";
const GO: &str = "--- FAIL: TestBad (0.00s)\n    --- FAIL: TestBad/sub (0.00s)
        p_test.go:4: got 1\nFAIL\nFAIL\tm/p\t0.002s\nok  \tm/q\t(cached)\n?   \tm/r\t[no test files]";
const GO_VERBOSE: &str = "=== RUN   TestOk\n--- PASS: TestOk (0.00s)\n=== RUN   TestBad
    p_test.go:4: got 1\n--- FAIL: TestBad (0.00s)\nFAIL\nFAIL\tm/p\t0.003s";
const JEST: &str = "FAIL ./j.test.js\n  ● g › bad\n\n      at Object.equal (j.test.js:1:67)\n
Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 1 passed, 3 total";
const VITEST: &str = "⎯⎯⎯ Failed Tests 1 ⎯⎯⎯\n\n FAIL  j.test.js > g > bad\nAssertionError: 1 == 2
 ❯ j.test.js:1:67\n⎯⎯⎯[1/1]⎯\n\n Test Files  1 failed (1)
      Tests  1 failed | 1 passed | 1 skipped (3)";
const MOCHA: &str = "  g\n    ✔ ok\n    1) bad\n\n  1 passing (6ms)\n  1 pending\n  1 failing\n
  1) g\n       bad:\n\n      AssertionError: 1 == 2\n      at Context.<anonymous> (j.test.js:1:67)";
const NODE_TAP: &str = "ok 1 - ok\nnot ok 2 - bad\n  ---\n  location: 'n.js:1:45'\n  ...\n1..2
# tests 2\n# pass 1\n# fail 1";
const NODE_SPEC: &str = "✔ ok (5.4ms)\n✖ bad (1.04ms)\nℹ pass 1\nℹ fail 1\n\n✖ failing tests:\n
test at n.js:1:45\n✖ bad (1.04ms)\n      at TestContext.<anonymous> (n.js:1:76)";

/// Runs in which one test passes and one fails, each with the complaint that it makes.
pub(super) const RUNNERS: [(&str, &str); 11] = [
    (CARGO_TEST, "Test src/lib.rs:3 bad"),
    (NEXTEST, "Test src/lib.rs:3 d bad"),
    (PYTEST, "Test test_a.py:5 T.test_bad"),
    (UNITTEST, "Test test_a.py:5 test_bad (test_a.T.test_bad)"),
    (GO, "Test p_test.go:4 TestBad"),
    (GO_VERBOSE, "Test p_test.go:4 TestBad"),
    (JEST, "Test j.test.js:1 g › bad"),
    (VITEST, "Test j.test.js:1 j.test.js > g > bad"),
    (MOCHA, "Test j.test.js:1 g bad"),
    (NODE_TAP, "Test n.js:1 bad"),
    (NODE_SPEC, "Test n.js:1 bad"),
];

fn complaints_in(output: &str) -> Vec<String> {
    let described = complaints::read(output).into_iter().map(|complaint| {
        let (path, line) = complaint.mentions.first().cloned().unwrap_or_default();
        format!("{:?} {path}:{line} {}", complaint.kind, complaint.headline)
    });
    described.collect()
}

#[test]
fn each_runners_failed_test_is_named_placed_and_counted() {
    for (output, complaint) in RUNNERS {
        assert_eq!(complaints_in(output), [complaint], "{output}");
        let tests = exited(1, output).tests.map(|tests| (tests.passed, tests.failed));
        assert_eq!(tests, Some((1, 1)), "{output}");
    }
}

#[test]
fn summaries_add_up_and_other_output_counts_nothing() {
    for (output, ran) in [
        ("test result: ok. 3 passed; 0 failed;\ntest result: ok. 2 passed; 0 failed;", Some(5)),
        ("12 passed, 1 warning in 61.20s (0:01:01)", Some(12)),
        ("==== no tests ran in 0.01s ====", Some(0)),
        ("Ran 2 tests in 0.1s\n\nOK (skipped=2)", Some(0)),
        ("ok  \tm/p\t0.002s [no tests to run]", Some(0)),
        ("web:test: Tests:       4 passed, 4 total", Some(4)),
        ("All checks passed!\nSuccess: no issues found in 3 source files", None),
    ] {
        assert_eq!(exited(0, output).tests.map(|tests| tests.ran()), ran, "{output}");
    }
}

#[test]
fn each_tools_diagnostics_are_read_with_their_level() {
    let rustc = "error[E0308]: mismatched types\n --> src/lib.rs:2:5\n  |\n2 |     x\n\
        note: function defined here\n --> src/a.rs:9:1\n\nwarning: unused import\n  --> src/b.rs:1:5";
    let eslint = "\nsrc/l.js\n  1:5   error    'x' is never used  no-unused-vars\n  \
        2:12  warning  'y' is not defined  no-undef\n\n✖ 2 problems (1 error, 1 warning)";
    let cases: [(&str, &[&str]); 13] = [
        (
            "a.py:3: error: Bad (got\n\"int\")  [x]\n    return x\n           ^\nFound 1 error",
            &["Error a.py:3 error: Bad (got \"int\") [x]"],
        ),
        (
            rustc,
            &[
                "Error src/lib.rs:2 error[E0308]: mismatched types",
                "Warning src/b.rs:1 warning: unused import",
            ],
        ),
        (
            eslint,
            &[
                "Error src/l.js:1 error 'x' is never used no-unused-vars",
                "Warning src/l.js:2 warning 'y' is not defined no-undef",
            ],
        ),
        ("F401 [*] `os` unused\n --> a.py:1:8\n  |", &["Remark a.py:1 F401 [*] `os` unused"]),
        ("a.py:1:1: F401 'os' unused", &["Remark a.py:1 F401 'os' unused"]),
        ("a.py:3: error: Bad  [x]\na.py:3: note: See", &["Error a.py:3 error: Bad [x]"]),
        ("app/(x)/a b.ts(1,14): error TS2: No.", &["Error app/(x)/a b.ts:1 error TS2: No."]),
        ("a.ts:1:14 - error TS2322: No.", &["Error a.ts:1 error TS2322: No."]),
        ("web:lint: a.ts(1,14): error TS2: No.", &["Error a.ts:1 error TS2: No."]),
        ("# m/q\nvet: q/q.go:2:11: undefined: x", &["Remark q/q.go:2 undefined: x"]),
        ("a.c: In function 'f':\na.c:4:2: fatal error: no", &["Error a.c:4 fatal error: no"]),
        ("a.sh:7:echo TODO", &["Remark a.sh:7 echo TODO"]),
        ("a.py:1:1: E1 twice\na.py:1:1: E1 twice", &["Remark a.py:1 E1 twice"]),
    ];
    for (output, expected) in cases {
        assert_eq!(complaints_in(output), expected, "{output}");
    }
}

#[test]
fn a_missing_tool_or_dependency_is_not_a_failure_of_the_code() {
    for (code, output, reason) in [
        (127, "/bin/bash: line 1: ruff: command not found", "ruff: command not found"),
        (127, "> lint\nsh: 1: eslint: not found", "eslint: not found"),
        (126, "/bin/bash: line 1: ./check: Permission denied", "./check: Permission denied"),
        (2, "/bin/sh: 1: gcc: not found\nmake: *** [all] Error 127", "gcc: not found"),
        (1, "/usr/bin/python3: No module named pytest", "No module named pytest"),
        (101, "error: no such command: `nextest`", "no such command"),
        (1, "error: 'cargo-clippy' is not installed for the toolchain", "not installed"),
        (101, "As a reminder, you're using offline mode (--offline)", "download nothing"),
        (101, "error: cannot update the lock file because --locked was passed to", "Cargo.lock"),
        (254, " ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL  Command \"tsc\" not found", "not found"),
        (1, "[ERROR] Failed: Cannot access central (u) in offline mode and", "download nothing"),
        (1, "> No cached version of a:b:1 available for offline mode.", "download nothing"),
        (1, "A.csproj : error NU1101: Unable to find package B.", "download nothing"),
        (1, "\tat org.gradle.wrapper.Download.download(Download.java:67)", "./gradlew -v"),
        (1, "npm error code ENOTCACHED", "download nothing"),
        (1, "a.go:3:8: module lookup disabled by GOPROXY=off", "download nothing"),
    ] {
        let state = exited(code, output).state;
        assert!(matches!(&state, State::CouldNotRun(said) if said.contains(reason)), "{state:?}");
    }
    let after_tests = format!("{CARGO_TEST}\nsh: 1: report: not found");
    for (code, output) in
        [(1, "check.sh: line 2: tput: command not found\nwrong"), (127, &after_tests)]
    {
        assert!(matches!(exited(code, output).state, State::Failed(_)), "{output}");
    }
}

#[test]
fn output_loses_its_colours_its_secrets_and_the_trees_own_path() {
    let script = r"printf '\033[31m/r/a.ts\033[0m:1 (/r) file:///r/b /x/r/c /rr\r\n1%%\r99%%\n';
                   printf 'swordfish\033[0m-swordfish'";
    let outcome = Command::shell(script, "/").run_unsandboxed();
    let output =
        Execution::of(&outcome, Path::new("/r"), &Masker::new(["swordfish-swordfish"])).output;
    assert!(output.starts_with("a.ts:1 (.) b /x/r/c /rr\n99%\n"), "{output}");
    assert!(!output.contains("swordfish"), "{output}");
}

#[test]
fn diagnostics_of_java_kotlin_and_csharp_are_located() {
    for (output, expected) in [
        ("[ERROR] src/A.java:[5,16] cannot find symbol", "Error src/A.java:5 cannot find symbol"),
        ("[WARNING] src/A.kt: (3, 9) Unused", "Warning src/A.kt:3 Unused"),
        ("[ant:checkstyle] [WARN] src/A.java:2: Long", "Warning src/A.java:2 Long"),
        ("e: src/A.kt:3:5 Unresolved reference", "Error src/A.kt:3 Unresolved reference"),
        ("src/A.java:5: error: ';' expected", "Error src/A.java:5 error: ';' expected"),
        (
            "A.cs(5,16): error CS0103: No 'x' [A.csproj]",
            "Error A.cs:5 error CS0103: No 'x' [A.csproj]",
        ),
    ] {
        assert_eq!(complaints_in(output), [expected]);
    }
    assert!(complaints_in("[ERROR]   CartTest.adds:12 expected:<3> but was:<2>").is_empty());
}

#[test]
fn php_and_cmake_errors_are_placed() {
    let output = "PHP Parse error:  syntax error, unexpected end in src/A.php on line 3\n\
        Parse error: syntax error, unexpected end in src/A.php on line 3\n\
        CMake Error at tests/CMakeLists.txt:7 (add_executable):\n  Cannot find source file:\n\n";
    let found = crate::complaints::read(output).into_iter();
    let found = found.map(|it| format!("{:?} {:?} {}", it.kind, it.mentions, it.headline));
    assert_eq!(
        Vec::from_iter(found),
        [
            r#"Error [("src/A.php", 3)] error: syntax error, unexpected end"#,
            r#"Error [("tests/CMakeLists.txt", 7)] Error Cannot find source file:"#,
        ]
    );
}
