//! A change in a form that outlives the process and the clone that made it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::bytes::Bytes;
use crate::diff::ensure_is_patch;
use crate::index::{Index, Staging};
use crate::merge::merge;
use crate::object::Version;
use crate::{Change, Error, Merged, RepoPath, Result, Snapshot};

const FORMAT: u32 = 1;
/// What `git apply` says when it gives up because of the patch itself.
const DAMAGE: [&str; 3] = ["corrupt", "valid patches", "invalid path"];

/// About as large as its diff, and not masked.
///
/// One that was read from outside can change any file, so judge what it yields, not what it claims.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    version: u32,
    /// Each path that it touches, as it was.
    before: BTreeMap<RepoPath, Version>,
    diff: Bytes,
}

impl Change {
    pub fn to_patch(&self) -> Result<Patch> {
        let diff = (self.head.store.call("diff-tree"))
            .args(["-r", "--patch", "--binary", "--full-index", "--find-renames"])
            .args([self.base.tree().as_str(), self.head.tree().as_str()])
            .run()?;
        ensure_is_patch(&diff)?;
        if diff.is_empty() != self.files.is_empty() {
            return Err(Error::Malformed("a diff"));
        }
        let paths = self.files.iter().flat_map(|file| file.paths());
        let before = paths.map(|path| Ok((path.clone(), self.base.version(path)?)));
        Ok(Patch { version: FORMAT, before: before.collect::<Result<_>>()?, diff: Bytes(diff) })
    }
}

impl Patch {
    /// The diff as it was made.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.diff.0).into_owned()
    }

    /// Makes the change to `target`. If it was made already, the result is `target` itself.
    pub fn apply_to(&self, target: &Snapshot) -> Result<Merged> {
        if self.version != FORMAT {
            return Err(Error::UnreadablePatch);
        }
        if self.before.is_empty() {
            return Ok(Merged::Clean(target.clone()));
        }
        let mut moved = Vec::new();
        for (path, version) in &self.before {
            if target.version(path)? != *version {
                moved.push(path.clone());
            }
        }
        let old_ids = || self.before.values().flatten().map(|(_, id)| id);
        if target.store.lender.is_partial {
            // The remote has only what was pushed, and the rest is dealt with below.
            let _ = target.store.download(old_ids());
        }
        if target.store.missing(old_ids())?.is_empty() {
            let base = target.with_versions(self.before.clone())?;
            let head = self.by_context(&base, &[])?.ok_or(Error::UnreadablePatch)?;
            return merge(&base, target, &head);
        }

        // The files that it was made for were never committed, and have been edited since.
        // Git pins a hunk at either end of a file to that end, unless given the second option.
        for options in [&[][..], &["--unidiff-zero"]] {
            let forward = self.by_context(target, options)?;
            let is_applied =
                self.by_context(target, &[options, &["--reverse"]].concat())?.is_some();
            match (forward, is_applied) {
                (Some(patched), false) => return Ok(Merged::Clean(patched)),
                (None, true) => return Ok(Merged::Clean(target.clone())),
                // If it fits both ways, there is no telling which of two like places was meant.
                (Some(_), true) => break,
                (None, false) => {}
            }
        }
        Ok(Merged::Conflicts(moved))
    }

    /// Applies each hunk where its lines and their context are found.
    fn by_context(&self, target: &Snapshot, options: &[&str]) -> Result<Option<Snapshot>> {
        let index = Index::holding(target)?;
        let call = index.call("apply").args(["--cached", "--whitespace=nowarn"]).args(options);
        let fits = match call.input(self.diff.0.as_slice()).ask() {
            Err(Error::Git { message, .. }) if DAMAGE.iter().any(|sign| message.contains(sign)) => {
                return Err(Error::UnreadablePatch);
            }
            Err(Error::Git { message, .. }) if message.contains("both a file and") => false,
            answer => answer?.is_some(),
        };
        fits.then(|| index.stage(&Staging::default())).transpose()
    }
}
