//! The folder that a harness works in.

use std::collections::BTreeMap;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use shepherd_agent::{Shell, Variant};
use shepherd_exec::{Confinement, Grants};
use shepherd_repo::ScratchTree;
use shepherd_secrets::{Redaction, is_secret_file};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::HarnessSetup;
use super::adapter::Access;
use crate::runner::{AgentRunner, Site};

/// A folder this old was left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Tree {
    pub access: Access,
    root: PathBuf,
    shell: Shell,
    redaction: Redaction,
    /// The files before the run, if it may only read them.
    before: Option<Stamps>,
    /// Holds a reviewer's files, and what an adapter has to pass in a file.
    folder: TempDir,
}

/// Each file's inode, size and change time. A program cannot set the last of them back.
type Stamps = BTreeMap<PathBuf, (u64, u64, i64, i64)>;

impl Tree {
    /// A fixer's own scratch tree, or for a reviewer a new one that no other runner shares.
    pub(super) fn open(
        site: &Site,
        variant: Variant,
        own: &AgentRunner,
        setup: &HarnessSetup,
    ) -> io::Result<Self> {
        let folder = new_folder(&setup.cache.join("harness"))?;
        let (root, shell, access) = match site {
            Site::Change(change) => {
                let fill = || {
                    let mut tree =
                        ScratchTree::open(&own.repository, folder.path(), &change.head, |path| {
                            is_secret_file(path)
                        })?;
                    tree.reset(&[]).map(|()| tree.root())
                };
                (fill().map_err(io::Error::other)?, None, Access::Read)
            }
            Site::Scratch { root, shell } => {
                let access = if variant.is_read_only() { Access::Read } else { Access::Edit };
                (root.canonicalize()?, shell.as_deref().cloned(), access)
            }
        };
        let shell = shell.unwrap_or_else(|| Shell {
            sandbox: Arc::clone(&setup.sandbox),
            confinement: Confinement {
                private_folder: Some(folder.path().join("commands")),
                ..Confinement::new(&root)
            },
            env: Vec::new(),
            services: Vec::new(),
            test_time: Duration::ZERO,
        });
        let has_dependencies = matches!(site, Site::Scratch { .. });
        // A scratch tree holds the project's test keys, and nothing masks what a harness reads.
        let is_denied =
            |path: &Path| is_secret_file(path) || own.rules.denies_reading(&path.to_string_lossy());
        let redaction = Redaction::apply(&root, &own.masker, &is_denied, has_dependencies)?;
        let before = (access == Access::Read).then(|| stamps(&root));
        Ok(Self { access, root, shell, redaction, before, folder })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// A folder outside the tree for an adapter's own files.
    pub(super) fn notes(&self) -> &Path {
        self.folder.path()
    }

    /// What shepherd's own sandbox would let a command in this tree see.
    pub(super) fn grants(&self, access: Access) -> io::Result<Grants> {
        let Shell { sandbox, confinement, env, .. } = &self.shell;
        let mut grants = sandbox.grants(confinement, env).map_err(io::Error::other)?;
        if access == Access::Read {
            let in_tree = grants.writable.extract_if(.., |path| path.starts_with(&self.root));
            grants.readable.extend(in_tree);
        }
        Ok(grants)
    }

    /// Leaves only the harness's edits. Returns a file that changed though none was meant to.
    pub(super) fn close(self) -> io::Result<Option<PathBuf>> {
        let changed = self.before.and_then(|before| {
            let after = stamps(&self.root);
            let mut paths = after.keys().chain(before.keys());
            paths.find(|path| before.get(*path) != after.get(*path)).cloned()
        });
        self.redaction.restore()?;
        Ok(changed)
    }
}

fn new_folder(parent: &Path) -> io::Result<TempDir> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    for entry in fs::read_dir(parent)?.flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        if age.is_ok_and(|age| age.is_ok_and(|age| age > ABANDONED_AFTER)) {
            // What cannot be removed now is tried again next time.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    tempfile::Builder::new().prefix("run-").tempdir_in(parent.canonicalize()?)
}

/// Folders are left out, because a sandbox makes empty ones to mount on.
fn stamps(root: &Path) -> Stamps {
    let files =
        WalkDir::new(root).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    let stamped = files.filter_map(|entry| {
        let found = entry.metadata().ok()?;
        let path = entry.path().strip_prefix(root).ok()?.to_owned();
        Some((path, (found.ino(), found.len(), found.ctime(), found.ctime_nsec())))
    });
    stamped.collect()
}
