//! `shepherd config validate`.

use std::time::Duration;

use shepherd_engine::runner::Harness;
use shepherd_policy::{POLICY_FILES, Policy, Problem};
use shepherd_repo::Network;
use shepherd_text::count;

use super::{snippet, working_files};
use crate::checkout::places;
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::terminal::{self, BAD, GOOD};

const PACK_TIMEOUT: Duration = Duration::from_secs(60);
/// A file that is not a policy at all can have thousands of problems.
const MOST_SHOWN: usize = 100;

pub(super) fn run(invocation: &Invocation) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let repository = invocation.repository()?;
    let files =
        working_files(&repository).map_err(|failure| Failure { exit: Exit::Blocked, ..failure })?;
    let network = Network { timeout: PACK_TIMEOUT, should_stop: &|| cancel.is_cancelled() };
    let places = places(&repository, &invocation.environment, network);
    let resolution =
        shepherd_team::validate(&files, &places, |id| Harness::named_in(id).is_some())?;
    if cancel.is_cancelled() {
        return Ok(Exit::Interrupted);
    }

    let problems = resolution.problems();
    for problem in problems.iter().take(MOST_SHOWN) {
        terminal::out(format_args!("{}\n\n", snippet::render(problem)))?;
    }
    if problems.len() > MOST_SHOWN {
        terminal::out(format_args!("Only the first {MOST_SHOWN} problems are shown.\n"))?;
    }
    let (exit, verdict) = verdict(&resolution.policy, &problems);
    terminal::out(format_args!("{verdict}\n"))?;
    Ok(exit)
}

fn verdict(policy: &Policy, problems: &[Problem]) -> (Exit, String) {
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    let warnings = |joint: &str| match problems.len() - errors {
        0 => String::new(),
        warnings => format!("{joint}{}", count(warnings, "warning")),
    };
    if errors > 0 {
        let errors = count(errors, "error");
        return (Exit::Blocked, format!("{BAD}Not valid{BAD:#}: {errors}{}.", warnings(" and ")));
    }
    // Passing here would let a mistyped repository name turn every later run into `suggest`.
    if !policy.unresolved_packs.is_empty() {
        let packs = count(policy.unresolved_packs.len(), "pack");
        return (
            Exit::Blocked,
            format!("{BAD}Not validated{BAD:#}: {packs} could not be fetched."),
        );
    }
    let subject = match (&policy.file, policy.packs.len()) {
        (None, _) => format!("there is no {}, so the built-in policy applies", POLICY_FILES[0]),
        (Some(file), 0) => file.clone(),
        (Some(file), packs) => format!("{file} and {}", count(packs, "pack")),
    };
    (Exit::Done, format!("{GOOD}Valid{GOOD:#}: {subject}{}.", warnings(", with ")))
}
