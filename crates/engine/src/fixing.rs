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
mod yardstick;

use std::cell::Cell;

use shepherd_policy::{Role, Step};
use shepherd_repo::{Change, Snapshot};

pub(crate) use self::attempt::{Attempt, Fixer};
pub(crate) use self::held::patch_diff;
pub use self::held::{apply_held, held_diff};
pub(crate) use self::yardstick::Yardstick;
use crate::course::{Course, Landing, Venue};
use crate::runner::Failure;
use crate::{Finding, Fix, Repro, Result, Run};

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
    /// The finding to mend, if there is one.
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
    course: &mut Course,
    venue: &mut dyn Venue,
    fix: Fix,
    fixed: &Snapshot,
) -> Result<Option<String>> {
    course.subject = match venue.land(run, course, &fix, fixed)? {
        Landing::Landed(subject) => subject,
        Landing::Refused(reason) => return Ok(Some(reason)),
    };
    course.landed += 1;
    course.ledger.effort.tree = course.tree().to_owned();
    course.ledger.record(fix);
    Ok(None)
}
