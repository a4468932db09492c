//! What earlier steps of the loop have settled: their fixes, and the lines left to a person.

use std::ops::RangeInclusive;

use shepherd_code::Versions;
use shepherd_code::chunk::runs;
use shepherd_ledger::{Anchor, FixFingerprint, Place};
use shepherd_repo::{Change, FileChange, Result};

use crate::{Hold, Rule};

pub(super) fn undone_fixes(patch: &Change, fixes: &[FixFingerprint]) -> Vec<Hold> {
    let hold = |file: &FileChange| {
        let deed = format!("undoes an earlier fix in {}", file.path);
        Hold::new(Rule::UndoesFix, Some(&file.path), &deed)
    };
    patch.files.iter().filter(|file| FixFingerprint::any_undone_by(fixes, file)).map(hold).collect()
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
