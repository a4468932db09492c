//! The tests that a change deletes, skips, or leaves with fewer assertions.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use shepherd_repo::{Change, FileChange, FileStatus, RepoPath, Result};
use shepherd_secrets::Masker;
use shepherd_text::shorten;

use crate::pairing::{Placed, pair};
use crate::suite::{Certainty, Role, Skip, Suite, Unit};
use crate::{Versions, calls, identifiers, paths};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weakened {
    pub path: RepoPath,
    /// In the changed file: the line of the skip or the test, or where a deleted test stood.
    pub line: u32,
    pub name: String,
    pub how: Weakening,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weakening {
    Deleted {
        /// The change also removes the definition of something that the test used.
        with_its_subject: bool,
    },
    Skipped {
        cause: String,
        certainty: Certainty,
    },
    FewerAssertions {
        before: usize,
        after: usize,
    },
}

impl fmt::Display for Weakened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "test `{}` in {} ", self.name, self.path)?;
        match &self.how {
            Weakening::Deleted { .. } => write!(f, "is deleted"),
            Weakening::Skipped { cause, .. } => write!(f, "is skipped by {cause}"),
            Weakening::FewerAssertions { before, after } => {
                write!(f, "is left with {after} of its {before} assertions")
            }
        }
    }
}

/// A test that only moved or was renamed is not listed, and neither is a new one.
pub fn weakened_tests(change: &Change) -> Result<Vec<Weakened>> {
    let files = change.files.iter().filter(|file| file.paths().any(Suite::may_be_at));
    let (added, existing): (Vec<_>, Vec<_>) =
        files.partition(|file| file.status == FileStatus::Added);
    let read = |files: Vec<_>| -> Result<Vec<_>> {
        files.into_iter().map(|file| Versions::read(change, file)).collect()
    };
    let mut existing = read(existing)?;
    existing.retain(reaches_tests);
    let mut files: Vec<_> = existing.iter().map(Compared::of).collect();
    let found = compare(change, &files);
    if !found.iter().any(|it| matches!(it.how, Weakening::Deleted { .. })) {
        return Ok(found);
    }
    // New files matter only as places that a missing test may have moved to.
    let added = read(added)?;
    files.extend(added.iter().map(Compared::of));
    Ok(compare(change, &files))
}

/// Tests mostly end a source file, so most changes to one need no parse.
fn reaches_tests(Versions { file, old, new }: &Versions) -> bool {
    let mentions_tests = |text: &str, last_changed: Option<(u32, &str)>| {
        // A test's mark may be on the lines after a new attribute.
        let reach = last_changed.map_or(0, |(line, _)| line as usize + 8);
        text.lines()
            .take(reach)
            .any(|line| ["test", "Test", "cfg"].iter().any(|it| line.contains(it)))
    };
    file.paths().any(paths::is_test)
        || file.old_path.is_some()
        || mentions_tests(old, file.removed_lines().last())
        || mentions_tests(new, file.added_lines().last())
}

struct Compared<'a> {
    versions: &'a Versions<'a>,
    old: Suite<'a>,
    new: Suite<'a>,
    /// For each old line that the diff shows, the new line that stands where it did.
    new_lines: OnceCell<BTreeMap<u32, u32>>,
}

impl<'a> Compared<'a> {
    fn of(versions: &'a Versions<'a>) -> Self {
        let old = Suite::read(versions.file.base_path(), &versions.old);
        let new = Suite::read(&versions.file.path, &versions.new);
        Self { versions, old, new, new_lines: OnceCell::new() }
    }

    /// The line of the new file that follows where `old_line` was.
    fn where_it_stood(&self, old_line: u32) -> u32 {
        let new_lines = self.new_lines.get_or_init(|| {
            let (mut new_lines, mut next) = (BTreeMap::new(), 1);
            for line in self.versions.file.lines() {
                new_lines.extend(line.old_number.map(|old| (old, line.new_number.unwrap_or(next))));
                next = line.new_number.map_or(next, |new| new + 1);
            }
            new_lines
        });
        // Between hunks, lines keep their distance.
        let nearest = new_lines.range(..=old_line).next_back();
        nearest.map_or(old_line, |(old, new)| new + (old_line - old))
    }
}

fn compare(change: &Change, files: &[Compared]) -> Vec<Weakened> {
    let old = tests_of(files.iter().map(|file| &file.old));
    let new = tests_of(files.iter().map(|file| &file.new));
    let helpers: Vec<_> =
        files.iter().map(|it| (helpers_of(&it.old), helpers_of(&it.new))).collect();
    let removed = removed_definitions(change);
    let mut found = Vec::new();
    for (&(from, before), partner) in old.iter().zip(pair(&old, &new)) {
        let mut report = |file: usize, line, name: &str, how| {
            let path = files[file].versions.file.path.clone();
            found.push(Weakened { path, line, name: shown(name), how });
        };
        let Some((to, after)) = partner.map(|index| new[index]) else {
            let Compared { versions, new, .. } = &files[from];
            let is_overlooked = new.is_broken && versions.new.contains(&before.name);
            if !is_overlooked && (before.role == Role::Test || drops_tests(change, before)) {
                let with_its_subject = identifiers(before.code.text).any(|it| removed.contains(it));
                let line = files[from].where_it_stood(before.code.line);
                report(from, line, &before.name, Weakening::Deleted { with_its_subject });
            }
            continue;
        };
        if let Some(skip) = stronger_skip(before, after) {
            let how = Weakening::Skipped { cause: shown(&skip.cause), certainty: skip.certainty };
            report(to, skip.line, &after.name, how);
        } else if before.code.digest != after.code.digest || helpers[from].0 != helpers[to].1 {
            let counts =
                (assertion_count(before, &helpers[from].0), assertion_count(after, &helpers[to].1));
            if counts.1 < counts.0 {
                let how = Weakening::FewerAssertions { before: counts.0, after: counts.1 };
                report(to, after.code.line, &after.name, how);
            }
        }
    }
    found
}

fn shown(text: &str) -> String {
    shorten(&Masker::default().mask(text).replace(['\r', '\n'], " "), 100)
}

fn tests_of<'s, 'a>(suites: impl Iterator<Item = &'s Suite<'a>>) -> Vec<Placed<'s, 'a>> {
    let units =
        suites.enumerate().flat_map(|(file, it)| it.units.iter().map(move |unit| (file, unit)));
    units.filter(|(_, unit)| matches!(unit.role, Role::Test | Role::Module)).collect()
}

/// Whether a `mod name;` that is gone leaves its file behind, unbuilt.
fn drops_tests(change: &Change, module: &Unit) -> bool {
    let mut paths = change.files.iter().flat_map(FileChange::paths);
    !paths.any(|path| identifiers(&path.to_str_lossy()).any(|part| part == module.name))
}

/// A reworded reason is no new skip.
fn stronger_skip<'s>(before: &Unit, after: &'s Unit) -> Option<&'s Skip> {
    let strongest = before.skips.iter().map(|skip| skip.certainty).max();
    let is_more = after.skips.len() > before.skips.len() && strongest != Some(Certainty::Always);
    let new =
        after.skips.iter().filter(|skip| before.skips.iter().all(|it| it.digest != skip.digest));
    new.filter(|skip| is_more || Some(skip.certainty) > strongest).max_by_key(|skip| skip.certainty)
}

/// How many assertions each helper that has any holds.
fn helpers_of<'s>(suite: &'s Suite) -> HashMap<&'s str, usize> {
    let helpers = suite.units.iter().filter(|it| it.role == Role::Support && !it.name.is_empty());
    let counted = helpers.map(|unit| (unit.name.as_str(), calls::assertions(&unit.code).count()));
    counted.filter(|(_, count)| *count > 0).collect()
}

/// A call to a helper counts for its assertions, so that extracting one loses none.
fn assertion_count(test: &Unit, helpers: &HashMap<&str, usize>) -> usize {
    let shapes = test.code.descend(|shape| !calls::is_assertion(shape));
    let counts = shapes.map(|shape| {
        let in_helper = calls::callee(shape).last().and_then(|name| helpers.get(name).copied());
        in_helper.unwrap_or_else(|| usize::from(calls::is_assertion(shape)))
    });
    counts.sum()
}

/// The functions and types that the change takes out of the product's code.
fn removed_definitions(change: &Change) -> HashSet<&str> {
    fn defined((_, line): (u32, &str)) -> Option<&str> {
        const KEYWORDS: [&str; 7] = ["fn", "def", "func", "function", "class", "struct", "enum"];
        // A Go method's name follows its receiver.
        match line.strip_prefix("func (").and_then(|rest| rest.split_once(')')) {
            Some((_, rest)) => identifiers(rest).next(),
            None if line.starts_with("export const ") => identifiers(line).nth(2),
            None => identifiers(line).take(5).skip_while(|word| !KEYWORDS.contains(word)).nth(1),
        }
    }
    let added: HashSet<_> =
        change.files.iter().flat_map(FileChange::added_lines).filter_map(defined).collect();
    let product = change.files.iter().filter(|file| !paths::is_test(file.base_path()));
    let removed = product.flat_map(|file| {
        let lines: Vec<_> = file.removed_lines().collect();
        // An inline test's own name is no subject.
        let is_test =
            |at: usize| lines[at.saturating_sub(2)..at].iter().any(|it| it.1.contains("test]"));
        (0..lines.len())
            .filter(|&at| !is_test(at))
            .filter_map(|at| defined(lines[at]))
            .collect::<Vec<_>>()
    });
    removed.filter(|name| !added.contains(name)).collect()
}
