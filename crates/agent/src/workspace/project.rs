//! Finding the project around a folder. Starting `git` for this would cost more than the rest
//! of start-up.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where the user is working.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    /// The top of the git work tree, or `cwd` outside one.
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub(crate) home: PathBuf,
    /// The git folder that all of the repository's work trees share.
    pub(crate) git_folder: Option<PathBuf>,
}

impl Project {
    /// A repository at or above `home`, such as one for dotfiles, is not the project of every
    /// folder beneath it.
    pub fn around(cwd: &Path, home: &Path) -> io::Result<Self> {
        let (cwd, home) = (cwd.canonicalize()?, super::layout::resolve(home));
        let mut candidates = cwd.ancestors().take_while(|f| *f == cwd || !home.starts_with(f));
        let found = candidates.find_map(|folder| Some((folder.to_owned(), git_folder(folder)?)));
        let (root, git_folder) = found.map_or((cwd.clone(), None), |(root, git)| (root, Some(git)));
        Ok(Self { root, cwd, home, git_folder })
    }
}

fn git_folder(root: &Path) -> Option<PathBuf> {
    let mut folder = root.join(".git");
    if folder.is_file() {
        folder = root.join(fs::read_to_string(&folder).ok()?.strip_prefix("gitdir:")?.trim());
    }
    if !folder.join("HEAD").exists() {
        return None;
    }
    if let Ok(common) = fs::read_to_string(folder.join("commondir")) {
        folder.push(common.trim());
    }
    folder.canonicalize().ok()
}
