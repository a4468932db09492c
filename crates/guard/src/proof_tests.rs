//! The two rules for a test that is to prove a fix: it comes alone, and the fix leaves it alone.

use std::collections::HashSet;

use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::{Versions, paths};
use shepherd_repo::{Change, FileChange, FileStatus, Result};

use crate::test_files::{TestFiles, is_test_program};
use crate::{Rule, test_code, transplant};

/// Whether `patch` leaves the product as it was, and changes nothing but test code and the lists that
/// build it.
pub fn changes_only_tests(patch: &Change) -> Result<bool> {
    let tests = TestFiles::of(patch, &[])?;
    let lists = transplant::registrations(patch, &tests)?;
    for file in patch.files.iter().filter(|file| !file.paths().all(paths::is_test)) {
        let list = lists.iter().find(|(versions, _)| versions.file.path == file.path);
        if list.is_some_and(|(versions, gained)| gained.is_only_of_tests(versions))
            || (file.status == FileStatus::Added && tests.contains(&file.path))
            || (file.status == FileStatus::Modified && is_test_program(patch, &file.path)?)
        {
            continue;
        }
        let is_edited = file.status == FileStatus::Modified && file.old_mode == file.new_mode;
        if !is_edited || !Suite::may_be_at(&file.path) {
            return Ok(false);
        }
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        let [old, new] = [old, new].map(|text| transplant::without_tests(&file.path, &text));
        if !filled_lines(&old).eq(filled_lines(&new)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Indentation and the spaces within a line are kept, since either can change what code does.
fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

/// Whether `patch` leaves everything that `test` added as it is. New tests beside it are no harm.
pub fn leaves_alone(patch: &Change, test: &Change) -> Result<bool> {
    let lists = transplant::registrations(patch, &TestFiles::of(patch, &[])?)?;
    for file in &patch.files {
        let Some(added) = test.file(file.base_path()) else { continue };
        if lists.iter().any(|(versions, _)| versions.file.path == file.path) {
            continue;
        }
        if file.status != FileStatus::Modified || !keeps(&Versions::read(patch, file)?, added) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the test code that `added` wrote is in the new version unchanged.
fn keeps(versions: &Versions, added: &FileChange) -> bool {
    fn identity<'u>(unit: &'u Unit) -> (u64, &'u str, usize) {
        (unit.code.digest, &unit.name, unit.skips.len())
    }
    let [old, new] = [&versions.old, &versions.new].map(|text| Suite::read(&added.path, text));
    let lines: HashSet<_> = added.added_lines().map(|(line, _)| line).collect();
    let is_own = |unit: &&Unit| {
        let mut unit_lines = (unit.code.line..).take(unit.code.text.lines().count());
        !matches!(unit.role, Role::Import | Role::Group) && unit_lines.any(|it| lines.contains(&it))
    };
    let kept: HashSet<_> = new.units.iter().map(identity).collect();
    let mut review = test_code::Review::default();
    review.file(versions, paths::is_test_code(&added.path), &[]);
    !old.units.is_empty()
        && old.units.iter().filter(is_own).all(|unit| kept.contains(&identity(unit)))
        && review.holds.iter().all(|hold| hold.rule != Rule::TestNeutered)
}
