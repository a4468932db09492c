//! What `cargo test` and nextest print. Neither has a stable format for machines that can be asked
//! for from outside.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, Found, TestOutcome};
use crate::TestCount;

/// In the line that stands for the middle of a long output.
const CUT: &str = " bytes omitted ...]";

static BINARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ +(?:Running (?:unittests )?(.+) \(.*/([^/]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$")
});
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running ([0-9]+) tests?$"));
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. ?(.*)|(.+) --- (FAILED))$",
    )
});
static END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored;")
});
static CAPTURED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^---- (.+) stdout ----$"));
static DOC_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r" ?\(line [0-9]+\)$"));
static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^thread '(.*)'(?: \([0-9]+\))? panicked at (.+):([0-9]+):([0-9]+):$")
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(assertion (`.*` )?failed|note: (test did not panic|panic did not contain))")
});
static ASSERTING_MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w:]*assert\w*!"));
static NEXTEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ *(?:TRY [0-9]+ )?([A-Z][A-Z+ -]*?) \[[ >0-9.s]*\] (?:\([ 0-9/─]+\) )?(\S+ \S.*)$")
});
static NEXTEST_END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ +Summary \[.*\] .* tests? run: "));

/// Takes the lines of libtest and nextest out of `output`, and returns the rest: what their tests
/// printed is not another runner's. With `is_quiet_known`, a quiet run was read from its own report.
pub(super) fn read(output: &str, is_quiet_known: bool, found: &mut Found) -> String {
    let (mut rest, mut binary) = (String::new(), None);
    let mut seen = BTreeMap::<String, usize>::new();
    let mut lines = output.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(header) = BINARY.captures(line) {
            let label = match (header.get(1), header.get(2), header.get(3)) {
                (Some(path), Some(name), _) => format!("{} ({})", name.as_str(), path.as_str()),
                (_, _, name) => format!("{} (doc)", name.map_or("", |it| it.as_str())),
            };
            // Cargo does not say which package a binary is from, but it keeps their order.
            let times = seen.entry(label.clone()).or_default();
            *times += 1;
            binary = Some(if *times == 1 { label } else { format!("{label} #{times}") });
        } else if let Some(start) = START.captures(line) {
            let mut section = Vec::new();
            let planned = start[1].parse::<u64>().ok();
            // A test may print a whole run of its own, whose sum is seldom ours.
            let mut depth = 0_usize;
            while let Some(line) =
                lines.next_if(|line| !BINARY.is_match(line) || section.contains(&"failures:"))
            {
                section.push(line);
                depth += usize::from(START.is_match(line));
                if let Some(count) = summary(line) {
                    let is_ours =
                        planned == Some(u64::from(count.ran()) + u64::from(count.skipped));
                    if depth == 0 || is_ours && lines.peek().is_none() {
                        break;
                    }
                    depth -= 1;
                }
            }
            if binary.is_some() || !is_quiet_known {
                read_binary(binary.as_deref(), &section, found);
            }
            // Rustdoc runs its tests in two batches under one heading.
            binary = binary.filter(|label| label.contains(" (doc)"));
        } else if line.trim_start().starts_with("Starting ") && line.contains(" across ") {
            read_nextest(&mut lines, found);
        } else {
            rest.extend([line, "\n"]);
        }
    }
    rest
}

fn summary(line: &str) -> Option<TestCount> {
    let end = END.captures(line)?;
    let [passed, failed, skipped] = [1, 2, 3].map(|at| end[at].parse().unwrap_or(u32::MAX));
    Some(TestCount { passed, failed, skipped })
}

fn read_binary(binary: Option<&str>, lines: &[&str], found: &mut Found) {
    let progress = lines.iter().take_while(|line| !matches!(**line, "failures:" | "successes:"));
    let mut tests = Vec::<(&str, Option<TestOutcome>)>::new();
    let mut depth = 0_usize;
    for line in progress {
        depth += usize::from(START.is_match(line));
        if depth > 0 {
            depth -= usize::from(END.is_match(line));
        } else if let Some(test) = TEST.captures(line) {
            let [name, word] = [(1, 3), (2, 4)]
                .map(|(a, b)| test.get(a).or(test.get(b)).map_or("", |it| it.as_str()));
            tests.push((name, outcome(word)));
        } else if let Some((_, open @ None)) = tests.last_mut() {
            // What the test printed came between its name and its result.
            *open = outcome(line);
        }
    }
    // The list at the end has the last word on what failed.
    let count = lines.last().and_then(|line| summary(line));
    let listed = lines.iter().rev().skip(2).map_while(|line| line.strip_prefix("    "));
    let failed: Vec<_> = listed.take(count.map_or(0, |it| it.failed as usize)).collect();
    if let Some(count) = count.filter(|it| it.failed as usize == failed.len()) {
        tests.retain(|(name, outcome)| {
            *outcome != Some(TestOutcome::Failed) || failed.contains(name)
        });
        for name in &failed {
            match tests.iter_mut().find(|(known, _)| known == name) {
                Some(test) => test.1 = Some(TestOutcome::Failed),
                None => tests.push((name, Some(TestOutcome::Failed))),
            }
        }
        tests.retain(|(_, outcome)| outcome.is_some() || count.ran() == 0);
    }
    // Threads end in any order, and doc tests of one item differ only by their line.
    tests.sort_by_key(|(name, _)| (DOC_LINE.replace(name, ""), name.len(), *name));
    let (mut named, details) = (TestCount::default(), details(lines));
    for (name, outcome) in tests {
        let full = [binary.unwrap_or(""), &DOC_LINE.replace(name, "")].join(" ").trim().to_owned();
        let detail = details.get(name).map_or("", String::as_str);
        let case = match outcome {
            Some(TestOutcome::Failed) => failure(full, detail),
            Some(outcome) => Case::new(full, outcome, ""),
            None => Case::unfinished(full, detail),
        };
        named = named.plus(TestCount::one(case.outcome));
        found.cases.push(case);
    }
    match (count, binary) {
        (Some(count), _) => found.unnamed = found.unnamed.plus(count.less(named)),
        (None, Some(binary)) if named.failed == 0 => {
            let printed = lines.iter().filter(|line| !TEST.is_match(line)).copied();
            let detail = printed.collect::<Vec<_>>().join("\n");
            // Its end may only have been cut from the output.
            if detail.contains("process didn't exit successfully") || !detail.contains(CUT) {
                let detail = format!("the runner ended before its tests did\n{detail}");
                found.cases.push(Case::new(binary, TestOutcome::Broken, detail));
            }
        }
        (None, _) => {}
    }
}

fn outcome(word: &str) -> Option<TestOutcome> {
    match word.split([',', ' ']).next() {
        Some("ok") => Some(TestOutcome::Passed),
        Some("ignored") => Some(TestOutcome::Skipped),
        Some("FAILED") => Some(TestOutcome::Failed),
        _ => None,
    }
}

/// What each test printed, or under `--nocapture` what its thread said as it panicked.
fn details<'a>(lines: &[&'a str]) -> BTreeMap<&'a str, String> {
    let mut details = BTreeMap::<_, String>::new();
    let (mut current, mut is_captured) = (None, false);
    for line in lines {
        let name = |pattern: &Regex| pattern.captures(line)?.get(1).map(|it| it.as_str());
        if let Some(name) = name(&CAPTURED) {
            (current, is_captured) = (Some(name), true);
            continue;
        } else if *line == "failures:" || !is_captured && TEST.is_match(line) {
            current = None;
        } else if !is_captured {
            current = name(&PANIC).or(current);
        }
        if let Some(name) = current {
            details.entry(name).or_default().extend([line, "\n"]);
        }
    }
    details
}

fn failure(name: String, detail: &str) -> Case {
    let outcome = if detail.contains("Couldn't compile the test.") {
        TestOutcome::Broken
    } else if ASSERTION.is_match(detail) {
        TestOutcome::Failed
    } else {
        TestOutcome::Errored
    };
    Case::new(name, outcome, detail)
}

fn read_nextest<'a>(lines: &mut impl Iterator<Item = &'a str>, found: &mut Found) {
    // A later try takes the place of an earlier one.
    let mut tests = BTreeMap::<&str, (TestOutcome, String)>::new();
    let (mut current, mut count) = (None, None);
    for line in lines {
        if NEXTEST_END.is_match(line) && !line.starts_with("      ") {
            count = crate::test_count::read(line);
            break;
        }
        // Its status words end in one column, and a run that a test prints is indented further.
        let status = NEXTEST.captures(line).filter(|_| line.find(" [").is_some_and(|at| at <= 12));
        if let Some((word, name)) =
            status.and_then(|it| Some((it.get(1)?.as_str(), it.get(2)?.as_str())))
        {
            let outcome = match word {
                "PASS" | "LEAK" if !line.trim_start().starts_with("TRY ") => TestOutcome::Passed,
                "PASS" | "LEAK" | "FLAKY" => TestOutcome::Flaky,
                "SKIP" => TestOutcome::Skipped,
                _ if word.contains("FAIL") || word.starts_with("SIG") => TestOutcome::Failed,
                "TIMEOUT" | "TMT" | "ABORT" | "ABRT" | "SEGV" => TestOutcome::Failed,
                _ => continue,
            };
            tests.insert(name, (outcome, String::new()));
            current = Some(name);
        } else if let Some((_, detail)) = current.and_then(|name| tests.get_mut(name)) {
            detail.extend([line.strip_prefix("    ").unwrap_or(line), "\n"]);
        }
    }
    let mut named = TestCount::default();
    for (name, (outcome, detail)) in tests {
        // Its summary counts a flaky test as passed.
        let counted = if outcome == TestOutcome::Flaky { TestOutcome::Passed } else { outcome };
        named = named.plus(TestCount::one(counted));
        let name = name.to_owned();
        found.cases.push(if outcome.is_red() {
            failure(name, &detail)
        } else {
            Case::new(name, outcome, "")
        });
    }
    found.unnamed = found.unnamed.plus(count.unwrap_or_default().less(named));
}

/// Makes a panic's place relative to the tree, where Cargo ran in `folder`. An `assert!` with a
/// message of its own prints like any other panic, so the source at that place decides.
pub(super) fn place(
    case: &mut Case,
    folder: Option<&str>,
    source: impl Fn(&str) -> Option<String>,
) {
    let Some(panic) = PANIC.captures_iter(&case.detail).last() else { return };
    let (printed, line, column) = (&panic[2], panic[3].parse::<usize>(), panic[4].parse::<usize>());
    let within = folder.map(|folder| format!("{folder}/{printed}"));
    let mut paths = within.into_iter().chain([printed.to_owned()]);
    let Some((path, text)) = paths.find_map(|path| source(&path).map(|text| (path, text))) else {
        return;
    };
    let line = line.ok().and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or("");
    let code: String = line.chars().skip(column.unwrap_or(1).saturating_sub(1)).collect();
    if case.outcome == TestOutcome::Errored && ASSERTING_MACRO.is_match(&code) {
        case.outcome = TestOutcome::Failed;
    }
    case.detail =
        case.detail.replace(&format!("panicked at {printed}:"), &format!("panicked at {path}:"));
}
