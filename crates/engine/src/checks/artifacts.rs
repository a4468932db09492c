//! Files that a check leaves in the working tree and git does not ignore. Taken as part of the
//! change, they would make a review stale as soon as it ended.
//!
//! What a check writes cannot be told from what the user saves meanwhile. So a text file is an
//! artifact only once the checks have written it in a scratch tree too, and source code never is.
//! A file stops being one once it is edited or staged, or the checks leave it alone.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use shepherd_code::paths::is_source;
use shepherd_repo::{
    Change, FileChange, FileKind, FileStatus, ObjectId, RepoPath, Unread, UnreadReason,
};
use shepherd_text::{Digest, some_of};

use crate::base::{Result, stored};
use crate::run::{Run, size_limit};

/// Some file systems keep times no finer than this.
const TIMESTAMP_STEP: Duration = Duration::from_secs(1);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckArtifacts {
    blobs: BTreeMap<RepoPath, ObjectId>,
}

/// Remembers the artifacts that are not in `change` and were written after the checks `began`.
/// Unless `all_ran`, one that was left alone may be from a check that did not run, and so stays.
/// `written_apart` gives those of some paths that the checks also write in a scratch tree.
pub(crate) fn record(
    run: &Run,
    change: &Change,
    (began, all_ran): (SystemTime, bool),
    written_apart: impl FnOnce(Vec<RepoPath>) -> Vec<RepoPath>,
) -> Result<()> {
    let known = CheckArtifacts::load(run)?;
    let stays = |file: &FileChange| !all_ran && known.blobs.get(&file.path) == file.new_id.as_ref();
    let since = run.repository.changed_since(&change.head, &size_limit(&run.team))?;
    let is_recent = |file: &FileChange| {
        let on_disk = run.repository.root().join(&file.path).symlink_metadata();
        on_disk.and_then(|it| it.modified()).is_ok_and(|time| time >= began - TIMESTAMP_STEP)
    };
    let artifacts = since
        .files
        .iter()
        .filter(|file| may_be_artifact(file, &since) && (is_recent(file) || stays(file)));
    let is_in_doubt =
        |file: &FileChange| file.kind != FileKind::Binary && !known.blobs.contains_key(&file.path);
    let in_doubt: Vec<_> =
        artifacts.clone().filter(|it| is_in_doubt(it)).map(|it| it.path.clone()).collect();
    let confirmed = if in_doubt.is_empty() { in_doubt } else { written_apart(in_doubt) };
    let artifacts = artifacts.filter(|file| !is_in_doubt(file) || confirmed.contains(&file.path));
    let blobs = artifacts.filter_map(|file| Some((file.path.clone(), file.new_id.clone()?)));
    let found = CheckArtifacts { blobs: blobs.collect() };
    if known != found {
        stored::write(&file_for(run), &found)?;
    }
    if !found.blobs.is_empty() {
        run.recorder.note(format!(
            "{}: left by a check, and not reviewed until edited or staged; add such files to .gitignore",
            some_of(&Vec::from_iter(found.blobs.keys().map(ToString::to_string)))
        ));
    }
    Ok(())
}

fn may_be_artifact(file: &FileChange, change: &Change) -> bool {
    file.status == FileStatus::Added
        && change.untracked.contains(&file.path)
        && !is_source(&file.path)
}

fn file_for(run: &Run) -> PathBuf {
    let tree = Digest::of([run.repository.root().as_os_str().as_encoded_bytes()]);
    run.folders.reviews(&run.repository).join(format!("litter/{tree}.json"))
}

impl CheckArtifacts {
    pub(crate) fn load(run: &Run) -> Result<Self> {
        Ok(stored::read(&file_for(run))?.unwrap_or_default())
    }

    /// Moves the files that are still as a check left them from the change to its `unread`.
    pub(crate) fn take_out_of(&self, mut change: Change) -> Result<Change> {
        let (artifacts, files): (Vec<_>, Vec<_>) =
            std::mem::take(&mut change.files).into_iter().partition(|file| {
                self.blobs.get(&file.path) == file.new_id.as_ref() && may_be_artifact(file, &change)
            });
        let head =
            change.head.with_paths_from(&change.base, artifacts.iter().map(|it| &it.path))?;
        let unread =
            |file: FileChange| Unread { path: file.path, reason: UnreadReason::CheckArtifact };
        change.unread.extend(artifacts.into_iter().map(unread));
        Ok(Change { head, files, ..change })
    }
}
