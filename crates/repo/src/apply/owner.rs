//! Keeps files their owner's. Each is replaced by a new one, which would belong to whoever runs us.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::RepoPath;
use crate::index::inspect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Owner {
    user: u32,
    group: u32,
}

impl Owner {
    pub(super) fn from(found: &Metadata) -> Self {
        Self { user: found.uid(), group: found.gid() }
    }

    /// Of the file or link at `path`, if there is one.
    pub(super) fn of(root: &Path, path: &RepoPath) -> Option<Self> {
        inspect(root, path).ok()?.filter(|found| !found.is_dir()).as_ref().map(Self::from)
    }

    /// For something new at `path`: its folder's, if root is working in another user's folder.
    pub(super) fn inherited(path: &Path) -> Option<Self> {
        let owner = Self::from(&path.parent()?.metadata().ok()?);
        (rustix::process::geteuid().is_root() && owner.user != 0).then_some(owner)
    }

    /// Only root may give a file away, and some file systems have no owners, so this may do less.
    pub(super) fn claim(self, path: &Path) {
        let _ = lchown(path, Some(self.user), Some(self.group))
            .or_else(|_| lchown(path, None, Some(self.group)));
    }
}
