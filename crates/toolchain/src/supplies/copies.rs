//! Gives a scratch tree the user's dependencies and builds: under an overlay, or else as copies.
//!
//! Plain sharing would test the wrong code: a workspace package in `node_modules` and an editable
//! install both lead back to the user's files, and Cargo takes any newer build for its own. So even
//! with an overlay, the tree has its own version of each file that would mislead.

use std::fs::{self, Metadata};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;
use shepherd_exec::Overlay;
use shepherd_repo::{Error, Result, copy_file};
use shepherd_text::{Digest, pattern};
use walkdir::{DirEntry, WalkDir};

use super::at;
use super::environment::Move;
use crate::dependencies::{Installed, Kind};

/// For one tree, which holds each copy twice: once in use and once clean.
const COPY_LIMIT: u64 = 3 << 30;
/// Launchers and path files are small; anything larger is a real program.
const LARGEST_LAUNCHER: u64 = 1 << 20;

/// How the bulk of what is installed reaches a tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bulk {
    Overlaid,
    Copied,
}

/// The folders of `installed` that can stay where they are, and show through in the tree.
pub fn overlays(installed: &[Installed], moved: Move) -> Vec<Overlay> {
    let folders = installed.iter().flat_map(|it| match it.kind {
        Kind::File | Kind::Output => Vec::new(),
        Kind::Packages { .. } => vec![it.path.clone()],
        Kind::Builds { shared, .. } => shared.iter().map(|part| it.path.join(part)).collect(),
    });
    let overlays = folders
        .map(|path| Overlay { lower: moved.checkout.join(&path), upper: moved.tree.join(path) });
    overlays.filter(|it| it.lower.canonicalize().is_ok_and(|real| real == it.lower)).collect()
}

/// Changes when the user installs or removes a package. Build caches play no part: tools check those themselves.
pub fn fingerprint(checkout: &Path, installed: &[Installed]) -> Digest {
    let marks = installed.iter().flat_map(|folder| {
        // A folder itself changes with the hidden ones, such as `.cache`, which change with every build.
        let (top, depth) = match folder.kind {
            Kind::File => (0, 0),
            Kind::Output => (0, usize::MAX),
            Kind::Packages { depth } => (1, depth),
            Kind::Builds { .. } => (1, 0),
        };
        let entries =
            WalkDir::new(checkout.join(&folder.path)).max_depth(depth).sort_by_file_name();
        entries.into_iter().flatten().skip(top).filter(|entry| {
            !(entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b"."))
        })
    });
    let marks = marks.map(|mark| {
        format!(
            "{:?} {:?}",
            mark.path(),
            mark.metadata().ok().and_then(|found| found.modified().ok())
        )
    });
    Digest::of(marks.chain(installed.iter().map(|it| format!("{:?}", it.path))))
}

/// Brings each of `installed` that fits, and returns a note on each that does not.
///
/// The tree's sources are no older than `sources_written`.
pub fn bring(
    installed: &[Installed],
    bulk: Bulk,
    moved: Move,
    sources_written: SystemTime,
    is_secret: fn(&Path) -> bool,
    should_stop: &dyn Fn() -> bool,
) -> Result<Vec<String>> {
    let (mut room, mut notes) = (COPY_LIMIT, Vec::new());
    for folder in installed {
        // A repository's settings may hold a login. Libraries need their sample keys and certificates.
        let is_withheld = |path: &Path| {
            path.ends_with(".git")
                || path.ends_with("config")
                    && moved.checkout.join(path).with_file_name("HEAD").is_file()
                || path.parent() == Some(&folder.path)
                    && is_secret(path)
                    && moved.checkout.join(path).is_file()
        };
        let mut files = list(moved.checkout, folder, bulk, &is_withheld);
        if matches!(folder.kind, Kind::Builds { .. }) {
            // The tool would take these for builds of the tree's sources.
            files.retain(|(_, found)| {
                found.is_dir() || found.modified().is_ok_and(|time| time < sources_written)
            });
        }
        let copied = files.iter().filter(|_| !is_shared(folder.kind, bulk));
        let size = copied.map(|(_, found)| found.len()).sum();
        let Some(left) = room.checked_sub(size) else {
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
            if is_withheld(&path) {
                // An empty file keeps it from showing through.
                if is_shared(folder.kind, bulk) {
                    let to = moved.tree.join(&path);
                    let place = to.parent().map_or(Ok(()), fs::create_dir_all);
                    place.and_then(|()| fs::write(&to, "")).map_err(at(&to))?;
                }
                continue;
            }
            match copy(&path, &found, folder.kind, bulk, moved) {
                // The user's own build may be replacing it right now.
                Err(_) if moved.checkout.join(&path).symlink_metadata().is_err() => {}
                copied => copied?,
            }
        }
    }
    Ok(notes)
}

/// What may need a copy, by path from the root, each folder before what it holds.
fn list(
    checkout: &Path,
    folder: &Installed,
    bulk: Bulk,
    is_withheld: &dyn Fn(&Path) -> bool,
) -> Vec<(PathBuf, Metadata)> {
    let top = checkout.join(&folder.path);
    let parts: Vec<_> = match folder.kind {
        Kind::Builds { copied, .. } if bulk == Bulk::Overlaid => copied.to_vec(),
        Kind::Builds { shared, copied } => [shared, copied].concat(),
        Kind::File | Kind::Output | Kind::Packages { .. } => vec![""],
    };
    let parts: Vec<_> = parts.iter().map(|part| top.join(part)).collect();
    let is_wanted = |entry: &DirEntry| {
        let path = entry.path();
        !path.parent().is_some_and(|folder| folder.ends_with(".git"))
            && parts.iter().any(|part| part.starts_with(path) || path.starts_with(part))
    };
    let is_plain_bulk = |entry: &DirEntry| {
        let is_near_top = entry.file_type().is_dir() && entry.depth() <= 1;
        let may_mislead = entry.path_is_symlink()
            || entry.path().strip_prefix(checkout).is_ok_and(is_withheld)
            || may_name_the_checkout(entry.path())
            || notes_origins(entry.path());
        is_shared(folder.kind, bulk) && !is_near_top && !may_mislead
    };
    let entries = WalkDir::new(&top).into_iter().filter_entry(is_wanted).flatten();
    let found = |entry: DirEntry| {
        Some((entry.path().strip_prefix(checkout).ok()?.to_owned(), entry.metadata().ok()?))
    };
    entries.filter(|entry| !is_plain_bulk(entry)).filter_map(found).collect()
}

fn is_shared(kind: Kind, bulk: Bulk) -> bool {
    bulk == Bulk::Overlaid && matches!(kind, Kind::Packages { .. })
}

fn copy(path: &Path, found: &Metadata, kind: Kind, bulk: Bulk, moved: Move) -> Result<()> {
    let (from, to) = (moved.checkout.join(path), moved.tree.join(path));
    let is_shared = is_shared(kind, bulk);
    let place = || to.parent().map_or(Ok(()), fs::create_dir_all).map_err(at(&to));
    if found.is_dir() {
        // A `PATH` that names one of these is moved only if the tree has it.
        let is_needed = !is_shared
            || !to.parent().is_some_and(|up| up.ends_with("node_modules"))
            || to.ends_with(".bin");
        if is_needed { fs::create_dir_all(&to).map_err(at(&to)) } else { Ok(()) }
    } else if found.is_symlink() {
        let target = fs::read_link(&from).map_err(at(&from))?;
        match moved.path(&target) {
            None if is_shared => Ok(()),
            inside => {
                place().and_then(|()| symlink(inside.unwrap_or(target), &to).map_err(at(&to)))
            }
        }
    } else if !found.is_file() {
        Ok(())
    } else if matches!(kind, Kind::Packages { .. })
        && (notes_origins(path) || found.len() <= LARGEST_LAUNCHER && may_name_the_checkout(path))
    {
        let original = fs::read(&from).map_err(at(&from))?;
        let content = if original.contains(&0) { original.clone() } else { moved.text(&original) };
        let content = if notes_origins(path) { with_bare_hosts(&content) } else { content };
        // By its `pyvenv.cfg`, a folder is known to be no part of a patch.
        if is_shared && content == original && !path.ends_with("pyvenv.cfg") {
            return Ok(());
        }
        place()?;
        fs::write(&to, content)
            .and_then(|()| fs::set_permissions(&to, found.permissions()))
            .map_err(at(&to))
    } else if is_shared {
        Ok(())
    } else {
        place().and_then(|()| copy_file(&from, &to))
    }
}

/// Whether an installer notes in this file where it downloaded from.
fn notes_origins(path: &Path) -> bool {
    [
        "direct_url.json",
        "node_modules/.modules.yaml",
        "node_modules/.package-lock.json",
        "node_modules/.yarn-integrity",
        "composer/installed.json",
    ]
    .iter()
    .any(|end| path.ends_with(end))
}

/// `text` without the login, path and query of each web address, any of which may be a token.
fn with_bare_hosts(text: &[u8]) -> Vec<u8> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(https?:)(?:\\?/){2}(?:[^\s"'/]*@)?([^\s"'/?#\\]*)(?:[^\s"'\\]|\\/)*"#)
    });
    ADDRESS.replace_all(&String::from_utf8_lossy(text), "$1//$2/").into_owned().into_bytes()
}

/// Whether this is a launcher, or one of the files by which Python or PHP finds the project's own code.
fn may_name_the_checkout(path: &Path) -> bool {
    let is_in = |name: &str| path.parent().is_some_and(|folder| folder.ends_with(name));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_in("bin")
        || is_in(".bin")
        || [".pth", ".egg-link", "pyvenv.cfg", "direct_url.json"]
            .iter()
            .any(|end| name.ends_with(end))
        || (is_in("vendor/composer") && name.ends_with(".php"))
        || (is_in("site-packages") && name.contains("editable"))
}
