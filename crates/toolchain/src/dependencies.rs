//! What a snapshot needs beside its own files, told from its manifests.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Map;
use shepherd_code::Versions;
use shepherd_code::skip::is_lockfile;
use shepherd_repo::Result;
use shepherd_repo::{Change, Entry, FileStatus, RepoPath, Snapshot};
use shepherd_text::Digest;

const PYTHON_MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"];
/// With Python's and the lockfiles, the files that decide what `setup` installs.
const OTHER_MANIFESTS: [&str; 12] = [
    "Cargo.toml",
    "Gemfile",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "environment.yml",
    "go.mod",
    "go.work",
    "mix.exs",
    "package.json",
    "pnpm-workspace.yaml",
    "pom.xml",
];
/// A manifest, and the folder beside it that its packages are installed in.
const PACKAGE_FOLDERS: [(&str, &str); 2] =
    [("package.json", "node_modules"), ("composer.json", "vendor")];

/// A folder of the user's that a scratch tree needs a copy of.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Installed {
    pub kind: Kind,
    /// From the root.
    pub path: PathBuf,
}

/// In order of how much a tree needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Packages,
    VirtualEnvironment,
    CargoTarget,
}

pub struct Dependencies {
    /// The snapshot's manifests and lockfiles.
    files: Vec<Entry>,
}

impl Dependencies {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let mut files = snapshot.entries()?;
        files.retain(|Entry { path, .. }| {
            let name = path.file_name();
            is_python_manifest(path) || OTHER_MANIFESTS.contains(&&*name) || is_lockfile(&name)
        });
        Ok(Self { files })
    }

    pub fn has_python(&self) -> bool {
        self.files.iter().any(|file| is_python_manifest(&file.path))
    }

    /// Changes whenever `setup` would install something else.
    pub fn fingerprint(&self, setup: &str) -> Digest {
        let files =
            self.files.iter().flat_map(|file| [file.path.as_bytes(), file.id.as_str().as_bytes()]);
        Digest::of(files.chain([setup.as_bytes()]))
    }

    pub fn cargo_targets(&self) -> impl Iterator<Item = PathBuf> {
        self.beside("Cargo.toml", "target")
    }

    /// What the user has installed and built in `checkout`.
    pub fn installed_in(&self, checkout: &Path) -> Vec<Installed> {
        let packages =
            PACKAGE_FOLDERS.iter().flat_map(|(manifest, folder)| self.beside(manifest, folder));
        let projects =
            self.files.iter().map(|file| &file.path).filter(|path| is_python_manifest(path));
        let environments = projects.map(folder_of).chain([Path::new("")]).flat_map(|project| {
            let entries = fs::read_dir(checkout.join(project)).into_iter().flatten().flatten();
            entries
                .filter(|entry| entry.path().join("pyvenv.cfg").is_file())
                .map(|entry| project.join(entry.file_name()))
        });
        let mut installed: Vec<_> = (packages.map(|path| Installed { kind: Kind::Packages, path }))
            .chain(environments.map(|path| Installed { kind: Kind::VirtualEnvironment, path }))
            .chain(self.cargo_targets().map(|path| Installed { kind: Kind::CargoTarget, path }))
            .collect();
        // A link could have come with a change, and lead to anything of the user's.
        installed.retain(|folder| {
            let path = checkout.join(&folder.path);
            path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
        });
        installed.sort();
        installed.dedup();
        installed
    }

    /// A lockfile beside an `installed` folder that is not as the user's own.
    pub fn lockfile_unlike(
        &self,
        checkout: &Path,
        installed: &[Installed],
        snapshot: &Snapshot,
    ) -> Result<Option<&RepoPath>> {
        let packages = || installed.iter().filter(|folder| folder.kind != Kind::CargoTarget);
        for Entry { path, mode, id } in &self.files {
            let name = path.file_name();
            // Cargo and Go install nothing in the tree, and find what they need by themselves.
            if mode.is_file()
                && is_lockfile(&name)
                && !["Cargo.lock", "go.sum"].contains(&&*name)
                && packages().any(|folder| folder.path.parent() == Some(folder_of(path)))
            {
                let text = |bytes: Vec<u8>| bytes.into_iter().filter(|&byte| byte != b'\r');
                if !text(fs::read(checkout.join(path)).unwrap_or_default())
                    .eq(text(snapshot.blob(id)?))
                {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    fn beside(
        &self,
        manifest: &'static str,
        folder: &'static str,
    ) -> impl Iterator<Item = PathBuf> {
        let manifests = self.files.iter().filter(move |file| file.path.file_name() == manifest);
        manifests.map(move |file| folder_of(&file.path).join(folder))
    }
}

/// A file by which `change` asks for other installed packages than its base has. Cargo, Go, Maven
/// and Gradle install nothing: each build finds the versions that its own files name.
pub(crate) fn other_packages(change: &Change) -> Result<Option<&RepoPath>> {
    for file in &change.files {
        let name = file.path.file_name();
        let differs = match &*name {
            "Cargo.lock" | "go.sum" => false,
            "package.json" => {
                let Versions { old, new, .. } = Versions::read(change, file)?;
                let [old, new] = [old, new].map(|text| {
                    let mut keys: Map<_, _> = serde_json::from_str(&text).unwrap_or_default();
                    keys.retain(|key, _| key.ends_with("ependencies") || key == "overrides");
                    keys
                });
                old != new
            }
            "pyproject.toml" => {
                let Versions { old, new, .. } = Versions::read(change, file)?;
                let [old, new] =
                    [old, new].map(|text| text.parse().map(|it| requirements_in(&it)).ok());
                old != new
            }
            name => {
                is_python_manifest(&file.path)
                    || is_lockfile(name)
                    || ["Gemfile", "composer.json", "environment.yml"].contains(&name)
            }
        };
        if differs {
            return Ok(Some(&file.path));
        }
    }
    Ok(None)
}

fn requirements_in(table: &toml::Table) -> Vec<toml::Value> {
    let values = table.iter().flat_map(|(key, value)| match value.as_table() {
        _ if key.contains("dependenc") || key == "sources" => vec![value.clone()],
        inner => inner.map(requirements_in).unwrap_or_default(),
    });
    values.collect()
}

/// Something in `checkout` that git ignores, that `change` refers to, and that no scratch tree gets.
pub fn ignored_but_used(checkout: &Path, change: &Change) -> Result<Option<RepoPath>> {
    let entries = change.head.entries()?;
    let known: HashSet<_> = entries.iter().flat_map(|it| it.path.as_path().ancestors()).collect();
    let folders: BTreeSet<_> =
        entries.iter().map(|it| folder_of(&it.path)).flat_map(Path::ancestors).collect();
    let strangers = folders.into_iter().flat_map(|folder| {
        let found = fs::read_dir(checkout.join(folder)).into_iter().flatten().flatten();
        found.map(|it| folder.join(it.file_name())).filter(|path| !known.contains(path.as_path()))
    });
    let is_supplied = |path: &PathBuf| {
        PACKAGE_FOLDERS.iter().any(|(_, name)| path.ends_with(name))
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

fn folder_of(path: &RepoPath) -> &Path {
    path.as_path().parent().unwrap_or(Path::new(""))
}

fn is_python_manifest(path: &RepoPath) -> bool {
    let name = path.file_name();
    let is_requirements = path.extension() == Some("txt")
        && (name.contains("requirements")
            || name.starts_with("constraints")
            || folder_of(path).ends_with("requirements"));
    is_requirements || PYTHON_MANIFESTS.contains(&&*name)
}
