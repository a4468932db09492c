//! What is staged, unstaged and untracked.

use crate::capture::staged_snapshot;
use crate::{Change, FileStatus, ObjectId, RepoPath, Repository, Result};

/// What `git status`, `git diff --staged` and `git diff` would show.
#[derive(Clone, Debug)]
pub struct Status {
    /// `None` when HEAD is detached.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub head: Option<ObjectId>,
    /// From HEAD to the index. A file in conflict counts as our side of it.
    pub staged: Change,
    /// From the index to the files on disk. Untracked files are here too, as added.
    pub unstaged: Change,
    pub conflicted: Vec<RepoPath>,
}

impl Status {
    pub fn untracked(&self) -> impl Iterator<Item = &RepoPath> {
        self.unstaged
            .files
            .iter()
            .filter(|file| file.status == FileStatus::Added)
            .map(|file| &file.path)
    }
}

impl Repository {
    pub fn status(&self) -> Result<Status> {
        let head = self.head()?;
        let (index, survey) = self.surveyed_index()?;
        let conflicted = survey.conflicted.keys().cloned().collect();
        let staged = staged_snapshot(&index, &survey)?;
        let (working, unread) = self.stage_everything(&index, survey)?;
        Ok(Status {
            branch: self.current_branch()?,
            staged: Change::between(&self.snapshot_or_empty(head.as_ref())?, &staged)?,
            unstaged: Change { unread, ..Change::between(&staged, &working)? },
            head,
            conflicted,
        })
    }
}
