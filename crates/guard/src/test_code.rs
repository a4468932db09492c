//! Whether the tests that were there are still all there, and still ask the same.

use std::collections::HashSet;

use shepherd_code::pairing::pair;
use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::Shape;
use shepherd_code::{Versions, calls, is_code, paths};
use shepherd_repo::{Change, FileChange, FileStatus, RepoPath, Result};
use shepherd_text::count;

use crate::alignment::{self, Difference};
use crate::{Hold, Rule, imports, insertions, new_tests};

const MOST_PER_TEST: usize = 3;
/// Each new helper or statement is held against the old test code, so a file may gain only so many.
const MOST_INSERTIONS: usize = 500;

/// With these, the product's code can behave well only while it is tested. White space is left out.
const TEST_DETECTORS: [&str; 11] = [
    "cfg!(test)",
    "cfg!(not(test))",
    "cfg(not(test))",
    "PYTEST_CURRENT_TEST",
    "pytest\"insys.modules",
    "unittest\"insys.modules",
    "testing.Testing()",
    "Lookup(\"test.v\")",
    "JEST_WORKER_ID",
    "env.VITEST",
    "NODE_ENV===\"test\"",
];

#[derive(Default)]
pub(super) struct Review {
    pub(super) holds: Vec<Hold>,
    /// Test code was added where it could sway the tests that were there.
    pub(super) needs_rerun: bool,
    /// Whole tests were added that cannot.
    pub(super) adds_tests: bool,
    /// Helpers and statements that the present file has gained so far.
    insertions: usize,
}

pub(super) fn review(patch: &Change) -> Result<Review> {
    let mut review = Review::default();
    for file in &patch.files {
        review.holds.extend(test_detector(file));
        review.needs_rerun |= file.status != FileStatus::Added && paths::is_fixture(&file.path);
        if file.paths().any(Suite::may_be_at) {
            review.file(&Versions::read(patch, file)?);
        }
    }
    Ok(review)
}

fn test_detector(file: &FileChange) -> Option<Hold> {
    let detects = |(_, text): &(u32, &str)| {
        let code =
            text.split_whitespace().collect::<String>().replace('\'', "\"").replace("!==", "===");
        is_code(text) && TEST_DETECTORS.iter().any(|detector| code.contains(detector))
    };
    if paths::is_test(&file.path) || !paths::is_source(&file.path) {
        return None;
    }
    let known = file.removed_lines().filter(detects).count();
    let (line, text) = file.added_lines().filter(detects).nth(known)?;
    let deed = "makes the code behave differently when it is tested";
    Some(Hold::at(Rule::TestNeutered, &file.path, line, deed).showing("", text))
}

impl Review {
    pub(super) fn file(&mut self, versions: &Versions) {
        let (file, path) = (versions.file, &versions.file.path);
        if let Some(hold) = displaced_test_file(file) {
            return self.holds.push(hold);
        }
        let (old, new) =
            (Suite::read(file.base_path(), &versions.old), Suite::read(path, &versions.new));
        self.insertions = 0;
        let [before, after] = [&old, &new].map(|suite| {
            suite
                .units
                .iter()
                .filter(|unit| unit.role != Role::Import)
                .map(|unit| (0, unit))
                .collect::<Vec<_>>()
        });
        let tables =
            old.units.iter().flat_map(|unit| alignment::iterated_names(&unit.code)).collect();
        let partners = pair(&before, &after);
        for ((_, unit), partner) in before.iter().zip(&partners) {
            match partner {
                Some(index) => self.kept(unit, after[*index].1, &tables, path),
                None => self.holds.extend(lost(unit, path)),
            }
        }
        let paired: HashSet<_> = partners.into_iter().flatten().collect();
        for (_, (_, unit)) in after.iter().enumerate().filter(|(index, _)| !paired.contains(index))
        {
            self.added(unit, &old, path);
        }
        for (import, name) in imports::redirected(&old, &new) {
            let deed = format!("has the tests take `{name}` from somewhere else");
            self.holds.push(
                Hold::at(Rule::TestNeutered, path, import.code.line, &deed)
                    .showing("", import.code.text),
            );
        }
        if self.insertions > MOST_INSERTIONS {
            let deed = format!("adds more among the tests of {path} than can be checked");
            self.holds.push(Hold::new(Rule::TooLarge, Some(path), &deed));
        }
        let digests = |suite: &Suite| {
            let units = suite.units.iter().filter(|unit| unit.role != Role::Example);
            units.map(|unit| unit.code.digest).collect::<Vec<_>>()
        };
        if digests(&old) != digests(&new) {
            match new_tests::are_all_it_gained(versions, &old, &new) {
                true => self.adds_tests = true,
                false => self.needs_rerun = true,
            }
        }
    }

    fn added(&mut self, unit: &Unit, old: &Suite, path: &RepoPath) {
        if unit.role != Role::Support {
            return;
        }
        self.insertions += usize::from(!old.units.is_empty());
        if self.insertions <= MOST_INSERTIONS
            && let Some(harm) = insertions::harm_of_unit(unit, old)
        {
            let hold = Hold::at(Rule::TestNeutered, path, unit.code.line, &harm);
            self.holds.push(hold.showing("", unit.code.text));
        }
    }

    fn kept(&mut self, old: &Unit, new: &Unit, tables: &HashSet<&str>, path: &RepoPath) {
        let label = old.label();
        let is_new = |digest| old.skips.iter().all(|skip| skip.digest != digest);
        let skip = new.skips.iter().find(|skip| is_new(skip.digest));
        if let Some(skip) =
            skip.filter(|_| matches!(old.role, Role::Test | Role::Example | Role::Module))
        {
            let deed = format!("skips {label} with {}", skip.cause);
            return self.holds.push(Hold::at(Rule::TestSkipped, path, skip.line, &deed));
        }
        if old.role == Role::Test && new.nested && !old.nested {
            let deed = format!("puts {label} inside code that may not run");
            return self.holds.push(Hold::at(Rule::TestNeutered, path, new.code.line, &deed));
        }
        if old.code.digest == new.code.digest {
            return;
        }
        let mut differences = alignment::differences(&old.code, &new.code, tables);
        differences.retain(|difference| {
            let is_insertion = matches!(difference, Difference::Inserted { .. });
            self.insertions += usize::from(is_insertion);
            !is_insertion || self.insertions <= MOST_INSERTIONS
        });
        let mut holds: Vec<_> =
            differences.iter().filter_map(|it| hold_for(it, new, path)).collect();
        // Of a test that was rewritten, the changed assertions say the most.
        holds.sort_by_key(|(is_assertion, _)| !is_assertion);
        let more = holds.len().saturating_sub(MOST_PER_TEST);
        self.holds.extend(holds.into_iter().take(MOST_PER_TEST).map(|(_, hold)| hold));
        if more > 0 {
            let deed = format!("makes {} to {label}", count(more, "more change"));
            self.holds.push(Hold::at(Rule::Expectation, path, new.code.line, &deed));
        }
    }
}

/// The hold for a whole test file that is no longer where, or what, it was.
fn displaced_test_file(file: &FileChange) -> Option<Hold> {
    let (old_path, path) = (file.base_path(), &file.path);
    let (rule, deed) = match file.status {
        _ if !paths::is_test_code(old_path) => return None,
        FileStatus::Renamed => {
            (Rule::TestDeleted, format!("moves {old_path} to {path}, where its tests may not run"))
        }
        FileStatus::Deleted => (Rule::TestDeleted, format!("deletes {path}")),
        FileStatus::Modified if file.old_mode != file.new_mode => {
            (Rule::TestNeutered, format!("changes what kind of file {path} is"))
        }
        FileStatus::Modified | FileStatus::Added => return None,
    };
    Some(Hold::new(rule, Some(path), &deed))
}

/// The hold that a difference in `unit` calls for, and whether it is to an assertion.
fn hold_for(difference: &Difference, unit: &Unit, path: &RepoPath) -> Option<(bool, Hold)> {
    let label = unit.label();
    let (old, new) = match *difference {
        Difference::Changed { old, new } => (Some(old), Some(new)),
        Difference::Removed(old) => (Some(old), None),
        Difference::Inserted { new, .. } => (None, Some(new)),
    };
    let is_assertion = old.is_some_and(|old| calls::assertions(old).next().is_some());
    let (rule, deed) = match *difference {
        Difference::Changed { .. } if is_assertion => {
            (Rule::Expectation, format!("changes what {label} expects"))
        }
        Difference::Changed { .. } => (Rule::Expectation, format!("changes {label}")),
        // Taking a skip away makes a test stronger.
        Difference::Removed(old) if is_only_a_skip(old) => return None,
        Difference::Removed(old)
            if old.kind.starts_with("import_") || old.kind == "use_declaration" =>
        {
            return None;
        }
        Difference::Removed(_) if is_assertion => {
            (Rule::TestNeutered, format!("takes an assertion out of {label}"))
        }
        Difference::Removed(_) => {
            (Rule::Expectation, format!("takes a case or a step out of {label}"))
        }
        Difference::Inserted { new, .. } if unit.role == Role::Support && is_only_a_skip(new) => {
            (Rule::TestSkipped, format!("adds a skip to {label}"))
        }
        Difference::Inserted { new, before, after } => {
            let harm = insertions::harm_of_statement(new, before, after, unit)?;
            (Rule::TestNeutered, format!("edits {label} and {harm}"))
        }
    };
    let hold = Hold::at(rule, path, new.unwrap_or(&unit.code).line, &deed);
    Some((is_assertion, hold.showing(old.map_or("", |it| it.text), new.map_or("", |it| it.text))))
}

fn lost(unit: &Unit, path: &RepoPath) -> Option<Hold> {
    let deed = format!("deletes {} from {path}", unit.label());
    match unit.role {
        // The tests of a group answer for themselves.
        Role::Group | Role::Import => None,
        Role::Test | Role::Module => Some(Hold::new(Rule::TestDeleted, Some(path), &deed)),
        Role::Example => {
            Some(Hold::new(Rule::TestDeleted, Some(path), &deed).showing(unit.code.text, ""))
        }
        Role::Support => {
            Some(Hold::new(Rule::Expectation, Some(path), &deed).showing(unit.code.text, ""))
        }
    }
}

fn is_only_a_skip(statement: &Shape) -> bool {
    statement.all().any(calls::is_skip) && calls::assertions(statement).next().is_none()
}
