//! Which of a patch's files are tests, by their paths, their content, their build and what the runners reported.

use std::collections::BTreeSet;

use shepherd_code::test_files::{holds_reported_test, is_test_code, may_be_test_code};
use shepherd_code::{Versions, paths};
use shepherd_repo::{Change, FileStatus, RepoPath, Result};

use crate::build_files::{Format, is_in_test_program};

/// The test code whose paths do not give it away.
pub(super) struct TestFiles(BTreeSet<RepoPath>);

impl TestFiles {
    /// A file that was there is judged as it was, so that a patch cannot change what it counts as.
    pub(super) fn of(patch: &Change, reported: &[String]) -> Result<Self> {
        let mut found = BTreeSet::new();
        for file in &patch.files {
            let path = file.base_path();
            if file.status != FileStatus::Added && is_in_an_unknown_language(path) {
                found.extend(file.paths().cloned());
            }
            if paths::is_test(path) || !may_be_test_code(path) {
                continue;
            }
            let Versions { old, new, .. } = Versions::read(patch, file)?;
            let text = if file.status == FileStatus::Added { new } else { old };
            if is_test_code(path, &text)
                || reported.iter().any(|name| holds_reported_test(path, &text, name))
                || is_test_program(patch, path)?
            {
                found.extend(file.paths().cloned());
            }
        }
        Ok(Self(found))
    }

    /// Whether the whole file is code that only tests run.
    pub(super) fn is_code(&self, path: &RepoPath) -> bool {
        paths::is_test_code(path) || self.0.contains(path)
    }

    /// Whether it is that, a fixture or a snapshot.
    pub(super) fn contains(&self, path: &RepoPath) -> bool {
        paths::is_test(path) || self.0.contains(path)
    }
}

/// Whether the file was the `main` of a program that is built only to be run as a test. The
/// program's other sources may be the product's.
pub(super) fn is_test_program(patch: &Change, path: &RepoPath) -> Result<bool> {
    if !matches!(path.extension(), Some("c" | "cc" | "cpp" | "cxx")) {
        return Ok(false);
    }
    let has_main = |text: &str| text.lines().any(|line| line.starts_with("int main("));
    Ok(is_in_test_program(&patch.base, path)?
        && patch.base.read(path)?.is_some_and(|it| has_main(&String::from_utf8_lossy(&it))))
}

/// Whether it is named as a test, such as `calc_test.gleam`, though nothing knows its extension.
fn is_in_an_unknown_language(path: &RepoPath) -> bool {
    let name = path.file_name();
    let is_known =
        paths::is_source(path) || paths::is_test_or_docs(path) || Format::of(path).is_some();
    let is_list = matches!(path.extension(), None | Some("txt" | "in")) || name.starts_with('.');
    let is_named =
        paths::is_named_as_test(path) || name.contains("Test.") || name.contains("Tests.");
    is_named && !is_known && !is_list
}
