//! What every API request passes through: armed faults, authentication, ETags and the logs.

use std::fs::{self, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use serde_json::json;

use super::rest::{self, Answer, Handled, RestRequest, refuse};
use super::state::State;
use super::{REPO_NAME, graphql, owner_of};
use crate::http::{Request, Response};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// 403 with `Retry-After`.
    RateLimit { seconds: u64 },
    /// 502, and nothing happens.
    ErrorBefore,
    /// The call takes effect, and then answers 502.
    ErrorAfter,
    /// The call takes effect, and then the connection closes.
    HangUpAfter,
    /// 403, as for a token that lacks a permission.
    Forbidden,
}

pub(super) enum Trigger {
    Fault(Fault),
    Action(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
pub(super) struct Gate {
    calls: Mutex<Vec<String>>,
    triggers: Mutex<Vec<(String, Trigger)>>,
}

impl Gate {
    pub(super) fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    pub(super) fn arm(&self, matching: &str, trigger: Trigger) {
        self.triggers.lock().unwrap().push((matching.to_owned(), trigger));
    }

    pub(super) fn disarm(&self) {
        self.triggers.lock().unwrap().clear();
    }

    /// `path` is what follows `/api`.
    pub(super) fn serve(&self, request: &Request, path: &str, state: &Mutex<State>) -> Response {
        let name = call_name(request, path);
        let fault = self.fire(&name);
        self.calls.lock().unwrap().push(name);

        let answer = match fault {
            Some(Fault::RateLimit { seconds }) => {
                refuse(403, "You have exceeded a secondary rate limit")
                    .header("retry-after", seconds.to_string())
            }
            Some(Fault::Forbidden) => refuse(403, "Resource not accessible by integration"),
            Some(Fault::ErrorBefore) => refuse(502, "Server Error"),
            _ => {
                answer(request, path, &mut state.lock().unwrap()).unwrap_or_else(|refusal| refusal)
            }
        };
        log_exchange(request, path, &answer);
        match fault {
            Some(Fault::ErrorAfter) => refuse(502, "Server Error").into(),
            Some(Fault::HangUpAfter) => Response::hang_up(),
            _ => answer.into(),
        }
    }

    fn fire(&self, name: &str) -> Option<Fault> {
        let mut triggers = self.triggers.lock().unwrap();
        let index = triggers.iter().position(|(matching, _)| name.contains(matching))?;
        let (_, trigger) = triggers.remove(index);
        drop(triggers);
        match trigger {
            Trigger::Fault(fault) => Some(fault),
            Trigger::Action(action) => {
                action();
                None
            }
        }
    }
}

pub(super) fn call_name(request: &Request, path: &str) -> String {
    match request.json()["operationName"].as_str() {
        Some(operation) => format!("GraphQL {operation}"),
        None => format!("{} {}", request.method, below_repo(path).unwrap_or(path)),
    }
}

fn below_repo(path: &str) -> Option<&str> {
    path.strip_prefix(&format!("/v3/repos/author/{REPO_NAME}/"))
}

fn answer(request: &Request, path: &str, state: &mut State) -> Handled {
    request.header("user-agent").ok_or_else(|| refuse(403, "A User-Agent header is required"))?;
    let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let who = token.and_then(owner_of).ok_or_else(|| refuse(401, "Bad credentials"))?;
    if path == "/graphql" {
        return Ok(graphql::answer(state, who, &request.json()));
    }
    let number = |name, default| request.param(name).map_or(default, |text| text.parse().unwrap());
    let (page, per_page) = (number("page", 1), number("per_page", 30).min(100));
    let path = below_repo(path).ok_or_else(rest::not_found)?;
    // Filters are few, so they ride along in the body.
    let body = match request.method.as_str() {
        "GET" => json!({ "head_sha": request.param("head_sha"), "state": request.param("state") }),
        _ => request.json(),
    };
    let call = RestRequest { who, method: &request.method, path, body: &body, page, per_page };
    let answer = rest::route(state, &call)?;
    if request.method != "GET" || answer.status != 200 {
        return Ok(answer);
    }
    let mut hasher = DefaultHasher::new();
    answer.body.to_string().hash(&mut hasher);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    let is_unchanged = request.header("if-none-match") == Some(&etag);
    Ok(if is_unchanged { Answer::empty(304) } else { answer }.header("etag", etag))
}

fn log_exchange(request: &Request, path: &str, answer: &Answer) {
    static WRITING: Mutex<()> = Mutex::new(());
    let Some(folder) = std::env::var_os("SHEPHERD_TEST_GITHUB_LOG") else { return };
    let exchange = json!({
        "method": request.method,
        "path": path.strip_prefix("/v3").unwrap_or(path),
        "query": request.query,
        "request": request.json(),
        "status": answer.status,
        "reply": answer.body,
    });
    fs::create_dir_all(&folder).unwrap();
    let file = Path::new(&folder).join(format!("{}.jsonl", std::process::id()));
    let _turn = WRITING.lock().unwrap();
    let mut file = OpenOptions::new().create(true).append(true).open(file).unwrap();
    file.write_all(format!("{exchange}\n").as_bytes()).unwrap();
}
