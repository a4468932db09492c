//! What stops a run. A model that fails, a red check and a spent budget are results, not errors.

use std::io;
use std::path::{Path, PathBuf};

use shepherd_ledger::NoSuchClaim;
use shepherd_text::some_of;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Repo(#[from] shepherd_repo::Error),
    #[error(transparent)]
    Forge(#[from] shepherd_forge::Error),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} was written by a newer shepherd (format {version})", path.display())]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("no finding has the id `{0}`")]
    UnknownFinding(String),
    #[error("more than one finding has an id that starts with `{typed}`")]
    AmbiguousFinding { typed: String, ids: Vec<String> },
    /// What was asked cannot be done to the change as it stands.
    #[error("{problem}")]
    Refused { problem: String, hint: String },
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Repo(error) => return error.hint(),
            Self::Forge(error) => return error.hint(),
            Self::Io { .. } => "check that the folder is writable and the disk has room".to_owned(),
            Self::NewerFormat { .. } => "upgrade shepherd".to_owned(),
            Self::UnknownFinding(_) => "`shepherd local status` lists the findings".to_owned(),
            Self::AmbiguousFinding { ids, .. } => format!("give one of {}", some_of(ids)),
            Self::Refused { hint, .. } => hint.clone(),
        })
    }

    pub(crate) fn no_such(typed: &str) -> impl FnOnce(NoSuchClaim) -> Self {
        move |why| match why {
            NoSuchClaim::Unknown => Self::UnknownFinding(typed.to_owned()),
            NoSuchClaim::Ambiguous(ids) => {
                let ids = ids.iter().map(|id| id.as_str().to_owned()).collect();
                Self::AmbiguousFinding { typed: typed.to_owned(), ids }
            }
        }
    }

    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
