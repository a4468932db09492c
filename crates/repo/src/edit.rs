//! Derives one snapshot from another.

use std::collections::BTreeMap;

use crate::index::{Index, Staging};
use crate::object::Version;
use crate::{Mode, RepoPath, Result, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Makes a regular file with this content. An executable stays executable.
    Write(RepoPath, Vec<u8>),
    Remove(RepoPath),
}

impl Snapshot {
    /// This snapshot after `edits`. Of two edits to one path, the later wins.
    pub fn edited(&self, edits: impl IntoIterator<Item = Edit>) -> Result<Self> {
        let versions = edits.into_iter().map(|edit| match edit {
            Edit::Write(path, content) => {
                let mode = self.version(&path)?.map(|(mode, _)| mode).filter(|mode| mode.is_file());
                Ok((path, Some((mode.unwrap_or(Mode::File), self.store.write_blob(&content)?))))
            }
            Edit::Remove(path) => Ok((path, None)),
        });
        self.with_versions(versions.collect::<Result<_>>()?)
    }

    /// This snapshot with each of `paths` as `other` has it, or removed if `other` has no such file.
    pub fn with_paths_from<'a>(
        &self,
        other: &Self,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Self> {
        let versions = paths.into_iter().map(|path| Ok((path.clone(), other.version(path)?)));
        self.with_versions(versions.collect::<Result<_>>()?)
    }

    /// A new file displaces a folder of its name, or a file where one of its own folders must be.
    pub(crate) fn with_versions(&self, versions: BTreeMap<RepoPath, Version>) -> Result<Self> {
        if versions.is_empty() {
            return Ok(self.clone());
        }
        Index::holding(self)?
            .stage(&Staging { set: versions.into_iter().collect(), ..Staging::default() })
    }
}
