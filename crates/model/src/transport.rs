//! HTTP on a helper thread, so that whoever waits for a model can stop waiting at any moment.

use std::cell::RefCell;
use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use ureq::http::HeaderMap;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use ureq::{Agent, Proxy, Timeout};

use crate::Cancel;
use crate::fault::{Fault, Kind};
use crate::headers::Headers;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const BUFFER_BYTES: usize = 32 * 1024;
/// Enough for a whole swarm to keep its connections between steps.
const IDLE_CONNECTIONS: usize = 16;

/// The connections to one server. Root certificates load with the first TLS handshake.
pub(crate) struct Pool {
    agent: Agent,
    idle_timeout: Duration,
}

/// A response as it comes in: a head, then bytes, then one of the last two.
pub(crate) enum Arrival {
    Head { status: u16, headers: HeaderMap },
    Bytes(Vec<u8>),
    End,
    Failed(Fault),
}

/// A request under way. Dropping it hangs up.
pub(crate) struct Exchange {
    arrivals: Receiver<Arrival>,
    abandoned: Cancel,
}

impl Pool {
    pub(crate) fn new(proxy: Option<Proxy>, idle_timeout: Duration) -> Self {
        let config = Agent::config_builder()
            .proxy(proxy)
            // A redirect could carry the key and the prompt to another host.
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("shepherd/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(idle_timeout))
            .timeout_per_write(Some(idle_timeout))
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES)
            .max_response_header_size(BUFFER_BYTES)
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .max_idle_age(Duration::from_secs(50))
            .build();
        let connector = shepherd_http::connector().chain(Abandonable(()));
        Self {
            agent: Agent::with_parts(config, connector, DefaultResolver::default()),
            idle_timeout,
        }
    }

    pub(crate) fn post(&self, url: String, headers: Headers, body: Vec<u8>) -> Exchange {
        let (sender, arrivals) = sync_channel(16);
        let abandoned = Cancel::new();
        let request = headers
            .into_iter()
            .fold(self.agent.post(url), |request, (name, value)| request.header(name, value));
        let (idle_timeout, watched) = (self.idle_timeout, abandoned.clone());
        // If the thread cannot start, the sender is dropped and `Exchange::next` reports it.
        let _ = thread::Builder::new().name("model-http".to_owned()).spawn(move || {
            ABANDONED.set(watched);
            let outcome = request.send(body).and_then(|response| relay(response, &sender));
            let _ = sender.send(outcome.map_or_else(
                |error| Arrival::Failed(fault(&error, idle_timeout)),
                |()| Arrival::End,
            ));
        });
        Exchange { arrivals, abandoned }
    }
}

impl Exchange {
    /// Gives a finished response a moment to reach its end, since only then is its connection reused.
    pub(crate) fn release(&self) {
        let deadline = Instant::now() + Duration::from_millis(20);
        let left = || deadline.checked_duration_since(Instant::now());
        while let Some(Arrival::Bytes(_)) = left().and_then(|wait| self.next(wait)) {}
    }

    /// `None` if nothing arrives within `wait`.
    pub(crate) fn next(&self, wait: Duration) -> Option<Arrival> {
        match self.arrivals.recv_timeout(wait) {
            Ok(arrival) => Some(arrival),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Arrival::Failed(Fault::new(
                Kind::Outage,
                "the connection's thread did not run to its end",
            ))),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.abandoned.cancel();
    }
}

/// Passes the response on until it ends or nobody is listening.
fn relay(
    response: ureq::http::Response<ureq::Body>,
    sender: &SyncSender<Arrival>,
) -> Result<(), ureq::Error> {
    let (head, body) = response.into_parts();
    let mut arrival = Arrival::Head { status: head.status.as_u16(), headers: head.headers };
    let (mut reader, mut buffer) = (body.into_reader(), vec![0; BUFFER_BYTES]);
    while sender.send(arrival).is_ok() {
        arrival = match reader.read(&mut buffer)? {
            0 => break,
            length => Arrival::Bytes(buffer[..length].to_vec()),
        };
    }
    Ok(())
}

fn fault(error: &ureq::Error, idle_timeout: Duration) -> Fault {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => {
            Fault::new(Kind::Unreachable, "timed out connecting")
        }
        ureq::Error::Timeout(_) => Fault::new(
            Kind::Stalled,
            format!("nothing arrived for {} s", idle_timeout.as_secs_f64()),
        ),
        ureq::Error::Io(error)
            if matches!(
                error.kind(),
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
            ) =>
        {
            Fault::new(Kind::Outage, "the connection broke")
        }
        ureq::Error::Io(error) => Fault::new(Kind::Unreachable, error.to_string()),
        ureq::Error::Protocol(_) => Fault::new(Kind::Outage, error.to_string()),
        _ => Fault::new(Kind::Unreachable, error.to_string()),
    }
}

thread_local! {
    /// Of the exchange that this thread serves. A pooled connection outlives any one exchange.
    static ABANDONED: RefCell<Cancel> = RefCell::default();
}

/// Closes a silent connection soon after its exchange is dropped. A local server would otherwise
/// go on reading an interrupted prompt for minutes, with the next request queued behind it.
#[derive(Debug)]
struct Abandonable<T>(T);

impl<T: Transport> Connector<T> for Abandonable<()> {
    type Out = Abandonable<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(Abandonable))
    }
}

impl<T: Transport> Transport for Abandonable<T> {
    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        const SLICE: Duration = Duration::from_millis(100);
        // ureq does not promise that a TLS read can resume after a timeout.
        let Some(limit) = timeout.per_read.filter(|_| !self.0.is_tls()) else {
            return self.0.await_input(timeout);
        };
        let start = Instant::now();
        loop {
            match self.0.await_input(NextTimeout { per_read: Some(SLICE.into()), ..timeout }) {
                Err(ureq::Error::Timeout(Timeout::PerRead))
                    if start.elapsed() < *limit && !ABANDONED.with_borrow(Cancel::is_cancelled) => {
                }
                outcome => return outcome,
            }
        }
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
