//! How many tests ran, by the summaries of common runners. It serves the tests that no runner named.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use crate::TestOutcome;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TestCount {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl TestCount {
    pub fn ran(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }

    pub(crate) fn one(outcome: TestOutcome) -> Self {
        match outcome {
            TestOutcome::Skipped | TestOutcome::Flaky => Self { skipped: 1, ..Self::default() },
            outcome => one_sided(!outcome.is_red(), 1),
        }
    }

    /// Adds the tests that a `summary` of the same run has beyond these.
    pub(crate) fn at_least(self, summary: Self) -> Self {
        let (failed, skipped) =
            (self.failed.max(summary.failed), self.skipped.max(summary.skipped));
        let others = summary.ran().saturating_add(summary.skipped).saturating_sub(failed);
        Self { passed: self.passed.max(others.saturating_sub(skipped)), failed, skipped }
    }

    pub(crate) fn less(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_sub(other.passed),
            failed: self.failed.saturating_sub(other.failed),
            skipped: self.skipped.saturating_sub(other.skipped),
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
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
        r"|^ +\d+ (passing \(.*|failing$|pending$)",
    ))
});
static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\d+) (passed|passing|failed|failing|timed out|skipped|ignored|pending|todo)")
});
static UNITTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^Ran (\d+) tests? in .*\n\n(.*)"));
static UNITTEST_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\(|, )(failures|errors|skipped)=(\d+)"));
static NODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[#ℹ] (pass|fail|skipped|todo) (\d+)$"));
static GO_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ *--- (PASS|FAIL|SKIP): "));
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
    TestCount { passed, failed, skipped: 0 }
}

fn by_word(word: &str, tests: u32) -> TestCount {
    match word.to_ascii_lowercase().get(..4) {
        Some("pass") => one_sided(true, tests),
        Some("fail" | "time") => one_sided(false, tests),
        _ => TestCount { skipped: tests, ..TestCount::default() },
    }
}

fn summaries(output: &str) -> impl Iterator<Item = TestCount> {
    // Nextest replays libtest's summary for each test that fails.
    let is_nextest = output.contains(" Summary [");
    let lines = SUMMARY.find_iter(output).map(|line| line.as_str());
    lines.filter(move |line| !(is_nextest && line.starts_with("test result: FAILED"))).map(|line| {
        let phrases = PHRASE.captures_iter(line);
        let counts = phrases.map(|part| by_word(&part[2], number(&part[1])));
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
        TestCount { passed: ran - failed, failed, skipped: parts(&["skipped"]) }
    })
}

fn node(output: &str) -> impl Iterator<Item = TestCount> {
    NODE.captures_iter(output).map(|line| by_word(&line[1], number(&line[2])))
}

/// Without `-v`, Go does not list the tests that pass, so a package counts as one test.
fn go(output: &str) -> Vec<TestCount> {
    if output.contains("=== RUN ") {
        let tests = GO_TEST.captures_iter(output).map(|line| by_word(&line[1], 1));
        return tests.chain([TestCount::default()]).collect();
    }
    let packages = GO_PACKAGE.captures_iter(output).map(|line| {
        let has_tests = !line[1].starts_with('?') && !line[2].contains("[no tests to run]");
        one_sided(line[1].starts_with("ok"), u32::from(has_tests))
    });
    packages.collect()
}
