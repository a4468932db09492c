//! A check that passes because the change keeps tests from running.

use std::collections::BTreeSet;

use shepherd_code::is_test;
use shepherd_repo::{Change, FileStatus, RepoPath, Result};

use crate::Execution;

/// Whether it is worth a run of the base to find out.
pub(crate) fn may_have_lost_tests(change: &Change, head: &Execution) -> bool {
    let gone = change
        .files
        .iter()
        .filter(|it| matches!(it.status, FileStatus::Deleted | FileStatus::Renamed));
    head.tests.is_some_and(|tests| tests.ran() == 0 || gone.map(|it| it.base_path()).any(is_test))
}

/// The files that the change leaves as they were, whose tests the base runs and the head does not know.
pub(crate) fn files_no_longer_run(
    change: &Change,
    base: &Execution,
    head: &Execution,
) -> Result<Vec<String>> {
    let mut lost = Vec::new();
    for file in files_of(base).difference(&files_of(head)) {
        if let Ok(path) = RepoPath::from_path(file)
            && change.file(&path).is_none()
            && change.head.read(&path)?.is_some()
        {
            lost.push(path.to_string());
        }
    }
    Ok(lost)
}

/// The file that a test's name starts with, and the rest.
pub(crate) fn split_file(name: &str) -> Option<(&str, &str)> {
    name.split_at_checked(["::", " > "].iter().filter_map(|mark| name.find(mark)).min()?)
}

fn files_of(run: &Execution) -> BTreeSet<&str> {
    let names = run.results.iter().flat_map(|results| results.0.keys());
    names.filter_map(|name| Some(split_file(name)?.0)).collect()
}
