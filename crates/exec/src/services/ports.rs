//! Without a network of its own, a command shares its ports with every other program.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::ServiceCause;
use crate::outcome::During;
use crate::{Command, Ending};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const PROBE_TIME: Duration = Duration::from_millis(250);
const LOCK_RETRY: Duration = Duration::from_millis(10);

/// Keeps our other commands, in any process, off these ports until it is dropped.
pub(crate) struct Reservation {
    _locks: Vec<File>,
}

/// Waits for the turn of `command` on its services' ports, or says why it is not to run.
pub(crate) fn reserve(command: &Command<'_>, folder: &Path) -> Result<Reservation, Ending> {
    let refused = |error: io::Error| Ending::NotStarted(error.into());
    let mut locks = Vec::new();
    // Everyone locks in the same order, so no two wait for each other.
    for port in BTreeSet::from_iter(command.services.iter().map(|service| service.port)) {
        let path = folder.join(format!("{port}.lock"));
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(&path));
        let lock = lock.during(format_args!("creating {}", path.display())).map_err(refused)?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(refused(error)),
                Err(TryLockError::WouldBlock) if (command.should_stop)() => {
                    return Err(Ending::Interrupted);
                }
                // The holder has a timeout of its own.
                Err(TryLockError::WouldBlock) => thread::sleep(LOCK_RETRY),
            }
        }
        locks.push(lock);
    }
    match command.services.iter().find(|service| is_open(service.port)) {
        Some(service) => Err(Ending::ServiceFailed(service.failure(ServiceCause::PortTaken))),
        None => Ok(Reservation { _locks: locks }),
    }
}

/// Whether a server listens on `port` of this process's loopback. Nothing is sent to it.
pub(super) fn is_open(port: u16) -> bool {
    LOOPBACK.into_iter().any(|address| {
        match TcpStream::connect_timeout(&SocketAddr::new(address, port), PROBE_TIME) {
            // With no listener, TCP can connect a socket to itself on a port in the ephemeral range.
            Ok(stream) => stream.local_addr().ok() != stream.peer_addr().ok(),
            // A closed port refuses at once, so this is a server whose queue is full.
            Err(error) => error.kind() == ErrorKind::TimedOut,
        }
    })
}
