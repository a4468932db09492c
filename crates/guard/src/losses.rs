//! Text that a patch takes out and puts nowhere, as when a model rewrites a file and leaves part out.

use std::collections::HashMap;

use shepherd_code::chunk::runs;
use shepherd_code::{Versions, identifiers, paths, skip};
use shepherd_repo::{Change, DiffLine, FileChange, FileKind, FileStatus, LineKind, Result};
use shepherd_text::count;

use crate::comments::code_by_line;
use crate::{Hold, Rule, Task};

/// The lines that any fix may lose, and how many more for each line of its finding.
const BASE_LINES: usize = 10;
const LINES_PER_FINDING_LINE: usize = 2;
/// Making code shorter is its job, but a patch of its that is dropped costs little.
const SIMPLIFY_LINES: usize = 50;
/// The lines of code beyond its finding's that may give way to nothing but a comment.
const LINES_FOR_A_COMMENT: usize = 4;

/// A changed file, with the code of each line on both sides.
struct Sides<'a> {
    file: &'a FileChange,
    old: Vec<String>,
    new: Vec<String>,
}

/// The words that a patch adds anywhere, in lines of code and in others. Counting words lets a line
/// be moved, indented, wrapped or lightly edited and still be there.
#[derive(Default)]
struct Added<'a>(HashMap<(bool, &'a str), usize>);

/// Lines that are gone from one place.
struct Loss<'a> {
    file: &'a FileChange,
    from: u32,
    lines: usize,
}

pub(super) fn hold(written: &Change, task: Task) -> Result<Option<Hold>> {
    let mut files = Vec::new();
    // What a test loses is for the rules on tests to judge.
    let is_judged = |file: &&FileChange| {
        !file.paths().all(paths::is_test) && !skip::is_lockfile(&file.path.to_str_lossy())
    };
    for file in written.files.iter().filter(is_judged) {
        // No validator can see what such a file held.
        if matches!(file.kind, FileKind::Binary | FileKind::TooLarge)
            && file.status != FileStatus::Added
            && file.old_id != file.new_id
        {
            let deed =
                format!("deletes or overwrites {}, which cannot be shown as text", file.path);
            return Ok(Some(Hold::new(Rule::RemovesTooMuch, Some(&file.path), &deed)));
        }
        let Versions { old, new, .. } = Versions::read(written, file)?;
        let (old, new) = (code_by_line(file.base_path(), &old), code_by_line(&file.path, &new));
        files.push(Sides { file, old, new });
    }
    let (own_lines, limit) = match task {
        Task::Fix { lines } | Task::Reword { lines } => {
            (lines, BASE_LINES + LINES_PER_FINDING_LINE * lines)
        }
        Task::Simplify { .. } => (0, SIMPLIFY_LINES),
    };
    let (mut lost, mut talked_away) = (Vec::new(), Vec::new());
    let mut added = Added::of(&files);
    for sides in &files {
        let gone = sides.gone(&mut added);
        lost.extend(sides.not_replaced(&gone));
        talked_away.extend(sides.replaced_by_comments(&gone));
    }
    let beyond = |losses: &[Loss], limit: usize, deed: &dyn Fn(String) -> String| {
        let total: usize = losses.iter().map(|loss| loss.lines).sum();
        let worst = losses.iter().max_by_key(|loss| loss.lines).filter(|_| total > limit)?;
        let deed = deed(count(total, "line"));
        Some(Hold::at(Rule::RemovesTooMuch, worst.file.base_path(), worst.from, &deed))
    };
    let too_many = beyond(&lost, limit, &|lines| {
        format!(
            "removes {lines} with nothing in their place, where its task calls for at most {limit}"
        )
    });
    Ok(too_many.or_else(|| {
        beyond(&talked_away, LINES_FOR_A_COMMENT + own_lines, &|lines| {
            format!("replaces {lines} of code with only a comment")
        })
    }))
}

/// Brackets and blank lines are nobody's work.
fn has_words(text: &str) -> bool {
    identifiers(text).next().is_some()
}

impl Sides<'_> {
    fn is_code(&self, line: &DiffLine) -> bool {
        let (side, number) = match line.kind {
            LineKind::Added => (&self.new, line.new_number),
            _ => (&self.old, line.old_number),
        };
        let code = number.and_then(|number| side.get((number as usize).checked_sub(1)?));
        code.is_some_and(|code| has_words(code))
    }

    /// The numbers of the removed lines that are not found again, in order.
    fn gone<'a>(&'a self, added: &mut Added<'a>) -> Vec<u32> {
        let removed = self.file.lines().filter(|line| line.kind == LineKind::Removed);
        let gone = removed.filter(|line| !added.take(self.is_code(line), &line.text));
        gone.filter_map(|line| line.old_number).collect()
    }

    /// For each hunk, what is gone beyond the lines that it writes instead.
    fn not_replaced(&self, gone: &[u32]) -> Vec<Loss<'_>> {
        let losses = self.file.hunks.iter().filter_map(|hunk| {
            let worded = |kind| {
                hunk.lines.iter().filter(|line| line.kind == kind && has_words(&line.text)).count()
            };
            let shrinkage = worded(LineKind::Removed).saturating_sub(worded(LineKind::Added));
            let loss = self.loss(hunk.lines.iter(), gone)?;
            Some(Loss { lines: loss.lines.min(shrinkage), ..loss })
        });
        losses.collect()
    }

    /// The code that is gone from places where the patch writes something, but no code.
    fn replaced_by_comments(&self, gone: &[u32]) -> Vec<Loss<'_>> {
        let losses = runs(self.file).filter_map(|(_, run)| {
            let added = || run.iter().filter(|line| line.kind == LineKind::Added);
            let is_talk = added().any(|line| has_words(&line.text) || line.text.contains("..."))
                && !added().any(|line| self.is_code(line));
            self.loss(run.iter().filter(|line| is_talk && self.is_code(line)), gone)
        });
        losses.collect()
    }

    fn loss<'l>(
        &self,
        lines: impl Iterator<Item = &'l DiffLine>,
        gone: &[u32],
    ) -> Option<Loss<'_>> {
        let mut numbers =
            lines.filter_map(|line| line.old_number).filter(|it| gone.binary_search(it).is_ok());
        Some(Loss { file: self.file, from: numbers.next()?, lines: 1 + numbers.count() })
    }
}

impl<'a> Added<'a> {
    fn of(files: &'a [Sides]) -> Self {
        let mut added = Self::default();
        for sides in files {
            for line in sides.file.lines().filter(|line| line.kind == LineKind::Added) {
                let is_code = sides.is_code(line);
                identifiers(&line.text)
                    .for_each(|it| *added.0.entry((is_code, it)).or_default() += 1);
            }
        }
        added
    }

    /// Whether at least half of the words of `line` are among them. Each serves once.
    fn take(&mut self, is_code: bool, line: &'a str) -> bool {
        let keys: Vec<_> = identifiers(line).map(|word| (is_code, word)).collect();
        let found = keys.iter().filter(|key| self.0.get(key).is_some_and(|left| *left > 0));
        let is_there = found.count() * 2 >= keys.len();
        for key in keys.into_iter().filter(|_| is_there) {
            self.0.entry(key).and_modify(|left| *left = left.saturating_sub(1));
        }
        is_there
    }
}
