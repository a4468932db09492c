//! Remembers folders, so that one that was emptied and removed comes back as it was.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::owner::Owner;
use crate::error::At;
use crate::index::inspect;
use crate::{RepoPath, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Folder {
    pub(super) path: RepoPath,
    /// It was not there, and takes after the folder that a file moved out of.
    pub(super) is_new: bool,
    permissions: u32,
    owner: Owner,
    attributes: Option<Attributes>,
}

impl Folder {
    fn read(root: &Path, path: RepoPath) -> Option<Self> {
        let found = inspect(root, &path).ok()?.filter(|found| found.is_dir())?;
        let (permissions, owner) = (found.permissions().mode() & 0o7777, Owner::from(&found));
        let attributes = Attributes::read(&root.join(&path));
        Some(Self { path, is_new: false, permissions, owner, attributes })
    }

    /// The folders above `file`. One that is not there yet is like the one as far above `source`.
    pub(super) fn above(root: &Path, file: &RepoPath, source: &RepoPath) -> Vec<Self> {
        let mut sources = source.ancestors();
        let folders = file.ancestors().filter_map(|path| {
            let source = sources.next();
            Self::read(root, path.clone())
                .or_else(|| Some(Self { path, is_new: true, ..Self::read(root, source?)? }))
        });
        folders.collect()
    }

    /// Makes each missing folder from the top down to `path`, as the first of `known` for it says.
    pub(super) fn make(root: &Path, path: &RepoPath, known: &[&Self]) -> Result<()> {
        let folder = root.join(path);
        if folder.is_dir() {
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| Self::make(root, &parent, known))?;
        let Some(known) = known.iter().find(|known| known.path == *path) else {
            fs::create_dir_all(&folder).at(&folder)?;
            Owner::inherited(&folder).inspect(|owner| owner.claim(&folder));
            return Ok(());
        };
        DirBuilder::new().recursive(true).mode(known.permissions).create(&folder).at(&folder)?;
        known.owner.claim(&folder);
        known.attributes.iter().for_each(|attributes| attributes.write(&folder));
        fs::set_permissions(&folder, Permissions::from_mode(known.permissions)).at(&folder)
    }
}
