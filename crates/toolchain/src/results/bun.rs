//! What `bun test` prints. Its JUnit report has no traces, and leaves out files that do not load.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, TestOutcome};

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\((pass|fail|skip|todo)\) (.*?)(?: \[[0-9.]+m?s\])?$"));
static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\S.*\.[cm]?[jt]sx?):$"));
/// After this, results are only repeated.
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([0-9]+ tests? (failed|skipped|todo):| *[0-9]+ pass)$"));

pub(super) fn read(output: &str) -> Vec<Case> {
    let runs = output.split("bun test v").skip(1);
    runs.flat_map(|run| read_run(run.lines().skip(1))).collect()
}

fn read_run<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Case> {
    let (mut cases, mut file, mut printed) = (Vec::new(), "", String::new());
    let stray_error = |file: &str, printed: &str| {
        let has_one = printed.contains("# Unhandled error between tests");
        has_one.then(|| Case::new(file, TestOutcome::Broken, printed))
    };
    for line in lines {
        if SUMMARY.is_match(line) {
            cases.extend(stray_error(file, &printed));
            return cases;
        } else if let Some((_, [path])) = FILE.captures(line).map(|it| it.extract()) {
            cases.extend(stray_error(file, &std::mem::take(&mut printed)));
            file = path;
        } else if let Some((_, [word, name])) = RESULT.captures(line).map(|it| it.extract()) {
            let detail = std::mem::take(&mut printed);
            cases.extend(stray_error(file, &detail));
            cases.push(Case::new(format!("{file} > {name}"), outcome(word, name, &detail), detail));
        } else {
            printed.extend([line, "\n"]);
        }
    }
    // `process.exit(0)` in a test ends the run as a success.
    if !file.is_empty() {
        cases.push(Case::unfinished(file.to_owned(), &printed));
    }
    cases
}

fn outcome(word: &str, name: &str, detail: &str) -> TestOutcome {
    let is_assertion =
        |line: &str| line.starts_with("error: expect(") || line.starts_with("AssertionError");
    match word {
        "pass" => TestOutcome::Passed,
        // That is how a hook's failure is named.
        "fail" if name.ends_with("(unnamed)") => TestOutcome::Broken,
        "fail" if detail.lines().any(is_assertion) => TestOutcome::Failed,
        "fail" => TestOutcome::Errored,
        _ => TestOutcome::Skipped,
    }
}
