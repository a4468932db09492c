//! What `eval` keeps of one repository, apart from the ledger: its cases, reviews and judgements.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use shepherd_repo::replace_file;
use shepherd_text::Digest;

use super::Case;
use crate::base::{Error, Result, stored};
use crate::run::Run;

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn of(run: &Run) -> Self {
        Self { folder: run.folders.state_of("eval", &run.repository) }
    }

    /// Holds the cases that were last mined, and need not exist.
    pub fn cases_file(&self) -> PathBuf {
        self.folder.join("cases.jsonl")
    }

    pub fn keep_cases(&self, cases: &[Case]) -> Result<()> {
        let path = self.cases_file();
        replace_file(&path, Case::to_json_lines(cases).as_bytes()).map_err(Error::at(&path))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &Digest) -> Result<Option<T>> {
        stored::read(&self.path(key))
    }

    pub(super) fn put(&self, key: &Digest, value: &impl Serialize) -> Result<()> {
        stored::write(&self.path(key), value)
    }

    fn path(&self, key: &Digest) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }
}
