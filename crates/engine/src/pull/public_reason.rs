//! What the readers of a pull request are told of an error.

use std::fmt;

use shepherd_forge::Error as ForgeError;

use super::explained;
use crate::base::{Error, Recorder};

/// Why something failed, with no hint, local path or word on the user's setup.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct PublicReason(String);

impl PublicReason {
    /// The whole error and its hint go to the user alone, as a note.
    pub(super) fn of(error: &Error, recorder: &Recorder) -> Self {
        let public = match error {
            Error::Forge(ForgeError::Unauthorized { .. }) => "the token was refused".to_owned(),
            Error::Forge(
                ForgeError::Unavailable { call, .. } | ForgeError::Redirected { call, .. },
            ) => format!("{call} failed"),
            Error::Forge(ForgeError::Proxy(_)) => "the forge could not be reached".to_owned(),
            Error::Forge(_)
            | Error::Refused { .. }
            | Error::UnknownFinding(_)
            | Error::AmbiguousFinding { .. }
            | Error::Repo(
                shepherd_repo::Error::Interrupted | shepherd_repo::Error::ChangeTooLarge(_),
            ) => error.to_string(),
            Error::Repo(_) => "git failed".to_owned(),
            Error::Io { .. } | Error::NewerFormat { .. } => {
                "a local file could not be used".to_owned()
            }
        };
        if explained(error) != public {
            recorder.private_note(explained(error));
        }
        Self(public)
    }
}

impl fmt::Display for PublicReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
