//! What git ignores, is built from the project's own files, and is loaded by its tests: a compiled
//! extension, or a workspace package's `dist`. No test runner notices when one is out of date.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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
    /// Files or folders.
    pub paths: Vec<RepoPath>,
    /// The folders that hold what it is built from. It is built in the first; `None` is the root.
    pub folders: Vec<Option<RepoPath>>,
    /// The extensions or names of those files. With none, all count but tests and docs.
    pub kinds: Vec<String>,
    pub build: String,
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
        let paths = self.0.iter().flat_map(|(output, _)| &output.paths);
        paths.map(|path| Installed { kind: Kind::Output, path: path.as_path().to_owned() })
    }

    /// Takes each that is newer than its sources to be built from them. `root` holds `files`.
    pub fn dated(mut self, root: &Path, files: &Snapshot) -> Result<Self> {
        let entries = files.entries()?;
        for (output, built_from) in &mut self.0 {
            *built_from = output.is_fresh(root, &entries).then(|| output.digest(&entries));
        }
        Ok(self)
    }

    /// Shell text that builds each again that is not from `files`, and exits if that fails.
    pub fn rebuild(&self, files: &Snapshot) -> Result<String> {
        let entries = if self.is_empty() { Vec::new() } else { files.entries()? };
        let mut script = String::new();
        for (output, built_from) in &self.0 {
            if *built_from == Some(output.digest(&entries)) {
                continue;
            }
            let paths = output.paths.iter().map(|it| quote(&format!("./{}", it.to_str_lossy())));
            script += &format!("rm -rf {}; ", Vec::from_iter(paths).join(" "));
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

/// What is built from files that `change` touches.
pub struct Touched {
    outputs: Vec<Output>,
    head: Snapshot,
}

impl Touched {
    pub fn by(change: &Change, checkout: &Path) -> Result<Self> {
        let found = Outputs::find(&Dependencies::of(&change.head)?, checkout)?.0.into_iter();
        let touched = || change.files.iter().flat_map(FileChange::paths);
        let outputs = found.map(|it| it.0).filter(|it| touched().any(|path| it.is_from(path)));
        Ok(Self { outputs: outputs.collect(), head: change.head.clone() })
    }

    /// Whether tests in `checkout` would load the code as it is now.
    pub fn are_fresh(&self, checkout: &Path) -> Result<bool> {
        let entries = if self.outputs.is_empty() { Vec::new() } else { self.head.entries()? };
        Ok(self.outputs.iter().all(|output| output.is_fresh(checkout, &entries)))
    }

    /// What a person runs after an edit, and before a test.
    pub fn builds(&self) -> String {
        self.outputs.iter().map(|output| format!("({}); ", output.planned().command)).collect()
    }

    /// The same, as a model with a shell is told it.
    pub fn advice(&self) -> String {
        match self.builds() {
            builds if builds.is_empty() => builds,
            builds => format!(
                "\nTests load a build of this code. Make it anew with:\n{}",
                quoted(&builds)
            ),
        }
    }
}

impl Output {
    fn folder(&self) -> Folder {
        self.folders.first().cloned().flatten().map(Folder::at).unwrap_or_default()
    }

    fn planned(&self) -> Planned {
        self.folder().implies("build", Purpose::Static, &self.build).into()
    }

    fn is_from(&self, path: &RepoPath) -> bool {
        let holds = |folder: &Option<RepoPath>| {
            folder.as_ref().is_none_or(|it| path.as_path().starts_with(it.as_path()))
        };
        let is_kind = |kind: &String| path.extension() == Some(kind) || path.file_name() == *kind;
        self.folders.iter().any(holds)
            && match self.kinds.is_empty() {
                true => !is_test_or_docs(path),
                false => self.kinds.iter().any(is_kind),
            }
    }

    fn digest(&self, entries: &[Entry]) -> Digest {
        let sources = entries.iter().filter(|entry| self.is_from(&entry.path));
        Digest::of(sources.flat_map(|it| [it.path.as_bytes(), it.id.as_str().as_bytes()]))
    }

    fn is_fresh(&self, root: &Path, entries: &[Entry]) -> bool {
        // A build may leave alone the files that would come out the same.
        let built = self.paths.iter().map(|path| last_written(root.join(path))).min().flatten();
        let mut sources = entries.iter().filter(|entry| self.is_from(&entry.path));
        built.is_some() && sources.all(|it| last_written(root.join(&it.path)) <= built)
    }
}

fn last_written(path: PathBuf) -> Option<SystemTime> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
}

/// Whether `root` has something at `path` that is none of `files`, and no link.
pub(crate) fn is_untracked(root: &Path, files: &Snapshot, path: &RepoPath) -> Result<bool> {
    let place = root.join(path);
    Ok(place.canonicalize().is_ok_and(|real| real == place) && files.entry(path)?.is_none())
}
