//! What the stack trace of a failed Java or Kotlin test adds to its report.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, TestOutcome};

/// The names that JUnit and Gradle give to a failure of a whole class.
const OF_THE_CLASS: [&str; 4] = ["", "classMethod", "executionError", "initializationError"];

/// The frames by which JUnit 5, JUnit 4 and TestNG call set-up and clean-up.
static AROUND_THE_BODY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^org\.(?:junit|testng)\..*(?:invoke(?:All)?(?:Before|After)|instantiateTestClass",
        r"|Run(?:Befores|Afters)\.invokeMethod|\.createTest\(|invokeConfigurationMethod)",
    ))
});
/// Frames of runners and of reflection. There are about 70 under each test.
static OF_THE_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:org\.(?:junit|testng|gradle|apache\.maven\.surefire)|worker\.org\.gradle|jdk\.proxy\d*",
        r"|(?:jdk\.internal|java\.lang|sun)\.reflect|java\.util\.ArrayList\.forEach)\b",
    ))
});

/// Marks a failure of set-up or clean-up as broken, and drops the runner's frames.
pub(super) fn read_trace(case: &mut Case) {
    let frames = Vec::from_iter(case.detail.lines().filter_map(frame));
    if frames.is_empty() {
        return;
    }
    // A clean-up that fails after the body did is added below.
    let first_failure = case.detail.lines().take_while(|line| !line.contains("Suppressed: "));
    let is_around = first_failure.filter_map(frame).any(|it| AROUND_THE_BODY.is_match(it));
    let (class, test) = case.name.split_once("::").unwrap_or((&case.name, ""));
    if is_around || OF_THE_CLASS.contains(&test) || misses_the_body(&frames, class, test) {
        case.outcome = TestOutcome::Broken;
    }
    let is_kept = |line: &&str| frame(line).is_none_or(|it| !OF_THE_RUNNER.is_match(it));
    case.detail = Vec::from_iter(case.detail.lines().filter(is_kept)).join("\n");
}

/// JUnit 5.10 and later leave their own frames out. A trace through the test's class that never
/// meets the test's method then shows the set-up. A display name tells nothing of the method.
fn misses_the_body(frames: &[&str], class: &str, test: &str) -> bool {
    let method = test.trim_end_matches("()");
    let methods = frames.iter().filter_map(|frame| frame.split('(').next());
    let is_own = |it: &str| it.strip_prefix(class).is_some_and(|rest| rest.starts_with(['.', '$']));
    // A failure on another thread has none of the runner's frames, and may name any helper.
    let is_called_by_runner = frames.iter().any(|frame| frame.contains(".reflect."));
    method.chars().all(|c| c.is_alphanumeric() || c == '_')
        && is_called_by_runner
        && methods.clone().any(is_own)
        && !methods.into_iter().any(|it| it.split(['.', '$']).any(|part| part == method))
}

/// `a.B.c(B.java:1)`, from such a line of a trace. A module or a class loader may stand before it.
fn frame(line: &str) -> Option<&str> {
    let frame = line.strip_prefix('\t')?.trim_start().strip_prefix("at ")?;
    frame.rsplit('/').next().filter(|frame| frame.ends_with(')'))
}
