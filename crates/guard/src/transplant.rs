//! Puts the code of one side of a patch under the tests of the other, tests inside source files included.

use std::collections::HashMap;

use shepherd_code::Versions;
use shepherd_code::suite::Suite;
use shepherd_repo::{Change, Edit, FileChange, FileStatus, RepoPath, Result, Snapshot};

use crate::build_files::{self, Format, Registrations};
use crate::test_files::TestFiles;

/// The fixed code with the tests as they were. New test files go too, because they may need the
/// helpers that the old ones gained.
pub(super) fn old_tests_on_new_code(patch: &Change, tests: &TestFiles) -> Result<Snapshot> {
    let mut edits = Vec::new();
    for file in source_files(patch, tests).filter(|file| file.status != FileStatus::Deleted) {
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        edits.extend(transplanted(&file.path, &new, &old));
    }
    for (Versions { file, new, .. }, gained) in registrations(patch, tests)? {
        edits.push(Edit::Write(file.path.clone(), gained.without_tests(&new).into_bytes()));
    }
    patch.head.with_paths_from(&patch.base, test_files(patch, tests))?.edited(edits)
}

/// The code as it was with the patch's tests, which must fail there to prove it.
pub fn new_tests_on_old_code(patch: &Change) -> Result<Snapshot> {
    let tests = &TestFiles::of(patch, &[])?;
    let mut edits = Vec::new();
    for file in source_files(patch, tests).filter(|file| file.status == FileStatus::Modified) {
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        edits.extend(transplanted(&file.path, &old, &new));
    }
    for (versions, gained) in registrations(patch, tests)? {
        let text = gained.with_only_tests(&versions);
        edits.extend(text.map(|it| Edit::Write(versions.file.path.clone(), it.into_bytes())));
    }
    patch.base.with_paths_from(&patch.head, test_files(patch, tests))?.edited(edits)
}

/// The build files in which `patch` changes only dependencies and lists of sources.
pub(super) fn registrations<'a>(
    patch: &'a Change,
    tests: &TestFiles,
) -> Result<Vec<(Versions<'a>, Registrations)>> {
    let mut found = Vec::new();
    for (file, format) in patch.files.iter().filter_map(|it| Some((it, Format::of(&it.path)?))) {
        let versions = Versions::read(patch, file)?;
        let edit = build_files::edit(patch, &versions, format, |it| tests.contains(it));
        if let build_files::Edit::Plain(gained) = edit {
            found.push((versions, gained));
        }
    }
    Ok(found)
}

/// A source file without the tests in it.
pub(super) fn without_tests(path: &RepoPath, text: &str) -> String {
    with_tests_of(path, text, "")
}

fn test_files<'a>(patch: &'a Change, tests: &TestFiles) -> impl Iterator<Item = &'a RepoPath> {
    patch.files.iter().map(|file| &file.path).filter(|path| tests.contains(path))
}

/// The files that may hold both code and tests.
fn source_files<'a>(patch: &'a Change, tests: &TestFiles) -> impl Iterator<Item = &'a FileChange> {
    patch.files.iter().filter(|file| !tests.contains(&file.path) && Suite::may_be_at(&file.path))
}

fn transplanted(path: &RepoPath, text: &str, donor: &str) -> Option<Edit> {
    let result = with_tests_of(path, text, donor);
    (result != text).then(|| Edit::Write(path.clone(), result.into_bytes()))
}

/// The source file `text`, with the tests of `donor` in place of its own.
fn with_tests_of(path: &RepoPath, text: &str, donor: &str) -> String {
    let mut donated: HashMap<String, Vec<&str>> = HashMap::new();
    for region in Suite::read(path, donor).regions {
        donated.entry(region.scope).or_default().push(&donor[region.bytes]);
    }
    let own = Suite::read(path, text).regions;
    let last_of_scope: HashMap<_, _> = own.iter().map(|it| (&it.scope, it.bytes.start)).collect();
    let (mut result, mut copied) = (String::new(), 0);
    for region in &own {
        result.push_str(&text[copied..region.bytes.start]);
        copied = region.bytes.end;
        if last_of_scope[&region.scope] == region.bytes.start {
            result.push_str(&donated.remove(&region.scope).unwrap_or_default().join("\n"));
        }
    }
    result.push_str(&text[copied..]);
    for test in donated.remove("").unwrap_or_default() {
        result.extend(["\n", test, "\n"]);
    }
    result
}
