//! What git ignores, is built from the project's own files, and is loaded by its tests: a compiled
//! extension, or a workspace package's `dist`. No test runner notices when one is out of date.

mod sources;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shepherd_repo::{Change, Entry, FileChange, RepoPath, Result, Snapshot};
use shepherd_text::{Digest, quoted};
use walkdir::WalkDir;

pub(crate) use self::sources::{Build, Sources, Survey};
use crate::dependencies::{Dependencies, Installed, Kind};
use crate::infer::{Folder, Purpose, quote};
use crate::plan::Planned;
use crate::supplies::at;

/// Beside a scratch tree, where no command reaches it.
const RECORD: &str = "outputs.json";
/// Printed when a build of ours fails, which may be for want of its tools.
pub(crate) const BUILD_FAILED: &str = "The files that the tests load were not built.";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    /// The files or folders that a build writes.
    pub paths: Vec<RepoPath>,
    pub role: Role,
    /// Where it is built; `None` is the root.
    pub folder: Option<RepoPath>,
    pub sources: Sources,
    /// Without one, it is only removed once it is out of date.
    pub build: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// Files that a script writes, perhaps only in part or from a cache.
    Scripted,
    /// Files that a linker writes whole.
    Compiled,
    /// An installer's record. The build replaces it, and it reaches a tree with the packages around it.
    Installed,
    /// Nothing seems to load it. No tree gets it, so a test that does load it cannot pass there.
    Unloaded,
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
        let given = self.0.iter().filter(|(output, _)| output.role != Role::Unloaded);
        let paths = given.flat_map(|(output, _)| output.own_paths());
        paths.map(|path| Installed { kind: Kind::Output, path: path.as_path().to_owned() })
    }

    /// For what `setup` has just built in `root`, which holds `files`. `change` tells which sources are gone.
    pub fn set_up(self, root: &Path, files: &Snapshot, change: &Change) -> Result<Self> {
        self.built_from(files, |output, entries| output.is_newer(root, entries, change))
    }

    /// The same for the user's own builds, of which nothing but their times is known.
    pub fn dated(mut self, root: &Path, files: &Snapshot, change: &Change) -> Result<Self> {
        self.0.retain(|(output, _)| output.role != Role::Unloaded);
        self.built_from(files, |output, entries| {
            !output.is_doubted(change) && output.is_newer(root, entries, change)
        })
    }

    fn built_from(
        mut self,
        files: &Snapshot,
        is_fresh: impl Fn(&Output, &[Entry]) -> bool,
    ) -> Result<Self> {
        let entries = if self.is_empty() { Vec::new() } else { files.entries()? };
        for (output, built_from) in &mut self.0 {
            *built_from = is_fresh(output, &entries).then(|| output.digest(&entries));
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
            if let Some(build) = output.planned()
                && output.folder().is_in(files)?
            {
                // What a good build prints could be taken for the tests' own output.
                script += &format!(
                    "shepherd_said=$(exec 2>&1; {}); shepherd_code=$?; [ $shepherd_code = 0 ] || \
                     {{ printf '%s\\n' \"$shepherd_said\"; [ $shepherd_code = 127 ] || echo '{BUILD_FAILED}'; exit $shepherd_code; }}; ",
                    build.script()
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
    Ok(!found.0.iter().any(|(output, _)| output.is_doubted(change))
        && found.dated(checkout, &change.head, change)?.0.iter().all(|(_, from)| from.is_some()))
}

/// What a person runs after an edit to the files of `change`, and before a test.
pub fn builds(change: &Change, checkout: &Path) -> Result<String> {
    let found = Outputs::find(&Dependencies::of(&change.head)?, checkout)?.0.into_iter();
    let outputs = found.map(|it| it.0).filter(|it| it.touched_by(change).next().is_some());
    Ok(outputs
        .filter_map(|it| it.planned())
        .map(|build| format!("({}); ", build.command))
        .collect())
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
        self.paths.iter().filter(|_| self.role != Role::Installed)
    }

    fn planned(&self) -> Option<Planned> {
        Some(self.folder().implies("build", Purpose::Static, self.build.as_ref()?).into())
    }

    fn touched_by<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = &'a RepoPath> {
        change.files.iter().flat_map(FileChange::paths).filter(|path| self.sources.has(path))
    }

    /// Whether only a build of our own can show that `change` is in it. A later time does not: a
    /// build may have been partial, restored from a cache, or begun before the last edit.
    fn is_doubted(&self, change: &Change) -> bool {
        let mut touched = self.touched_by(change);
        match self.role {
            Role::Scripted => self.build.is_some() && touched.next().is_some(),
            Role::Unloaded => touched.next().is_some(),
            // The tools that build these are often absent where there is no network.
            Role::Compiled => touched.any(is_compiled),
            Role::Installed => false,
        }
    }

    fn digest(&self, entries: &[Entry]) -> Digest {
        let sources = entries.iter().filter(|entry| self.sources.has(&entry.path));
        Digest::of(sources.flat_map(|it| [it.path.as_bytes(), it.id.as_str().as_bytes()]))
    }

    fn is_newer(&self, root: &Path, entries: &[Entry], change: &Change) -> bool {
        // A build may leave alone the files that would come out the same.
        let built = self.paths.iter().map(|path| last_written(root.join(path))).min().flatten();
        let touched = change.files.iter().flat_map(FileChange::paths);
        let sources = entries.iter().map(|entry| &entry.path).chain(touched);
        // A move shows only in the time of the last change, and a removal only in that of a folder.
        let last_changed = |path: &RepoPath| {
            let found = root.join(path).ancestors().find_map(|it| it.symlink_metadata().ok())?;
            Some((found.ctime(), found.ctime_nsec()))
        };
        built.is_some()
            && sources.filter(|it| self.sources.has(it)).all(|it| last_changed(it) <= built)
    }
}

fn last_written(path: PathBuf) -> Option<(i64, i64)> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    // An archive or a wrong clock can date a file in the future, but not the change to its inode.
    let written =
        |it: fs::Metadata| (it.mtime(), it.mtime_nsec()).min((it.ctime(), it.ctime_nsec()));
    files.filter_map(|file| file.metadata().ok()).map(written).max()
}

/// Whether `path` is in a language that extension modules are written in.
pub(crate) fn is_compiled(path: &RepoPath) -> bool {
    let kinds = ["c", "cc", "cpp", "cxx", "h", "hpp", "f90", "pxd", "pxi", "pyx", "rs"];
    path.extension().is_some_and(|end| kinds.contains(&end))
}

/// Whether `root` has something at `path` that is none of `files`, and no link.
pub(crate) fn is_untracked(root: &Path, files: &Snapshot, path: &RepoPath) -> Result<bool> {
    let place = root.join(path);
    Ok(place.canonicalize().is_ok_and(|real| real == place) && files.entry(path)?.is_none())
}
