//! Walks, copies and removes files in folders that anything may have been done to.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::{At, if_present};

const FOLDER_MODE: u32 = 0o755;

/// Shows `visit` everything below `root` by relative path, and enters a folder if it returns true.
///
/// No link is followed. A folder is given the usual permissions before it is entered.
pub(super) fn walk(
    root: &Path,
    mut visit: impl FnMut(&Path, &Metadata) -> Result<bool>,
) -> Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(relative) = pending.pop() {
        let folder = root.join(&relative);
        let entries = if_present(fs::read_dir(&folder)).at(&folder)?;
        for entry in entries.into_iter().flatten().collect::<Vec<_>>() {
            let entry = entry.at(&folder)?;
            let (path, found) = (relative.join(entry.file_name()), entry.metadata().at(&folder)?);
            if visit(&path, &found)? && found.is_dir() {
                if found.permissions().mode() & 0o777 != FOLDER_MODE {
                    fs::set_permissions(entry.path(), Permissions::from_mode(FOLDER_MODE))
                        .at(&entry.path())?;
                }
                pending.push(path);
            }
        }
    }
    Ok(())
}

/// Removes whatever is at `path`, even if, like Go's module cache, it has read-only folders in it.
pub(super) fn remove_tree(path: &Path) -> Result<()> {
    match if_present(fs::symlink_metadata(path)).at(path)? {
        None => Ok(()),
        Some(found) if !found.is_dir() => fs::remove_file(path).at(path),
        Some(_) if fs::remove_dir_all(path).is_ok() => Ok(()),
        Some(_) => {
            fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE)).at(path)?;
            walk(path, |_, _| Ok(true))?;
            fs::remove_dir_all(path).at(path)
        }
    }
}

/// Whether a command removed this folder from an overlay and made it anew. It then hides what the
/// overlay would show, though it looks like any other.
pub(super) fn is_opaque(folder: &Path) -> bool {
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut [0; 8]).is_ok()
}

/// Copies a link as a link, or a file with its modification time, by which build tools judge it.
///
/// Nothing may be at `to` yet. The copy shares no inode, so a write to one never reaches the other.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let found = fs::symlink_metadata(from).at(from)?;
    if found.is_symlink() {
        return symlink(fs::read_link(from).at(from)?, to).at(to);
    }
    let mut original = File::open(from).at(from)?;
    let mode = found.permissions().mode() & 0o777;
    let mut copy = File::options().write(true).create_new(true).mode(mode).open(to).at(to)?;
    io::copy(&mut original, &mut copy).at(to)?;
    copy.set_modified(found.modified().at(from)?).at(to)
}
