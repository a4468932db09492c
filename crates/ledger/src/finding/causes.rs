//! Orders a change's files by how likely each is to cause a finding. It is a guess, and only orders.

use shepherd_code::sources::Sources;
use shepherd_code::{chunk, skip};
use shepherd_repo::{FileChange, RepoPath, Result};

use super::Finding;

impl Finding {
    /// The changed files that a model may read: its own, then those with an edited function that
    /// it names, then the rest of what its reviewer read.
    pub fn likely_causes<'s>(&self, sources: &'s Sources) -> Result<Vec<&'s FileChange>> {
        let is_hidden = |path: &RepoPath| {
            shepherd_secrets::is_secret_file(path) || skip::by_name(&path.to_str_lossy()).is_some()
        };
        let (own, quote) = self.place.as_ref().map(|it| (&it.path, it.quote.as_str())).unzip();
        let words = [&self.title, &self.body, quote.unwrap_or_default()].join("\n");
        let mut ranked = Vec::new();
        for file in &sources.change.files {
            if file.hunks.is_empty() || file.paths().any(is_hidden) {
                continue;
            }
            let was_read = self.causes.contains(&file.path);
            // Parsing each file of a large change would take long, so only those that were read are.
            let source = was_read.then(|| sources.head_or_empty(&file.path)).transpose()?;
            let is_named = source.is_some_and(|source| {
                let edited = chunk::edits(file).into_iter().map(|it| it.at..=it.at);
                edited
                    .filter_map(|it| source.scopes().around(it).name())
                    .any(|it| words.contains(it))
            });
            ranked.push(((Some(&file.path) != own, !is_named, !was_read), file));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, file)| file).collect())
    }
}
