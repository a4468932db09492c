//! What earlier steps of the loop have settled: their fixes, and the lines left to a person.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use shepherd_repo::{Change, DiffLine, FileChange, LineKind, RepoPath, Result, Snapshot};

use super::{Hold, Rule};
use crate::inspect::{Versions, is_code};
use crate::{Anchor, Digest, Place};

/// Enough of a landed fix to know it when it is taken back. It holds no source text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint(BTreeMap<RepoPath, Vec<Edit>>);

/// The lines of code that one run of a diff took out and put in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Edit {
    removed: BTreeSet<Digest>,
    added: BTreeSet<Digest>,
}

impl Footprint {
    pub fn of(fix: &Change) -> Self {
        Self(fix.files.iter().map(|file| (file.path.clone(), edits(file))).collect())
    }

    /// Whether `files` have every line that the fix put in, and none that it took out.
    pub(crate) fn stands_in(&self, files: &Snapshot) -> Result<bool> {
        for (path, edits) in &self.0 {
            let content = files.read(path)?.unwrap_or_default();
            let lines: BTreeSet<_> =
                String::from_utf8_lossy(&content).lines().map(digest).collect();
            let stands = |edit: &Edit| {
                edit.added.iter().all(|line| lines.contains(line))
                    && !edit.removed.iter().any(|line| lines.contains(line))
            };
            if !edits.iter().all(stands) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn digest(line: &str) -> Digest {
    Digest::of([line.split_whitespace().collect::<String>()])
}

/// The runs of changed lines in `file`, each with the number of the old line before it.
pub(super) fn runs(file: &FileChange) -> impl Iterator<Item = (u32, &[DiffLine])> {
    file.hunks.iter().flat_map(|hunk| {
        let is_context = |line: &DiffLine| line.kind == LineKind::Context;
        let mut last = hunk.old_start.saturating_sub(1);
        hunk.lines.chunk_by(move |a, b| is_context(a) == is_context(b)).filter_map(move |run| {
            let before = last;
            last = run.iter().rev().find_map(|line| line.old_number).unwrap_or(last);
            (!run.iter().any(is_context)).then_some((before, run))
        })
    })
}

/// Lines that were only moved or indented are left out, and so are comments and bare brackets.
fn edits(file: &FileChange) -> Vec<Edit> {
    let digests = |run: &[DiffLine], kind| -> Vec<_> {
        let lines = run.iter().filter(|it| {
            it.kind == kind && is_code(&it.text) && it.text.contains(char::is_alphanumeric)
        });
        lines.map(|line| digest(&line.text)).collect()
    };
    let sides = |(_, run)| (digests(run, LineKind::Removed), digests(run, LineKind::Added));
    let runs: Vec<_> = runs(file).map(sides).collect();
    let mut balance: BTreeMap<&Digest, isize> = BTreeMap::new();
    for (removed, added) in &runs {
        removed.iter().for_each(|line| *balance.entry(line).or_default() -= 1);
        added.iter().for_each(|line| *balance.entry(line).or_default() += 1);
    }
    let edits = runs.iter().map(|(removed, added)| Edit {
        removed: removed.iter().filter(|line| balance[line] < 0).cloned().collect(),
        added: added.iter().filter(|line| balance[line] > 0).cloned().collect(),
    });
    edits.filter(|edit| edit.lines().next().is_some()).collect()
}

pub(super) fn undone_fixes(patch: &Change, fixes: &[Footprint]) -> Vec<Hold> {
    let undoes = |file: &&FileChange| {
        // Whatever undoes an edit touches all of its lines, so any one of them serves to find it.
        let mut earlier: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for fix in fixes.iter().filter_map(|fix| fix.0.get(file.base_path())).flatten() {
            earlier.entry(fix.lines().next()).or_default().push(fix);
        }
        let undoes_one = |edit: &Edit| {
            let mut touched = edit.lines().filter_map(|line| earlier.get(&Some(line))).flatten();
            touched.any(|fix| edit.undoes(fix))
        };
        !earlier.is_empty() && edits(file).iter().any(undoes_one)
    };
    let hold = |file: &FileChange| {
        let deed = format!("undoes an earlier fix in {}", file.path);
        Hold::new(Rule::UndoesFix, Some(&file.path), &deed)
    };
    patch.files.iter().filter(undoes).map(hold).collect()
}

impl Edit {
    fn lines(&self) -> impl Iterator<Item = &Digest> {
        self.removed.iter().chain(&self.added)
    }

    /// Rewriting a fix is not undoing it: the old lines must come back, or the new ones go with
    /// nothing in their place.
    fn undoes(&self, fix: &Self) -> bool {
        let (takes_out, puts_back) =
            (fix.added.is_subset(&self.removed), fix.removed.is_subset(&self.added));
        takes_out && puts_back && (!fix.removed.is_empty() || self.added.is_empty())
    }
}

pub(super) fn entered_lines(patch: &Change, deferred: &[Place]) -> Result<Vec<Hold>> {
    let mut holds = Vec::new();
    // The place of a removal is only a neighbouring line.
    for place in deferred.iter().filter(|place| place.anchor != Anchor::Removed) {
        let Some(file) = patch.files.iter().find(|it| *it.base_path() == place.path) else {
            continue;
        };
        let lines = current_lines(place, &Versions::read(patch, file)?.old);
        let is_entered = file.removed_lines().any(|(line, _)| lines.contains(&line))
            || runs(file)
                .any(|(before, _)| lines.contains(&before) && lines.contains(&(before + 1)));
        if is_entered {
            let deed = "changes lines that were left to a person";
            holds.push(Hold::at(Rule::DeferredLines, &place.path, *lines.start(), deed));
        }
    }
    Ok(holds)
}

/// Where `place` is in `text`, since earlier fixes may have shifted it.
fn current_lines(place: &Place, text: &str) -> RangeInclusive<u32> {
    let [quote, lines] =
        [&place.quote, text].map(|it| it.lines().map(str::trim).collect::<Vec<_>>());
    let matches = (1..).zip(lines.windows(quote.len().max(1))).filter(|(_, lines)| *lines == quote);
    let first = matches.map(|(line, _)| line).min_by_key(|line: &u32| line.abs_diff(place.line));
    let first = first.unwrap_or(place.line);
    first..=first.saturating_add(place.end_line.saturating_sub(place.line))
}
