//! Files that a check leaves in the working tree and git does not ignore. Taken as part of the
//! change, they would make a review stale as soon as it ended.
//!
//! What a check writes cannot be told from what the user saves meanwhile. So source code is never
//! litter, and a file stops being litter once it is edited or staged, or the checks leave it alone.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use shepherd_repo::{Change, FileChange, FileStatus, ObjectId, RepoPath, Unread, UnreadReason};

use super::{Store, named};
use crate::inspect::paths::is_source;
use crate::swarm::size_limit;
use crate::{Result, Run};

/// Some file systems keep times no finer than this.
const TIMESTAMP_STEP: Duration = Duration::from_secs(1);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Litter {
    blobs: BTreeMap<RepoPath, ObjectId>,
}

/// Remembers the litter that is not in `change` and was written after the checks `began`.
pub(crate) fn record_litter(run: &Run, change: &Change, began: SystemTime) -> Result<()> {
    let since = run.repository.changed_since(&change.head, &size_limit(&run.team.policy))?;
    let is_recent = |file: &FileChange| {
        let on_disk = run.repository.root().join(&file.path).symlink_metadata();
        on_disk.and_then(|it| it.modified()).is_ok_and(|time| time >= began - TIMESTAMP_STEP)
    };
    let litter = since.files.iter().filter(|file| may_be_litter(file, &since) && is_recent(file));
    let blobs = litter.filter_map(|file| Some((file.path.clone(), file.new_id.clone()?)));
    let found = Litter { blobs: blobs.collect() };
    let store = Store::open(&run.folders.state, &run.repository)?;
    if store.litter()? != found {
        store.save_litter(&found)?;
    }
    if !found.blobs.is_empty() {
        run.recorder.note(format!(
            "{}: left by a check, and not reviewed until edited or staged; add such files to .gitignore",
            named(found.blobs.keys())
        ));
    }
    Ok(())
}

fn may_be_litter(file: &FileChange, change: &Change) -> bool {
    file.status == FileStatus::Added
        && change.untracked.contains(&file.path)
        && !is_source(&file.path)
}

impl Litter {
    /// Moves the files that are still as a check left them from the change to its `unread`.
    pub(super) fn take_out_of(&self, mut change: Change) -> Result<Change> {
        let (litter, files): (Vec<_>, Vec<_>) =
            std::mem::take(&mut change.files).into_iter().partition(|file| {
                self.blobs.get(&file.path) == file.new_id.as_ref() && may_be_litter(file, &change)
            });
        let head = change.head.with_paths_from(&change.base, litter.iter().map(|it| &it.path))?;
        let unread = |file: FileChange| Unread { path: file.path, reason: UnreadReason::Litter };
        change.unread.extend(litter.into_iter().map(unread));
        Ok(Change { head, files, ..change })
    }
}
