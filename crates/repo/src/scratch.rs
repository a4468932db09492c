//! A folder in which other people's programs may do anything, and which is then read back or reset.
//!
//! Files are written and read byte for byte, so no git attribute, filter or setting takes part, and
//! a `.git` in the tree is never read. A file counts as untouched only while its inode and change
//! time are as recorded, which no unprivileged program can forge.
//!
//! ```text
//! live/tree      the snapshot's files, with the kept ones among them
//! live/private   the home and temporary folders of commands
//! kept/          clean copies of dependencies and caches, laid out as live/ is
//! git/           the objects and index of the tree's throw-away repository
//! label          what kept/ was made for; without it, kept/ is incomplete
//! manifest       where each file in live/ came from, and its stamp
//! ```

mod capture;
mod disk;
mod ignore_rules;
mod keep;
mod lineage;
mod manifest;
mod pool;
mod throwaway;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::At;
use crate::{Entry, Error, Mode, RepoPath, Repository, Result, Snapshot};
pub use disk::copy_file;
use disk::{is_opaque, remove_tree, walk};
pub use lineage::Lineage;
use manifest::{Manifest, Stamp};
pub use pool::{Pool, Slot};
pub(crate) use throwaway::History;

const TREE: &str = "tree";
const PRIVATE: &str = "private";

/// The caller sees to it that one process at a time uses a scratch tree, and that commands can
/// write only to [`ScratchTree::root`] and [`ScratchTree::private_folder`].
pub struct ScratchTree {
    repository: Repository,
    folder: PathBuf,
    live: PathBuf,
    kept: PathBuf,
    snapshot: Snapshot,
    /// What the snapshot puts where, by path below `live`.
    sources: HashMap<PathBuf, Source>,
    is_secret: fn(&Path) -> bool,
    manifest: Manifest,
    /// The snapshot as `git/` has it, once that has been asked for.
    history: Option<History>,
}

/// Where something in `live` comes from.
enum Source {
    Folder,
    /// A file or link, and the snapshot that has it: the tree's own, or a submodule's.
    Tracked(Entry, Snapshot),
    Submodule,
    /// In the snapshot, but never written: a secret file, or a link that leads out of the tree.
    Withheld,
    Kept(Stamp),
}

impl Source {
    /// Equal origins mean equal content. Only what is written as a file or link has one.
    fn origin(&self) -> Option<String> {
        match self {
            Self::Tracked(entry, _) => Some(format!("{}:{}", entry.mode.octal(), entry.id)),
            Self::Kept(stamp) => Some(stamp.to_string()),
            Self::Folder | Self::Submodule | Self::Withheld => None,
        }
    }

    fn is_folder(&self) -> bool {
        matches!(self, Self::Folder | Self::Submodule)
    }
}

impl ScratchTree {
    /// Takes up the tree in `folder`, or starts one there. [`ScratchTree::reset`] then fills it.
    pub fn open(
        repository: &Repository,
        folder: &Path,
        snapshot: &Snapshot,
        is_secret: fn(&Path) -> bool,
    ) -> Result<Self> {
        fs::create_dir_all(folder.join("live")).at(folder)?;
        let folder = folder.canonicalize().at(folder)?;
        let mut tree = Self {
            repository: repository.clone(),
            live: folder.join("live"),
            kept: folder.join("kept"),
            manifest: Manifest::load(folder.join("manifest")),
            folder,
            snapshot: snapshot.clone(),
            sources: [TREE, PRIVATE].map(|name| (name.into(), Source::Folder)).into(),
            is_secret,
            history: None,
        };
        tree.add_sources(snapshot, None)?;
        if tree.label().is_none() {
            remove_tree(&tree.kept)?;
        }
        Ok(tree)
    }

    /// Has the next [`ScratchTree::reset`] leave `snapshot`. The tree's repository stays as it is, so
    /// git sees the difference as edits that are not staged.
    pub fn switch_to(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.sources.retain(|path, _| path == Path::new(TREE) || path == Path::new(PRIVATE));
        self.snapshot = snapshot.clone();
        self.add_sources(snapshot, None)
    }

    fn add_sources(&mut self, snapshot: &Snapshot, folder: Option<&RepoPath>) -> Result<()> {
        for mut entry in snapshot.entries()? {
            if let Some(folder) = folder {
                entry.path = folder.join(&entry.path)?;
            }
            self.add_source(entry.clone(), snapshot)?;
            if entry.mode == Mode::Submodule
                && let Some(inner) = self.repository.submodule_snapshot(&entry)
            {
                self.add_sources(&inner, Some(&entry.path))?;
            }
        }
        Ok(())
    }

    fn add_source(&mut self, entry: Entry, snapshot: &Snapshot) -> Result<()> {
        let path = Path::new(TREE).join(&entry.path);
        for folder in path.ancestors().skip(1) {
            match self.sources.get(folder) {
                None => drop(self.sources.insert(folder.to_owned(), Source::Folder)),
                Some(source) if source.is_folder() => break,
                Some(_) => return Err(Error::Malformed("a tree that names one path twice")),
            }
        }
        let source = match entry.mode {
            Mode::Submodule => Source::Submodule,
            _ if self.withholds(&entry, snapshot)? => Source::Withheld,
            _ => Source::Tracked(entry, snapshot.clone()),
        };
        match self.sources.insert(path, source) {
            None => Ok(()),
            Some(_) => Err(Error::Malformed("a tree that names one path twice")),
        }
    }

    fn withholds(&self, entry: &Entry, snapshot: &Snapshot) -> Result<bool> {
        Ok((self.is_secret)(entry.path.as_path())
            || entry.mode == Mode::Symlink && leads_out(&entry.path, &snapshot.blob(&entry.id)?))
    }

    /// Where the snapshot's files are.
    pub fn root(&self) -> PathBuf {
        self.live.join(TREE)
    }

    /// A folder for commands' home and temporary files, which is reset and kept along with the tree.
    pub fn private_folder(&self) -> PathBuf {
        self.live.join(PRIVATE)
    }

    /// Leaves exactly the snapshot and what was kept, except inside the `spared` folders.
    ///
    /// Only what differs is written, so the rest keeps its modification time.
    pub fn reset(&mut self, spared: &[PathBuf]) -> Result<()> {
        let mut kept = HashMap::new();
        walk(&self.kept, |path, found| {
            let Some(source) = self.sources.get(path) else {
                let source =
                    if found.is_dir() { Source::Folder } else { Source::Kept(Stamp::of(found)) };
                kept.insert(path.to_owned(), source);
                return Ok(true);
            };
            Ok(source.is_folder())
        })?;
        let source = |path: &Path| self.sources.get(path).or_else(|| kept.get(path));

        let spared: HashSet<_> = spared.iter().collect();
        let (mut present, mut left_alone) = (HashSet::new(), HashSet::new());
        walk(&self.live, |path, found| {
            let file = self.live.join(path);
            // A folder that holds sources is never only a cache.
            if found.is_dir() && spared.contains(&file) && !self.sources.contains_key(path) {
                left_alone.insert(path.to_owned());
                return Ok(false);
            }
            let is_right = source(path).is_some_and(|source| match source.origin() {
                Some(origin) => self.manifest.origin(path, found) == Some(&origin),
                None => {
                    let may_be_overlaid = kept.contains_key(path);
                    source.is_folder() && found.is_dir() && !(may_be_overlaid && is_opaque(&file))
                }
            });
            if is_right {
                present.insert(path.to_owned());
            } else {
                remove_tree(&file)?;
            }
            Ok(is_right)
        })?;

        let is_spared = |path: &Path| path.ancestors().any(|folder| left_alone.contains(folder));
        let mut missing: Vec<_> = self.sources.iter().chain(&kept).collect();
        missing.retain(|(path, _)| !present.contains(*path) && !is_spared(path));
        missing.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        self.download(missing.iter().map(|(_, source)| *source))?;
        self.manifest.retain(|path| present.contains(path) || is_spared(path));
        for (path, source) in missing {
            self.write(path, source)?;
            if let Some(origin) = source.origin() {
                self.manifest.record(&self.live, path, origin)?;
            }
        }
        self.manifest.save()
    }

    /// Has a partial clone fetch what it lacks in one exchange, rather than one a file.
    fn download<'a>(&self, sources: impl Iterator<Item = &'a Source>) -> Result<()> {
        if !self.snapshot.store.lender.is_partial {
            return Ok(());
        }
        self.snapshot.store.download(sources.filter_map(|source| match source {
            Source::Tracked(entry, snapshot) if *snapshot == self.snapshot => Some(&entry.id),
            _ => None,
        }))
    }

    /// Creates `path` in a folder that is known to be real, and never writes through a link.
    fn write(&self, path: &Path, source: &Source) -> Result<()> {
        let file = self.live.join(path);
        match source {
            Source::Withheld => Ok(()),
            Source::Folder | Source::Submodule => fs::create_dir(&file).at(&file),
            Source::Kept(_) => copy_file(&self.kept.join(path), &file),
            Source::Tracked(entry, snapshot) if entry.mode == Mode::Symlink => {
                symlink(OsStr::from_bytes(&snapshot.blob(&entry.id)?), &file).at(&file)
            }
            Source::Tracked(entry, snapshot) => {
                let mode = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
                let mut created = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(&file)
                    .at(&file)?;
                match snapshot.blob(&entry.id) {
                    Err(Error::TooLarge { .. }) => {
                        let mut call =
                            snapshot.store.call("cat-file").args(["blob", entry.id.as_str()]);
                        call.command.stdout(created);
                        call.run().map(drop)
                    }
                    content => created.write_all(&content?).at(&file),
                }
            }
        }
    }
}

/// The path in the snapshot of a `place` below `live`.
fn in_tree(place: &Path) -> Option<RepoPath> {
    RepoPath::from_path(place.strip_prefix(TREE).ok()?).ok()
}

/// Whether a link at `path` could lead out of the tree or to its `.git`, whatever other links there are.
fn leads_out(path: &RepoPath, target: &[u8]) -> bool {
    let parts = || target.split_str("/").filter(|part| !matches!(*part, b"" | b"."));
    let climbs = parts().take_while(|part| part == b"..").count();
    target.is_empty()
        || target.starts_with(b"/")
        || climbs > path.ancestors().count()
        // After a name, which may be a link itself, `..` could be anywhere.
        || parts().skip(climbs).any(|part| part == b".." || part.eq_ignore_ascii_case(b".git"))
}
