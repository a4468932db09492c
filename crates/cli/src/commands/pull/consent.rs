//! Shows commits at the terminal, and asks whether to push them.

use std::fmt;
use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use shepherd_engine::pull::Proposal;
use shepherd_model::Cancel;
use shepherd_text::count;

use crate::terminal::{BOLD, CAUTION, inert, progress};

const POLL: Duration = Duration::from_millis(50);

type Ask = dyn Fn(&Proposal, &Cancel) -> bool + Send + Sync;

/// A way to put the question to the user.
#[derive(Clone)]
pub(crate) struct AskToPush(pub(crate) Arc<Ask>);

impl AskToPush {
    /// `None` without a terminal.
    pub(crate) fn on_stdin() -> Option<Self> {
        (stdin().is_terminal() && stderr().is_terminal()).then(|| Self(Arc::new(ask)))
    }
}

impl fmt::Debug for AskToPush {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("AskToPush")
    }
}

/// Anything but a yes is a no.
fn ask(proposal: &Proposal, cancel: &Cancel) -> bool {
    for (commit, change) in &proposal.commits {
        progress(format_args!("\n{BOLD}{} {}{BOLD:#}", commit.id.short(), inert(commit.subject())));
        progress(inert(change.unified().trim_end()));
    }
    let commits = count(proposal.commits.len(), "commit");
    let (branch, reason) = (inert(proposal.branch), inert(proposal.reason));
    // What was typed while the models worked is no answer to this.
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
    progress(format_args!("\n{CAUTION}Push {commits} to {branch}?{CAUTION:#} ({reason}) [y/N]"));

    // Reading blocks, and Ctrl-C must not wait for Enter.
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || sender.send(stdin().lines().next().and_then(Result::ok)));
    loop {
        match answers.recv_timeout(POLL) {
            Ok(Some(answer)) => {
                return matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
            }
            Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
            _ => return false,
        }
    }
}
