//! Orders a change's files by how likely each is to cause a finding. It is a guess, and only orders.

use shepherd_code::cause::edit_behind;
use shepherd_code::skip;
use shepherd_code::sources::Sources;
use shepherd_repo::{FileChange, Result};

use super::Finding;

impl Finding {
    /// The changed files that a model may read: its own, then the one with the edit behind it,
    /// then the rest of what its reviewer read.
    pub fn likely_causes<'s>(&self, sources: &'s Sources) -> Result<Vec<&'s FileChange>> {
        let own = self.place.as_ref().map(|it| &it.path);
        // Parsing each file of a large change would take long, so only those that were read are.
        let behind = match self.place.as_ref().filter(|_| !self.causes.is_empty()) {
            Some(it) => edit_behind(sources, &it.path, it.line..=it.end_line, &self.causes)?,
            None => None,
        };
        let behind = behind.as_ref().map(|(path, _)| path);
        let mut files: Vec<_> = sources.change.files.iter().collect();
        files.retain(|file| {
            !file.hunks.is_empty() && !file.paths().any(shepherd_secrets::is_secret_file)
        });
        files.sort_by_key(|FileChange { path, .. }| {
            let is_bulk = skip::looks_generated(&path.to_str_lossy());
            (Some(path) != own, Some(path) != behind, is_bulk, !self.causes.contains(path))
        });
        Ok(files)
    }
}
