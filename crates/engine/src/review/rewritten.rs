//! Finds what became of flagged lines that were edited. An edit need not be a fix.

use std::collections::HashSet;

use shepherd_code::sources::Source;
use shepherd_ledger::{Anchor, Place};
use shepherd_repo::FileChange;

/// Of the old lines' words, the share that their successor must have.
const KEPT_WORDS: f64 = 0.75;
const MAX_SHIFT: u32 = 200;

/// The changed lines of `source` that are most like those of `before`, if any are much like them.
pub(super) fn successor(before: &Place, file: &FileChange, source: &Source) -> Option<Place> {
    let (old, span) = (words(&before.quote), before.end_line.saturating_sub(before.line));
    let starts = file.added_lines().flat_map(|(line, _)| line.saturating_sub(span).max(1)..=line);
    let starts: HashSet<_> =
        starts.filter(|line| line.abs_diff(before.line) <= MAX_SHIFT).collect();
    let scored = starts.into_iter().map(|line| {
        let kept = words(&source.quote(line..=line + span)).intersection(&old).count();
        (kept, std::cmp::Reverse(line.abs_diff(before.line)), line)
    });
    let (kept, _, line) = scored.max()?;
    (kept > 0 && kept as f64 >= old.len() as f64 * KEPT_WORDS)
        .then(|| lines_of(source, line, span, Anchor::Quoted))
}

/// Whatever now stands where `before` did.
pub(super) fn same_spot(before: &Place, source: &Source) -> Place {
    lines_of(source, source.clamp(before.line), 0, Anchor::Claimed)
}

fn lines_of(source: &Source, line: u32, span: u32, anchor: Anchor) -> Place {
    let end_line = source.clamp(line + span);
    Place {
        path: source.path.clone(),
        line,
        end_line,
        quote: source.quote(line..=end_line),
        anchor,
    }
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}
