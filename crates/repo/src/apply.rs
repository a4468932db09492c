//! Writes a change to the user's files, wholly or not at all. The index is left alone.

mod attributes;
mod folder;
mod journal;
mod line_endings;
mod origin;
mod owner;
#[cfg(test)]
mod tests;
mod undo;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::bytes::Bytes;
use crate::error::At;
use crate::index::Index;
use crate::store::LARGEST_OBJECT;
use crate::{
    Change, Error, FileChange, Mode, ObjectId, RepoPath, Repository, Result, diff, filters,
};
pub use journal::Recovery;
use journal::{Journal, State, Step};
use line_endings::in_same_style;
pub use undo::{FixLabel, Reach, UndoStore, Undone};

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Applied {
    Done,
    /// These are no longer as the change's base has them, so nothing was written.
    Stale(Vec<RepoPath>),
    /// These go through a git filter, such as git-crypt or LFS, so nothing was written.
    Filtered(Vec<RepoPath>),
}

impl Repository {
    /// Takes the files that `change` touches from its base to its head.
    ///
    /// `journal` is a file of this working tree's own, outside it. It exists only while files are
    /// being written, and if the process dies then, [`Repository::recover`] needs it.
    pub fn apply(&self, change: &Change, journal: &Path) -> Result<Applied> {
        self.apply_in_stages(change, journal, &|| {})
    }

    /// Completes or reverts an interrupted [`Repository::apply`], if there was one.
    pub fn recover(&self, journal: &Path) -> Result<Option<Recovery>> {
        if !journal.exists() {
            return Ok(None);
        }
        Journal::lock(self.root(), journal, &|| {})?.recover()
    }

    fn apply_in_stages(
        &self,
        change: &Change,
        journal: &Path,
        on_stage: &dyn Fn(),
    ) -> Result<Applied> {
        let journal = Journal::lock(self.root(), journal, on_stage)?;
        journal.recover()?;
        let blocked = match self.steps_for(change)? {
            Ok(steps) => journal.carry_out(steps)?,
            Err(refusal) => return Ok(refusal),
        };
        Ok(blocked.map_or(Applied::Done, |path| Applied::Stale(vec![path])))
    }

    /// What to do to each file, or why nothing may be done.
    fn steps_for(&self, change: &Change) -> Result<Result<Vec<Step>, Applied>> {
        let files = diff::names(&change.base, &change.head)?;
        let index = self.copy_index()?;
        let filtered = filters::drivers(&index, &self.config, files.iter().map(|file| &file.path))?;
        if !filtered.is_empty() {
            return Ok(Err(Applied::Filtered(filtered.into_keys().collect())));
        }
        let (mut steps, mut stale) = (Vec::new(), Vec::new());
        let removed: Vec<_> = files.iter().filter(|file| file.new_mode.is_none()).collect();
        for file in &files {
            match plan(&index, change, file, moved_from(change, file, &removed))? {
                Some(step) => steps.push(step),
                None => stale.push(file.path.clone()),
            }
        }
        Ok(if stale.is_empty() { Ok(steps) } else { Err(Applied::Stale(stale)) })
    }
}

/// Which of `removed` a new file takes the place of. Git sees no rename if half of a file changed.
fn moved_from<'a>(
    change: &Change,
    file: &FileChange,
    removed: &[&'a FileChange],
) -> Option<&'a FileChange> {
    if file.old_mode.is_some() || !file.new_mode.is_some_and(Mode::is_file) || removed.is_empty() {
        return None;
    }
    let renamed = change.files.iter().find(|it| it.path == file.path)?.old_path.as_ref();
    let name = file.path.as_path().file_name();
    let mut files = removed.iter().copied().filter(|it| it.old_mode.is_some_and(Mode::is_file));
    files.find(|it| renamed.map_or(it.path.as_path().file_name() == name, |old| it.path == *old))
}

/// What to do to one file, or `None` if it is not as it was captured.
fn plan(
    index: &Index,
    change: &Change,
    file: &FileChange,
    moved_from: Option<&FileChange>,
) -> Result<Option<Step>> {
    let path = &file.path;
    if [file.old_mode, file.new_mode].contains(&Some(Mode::Submodule)) {
        return Ok(None);
    }
    let before = State::read(&index.work_tree, path)?;
    let old = file.old_id.as_ref().map(|id| change.base.blob(id)).transpose()?.unwrap_or_default();
    let is_as_captured = match (&before, file.old_version()) {
        (State::Absent, None) => true,
        (State::Link(target), Some((Mode::Symlink, _))) => target.0 == old,
        (State::File { content, .. }, Some((Mode::File | Mode::Executable, id))) => {
            content.0 == old || stored_as(index, path, &content.0)? == id
        }
        _ => false,
    };
    if !is_as_captured {
        return Ok(None);
    }

    let source = moved_from.unwrap_or(file);
    let after = match file.new_version() {
        None => State::Absent,
        Some((Mode::Symlink, id)) => State::Link(Bytes(change.head.blob(&id)?)),
        Some((mode, id)) => {
            let styled = match before.as_file() {
                Some((content, _)) => in_same_style(&old, content, change.head.blob(&id)?),
                None => None,
            };
            let content = styled.map_or_else(|| checked_out(index, path, &id), Ok)?;
            let moved = moved_from.map(|it| State::read(&index.work_tree, &it.path)).transpose()?;
            let permissions = match moved.as_ref().unwrap_or(&before).as_file() {
                Some((_, permissions)) if source.old_mode == file.new_mode => permissions,
                Some((_, permissions)) => with_mode(permissions, mode),
                None => {
                    // A folder that we have just made shows the umask, which cannot be read without setting it.
                    let made = index.git_dir().join("refs");
                    with_mode(fs::metadata(&made).at(&made)?.permissions().mode() & 0o777, mode)
                }
            };
            State::File { content: Bytes(content), permissions }
        }
    };
    Ok(Some(Step::new(&index.work_tree, path, &source.path, before, after)))
}

fn with_mode(permissions: u32, mode: Mode) -> u32 {
    let executable = if mode == Mode::Executable { (permissions & 0o444) >> 2 } else { 0 };
    permissions & !0o111 | executable
}

/// The id that `git add` would give `content` at `path`.
fn stored_as(index: &Index, path: &RepoPath, content: &[u8]) -> Result<ObjectId> {
    let call = index.call("hash-object").args(["--stdin", "--path"]).arg(path.as_path());
    ObjectId::from_output(&call.input(content).run()?)
}

/// The bytes that `git checkout` would write for blob `id` at `path`.
fn checked_out(index: &Index, path: &RepoPath, id: &ObjectId) -> Result<Vec<u8>> {
    let call = index.call("cat-file").args(["--filters", "--path"]).arg(path.as_path());
    let content = call.arg(id.as_str()).run()?;
    // Nothing in these bytes shows whether git's output was whole, and they replace a user's file.
    let blob = index.store.read(id, "blob", LARGEST_OBJECT)?.content;
    if content.lines().eq(blob.lines()) || stored_as(index, path, &content)? == *id {
        Ok(content)
    } else {
        Err(Error::Malformed("a file's content"))
    }
}
