//! Finds the file that a tool means by a path.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::infer::Folder;
use shepherd_repo::{RepoPath, Result, Snapshot};

pub(crate) struct Locator<'a> {
    files: &'a Snapshot,
    folder: &'a Folder,
    by_name: OnceCell<HashMap<String, Vec<RepoPath>>>,
}

impl<'a> Locator<'a> {
    /// For a command that started in `folder`.
    pub(crate) fn new(files: &'a Snapshot, folder: &'a Folder) -> Self {
        Self { files, folder, by_name: OnceCell::new() }
    }

    /// The file at `printed` from the command's folder or from the root; else the only one whose
    /// path ends so, since a command may have gone anywhere.
    pub(crate) fn find(&self, printed: &str) -> Result<Option<RepoPath>> {
        let direct = [self.folder.join(printed), Folder::default().join(printed)];
        for path in direct.into_iter().flatten() {
            if self.files.entry(&path)?.is_some_and(|entry| entry.has_content()) {
                return Ok(Some(path));
            }
        }
        let Ok(ending) = RepoPath::from_path(printed) else { return Ok(None) };
        let namesakes = self.by_name()?.get(&*ending.file_name()).into_iter().flatten();
        let mut matches = namesakes.filter(|path| path.as_path().ends_with(&ending));
        Ok(matches.next().filter(|_| matches.next().is_none()).cloned())
    }

    fn by_name(&self) -> Result<&HashMap<String, Vec<RepoPath>>> {
        if let Some(known) = self.by_name.get() {
            return Ok(known);
        }
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for entry in self.files.entries()? {
            by_name.entry(entry.path.file_name().into_owned()).or_default().push(entry.path);
        }
        Ok(self.by_name.get_or_init(|| by_name))
    }
}
