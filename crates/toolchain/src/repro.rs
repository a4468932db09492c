//! What one run of a command says about the tests that should show a bug.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::{crash, identifiers, is_test};
use shepherd_repo::{Change, FileChange, FileStatus, RepoPath, Result, Snapshot};
use shepherd_text::{pattern, shorten};

use crate::diagnosis::connections;
use crate::infer::Folder;
use crate::locate::Locator;
use crate::lost_tests::split_file;
use crate::{Execution, State, TestOutcome, TestResult, complaints};

/// Where the name of a test ends and that of one of its cases begins.
static CASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[\[(]| with data set | \[|/\d+$"));
/// The runtimes' words for a dependency that is not there.
static NO_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"ModuleNotFoundError|Cannot find (module|package) ",
        r"|ClassNotFoundException|Could not load file or assembly",
    ))
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Repro {
    Passed,
    /// These tests ran the code, and it did the wrong thing.
    Failed(Vec<String>),
    /// It shows nothing either way, for this reason.
    Inconclusive(String),
}

/// Judges the `wanted` tests in a run on `files`, or all that ran if none is named.
pub fn repro(execution: &Execution, wanted: &[String], files: &Snapshot) -> Result<Repro> {
    if let State::CouldNotRun(reason) = &execution.state {
        return Ok(Repro::Inconclusive(reason.clone()));
    }
    let all = execution.results.iter().flat_map(|results| &results.0);
    let tests: Vec<_> =
        all.filter(|(name, _)| wanted.is_empty() || wanted.contains(name)).collect();
    let root = Folder::default();
    let (locator, mut failed, mut obstacle) = (Locator::new(files, &root), Vec::new(), None);
    for (name, test) in tests.iter().filter(|(_, test)| test.outcome.is_red()) {
        match why_it_shows_nothing(test, &locator)? {
            None => failed.push((*name).clone()),
            Some(why) => obstacle = obstacle.or(Some(format!("`{}` {why}", shorten(name, 120)))),
        }
    }
    let passed = tests.iter().filter(|(_, test)| test.outcome == TestOutcome::Passed).count();
    Ok(match obstacle {
        _ if !failed.is_empty() => Repro::Failed(failed),
        Some(obstacle) => Repro::Inconclusive(obstacle),
        None if passed >= wanted.len().max(1) => Repro::Passed,
        None if wanted.is_empty() => {
            let is_error = |line: &&str| line.to_lowercase().contains("error");
            let cause = execution.output.lines().rfind(is_error).map(str::trim);
            let cause = cause.map(|line| format!(", and printed `{}`", shorten(line, 200)));
            Repro::Inconclusive(format!(
                "it ran no test that has a name{}",
                cause.unwrap_or_default()
            ))
        }
        None => Repro::Inconclusive("the test did not run".to_owned()),
    })
}

fn why_it_shows_nothing(test: &TestResult, locator: &Locator) -> Result<Option<&'static str>> {
    if test.outcome == TestOutcome::Broken {
        return Ok(Some("failed to build, load or set up"));
    }
    // These are about the machine, even where the project's code met them.
    if connections::is_reported_in(&test.detail) || NO_MODULE.is_match(&test.detail) {
        return Ok(Some("could not reach a service or a dependency"));
    }
    if test.outcome == TestOutcome::Failed {
        return Ok(None);
    }
    for (printed, _) in complaints::mentions(&test.detail) {
        if locator.find(&printed)?.is_some_and(|path| !is_test(&path)) {
            return Ok(None);
        }
    }
    Ok(Some("met an error that did not come through the project's code"))
}

/// What tests that pass otherwise made of code that was made to [`crash`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Noticed {
    Yes,
    /// One failed, and the crash was not printed. It may only have read the edited source.
    Something,
    No,
}

/// A build that merely failed shows nothing. A test that expects a throw swallows the crash: it has
/// run the code if the crash was printed, and no other test fell to it.
pub fn noticed_a_crash(execution: &Execution, wanted: &[String]) -> Noticed {
    let tests: Vec<_> = wanted.iter().map(|name| execution.results.as_ref()?.0.get(name)).collect();
    let has_failed =
        |it: &&TestResult| matches!(it.outcome, TestOutcome::Failed | TestOutcome::Errored);
    let failed: Vec<_> = tests.iter().copied().flatten().filter(has_failed).collect();
    let all_passed = tests.iter().all(|it| it.is_some_and(|it| it.outcome == TestOutcome::Passed));
    let is_printed = execution.output.contains(crash::MESSAGE);
    if failed.iter().any(|it| it.detail.contains(crash::MESSAGE)) {
        Noticed::Yes
    } else if !failed.is_empty() {
        Noticed::Something
    } else if is_printed && (!all_passed || execution.red_tests().is_empty()) {
        Noticed::Yes
    } else {
        Noticed::No
    }
}

/// Those of the `failing` tests that now fail by the [`crash`].
pub fn met_a_crash(execution: &Execution, mut failing: Vec<String>) -> Vec<String> {
    let is_alone = execution.tests_ran() == 1 && execution.output.contains(crash::MESSAGE);
    failing.retain(|name| {
        let test = execution.results.as_ref().and_then(|results| results.0.get(name));
        test.is_some_and(|test| is_alone || test.detail.contains(crash::MESSAGE))
    });
    failing
}

/// Those of the `failing` tests that the patch `test` turned red or added, given a run `without` it.
pub fn brought_by(test: &Change, without: &Execution, mut failing: Vec<String>) -> Vec<String> {
    let added: HashSet<_> = test
        .files
        .iter()
        .flat_map(|file| file.added_lines())
        .flat_map(|(_, line)| identifiers(line))
        .collect();
    let is_written = |name: &str| {
        let is_its_file = |file: &FileChange| {
            let stem = file.path.as_path().file_stem().unwrap_or_default();
            file.status == FileStatus::Added
                && (name.contains(&*file.path.to_str_lossy())
                    || identifiers(name).any(|word| stem == word))
        };
        // The case that ends a name may come from an old fixture or provider.
        let own = CASE.split(name).next().unwrap_or(name);
        let last = [own, name].map(|it| identifiers(it).last());
        let mut words = identifiers(name)
            .filter(|word| word.starts_with("Test"))
            .chain(last.into_iter().flatten());
        test.files.iter().any(is_its_file) || words.any(|word| added.contains(word))
    };
    failing.retain(|name| {
        match without.results.as_ref().and_then(|results| results.outcome(name)) {
            Some(outcome) => !outcome.is_red(),
            // For want of the new test, the command may have stopped before it got to an old one.
            None => without.state == State::Passed || is_written(name),
        }
    });
    failing
}

/// A test that `patch` wrote, and that fails with it.
pub fn red_test_added(patch: &Change, was: &Execution, now: &Execution) -> Option<String> {
    let is_unseen =
        |name: &&String| was.results.as_ref().is_none_or(|it| it.outcome(name).is_none());
    let red = now.results.as_ref()?.red().map(|(name, _)| name);
    let may_be_its = |name: &&String| {
        // A name may start with a class, which only looks like a file.
        let file = split_file(name).and_then(|(file, _)| RepoPath::from_path(file).ok());
        file.filter(|it| patch.head.entry(it).is_ok_and(|entry| entry.is_some()))
            .is_none_or(|file| patch.file(&file).is_some())
    };
    brought_by(patch, was, red.filter(is_unseen).filter(may_be_its).cloned().collect()).pop()
}
