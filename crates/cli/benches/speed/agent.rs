//! Headless turns of the coding agent.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shepherd_testkit::http::{Response, Server};
use shepherd_testkit::repo::TestRepo;

use crate::measure::{Usage, median, milliseconds, once, row, shepherd};
use crate::review::change;

const STEPS: usize = 40;

pub(crate) fn run() {
    let repo = change(300, 25_000);
    let launches: Vec<_> = (0..31).map(|_| turn(&repo, "", &json!({}), 0)).collect();
    let launch = median(launches.iter().map(|turn| milliseconds(turn.launch)));
    row("launch to first request", launch, "ms", Some(25.0));
    row("first request", launches[0].request_bytes[0] as f64 / 1e3, "KB", Some(12.0));

    let reads = turn(&repo, "read_file", &json!({"path": "src/part0/module1.py"}), STEPS);
    row("read step", reads.step(), "ms", Some(1.0));
    row(&format!("{STEPS} read steps: peak memory"), reads.usage.mebibytes, "MiB", Some(30.0));
    let command = json!({"command": "echo ready"});
    row("sandboxed shell step", turn(&repo, "bash", &command, STEPS).step(), "ms", Some(6.0));

    let flood = json!({"command": "yes 'a line of build output' | head -c 200000000"});
    let flood = turn(&repo, "bash", &flood, 1);
    row("a command prints 200 MB: peak memory", flood.usage.mebibytes, "MiB", Some(40.0));
    row("a command prints 200 MB: time", flood.step(), "ms", None);

    let large = change(20_000, 400_000);
    row(
        "20,000 files: sandboxed shell step",
        turn(&large, "bash", &command, STEPS).step(),
        "ms",
        None,
    );
    let search = turn(&large, "grep", &json!({"pattern": r"scale_777_\d"}), 5);
    row("20,000 files: grep step", search.step(), "ms", None);
    row("20,000 files: peak memory", search.usage.mebibytes, "MiB", None);

    long_turns(&repo);
}

/// Every request repeats the conversation, so ten times the steps send far more than ten times the
/// bytes. Time and memory must grow no faster than those.
fn long_turns(repo: &TestRepo) {
    let read = json!({"path": "src/part0/module1.py", "limit": 20});
    let [short, long] = [50, 500].map(|steps| {
        let turn = turn(repo, "read_file", &read, steps);
        let (time, sent) =
            (milliseconds(turn.usage.time), turn.request_bytes.iter().sum::<usize>() as f64 / 1e6);
        row(&format!("{steps} steps: time"), time, "ms", None);
        row(&format!("{steps} steps: peak memory"), turn.usage.mebibytes, "MiB", None);
        row(&format!("{steps} steps: sent"), sent, "MB", None);
        (time, turn.usage.mebibytes, sent)
    });
    let growth = long.2 / short.2;
    row("500 steps over 50: bytes sent", growth, "times", None);
    row("500 steps over 50: time", long.0 / short.0, "times", Some(growth.floor()));
    row("500 steps over 50: peak memory", long.1 / short.1, "times", Some(growth.floor()));
}

struct Turn {
    launch: Duration,
    request_bytes: Vec<usize>,
    /// When each request had arrived whole.
    arrivals: Vec<Instant>,
    usage: Usage,
}

impl Turn {
    /// The median time from one request to the next, the server's own share included.
    fn step(&self) -> f64 {
        median(self.arrivals.windows(2).map(|pair| milliseconds(pair[1] - pair[0])))
    }
}

/// A turn that makes the same call `steps` times. Its server reads nothing, to stay out of the figures.
fn turn(repo: &TestRepo, tool: &str, arguments: &Value, steps: usize) -> Turn {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    let call = reply(json!({"tool_calls": [{"index": 0, "function": function}]}), "tool_calls");
    let (answer, shared) = (reply(json!({"content": "Done."}), "stop"), Arc::clone(&arrivals));
    let server = Server::start(move |_| {
        let mut arrivals = shared.lock().unwrap();
        arrivals.push(Instant::now());
        let body = if arrivals.len() <= steps { &call } else { &answer };
        Response::new(200, body.as_str()).header("content-type", "text/event-stream")
    });
    // The context holds any turn here, so nothing is compacted and requests are at their largest.
    let models = json!({"m": {"context": 2_000_000}});
    let local = json!({"baseUrl": format!("{}/v1", server.url()), "models": models});
    configure(repo, &json!({"model": "local/m", "providers": {"local": local}}));
    let max_steps = (steps + 1).to_string();
    let mut command = shepherd(repo, &["-p", "Go.", "--yolo", "--json", "--max-steps", &max_steps]);
    let events = repo.outside("events");
    command.stdout(std::fs::File::create(&events).unwrap());
    let start = Instant::now();
    let usage = once(&mut command);
    let succeeded = std::fs::read_to_string(events).unwrap().matches(r#""status":"ok""#).count();
    assert_eq!(succeeded, steps, "a {tool} call failed");
    let arrivals = arrivals.lock().unwrap().clone();
    let request_bytes = server.requests().iter().map(|request| request.body.len()).collect();
    Turn { launch: arrivals[0] - start, request_bytes, arrivals, usage }
}

/// Writes the user's config.
pub(crate) fn configure(repo: &TestRepo, config: &Value) {
    let folder = repo.home().join(".config/shepherd");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
}

fn reply(delta: Value, finish_reason: &str) -> String {
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]});
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}
