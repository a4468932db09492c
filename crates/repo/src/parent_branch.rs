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
        if remote == "." {
            // Commits that the local branch has not pushed would leave with this one, unread.
            let parent = match &default.remote {
                Some(remote) => self.remote_branch(remote, name)?,
                None => (self.find_commit(&format!("refs/heads/{name}"))?)
                    .map(|commit| ParentBranch { name: name.to_owned(), commit }),
            };
            return Ok(parent.filter(|_| name != own));
        }
        // The user's own copy holds their work, which must not drop out of the change once pushed.
        let is_default = Some(remote) == default.remote.as_deref() && name == default.name;
        let is_own_copy =
            || Ok::<_, crate::Error>(name == own || self.was_pushed(&own, remote, name)?);
        if is_default || (!(name == default.name && remote == UPSTREAM) && is_own_copy()?) {
            return Ok(None);
        }
        self.remote_branch(remote, name)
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

    /// Whether `own` was pushed to that remote branch, or the reflogs cannot say that it was not.
    fn was_pushed(&self, own: &str, remote: &str, name: &str) -> Result<bool> {
        let reflog = |name: String| {
            let call =
                self.call("log").args(["--walk-reflogs", "--no-show-signature", "--format=%H %gs"]);
            Ok::<_, crate::Error>(call.arg(name).arg("--").finish()?.output.stdout)
        };
        let pushes = reflog(format!("refs/remotes/{remote}/{name}"))?;
        let mut pushed = pushes.lines().filter_map(|line| line.strip_suffix(b" update by push"));
        let moves = reflog(format!("refs/heads/{own}"))?;
        // The commit that it was cut from may be one that the user pushed there earlier.
        let cuts = [format!("from {remote}/{name}"), format!("from refs/remotes/{remote}/{name}")];
        let is_cut = |why: &[u8]| {
            why.starts_with(b" branch: ") && cuts.iter().any(|it| why.ends_with_str(it))
        };
        let is_own = |commit: &[u8]| {
            let mut reasons = moves.lines().filter_map(|line| line.strip_prefix(commit));
            reasons.next_back().is_some_and(|why| !is_cut(why))
        };
        Ok(moves.is_empty() || pushed.any(is_own))
    }

    fn branch_in_rebase(&self) -> Option<String> {
        let read = |folder| fs::read_to_string(self.git_dir().join(folder).join("head-name")).ok();
        let name = ["rebase-merge", "rebase-apply"].into_iter().find_map(read)?;
        Some(name.trim().strip_prefix("refs/heads/")?.to_owned())
    }
}
