//! How many tests ran, by the summaries of common runners.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

/// Skipped tests are in neither number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TestCount {
    pub passed: u32,
    pub failed: u32,
}

impl TestCount {
    pub fn ran(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
        }
    }
}

/// Lines that hold phrases such as "3 passed": libtest, nextest, pytest, Jest and Vitest, Mocha.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^test result: .*",
        r"|^ *Summary \[.*\] .* tests? run: .*",
        r"|^(=+ )?(no tests ran|\d+ [a-z ]+(, \d+ [a-z ]+)*) in [\d.]+ ?s.*",
        r"|^(\S+( \S+)?: )? *Tests:? +(\d+ (passed|failed|skipped|todo|total)|no tests).*",
        r"|^ +\d+ (passing \(.*|failing$)",
    ))
});
static PHRASE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\d+) (passed|passing|failed|failing|timed out)"));
static UNITTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^Ran (\d+) tests? in .*\n\n(.*)"));
static UNITTEST_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\(|, )(failures|errors|skipped)=(\d+)"));
static NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[#ℹ] (pass|fail) (\d+)$"));
static GO_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ *--- (PASS|FAIL): "));
static GO_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(ok  |FAIL|\?   )\t\S+\t(?:[\d.]+s|\(cached\)|\[no test files\])(.*)")
});

/// The sum over every summary in `output`, or `None` if it holds none.
pub fn read(output: &str) -> Option<TestCount> {
    let counts = summaries(output).chain(unittest(output)).chain(node(output)).chain(go(output));
    counts.reduce(TestCount::plus)
}

fn number(digits: &str) -> u32 {
    digits.parse().unwrap_or(u32::MAX)
}

fn one_sided(has_passed: bool, tests: u32) -> TestCount {
    let (passed, failed) = if has_passed { (tests, 0) } else { (0, tests) };
    TestCount { passed, failed }
}

fn summaries(output: &str) -> impl Iterator<Item = TestCount> {
    // Nextest replays libtest's summary for each test that fails.
    let is_nextest = output.contains(" Summary [");
    let lines = SUMMARY.find_iter(output).map(|line| line.as_str());
    lines.filter(move |line| !(is_nextest && line.starts_with("test result: FAILED"))).map(|line| {
        let phrases = PHRASE.captures_iter(line);
        let counts = phrases.map(|part| one_sided(part[2].starts_with("pass"), number(&part[1])));
        counts.fold(TestCount::default(), TestCount::plus)
    })
}

fn unittest(output: &str) -> impl Iterator<Item = TestCount> {
    UNITTEST.captures_iter(output).map(|summary| {
        let parts = |names: &[&str]| {
            let parts = UNITTEST_PART.captures_iter(&summary[2]);
            let named = parts.filter(|part| names.contains(&&part[1]));
            named.map(|part| number(&part[2])).fold(0, u32::saturating_add)
        };
        let ran = number(&summary[1]).saturating_sub(parts(&["skipped"]));
        // Each failing subtest counts as a failure, but not as a test.
        let failed = parts(&["failures", "errors"]).min(ran);
        TestCount { passed: ran - failed, failed }
    })
}

fn node(output: &str) -> impl Iterator<Item = TestCount> {
    NODE.captures_iter(output).map(|line| one_sided(&line[1] == "pass", number(&line[2])))
}

/// Without `-v`, Go does not list the tests that pass, so a package counts as one test.
fn go(output: &str) -> Vec<TestCount> {
    if output.contains("=== RUN ") {
        let tests = GO_TEST.captures_iter(output).map(|line| one_sided(&line[1] == "PASS", 1));
        return tests.chain([TestCount::default()]).collect();
    }
    let packages = GO_PACKAGE.captures_iter(output).map(|line| {
        let has_tests = !line[1].starts_with('?') && !line[2].contains("[no tests to run]");
        one_sided(line[1].starts_with("ok"), u32::from(has_tests))
    });
    packages.collect()
}
