//! The path that every fix takes, whichever step asked for it.
//!
//! ```text
//! fixer in a scratch tree -> patch -> fixes.after -> guard -> test -> checks -> validator -> target
//! ```

mod attempt;
mod examine;
mod held;
pub(crate) mod simplify;
mod standing;
pub(crate) mod submission;
pub(crate) mod triage;
mod validate;

use std::cell::Cell;
use std::collections::BTreeSet;

use shepherd_code::chunk;
use shepherd_code::paths::is_test_or_docs;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Actor, Event, Finding, Fix, Id, Proof, Repro, Status, Support, What};
use shepherd_policy::{Role, Step};
use shepherd_repo::{Change, Snapshot};

pub(crate) use self::attempt::{Attempt, Fixer};
pub(crate) use self::held::{apply_held, test_diff};
pub use self::held::{held_diff, patch_diff};
use crate::base::Result;
use crate::run::Run;
use crate::runner::Failure;
use crate::state::{Landing, RunState, Target};

/// What a fixer is asked to do.
pub(crate) struct Assignment<'a> {
    pub(crate) step: Step,
    pub(crate) role: Role,
    /// The id for its [`Fix`].
    pub(crate) id: Id,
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
    /// The fixer holds that there is nothing to fix.
    Dismissed { model: String, reason: String },
    /// Left to a person, with no patch to offer.
    Deferred { by: Actor, reason: String },
    /// Nothing was decided, and a later run should try again.
    Stopped(Failure),
}

/// Has the target take a fix, and records it. Gives the reason if the target refuses.
pub(crate) fn land(
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
    fix: Fix,
    fixed: &Snapshot,
    by: Actor,
) -> Result<Option<String>> {
    let before = state.subject.change.head.clone();
    let deferrals = state.record.ledger.claims().filter_map(|(id, _)| {
        let event =
            state.record.judgement(id).filter(|it| it.status == Status::Deferred)?.decided_by?;
        Some((id.clone(), event.clone()))
    });
    let deferrals: Vec<_> = deferrals.filter(|(id, _)| *id != fix.id).collect();
    let duplicates = state
        .record
        .findings()
        .into_iter()
        .filter(|it| it.id == fix.id)
        .flat_map(|it| it.duplicates);
    let duplicates: Vec<_> = duplicates.map(|it| (it.id, it.repro.is_some())).collect();
    state.subject = match target.land(run, state, &fix, fixed)? {
        Landing::Landed(subject) => subject,
        Landing::Refused(reason) => return Ok(Some(reason)),
    };
    state.subject.fixes_landed.push((before.clone(), fix.written_by.clone()));
    state.landed += 1;
    state.record.progress.tree = state.tree().to_owned();
    state.record.add_fix(fix.clone());

    let (record, sources) = (&mut state.record, state.subject.sources(run));
    record.relocate(&sources)?;
    // A fix of something else nearby does not take a finding out of a person's hands.
    for (id, deferral) in deferrals {
        if record.judgement(&id).is_some_and(|it| it.status == Status::Open) {
            record.note(&id, deferral.what, deferral.by, &deferral.reason);
        }
    }
    let what = What::FixValidated { proved: fix.proof == Proof::Proved };
    let mut fixed = Event::new(what, by, &fix.summary).with_editor(fix.written_by.clone());
    fixed.rests_on = touched_scopes(&Change::between(&before, &sources.change.head)?, &sources)?;
    record.append(&fix.id, fixed.clone());
    for (id, has_a_test) in duplicates {
        // The validator was shown every claim of the bug. A claim's own test has yet to be run.
        if fix.validated_by.is_some() && !fixed.by.is_person() && !has_a_test {
            fixed.what = What::FixValidated { proved: false };
            record.append(&id, fixed.clone());
        } else {
            record.note(
                &id,
                What::Questioned,
                Actor::Shepherd,
                "a fix for the same bug has landed",
            );
        }
    }
    Ok(None)
}

/// The code that a fix consists of, which must stay as it is for the fix to count. Its tests need not.
fn touched_scopes(patch: &Change, sources: &Sources) -> Result<Vec<Support>> {
    let has_code = patch.files.iter().any(|file| !is_test_or_docs(&file.path));
    let mut touched = BTreeSet::new();
    for file in patch.files.iter().filter(|file| !(has_code && is_test_or_docs(&file.path))) {
        let source = sources.head_or_empty(&file.path)?;
        let (scopes, edits) = (source.scopes(), chunk::edits(file));
        let has_additions = |at| edits.iter().any(|it| it.line.new_number == Some(at));
        let of_edits = edits.iter().filter(|edit| !edit.line.text.trim().is_empty()).map(|edit| {
            if has_additions(edit.at) {
                scopes.around(edit.at..=edit.at)
            } else {
                scopes.above(edit.at)
            }
        });
        let scopes = of_edits.chain(edits.is_empty().then(|| scopes.file()));
        touched.extend(
            scopes.map(|scope| Support { path: file.path.clone(), scope: scope.digest.clone() }),
        );
    }
    Ok(touched.into_iter().collect())
}

/// Who vouches for a fix that no person has seen.
pub(crate) fn voucher(fix: &Fix) -> Actor {
    fix.validated_by.clone().map_or(Actor::Shepherd, Actor::Model)
}
