//! Which bytes of a file a change really wrote.

use std::collections::HashSet;
use std::ops::Range;

use shepherd_repo::{DiffLine, FileChange, LineKind};

use crate::{chunk, is_code};

/// A longer line is data, or was written by a program.
const LONGEST_LINE: usize = 400;
/// An added line is compared with no more removed ones than this.
const MOST_COMPARED: usize = 50;

/// In order of their lines.
pub(super) struct Edited(Vec<Line>);

struct Line {
    number: u32,
    /// Without the indentation.
    bytes: Range<usize>,
    /// What differs from the line that it replaces, if it is an edit of one.
    written: Option<Range<usize>>,
}

/// How much of what a mutant breaks is the change's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Novelty {
    Most,
    Some,
}

impl Edited {
    /// A line that was only moved, indented or formatted is left out.
    pub(super) fn of(file: &FileChange, source: &str) -> Self {
        let moved: HashSet<_> = file.removed_lines().map(|(_, text)| text.trim()).collect();
        let starts = source
            .split_inclusive('\n')
            .scan(0, |start, line| Some((std::mem::replace(start, *start + line.len()), line)));
        let (starts, mut lines) = (Vec::from_iter(starts), Vec::new());
        for (_, run) in chunk::runs(file).filter(|(_, run)| !is_only_layout(run)) {
            for number in run.iter().filter_map(|line| line.new_number) {
                let Some((start, line)) = starts.get(number as usize - 1) else { continue };
                let (start, text) = (start + line.len() - line.trim_start().len(), line.trim());
                // A line of C may start with `*`, as one in a comment does.
                let may_be_code = is_code(text) || text.starts_with('*');
                if may_be_code && text.len() <= LONGEST_LINE && !moved.contains(text) {
                    let written = difference(text, run).map(|it| start + it.start..start + it.end);
                    lines.push(Line { number, bytes: start..start + text.len(), written });
                }
            }
        }
        Self(lines)
    }

    /// Every line of `source`, as if it were new.
    #[cfg(test)]
    pub(super) fn whole(source: &str) -> Self {
        let lines = crate::suite::lines(source).filter(|line| !line.text.trim().is_empty());
        Self(lines.map(|it| Line { number: it.line, bytes: it.range(), written: None }).collect())
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&Range<usize>) -> bool) {
        self.0.retain(|line| keep(&line.bytes));
    }

    /// Drops the lines on which the change wrote nothing outside `bytes`, punctuation aside.
    pub(super) fn forget_within(&mut self, bytes: &Range<usize>, source: &str) {
        let is_idle = |text: Option<&str>| {
            text.is_none_or(|text| text.chars().all(|c| c.is_whitespace() || ":;,->".contains(c)))
        };
        let (at, near) = (self.first_in(bytes), self.within(bytes).len());
        let kept = self.0.drain(at..at + near).filter(|line| {
            let written = line.written.as_ref().unwrap_or(&line.bytes);
            let outside = [written.start..bytes.start, bytes.end..written.end];
            overlap(written, bytes) == 0 || !outside.into_iter().all(|it| is_idle(source.get(it)))
        });
        let kept = Vec::from_iter(kept);
        self.0.splice(at..at, kept);
    }

    pub(super) fn touches(&self, bytes: &Range<usize>) -> bool {
        !self.within(bytes).is_empty()
    }

    /// The line that answers for a mutant which replaces `bytes`, within the expression at `extent`.
    /// `None` if the change wrote nothing of that.
    pub(super) fn place(
        &self,
        bytes: &Range<usize>,
        extent: &Range<usize>,
    ) -> Option<(u32, Novelty)> {
        let line = self.within(bytes).first()?;
        let novelty = match &line.written {
            None if bytes.start < line.bytes.start => Novelty::Some,
            None => Novelty::Most,
            Some(written) if is_mostly_in(bytes, written) => Novelty::Most,
            Some(written) if overlap(written, extent) > 0 => Novelty::Some,
            Some(_) => return None,
        };
        Some((line.number, novelty))
    }

    /// Whether `bytes` are on a line that was there before in another form.
    pub(super) fn is_an_edit(&self, bytes: &Range<usize>) -> bool {
        self.within(bytes).iter().any(|line| line.written.is_some())
    }

    fn first_in(&self, bytes: &Range<usize>) -> usize {
        self.0.partition_point(|line| line.bytes.end <= bytes.start)
    }

    fn within(&self, bytes: &Range<usize>) -> &[Line] {
        let later = &self.0[self.first_in(bytes)..];
        &later[..later.partition_point(|line| line.bytes.start < bytes.end)]
    }
}

fn is_only_layout(run: &[DiffLine]) -> bool {
    let side = |kind: LineKind| {
        let lines = run.iter().filter(move |line| line.kind == kind);
        let text = lines.flat_map(|line| line.text.chars());
        text.filter(|c| !c.is_whitespace() && !",;{}'\"".contains(*c))
    };
    side(LineKind::Removed).eq(side(LineKind::Added))
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

/// One new character makes another operator of `>`.
fn is_mostly_in(bytes: &Range<usize>, written: &Range<usize>) -> bool {
    let shared = overlap(bytes, written);
    shared > 0 && bytes.len() - shared <= (bytes.len() / 5).max(2)
}

/// The middle of `text` that differs from the most alike line which `run` removes.
fn difference(text: &str, run: &[DiffLine]) -> Option<Range<usize>> {
    let removed = run.iter().filter(|line| line.kind == LineKind::Removed).take(MOST_COMPARED);
    let shared = removed.filter_map(|old| {
        let (old, new) = (old.text.trim().as_bytes(), text.as_bytes());
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = ends.take_while(|(a, b)| a == b).count();
        ((start + end) * 2 >= old.len().min(new.len())).then_some((start, end))
    });
    let (start, end) = shared.max_by_key(|(start, end)| start + end)?;
    // Where something was only taken out, what stood on both sides of it has changed.
    let margin = usize::from(start + end == text.len());
    Some(start.saturating_sub(margin)..(text.len() - end + margin).min(text.len()))
}
