//! A check that passes because the change keeps tests from running.

use std::collections::BTreeSet;

use shepherd_code::is_test;
use shepherd_repo::{Change, FileStatus, RepoPath, Result};

use crate::conditions::runs_tests;
use crate::plan::Planned;
use crate::{Execution, TestOutcome};

/// Whether it is worth a run of the base to find out.
pub(crate) fn may_have_lost_tests(check: &Planned, change: &Change, head: &Execution) -> bool {
    let gone = change
        .files
        .iter()
        .filter(|it| matches!(it.status, FileStatus::Deleted | FileStatus::Renamed));
    // A process that exits with 0 while the tests are being loaded reports none at all.
    head.tests.map_or(runs_tests(check), |tests| {
        tests.ran() == 0 || gone.map(|it| it.base_path()).any(is_test)
    })
}

/// The files that are still there, whose tests the base runs and the head does not.
pub(crate) fn files_no_longer_run(
    change: &Change,
    base: &Execution,
    head: &Execution,
) -> Result<Vec<String>> {
    let (before, now, mut lost) = (files_of(base), files_of(head), Vec::new());
    for old in before.iter().flat_map(RepoPath::from_path) {
        let moved = change.files.iter().find(|file| *file.base_path() == old);
        let path = moved.map_or(&old, |file| &file.path);
        if !now.contains(&*path.to_str_lossy()) && change.head.read(path)?.is_some() {
            lost.push(path.to_string());
        }
    }
    // Go's and Cargo's names have no file in them.
    let deletes = change.files.iter().any(|file| file.status == FileStatus::Deleted);
    let ran_none = head.tests_ran() == 0 && now.is_empty();
    if lost.is_empty() && !deletes && ran_none && base.tests_ran() > 0 {
        lost.push("any file".to_owned());
    }
    Ok(lost)
}

/// The file that a test's name starts with, and the rest.
pub(crate) fn split_file(name: &str) -> Option<(&str, &str)> {
    name.split_at_checked(["::", " > "].iter().filter_map(|mark| name.find(mark)).min()?)
}

fn files_of(run: &Execution) -> BTreeSet<&str> {
    // A file that does not load is named by itself.
    let names = run.results.iter().flat_map(|results| &results.0);
    let ran = names.filter(|(_, test)| test.outcome != TestOutcome::Skipped);
    ran.map(|(name, _)| split_file(name).map_or(name.as_str(), |it| it.0)).collect()
}
