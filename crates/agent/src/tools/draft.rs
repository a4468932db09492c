//! The files as they would be after a call's edits, and the reasons to refuse an edit.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use shepherd_secrets::count_masks;

use super::Context;
use super::read::not_found;
use crate::edit::text_file::TextFile;
use crate::edit::{FileChange, name_count};
use crate::seen_files::Familiarity;
use crate::workspace::layout::Location;

/// Every error is for the model.
pub(super) struct Draft<'a> {
    context: Context<'a>,
    changes: Vec<FileChange>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: Context<'a>) -> Self {
        Self { context, changes: Vec::new() }
    }

    pub(super) fn into_changes(mut self) -> Vec<FileChange> {
        self.changes.retain(|change| change.before != change.after);
        self.changes
    }

    fn file(&mut self, path: &str) -> Result<&mut FileChange, String> {
        let location = self.context.locate(path);
        let known = self.changes.iter().position(|change| {
            change.other_names.iter().chain([&change.location]).any(|it| it.real == location.real)
        });
        if known.is_none() {
            self.changes.push(self.open(path, location)?);
        }
        let index = known.unwrap_or(self.changes.len() - 1);
        Ok(&mut self.changes[index])
    }

    fn open(&self, path: &str, location: Location) -> Result<FileChange, String> {
        let agent = self.context.agent;
        let before = agent.shared.workspace.read(&location)?;
        let familiarity = match before.as_deref() {
            None | Some([]) => Familiarity::Whole,
            Some(content) => agent.familiarity(&location, content),
        };
        if familiarity == Familiarity::Changed {
            return Err(format!("{path} has changed since you read it. Read it again first."));
        }
        if is_read_only(&location.real) {
            return Err(format!(
                "{path} is read-only, so it may be generated or locked. Change its source, or \
                 tell the user."
            ));
        }
        // A package store or a backup may share the file, and no gate has judged that name.
        let other_names = other_names(&self.context, &location);
        if name_count(&location.real) > 1 + other_names.len() as u64 {
            return Err(format!(
                "{path} is a hard link to a file that is ignored or outside the workspace, which \
                 would change too. To change only this one, first replace it with a copy."
            ));
        }
        let (after, like) = (before.clone(), location.real.clone());
        Ok(FileChange { location, other_names, before, after, like, familiarity })
    }

    pub(super) fn existing(&mut self, path: &str) -> Result<&mut FileChange, String> {
        let context = self.context;
        let file = self.file(path)?;
        if file.after.is_none() {
            return Err(not_found(&context, &file.location));
        }
        Ok(file)
    }

    pub(super) fn vacant(&mut self, path: &str) -> Result<&mut FileChange, String> {
        let file = self.file(path)?;
        if file.after.is_some() { Err(format!("{path} already exists.")) } else { Ok(file) }
    }

    /// Checks that all of a file may be replaced. A runner's files are copies, whose loss would
    /// show in its patch; the user's may be the only ones.
    pub(super) fn allow_overwrite(&mut self, path: &str) -> Result<(), String> {
        let is_runner = self.context.agent.submit().is_some();
        let file = self.file(path)?;
        if let (Familiarity::UnreadFrom(line), false) = (file.familiarity, is_runner) {
            let unread = if line == 1 { "it".to_owned() } else { format!("it from line {line}") };
            return Err(format!(
                "{path} exists, and you have not read {unread}. Read it before you replace it, \
                 or change a part with edit_file."
            ));
        }
        file.familiarity = Familiarity::Whole;
        Ok(())
    }

    /// Replaces a file's text, which is empty if it does not exist, and keeps its encoding.
    pub(super) fn rewrite(
        &mut self,
        path: &str,
        change: impl Fn(&str) -> Result<String, String>,
    ) -> Result<(), String> {
        let shared = &self.context.agent.shared;
        let file = self.file(path)?;
        let old = TextFile::at(path, file.after.as_deref().unwrap_or_default())
            .ok_or_else(|| format!("{path} is a binary file."))?;
        // A miss is explained from the text that the model saw, so that it quotes no secret.
        let new = change(&old.text).map_err(|_| match change(&shared.mask(&old.text)) {
            Err(why) => format!("{path}: {why}"),
            Ok(_) => format!("{path}: that text holds a masked secret. Edit around it."),
        })?;
        if count_masks(&new) > count_masks(&old.text) {
            return Err(format!(
                "{path}: this would write a mask in place of a real secret. Change only the text \
                 around it."
            ));
        }
        file.after = Some(old.encode(&new).map_err(|why| format!("{path}: {why}."))?);
        Ok(())
    }

    /// Takes a file out of the draft, and returns its bytes.
    pub(super) fn remove(&mut self, path: &str) -> Result<Option<Vec<u8>>, String> {
        let file = self.existing(path)?;
        if file.location.written.is_symlink() || !file.other_names.is_empty() {
            return Err(format!("{path} is a link; remove or move it with a command."));
        }
        Ok(file.after.take())
    }
}

/// Replacing a file needs only the folder's permission, and root needs none, so neither says.
fn is_read_only(path: &Path) -> bool {
    let is_denied = |error: std::io::Error| error.kind() == ErrorKind::PermissionDenied;
    fs::metadata(path).is_ok_and(|file| file.permissions().readonly())
        || File::options().append(true).open(path).is_err_and(is_denied)
}

/// The hard links to `file` among the workspace's files.
pub(super) fn other_names(context: &Context<'_>, file: &Location) -> Vec<Location> {
    if name_count(&file.real) < 2 {
        return Vec::new();
    }
    let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|it| (it.dev(), it.ino()));
    let (workspace, wanted) = (&context.agent.shared.workspace, identity(&file.real));
    let is_link = |path: &PathBuf| *path != file.real && identity(path) == wanted;
    let files = workspace.files(&workspace.layout.top(), context.cancel).unwrap_or_default();
    files.into_iter().filter(is_link).map(|path| workspace.layout.at(path)).collect()
}
