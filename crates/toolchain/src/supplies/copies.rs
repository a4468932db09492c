//! Gives a scratch tree its own copies of the user's dependencies and build caches.
//!
//! Sharing them would test the wrong code: a workspace package in `node_modules` and an editable
//! install both lead back to the user's files, and Cargo takes any newer build for its own.

use std::fs::{self, Metadata};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use shepherd_repo::{Error, Result, copy_file};
use shepherd_text::Digest;
use walkdir::WalkDir;

use super::at;
use super::environment::Move;
use crate::dependencies::{Installed, Kind};

/// For one tree, which holds each copy twice: once in use and once clean.
const COPY_LIMIT: u64 = 3 << 30;
/// What saves Cargo from building dependencies again. Finished programs are the user's code.
const CARGO_PARTS: [&str; 4] = ["CACHEDIR.TAG", "debug/.fingerprint", "debug/build", "debug/deps"];
/// Launchers and path files are small; anything larger is a real program.
const LARGEST_LAUNCHER: u64 = 1 << 20;

/// Changes when the user installs or removes a package. Build caches play no part: tools check those themselves.
pub fn fingerprint(checkout: &Path, installed: &[Installed]) -> Digest {
    let marks = installed.iter().flat_map(|folder| {
        let depth = match folder.kind {
            Kind::Packages => 1,
            // As far as `lib/python3.x/site-packages`.
            Kind::VirtualEnvironment => 3,
            Kind::CargoTarget => 0,
        };
        let entries =
            WalkDir::new(checkout.join(&folder.path)).max_depth(depth).sort_by_file_name();
        // The folder itself changes with the hidden ones, such as `.cache`, which change with every build.
        entries.into_iter().flatten().skip(1).filter(|entry| {
            !(entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b"."))
        })
    });
    Digest::of(marks.map(|mark| {
        format!(
            "{:?} {:?}",
            mark.path(),
            mark.metadata().ok().and_then(|found| found.modified().ok())
        )
    }))
}

/// Copies each of `installed` that fits, and returns a note on each that does not.
///
/// The tree's sources are no older than `sources_written`.
pub fn bring(
    installed: &[Installed],
    moved: Move,
    sources_written: SystemTime,
    should_stop: &dyn Fn() -> bool,
) -> Result<Vec<String>> {
    let (mut room, mut notes) = (COPY_LIMIT, Vec::new());
    for folder in installed {
        // The snapshot's own files come first, and one of them could be a link.
        if moved.tree.join(&folder.path).symlink_metadata().is_ok() {
            continue;
        }
        let mut files = list(moved.checkout, folder);
        if folder.kind == Kind::CargoTarget {
            // Cargo would take these for builds of the tree's sources.
            files.retain(|(_, found)| {
                found.is_dir() || found.modified().is_ok_and(|time| time < sources_written)
            });
        }
        let Some(left) = room.checked_sub(files.iter().map(|(_, found)| found.len()).sum()) else {
            notes.push(format!(
                "{} was not copied to a scratch tree, which takes at most {} GiB; the policy's `setup` can fill it instead",
                folder.path.display(),
                COPY_LIMIT >> 30
            ));
            continue;
        };
        room = left;
        for (path, found) in files {
            if should_stop() {
                return Err(Error::Interrupted);
            }
            match copy(&path, &found, folder.kind, moved) {
                // The user's own build may be replacing it right now.
                Err(_) if moved.checkout.join(&path).symlink_metadata().is_err() => {}
                copied => copied?,
            }
        }
    }
    Ok(notes)
}

/// What to copy, by path from the root, each folder before what it holds.
fn list(checkout: &Path, folder: &Installed) -> Vec<(PathBuf, Metadata)> {
    let top = checkout.join(&folder.path);
    let parts = CARGO_PARTS.map(|part| top.join(part));
    let is_wanted = |path: &Path| {
        folder.kind != Kind::CargoTarget
            || parts.iter().any(|part| part.starts_with(path) || path.starts_with(part))
    };
    let entries = WalkDir::new(&top)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git" && is_wanted(entry.path()));
    let found = |entry: walkdir::DirEntry| {
        Some((entry.path().strip_prefix(checkout).ok()?.to_owned(), entry.metadata().ok()?))
    };
    entries.flatten().filter_map(found).collect()
}

fn copy(path: &Path, found: &Metadata, kind: Kind, moved: Move) -> Result<()> {
    let (from, to) = (moved.checkout.join(path), moved.tree.join(path));
    if found.is_dir() {
        fs::create_dir(&to).map_err(at(&to))
    } else if found.is_symlink() {
        let target = fs::read_link(&from).map_err(at(&from))?;
        symlink(moved.path(&target).unwrap_or(target), &to).map_err(at(&to))
    } else if !found.is_file() {
        Ok(())
    } else if kind != Kind::CargoTarget
        && found.len() <= LARGEST_LAUNCHER
        && may_name_the_checkout(path)
    {
        let content = fs::read(&from).map_err(at(&from))?;
        let content = if content.contains(&0) { content } else { moved.text(&content) };
        fs::write(&to, content)
            .and_then(|()| fs::set_permissions(&to, found.permissions()))
            .map_err(at(&to))
    } else {
        copy_file(&from, &to)
    }
}

/// Whether this is a launcher, or one of the files by which Python finds an editable install.
fn may_name_the_checkout(path: &Path) -> bool {
    let is_in = |name: &str| path.parent().is_some_and(|folder| folder.ends_with(name));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_in("bin")
        || is_in(".bin")
        || [".pth", ".egg-link", "pyvenv.cfg", "direct_url.json"]
            .iter()
            .any(|end| name.ends_with(end))
        || (is_in("site-packages") && name.contains("editable"))
}
