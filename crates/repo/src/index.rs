//! A private git index, through which files on disk become a snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::error::{At, if_present};
use crate::git::{GitCommand, fields, records};
use crate::object::Version;
use crate::store::{LARGEST_OBJECT, Store, new_git_dir};
use crate::{Error, Mode, ObjectId, RepoPath, Result, Snapshot, Unread, UnreadReason};

/// An index in a git directory of its own, whose new objects go to the store.
pub(crate) struct Index {
    pub(crate) store: Arc<Store>,
    pub(crate) work_tree: PathBuf,
    file: PathBuf,
    settings: Vec<(&'static str, OsString)>,
    git_dir: TempDir,
}

/// How the files on disk compare with an index.
#[derive(Default)]
pub(crate) struct Survey {
    /// Tracked paths that were edited or deleted, or are in conflict, with the mode that the index has.
    pub(crate) dirty: BTreeMap<RepoPath, Mode>,
    pub(crate) untracked: BTreeSet<RepoPath>,
    /// Paths in conflict, with our side if there is one.
    pub(crate) conflicted: BTreeMap<RepoPath, Version>,
    pub(crate) assumed_unchanged: Vec<RepoPath>,
    pub(crate) unread: Vec<Unread>,
}

impl Index {
    /// An empty index over `work_tree`.
    pub(crate) fn new(store: &Arc<Store>, work_tree: &Path) -> Result<Self> {
        let git_dir = new_git_dir(store.path(), store.lender.format)?;
        let file = git_dir.path().join("index");
        Ok(Self {
            store: Arc::clone(store),
            work_tree: work_tree.to_owned(),
            file,
            settings: Vec::new(),
            git_dir,
        })
    }

    /// An index that holds `snapshot`, with no files on disk to read attributes from.
    pub(crate) fn holding(snapshot: &Snapshot) -> Result<Self> {
        let mut index = Self::new(&snapshot.store, Path::new(""))?;
        index.work_tree = index.git_dir().join("empty");
        fs::create_dir(&index.work_tree).at(&index.work_tree)?;
        index.call("read-tree").arg(snapshot.tree().as_str()).run()?;
        Ok(index)
    }

    pub(crate) fn git_dir(&self) -> &Path {
        self.git_dir.path()
    }

    pub(crate) fn configure(&mut self, key: &'static str, value: impl AsRef<OsStr>) {
        self.settings.push((key, value.as_ref().to_owned()));
    }

    /// Starts from a copy of the index file `source`, if there is one.
    pub(crate) fn copy_from(&self, source: &Path) -> Result<()> {
        let Some(mut original) = if_present(File::open(source)).at(source)? else { return Ok(()) };
        let mut copy = File::create(&self.file).at(&self.file)?;
        io::copy(&mut original, &mut copy).at(source)?;
        // Git rereads files as new as the index. A later time would hide an edit made in the same second as `git add`.
        original.metadata().and_then(|metadata| copy.set_modified(metadata.modified()?)).at(source)
    }

    pub(crate) fn call(&self, subcommand: &'static str) -> GitCommand {
        let mut call = self.store.git.isolated(self.git_dir(), subcommand);
        call.command.current_dir(&self.work_tree);
        call.settings(self.settings.iter().cloned())
            .env("GIT_WORK_TREE", &self.work_tree)
            .env("GIT_INDEX_FILE", &self.file)
            .env("GIT_OBJECT_DIRECTORY", self.store.path().join("objects"))
            .env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Compares tracked files with the disk, and lists what further `options` of `git ls-files` ask for.
    ///
    /// `git status` would do the same, but it also starts git in each submodule, under that submodule's configuration.
    pub(crate) fn survey(&self, options: &[&str]) -> Result<Survey> {
        let listing = self
            .call("ls-files")
            .args(["-z", "-v", "--stage", "--modified"])
            .args(options)
            .finish()?;
        let mut survey = Survey::default();
        for line in listing.output.stderr.lines() {
            let folder = line
                .strip_prefix(b"warning: could not open directory '")
                .and_then(|rest| rest.rsplit_once_str("'"));
            let path = folder.and_then(|(folder, _)| RepoPath::from_bytes(folder).ok());
            survey
                .unread
                .extend(path.map(|path| Unread { path, reason: UnreadReason::Unreadable }));
        }
        for record in records(&listing.stdout()?)? {
            survey.note(record)?;
        }
        Ok(survey)
    }

    /// Decides what to do about each path that differs, by what is on disk there.
    pub(crate) fn plan(&self, survey: Survey) -> Staging {
        let mut staging = Staging { unread: survey.unread, ..Staging::default() };
        let untracked = survey.untracked.into_iter().map(|path| (path, Mode::File));
        for (path, mode) in survey.dirty.into_iter().chain(untracked) {
            let reason = match inspect(&self.work_tree, &path) {
                Ok(Some(found)) if found.is_file() && found.len() > LARGEST_OBJECT => {
                    UnreadReason::TooLarge
                }
                Ok(Some(found))
                    if found.is_symlink()
                        || (found.is_dir() && mode == Mode::Submodule)
                        || self.can_read(&path, &found) =>
                {
                    staging.add.push(path);
                    continue;
                }
                Ok(Some(found)) if !found.is_dir() => UnreadReason::Unreadable,
                Ok(_) => {
                    staging.set.push((path, None));
                    continue;
                }
                Err(_) => UnreadReason::Unreadable,
            };
            staging.unread.push(Unread { path, reason });
        }
        staging
    }

    fn can_read(&self, path: &RepoPath, found: &Metadata) -> bool {
        found.is_file() && File::open(self.work_tree.join(path)).is_ok()
    }

    /// Carries out `staging`, and returns what the index then holds.
    pub(crate) fn stage(&self, staging: &Staging) -> Result<Snapshot> {
        if !staging.set.is_empty() {
            let any_id = self.store.lender.format.empty_tree();
            let removal =
                |path: &RepoPath| [format!("0 {any_id}\t").as_bytes(), path.as_bytes()].concat();
            let addition = |(path, entry): &(RepoPath, Version)| {
                entry.as_ref().map(|(mode, id)| {
                    [format!("{} {id}\t", mode.octal()).as_bytes(), path.as_bytes()].concat()
                })
            };
            // Removing first drops every side of a conflict, and makes room for a folder where a file was.
            let records = staging
                .set
                .iter()
                .map(|(path, _)| removal(path))
                .chain(staging.set.iter().filter_map(addition));
            self.call("update-index").args(["-z", "--index-info"]).records(records).run()?;
        }
        if !staging.add.is_empty() {
            let call =
                self.call("update-index").args(["--add", "--remove", "--replace", "-z", "--stdin"]);
            call.records(staging.add.iter().map(RepoPath::as_bytes)).run()?;
        }
        // A partial clone lacks the files that it has not checked out.
        let tree = self
            .call("write-tree")
            .args(self.store.lender.is_partial.then_some("--missing-ok"))
            .run()?;
        Ok(Snapshot::of_tree(&self.store, ObjectId::from_output(&tree)?))
    }
}

/// Changes to make to an index.
#[derive(Default)]
pub(crate) struct Staging {
    /// Entries to set outright, or with `None` to remove.
    pub(crate) set: Vec<(RepoPath, Version)>,
    /// Paths to read from disk.
    pub(crate) add: Vec<RepoPath>,
    /// Paths that stay as the index has them.
    pub(crate) unread: Vec<Unread>,
}

impl Survey {
    /// Takes in one record of `git ls-files -v --stage`.
    fn note(&mut self, record: &[u8]) -> Result<()> {
        let malformed = || Error::Malformed("the index");
        match record {
            [b'H' | b'S' | b's', b' ', ..] => {}
            [b'?', b' ', folder @ .., b'/'] => {
                self.unread.push(Unread {
                    path: RepoPath::from_bytes(folder)?,
                    reason: UnreadReason::NestedRepository,
                });
            }
            // A name that git refuses to track, such as `.GIT`, can never be part of a change.
            [b'?', b' ', path @ ..] => self.untracked.extend(RepoPath::from_bytes(path)),
            _ => {
                let (details, path) = record.split_once_str("\t").ok_or_else(malformed)?;
                let [tag, mode, id, stage] = fields(details, b' ').ok_or_else(malformed)?;
                let (path, mode) =
                    (RepoPath::from_bytes(path)?, Mode::from_octal(mode).ok_or_else(malformed)?);
                if stage != b"0" {
                    let ours = self.conflicted.entry(path.clone()).or_default();
                    if stage == b"2" {
                        *ours = Some((mode, ObjectId::from_output(id)?));
                    }
                }
                if tag == b"h" {
                    self.assumed_unchanged.push(path);
                } else {
                    self.dirty.insert(path, mode);
                }
            }
        }
        Ok(())
    }
}

/// What is at `path` below `root`, where a path that leads through a link or a file does not exist.
pub(crate) fn inspect(root: &Path, path: &RepoPath) -> io::Result<Option<Metadata>> {
    if obstacle(root, path)?.is_some() {
        Ok(None)
    } else {
        if_present(fs::symlink_metadata(root.join(path)))
    }
}

/// The link or file that stands where one of the folders above `path` should be.
pub(crate) fn obstacle(root: &Path, path: &RepoPath) -> io::Result<Option<RepoPath>> {
    for folder in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
        if if_present(fs::symlink_metadata(root.join(&folder)))?
            .is_some_and(|found| !found.is_dir())
        {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}
