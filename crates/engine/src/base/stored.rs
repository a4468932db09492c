//! Versioned JSON files in the state folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_ledger::RECORD_VERSION;
use shepherd_repo::replace_file;

use super::{Error, Result};

#[derive(Serialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// A stored file's content, in whichever format it was written.
pub(crate) enum Versioned<New, Old> {
    Current(New),
    First(Old),
}

/// For a file whose content is the same in every format.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(read_either(path)?.map(|(Versioned::Current(content) | Versioned::First(content))| content))
}

/// A damaged file reads as absent: the work that it vouched for is done again.
pub(crate) fn read_either<New: DeserializeOwned, Old: DeserializeOwned>(
    path: &Path,
) -> Result<Option<Versioned<New, Old>>> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Error::at(path))?,
    };
    Ok(match serde_json::from_slice(&bytes) {
        Ok(Version { version: 1 }) => serde_json::from_slice(&bytes).ok().map(Versioned::First),
        Ok(Version { version: RECORD_VERSION }) => {
            serde_json::from_slice(&bytes).ok().map(Versioned::Current)
        }
        Ok(Version { version: version @ 1.. }) => {
            return Err(Error::NewerFormat { path: path.to_owned(), version });
        }
        Ok(_) | Err(_) => None,
    })
}

/// The JSON files in `folder`, which need not exist.
pub(crate) fn newest_first(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::at(folder))?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    paths.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    Ok(paths)
}

pub(crate) fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(&Stored { version: RECORD_VERSION, content });
    json.map_err(io::Error::from)
        .and_then(|json| replace_file(path, &json))
        .map_err(Error::at(path))
}
