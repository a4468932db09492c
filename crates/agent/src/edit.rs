//! Changing files: all of a call's changes are worked out first, then written together or not at all.

pub(crate) mod patch;
pub(crate) mod replace;
pub(crate) mod text_file;

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use shepherd_secrets::Masker;
use similar::{ChangeTag, TextDiff};
use tempfile::TempPath;

use self::text_file::TextFile;
use crate::event::FileDiff;
use crate::seen_files::Familiarity;
use crate::workspace::layout::Location;

/// After this long a diff settles for being coarser.
const DIFF_TIME: Duration = Duration::from_millis(500);

/// One file's change. `None` is a file that does not exist.
#[derive(Debug)]
pub(crate) struct FileChange {
    pub location: Location,
    /// Its hard links, which change with it.
    pub other_names: Vec<Location>,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The file whose mode and owner the result takes: itself, or where it was moved from.
    pub like: PathBuf,
    /// How much of it the model has read or written.
    pub familiarity: Familiarity,
}

impl FileChange {
    /// Each side is masked whole, since a hunk could show the middle of a key alone.
    pub(crate) fn diff(&self, masker: &Masker) -> FileDiff {
        let text = |bytes: &Option<Vec<u8>>| {
            let file = bytes
                .as_deref()
                .and_then(|it| TextFile::at(&self.location.shown, it))
                .unwrap_or_default();
            masker.mask(&file.text).replace("\r\n", "\n")
        };
        let (before, after, path) = (text(&self.before), text(&self.after), &self.location.shown);
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let name = |side: &Option<_>, prefix| match side {
            Some(_) => format!("{prefix}/{path}"),
            None => "/dev/null".to_owned(),
        };
        let (old, new) = (name(&self.before, "a"), name(&self.after, "b"));
        FileDiff {
            path: path.clone(),
            added: count(ChangeTag::Insert),
            removed: count(ChangeTag::Delete),
            unified: format!("--- {old}\n+++ {new}\n{}", diff.unified_diff()),
        }
    }
}

/// Writes every change or none. The error is for the model.
pub(crate) fn commit(changes: &[FileChange]) -> Result<(), String> {
    let failed = |change: &FileChange, why: &dyn std::fmt::Display| {
        format!("{}: {why}. No file was changed.", change.location.shown)
    };
    // Approval can take minutes, and the user may have been editing meanwhile.
    if let Some(stale) = changes.iter().find(|c| fs::read(&c.location.real).ok() != c.before) {
        return Err(failed(stale, &"it changed while the edit was waiting; read it again"));
    }
    let mut new_folders = NewFolders::default();
    let mut staged = Vec::new();
    for change in changes {
        let path = &change.location.real;
        let mut prepare = |bytes: &Option<Vec<u8>>, like: &Path| match bytes {
            Some(bytes) => {
                new_folders.make_for(path).and_then(|()| stage(path, bytes, like)).map(Some)
            }
            None => Ok(None),
        };
        let after = prepare(&change.after, &change.like).map_err(|error| failed(change, &error))?;
        // Installing one file cannot half fail, so it needs no way back.
        let before = if changes.len() > 1 { prepare(&change.before, path) } else { Ok(None) };
        staged.push((change, after, before.map_err(|error| failed(change, &error))?));
    }
    let mut done = Vec::new();
    for (change, after, before) in staged {
        if let Err(error) = install(after, &change.location.real) {
            let undo = |(change, before): (&FileChange, _)| {
                install(before, &change.location.real).err().map(|_| change.location.shown.clone())
            };
            let stuck: Vec<String> = done.into_iter().filter_map(undo).collect();
            if stuck.is_empty() {
                return Err(failed(change, &error));
            }
            let (path, stuck) = (&change.location.shown, stuck.join(", "));
            return Err(format!("{path}: {error}. These could not be changed back: {stuck}"));
        }
        done.push((change, before));
    }
    new_folders.0.clear();
    Ok(())
}

/// Writes `bytes` beside `path`, ready to take its place.
fn stage(path: &Path, bytes: &[u8], like: &Path) -> io::Result<TempPath> {
    let existing = fs::metadata(like).ok();
    let mode = existing.as_ref().map_or(0o666, |_| 0o600);
    let mut builder = tempfile::Builder::new();
    builder.prefix(".shepherd-edit-").permissions(Permissions::from_mode(mode));
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    if let Some(existing) = existing {
        // Only root may give a file away, and only root needs to.
        let _ = fchown(file.as_file(), Some(existing.uid()), Some(existing.gid()));
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file.into_temp_path())
}

fn install(content: Option<TempPath>, path: &Path) -> io::Result<()> {
    match content {
        Some(staged) if name_count(path) > 1 => overwrite(path, &fs::read(&staged)?),
        Some(staged) => staged.persist(path).map_err(|failure| failure.error),
        None => fs::remove_file(path),
    }
}

/// Writes in place, since a rename would part the file from its hard links. If the process is
/// killed midway, the staged copy is still beside it.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (old, file) = (fs::read(path)?, File::options().write(true).open(path)?);
    let put =
        |bytes: &[u8]| file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64));
    put(bytes).inspect_err(|_| drop(put(&old)))
}

/// How many hard links lead to the file. 0 if it is not a file.
pub(crate) fn name_count(path: &Path) -> u64 {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map_or(0, |file| file.nlink())
}

/// Folders made for new files, removed again unless the list is cleared.
#[derive(Default)]
struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    fn make_for(&mut self, file: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = file.ancestors().skip(1).take_while(|f| !f.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.0.push(folder.to_owned());
        }
        Ok(())
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in self.0.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}
