//! An unchanging set of files.

use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::object::Version;
use crate::store::{LARGEST_OBJECT, Store};
use crate::{Mode, ObjectId, RepoPath, Result};

/// As many symbolic links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// The files of a commit or of a captured working tree. Clones are cheap, and equal snapshots hold equal files.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) store: Arc<Store>,
    tree: ObjectId,
}

/// One file, link, submodule or folder of a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: RepoPath,
    pub mode: Mode,
    pub id: ObjectId,
}

impl Snapshot {
    pub(crate) fn of(store: &Arc<Store>, commit_or_tree: &ObjectId) -> Result<Self> {
        Ok(Self::of_tree(store, store.tree(commit_or_tree)?.0))
    }

    pub(crate) fn of_tree(store: &Arc<Store>, tree: ObjectId) -> Self {
        Self { store: Arc::clone(store), tree }
    }

    /// The id of the git tree, which depends on the files alone.
    pub fn tree(&self) -> &ObjectId {
        &self.tree
    }

    /// Every file, link and submodule, in order of path.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        // Folders are read once, and most of them are shared between a run's snapshots.
        let (mut entries, mut ahead) = (Vec::new(), vec![(Vec::new(), self.tree.clone())]);
        while let Some((folder, tree)) = ahead.pop() {
            for (name, (mode, id)) in self.store.tree(&tree)?.1.iter() {
                let (mut path, mode, id) = ([&folder, &name[..]].concat(), *mode, id.clone());
                if mode == Mode::Directory {
                    path.push(b'/');
                    ahead.push((path, id));
                } else {
                    entries.push(Entry { path: RepoPath::from_bytes(&path)?, mode, id });
                }
            }
        }
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// The names in `folder`, which links may lead to, in order. `None` is the root.
    pub fn children(&self, folder: Option<&RepoPath>) -> Result<Vec<RepoPath>> {
        let tree = match folder.map(|folder| self.resolve(folder)).transpose()? {
            None => self.tree.clone(),
            Some(Some(Entry { mode: Mode::Directory, id, .. })) => id,
            Some(_) => return Ok(Vec::new()),
        };
        let above = folder.map(|folder| [folder.as_bytes(), b"/"].concat()).unwrap_or_default();
        let names = self.store.tree(&tree)?.1;
        let paths = names.keys().map(|name| RepoPath::from_bytes(&[&above, &name[..]].concat()));
        let mut paths = paths.collect::<Result<Vec<_>, _>>()?;
        paths.sort_unstable();
        Ok(paths)
    }

    /// What is at `path`, following no link. Only the folders on the way are read.
    pub fn entry(&self, path: &RepoPath) -> Result<Option<Entry>> {
        let mut found = (Mode::Directory, self.tree.clone());
        for name in path.components() {
            let (Mode::Directory, tree) = &found else { return Ok(None) };
            let Some(child) = self.store.tree(tree)?.1.get(name).cloned() else { return Ok(None) };
            found = child;
        }
        Ok(Some(Entry { path: path.clone(), mode: found.0, id: found.1 }))
    }

    /// The file, link or submodule at `path`. A folder counts as nothing.
    pub(crate) fn version(&self, path: &RepoPath) -> Result<Version> {
        let entry = self.entry(path)?.filter(|entry| entry.mode != Mode::Directory);
        Ok(entry.map(|entry| (entry.mode, entry.id)))
    }

    /// What `path` leads to through links, under its real path. A link that leaves the snapshot leads nowhere.
    pub fn resolve(&self, path: &RepoPath) -> Result<Option<Entry>> {
        let mut ahead: Vec<Vec<u8>> = path.components().rev().map(<[u8]>::to_vec).collect();
        let mut behind: Vec<Vec<u8>> = Vec::new();
        let mut links = 0;
        let joined = |parts: &[Vec<u8>]| {
            RepoPath::from_bytes(&parts.join(&b'/')).map_or(Ok(None), |path| self.entry(&path))
        };
        while let Some(name) = ahead.pop() {
            match name.as_slice() {
                b"" | b"." => continue,
                b".." if behind.pop().is_some() => continue,
                _ => behind.push(name),
            }
            let Some(entry) = joined(&behind)? else { return Ok(None) };
            if entry.mode == Mode::Symlink {
                let target = self.blob(&entry.id)?;
                links += 1;
                if links > MOST_LINKS || target.starts_with(b"/") || target.len() > 4096 {
                    return Ok(None);
                }
                behind.pop();
                ahead.extend(target.rsplit_str("/").map(<[u8]>::to_vec));
            }
        }
        joined(&behind)
    }

    /// The content of the file at `path`, or `None` if no file is there.
    ///
    /// A link is not followed, and reads as its target's name; see [`Snapshot::resolve`].
    /// A file over 64 MiB is [`Error::TooLarge`].
    pub fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(path)?.filter(Entry::has_content);
        entry.map(|entry| self.blob(&entry.id)).transpose()
    }

    /// The content of a file by its id.
    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        Ok(self.store.read(id, "blob", LARGEST_OBJECT)?.content)
    }
}

impl Entry {
    /// Whether `id` names a blob: this is a file or a link.
    pub fn has_content(&self) -> bool {
        self.mode.is_file() || self.mode == Mode::Symlink
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

impl Eq for Snapshot {}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Snapshot({})", self.tree)
    }
}
