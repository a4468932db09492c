//! How often checks run.

use serde_json::json;
use shepherd_testkit::counter::RunCounter;
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};
use shepherd_testkit::repo::TestRepo;

use crate::measure::{milliseconds, once, row, shepherd, typical};

const BUG: &str = "return sum(xs) / len(xs)";
const FIX: &str = "return sum(xs) / max(len(xs), 1)";

pub(crate) fn run() {
    for ignored in [0, 50_000] {
        let what = format!("unchanged review, {ignored} ignored files: time");
        row(&what, unchanged_review(ignored), "ms", Some(500.0));
    }
    row("one landed fix: runs of a check", runs_for_one_fix() as f64, "", Some(2.0));
}

fn change(checks: &serde_json::Value) -> TestRepo {
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", &format!("checks: {checks}\n")),
        (".gitignore", "node_modules\n"),
        ("package.json", "{}"),
        ("stats.py", "def mean(xs):\n    return 0\n"),
    ]);
    repo.branch("work").write("stats.py", format!("def mean(xs):\n    {BUG}\n"));
    repo
}

fn unchanged_review(ignored: usize) -> f64 {
    let server = ModelServer::always(Answer::call("submit", json!({"findings": []})));
    let repo = change(&json!({"lint": "sleep 1", "test": "sleep 2"}));
    for file in 0..ignored {
        repo.write(format!("node_modules/package{}/file{file}.js", file / 10), "");
    }
    let arguments = ["review", "--model", "m", "--base-url", &server.url()];
    milliseconds(typical(11, || once(&mut shepherd(&repo, &arguments))).time)
}

fn runs_for_one_fix() -> usize {
    let (server, counter) = (ModelServer::start(fixing), RunCounter::start());
    let command = format!("{}; echo '1 passed in 0.1s'", counter.command());
    let repo = change(&json!({"test": {"command": command, "network": true}}));
    once(&mut shepherd(&repo, &["run", "--model", "m", "--base-url", &server.url()]));
    assert!(repo.read("stats.py").contains(FIX), "no fix landed");
    counter.take()
}

fn fixing(request: &ModelRequest) -> Answer {
    let is = |opening| request.system.starts_with(opening);
    let submission = if is("You deal with one finding") && request.step() == 0 {
        let content = format!("def mean(xs):\n    {FIX}\n");
        return Answer::call("read_file", json!({"path": "stats.py"}))
            .and_call("write_file", json!({"path": "stats.py", "content": content}));
    } else if is("You deal with one finding") {
        json!({"action": "fixed", "summary": "Allow for no input"})
    } else if is("You decide whether one patch") {
        json!({"verdict": "accept", "reason": "It allows for no input."})
    } else if is("You check one claim") {
        json!({"verdict": "confirmed", "reason": "An empty list divides by zero.", "quote": BUG})
    } else if request.contains(FIX) {
        json!({"findings": []})
    } else {
        json!({"findings": [{
            "path": "stats.py", "line": 2, "quote": BUG, "severity": "high",
            "title": "Empty input divides by zero", "body": "mean([]) raises ZeroDivisionError.",
        }]})
    };
    Answer::call("submit", submission)
}
