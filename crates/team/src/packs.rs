//! Files of remote packs, cached by commit.
//!
//! A commit's folder holds `objects`, which answers for any path without a network, and `files`,
//! plain copies of what was read so far. Those are quicker, and a person can open them.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use shepherd_policy::{PinnedRepo, ReadError};
use shepherd_repo::{Error, ObjectId, Snapshot, replace_file};

use super::Places;
use super::files::{from_disk, from_snapshot};

const CACHE_FOLDER: &str = "packs/v1";

pub(super) struct Packs<'a> {
    places: &'a Places<'a>,
    /// Failures too, so that a silent remote is waited for once.
    opened: RefCell<HashMap<PinnedRepo, Result<Snapshot, ReadError>>>,
}

impl<'a> Packs<'a> {
    pub(super) fn new(places: &'a Places<'a>) -> Self {
        Self { places, opened: RefCell::default() }
    }

    pub(super) fn cache_path(&self, repo: &PinnedRepo, path: &str) -> PathBuf {
        self.folder(repo).join("files").join(path)
    }

    pub(super) fn read(&self, repo: &PinnedRepo, path: &str) -> Result<Option<Vec<u8>>, ReadError> {
        let copy = self.cache_path(repo, path);
        if let Ok(Some(bytes)) = from_disk(&copy) {
            return Ok(Some(bytes));
        }
        let bytes = from_snapshot(&self.snapshot(repo)?, path)?;
        if let Some(bytes) = &bytes {
            replace_file(&copy, bytes)
                .map_err(|error| ReadError::Cache(format!("{}: {error}", copy.display())))?;
        }
        Ok(bytes)
    }

    pub(super) fn snapshot(&self, repo: &PinnedRepo) -> Result<Snapshot, ReadError> {
        self.opened.borrow_mut().entry(repo.clone()).or_insert_with(|| self.open(repo)).clone()
    }

    fn folder(&self, repo: &PinnedRepo) -> PathBuf {
        let parts = [CACHE_FOLDER, &repo.owner, &repo.name, &repo.commit];
        self.places.cache_dir.join(PathBuf::from_iter(parts))
    }

    fn open(&self, repo: &PinnedRepo) -> Result<Snapshot, ReadError> {
        let Places { repository, network, .. } = self.places;
        let url = format!("https://github.com/{}/{}.git", repo.owner, repo.name);
        let objects = self.folder(repo).join("objects");
        let fetched = ObjectId::parse(&repo.commit)
            .and_then(|commit| repository.pinned_snapshot(&url, &commit, &objects, network));
        match fetched {
            Ok(snapshot) => snapshot.ok_or(ReadError::NotOnDefaultBranch),
            Err(error @ (Error::Unreachable { .. } | Error::Interrupted)) => {
                Err(ReadError::Unreachable(error.to_string()))
            }
            Err(error) => Err(ReadError::Cache(error.to_string())),
        }
    }
}
