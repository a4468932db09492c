//! A scripted model server that speaks Chat Completions, Responses and Messages, chosen by path.
//!
//! ```text
//! let server = ModelServer::queue([Answer::call("read_file", json!({"path": "a.rs"})), Answer::text("Done.")]);
//! let server = ModelServer::start(|request| match request.model.as_str() {
//!     "cheap" => Answer::rate_limited(),
//!     _ => Answer::call("submit", json!({"findings": []})).usage(1000, 50),
//! });
//! ```
//!
//! A request that a real API would reject gets a 400, and fails the test when the server is dropped.
//! So does a request that finds the queue empty.

mod answer;
mod render;
mod request;
mod rules;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use self::answer::Answer;
pub use self::request::{ModelRequest, Role, SentCall, ToolResult, Turn};
use crate::http::{Response, Server};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    /// As a provider's `api` is written in the user's config.
    pub fn api(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    fn serving(path: &str) -> Option<Self> {
        match path {
            "/v1/chat/completions" => Some(Self::Chat),
            "/v1/responses" => Some(Self::Responses),
            "/v1/messages" => Some(Self::Messages),
            _ => None,
        }
    }
}

pub struct ModelServer {
    http: Server,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    queue: Mutex<VecDeque<Answer>>,
    requests: Mutex<Vec<ModelRequest>>,
    violations: Mutex<Vec<String>>,
    answered: AtomicUsize,
}

impl ModelServer {
    /// Answers each request as `script` says. It runs on the connection's thread and may block.
    pub fn start(script: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> Self {
        Self::serve(move |request| Some(script(request)))
    }

    /// Gives these answers in order, and expects no further request.
    pub fn queue(answers: impl IntoIterator<Item = Answer>) -> Self {
        let server = Self::serve(|_| None);
        server.state.queue.lock().unwrap().extend(answers);
        server
    }

    /// Gives the same answer to every request.
    pub fn always(answer: Answer) -> Self {
        Self::start(move |_| answer.clone())
    }

    fn serve(script: impl Fn(&ModelRequest) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        let http = Server::start(move |http| {
            let Some(wire) = Wire::serving(&http.path).filter(|_| http.method == "POST") else {
                return Response::new(404, "Not Found");
            };
            let request = ModelRequest::read(wire, http);
            shared.requests.lock().unwrap().push(request.clone());
            let answer = rules::check(&request).and_then(|()| {
                let queued = shared.queue.lock().unwrap().pop_front();
                queued
                    .or_else(|| script(&request))
                    .ok_or_else(|| format!("no answer is left for: {}", request.last_text()))
            });
            let answer = answer.unwrap_or_else(|violation| {
                shared.violations.lock().unwrap().push(violation.clone());
                Answer::error(400, violation)
            });
            render::response(&answer, &request, shared.answered.fetch_add(1, Ordering::SeqCst) + 1)
        });
        Self { http, state }
    }

    /// Queues one more answer. Queued answers go before the script's.
    pub fn push(&self, answer: Answer) {
        self.state.queue.lock().unwrap().push_back(answer);
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.http.url())
    }

    /// This server as an entry of `providers` in the user's config.
    pub fn provider(&self, wire: Wire) -> Value {
        json!({"api": wire.api(), "baseUrl": self.url()})
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn last_request(&self) -> ModelRequest {
        self.state.requests.lock().unwrap().last().cloned().expect("no request has arrived")
    }

    pub fn connections(&self) -> usize {
        self.http.connections()
    }

    /// Why requests were rejected, for a test that expects it. Taken violations do not fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.state.violations.lock().unwrap())
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        let violations = self.take_violations();
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "the model server rejected requests: {violations:#?}"
        );
    }
}
