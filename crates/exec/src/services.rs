//! Servers that run beside one command: started before it, and ended with it.

pub(crate) mod ports;
pub(crate) mod running;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A server that a command needs. It gets the command's rights, folder and environment, and in
/// `SERVICE_DIR` an empty folder that is removed afterwards.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// What messages call it.
    pub name: String,
    /// Shell text.
    pub script: String,
    /// The TCP port on which it listens, on loopback.
    pub port: u16,
    /// Shell text that succeeds once the server can be used. It is tried once the port is open.
    pub ready: Option<String>,
    /// How long it may take to get ready.
    pub timeout: Duration,
}

/// A service let its command down. Displays as a clause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServiceFailure {
    pub name: String,
    pub port: u16,
    pub cause: ServiceCause,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServiceCause {
    /// A server that is not ours listens there, and the command would have used it.
    PortTaken,
    /// With how it ended, such as "exited with code 1".
    EndedEarly(String),
    /// After this many seconds.
    NeverListened(u64),
    /// After this many seconds, its `ready` command had not succeeded.
    NeverReady(u64),
    /// It was ready, and gone by the command's end. With how it ended, if that is known.
    Lost(Option<String>),
}

impl Service {
    pub(crate) fn failure(&self, cause: ServiceCause) -> ServiceFailure {
        ServiceFailure { name: self.name.clone(), port: self.port, cause }
    }
}

impl fmt::Display for ServiceFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, cause } = self;
        write!(f, "the service `{name}` ")?;
        match cause {
            ServiceCause::PortTaken => write!(
                f,
                "needs port {port}, on which another program listens; stop that program, or give \
                 the service another port"
            ),
            ServiceCause::EndedEarly(how) => write!(f, "{how} before it was ready on port {port}"),
            ServiceCause::NeverListened(seconds) => {
                write!(f, "did not listen on port {port} within {seconds} s")
            }
            ServiceCause::NeverReady(seconds) => {
                write!(f, "listened on port {port}, but was not ready within {seconds} s")
            }
            ServiceCause::Lost(Some(how)) => write!(f, "{how} while the command ran"),
            ServiceCause::Lost(None) => {
                write!(f, "stopped listening on port {port} while the command ran")
            }
        }
    }
}
