//! What sessions and notes share: private files of one JSON record a line, only appended to.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_text::short_hash;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}:{line}: not a record that shepherd wrote", path.display())]
    Damaged { path: PathBuf, line: usize },
    #[error("{}: written in format {version}, and this shepherd reads format {VERSION}", path.display())]
    OtherVersion { path: PathBuf, version: u32 },
    #[error("there is no session to continue in this folder")]
    NoSessions,
    /// `known` are the newest ids.
    #[error("no single session in this folder has an id that starts with `{id}`")]
    NoSuchSession { id: String, known: Vec<String> },
    #[error("there is no note {0}")]
    NoSuchNote(u64),
    #[error("a note must have between 1 and {0} characters")]
    NoteLength(usize),
}

impl StoreError {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Damaged { .. } => {
                Some("mend or remove that line; the file is as it was".to_owned())
            }
            Self::OtherVersion { .. } => Some("use the shepherd that wrote it".to_owned()),
            Self::NoSuchSession { known, .. } if !known.is_empty() => {
                Some(format!("the newest are {}", known.join(", ")))
            }
            Self::NoSessions | Self::NoSuchSession { .. } => {
                Some("sessions belong to the folder that they were started in".to_owned())
            }
            Self::Io { .. } | Self::NoSuchNote(_) | Self::NoteLength(_) => None,
        }
    }
}

/// The first line of every file.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

/// A file name that stands for `path`.
pub(crate) fn key(path: &Path) -> String {
    short_hash(path.as_os_str().as_bytes())
}

pub(crate) struct RecordFile {
    pub file: File,
    path: PathBuf,
}

impl RecordFile {
    /// Creates the file and its folders if need be.
    pub(crate) fn open(path: &Path) -> Result<Self, StoreError> {
        let folders =
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600);
        let file = folders.and_then(|()| options.open(path));
        Ok(Self { file: file.map_err(at(path))?, path: path.to_owned() })
    }

    /// Every whole record. A last line that a crash cut short is not one, and is left out.
    pub(crate) fn read<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, StoreError> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).map_err(at(&self.path))?;
        let damaged = |line| StoreError::Damaged { path: self.path.clone(), line };
        let whole =
            bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let mut lines = (1..).zip(whole);
        let Some((_, header)) = lines.next() else { return Ok(Vec::new()) };
        match serde_json::from_slice(header).map_err(|_| damaged(1))? {
            Header { version: VERSION } => {}
            Header { version } => {
                return Err(StoreError::OtherVersion { path: self.path.clone(), version });
            }
        }
        lines
            .map(|(number, line)| serde_json::from_slice(line).map_err(|_| damaged(number)))
            .collect()
    }

    /// Makes the file fit to append to: it has its header and ends with a whole line. The
    /// caller must hold its lock.
    pub(crate) fn prepare(&mut self) -> Result<(), StoreError> {
        let bytes = std::fs::read(&self.path).map_err(at(&self.path))?;
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        if whole < bytes.len() {
            self.file.set_len(whole as u64).map_err(at(&self.path))?;
        }
        if whole == 0 { self.append(&Header { version: VERSION }) } else { Ok(()) }
    }

    /// One write and no sync: the line survives the end of the process, which is what a step
    /// can afford.
    pub(crate) fn append(&mut self, record: &impl Serialize) -> Result<(), StoreError> {
        let line = serde_json::to_vec(record).map_err(io::Error::from);
        let written = line.and_then(|mut line| {
            line.push(b'\n');
            self.file.write_all(&line)
        });
        written.map_err(at(&self.path))
    }
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| StoreError::Io { path: path.to_owned(), source }
}
