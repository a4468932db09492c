//! A small HTTP/1.1 server on loopback that records requests and can misbehave on demand.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// Without the query, and not percent-decoded.
    pub path: String,
    /// What followed `?`, not percent-decoded.
    pub query: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// The decoded value of a query parameter.
    pub fn param(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// One step of a streamed body.
#[derive(Debug, Clone)]
pub enum Piece {
    Bytes(Vec<u8>),
    Pause(Duration),
    /// Sends nothing more, until the client hangs up or the server is dropped.
    Stall,
    /// Closes the connection without ending the body.
    Cut,
}

#[derive(Debug, Clone)]
enum Body {
    Whole(Vec<u8>),
    Pieces(Vec<Piece>),
    /// Not even a status line is sent before this piece plays.
    Headless(Piece),
}

#[derive(Debug, Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Body,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: Body::Whole(body.into()) }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    /// A chunked body, each piece flushed on its own.
    pub fn stream(status: u16, pieces: Vec<Piece>) -> Self {
        Self { status, headers: Vec::new(), body: Body::Pieces(pieces) }
    }

    /// Never answers.
    pub fn stall() -> Self {
        Self { status: 0, headers: Vec::new(), body: Body::Headless(Piece::Stall) }
    }

    /// Closes the connection without answering.
    pub fn hang_up() -> Self {
        Self { status: 0, headers: Vec::new(), body: Body::Headless(Piece::Cut) }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Closes the connection halfway through the body.
    #[must_use]
    pub fn cut(self) -> Self {
        let mut pieces = match self.body {
            Body::Headless(_) => return self,
            // No body follows these, so there is only the head to lose.
            _ if matches!(self.status, 204 | 304) => return Self::hang_up(),
            Body::Whole(bytes) => vec![Piece::Bytes(bytes[..bytes.len() / 2].to_vec())],
            Body::Pieces(pieces) => pieces[..pieces.len() / 2].to_vec(),
        };
        pieces.push(Piece::Cut);
        Self { body: Body::Pieces(pieces), ..self }
    }
}

type Handler = dyn Fn(&Request) -> Response + Send + Sync;

struct Shared {
    handler: Box<Handler>,
    requests: Mutex<Vec<Request>>,
    open: Mutex<HashMap<usize, TcpStream>>,
    accepted: AtomicUsize,
    stopped: AtomicBool,
    handler_panicked: AtomicBool,
}

/// Serves each connection on its own thread until dropped. A panic in the handler answers 500 and
/// fails the test when the server is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("bind a loopback port");
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            requests: Mutex::default(),
            open: Mutex::default(),
            accepted: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
            handler_panicked: AtomicBool::new(false),
        });
        let accepting = Arc::clone(&shared);
        thread::spawn(move || accept(&listener, &accepting));
        Self { address, shared }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.accepted.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the accepting thread so that it sees the flag.
        let _ = TcpStream::connect(self.address);
        for stream in self.shared.open.lock().unwrap().values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        if !thread::panicking() {
            assert!(
                !self.shared.handler_panicked.load(Ordering::SeqCst),
                "the server's handler panicked"
            );
        }
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for stream in listener.incoming().flatten() {
        let mut open = shared.open.lock().unwrap();
        if shared.stopped.load(Ordering::SeqCst) {
            return;
        }
        let id = shared.accepted.fetch_add(1, Ordering::SeqCst);
        open.insert(id, stream.try_clone().unwrap());
        let shared = Arc::clone(shared);
        thread::spawn(move || {
            // A client that hangs up is no fault of the server's.
            let _ = serve(&stream, &shared);
            shared.open.lock().unwrap().remove(&id);
        });
    }
}

fn serve(stream: &TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_request(&mut reader)?;
        shared.requests.lock().unwrap().push(request.clone());
        let response = catch_unwind(AssertUnwindSafe(|| (shared.handler)(&request)))
            .unwrap_or_else(|_| {
                shared.handler_panicked.store(true, Ordering::SeqCst);
                Response::new(500, "the handler panicked").header("x-should-retry", "false")
            });
        write_response(stream, response)?;
        if request.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close")) {
            return Ok(());
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        headers: (parsed.headers.iter())
            .map(|header| {
                (
                    header.name.to_ascii_lowercase(),
                    String::from_utf8_lossy(header.value).into_owned(),
                )
            })
            .collect(),
        body: Vec::new(),
    };
    if request.header("transfer-encoding") == Some("chunked") {
        request.body = read_chunked(reader)?;
    } else if let Some(length) = request.header("content-length") {
        request.body = vec![0; length.parse().map_err(io::Error::other)?];
        reader.read_exact(&mut request.body)?;
    }
    Ok(request)
}

fn read_chunked(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let size = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        reader.by_ref().take(size).read_to_end(&mut body)?;
        reader.read_line(&mut line)?;
        if size == 0 {
            return Ok(body);
        }
    }
}

fn write_response(mut stream: &TcpStream, response: Response) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {} Scripted\r\n", response.status);
    for (name, value) in &response.headers {
        head += &format!("{name}: {value}\r\n");
    }
    match response.body {
        Body::Headless(piece) => play(stream, piece),
        Body::Whole(body) => {
            head += &format!("content-length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat())
        }
        Body::Pieces(pieces) => {
            head += "transfer-encoding: chunked\r\n\r\n";
            stream.write_all(head.as_bytes())?;
            pieces.into_iter().try_for_each(|piece| play(stream, piece))?;
            stream.write_all(b"0\r\n\r\n")
        }
    }
}

/// An error ends the connection.
fn play(mut stream: &TcpStream, piece: Piece) -> io::Result<()> {
    match piece {
        // An empty chunk would end the body.
        Piece::Bytes(bytes) if bytes.is_empty() => Ok(()),
        Piece::Bytes(bytes) => stream
            .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat()),
        Piece::Pause(duration) => {
            thread::sleep(duration);
            Ok(())
        }
        Piece::Stall => {
            io::copy(&mut stream, &mut io::sink())?;
            Err(io::ErrorKind::ConnectionAborted.into())
        }
        Piece::Cut => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}
