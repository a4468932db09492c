//! Looks up the code that a verifier offers against a finding.

use shepherd_code::quote::{is_comment, is_telling};
use shepherd_code::sources::Sources;
use shepherd_ledger::Finding;
use shepherd_repo::Result;

use super::anchor::{
    Among, Located, locate, locate_anywhere, locate_in_one_changed_file, named_file,
};
use super::verdict::Verified;

/// Where the verifier's quote stands, if it is code of the changed tree. Removed lines protect
/// nothing any more, and a comment that the change adds is only its author's word.
pub(super) fn evidence(
    verified: &Verified,
    finding: &Finding,
    sources: &Sources,
) -> Result<Option<Located>> {
    if !is_telling(&verified.quote) {
        return Ok(None);
    }
    let named = verified.path.as_ref().map(|path| named_file(path, sources)).transpose()?.flatten();
    let own = finding.place.as_ref().map(|place| &place.path);
    let (mut found, near) = (None, finding.place.as_ref().map(|place| place.line));
    for path in named.iter().chain(own) {
        found = found.or(locate(&verified.quote, path, near, Among::PresentLines, sources)?);
    }
    if found.is_none() {
        found = locate_in_one_changed_file(&verified.quote, None, sources)?;
    }
    if found.is_none() {
        found = locate_anywhere(&verified.quote, own, sources)?;
    }
    Ok(found.filter(|Located { place, .. }| {
        let file = sources.change.file(&place.path);
        let is_added =
            file.is_some_and(|file| file.added_lines().any(|(line, _)| line == place.line));
        !(is_added && place.quote.lines().all(is_comment))
    }))
}
