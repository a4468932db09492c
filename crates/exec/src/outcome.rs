//! How a run ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use crate::services::running::Failed;
use crate::{FailedConnections, Output, ServiceFailure};

/// The result of running, or failing to run, a command.
#[derive(Debug, Clone)]
#[must_use]
pub struct Outcome {
    pub ending: Ending,
    /// Standard output and standard error, in the order they were written.
    pub output: Output,
    pub elapsed: Duration,
    /// What the sandbox undid afterwards, in sentences for the user and the model.
    pub notes: Vec<String>,
    /// `None` unless the command had a network namespace to itself.
    pub failed_connections: Option<FailedConnections>,
}

impl Outcome {
    /// Whether the command exited with code 0.
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub(crate) fn not_started(error: StartError) -> Self {
        Self::without_running(Ending::NotStarted(error))
    }

    /// A failed service voids what the command did, and is a likelier cause than the timeout.
    pub(crate) fn unless(self, failed: Option<Failed>) -> Self {
        let Some(failed) = failed.filter(|_| self.ending != Ending::Interrupted) else {
            return self;
        };
        let mut output = Output::new(failed.output.len());
        output.push(failed.output.as_bytes());
        Self { ending: Ending::ServiceFailed(failed.failure), output, ..self }
    }

    pub(crate) fn without_running(ending: Ending) -> Self {
        Self {
            ending,
            output: Output::new(0),
            elapsed: Duration::ZERO,
            notes: Vec::new(),
            failed_connections: None,
        }
    }
}

/// Why a run is over. Displays as a phrase that follows "the command".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The command exited with this code.
    Exited(i32),
    /// This signal, which we did not send, ended the command.
    Signalled(i32),
    TimedOut,
    /// The caller's `should_stop` said so.
    Interrupted,
    /// Nothing ran.
    NotStarted(StartError),
    /// The outcome's output is then the service's, and not the command's.
    ServiceFailed(ServiceFailure),
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signalled(status.signal().unwrap_or(0)), Self::Exited)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::NotStarted(error) => write!(f, "could not start: {error}"),
            Self::ServiceFailed(failure) => write!(f, "could not run: {failure}"),
        }
    }
}

/// Why nothing ran.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    /// The tier is [`Tier::None`](crate::Tier::None). A command never falls back to no sandbox.
    #[error("there is no sandbox on this machine")]
    NoSandbox,
    #[error("the program `{0}` was not found")]
    NoProgram(String),
    #[error("the folder {} does not exist", .0.display())]
    NoFolder(PathBuf),
    #[error("the workspace {} holds the whole system", .0.display())]
    WorkspaceTooWide(PathBuf),
    #[error("{} cannot be searched for secret files", .0.display())]
    Unsearchable(PathBuf),
    /// The Landlock tier cannot hide a file inside the workspace.
    #[error("{} holds a credential, which this machine's sandbox cannot hide", .0.display())]
    ExposedCredential(PathBuf),
    /// The system refused a step; the text says which and why.
    #[error("{0}")]
    System(String),
}

impl StartError {
    /// The way out, if there is a known one.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSandbox => "`shepherd doctor` says how to get one",
            Self::NoProgram(_) => "install it, or add its folder to PATH",
            Self::WorkspaceTooWide(_) => "start in a project's folder",
            Self::Unsearchable(_) => "make it readable again with `chmod u+rx`",
            Self::ExposedCredential(_) => {
                "move it to a git credential helper (with actions/checkout, set \
                 `persist-credentials: false`), or get the full sandbox: see `shepherd doctor`"
            }
            Self::NoFolder(_) | Self::System(_) => return None,
        };
        Some(hint.to_owned())
    }
}

impl From<std::io::Error> for StartError {
    fn from(error: std::io::Error) -> Self {
        Self::System(error.to_string())
    }
}

/// Names the step that a system error came from.
pub(crate) trait During<T> {
    fn during(self, step: impl fmt::Display) -> std::io::Result<T>;
}

impl<T, E: Into<std::io::Error>> During<T> for Result<T, E> {
    fn during(self, step: impl fmt::Display) -> std::io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            std::io::Error::new(error.kind(), format!("{step}: {error}"))
        })
    }
}
