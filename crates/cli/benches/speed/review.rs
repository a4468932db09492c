//! Whole reviews, with no checks.

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::repo::TestRepo;

use crate::measure::{Usage, milliseconds, once, row, shepherd, typical};

pub(crate) fn run() {
    let small = review(&change(3, 30), 21);
    row("three files: time", milliseconds(small.time), "ms", Some(120.0));
    row("three files: peak memory", small.mebibytes, "MiB", Some(40.0));
    for (files, lines, goal) in [(300, 25_000, Some(2_000.0)), (3_000, 250_000, None)] {
        let large = review(&change(files, lines), 3);
        row(&format!("{lines} lines in {files} files: time"), milliseconds(large.time), "ms", goal);
        row(&format!("{lines} lines in {files} files: peak memory"), large.mebibytes, "MiB", None);
    }
    row("one-line follow-up to 2000 lines: bytes sent", follow_up_share() * 100.0, "%", Some(10.0));
}

fn source(file: usize, functions: usize, step: &str) -> String {
    let function = |number| {
        format!(
            "def scale_{file}_{number}(values):\n    total = sum(values){step}\n    return total * {number}\n\n"
        )
    };
    (0..functions).map(function).collect()
}

/// Files that each get one line changed and new functions, `lines` added lines in all.
pub(crate) fn change(files: usize, lines: usize) -> TestRepo {
    let repo = TestRepo::new();
    let path = |file: usize| format!("src/part{}/module{file}.py", file / 50);
    for file in 0..files {
        repo.write(path(file), source(file, 1, ""));
    }
    repo.commit("Start");
    for file in 0..files {
        repo.write(path(file), source(file, 1 + lines.div_ceil(files * 4), " + 1"));
    }
    repo
}

pub(crate) fn no_findings() -> ModelServer {
    ModelServer::always(Answer::call("submit", json!({"findings": []})))
}

pub(crate) fn review_on(server: &ModelServer, repo: &TestRepo, more: &[&str]) -> Usage {
    let usage = once(
        shepherd(repo, &["review", "--no-checks", "--model", "m", "--base-url", &server.url()])
            .args(more),
    );
    assert!(server.last_request().contains("=== "), "no reviewer was shown a file");
    usage
}

pub(crate) fn review(repo: &TestRepo, runs: usize) -> Usage {
    typical(runs, || review_on(&no_findings(), repo, &["--fresh"]))
}

fn follow_up_share() -> f64 {
    let repo = change(10, 2_000);
    let bytes_sent = || {
        let server = no_findings();
        review_on(&server, &repo, &[]);
        server.requests().iter().map(|request| request.http.body.len()).sum::<usize>() as f64
    };
    let first = bytes_sent();
    let path = "src/part0/module3.py";
    repo.write(path, repo.read(path).replace("total * 20\n", "total * 21\n"));
    bytes_sent() / first
}
