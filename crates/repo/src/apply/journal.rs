//! Replaces files one at a time, under a record from which they can all be put back.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::folder::Folder;
use super::owner::Owner;
use crate::bytes::{Bytes, replace};
use crate::error::{At, if_present};
use crate::index::{inspect, obstacle};
use crate::store::LARGEST_OBJECT;
use crate::{Error, RepoPath, Result};

const FORMAT: u32 = 1;
/// New content waits under this name beside its file, so that one rename puts it in place.
const STAGED: &str = ".shepherd-applying";

/// What was done about a fix that an earlier process left half-written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Every file had been written.
    Completed,
    /// The files are as they were before, except those that have been edited since.
    Reverted { spared: Vec<RepoPath> },
}

impl fmt::Display for Recovery {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an earlier run was interrupted while it applied a fix; ")?;
        match self {
            Self::Completed => formatter.write_str("the whole fix is in your files"),
            Self::Reverted { spared } if spared.is_empty() => {
                formatter.write_str("the fix was taken back")
            }
            Self::Reverted { spared } => {
                let spared = spared.iter().map(RepoPath::to_string).collect::<Vec<_>>().join(", ");
                write!(
                    formatter,
                    "the fix was taken back, except from what you have edited since: {spared}"
                )
            }
        }
    }
}

/// What is on disk at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    /// Nothing, or a folder.
    Absent,
    File {
        content: Bytes,
        permissions: u32,
    },
    Link(Bytes),
    /// A pipe, a device, or a file too large to have been captured.
    Other,
}

impl State {
    pub(super) fn read(root: &Path, path: &RepoPath) -> Result<Self> {
        let file = root.join(path);
        Ok(match inspect(root, path).at(&file)?.filter(|found| !found.is_dir()) {
            None => Self::Absent,
            Some(found) if found.is_symlink() => {
                Self::Link(Bytes(fs::read_link(&file).at(&file)?.into_os_string().into_vec()))
            }
            Some(found) if found.is_file() && found.len() <= LARGEST_OBJECT => Self::File {
                content: Bytes(fs::read(&file).at(&file)?),
                permissions: found.permissions().mode() & 0o7777,
            },
            Some(_) => Self::Other,
        })
    }

    /// The content and permissions of a regular file.
    pub(super) fn as_file(&self) -> Option<(&[u8], u32)> {
        let Self::File { content, permissions } = self else { return None };
        Some((&content.0, *permissions))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) path: RepoPath,
    pub(super) before: State,
    pub(super) after: State,
    /// Whose the file is, unless it is new.
    #[serde(default)]
    pub(super) owner: Option<Owner>,
    #[serde(default)]
    pub(super) attributes: Option<Attributes>,
    /// How to make the folders above it, should they be missing.
    #[serde(default)]
    pub(super) folders: Vec<Folder>,
}

impl Step {
    /// What is written takes after the file now at `source`, which is `path` unless it is moving.
    pub(super) fn new(
        root: &Path,
        path: &RepoPath,
        source: &RepoPath,
        before: State,
        after: State,
    ) -> Self {
        let (owner, attributes) = (Owner::of(root, source), Attributes::of(root, source));
        let folders = Folder::above(root, path, source);
        Self { path: path.clone(), before, after, owner, attributes, folders }
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    steps: Vec<Step>,
    /// The folders that the steps create, each after the one that holds it.
    new_folders: Vec<RepoPath>,
}

/// The sole right to write fixes to one working tree.
pub(super) struct Journal<'a> {
    root: &'a Path,
    file: &'a Path,
    /// Called between any two writes, which lets a test kill the process at each.
    on_stage: &'a dyn Fn(),
    _lock: File,
}

impl<'a> Journal<'a> {
    /// Waits for any other process that is writing.
    pub(super) fn lock(root: &'a Path, file: &'a Path, on_stage: &'a dyn Fn()) -> Result<Self> {
        file.parent().map_or(Ok(()), fs::create_dir_all).at(file)?;
        let path = file.with_extension("lock");
        let lock = File::create(&path).at(&path)?;
        lock.lock().at(&path)?;
        Ok(Self { root, file, on_stage, _lock: lock })
    }

    /// Takes every step. If one is blocked, takes them all back and returns its path.
    pub(super) fn carry_out(&self, mut steps: Vec<Step>) -> Result<Option<RepoPath>> {
        // Removals make room for a folder where a file was, and the reverse.
        steps.sort_by_key(|step| step.after != State::Absent);
        let mut new_folders: Vec<_> = steps.iter().flat_map(|step| step.path.ancestors()).collect();
        new_folders.sort();
        new_folders.dedup();
        new_folders.retain(|folder| !self.root.join(folder).is_dir());
        let record = Record { version: FORMAT, steps, new_folders };

        (self.on_stage)();
        replace(self.file, &serde_json::to_vec(&record).at(self.file)?)?;
        let blocked = self.advance(&record);
        if !matches!(blocked, Ok(None)) {
            self.revert(&record)?;
        }
        (self.on_stage)();
        fs::remove_file(self.file).at(self.file)?;
        blocked
    }

    pub(super) fn recover(&self) -> Result<Option<Recovery>> {
        let Some(text) = if_present(fs::read(self.file)).at(self.file)? else { return Ok(None) };
        let record =
            serde_json::from_slice::<Record>(&text).ok().filter(|record| record.version == FORMAT);
        let record = record.ok_or_else(|| Error::UnreadableJournal(self.file.to_owned()))?;
        let mut is_complete = true;
        for step in &record.steps {
            is_complete &= State::read(self.root, &step.path)? == step.after;
        }
        // Going on would be wrong if the user has since switched branch or undone the first half.
        let recovery = if is_complete {
            Recovery::Completed
        } else {
            Recovery::Reverted { spared: self.revert(&record)? }
        };
        fs::remove_file(self.file).at(self.file)?;
        Ok(Some(recovery))
    }

    fn advance(&self, record: &Record) -> Result<Option<RepoPath>> {
        for step in &record.steps {
            if !self.swap(record, step, &step.before, &step.after)? {
                return Ok(Some(step.path.clone()));
            }
            if step.after == State::Absent {
                // As git does, up to the first folder that is not empty.
                let _ = step
                    .path
                    .ancestors()
                    .try_for_each(|folder| fs::remove_dir(self.root.join(folder)));
            }
        }
        Ok(None)
    }

    /// Puts back each file that is as we wrote it, and returns those that are neither that nor as before.
    fn revert(&self, record: &Record) -> Result<Vec<RepoPath>> {
        for step in &record.steps {
            if obstacle(self.root, &step.path).at(self.root)?.is_none() {
                let staged = self.staged(&step.path);
                if staged.symlink_metadata().is_ok() {
                    fs::remove_file(&staged).at(&staged)?;
                }
            }
        }
        let (removals, writes): (Vec<_>, Vec<_>) =
            record.steps.iter().partition(|step| step.after == State::Absent);
        let mut spared = self.take_back(record, &writes)?;
        for folder in record.new_folders.iter().rev() {
            // One that is not empty holds something of the user's.
            let _ = fs::remove_dir(self.root.join(folder));
        }
        spared.extend(self.take_back(record, &removals)?);
        spared.sort();
        Ok(spared)
    }

    fn take_back(&self, record: &Record, steps: &[&Step]) -> Result<Vec<RepoPath>> {
        let mut spared = Vec::new();
        for &step in steps {
            let Step { path, before, after, .. } = step;
            if State::read(self.root, path)? != *before
                && !self.swap(record, step, after, before)?
            {
                spared.push(path.clone());
            }
        }
        Ok(spared)
    }

    /// Makes the step's file be `new` if it is `old` and nothing is in the way, and says whether it did.
    fn swap(&self, record: &Record, step: &Step, old: &State, new: &State) -> Result<bool> {
        let path = &step.path;
        let (file, staged) = (self.root.join(path), self.staged(path));
        let is_old = || Ok::<_, Error>(State::read(self.root, path)? == *old);
        (self.on_stage)();
        if obstacle(self.root, path).at(&file)?.is_some() || !is_old()? {
            return Ok(false);
        }
        if *new == State::Absent {
            return fs::remove_file(&file).at(&file).map(|()| true);
        }
        if inspect(self.root, path).at(&file)?.is_some_and(|found| found.is_dir()) {
            return Ok(false);
        }

        if let Some(parent) = path.parent().filter(|parent| !self.root.join(parent).is_dir()) {
            let known: Vec<_> = record.steps.iter().flat_map(|step| &step.folders).collect();
            Folder::make(self.root, &parent, &known)?;
        }
        let hand_over = || {
            step.owner.or_else(|| Owner::inherited(&file)).inspect(|owner| owner.claim(&staged));
        };
        (self.on_stage)();
        match new {
            State::File { content, permissions } => {
                let mut options = File::options();
                let mut written =
                    options.write(true).create_new(true).mode(0o600).open(&staged).at(&file)?;
                written.write_all(&content.0).at(&file)?;
                // A change of owner clears the set-id bits, so it comes first.
                hand_over();
                step.attributes.iter().for_each(|attributes| attributes.write(&staged));
                written.set_permissions(Permissions::from_mode(*permissions)).at(&file)?;
                written.sync_all().at(&file)?;
            }
            State::Link(target) => {
                symlink(OsStr::from_bytes(&target.0), &staged).at(&file)?;
                hand_over();
            }
            State::Absent | State::Other => return Ok(false),
        }
        (self.on_stage)();
        // Asked again, because writing takes long enough for an editor to save meanwhile.
        let is_swapped = is_old()?;
        if is_swapped { fs::rename(&staged, &file) } else { fs::remove_file(&staged) }.at(&file)?;
        Ok(is_swapped)
    }

    fn staged(&self, path: &RepoPath) -> PathBuf {
        self.root.join(path).with_file_name(STAGED)
    }
}
