//! The readers, on what the runners write.

use super::TestOutcome::{Broken, Errored, Failed, Passed, Skipped};
use super::{Found, Sources, TestOutcome, TestResults};
use crate::TestCount;

const TAP: &str = "\
ok so this is no test
TAP version 14
# Subtest: math
    ok 1 - adds
    not ok 2 - divides
      ---
      at: calc.js:3
      output: |
        not ok 9 - quoted
      ...
    1..2
not ok 1 - math
ok 2 - slow # SKIP no time
not ok 3 - later # TODO
1..3
1..2
ok 1
not ok 2 issue #5
# t.sh:4: wanted 3
";

const BUN: &str = "\
bun test v1.3.11 (b165350f)

b.test.js:

# Unhandled error between tests
error: Unexpected end of file

a.test.js:
(pass) sums > two [0.01ms]
error: expect(received).toBe(expected)
(fail) sums > three [1.16ms]
TypeError: boom
      at <anonymous> (lib.js:1:42)
(fail) sums > none
(skip) sums > many
error: no
(fail) stored > (unnamed) [0.62ms]

3 tests failed:
(fail) sums > three [1.16ms]

 1 pass
bun test v1.3.11 (b165350f)

c.test.js:
(pass) first
";

const LIBTEST: &str = "
     Running unittests src/lib.rs (target/debug/deps/calc-c6626fb655a8d231)

running 5 tests
test t::slow ... ignored, slow
test t::fine ... noise
ok
test t::panics - should panic ... ok
test t::bad ... FAILED
test t::zero ... FAILED

failures:

---- t::bad stdout ----
running 1 test
test inner ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.09s
1..1
not ok 1 - printed

thread 't::bad' (5584) panicked at src/lib.rs:8:158:
assertion `left == right` failed

---- t::zero stdout ----

thread 't::zero' (5588) panicked at src/lib.rs:7:30:
attempt to divide by zero


failures:
    t::bad
    t::zero

test result: FAILED. 2 passed; 2 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.09s

     Running tests/it.rs (target/debug/deps/it-b462ec70d69dbcd3)

running 1 test
error: test failed, to rerun pass `--test it`
  process didn't exit successfully: `it-b462ec70d69dbcd3` (signal: 6, SIGABRT)
     Running tests/it.rs (target/debug/deps/it-0462ec70d69dbcd3)

running 1 test
test fine ... ok

test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

   Doc-tests calc

running 2 tests
test src/lib.rs - div (line 10) ... ignored
test src/lib.rs - div (line 4) ... ok

test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.18s
";

const NEXTEST: &str = "
    Starting 3 tests across 2 binaries (1 test skipped)
  TRY 1 FAIL [   0.015s] (───) calc t::shaky
  TRY 2 PASS [   0.010s] (1/3) calc t::shaky
        FAIL [   0.138s] (2/3) calc t::bad
  stdout ───
    running 1 test
    test t::bad ... FAILED
            FAIL [   0.138s] (1/1) inner t::quoted
  stderr ───
    thread 't::bad' (5674) panicked at src/lib.rs:8:158:
    assertion `left == right` failed
        PASS [   0.010s] (3/3) calc::it fine
     Summary [   0.2s] 3 tests run: 2 passed (1 flaky), 1 failed, 1 skipped
        FAIL [   0.138s] (2/3) calc t::bad
";

const JUNIT: &str = r#"<?xml version="1.0"?>
<testsuites><testsuite name="all">
<testcase classname="Calc" name="adds &lt;2&gt;"><system-out>noise</system-out></testcase>
<testcase name="bad"><failure message="1 != 2" type="AssertionError">a &amp; b<![CDATA[ Calc.java:3]]></failure></testcase>
<testcase name="null"><failure type="NullPointerException"/></testcase>
<testcase name="setup"><error message="failed on setup with x"/></testcase>
<testcase name="off"><skipped/></testcase>
</testsuite></testsuites>"#;

const GO: &str = r#"{"Action":"run","Package":"m","Test":"TestA"}
{"Action":"pass","Package":"m","Test":"TestA"}
{"Action":"run","Package":"m","Test":"TestWaits"}
{"Action":"pause","Package":"m","Test":"TestWaits"}
{"Action":"run","Package":"m","Test":"TestExits"}
{"Action":"fail","Package":"m"}
{"ImportPath":"n [n.test]","Action":"build-output","Output":"n.go:2:11: undefined: x\n"}
{"Action":"fail","Package":"n","FailedBuild":"n [n.test]"}"#;

const HOOKED: &str = r#"{"process":1,"name":"t.py::adds","outcome":null,"detail":""}
{"process":1,"name":"t.py::adds","outcome":"Passed","detail":""}
{"process":2,"name":"t.py::adds","outcome":"Failed","detail":"1 != 2"}"#;

pub(super) const CTEST: &str = "\
Test project build
    Start 1: unit
1/2 Test #1: unit .............................***Failed    0.01 sec
    Start 1: unit
    Test #1: unit .............................   Passed    0.01 sec
    Start 2: a b
2/2 Test #2: a b ..............................***Exception: SegFault  0.01 sec
half a li

50% tests passed, 1 tests failed out of 2
";

const CTEST_LOG: &str = "\
1/2 Testing: unit
1/2 Test: unit
Output:
----------
[ RUN      ] Cart.Adds
no newline[       OK ] Cart.Adds (0 ms)
tests/a.c:3:test_later:IGNORE: not yet
<end of output>
";

pub(super) const SAMPLES: [&str; 10] = [
    super::jvm_and_dotnet_tests::TRX,
    BUN,
    TAP,
    LIBTEST,
    NEXTEST,
    JUNIT,
    GO,
    HOOKED,
    CTEST,
    CTEST_LOG,
];

fn read(output: &str, sources: &Sources) -> (TestResults, TestCount) {
    Found::in_all(output, sources).named(str::to_owned).unwrap_or_default()
}

fn printed(output: &str) -> (TestResults, TestCount) {
    read(output, &Sources::default())
}

fn junit(xml: &str) -> Sources {
    Sources { junit: vec![("r.xml".to_owned(), xml.to_owned())], ..Sources::default() }
}

fn outcomes(results: &TestResults) -> Vec<(&str, TestOutcome)> {
    results.0.iter().map(|(name, test)| (name.as_str(), test.outcome)).collect()
}

#[test]
fn tap_is_read_with_its_subtests_directives_and_diagnostics() {
    let (results, _) = printed(TAP);
    let expected = [
        ("issue #5", Failed),
        ("later", Skipped),
        ("math > adds", Passed),
        ("math > divides", Failed),
        ("slow", Skipped),
        ("test 1", Passed),
    ];
    assert_eq!(outcomes(&results), expected);
    assert!(results.0["math > divides"].detail.contains("calc.js:3"));
    assert_eq!(results.0["issue #5"].detail, "# t.sh:4: wanted 3");
}

#[test]
fn bun_tells_assertions_from_errors_and_a_run_that_stops_short_fails() {
    let (results, _) = printed(BUN);
    let expected = [
        ("a.test.js > stored > (unnamed)", Broken),
        ("a.test.js > sums > many", Skipped),
        ("a.test.js > sums > none", Errored),
        ("a.test.js > sums > three", Failed),
        ("a.test.js > sums > two", Passed),
        ("b.test.js", Broken),
        ("c.test.js", Errored),
        ("c.test.js > first", Passed),
    ];
    assert_eq!(outcomes(&results), expected);
    assert!(results.0["a.test.js > sums > none"].detail.contains("lib.js:1"));
}

#[test]
fn tap_needs_a_plan_and_is_broken_if_it_stops_short_of_it() {
    assert_eq!(outcomes(&printed("ok\nnot ok 2 - x\nok  \tm\t0.1s\n").0), []);
    let (results, _) = printed("1..2\nok 1 - a\n");
    assert_eq!(outcomes(&results), [("a", Passed), ("the TAP plan", Broken)]);
}

#[test]
fn what_a_failing_pytest_test_printed_is_not_another_runners() {
    let output = "=== FAILURES ===\n--- Captured stdout call ---\n1..1\nnot ok 1 - inner\n\
        1 failed in 0.1s\n1..1\nok 1 - outer\n";
    assert_eq!(outcomes(&printed(output).0), [("outer", Passed)]);
}

#[test]
fn libtest_names_are_unique_across_binaries_and_hold_no_hash_or_line() {
    let (results, count) = printed(LIBTEST);
    let expected = [
        ("calc (doc) src/lib.rs - div", Passed),
        ("calc (doc) src/lib.rs - div #2", Skipped),
        ("calc (src/lib.rs) t::bad", Failed),
        ("calc (src/lib.rs) t::fine", Passed),
        ("calc (src/lib.rs) t::panics", Passed),
        ("calc (src/lib.rs) t::slow", Skipped),
        ("calc (src/lib.rs) t::zero", Errored),
        ("it (tests/it.rs)", Broken),
        ("it (tests/it.rs) #2 fine", Passed),
    ];
    assert_eq!(outcomes(&results), expected);
    assert_eq!(count, TestCount { passed: 4, failed: 3, skipped: 2 });
    assert!(results.0["calc (src/lib.rs) t::zero"].detail.contains("src/lib.rs:7:30"));
}

#[test]
fn tests_that_libtest_only_counts_stay_in_the_count() {
    let (results, count) = printed(
        "running 3 tests\n.. 2/3\nbad --- FAILED\n\nfailures:\n\nfailures:\n    bad\n\n\
         test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured\n",
    );
    assert_eq!((outcomes(&results), count.passed), (vec![("bad", Errored)], 2));
}

#[test]
fn a_test_that_nextest_passes_on_a_later_try_is_flaky() {
    let (results, count) = printed(NEXTEST);
    let expected =
        [("calc t::bad", Failed), ("calc t::shaky", TestOutcome::Flaky), ("calc::it fine", Passed)];
    assert_eq!(outcomes(&results), expected);
    assert_eq!(count, TestCount { passed: 1, failed: 1, skipped: 2 });
}

#[test]
fn junit_tells_assertions_from_errors_and_set_up() {
    let (results, _) = read("", &junit(JUNIT));
    let expected = [
        ("Calc::adds <2>", Passed),
        ("all::bad", Failed),
        ("all::null", Errored),
        ("all::off", Skipped),
        ("all::setup", Broken),
    ];
    assert_eq!(outcomes(&results), expected);
    assert_eq!(results.0["all::bad"].detail, "1 != 2\na & b Calc.java:3");
}

#[test]
fn a_report_that_cannot_be_read_to_its_end_is_broken() {
    for xml in ["", "<html/>", "<testsuite><testcase name='a'/>", "<testsuite></testcase>"] {
        assert_eq!(read("", &junit(xml)).0.outcome("r.xml"), Some(Broken), "{xml}");
    }
}

#[test]
fn a_go_package_that_dies_or_does_not_build_is_red() {
    let (results, _) = read("", &Sources { go: vec![GO.to_owned()], ..Sources::default() });
    assert_eq!(outcomes(&results), [("m.TestA", Passed), ("m.TestExits", Errored), ("n", Broken)]);
    assert_eq!(results.0["n"].detail, "n.go:2:11: undefined: x");
}

#[test]
fn a_test_that_runs_twice_has_two_results_and_one_that_is_reported_twice_has_one() {
    let hooked = Sources { hooked: HOOKED.to_owned(), ..Sources::default() };
    let (results, _) = read("1..2\nok 1 - adds\nnot ok 2 - adds\n", &hooked);
    assert_eq!(outcomes(&results), [("t.py::adds", Passed), ("t.py::adds #2", Failed)]);
    assert_eq!(read("1..2\nok 1 - adds\nok 2 - other\n", &hooked).0.0.len(), 4);
}

#[test]
fn ctests_log_names_the_inner_tests_only_of_the_run_that_wrote_it() {
    let sources =
        Sources { ctest: [("build".into(), CTEST_LOG.into())].into(), ..Sources::default() };
    let names = |output: &str| Vec::from_iter(read(output, &sources).0.0.into_keys());
    assert_eq!(names(CTEST), ["a b", "unit", "unit::Cart.Adds", "unit::test_later"]);
    assert_eq!(names(CTEST.split("50%").next().unwrap()), ["a b", "unit"]);
    assert!(!names(&CTEST.repeat(2)).contains(&"unit::Cart.Adds #2".to_owned()));

    let (results, _) = read(CTEST, &sources);
    assert_eq!(results.outcome("unit"), Some(TestOutcome::Flaky));
    assert_eq!(results.0["a b"].outcome, Failed);
    assert!(results.0["a b"].detail.starts_with("Exception: SegFault\n\nhalf a li"), "{results:?}");
}
