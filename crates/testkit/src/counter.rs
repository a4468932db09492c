//! Counts the runs of a command, even in trees whose files are thrown away.

use std::net::TcpListener;

/// A port on loopback. Connections wait in its queue until they are counted.
pub struct RunCounter(TcpListener);

impl RunCounter {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    /// Bash that counts one run. It needs the network.
    pub fn command(&self) -> String {
        format!(": <>/dev/tcp/127.0.0.1/{}", self.0.local_addr().unwrap().port())
    }

    /// The runs since the last call.
    pub fn take(&self) -> usize {
        self.0.incoming().take_while(Result::is_ok).count()
    }
}
