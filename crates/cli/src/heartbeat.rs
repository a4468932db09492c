//! Shows in a log, where no spinner can, that a long step is still at work.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::terminal::{self, inert};

const FIRST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Its thread ends when it is dropped.
pub(crate) struct Heartbeat(Sender<Option<Duty>>);

/// What is at work, and since when.
type Duty = (String, Instant);

impl Heartbeat {
    pub(crate) fn on_stderr() -> Self {
        Self::start(FIRST_SILENCE, terminal::progress)
    }

    fn start(first: Duration, say: impl Fn(String) + Send + 'static) -> Self {
        let (sender, news) = mpsc::channel();
        // Without the thread there is only less to read.
        let _ = std::thread::Builder::new().spawn(move || {
            let (mut duty, mut silence, mut last_line) = (None::<Duty>, first, Instant::now());
            loop {
                let wait = duty
                    .as_ref()
                    .map_or(Duration::MAX, |_| silence.saturating_sub(last_line.elapsed()));
                match (news.recv_timeout(wait), &duty) {
                    (Ok(next), None) => (duty, silence, last_line) = (next, first, Instant::now()),
                    (Ok(next), Some(_)) => duty = next,
                    (Err(RecvTimeoutError::Timeout), Some((what, since))) => {
                        say(format!("  … {} s so far: {}", since.elapsed().as_secs(), inert(what)));
                        (silence, last_line) = ((silence * 2).min(LONGEST_SILENCE), Instant::now());
                    }
                    (Err(_), _) => return,
                }
            }
        });
        Self(sender)
    }

    pub(crate) fn working_on(&self, what: String, since: Instant) {
        let _ = self.0.send(Some((what, since)));
    }

    /// Says nothing until there is work again, whose silence then counts from the start.
    pub(crate) fn rest(&self) {
        let _ = self.0.send(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_work_again_and_again_until_it_is_dropped() {
        let (said, lines) = mpsc::channel();
        let heartbeat =
            Heartbeat::start(Duration::from_millis(1), move |line| said.send(line).unwrap());
        heartbeat.working_on("check unit".to_owned(), Instant::now());
        for _ in 0..3 {
            assert!(lines.recv().unwrap().ends_with("s so far: check unit"));
        }
        drop(heartbeat);
        while lines.recv().is_ok() {}
    }
}
