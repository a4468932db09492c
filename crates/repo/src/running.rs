//! Waits for a git process, and never for ever: a named pipe or a dead mount can block any call.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Output};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::error::At;
use crate::git::Finished;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(50);
const TIME_TO_TIDY_UP: Duration = Duration::from_millis(500);

/// Signals a process, or the group that it leads.
pub(crate) type Kill = fn(Pid, Signal) -> rustix::io::Result<()>;

/// A local git stays in our own group, where Ctrl-C and a signing prompt reach it. So its helpers
/// are found through /proc, where there is one.
pub(crate) fn kill_with_children(pid: Pid, signal: Signal) -> rustix::io::Result<()> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()));
    let lists = threads.into_iter().flatten().flatten();
    let children: String = lists
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let killed = kill_process(pid, signal);
    for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
        // It fails only if the child has just ended.
        let _ = kill_with_children(child, signal);
    }
    killed
}

pub(crate) struct Running {
    subcommand: &'static str,
    timeout: Duration,
    pid: Pid,
    output: Receiver<io::Result<Output>>,
}

impl Running {
    /// The threads are detached, because a helper of git's may keep the pipes open after git has gone.
    pub(crate) fn watch(
        mut child: Child,
        input: Option<Vec<u8>>,
        subcommand: &'static str,
        timeout: Duration,
    ) -> io::Result<Self> {
        let pid = Pid::from_child(&child);
        if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
            // If git stops reading early, its exit status says why.
            thread::Builder::new().spawn(move || stdin.write_all(&input))?;
        }
        let (sender, output) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
        Ok(Self { subcommand, timeout, pid, output })
    }

    pub(crate) fn finish(self) -> Result<Finished> {
        self.finish_unless(&|| false, kill_with_children)
    }

    pub(crate) fn finish_unless(
        self,
        should_stop: &dyn Fn() -> bool,
        kill: Kill,
    ) -> Result<Finished> {
        let (Self { subcommand, timeout, pid, output }, started) = (self, Instant::now());
        let error = loop {
            match output.recv_timeout(POLL) {
                Ok(output) => {
                    return Ok(Finished { subcommand, output: output.at(Path::new("git"))? });
                }
                Err(RecvTimeoutError::Disconnected) => break Error::Interrupted,
                Err(_) if should_stop() => break Error::Interrupted,
                Err(_) if started.elapsed() >= timeout => {
                    break Error::TimedOut { command: subcommand, after: timeout };
                }
                Err(_) => {}
            }
        };
        // SIGTERM first, so that git removes its lock files. Either fails only if git is already gone.
        let _ = kill(pid, Signal::TERM);
        if output.recv_timeout(TIME_TO_TIDY_UP).is_err() {
            let _ = kill(pid, Signal::KILL);
        }
        Err(error)
    }
}
