//! What a snapshot needs beside its own files, told from its manifests.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use shepherd_code::skip::is_lockfile;
use shepherd_repo::{Change, Entry, FileChange, FileStatus, RepoPath, Result, Snapshot};
use shepherd_text::Digest;

use crate::outputs::Outputs;
use crate::toolchains::{self, Packages, Toolchain, python};
use crate::warming;

/// Something of the user's that git ignores and a scratch tree needs.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Installed {
    pub kind: Kind,
    /// From the root.
    pub path: PathBuf,
}

/// In order of how much a tree needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Such as a lockfile.
    File,
    /// A file or a folder that is built from the project's own files.
    Output,
    /// Installing or removing one shows in a name or a time at most `depth` below the folder.
    Packages { depth: usize },
    /// Of a folder of builds, the parts that may stay where they are, and those that must be copied.
    Builds { shared: &'static [&'static str], copied: &'static [&'static str] },
}

pub struct Dependencies {
    /// The snapshot's manifests and lockfiles.
    pub(crate) files: Vec<Entry>,
    pub(crate) snapshot: Snapshot,
}

impl Dependencies {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let mut files = snapshot.entries()?;
        files.retain(|Entry { path, .. }| {
            Toolchain::owning(path).is_some() || is_of_another_tool(path)
        });
        Ok(Self { files, snapshot: snapshot.clone() })
    }

    pub(crate) fn manifests(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.iter().map(|file| &file.path)
    }

    pub(crate) fn toolchains(&self) -> impl Iterator<Item = &'static Toolchain> {
        toolchains::ALL.into_iter().filter(|it| self.manifests().any(it.is_manifest))
    }

    pub fn has_python(&self) -> bool {
        self.manifests().any(python::TOOLCHAIN.is_manifest)
    }

    /// Changes whenever `setup` would install something else.
    pub fn fingerprint(&self, setup: &str) -> Digest {
        let files =
            self.files.iter().flat_map(|file| [file.path.as_bytes(), file.id.as_str().as_bytes()]);
        Digest::of(files.chain([setup.as_bytes()]))
    }

    /// The folders that keep builds and downloads from one use of a scratch tree to the next.
    pub fn caches(&self, tree: &Path, private: &Path) -> Vec<PathBuf> {
        let builds = toolchains::ALL.iter().flat_map(|it| it.builds);
        let builds =
            builds.flat_map(|(manifest, folder)| self.beside(manifest, folder, Kind::File));
        let caches = toolchains::ALL.iter().flat_map(|it| it.caches);
        let caches = caches.chain(&["downloads", warming::MARKS]).map(|name| private.join(name));
        builds.map(|folder| tree.join(folder.path)).chain(caches).collect()
    }

    /// What the user has installed and built in `checkout`.
    pub fn installed_in(&self, checkout: &Path) -> Vec<Installed> {
        let supplies = toolchains::ALL.iter().flat_map(|it| (it.supplies)(self, checkout));
        let is_tracked = |it: &Installed| self.manifests().any(|path| path.as_path() == it.path);
        let mut installed: Vec<_> = supplies.filter(|it| !is_tracked(it)).collect();
        // A link could have come with a change, and lead to anything of the user's.
        installed.retain(|folder| {
            let path = checkout.join(&folder.path);
            (folder.kind == Kind::Output || path.is_file() == (folder.kind == Kind::File))
                && path.canonicalize().is_ok_and(|real| real == path)
        });
        installed.sort();
        installed.dedup();
        installed
    }

    /// The same and the `outputs`, less what has no place among the snapshot's files, which come first.
    pub fn supplies(&self, checkout: &Path, outputs: &Outputs) -> Result<Vec<Installed>> {
        let (snapshot, mut supplies) = (&self.snapshot, Vec::new());
        for installed in outputs.installed().chain(self.installed_in(checkout)) {
            let Ok(path) = RepoPath::from_path(&installed.path) else { continue };
            // A file or a link could stand where the user has a folder on the way.
            let mut is_free = snapshot.entry(&path)?.is_none();
            for folder in path.ancestors() {
                is_free &= !snapshot.entry(&folder)?.is_some_and(|it| it.has_content());
            }
            supplies.extend(is_free.then_some(installed));
        }
        Ok(supplies)
    }

    /// What has to run in a scratch tree once it has the supplies of `checkout`.
    pub fn relink(&self, checkout: &Path) -> Option<String> {
        let commands = Vec::from_iter(self.toolchains().filter_map(|it| (it.relink)(checkout)));
        (!commands.is_empty()).then(|| commands.join(" && "))
    }

    /// A lockfile beside an `installed` folder that is not as the user's own.
    pub fn lockfile_unlike(
        &self,
        checkout: &Path,
        installed: &[Installed],
    ) -> Result<Option<&RepoPath>> {
        let packages =
            || installed.iter().filter(|folder| matches!(folder.kind, Kind::Packages { .. }));
        for Entry { path, mode, id } in &self.files {
            let name = path.file_name();
            if mode.is_file()
                && is_lockfile(&name)
                && !Toolchain::owning(path).is_some_and(|it| matches!(it.packages, Packages::Found))
                && packages().any(|folder| folder.path.parent() == Some(folder_of(path)))
            {
                let text = |bytes: Vec<u8>| bytes.into_iter().filter(|&byte| byte != b'\r');
                if !text(fs::read(checkout.join(path)).unwrap_or_default())
                    .eq(text(self.snapshot.blob(id)?))
                {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    /// A folder of builds in `checkout` that may still hold something that `change` takes away.
    fn leftovers(&self, checkout: &Path, change: &Change) -> Option<RepoPath> {
        let removes =
            |it: &FileChange| matches!(it.status, FileStatus::Deleted | FileStatus::Renamed);
        let upset = self.toolchains().filter(|toolchain| {
            change.files.iter().any(|file| removes(file) || (toolchain.is_manifest)(&file.path))
        });
        let mut folders = upset
            .flat_map(|it| it.leftovers)
            .flat_map(|(manifest, name)| self.beside(manifest, name, Kind::File));
        RepoPath::from_path(folders.find(|it| checkout.join(&it.path).is_dir())?.path).ok()
    }

    /// What is called `name` beside each `manifest`, which may start with `*`.
    pub(crate) fn beside(
        &self,
        manifest: &'static str,
        name: &'static str,
        kind: Kind,
    ) -> impl Iterator<Item = Installed> {
        let manifests = self.manifests().filter(move |path| match manifest.strip_prefix('*') {
            Some(ending) => path.file_name().ends_with(ending),
            None => path.file_name() == manifest,
        });
        manifests.map(move |path| Installed { kind, path: folder_of(path).join(name) })
    }
}

/// A file by which `change` asks for other installed packages than its base has.
pub(crate) fn other_packages(change: &Change) -> Result<Option<&RepoPath>> {
    for file in &change.files {
        let differs = match Toolchain::owning(&file.path).map(|it| &it.packages) {
            Some(Packages::Found) => false,
            Some(Packages::Installed(asks_for_others)) => asks_for_others(change, file)?,
            None => is_lockfile(&file.path.file_name()),
        };
        if differs {
            return Ok(Some(&file.path));
        }
    }
    Ok(None)
}

/// Something in `checkout` that git ignores, that `change` may depend on, and that no scratch tree gets.
pub fn ignored_but_used(checkout: &Path, change: &Change) -> Result<Option<RepoPath>> {
    let entries = change.head.entries()?;
    let known: HashSet<_> = entries.iter().flat_map(|it| it.path.as_path().ancestors()).collect();
    let folders: BTreeSet<_> =
        entries.iter().map(|it| folder_of(&it.path)).flat_map(Path::ancestors).collect();
    let strangers = folders.into_iter().flat_map(|folder| {
        let found = fs::read_dir(checkout.join(folder)).into_iter().flatten().flatten();
        found.map(|it| folder.join(it.file_name())).filter(|path| !known.contains(path.as_path()))
    });
    let project = Dependencies::of(&change.head)?;
    if let Some(folder) = project.leftovers(checkout, change) {
        return Ok(Some(folder));
    }
    let installed = project.installed_in(checkout);
    let is_supplied = |path: &PathBuf| {
        installed.iter().any(|it| it.path == *path)
            || path.ends_with("node_modules")
            || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| checkout.join(path).join(it).exists())
    };
    let strangers = strangers.filter(|path| !is_supplied(path)).flat_map(RepoPath::from_path);
    let strangers: Vec<_> = strangers.collect();
    // What the change only stops tracking is still on the disk.
    let mut deleted = change.files.iter().filter(|file| file.status == FileStatus::Deleted);
    let untracked = deleted.find(|file| {
        strangers.iter().any(|it| file.path.as_path().starts_with(it))
            && checkout.join(&file.path).exists()
    });
    Ok(untracked.map(|file| file.path.clone()).or_else(|| change.first_referred_to(strangers)))
}

pub(crate) fn folder_of(path: &RepoPath) -> &Path {
    path.as_path().parent().unwrap_or(Path::new(""))
}

/// Whether `path` bears on what a `setup` installs with a tool that has no toolchain here.
fn is_of_another_tool(path: &RepoPath) -> bool {
    let name = path.file_name();
    name == "mix.exs" || is_lockfile(&name)
}
