//! Decides which new files in a scratch tree are build artifacts. Ignore rules that were written in
//! the tree do not count, since they could hide a part of the patch.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{RepoPath, Repository, Result, Snapshot};

/// Building or testing makes these. Projects often leave them to an ignore file that the tool writes.
const TOOL_FOLDERS: [&str; 5] =
    ["__pycache__", "node_modules", ".hypothesis", ".phpunit.cache", ".egg-info"];
const TOOL_FILES: [&str; 5] =
    ["Cargo.lock", "Gemfile.lock", ".phpunit.result.cache", ".coverage", ".tsbuildinfo"];
/// A folder with one of these is a cache, a build or a virtual environment.
const TOOL_MARKS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];

/// Whether something new at `path` on disk is a tool's by-product.
pub(super) fn is_by_product(path: &Path, is_folder: bool) -> bool {
    let ends_with = |end: &&str| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes());
    if is_folder {
        TOOL_FOLDERS.iter().any(ends_with)
            || TOOL_MARKS.iter().any(|mark| path.join(mark).is_file())
    } else {
        TOOL_FILES.iter().any(ends_with)
    }
}

/// The `.gitignore` files of the snapshot that the tree started as, and the user's own excludes.
pub(super) struct IgnoreRules<'a> {
    snapshot: &'a Snapshot,
    /// By folder, read as they are needed. `None` is the root.
    tracked: HashMap<Option<RepoPath>, Gitignore>,
    personal: Gitignore,
}

impl<'a> IgnoreRules<'a> {
    pub(super) fn new(repository: &Repository, snapshot: &'a Snapshot) -> Self {
        let global = repository.personal_file("core.excludesfile", "ignore");
        let files = global.into_iter().chain([repository.common_dir().join("info/exclude")]);
        let personal: Vec<_> = files.filter_map(|file| fs::read(file).ok()).collect();
        Self { snapshot, tracked: HashMap::new(), personal: compile(&personal) }
    }

    pub(super) fn ignores(&mut self, path: &RepoPath, is_folder: bool) -> Result<bool> {
        for folder in path.ancestors() {
            if self.names(&folder, true)? {
                return Ok(true);
            }
        }
        self.names(path, is_folder)
    }

    /// Whether the nearest rule that matches `path` itself ignores it.
    fn names(&mut self, path: &RepoPath, is_folder: bool) -> Result<bool> {
        for folder in path.ancestors().map(Some).chain([None]) {
            let base = folder.as_ref().map_or(Path::new(""), RepoPath::as_path);
            let rules = match self.tracked.entry(folder.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => {
                    let text =
                        self.snapshot.read(&RepoPath::from_path(base.join(".gitignore"))?)?;
                    slot.insert(compile(text.as_slice()))
                }
            };
            let found = rules
                .matched(path.as_path().strip_prefix(base).unwrap_or(path.as_path()), is_folder);
            if !found.is_none() {
                return Ok(found.is_ignore());
            }
        }
        Ok(self.personal.matched(path, is_folder).is_ignore())
    }
}

/// As in git, a pattern that makes no sense matches nothing.
fn compile(files: &[Vec<u8>]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for file in files {
        for line in String::from_utf8_lossy(file).trim_start_matches('\u{feff}').lines() {
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
