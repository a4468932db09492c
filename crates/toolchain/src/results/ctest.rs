//! CTest's lines, and its log of what each program printed. Unlike its JUnit report, both are there
//! when Make or Ninja calls it by its full path.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, TestOutcome, native};

/// From a build folder.
pub(super) const LOG: &str = "Testing/Temporary/LastTest.log";

/// One run, from its folder to its summary. It writes its log only if it gets that far.
static RUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^Test project (?<folder>.+)\n(?s:.*?)(?:^(?<end>\d+% tests passed)|^No tests were found|\z)",
    )
});
/// A test that is run again has no place in the count.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^ *(?:\d+/\d+ )?Test +#(\d+): (.+?) \.+(   Passed|[A-Za-z ]*\*\*\*.*)")
});
static LOGGED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(\d+)/\d+ Test: (?s:.*?)^Output:\n-+\n((?s:.*?))<end of output>$")
});

/// The build folder of each run that has left a [`LOG`].
pub(super) fn folders(output: &str) -> impl Iterator<Item = &str> {
    let finished = RUN.captures_iter(output).filter(|run| run.name("end").is_some());
    finished.filter_map(|run| Some(run.name("folder")?.as_str()))
}

/// Adds each test to `cases`, and returns the rest of `output`. `logs` are by their folders.
pub(super) fn read(output: &str, logs: &BTreeMap<String, String>, cases: &mut Vec<Case>) -> String {
    let runs: Vec<_> = RUN.captures_iter(output).collect();
    let last: HashMap<_, _> = runs.iter().zip(0..).map(|(run, at)| (&run["folder"], at)).collect();
    for (run, at) in runs.iter().zip(0..) {
        // A later run in the same folder has written over the log.
        let has_log = run.name("end").is_some() && last.get(&run["folder"]) == Some(&at);
        let log = logs.get(&run["folder"]).filter(|_| has_log);
        cases.extend(tests_of(&run[0], log.map_or("", String::as_str)));
    }
    let rest = RUN.replace_all(output, "");
    // As when only the end of the output was kept.
    cases.extend(tests_of(&rest, ""));
    rest.into_owned()
}

fn tests_of(run: &str, log: &str) -> Vec<Case> {
    let logged = LOGGED.captures_iter(log).map(|it| it.extract().1);
    let logged: HashMap<_, _> = logged.map(|[number, printed]| (number, printed)).collect();
    let mut programs: BTreeMap<(&str, &str), Case> = BTreeMap::new();
    // After its line comes what a test printed, if it failed.
    for (result, below) in RESULT.captures_iter(run).zip(RESULT.split(run).skip(1)) {
        let (_, [number, name, verdict]) = result.extract();
        let printed = logged.get(number).copied().unwrap_or(below);
        let was_red = programs.get(&(name, number)).is_some_and(|it| it.outcome.is_red());
        let outcome = match outcome(verdict, printed) {
            TestOutcome::Passed if was_red => TestOutcome::Flaky,
            outcome => outcome,
        };
        let how = verdict.split("  ").next().unwrap_or_default().replace("***", " ");
        programs.insert((name, number), Case::new(name, outcome, format!("{how}\n{printed}")));
    }
    let opened = programs.into_iter().map(|((_, number), program)| {
        with_inner_tests(program, logged.get(number).copied().unwrap_or_default())
    });
    opened.flatten().collect()
}

/// A signal leaves no trace to say whose code it came from, so it counts as `assert`'s own does.
fn outcome(verdict: &str, printed: &str) -> TestOutcome {
    let has = |words: &str| verdict.contains(words);
    let did_not_load = ["error while loading shared libraries", "Library not loaded: "];
    if verdict == "   Passed" {
        TestOutcome::Passed
    } else if has("***Skipped") || has("(Disabled)") {
        TestOutcome::Skipped
    } else if has("***Not Run") || did_not_load.iter().any(|words| printed.contains(words)) {
        TestOutcome::Broken
    } else if has("***Timeout") || has("killed") || has("terminated") {
        TestOutcome::Errored
    } else {
        TestOutcome::Failed
    }
}

/// The program stays a test of its own, since a crash can take all that it printed with it.
fn with_inner_tests(mut program: Case, printed: &str) -> Vec<Case> {
    let mut inner = native::read(printed);
    // CTest has the last word, as when a program is meant to fail.
    inner.retain(|test| program.outcome.is_red() || !test.outcome.is_red());
    let red = || inner.iter().filter(|test| test.outcome.is_red());
    if red().next().is_some() && red().all(|test| test.outcome == TestOutcome::Broken) {
        program.outcome = TestOutcome::Broken;
    }
    let is_skipped = |test: &Case| test.outcome == TestOutcome::Skipped;
    if program.outcome == TestOutcome::Passed && !inner.is_empty() && inner.iter().all(is_skipped) {
        program.outcome = TestOutcome::Skipped;
    }
    // As `gtest_discover_tests` makes them.
    inner.retain(|test| !program.name.ends_with(&test.name) || !test.name.contains('.'));
    inner.iter_mut().for_each(|test| test.name = format!("{}::{}", program.name, test.name));
    inner.push(program);
    inner
}
