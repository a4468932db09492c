//! Cuts a file's diff into short chunks, so that a later review can tell which of them moved.
//!
//! Only hashes are kept. The earlier files themselves may be gone: a local change is never
//! committed, and a pull request can be force-pushed.

use shepherd_repo::{DiffLine, FileChange, LineKind};
use shepherd_text::Digest;
use similar::{Algorithm, DiffOp, capture_diff_slices};

const MIN_LINES: usize = 6;
const MAX_LINES: usize = 48;
/// On average, one line in this many ends a chunk.
const CUT_ODDS: u32 = 12;

/// An added or removed line.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub line: &'a DiffLine,
    /// Its line in the new file; for a removed one, the line that now follows it.
    pub at: u32,
}

pub struct Chunk<'a> {
    pub digest: Digest,
    pub edits: Vec<Edit<'a>>,
}

/// The first chunk has no lines, and stands for the file's name and mode.
pub fn cut(file: &FileChange) -> Vec<Chunk<'_>> {
    let heading = format!("{:?}", (&file.old_path, file.status, file.old_mode, file.new_mode));
    let mut chunks = vec![Chunk { digest: Digest::of([heading]), edits: Vec::new() }];
    for hunk in &file.hunks {
        let (mut old, mut at) = (hunk.old_start.saturating_sub(1), hunk.new_start.max(1));
        let mut edits = Vec::new();
        let mut lines = hunk.lines.iter().peekable();
        while let Some(line) = lines.next() {
            if line.kind != LineKind::Context {
                edits.push(Edit { line, at });
            }
            old = line.old_number.unwrap_or(old);
            at = line.new_number.map_or(at, |number| number + 1);
            let run_ends = lines.peek().is_none_or(|next| next.kind == LineKind::Context);
            // Cutting by content and not by count keeps an inserted line from shifting every later cut.
            let cuts_here =
                edits.len() >= MAX_LINES || (edits.len() >= MIN_LINES && is_cut(&line.text));
            if !edits.is_empty() && (run_ends || cuts_here) {
                let edits = std::mem::take(&mut edits);
                let texts =
                    edits.iter().map(|edit| format!("{}{}", edit.line.kind.sign(), edit.line.text));
                // The base does not move, so its line tells a block from the same block elsewhere.
                chunks.push(Chunk { digest: Digest::of(texts.chain([old.to_string()])), edits });
            }
        }
    }
    chunks
}

/// Every added and removed line of the file.
pub fn edits(file: &FileChange) -> Vec<Edit<'_>> {
    cut(file).into_iter().flat_map(|chunk| chunk.edits).collect()
}

fn is_cut(text: &str) -> bool {
    let hash =
        text.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    hash.is_multiple_of(CUT_ODDS)
}

/// For each chunk in `now`, whether it must be read again, given that `before` was reviewed.
pub fn moved(before: &[Digest], now: &[Digest]) -> Vec<bool> {
    let mut moved = vec![before.first() != now.first(); now.len()];
    for step in capture_diff_slices(Algorithm::Myers, before, now) {
        let range = match step {
            DiffOp::Equal { .. } => continue,
            // What was taken back may be what made its neighbours safe.
            DiffOp::Delete { new_index, .. } => new_index.saturating_sub(1)..new_index + 1,
            DiffOp::Insert { .. } | DiffOp::Replace { .. } => step.new_range(),
        };
        moved.iter_mut().take(range.end).skip(range.start).for_each(|flag| *flag = true);
    }
    moved
}

/// The runs of changed lines in `file`, each with the number of the old line before it.
pub fn runs(file: &FileChange) -> impl Iterator<Item = (u32, &[DiffLine])> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn moved_letters(before: &str, now: &str) -> String {
        let digests = |letters: &str| {
            letters.bytes().map(|letter| Digest::of([[letter]])).collect::<Vec<_>>()
        };
        let flags = moved(&digests(before), &digests(now));
        now.chars().zip(flags).filter_map(|(letter, moved)| moved.then_some(letter)).collect()
    }

    #[test]
    fn only_new_chunks_and_the_neighbours_of_a_lost_one_moved() {
        assert_eq!(moved_letters("_abcd", "_abcd"), "");
        assert_eq!(moved_letters("_abcd", "_abXd"), "X");
        assert_eq!(moved_letters("_abcd", "_abd"), "bd");
        assert_eq!(moved_letters("_aa", "_aaa"), "a");
    }

    #[test]
    fn a_new_name_or_mode_moves_the_whole_file() {
        assert_eq!(moved_letters("_ab", "+ab"), "+ab");
        assert_eq!(moved_letters("", "_ab"), "_ab");
    }
}
