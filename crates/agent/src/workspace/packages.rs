//! The source of installed packages, which a review reads beside its snapshot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use shepherd_secrets::is_secret_file;

const MAX_FOLDERS_NAMED: usize = 6;

/// Each folder's path from the root, and its real path on disk.
#[derive(Debug, Default)]
pub struct Packages(pub Vec<(PathBuf, PathBuf)>);

impl Packages {
    /// Where the file at `path` is on disk. A link is followed only to another package's file.
    pub(crate) fn locate(&self, path: &Path) -> Option<PathBuf> {
        let mut inside =
            self.0.iter().filter_map(|(shown, real)| Some((real, path.strip_prefix(shown).ok()?)));
        let real = inside.find_map(|(real, rest)| real.join(rest).canonicalize().ok())?;
        let is_allowed = |(_, folder): &(PathBuf, PathBuf)| {
            real.strip_prefix(folder)
                .is_ok_and(|rest| !is_secret_file(rest) && rest.iter().all(|it| it != ".git"))
        };
        self.0.iter().any(is_allowed).then_some(real)
    }

    /// The files at or under `start`, from the root.
    pub(crate) fn files(&self, start: &Path) -> impl Iterator<Item = PathBuf> {
        let below = self.0.iter().filter(move |(shown, _)| shown.starts_with(start)).cloned();
        let tops: Vec<_> = match self.locate(start) {
            Some(real) => vec![(start.to_owned(), real)],
            None => below.collect(),
        };
        tops.into_iter().flat_map(|(shown, real)| {
            let walk = ignore::WalkBuilder::new(&real).standard_filters(false).build().flatten();
            let files = walk.filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
            files.filter_map(move |file| {
                let rest = file.path().strip_prefix(&real).ok()?;
                Some(shown.iter().chain(rest).collect())
            })
        })
    }

    /// What a model is told of them.
    pub(crate) fn advice(&self) -> Option<String> {
        // Shared packages each have a folder, and all of those are in one.
        let top = |(shown, _): &(PathBuf, PathBuf)| match shown.starts_with(".shepherd") {
            true => shown.iter().take(2).collect(),
            false => shown.clone(),
        };
        let tops: BTreeSet<PathBuf> = self.0.iter().map(top).collect();
        let names = tops.iter().take(MAX_FOLDERS_NAMED).map(|it| format!("{}/", it.display()));
        let names = Vec::from_iter(names).join(", ");
        (!names.is_empty()).then(|| {
            format!(
                " The source of installed packages is under {names}; glob and grep look there \
                 if given such a path."
            )
        })
    }
}
