//! What every other module builds on.

pub(crate) mod bisect;
pub mod entry;
mod error;
mod event;
pub(crate) mod parallel;
pub(crate) mod stored;

use std::path::PathBuf;

use shepherd_repo::Repository;
use shepherd_text::Digest;

pub use self::error::{Error, Result};
pub use self::event::{Call, Event, Recorder};

/// Shepherd's own folders. No command may read the first or the last.
#[derive(Debug, Clone)]
pub struct Folders {
    pub config: PathBuf,
    pub cache: PathBuf,
    pub state: PathBuf,
}

impl Folders {
    /// Where local runs keep what they know of one repository.
    pub(crate) fn reviews(&self, repository: &Repository) -> PathBuf {
        self.state_of("reviews", repository)
    }

    /// One repository's folder for one `kind` of state.
    pub(crate) fn state_of(&self, kind: &str, repository: &Repository) -> PathBuf {
        let name = Digest::of([repository.common_dir().as_os_str().as_encoded_bytes()]);
        self.state.join(kind).join(name.as_str())
    }
}

/// Where a change's files are and whose they are, which decides how its code may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The user's files as they are on disk. Checks run in place.
    WorkingTree,
    /// The user's own work, but not on disk. It runs in a scratch tree.
    Own,
    /// Someone else's. It runs in a scratch tree, and only inside the sandbox.
    Foreign,
}
