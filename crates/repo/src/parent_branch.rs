//! Finds the branch that the user's work was cut from, where that is not the default branch.

use std::fs;

use bstr::ByteSlice;

use crate::{DefaultBranch, ObjectId, Repository, Result};

/// The usual name for the remote that a fork was made from.
const UPSTREAM: &str = "upstream";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParentBranch {
    /// Such as `upstream/main` or `develop`.
    pub name: String,
    pub commit: ObjectId,
}

impl Repository {
    /// The branch that HEAD's branch tracks, or in a fork that lags, the original's default branch.
    /// `None` unless that leaves less in the change than `default` does. No network is used.
    pub fn parent_branch(&self, default: &DefaultBranch) -> Result<Option<ParentBranch>> {
        let Some(default_tip) = &default.commit else { return Ok(None) };
        let parent = match self.tracked_branch(default)? {
            Some(tracked) => Some(tracked),
            None => self.original_of_fork(default, default_tip)?,
        };
        let Some(parent) = parent.filter(|it| it.commit != *default_tip) else { return Ok(None) };
        let Some(head) = self.head()? else { return Ok(None) };
        let Ok(fork_point) = self.merge_base(&parent.commit, &head) else { return Ok(None) };
        Ok((!self.is_ancestor(&fork_point, default_tip)?).then_some(parent))
    }

    fn tracked_branch(&self, default: &DefaultBranch) -> Result<Option<ParentBranch>> {
        if self.config.named("branch", "merge").next().is_none() {
            return Ok(None);
        }
        let Some(own) = self.current_branch()?.or_else(|| self.branch_in_rebase()) else {
            return Ok(None);
        };
        let setting = |key| self.config.text(&format!("branch.{own}.{key}"));
        let name = setting("merge").and_then(|name| name.strip_prefix("refs/heads/"));
        let Some((remote, name)) = setting("remote").zip(name) else { return Ok(None) };
        let is_default = |remote: &str, name: &str| {
            Some(remote) == default.remote.as_deref() && name == default.name
        };
        if is_default(remote, name) || (remote == "." && name == own) {
            return Ok(None);
        }
        match (remote, &default.remote) {
            // Commits that the local branch has not pushed would leave with this one, unread.
            (".", Some(remote)) => return self.remote_branch(remote, name),
            (".", None) => {
                let commit = self.find_commit(&format!("refs/heads/{name}"))?;
                return Ok(commit.map(|commit| ParentBranch { name: name.to_owned(), commit }));
            }
            (UPSTREAM, _) if name == default.name => return self.remote_branch(remote, name),
            _ => {}
        }
        // The user's own copy holds their work, which must not drop out of the change once pushed.
        // `git push -u` has the branch track that copy, and only the reflog then knows its parent.
        let moves = self.reflog(&format!("refs/heads/{own}"))?;
        let cut = moves.lines().next_back().and_then(cut_from);
        let is_own = |name: &str| {
            name == own || moves.contains_str(format!(" Branch: renamed refs/heads/{name} to "))
        };
        for (remote, name) in [(remote, name)].into_iter().chain(cut) {
            if !is_own(name)
                && !is_default(remote, name)
                && !self.was_pushed(&moves, remote, name)?
            {
                return self.remote_branch(remote, name);
            }
        }
        Ok(None)
    }

    fn original_of_fork(
        &self,
        default: &DefaultBranch,
        tip: &ObjectId,
    ) -> Result<Option<ParentBranch>> {
        if self.config.get(&format!("remote.{UPSTREAM}.url")).is_none() {
            return Ok(None);
        }
        match self.remote_branch(UPSTREAM, &default.name)? {
            // A fork with commits of its own is a project of its own, and a merge into it is work.
            Some(original) if self.is_ancestor(tip, &original.commit)? => Ok(Some(original)),
            _ => Ok(None),
        }
    }

    fn remote_branch(&self, remote: &str, name: &str) -> Result<Option<ParentBranch>> {
        let name = format!("{remote}/{name}");
        let commit = self.find_commit(&format!("refs/remotes/{name}"))?;
        Ok(commit.map(|commit| ParentBranch { name, commit }))
    }

    /// Whether the branch with the reflog `moves` was pushed to that remote branch, or the reflogs
    /// cannot say that it was not.
    fn was_pushed(&self, moves: &[u8], remote: &str, name: &str) -> Result<bool> {
        let pushes = self.reflog(&format!("refs/remotes/{remote}/{name}"))?;
        let mut pushed = pushes.lines().filter_map(|line| line.strip_suffix(b" update by push"));
        // The commit that it was cut from may be one that the user pushed there earlier.
        let is_own = |commit: &[u8]| {
            let first = moves.lines().rfind(|line| line.starts_with(commit));
            first.is_some_and(|line| cut_from(line) != Some((remote, name)))
        };
        Ok(moves.is_empty() || pushed.any(is_own))
    }

    /// A commit and a reason on each line, newest first.
    fn reflog(&self, name: &str) -> Result<Vec<u8>> {
        let options = ["--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"];
        Ok(self.call("log").args(options).finish()?.output.stdout)
    }

    fn branch_in_rebase(&self) -> Option<String> {
        let read = |folder| fs::read_to_string(self.git_dir().join(folder).join("head-name")).ok();
        let name = ["rebase-merge", "rebase-apply"].into_iter().find_map(read)?;
        Some(name.trim().strip_prefix("refs/heads/")?.to_owned())
    }
}

/// The remote and branch that a reflog's line says a branch was made from.
fn cut_from(line: &[u8]) -> Option<(&str, &str)> {
    let (_, start) = line.to_str().ok()?.split_once(" branch: Created from ")?;
    start.strip_prefix("refs/remotes/").unwrap_or(start).split_once('/')
}
