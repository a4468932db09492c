//! `shepherd local status`.

use std::sync::Arc;

use shepherd_engine::local::{self, Question, ToPush};
use shepherd_ledger::Outcome;
use shepherd_model::Cancel;

use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::report::Output;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Say whether the files as they are now were reviewed, and what is still open
    Status {
        /// The --base that the review was given
        #[arg(long, value_name = "REF")]
        base: Option<String>,

        /// Also require that this commit, such as one being pushed, holds what was reviewed
        #[arg(long, value_name = "REF")]
        commit: Option<String>,

        #[command(flatten)]
        output: Output,
    },
}

pub(crate) fn run(invocation: &Invocation, command: &Command) -> Result<Exit, Failure> {
    let Command::Status { base, commit, output } = command;
    let cancel = Cancel::new();
    let checkout = Checkout::open(invocation, PolicyFrom::LastFetch, &cancel)?;
    let change = checkout.capture(base.as_deref())?;
    let commit = commit.as_deref().map(|name| checkout.repository.resolve(name)).transpose()?;
    let default_branch = checkout.default_branch.clone();
    let default_base = base.is_none().then_some(&default_branch);
    let run = invocation.start_run(checkout, &cancel, Arc::new(|_| {}));
    let flags = &invocation.models.flags;
    let question = Question {
        // A git hook often has no key in its environment, and so no ladder to compare.
        same_models: flags.model.is_some() || !flags.ladder.is_empty(),
        to_push: commit.map(|commit| ToPush { commit, default_base }),
    };
    let report = local::status(&run, change, &question)?;
    if report.outcome == Outcome::Reviewed && !report.blocks() {
        output.print_briefly(&report).map(|()| Exit::Done)
    } else {
        output.print(&report).map(|()| Exit::Blocked)
    }
}
