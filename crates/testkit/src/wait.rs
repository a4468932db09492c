//! Waits for what another thread, process or server does.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough that only a hang reaches it, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Asks until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(5));
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "what the test waits for never happened");
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
