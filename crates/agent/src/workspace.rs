//! The files that an agent works on: a folder, or the snapshot of a change under review.

pub mod hidden_files;
pub(crate) mod layout;
mod packages;
mod project;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shepherd_exec::{Confinement, Environment, Sandbox, SecretFiles};
use shepherd_model::Cancel;
use shepherd_repo::{Change, Mode, RepoPath, Repository};

use self::layout::{Layout, Location};
pub use self::packages::Packages;
pub use self::project::Project;

/// Larger files are neither read nor searched.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// How commands run.
#[derive(Clone)]
pub struct Shell {
    pub sandbox: Arc<Sandbox>,
    /// The agent adds its own config and the workspace's secret files to what this protects.
    pub confinement: Confinement,
    /// Added unfiltered to the sandbox's clean environment.
    pub env: Environment,
    /// Started afresh for each command.
    pub services: Vec<shepherd_exec::Service>,
    /// How long the project's tests may take. It can only lengthen the limits on a command.
    pub test_time: std::time::Duration,
}

pub struct Workspace {
    pub(crate) layout: Layout,
    source: Source,
    pub(crate) shell: Option<Shell>,
}

enum Source {
    /// `git` is the environment to run git in, if the folder is a work tree.
    Folder {
        git: Option<Environment>,
    },
    Change {
        repository: Repository,
        change: Arc<Change>,
        packages: Arc<Packages>,
    },
}

impl Workspace {
    /// Read-only. Every tool answers from the reviewed snapshot, and only `packages` from disk.
    pub fn change(repository: Repository, change: Arc<Change>, packages: Arc<Packages>) -> Self {
        let layout = Layout::rooted_at("/snapshot".into(), false);
        Self { layout, source: Source::Change { repository, change, packages }, shell: None }
    }

    /// A tree with no `.git`. Without a shell, or on a machine with no sandbox, there is no `bash`.
    pub fn scratch(root: &Path, shell: Option<Shell>) -> io::Result<Self> {
        let layout = Layout::rooted_at(root.canonicalize()?, true);
        Ok(Self::folder(layout, None, shell, SecretFiles::matching(hidden_files::in_scratch_tree)))
    }

    /// The user's own files. `private` are shepherd's config and state folders.
    pub(crate) fn user(
        project: &Project,
        private: &[PathBuf],
        shell: Shell,
        git: Environment,
    ) -> Self {
        let layout = Layout {
            root: project.root.clone(),
            cwd: project.cwd.clone(),
            home: Some(project.home.clone()),
            private: private.iter().map(|path| layout::resolve(path)).collect(),
            on_disk: true,
        };
        let hidden = hidden_files::in_checkout(&project.root, git.clone());
        Self::folder(layout, project.git_folder.is_some().then_some(git), Some(shell), hidden)
    }

    fn folder(
        layout: Layout,
        git: Option<Environment>,
        mut shell: Option<Shell>,
        hidden: SecretFiles,
    ) -> Self {
        if let Some(Shell { confinement, .. }) = &mut shell {
            confinement.read_only.push(".shepherd".into());
            confinement.hidden.extend_from_slice(&layout.private);
            confinement.secret_files.get_or_insert(hidden);
        }
        Self { layout, source: Source::Folder { git }, shell }
    }

    /// The environment to run git in, if the folder is a work tree.
    pub(crate) fn git_environment(&self) -> Option<&Environment> {
        if let Source::Folder { git } = &self.source { git.as_ref() } else { None }
    }

    pub(crate) fn has_git(&self) -> bool {
        !matches!(self.source, Source::Folder { git: None })
    }

    /// Found again for each call, since a command may have changed what git would find.
    pub(crate) fn repository(&self) -> shepherd_repo::Result<Repository> {
        match &self.source {
            Source::Change { repository, .. } => Ok(repository.clone()),
            Source::Folder { git } => {
                Repository::discover(&self.layout.root, git.as_deref().unwrap_or_default())
            }
        }
    }

    /// The change under review, if that is what this is.
    pub(crate) fn reviewed(&self) -> Option<&Arc<Change>> {
        match &self.source {
            Source::Change { change, .. } => Some(change),
            Source::Folder { .. } => None,
        }
    }

    pub(crate) fn packages(&self) -> Option<&Packages> {
        if let Source::Change { packages, .. } = &self.source { Some(packages) } else { None }
    }

    /// `None` for the root.
    pub(crate) fn repo_path(&self, location: &Location) -> Result<Option<RepoPath>, String> {
        match location.real.strip_prefix(&self.layout.root) {
            Ok(path) if path.as_os_str().is_empty() => Ok(None),
            Ok(path) => RepoPath::from_path(path).map(Some).map_err(|error| error.to_string()),
            Err(_) => Err(format!("{} is outside the repository", location.shown)),
        }
    }

    /// `Ok(None)` if there is no such file. The error is for the model.
    pub(crate) fn read(&self, location: &Location) -> Result<Option<Vec<u8>>, String> {
        let failed = |why: &dyn std::fmt::Display| format!("{}: {why}", location.shown);
        let too_large = || failed(&format!("larger than {} MiB", MAX_FILE_BYTES >> 20));
        let from_disk = |path: &Path| match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(&error)),
            Ok(found) if found.is_dir() => Err(failed(&"a folder, not a file")),
            // Opening a pipe or a device could block for ever.
            Ok(found) if !found.is_file() => Err(failed(&"not a regular file")),
            Ok(found) if found.len() > MAX_FILE_BYTES => Err(too_large()),
            Ok(_) => fs::read(path).map(Some).map_err(|error| failed(&error)),
        };
        let Source::Change { change, packages, .. } = &self.source else {
            return from_disk(&location.real);
        };
        let path = self.repo_path(location)?.ok_or_else(|| failed(&"a folder, not a file"))?;
        match change.head.entry(&path).map_err(|error| failed(&error))? {
            None => packages.locate(path.as_path()).map_or(Ok(None), |real| from_disk(&real)),
            Some(entry) if !entry.has_content() => Err(failed(&"a folder, not a file")),
            Some(entry) => {
                let bytes = change.head.blob(&entry.id).map_err(|error| failed(&error))?;
                match entry.mode {
                    Mode::Symlink => Err(failed(&format!("a link to {}", bytes.escape_ascii()))),
                    _ if bytes.len() as u64 > MAX_FILE_BYTES => Err(too_large()),
                    _ => Ok(Some(bytes)),
                }
            }
        }
    }

    /// The files at or under `start`, sorted, without ignored ones. Links are not followed.
    pub(crate) fn files(&self, start: &Location, cancel: &Cancel) -> Result<Vec<PathBuf>, String> {
        let (mut files, exists) = match &self.source {
            Source::Folder { .. } => (walk(&start.real, cancel), start.real.exists()),
            Source::Change { change, packages, .. } => {
                let entries = change.head.entries().map_err(|error| error.to_string())?;
                let paths = entries.iter().map(|entry| self.layout.root.join(&entry.path));
                let mut files: Vec<_> = paths.filter(|it| it.starts_with(&start.real)).collect();
                // A search of the project's own files does not stray into its packages.
                if let Some(inside) = start.inside.as_ref().filter(|_| files.is_empty()) {
                    files.extend(
                        packages.files(inside.as_ref()).map(|it| self.layout.root.join(it)),
                    );
                }
                let exists = !files.is_empty() || start.real == self.layout.root;
                (files, exists)
            }
        };
        if !exists {
            return Err(format!("{}: no such file or folder", start.shown));
        }
        files.sort_unstable();
        Ok(files)
    }
}

fn walk(start: &Path, cancel: &Cancel) -> Vec<PathBuf> {
    ignore::WalkBuilder::new(start)
        .hidden(false)
        // A scratch tree has no `.git`, and the global list would come from the environment.
        .require_git(false)
        .git_global(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .take_while(|_| !cancel.is_cancelled())
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .map(ignore::DirEntry::into_path)
        .collect()
}
