//! `shepherd local status`.

use std::sync::Arc;

use shepherd_engine::inspect::is_source;
use shepherd_engine::text::some_of;
use shepherd_engine::{Outcome, local};
use shepherd_model::Cancel;
use shepherd_repo::{Change, FileStatus};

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
    let doubt = match commit {
        Some(revision) => doubt_about(revision, &change, &checkout, base.is_some())?,
        None => None,
    };
    let run = invocation.start_run(checkout, &cancel, Arc::new(|_| {}));
    // A git hook often has no key in its environment, and so no ladder to compare.
    let flags = &invocation.models.flags;
    let mut report =
        local::status(&run, change, flags.model.is_some() || !flags.ladder.is_empty())?;
    if let Some(doubt) = doubt {
        report.outcome = Outcome::Pending;
        report.missing.push(doubt);
    } else if commit.is_some() && report.outcome == Outcome::Pending {
        // A hook may have stashed the user's edits, so that they see no reason for this.
        report.missing.push("commit or stash your edits, then run `shepherd review`".to_owned());
    }
    output.print(&report)?;
    Ok(if report.outcome == Outcome::Reviewed && !report.blocks() {
        Exit::Done
    } else {
        Exit::Blocked
    })
}

/// Why a review of `change`, which is of the working tree, would say nothing about `revision`.
fn doubt_about(
    revision: &str,
    change: &Change,
    checkout: &Checkout,
    has_own_base: bool,
) -> Result<Option<String>, Failure> {
    let Checkout { repository, default_branch, .. } = checkout;
    let commit = repository.resolve(revision)?;
    if change.head_commit.as_ref() != Some(&commit) {
        let commit = commit.short();
        return Ok(Some(format!("{commit} is not checked out: switch to it, and review it")));
    }
    let is_its_own_base = change.merge_base.as_ref() == Some(&commit);
    if is_its_own_base && default_branch.remote.is_none() && !has_own_base {
        return Ok(Some(format!(
            "no remote has {} yet, so its commits are no part of any review: read them with \
             `shepherd review --base REF`, and make this first push with --no-verify",
            default_branch.name
        )));
    }
    let mut lacking = Vec::new();
    for file in Change::between(&repository.snapshot(&commit)?, &change.head)?.files {
        // New code may be what made the checks pass, but a note or a log is only lying about.
        let is_stray = file.status == FileStatus::Added
            && !is_source(&file.path)
            && change.base.entry(&file.path)?.is_none();
        lacking.extend((!is_stray).then(|| file.path.to_string()));
    }
    Ok((!lacking.is_empty()).then(|| {
        let files = some_of(&lacking);
        format!("the commit lacks your {files}: commit your work, or `git stash -u` it and review")
    }))
}
