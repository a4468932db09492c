//! Picks the lines of a failed run that say what went wrong.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::{count, pattern, shorten};

use crate::complaints::{self, Kind};
use crate::{Execution, TestResults};

const MOST_SHOWN: usize = 4;
const TAIL: usize = 8;

/// An exception or an error with its message, as in `KeyError: 'a'` or `fatal: no`.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^E {2,}\S|^\s*(?:Caused by: |Uncaught )?[\w.:\\$]*(?:Error|Exception)\b[^:(]{0,40}: +\S",
        r"|(?i:^\W*(?:\w+ )?(?:error|fatal|panic)\b(?:\[\w+\])?[:\]] *\S)",
    ))
});
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:error|fatal|fail(?:ed|ure)?|cannot|can't|could not|couldn't|unable|not found",
        r"|no such|denied|refused|missing|undefined|expected)\b",
    ))
});
/// A wrapper's report that what it ran has failed.
static ECHO: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^make(?:\[\d+\])?: \*\*\* \[|ELIFECYCLE|ERR_PNPM_RECURSIVE|Command failed with exit code",
        r"|^npm (?:error|ERR!) (?:Lifecycle|code \d|path|workspace|location|command|A complete)",
        r"|^error: (?:could not compile|test failed, to rerun|aborting due to)",
    ))
});

fn red_details(results: &TestResults) -> impl Iterator<Item = &str> {
    results.red().map(|(_, test)| test.detail.as_str()).filter(|detail| !detail.is_empty())
}

/// The failed tests' own accounts, since a passing test may log any error; else all the output.
pub(super) fn of_the_failure(execution: &Execution) -> Vec<&str> {
    let details = Vec::from_iter(execution.results.iter().flat_map(red_details));
    let texts = if details.is_empty() { vec![execution.output.as_str()] } else { details };
    let mut seen = std::collections::HashSet::new();
    let lines = texts.into_iter().flat_map(str::lines).filter(|line| seen.insert(*line));
    // A trace quotes source code, whose words must not outrank the message.
    let (errors, rest): (Vec<_>, Vec<_>) = lines.partition(|line| ERROR.is_match(line));
    [errors, rest].concat()
}

/// The few lines that best say why the run failed, each whole.
pub fn telling(execution: &Execution) -> Vec<String> {
    let of_tests = execution.results.iter().flat_map(red_details).flat_map(message_in);
    let mut lines = distinct(of_tests);
    let complaints = complaints::read(&execution.output);
    let located = |kind: Kind| {
        distinct(complaints.iter().filter(|it| it.kind == kind).filter_map(|complaint| {
            let (path, line) = complaint.mentions.first()?;
            Some(format!("{path}:{line}: {}", complaint.headline))
        }))
    };
    if lines.is_empty() {
        lines = located(Kind::Error);
    }
    let all = execution.output.lines().filter(|it| !it.trim().is_empty() && !ECHO.is_match(it));
    let all = Vec::from_iter(all);
    if lines.is_empty() {
        lines = distinct(all.iter().filter(|line| ERROR.is_match(line)));
    }
    if lines.is_empty() {
        lines = located(Kind::Remark);
    }
    if lines.is_empty() {
        let (earlier, tail) = all.split_at(all.len().saturating_sub(TAIL));
        let first_trouble = earlier.iter().find(|line| TROUBLE.is_match(line));
        lines.extend(first_trouble.into_iter().chain(tail).map(|line| line.trim_end().to_owned()));
    }
    lines
}

/// Such as "40 tests failed, such as `a`". `None` if there are no `names`.
pub fn some_tests(names: &[String], what: &str) -> Option<String> {
    let example = shorten(names.iter().min_by_key(|name| name.len())?, 200);
    let link = if names.len() == 1 { ":" } else { ", such as" };
    Some(format!("{} {what}{link} `{example}`", count(names.len(), "test")))
}

/// The message in one failed test's account.
fn message_in(detail: &str) -> Vec<&str> {
    let lines = || detail.lines().filter(|line| !line.trim().is_empty());
    match lines().find(|line| ERROR.is_match(line)) {
        Some(line) => vec![line],
        None => lines().filter(|line| !line.starts_with("=== ")).take(2).collect(),
    }
}

fn distinct(lines: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    for line in lines {
        let line = line.as_ref().trim();
        if kept.len() < MOST_SHOWN && kept.iter().all(|known| known != line) {
            kept.push(line.to_owned());
        }
    }
    kept
}
