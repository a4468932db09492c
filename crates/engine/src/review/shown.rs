//! Tells whether code that a reviewer was shown beside its diff has changed since.

use std::collections::{HashMap, HashSet};

use shepherd_code::sources::Sources;
use shepherd_ledger::{FileCoverage, Shown};
use shepherd_repo::{RepoPath, Result};
use shepherd_text::Digest;

pub(super) fn line(path: &RepoPath, text: &str) -> Shown {
    Shown { path: path.clone(), line: Some(Digest::of([text.trim()])) }
}

/// The shown files that have been edited since a review, each with the lines that it has now.
pub(super) struct Edits<'a>(HashMap<&'a RepoPath, HashSet<Shown>>);

impl<'a> Edits<'a> {
    pub(super) fn since(earlier: &'a [FileCoverage], sources: &Sources) -> Result<Self> {
        let blobs: HashMap<_, _> = earlier.iter().map(|it| (&it.path, &it.blob)).collect();
        let shown: HashSet<_> =
            earlier.iter().flat_map(|it| &it.shown).map(|it| &it.path).collect();
        let mut edited = HashMap::new();
        for path in shown {
            let blob = |entry: Option<shepherd_repo::Entry>| entry.map(|it| it.id.to_string());
            let then = match blobs.get(path) {
                Some(blob) => (*blob).clone(),
                None => blob(sources.change.base.entry(path)?),
            };
            if then != blob(sources.change.head.entry(path)?) {
                let source = sources.head_or_empty(path)?;
                edited.insert(path, source.text.lines().map(|text| line(path, text)).collect());
            }
        }
        Ok(Self(edited))
    }

    pub(super) fn touch(&self, shown: &[Shown]) -> bool {
        shown.iter().any(|it| self.0.get(&it.path).is_some_and(|lines| !lines.contains(it)))
    }
}
