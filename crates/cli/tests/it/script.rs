//! A small change with one bug in it, and scripted answers for the roles that look at it.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Shepherd};

pub(crate) const BEFORE: &str =
    "def mean(xs):\n    if not xs:\n        return 0\n    return sum(xs) / len(xs)\n";
pub(crate) const AFTER: &str = "def mean(xs):\n    total = sum(xs)\n    return total / len(xs)\n";
pub(crate) const BUG: &str = "return total / len(xs)";

/// A branch on which `stats.py` has lost its guard. `policy` is added to a four-rung ladder.
pub(crate) fn buggy_change(server: &ModelServer, policy: &str) -> TestRepo {
    let repo = TestRepo::with_files(&[
        ("stats.py", BEFORE),
        (".shepherd/config.yml", &format!("{LADDER}{policy}")),
    ]);
    repo.branch("work").write("stats.py", AFTER);
    repo.use_server(server, Wire::Chat);
    repo
}

/// The lens or role that a request is for.
pub(crate) fn role(request: &ModelRequest) -> String {
    let openings = [
        ("You check one claim", "verifier"),
        ("You deal with one finding", "triage"),
        ("You close one gap", "triage"),
        ("You make the new code", "simplify"),
        ("You decide whether one patch", "validator"),
        ("You turn a reported failure", "reproduce"),
        ("You fix the cause of a failure", "incident"),
        ("You repair one red CI check", "ci-repair"),
        ("You give the last word", "stamp"),
        ("You answer one comment", "answer"),
        ("You introduce one code change", "summary"),
        ("You compare one finding", "judge"),
    ];
    match openings.iter().find(|(opening, _)| request.system.starts_with(opening)) {
        Some((_, role)) => (*role).to_owned(),
        None => {
            let lines = request.turns[0].text.lines();
            let lenses: Vec<_> = lines.filter_map(|it| it.strip_prefix("Your lens: ")).collect();
            assert!(!lenses.is_empty(), "a request from no known role");
            lenses.join("+")
        }
    }
}

/// `role@model` for each conversation that was started, sorted.
pub(crate) fn seats(server: &ModelServer) -> Vec<String> {
    let firsts = server.requests().into_iter().filter(|request| request.turns.len() == 1);
    let mut seats: Vec<_> =
        firsts.map(|request| format!("{}@{}", role(&request), request.model)).collect();
    seats.sort();
    seats
}

/// The division by zero, as a reviewer would report it.
pub(crate) fn claim(severity: &str) -> Value {
    json!({
        "path": "stats.py", "line": 3, "quote": BUG, "severity": severity,
        "title": "Empty input divides by zero",
        "body": "mean([]) raises ZeroDivisionError. It returned 0 before.",
    })
}

pub(crate) fn findings(claims: impl IntoIterator<Item = Value>) -> Answer {
    Answer::call("submit", json!({"findings": Value::from_iter(claims)}))
}

pub(crate) fn verdict(verdict: &str, quote: &str) -> Answer {
    Answer::call(
        "submit",
        json!({"verdict": verdict, "reason": "I followed the input.", "quote": quote}),
    )
}

/// The claims that a verifier is asked about together, each as it was worded.
pub(crate) fn claims_asked(request: &ModelRequest) -> Vec<&str> {
    request.turns[0].text.split("\nClaim ").skip(1).collect()
}

/// Gives each claim in the request, be it one or several, the verdict that `judge` makes of its text.
pub(crate) fn judging(request: &ModelRequest, judge: impl Fn(&str) -> Value) -> Answer {
    let numbered = |(number, claim): (u32, &str)| {
        let mut verdict = judge(claim);
        verdict["claim"] = number.into();
        verdict
    };
    match claims_asked(request) {
        claims if claims.is_empty() => Answer::call("submit", judge(&request.turns[0].text)),
        claims => {
            let verdicts = Value::from_iter((1..).zip(claims).map(numbered));
            Answer::call("submit", json!({"verdicts": verdicts}))
        }
    }
}

/// `correctness` reports `claim` and the verifier agrees, while they are shown the quoted code.
pub(crate) fn confirming(claim: &Value, request: &ModelRequest) -> Answer {
    let quote = claim["quote"].as_str().unwrap();
    match role(request).as_str() {
        "correctness" if request.contains(quote) => findings([claim.clone()]),
        "verifier" if request.contains("has been edited") && !request.contains(quote) => {
            let is_added = |row: &&str| row.get(5..7) == Some(" +");
            let row = request.turns[0].text.lines().rfind(is_added);
            let reason = "the flagged code is gone";
            Answer::call("submit", json!({"verdict": "refuted", "reason": reason, "quote": row}))
        }
        "verifier" => verdict("confirmed", quote),
        _ => findings([]),
    }
}

pub(crate) fn server_confirming(claim: Value) -> ModelServer {
    ModelServer::start(move |request| confirming(&claim, request))
}

/// Makes the tool `calls` in its first reply, and submits `submission` in its second.
pub(crate) fn working(
    request: &ModelRequest,
    calls: &[(&str, Value)],
    submission: Value,
) -> Answer {
    match calls.split_first().filter(|_| request.step() == 0) {
        Some(((tool, arguments), rest)) => {
            let first = Answer::call(tool, arguments.clone());
            rest.iter()
                .fold(first, |answer, (tool, arguments)| answer.and_call(tool, arguments.clone()))
        }
        None => Answer::call("submit", submission),
    }
}

/// A fixer that replaces whole files, and says that it has fixed the problem.
pub(crate) fn writing(request: &ModelRequest, files: &[(&str, &str)]) -> Answer {
    let calls = files.iter().flat_map(|(path, content)| {
        [
            ("read_file", json!({"path": path})),
            ("write_file", json!({"path": path, "content": content})),
        ]
    });
    working(
        request,
        &calls.collect::<Vec<_>>(),
        json!({"action": "fixed", "summary": "Return 0 for no input"}),
    )
}

/// A fixer that runs one command, and says that it has fixed the problem.
pub(crate) fn running(request: &ModelRequest, command: &str) -> Answer {
    working(
        request,
        &[("bash", json!({"command": command}))],
        json!({"action": "fixed", "summary": "Return 0 for no input"}),
    )
}

/// A validator's or stamp's answer.
pub(crate) fn opinion(verdict: &str) -> Answer {
    Answer::call("submit", json!({"verdict": verdict, "reason": "I tried the edges."}))
}

/// A shell script that reports one test in TAP. It passes if `condition` holds, and else prints `error`.
pub(crate) fn tap_test(condition: &str, error: &str) -> String {
    format!(
        "echo 1..1\nif {condition}; then echo 'ok 1 - edge'; else echo 'not ok 1 - edge'; echo '# {error}'; exit 1; fi\n"
    )
}

/// A port on loopback, and how often it has been called. Nothing else outlasts a sandboxed command.
pub(crate) fn counter() -> (u16, impl Fn() -> usize) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (called, calls) = std::sync::mpsc::channel();
    std::thread::spawn(move || listener.incoming().try_for_each(|_caller| called.send(())));
    (port, move || calls.try_iter().count())
}
