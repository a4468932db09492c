//! All that a check can read beside a snapshot, told from what the file system says of each file.
//!
//! A stamp holds the time of the inode's last change, which no program can set back.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shepherd_exec::{Inherited, entries};
use shepherd_repo::{Repository, Snapshot};

use crate::dependencies::{Dependencies, Kind};

/// With more files than this, looking at them would take as long as many a check.
const MOST_FILES: usize = 2_000_000;

/// A sum over files, so that the order in which a folder lists them does not matter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

impl Stamp {
    fn add(&mut self, what: impl Hash) {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        self.0 = self.0.wrapping_add(hasher.finish());
    }

    fn add_found(&mut self, path: &Path, found: &Metadata) {
        let changed = (found.ctime(), found.ctime_nsec(), found.mtime(), found.mtime_nsec());
        self.add((path.as_os_str(), found.ino(), found.len(), found.mode(), changed));
    }

    /// Follows links. A folder's stamp changes with the names in it.
    fn add_path(&mut self, path: &Path) {
        if let Ok(found) = path.metadata() {
            self.add_found(path, &found);
        }
    }

    /// An installation's settings, and the folders that gain a name when a package is installed.
    fn add_installation(&mut self, prefix: &Path) {
        let libraries = entries(&prefix.join("lib")).filter(|folder| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("python") || name == "node_modules" || name == "rustlib"
        });
        for library in libraries {
            self.add_path(&library);
            ["site-packages", "dist-packages"]
                .iter()
                .for_each(|it| self.add_path(&library.join(it)));
        }
        self.add_path(&prefix.join("config.toml"));
    }

    fn add_programs(&mut self, folder: &Path) {
        entries(folder).for_each(|program| self.add_path(&program));
        folder.parent().into_iter().for_each(|prefix| self.add_installation(prefix));
    }

    /// The variables and the tools that a sandboxed command gets, and shepherd itself.
    pub(crate) fn of_machine(inherited: &Inherited) -> Self {
        let mut stamp = Self::default();
        inherited.variables.iter().for_each(|variable| stamp.add(variable));
        stamp.add_path(&inherited.launcher);
        let folders = inherited.search_path.iter().filter_map(|it| it.canonicalize().ok());
        HashSet::<PathBuf>::from_iter(folders).iter().for_each(|it| stamp.add_programs(it));
        for root in &inherited.installations {
            stamp.add_path(root);
            stamp.add_installation(root);
            // A version manager's programs on the path stay the same when it switches or updates.
            for child in entries(root) {
                stamp.add_path(&child);
                if ["toolchains", "versions"].iter().any(|name| child.ends_with(name)) {
                    entries(&child).for_each(|version| stamp.add_programs(&version.join("bin")));
                } else if child.ends_with("installs") {
                    let versions = entries(&child).flat_map(|tool| entries(&tool));
                    versions.for_each(|version| stamp.add_programs(&version.join("bin")));
                }
            }
        }
        stamp
    }
}

/// The user's working tree, ignored files and all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkout {
    /// The files of the snapshot, and git's refs.
    pub(crate) sources: Stamp,
    /// Installed packages and tags, of which scratch trees get copies.
    pub(crate) packages: Stamp,
    /// Everything else. Checks write here too.
    pub(crate) rest: Stamp,
}

/// [`Checkout::rest`], by each file or whole folder that is no part of the snapshot.
#[derive(Debug, Default)]
pub(crate) struct Ignored(BTreeMap<PathBuf, Stamp>);

impl Ignored {
    /// What has changed since `earlier`, but for folders that call themselves caches.
    pub(crate) fn touched_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        let paths = self.0.keys().chain(earlier.0.keys());
        let is_cache = |path: &Path| is_package_cache(path) || path.join("CACHEDIR.TAG").exists();
        let touched = paths.filter(|path| self.0.get(*path) != earlier.0.get(*path));
        touched.filter(|path| !is_cache(path)).cloned().collect()
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }
}

impl Checkout {
    /// Looks only at the packages unless `is_in_place`. `None` if it cannot be told.
    pub(crate) fn of(
        repository: &Repository,
        files: &Snapshot,
        is_in_place: bool,
    ) -> Option<(Self, Ignored)> {
        let root = repository.root();
        let installed = Dependencies::of(files).ok()?.installed_in(root).into_iter();
        let packages: Vec<_> = installed
            .filter(|it| !matches!(it.kind, Kind::Builds { .. }))
            .map(|it| root.join(it.path))
            .collect();
        let mut checkout = Self::default();
        let (mut room, mut caches) = (MOST_FILES, Vec::new());
        for folder in &packages {
            if folder.is_file() {
                checkout.packages.add_path(folder);
            }
            walk(folder, &mut room, |path, found| {
                let is_cache = found.is_dir() && is_package_cache(path);
                if is_cache {
                    caches.push(path.to_owned());
                } else if !found.is_dir() {
                    note(&mut checkout.packages, path, found);
                }
                !is_cache
            })?;
        }
        let (own, common) = (repository.git_dir(), repository.common_dir());
        walk(&common.join("refs/tags"), &mut room, |path, found| {
            note(&mut checkout.packages, path, found);
            true
        })?;
        for file in ["packed-refs", "reftable"] {
            checkout.packages.add_path(&common.join(file));
        }
        if !is_in_place {
            return Some((checkout, Ignored::default()));
        }
        let entries = files.entries().ok()?;
        let sources: HashSet<_> = entries.iter().map(|entry| root.join(&entry.path)).collect();
        let homes: HashSet<_> = sources.iter().flat_map(|path| path.ancestors()).collect();
        let (git, mut ignored) = (root.join(".git"), BTreeMap::<PathBuf, Stamp>::new());
        for folder in caches.iter().map(PathBuf::as_path).chain([root]) {
            walk(folder, &mut room, |path, found| {
                if found.is_dir() && (path == git || packages.iter().any(|it| it == path)) {
                    return false;
                }
                let is_apart = |up: &&Path| *up != root && !homes.contains(up);
                let outermost = path.ancestors().take_while(is_apart).last();
                let stamp = match outermost.map(|top| if folder == root { top } else { folder }) {
                    Some(top) => ignored.entry(top.to_owned()).or_default(),
                    None => &mut checkout.sources,
                };
                note(stamp, path, found);
                true
            })?;
        }
        for refs in [common.join("refs"), own.join("reftable")] {
            walk(&refs, &mut room, |path, found| {
                note(&mut checkout.sources, path, found);
                true
            })?;
        }
        for file in [own.join("HEAD"), common.join("shallow")] {
            checkout.sources.add_path(&file);
        }
        for file in [own.join("index"), common.join("config"), common.join("info/exclude")] {
            ignored.entry(file.clone()).or_default().add_path(&file);
        }
        ignored.values().for_each(|stamp| checkout.rest.add(stamp.0));
        Some((checkout, Ignored(ignored)))
    }
}

/// These count among the rest. One that is not listed only keeps a result from being stored.
fn is_package_cache(path: &Path) -> bool {
    [".cache", ".tmp", ".vite", ".vite-temp", "__pycache__"].iter().any(|name| path.ends_with(name))
}

fn note(stamp: &mut Stamp, path: &Path, found: &Metadata) {
    // A folder's times change with every passing file.
    if found.is_dir() {
        return stamp.add(path.as_os_str());
    }
    stamp.add_found(path, found);
    if found.is_symlink()
        && let Some(target) = path.metadata().ok().filter(Metadata::is_file)
    {
        stamp.add_found(path, &target);
    }
}

/// Shows `visit` all that is below `top`, and enters the folders for which it says so.
fn walk(
    top: &Path,
    room: &mut usize,
    mut visit: impl FnMut(&Path, &Metadata) -> bool,
) -> Option<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        // What we cannot read, a check cannot read either.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            *room = room.checked_sub(1)?;
            let (path, Ok(found)) = (entry.path(), entry.metadata()) else { continue };
            if visit(&path, &found) && found.is_dir() {
                pending.push(path);
            }
        }
    }
    Some(())
}
