//! Names whoever changed the code that a finding was about.

use shepherd_code::sources::Sources;
use shepherd_ledger::Place;
use shepherd_repo::{Change, LogQuery, Result};

use crate::base::Trust;
use crate::run::{Run, Subject};

/// The user at the terminal.
pub(crate) const USER: &str = "you";
const MAX_COMMITS_READ: usize = 20;

/// Who made the code around `place` what it is now. With no place, who made the last edit.
pub(super) fn editor(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
    place: Option<&Place>,
) -> Result<String> {
    let (repository, change) = (&run.repository, &subject.change);
    let scope = match place {
        Some(place) => {
            let source = sources.head_or_empty(&place.path)?;
            Some((&place.path, source.scopes().around(place.line..=place.end_line).digest.clone()))
        }
        None => None,
    };
    let is_as_now = |files: &shepherd_repo::Snapshot| -> Result<bool> {
        Ok(match &scope {
            Some((path, digest)) => {
                sources.in_snapshot(files, path)?.scopes().find(digest).is_some()
            }
            None => files.tree() == change.head.tree(),
        })
    };
    for (before, model) in subject.fixes_landed.iter().rev() {
        if !is_as_now(before)? {
            return Ok(model.clone());
        }
    }
    // A fix may mend it from elsewhere in the file, as by putting a deleted test back.
    for (before, model) in subject.fixes_landed.iter().rev() {
        if let Some(Place { path, .. }) = place
            && Change::between(before, &change.head)?.file(path).is_some()
        {
            return Ok(model.clone());
        }
    }
    let Some(head) = &change.head_commit else { return Ok(USER.to_owned()) };
    if subject.trust == Trust::WorkingTree && !is_as_now(&repository.snapshot(head)?)? {
        return Ok(USER.to_owned());
    }
    let query = LogQuery {
        since: change.merge_base.clone(),
        path: place.map(|place| place.path.clone()),
        limit: Some(MAX_COMMITS_READ),
        ..LogQuery::default()
    };
    let mut editor = None;
    for commit in repository.log(head, &query)? {
        let before =
            commit.parents.first().map(|parent| repository.snapshot(parent)).transpose()?;
        if !before.as_ref().map_or(Ok(false), is_as_now)? {
            editor = Some(commit);
            break;
        }
    }
    // With no such commit, the edit was undone, or was dropped from the branch.
    let commit = editor.map_or_else(|| repository.commit(head), Ok)?;
    Ok(match commit.trailer("Shepherd") {
        Some(_) => "shepherd".to_owned(),
        None if subject.trust == Trust::WorkingTree && change.merge_base.as_ref() == Some(head) => {
            USER.to_owned()
        }
        None => commit.author,
    })
}
