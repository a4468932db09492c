//! What GoogleTest and Unity print.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, TestOutcome};

/// A test may leave its last line open.
static GOOGLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\[ RUN      \] (?<start>\S+)$|\[ +(?<verdict>OK|FAILED|SKIPPED) +\] (?<name>[^\s,]+)")
});
static OUTSIDE_THE_BODY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m) thrown in (SetUp|TearDown|the test fixture)\S*( \w+\.)?$"));
static UNITY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^.*\.c(?:pp)?:\d+:(\w+(?:\(.*?\))?):(PASS|FAIL|IGNORE)(?::.*)?$"));

pub(super) fn read(output: &str) -> Vec<Case> {
    let (mut cases, mut running) = (Vec::new(), None::<(&str, String)>);
    for line in output.lines() {
        let google = GOOGLE.captures(line);
        let part = |name| google.as_ref()?.name(name).map(|it| it.as_str());
        if let Some(name) = part("start") {
            let ended = running.replace((name, String::new()));
            cases.extend(ended.map(|(name, printed)| Case::unfinished(name.into(), &printed)));
        } else if let Some((name, printed)) = running.take_if(|it| part("name") == Some(it.0)) {
            let outcome = match part("verdict") {
                Some("OK") => TestOutcome::Passed,
                Some("SKIPPED") => TestOutcome::Skipped,
                _ if OUTSIDE_THE_BODY.is_match(&printed) => TestOutcome::Broken,
                _ => TestOutcome::Failed,
            };
            cases.push(Case::new(name, outcome, printed));
        } else if let Some((_, printed)) = &mut running {
            printed.extend([line, "\n"]);
        } else if let Some((_, [name, verdict])) = UNITY.captures(line).map(|it| it.extract()) {
            let outcome = match verdict {
                "PASS" => TestOutcome::Passed,
                "IGNORE" => TestOutcome::Skipped,
                _ => TestOutcome::Failed,
            };
            cases.push(Case::new(name, outcome, line));
        }
    }
    cases.extend(running.map(|(name, printed)| Case::unfinished(name.into(), &printed)));
    cases
}
