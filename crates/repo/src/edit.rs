//! Derives one snapshot from another.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use crate::object::Version;
use crate::store::Folder;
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
        // By path, so that a folder sorts before those in it. The root has none.
        let mut open = BTreeMap::from([(None, self.folder(None)?)]);
        let mut displaced = BTreeSet::new();
        for (path, version) in versions {
            if version.is_none() && self.version(&path)?.is_none() {
                continue;
            }
            for above in path.ancestors() {
                if version.is_some() {
                    displaced.remove(&above);
                }
                if let Entry::Vacant(slot) = open.entry(Some(above)) {
                    let folder = self.folder(slot.key().as_ref())?;
                    slot.insert(folder);
                }
            }
            let siblings = open.entry(path.parent()).or_default();
            match version {
                Some(version) => {
                    siblings.insert(name_of(&path), version);
                    displaced.insert(path);
                }
                None => drop(siblings.remove(&name_of(&path))),
            }
        }
        let mut tree = self.tree().clone();
        while let Some((path, folder)) = open.pop_last() {
            let is_empty = folder.is_empty();
            tree = self.store.write_tree(folder)?;
            let Some(path) = path.filter(|path| !displaced.contains(path)) else { continue };
            let siblings = open.entry(path.parent()).or_default();
            match is_empty {
                true => siblings.remove(&name_of(&path)),
                false => siblings.insert(name_of(&path), (Mode::Directory, tree.clone())),
            };
        }
        Ok(Self::of_tree(&self.store, tree))
    }

    /// What the folder at `path` holds, which is nothing if there is none.
    fn folder(&self, path: Option<&RepoPath>) -> Result<Folder> {
        let tree = match path {
            Some(path) => self.entry(path)?.filter(|it| it.mode == Mode::Directory).map(|it| it.id),
            None => Some(self.tree().clone()),
        };
        tree.map_or(Ok(Folder::new()), |tree| Ok(Folder::clone(&self.store.tree(&tree)?.1)))
    }
}

fn name_of(path: &RepoPath) -> Box<[u8]> {
    path.components().next_back().unwrap_or_default().into()
}
