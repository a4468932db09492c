//! Files that shepherd writes into the user's repository.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use shepherd_text::Digest;
use tempfile::{NamedTempFile, PersistError};

use crate::failure::Failure;
use crate::terminal::{self, CAUTION, GOOD, inert};

const MARK: &str = "# Written by shepherd, which leaves this file alone once you edit it: ";
/// Far more than shepherd writes.
const MAX_BYTES: u64 = 1 << 20;

/// A Markdown file with YAML front matter. It carries a digest of itself, by which a later run
/// knows that nobody has edited it.
pub(crate) struct Document<'a> {
    /// From the repository's root.
    pub(crate) path: String,
    /// Starts with a `---` line.
    pub(crate) text: &'a str,
}

enum Found {
    Nothing,
    /// Without its mark.
    Ours(String),
    Theirs,
}

impl Document<'_> {
    /// Writes the file unless one is there that shepherd did not write, and says which.
    pub(crate) fn install(&self, root: &Path) -> Result<(), Failure> {
        let Self { path, text } = self;
        let shown = inert(path);
        let marked = text.replacen('\n', &format!("\n{MARK}{}\n", Digest::of([text])), 1);
        match find(&root.join(path)) {
            Found::Ours(present) if present == *text => {
                return terminal::out(format_args!("{shown} is up to date\n"));
            }
            Found::Theirs => {
                return terminal::out(format_args!(
                    "{CAUTION}Kept{CAUTION:#} {shown}, which you wrote or edited; delete it to have it written anew\n"
                ));
            }
            Found::Ours(_) => write(root, path, &marked, NamedTempFile::persist)?,
            Found::Nothing => create(root, path, &marked)?,
        }
        terminal::out(format_args!("{GOOD}Wrote{GOOD:#} {shown}\n"))
    }
}

/// Removes a [`Document`] that is no longer wanted, if it is as shepherd wrote it.
pub(crate) fn retire(root: &Path, path: &str) -> Result<(), Failure> {
    let file = root.join(path);
    if !matches!(find(&file), Found::Ours(_)) || !is_inside(root, &file) {
        return Ok(());
    }
    fs::remove_file(file)
        .map_err(|error| Failure::new(format!("cannot remove {path}: {error}"), None))?;
    terminal::out(format_args!("{GOOD}Removed{GOOD:#} {}\n", inert(path)))
}

fn find(file: &Path) -> Found {
    match file.symlink_metadata() {
        Err(_) => Found::Nothing,
        Ok(found) if found.is_file() && found.len() <= MAX_BYTES => {
            let text = fs::read_to_string(file).unwrap_or_default();
            unmarked(&text).map_or(Found::Theirs, Found::Ours)
        }
        Ok(_) => Found::Theirs,
    }
}

/// The text without its mark, if the mark holds. Git may have changed the line endings.
fn unmarked(text: &str) -> Option<String> {
    let text = text.replace("\r\n", "\n");
    let (before, rest) = text.split_once(MARK)?;
    let (digest, after) = rest.split_once('\n')?;
    Some(format!("{before}{after}")).filter(|text| Digest::of([text]).as_str() == digest)
}

/// Writes a new file at `path` in the repository. It appears whole, and never replaces another.
pub(crate) fn create(root: &Path, path: &str, text: &str) -> Result<(), Failure> {
    write(root, path, text, NamedTempFile::persist_noclobber)
}

/// Replaces a file of the user's, or creates it. Its mode stays, and so does a link to it.
pub(crate) fn rewrite(root: &Path, path: &str, text: &str) -> Result<(), Failure> {
    let Ok(real) = root.join(path).canonicalize() else { return create(root, path, text) };
    let Some(inside) = real.strip_prefix(root).ok().and_then(Path::to_str) else {
        return Err(Failure::new(
            format!("cannot write {path}: it leads out of the repository"),
            None,
        ));
    };
    write(root, inside, text, |staged, file| {
        let mode =
            file.metadata().and_then(|old| staged.as_file().set_permissions(old.permissions()));
        match mode {
            Ok(()) => staged.persist(file),
            Err(error) => Err(PersistError { error, file: staged }),
        }
    })
}

fn write(
    root: &Path,
    path: &str,
    text: &str,
    put_in_place: fn(NamedTempFile, PathBuf) -> Result<File, PersistError>,
) -> Result<(), Failure> {
    let attempt = |file: PathBuf| -> io::Result<()> {
        if !is_inside(root, &file) {
            return Err(io::Error::other("its folder is a link that leaves the repository"));
        }
        let folder = file.parent().unwrap_or(root);
        fs::create_dir_all(folder)?;
        let permissions = PermissionsExt::from_mode(0o666);
        let mut staged = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        staged.write_all(text.as_bytes())?;
        put_in_place(staged, file)?;
        Ok(())
    };
    attempt(root.join(path))
        .map_err(|error| Failure::new(format!("cannot write {path}: {error}"), None))
}

fn is_inside(root: &Path, file: &Path) -> bool {
    let existing = file.ancestors().skip(1).find(|folder| folder.symlink_metadata().is_ok());
    existing.is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real.starts_with(root)))
}
