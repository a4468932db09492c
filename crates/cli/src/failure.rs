//! How the process ends.

use std::fmt::Display;
use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Finished, and nothing blocks.
    Done = 0,
    /// Finished, and something blocks.
    Blocked = 1,
    CouldNotStart = 2,
    Unfinished = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Why a command could not start or go on, and the way out.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    pub(crate) exit: Exit,
}

impl Failure {
    pub(crate) fn new(message: impl Display, hint: impl Into<Option<String>>) -> Self {
        Self { message: message.to_string(), hint: hint.into(), exit: Exit::CouldNotStart }
    }
}

/// Lets `?` turn the libraries' errors, which each have a `hint`, into a [`Failure`].
macro_rules! failure_from {
    ($($error:ty),* $(,)?) => {$(
        impl From<$error> for $crate::failure::Failure {
            fn from(error: $error) -> Self {
                Self::new(&error, error.hint())
            }
        }
    )*};
}

failure_from!(
    shepherd_forge::LocateError,
    shepherd_agent::StoreError,
    shepherd_model::SetupError,
    shepherd_policy::Unavailable,
    shepherd_team::LoadError
);

impl From<shepherd_engine::base::Error> for Failure {
    fn from(error: shepherd_engine::base::Error) -> Self {
        let interrupted = matches!(
            error,
            shepherd_engine::base::Error::Repo(shepherd_repo::Error::Interrupted)
                | shepherd_engine::base::Error::Forge(shepherd_forge::Error::Cancelled)
        );
        Self {
            exit: if interrupted { Exit::Interrupted } else { Exit::CouldNotStart },
            ..Self::new(&error, error.hint())
        }
    }
}

impl From<shepherd_repo::Error> for Failure {
    fn from(error: shepherd_repo::Error) -> Self {
        shepherd_engine::base::Error::from(error).into()
    }
}

impl From<shepherd_forge::Error> for Failure {
    fn from(error: shepherd_forge::Error) -> Self {
        shepherd_engine::base::Error::from(error).into()
    }
}
