//! What `remember` keeps: notes that belong to a repository, across its work trees and sessions.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shepherd_secrets::Masker;
use shepherd_text::one_line;

use crate::store::{self, RecordFile, StoreError};
use crate::workspace::Project;

const MAX_CHARS: usize = 1_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub id: u64,
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}] {}", self.id, self.text)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Add(Note),
    Remove(u64),
}

/// Kept under the user's state folder, so that no repository can bring its own.
#[derive(Debug, Clone)]
pub struct Notes {
    path: PathBuf,
    masker: Arc<Masker>,
}

impl Notes {
    pub(crate) fn new(state: &Path, project: &Project, masker: Arc<Masker>) -> Self {
        let key = store::key(project.git_folder.as_ref().unwrap_or(&project.root));
        Self { path: state.join("notes").join(format!("{key}.jsonl")), masker }
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Note>, StoreError> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        Ok(current(RecordFile::open(&self.path)?.read()?))
    }

    /// Returns the note's id. Secrets are masked, and saving the same text twice keeps one note.
    pub fn add(&self, text: &str) -> Result<u64, StoreError> {
        let text = one_line(&self.masker.mask(text));
        if !(1..=MAX_CHARS).contains(&text.chars().count()) {
            return Err(StoreError::NoteLength(MAX_CHARS));
        }
        let (mut file, records) = self.locked()?;
        let id =
            1 + records.iter().filter(|record| matches!(record, Record::Add(_))).count() as u64;
        match current(records).into_iter().find(|note| note.text == text) {
            Some(same) => Ok(same.id),
            None => file.append(&Record::Add(Note { id, text })).map(|()| id),
        }
    }

    pub fn remove(&self, id: u64) -> Result<(), StoreError> {
        let (mut file, records) = self.locked()?;
        if !current(records).iter().any(|note| note.id == id) {
            return Err(StoreError::NoSuchNote(id));
        }
        file.append(&Record::Remove(id))
    }

    fn locked(&self) -> Result<(RecordFile, Vec<Record>), StoreError> {
        let mut file = RecordFile::open(&self.path)?;
        file.file.lock().map_err(store::at(&self.path))?;
        let records = file.read()?;
        file.prepare()?;
        Ok((file, records))
    }
}

fn current(records: Vec<Record>) -> Vec<Note> {
    let mut notes = Vec::new();
    for record in records {
        match record {
            Record::Add(note) => notes.push(note),
            Record::Remove(id) => notes.retain(|note: &Note| note.id != id),
        }
    }
    notes
}
