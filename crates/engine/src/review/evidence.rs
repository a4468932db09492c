//! Looks up the code that a verifier offers against a finding.

use shepherd_code::quote::{is_comment, is_telling};
use shepherd_code::sources::Sources;
use shepherd_ledger::{Anchor, Finding};
use shepherd_repo::Result;

use super::anchor::{locate, locate_anywhere, locate_in_one_changed_file, named_file};
use super::verdict::{Verdict, Verified};

/// Whether the verifier's quote is code of the changed tree. Removed lines protect nothing any
/// more, and a comment that the change adds is only its author's word.
pub(super) fn is_evidence(
    verified: &Verified,
    finding: &Finding,
    sources: &Sources,
) -> Result<bool> {
    let talks_it_down = verified.severity.is_some_and(|severity| severity < finding.severity);
    if !(verified.verdict == Verdict::Refuted || talks_it_down) || !is_telling(&verified.quote) {
        return Ok(false);
    }
    let named = verified.path.as_ref().map(|path| named_file(path, sources)).transpose()?.flatten();
    let own = finding.place.as_ref().map(|place| &place.path);
    let mut found = None;
    for path in named.iter().chain(own) {
        found = found.or(locate(&verified.quote, path, None, sources)?);
    }
    if found.is_none() {
        found = locate_in_one_changed_file(&verified.quote, None, sources)?;
    }
    if found.is_none() {
        found = locate_anywhere(&verified.quote, own, sources)?;
    }
    let Some(place) = found.map(|found| found.place) else { return Ok(false) };
    let file = sources.change.file(&place.path);
    let is_added = file.is_some_and(|file| file.added_lines().any(|(line, _)| line == place.line));
    Ok(place.anchor == Anchor::Quoted && !(is_added && place.quote.lines().all(is_comment)))
}
