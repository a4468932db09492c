//! The path that every fix takes, whichever step asked for it.
//!
//! ```text
//! fixer in a scratch tree -> patch -> fixes.after -> guard -> test -> checks -> validator -> venue
//! ```

mod attempt;
mod doubts;
mod examine;
mod held;
pub(crate) mod simplify;
pub(crate) mod submission;
pub(crate) mod triage;
mod validate;

use std::cell::Cell;

use shepherd_ledger::{Finding, Fix, Repro};
use shepherd_policy::{Role, Step};
use shepherd_repo::{Change, Snapshot};

pub(crate) use self::attempt::{Attempt, Fixer};
pub(crate) use self::held::patch_diff;
pub use self::held::{apply_held, held_diff};
use crate::base::Result;
use crate::run::Run;
use crate::runner::Failure;
use crate::state::{Landing, RunState, Target};

/// What a fixer is asked to do.
pub(crate) struct Assignment<'a> {
    pub(crate) step: Step,
    pub(crate) role: Role,
    /// The id for its [`Fix`].
    pub(crate) id: String,
    /// What it works on, in a few words for the progress display.
    pub(crate) scope: String,
    /// The role's own part of the system prompt.
    pub(crate) instructions: &'static str,
    /// The problem and its evidence. The validator is given this too.
    pub(crate) brief: String,
    /// The finding to repair, if there is one.
    pub(crate) finding: Option<&'a Finding>,
    /// A command that fails on the present head, and that the fix must turn green.
    pub(crate) repro: Option<&'a Repro>,
    /// Models have disagreed about the problem, before or between the tries.
    pub(crate) disputed: Cell<bool>,
}

/// A patch that the checks have passed.
pub(crate) struct Candidate {
    pub(crate) fix: Fix,
    /// From the present head to the fixed one.
    pub(crate) patch: Change,
    /// It takes back an earlier fix, so the loop is going in circles.
    pub(crate) undoes_a_fix: bool,
}

/// What came of an assignment.
pub(crate) enum Handled {
    /// It may land as it is.
    Accepted(Box<Candidate>),
    /// It waits for a person. Its state says why.
    Held(Box<Candidate>),
    /// The fixer holds that there is nothing to mend.
    Dismissed { model: String, reason: String },
    /// Left to a person, with no patch to offer.
    Deferred { by: String, reason: String },
    /// Nothing was decided, and a later run should try again.
    Stopped(Failure),
}

/// Has the venue take a fix, and records it. Gives the reason if the venue refuses.
pub(crate) fn land(
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
    fix: Fix,
    fixed: &Snapshot,
) -> Result<Option<String>> {
    state.subject = match target.land(run, state, &fix, fixed)? {
        Landing::Landed(subject) => subject,
        Landing::Refused(reason) => return Ok(Some(reason)),
    };
    state.landed += 1;
    state.ledger.effort.tree = state.tree().to_owned();
    state.ledger.record(fix);
    Ok(None)
}
