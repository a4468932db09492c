//! What git ignores, is built from the project's own files, and is loaded by its tests: a compiled
//! extension, or a workspace package's `dist`. No test runner notices when one is out of date.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shepherd_code::paths::is_test_or_docs;
use shepherd_repo::{Change, Entry, FileChange, RepoPath, Result, Snapshot};
use shepherd_text::{Digest, quoted};
use walkdir::WalkDir;

use crate::dependencies::{Dependencies, Installed, Kind};
use crate::infer::{Folder, Purpose, quote};
use crate::plan::Planned;
use crate::supplies::at;

/// Beside a scratch tree, where no command reaches it.
const RECORD: &str = "outputs.json";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    /// The files or folders that a build writes.
    pub paths: Vec<RepoPath>,
    /// The build replaces them by itself, and they reach a tree with the packages around them.
    pub is_installed: bool,
    /// Where it is built; `None` is the root.
    pub folder: Option<RepoPath>,
    /// It is taken to be built from every file but tests, docs and these.
    pub not_from: Apart,
    pub build: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Apart {
    Nothing,
    /// Those below the build's own folder, where its scripts are.
    PythonModules,
    /// Each package's folder, and whether the build depends on it. The nearest around a file decides.
    Packages(Vec<(RepoPath, bool)>),
}

/// In the order in which they are built, each with the sources that it is known to be from.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outputs(Vec<(Output, Option<Digest>)>);

impl Outputs {
    /// Those that the folder `root` has for `project`.
    pub fn find(project: &Dependencies, root: &Path) -> Result<Self> {
        let mut found = Vec::new();
        for toolchain in project.toolchains() {
            found.extend((toolchain.outputs)(project, root)?.into_iter().map(|it| (it, None)));
        }
        Ok(Self(found))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn installed(&self) -> impl Iterator<Item = Installed> {
        let paths = self.0.iter().flat_map(|(output, _)| output.own_paths());
        paths.map(|path| Installed { kind: Kind::Output, path: path.as_path().to_owned() })
    }

    /// Takes each that is newer than its sources to be built from them. `root` holds `files`,
    /// and `change` tells which sources are gone.
    pub fn dated(mut self, root: &Path, files: &Snapshot, change: &Change) -> Result<Self> {
        let entries = if self.is_empty() { Vec::new() } else { files.entries()? };
        for (output, built_from) in &mut self.0 {
            *built_from = output.is_fresh(root, &entries, change).then(|| output.digest(&entries));
        }
        Ok(self)
    }

    /// After [`Self::rebuild`] has run for `files`.
    pub fn note_rebuilt(&mut self, files: &Snapshot, has_succeeded: bool) -> Result<()> {
        let entries = files.entries()?;
        for (output, built_from) in &mut self.0 {
            let digest = Some(output.digest(&entries));
            *built_from = digest.clone().filter(|_| has_succeeded || *built_from == digest);
        }
        Ok(())
    }

    /// Shell text that builds each again that is not from `files`, and exits if that fails.
    pub fn rebuild(&self, files: &Snapshot) -> Result<String> {
        let entries = if self.is_empty() { Vec::new() } else { files.entries()? };
        let mut script = String::new();
        for (output, built_from) in &self.0 {
            if *built_from == Some(output.digest(&entries)) {
                continue;
            }
            let paths = output.own_paths().map(|it| quote(&format!("./{}", it.to_str_lossy())));
            script.extend(paths.map(|path| format!("rm -rf {path}; ")));
            if output.folder().is_in(files)? {
                // What a good build prints could be taken for the tests' own output.
                script += &format!(
                    "shepherd_said=$(exec 2>&1; {}); shepherd_code=$?; [ $shepherd_code = 0 ] || \
                     {{ printf '%s\\n' \"$shepherd_said\"; exit $shepherd_code; }}; ",
                    output.planned().script()
                );
            }
        }
        Ok(script)
    }

    pub fn save(&self, slot: &Path) -> Result<()> {
        let path = slot.join(RECORD);
        let json = serde_json::to_vec(self).map_err(std::io::Error::other);
        json.and_then(|json| fs::write(&path, json)).map_err(at(&path))
    }

    pub fn load(slot: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(slot.join(RECORD)).ok()?).ok()
    }
}

/// Whether tests in `checkout`, which holds the head of `change`, would load no old build.
pub fn are_fresh(change: &Change, checkout: &Path) -> Result<bool> {
    let found = Outputs::find(&Dependencies::of(&change.head)?, checkout)?;
    Ok(found.dated(checkout, &change.head, change)?.0.iter().all(|(_, from)| from.is_some()))
}

/// What a person runs after an edit to the files of `change`, and before a test.
pub fn builds(change: &Change, checkout: &Path) -> Result<String> {
    let found = Outputs::find(&Dependencies::of(&change.head)?, checkout)?.0.into_iter();
    let touched = || change.files.iter().flat_map(FileChange::paths);
    let outputs = found.map(|it| it.0).filter(|it| touched().any(|path| it.is_from(path)));
    Ok(outputs.map(|output| format!("({}); ", output.planned().command)).collect())
}

/// The same, as a model with a shell is told it.
pub fn advice(change: &Change, checkout: &Path) -> Result<String> {
    Ok(match builds(change, checkout)? {
        builds if builds.is_empty() => builds,
        builds => {
            format!("\nTests load a build of this code. Make it anew with:\n{}", quoted(&builds))
        }
    })
}

impl Output {
    fn folder(&self) -> Folder {
        self.folder.clone().map(Folder::at).unwrap_or_default()
    }

    fn own_paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths.iter().filter(|_| !self.is_installed)
    }

    fn planned(&self) -> Planned {
        self.folder().implies("build", Purpose::Static, &self.build).into()
    }

    fn is_from(&self, path: &RepoPath) -> bool {
        let is_apart = match &self.not_from {
            Apart::Nothing => false,
            Apart::PythonModules => {
                matches!(path.extension(), Some("py" | "pyi")) && path.parent() != self.folder
            }
            Apart::Packages(all) => {
                let around = all.iter().filter(|(it, _)| path.as_path().starts_with(it.as_path()));
                around
                    .max_by_key(|(it, _)| it.as_bytes().len())
                    .is_some_and(|(_, is_used)| !is_used)
            }
        };
        // Such as `.github`.
        let is_of_a_service = path.as_bytes().starts_with(b".") && path.parent().is_some();
        !(is_apart || is_of_a_service || is_test_or_docs(path))
    }

    fn digest(&self, entries: &[Entry]) -> Digest {
        let sources = entries.iter().filter(|entry| self.is_from(&entry.path));
        Digest::of(sources.flat_map(|it| [it.path.as_bytes(), it.id.as_str().as_bytes()]))
    }

    fn is_fresh(&self, root: &Path, entries: &[Entry], change: &Change) -> bool {
        // A build may leave alone the files that would come out the same.
        let built = self.paths.iter().map(|path| last_written(root.join(path))).min().flatten();
        let touched = change.files.iter().flat_map(FileChange::paths);
        let sources = entries.iter().map(|entry| &entry.path).chain(touched);
        // A move shows only in the time of the last change, and a removal only in that of a folder.
        let last_changed = |path: &RepoPath| {
            let found = root.join(path).ancestors().find_map(|it| it.symlink_metadata().ok())?;
            Some((found.ctime(), found.ctime_nsec()))
        };
        built.is_some() && sources.filter(|it| self.is_from(it)).all(|it| last_changed(it) <= built)
    }
}

fn last_written(path: PathBuf) -> Option<(i64, i64)> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|file| file.metadata().ok()).map(|it| (it.mtime(), it.mtime_nsec())).max()
}

/// Whether `root` has something at `path` that is none of `files`, and no link.
pub(crate) fn is_untracked(root: &Path, files: &Snapshot, path: &RepoPath) -> Result<bool> {
    let place = root.join(path);
    Ok(place.canonicalize().is_ok_and(|real| real == place) && files.entry(path)?.is_none())
}
