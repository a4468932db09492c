//! What one tool call changed.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use shepherd_agent::FileDiff;
use shepherd_model::Cancel;
use shepherd_repo::{Change, FileChange, FileStatus, RepoPath, Repository, Snapshot};

use crate::failure::Failure;

/// Files are stamped by a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(super) const EDITED_SINCE: &str = "it has been edited since";

/// The end of a call.
pub(super) struct Ended {
    pub time: SystemTime,
    /// Those that the tool itself reported.
    pub edits: Vec<FileDiff>,
    pub cancel: Cancel,
}

impl Ended {
    /// A stopped turn gives the keyboard back before its capture is done.
    fn predates(&self, file: &Metadata) -> bool {
        self.cancel.is_cancelled() && file.modified().is_ok_and(|at| at > self.time)
    }
}

pub(super) struct Before {
    repository: Repository,
    files: Snapshot,
    time: SystemTime,
}

#[derive(Clone)]
pub(super) struct Step {
    pub before: Snapshot,
    pub after: Snapshot,
    pub paths: Vec<RepoPath>,
    /// What it changed, or may have, that cannot be taken back; and why.
    pub beyond_reach: Vec<(String, &'static str)>,
}

impl Before {
    pub(super) fn capture(repository: &Repository) -> Result<Self, Failure> {
        let time = SystemTime::now() - CLOCK_TICK;
        Ok(Self { files: repository.working_snapshot()?.0, repository: repository.clone(), time })
    }

    /// `None` if nothing changed.
    pub(super) fn finish(self, ended: &Ended) -> Result<Option<Step>, Failure> {
        let after = self.repository.working_snapshot()?.0;
        let change = Change::between(&self.files, &after)?;
        let changed = || change.files.iter().flat_map(FileChange::paths);
        let rules_changed = changed().any(|path| path.file_name() == ".gitignore");
        let is_older = |file: &Metadata| file.created().map_or(rules_changed, |at| at < self.time);

        // A file also enters a snapshot when git stops ignoring it, and leaves when git starts to.
        let (mut paths, mut beyond_reach) = (Vec::new(), Vec::new());
        for file in &change.files {
            let on_disk = self.repository.root().join(file.path.as_path()).symlink_metadata();
            match (file.status, on_disk) {
                (FileStatus::Deleted, Ok(found)) if !found.is_dir() => {}
                (_, Ok(found)) if found.is_file() && ended.predates(&found) => {
                    beyond_reach.push((file.path.to_string(), EDITED_SINCE));
                }
                (FileStatus::Added, Ok(found)) if is_older(&found) => {
                    beyond_reach.push((
                        file.path.to_string(),
                        "it is older than the turn, which did not make it",
                    ));
                }
                _ => paths.extend(file.paths().cloned()),
            }
        }
        let is_captured = |edit: &&FileDiff| {
            changed().any(|path| path.as_path().file_name() == Path::new(&edit.path).file_name())
        };
        let unseen = ended.edits.iter().filter(|edit| !is_captured(edit));
        beyond_reach
            .extend(unseen.map(|edit| {
                (edit.path.clone(), "git ignores it, or it is outside the repository")
            }));
        let is_change = !paths.is_empty() || !beyond_reach.is_empty();
        Ok(is_change.then_some(Step { before: self.files, after, paths, beyond_reach }))
    }
}
