//! `shepherd run` on a local change. The project's "tests" are shell scripts that read its source,
//! so that no toolchain is needed.

mod acceptance;
mod checking;
mod experiments;
mod forbidden;
mod outages;
mod proof;
mod rounds;
mod services;
mod showing;
mod simplify;
mod test_keys;
mod triage;
mod undoing;

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::script::{claim, confirming, opinion, role, seats};

const FIXED: &str = "def mean(xs):\n    total = sum(xs)\n    return total / max(len(xs), 1)\n";

/// A policy whose one check fails on the word BROKEN.
const CHECKED: &str = "checks: {unit: {command: '! grep -n BROKEN stats.py'}}\n";

/// The bug is reported and confirmed, and every patch is validated, unless `script` says otherwise.
fn server(
    severity: &'static str,
    script: impl Fn(&str, &ModelRequest) -> Option<Answer> + Send + Sync + 'static,
) -> ModelServer {
    ModelServer::start(move |request| {
        let role = role(request);
        script(&role, request).unwrap_or_else(|| match role.as_str() {
            "validator" => opinion("accept"),
            "correctness" if request.contains("max(len(xs), 1)") => crate::script::findings([]),
            _ => confirming(&claim(severity), request),
        })
    })
}

fn server_where_triage(
    fix: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
) -> ModelServer {
    server("high", move |role, request| (role == "triage").then(|| fix(request)))
}

fn action(action: &str) -> Answer {
    Answer::call("submit", json!({"action": action, "summary": "Callers never pass an empty list"}))
}

fn run(repo: &TestRepo, exit: i32) -> Value {
    repo.shepherd(&["run", "--json"]).exits(exit).json()
}

/// The outcome, then each finding's status.
fn result(report: &Value) -> Value {
    json!([report["outcome"], column(report, "findings", "status")])
}

/// The models on which `role` was started, sorted.
fn models_of(role: &str, server: &ModelServer) -> Vec<String> {
    seats(server)
        .iter()
        .filter_map(|seat| Some(seat.strip_prefix(role)?.strip_prefix('@')?.to_owned()))
        .collect()
}
