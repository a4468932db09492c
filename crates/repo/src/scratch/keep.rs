//! Sets aside clean copies of dependencies and caches, which every reset then restores.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{copy_file, remove_tree, walk};
use super::manifest::Stamp;
use super::{ScratchTree, TREE};
use crate::Result;
use crate::bytes::replace;
use crate::error::At;

const LABEL: &str = "label";

impl ScratchTree {
    /// What the last complete [`ScratchTree::keep`] said that the kept files are for.
    pub fn label(&self) -> Option<String> {
        fs::read_to_string(self.label_file()).ok()
    }

    /// Forgets what was kept, and resets. Sources are written afresh, so they are newer than any
    /// build cache that is then brought in.
    pub fn start_over(&mut self) -> Result<()> {
        remove_tree(&self.label_file())?;
        remove_tree(&self.kept)?;
        self.forget_repository()?;
        self.manifest.retain(|_| false);
        self.reset(&[])
    }

    /// Deletes the tree in `folder`.
    pub fn remove(folder: &Path) -> Result<()> {
        // First, so that a part of what was kept can never pass for the whole.
        remove_tree(&folder.join(LABEL))?;
        remove_tree(folder)
    }

    /// Keeps what is now in `folders`, other than the snapshot's files, in place of what was kept there.
    pub fn keep(&mut self, folders: &[PathBuf], label: &str) -> Result<()> {
        let folders: HashSet<&Path> =
            folders.iter().filter_map(|folder| folder.strip_prefix(&self.live).ok()).collect();
        let above: HashSet<&Path> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
        let is_inside = |path: &Path| path.ancestors().any(|folder| folders.contains(folder));
        let is_above = |path: &Path| above.contains(path);
        remove_tree(&self.label_file())?;

        let (mut new_folders, mut files, mut unchanged) =
            (HashSet::new(), Vec::new(), HashSet::new());
        walk(&self.live, |path, found| {
            if !is_inside(path) || path == Path::new(TREE).join(".git") {
                return Ok(is_above(path));
            }
            if let Some(source) = self.sources.get(path) {
                return Ok(source.is_folder());
            }
            if found.is_dir() {
                new_folders.insert(path.to_owned());
            } else if found.is_file() || found.is_symlink() {
                let copy = fs::symlink_metadata(self.kept.join(path))
                    .map(|copy| Stamp::of(&copy).to_string());
                if copy.is_ok_and(|copy| self.manifest.origin(path, found) == Some(&copy)) {
                    unchanged.insert(path.to_owned());
                } else {
                    files.push(path.to_owned());
                }
            }
            Ok(true)
        })?;
        walk(&self.kept, |path, found| {
            if !is_inside(path) {
                return Ok(is_above(path));
            }
            let is_folder = new_folders.contains(path) || self.sources.contains_key(path);
            let stays = if found.is_dir() { is_folder } else { unchanged.contains(path) };
            if !stays {
                remove_tree(&self.kept.join(path))?;
            }
            Ok(stays)
        })?;

        let parents: HashSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        for folder in new_folders.iter().map(PathBuf::as_path).chain(parents) {
            fs::create_dir_all(self.kept.join(folder)).at(&self.kept)?;
        }
        for path in &files {
            let copy = self.kept.join(path);
            copy_file(&self.live.join(path), &copy)?;
            let origin = Stamp::of(&fs::symlink_metadata(&copy).at(&copy)?).to_string();
            self.manifest.record(&self.live, path, origin)?;
        }
        self.manifest.save()?;
        replace(&self.label_file(), label.as_bytes())
    }

    fn label_file(&self) -> PathBuf {
        self.folder.join(LABEL)
    }
}
