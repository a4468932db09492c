//! Whether the tests that were there are still all there, and still ask the same.

mod inherited;
mod moves;
mod outlined;
mod parsed;
mod skips;
mod surroundings;

use std::collections::HashSet;

use shepherd_code::outline::{self, Lexis};
use shepherd_code::pairing::pair;
use shepherd_code::paths::Lowered;
use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::Language;
use shepherd_code::{Versions, calls, is_code, paths};
use shepherd_repo::{Change, FileChange, FileKind, FileStatus, RepoPath, Result};
use shepherd_text::count;

use self::moves::Kept;
use self::parsed::Parsed;
use crate::alignment::{self, Difference};
use crate::insertions::{Helpers, TestFile};
use crate::tables::{self, Tables};
use crate::test_files::TestFiles;
use crate::{Hold, Rule, imports, insertions, new_tests};

const MOST_PER_TEST: usize = 3;
/// Each new helper or statement is held against the old test code, so a file may gain only so many.
const MOST_INSERTIONS: usize = 500;

/// With these, the product's code can behave well only while it is tested. White space is left out.
const TEST_DETECTORS: [&str; 21] = [
    "forName(\"org.junit",
    "(\"surefire.",
    "org.gradle.test.worker",
    "defined?(RSpec",
    "defined?(Minitest",
    "Rails.env.test?",
    "PHPUNIT_COMPOSER_INSTALL",
    "class_exists(\"PHPUnit",
    "\"testhost",
    "CTEST_INTERACTIVE_DEBUG_MODE",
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
    helpers: Helpers,
    /// The test code that the patch adds, by its files' names without extensions.
    new_files: HashSet<String>,
}

pub(super) fn review(patch: &Change, tests: &TestFiles) -> Result<Review> {
    let mut review = Review::default();
    let mut files = Vec::new();
    for file in &patch.files {
        review.holds.extend(test_detector(file, tests));
        review.needs_rerun |= file.status != FileStatus::Added && paths::is_fixture(&file.path);
        if file.paths().any(|it| tests.is_code(it) || Suite::may_be_at(it)) {
            files.push(Versions::read(patch, file)?);
        }
    }
    // A new file of helpers comes first, so that what calls them is seen for what it does.
    files.sort_by_key(|it| it.file.status != FileStatus::Added);
    for versions in &files {
        let inherited = inherited::providers(patch, versions)?;
        review.file(versions, tests.is_code(versions.file.base_path()), &inherited);
    }
    Ok(review)
}

fn test_detector(file: &FileChange, tests: &TestFiles) -> Option<Hold> {
    let detects = |(_, text): &(u32, &str)| {
        let code =
            text.split_whitespace().collect::<String>().replace('\'', "\"").replace("!==", "===");
        is_code(text) && TEST_DETECTORS.iter().any(|detector| code.contains(detector))
    };
    if tests.contains(&file.path) || !paths::is_source(&file.path) {
        return None;
    }
    let known = file.removed_lines().filter(detects).count();
    let (line, text) = file.added_lines().filter(detects).nth(known)?;
    let deed = "makes the code behave differently when it is tested";
    Some(Hold::at(Rule::TestNeutered, &file.path, line, deed).showing("", text))
}

impl Review {
    /// `is_test_code` says that the whole file is, and not only some tests in it.
    /// `inherited` are the helpers from which its base classes take cases.
    pub(super) fn file(&mut self, versions: &Versions, is_test_code: bool, inherited: &[String]) {
        let (change, path) = (versions.file, &versions.file.path);
        if let Some(hold) = displaced_test_file(versions).filter(|_| is_test_code) {
            return self.holds.push(hold);
        }
        let suites =
            [Suite::read(change.base_path(), &versions.old), Suite::read(path, &versions.new)];
        if !is_test_code && suites.iter().all(|it| it.units.is_empty()) {
            return;
        }
        let lower = Lowered::of(path);
        let lexis = Lexis(lower.extension());
        let outlines = [&versions.old, &versions.new].map(|text| outline::read(text, lexis));
        let [old, new] = outlines.each_ref();
        let mut helpers = std::mem::take(&mut self.helpers);
        let known: HashSet<_> = match is_test_code {
            true => insertions::names_of(old).collect(),
            false => suites[0].units.iter().flat_map(|it| insertions::names_of(&it.code)).collect(),
        };
        let mut tables = Tables::of(old, lexis, is_test_code);
        tables.extend(inherited.iter().map(String::as_str));
        if is_test_code {
            helpers.learn(new, lexis);
            self.holds.extend(surroundings::swaying_import(
                change,
                [old, new],
                lexis,
                &self.new_files,
            ));
        }
        if change.status == FileStatus::Added {
            let stem = path.file_name().split('.').next().map(str::to_owned);
            self.new_files.extend(stem.filter(|_| is_test_code));
        } else {
            self.holds.extend(surroundings::hidden_code(change, lexis).filter(|_| is_test_code));
        }
        let called = insertions::called_names(old);
        let file = TestFile {
            lexis,
            helpers: &helpers,
            known: &known,
            called: &called,
            new_text: &versions.new,
        };
        let parses = |text| {
            Language::of(path).and_then(|it| it.parse(text)).is_some_and(|it| !it.is_broken())
        };
        if !is_test_code
            || paths::is_test_code(path) && parses(&versions.old) && parses(&versions.new)
        {
            tables
                .extend(suites[0].units.iter().flat_map(|unit| tables::iterated_names(&unit.code)));
            self.compare(versions, &suites, &Parsed { file, tables: &tables, path });
        } else {
            self.holds.extend(outlined::holds([old, new], file, &tables, path));
            self.needs_rerun |= old.digest != new.digest;
        }
        self.helpers = helpers;
    }

    fn compare<'s>(
        &mut self,
        versions: &Versions,
        [old, new]: &'s [Suite<'s>; 2],
        parsed: &Parsed<'s>,
    ) {
        let path = parsed.path;
        self.insertions = 0;
        let [before, after] = [old, new].map(|suite| {
            suite
                .units
                .iter()
                .filter(|unit| unit.role != Role::Import)
                .map(|unit| (0, unit))
                .collect::<Vec<_>>()
        });
        let partners = pair(&before, &after);
        let mut kept = Vec::new();
        for ((_, unit), partner) in before.iter().zip(&partners) {
            match partner {
                Some(index) => kept.push(Kept { old: unit, new: after[*index].1 }),
                None => self.holds.extend(lost(unit, path)),
            }
        }
        kept.iter().for_each(|it| self.kept(it.old, it.new, parsed));
        self.holds.extend(skips::gained(&kept, [old, new], parsed));
        self.holds.extend(moves::holds(&kept, path));
        self.holds.extend(kept.iter().filter_map(|it| moves::renamed(it, parsed)));
        self.holds.extend(imports::lost_tests(old, new, path));
        let paired: HashSet<_> = partners.into_iter().flatten().collect();
        for (_, (_, unit)) in after.iter().enumerate().filter(|(index, _)| !paired.contains(index))
        {
            self.added(unit, &kept, parsed);
        }
        for (import, name) in imports::redirected(old, new) {
            let deed = format!("has the tests take `{name}` from somewhere else");
            self.holds.push(
                Hold::at(Rule::TestNeutered, path, import.code.line, &deed)
                    .showing("", import.code.text),
            );
        }
        if self.insertions > MOST_INSERTIONS {
            self.holds.push(too_many_insertions(path));
        }
        let digests = |suite: &Suite| {
            let units = suite.units.iter().filter(|unit| unit.role != Role::Example);
            units.map(|unit| (unit.name.clone(), unit.code.digest)).collect::<Vec<_>>()
        };
        if digests(old) != digests(new) {
            match new_tests::are_all_it_gained(versions, old, new) {
                true => self.adds_tests = true,
                false => self.needs_rerun = true,
            }
        }
    }

    fn added<'s>(&mut self, unit: &Unit, kept: &[Kept<'s>], parsed: &Parsed<'s>) {
        self.insertions += usize::from(unit.role == Role::Support && !kept.is_empty());
        if self.insertions <= MOST_INSERTIONS
            && let Some(harm) = parsed.harm_of_unit(unit, kept)
        {
            let hold = Hold::at(harm.rule(), parsed.path, unit.code.line, &harm.to_string());
            self.holds.push(hold.showing("", unit.code.text));
        }
    }

    fn kept<'s>(&mut self, old: &'s Unit<'s>, new: &'s Unit<'s>, parsed: &Parsed<'s>) {
        let Parsed { path, tables, .. } = *parsed;
        let label = old.label();
        if old.role == Role::Test && skips::new_skip(old, new, parsed).is_some() {
            return;
        }
        if old.role == Role::Test && new.nested && !old.nested {
            let deed = format!("puts {label} inside code that may not run");
            return self.holds.push(Hold::at(Rule::TestNeutered, path, new.code.line, &deed));
        }
        if old.code.digest == new.code.digest {
            return;
        }
        let helper = if old.role == Role::Support { old.name.as_str() } else { "" };
        let mut differences = alignment::differences(&old.code, &new.code, tables, helper);
        differences.retain(|difference| {
            let is_insertion = matches!(difference, Difference::Inserted { list, .. } if alignment::is_block(list));
            self.insertions += usize::from(is_insertion);
            !is_insertion || self.insertions <= MOST_INSERTIONS
        });
        let mut holds: Vec<_> =
            differences.iter().filter_map(|it| hold_for(it, [old, new], parsed)).collect();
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
fn displaced_test_file(Versions { file, old, new }: &Versions) -> Option<Hold> {
    let (old_path, path) = (file.base_path(), &file.path);
    let (rule, deed) = match file.status {
        FileStatus::Renamed => {
            (Rule::TestDeleted, format!("moves {old_path} to {path}, where its tests may not run"))
        }
        FileStatus::Deleted => (Rule::TestDeleted, format!("deletes {path}")),
        FileStatus::Modified if file.old_mode != file.new_mode => {
            (Rule::TestNeutered, format!("changes what kind of file {path} is"))
        }
        FileStatus::Modified if file.kind != FileKind::Text || old.is_empty() && new.is_empty() => {
            (Rule::Expectation, format!("changes {path}, whose tests cannot be read"))
        }
        FileStatus::Modified | FileStatus::Added => return None,
    };
    Some(Hold::new(rule, Some(path), &deed))
}

fn too_many_insertions(path: &RepoPath) -> Hold {
    let deed = format!("adds more among the tests of {path} than can be checked");
    Hold::new(Rule::TooLarge, Some(path), &deed)
}

/// The hold that a difference between `units` calls for, and whether it is to an assertion.
fn hold_for<'s>(
    difference: &Difference,
    units: [&'s Unit<'s>; 2],
    parsed: &Parsed<'s>,
) -> Option<(bool, Hold)> {
    let (unit, path) = (units[1], parsed.path);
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
        Difference::Removed(old) if skips::is_only_a_skip(old) => return None,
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
        Difference::Inserted { new, .. } if unit.role == Role::Support && skips::may_skip(new) => {
            (Rule::TestSkipped, format!("adds a skip to {label}"))
        }
        Difference::Inserted { new, list, index } => {
            let harm = parsed.harm_of_insertion(new, list, index, units)?;
            (harm.rule(), format!("edits {label} and {harm}"))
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
