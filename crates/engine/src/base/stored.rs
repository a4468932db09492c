//! Versioned JSON files in the state folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_ledger::LEDGER_VERSION;
use shepherd_repo::replace_file;

use super::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// A damaged file reads as absent: the work that it vouched for is done again.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Error::at(path))?,
    };
    match serde_json::from_slice(&bytes) {
        Ok(Version { version }) if version > LEDGER_VERSION => {
            Err(Error::NewerFormat { path: path.to_owned(), version })
        }
        _ => Ok(serde_json::from_slice(&bytes).ok().map(|stored: Stored<T>| stored.content)),
    }
}

pub(crate) fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(&Stored { version: LEDGER_VERSION, content });
    json.map_err(io::Error::from)
        .and_then(|json| replace_file(path, &json))
        .map_err(Error::at(path))
}
