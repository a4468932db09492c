//! Where a fix was written, and whether the user is still there.
//!
//! The files cannot say: a fix that restores the base's line leaves them just as the base has them.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{ObjectId, Position, Repository, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    /// `None` on a detached HEAD.
    branch: Option<String>,
    /// `None` before the first commit.
    head: Option<ObjectId>,
    /// The branches that were at that commit, and so were not made to carry the fix.
    beside: Vec<String>,
}

impl Origin {
    pub(super) fn position(&self) -> Option<Position> {
        let branch = self.branch.clone().map(Position::Branch);
        branch.or_else(|| self.head.clone().map(Position::Detached))
    }
}

/// What is checked out now.
pub(super) struct Checkout<'a> {
    repository: &'a Repository,
    branch: Option<String>,
    head: Option<ObjectId>,
    tips: BTreeMap<String, ObjectId>,
    /// The branch's earlier names and commits, as far as its reflog goes.
    past_names: Vec<String>,
    past_heads: Vec<ObjectId>,
}

impl<'a> Checkout<'a> {
    pub(super) fn read(repository: &'a Repository) -> Result<Self> {
        let (branch, head) = (repository.current_branch()?, repository.head()?);
        let (mut past_names, mut past_heads) = (Vec::new(), Vec::new());
        if let (Some(branch), Some(_)) = (&branch, &head) {
            let call = repository.call("log");
            let call = call.args(["--walk-reflogs", "--no-show-signature", "--format=%H %gs"]);
            let log = call.arg(format!("refs/heads/{branch}")).arg("--").run()?;
            for (id, message) in log.to_str_lossy().lines().filter_map(|it| it.split_once(' ')) {
                past_heads.extend(ObjectId::parse(id));
                // Git does not translate this.
                let renamed = message.strip_prefix("Branch: renamed refs/heads/");
                past_names.extend(renamed.and_then(|it| it.split(' ').next()).map(str::to_owned));
            }
        }
        let tips = repository.branch_tips()?;
        Ok(Self { repository, branch, head, tips, past_names, past_heads })
    }

    pub(super) fn origin(repository: &Repository) -> Result<Origin> {
        let (branch, head) = (repository.current_branch()?, repository.head()?);
        let beside = repository.branch_tips()?.into_iter();
        let beside = beside.filter(|(_, tip)| Some(tip) == head.as_ref()).map(|(name, _)| name);
        Ok(Origin { branch, beside: beside.collect(), head })
    }

    /// Whether this is the line of work that a fix from `origin` was written to.
    pub(super) fn continues(&self, origin: &Origin) -> bool {
        let is_renamed = origin.branch.as_ref().is_some_and(|it| self.past_names.contains(it));
        if origin.branch == self.branch || is_renamed {
            // A name can be used again for other work.
            return origin.head.as_ref().is_none_or(|then| self.has_been_at(then));
        }
        // As after `git switch -c`: nothing was committed, so the working files came along.
        let left_at = origin.branch.as_ref().and_then(|name| self.tips.get(name));
        self.head == origin.head
            && left_at.is_none_or(|tip| Some(tip) == origin.head.as_ref())
            && self.branch.as_ref().is_none_or(|name| !origin.beside.contains(name))
    }

    fn has_been_at(&self, commit: &ObjectId) -> bool {
        // Git fails on a commit that it has pruned, which is no ancestor.
        let descends = |head| self.repository.is_ancestor(commit, head).unwrap_or(false);
        self.past_heads.contains(commit) || self.head.as_ref().is_some_and(descends)
    }
}
