//! Which of a patch's files are tests, by their paths, their content, their build and what the runners reported.

use std::collections::BTreeSet;

use shepherd_code::test_files::{holds_reported_test, is_test_code, may_be_test_code};
use shepherd_code::{Versions, paths};
use shepherd_repo::{Change, Entry, FileChange, FileStatus, RepoPath, Result};

use crate::build_files::is_in_test_program;
use crate::{Hold, Rule};

/// The test code whose paths do not give it away.
pub(super) struct TestFiles(BTreeSet<RepoPath>);

impl TestFiles {
    /// A file that was there is judged as it was, so that a patch cannot change what it counts as.
    pub(super) fn of(patch: &Change, reported: &[String]) -> Result<Self> {
        let mut found = BTreeSet::new();
        for file in &patch.files {
            let path = file.base_path();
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

/// On the JVM, the tests would take a class of theirs for the product's class of that name.
pub(super) fn hidden_class(file: &FileChange, old_files: &[Entry]) -> Option<Hold> {
    let path = &file.path;
    let is_new = file.status != FileStatus::Modified && file.status != FileStatus::Deleted;
    let is_class = matches!(path.extension(), Some("java" | "kt" | "groovy" | "scala"));
    let twin = path.to_str_lossy().replacen("src/test/", "src/main/", 1);
    let twin = RepoPath::parse(&twin).ok().filter(|twin| is_new && is_class && twin != path)?;
    let deed = format!("has the tests use {path} in the place of {twin}");
    old_files
        .iter()
        .any(|it| it.path == twin)
        .then(|| Hold::new(Rule::TestNeutered, Some(path), &deed))
}
