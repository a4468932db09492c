//! The interactive screen, in a pseudo-terminal.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::repo::TestRepo;
use shepherd_testkit::terminal::Screen;

use crate::agent::configure;
use crate::measure::{binary, median, milliseconds, row};
use crate::review::change;

const IDLE: &str = "Ask for anything";
const MESSAGES: usize = 5_000;
const RUNS: usize = 21;

pub(crate) fn run() {
    let server = ModelServer::start(|request| match request.last_text() {
        _ if request.tools.is_empty() => Answer::text("A summary."),
        text if text.ends_with("stream") => Answer::text("Half of it, and the rest.").stalled(),
        text if text.ends_with("sleep") => {
            Answer::call("bash", json!({"command": "echo $((40 + 2)); sleep 60"}))
        }
        text => Answer::text(format!("**Reply** to {}.", text.lines().last().unwrap())),
    });
    let repo = TestRepo::with_files(&[("notes.txt", "one\n")]);
    // A small context keeps the requests short, which the server has to hold on to.
    let local = json!({"baseUrl": server.url(), "models": {"m": {"context": 12_000}}});
    let config = json!({"model": "local/m", "providers": {"local": local}});
    configure(&repo, &config);
    let open = |arguments: &[&str]| {
        let mut screen = Screen::start(repo.command(binary()).args(arguments), 100, 40);
        screen.shows(IDLE);
        screen
    };

    row("first frame", median((0..RUNS).map(|_| timed(|| open(&[])))), "ms", Some(50.0));
    for (what, prompt, sign) in
        [("a reply", "stream", "Half of it"), ("a command", "sleep", "│ 42")]
    {
        let stop = |_| {
            let mut screen = open(&["--yolo"]);
            screen.enter(prompt).shows(sign);
            timed(|| screen.press("\x1b").shows("Interrupted.").process_id())
        };
        row(
            &format!("Esc during {what}, until the turn has ended"),
            median((0..RUNS).map(stop)),
            "ms",
            Some(100.0),
        );
    }

    let large = change(20_000, 400_000);
    configure(&large, &config);
    let stop = |_| {
        let mut screen = Screen::start(large.command(binary()).arg("--yolo"), 100, 40);
        screen.shows(IDLE).enter("sleep").shows("│ 42");
        timed(|| screen.press("\x1b").shows("Interrupted.").process_id())
    };
    row("20,000 files: Esc during a command", median((0..3).map(stop)), "ms", Some(100.0));

    let mut screen = open(&[]);
    row("key to screen, new session", keystroke(&mut screen), "ms", None);
    for turn in 0..MESSAGES / 2 {
        screen.enter(&format!("message {turn}")).shows(&format!("to message {turn}.")).shows(IDLE);
    }
    row(
        &format!("key to screen, after {MESSAGES} messages"),
        keystroke(&mut screen),
        "ms",
        Some(16.0),
    );
    if let Some(idle) = idle_processor_time(&screen) {
        row("processor time in 5 idle seconds", milliseconds(idle), "ms", Some(0.0));
    }
    screen.enter("/exit").exit_code();
    row(
        &format!("first frame, resuming {MESSAGES} messages"),
        median((0..5).map(|_| timed(|| open(&["-c"])))),
        "ms",
        None,
    );
}

/// In milliseconds. Dropping the result is not counted.
fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = work();
    milliseconds(start.elapsed())
}

fn keystroke(screen: &mut Screen) -> f64 {
    let press = |length| {
        timed(|| screen.press("x").shows(&format!("› {}\n", "x".repeat(length))).process_id())
    };
    let time = median((1..=61).map(press));
    screen.press("\x15").shows(IDLE);
    time
}

/// `None` where there is no `/proc`.
fn idle_processor_time(screen: &Screen) -> Option<Duration> {
    let used = || {
        let threads = fs::read_dir(format!("/proc/{}/task", screen.process_id())).ok()?.flatten();
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        threads.map(nanoseconds).sum::<Option<u64>>()
    };
    thread::sleep(Duration::from_millis(200));
    let before = used()?;
    thread::sleep(Duration::from_secs(5));
    Some(Duration::from_nanos(used()?.saturating_sub(before)))
}
