//! Patches that wait for a person's word.

use shepherd_ledger::{Fix, FixState, Status};
use shepherd_repo::{Change, Merged, Patch, Snapshot};
use shepherd_text::some_of;

use super::land;
use crate::base::{Error, Result};
use crate::run::Run;
use crate::state::{RunState, Target};

/// Lands the held patch whose id is, or alone starts with, `id`, on the word of `person`.
pub fn apply_held(
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
    id: &str,
    person: &str,
) -> Result<Fix> {
    let finding = state.ledger.find_mut(id).ok_or_else(|| Error::UnknownFinding(id.to_owned()))?;
    let (id, is_waiting) = (finding.id.clone(), finding.status == Status::Deferred);
    let refused = |problem: String| Error::Refused {
        problem,
        hint: "`shepherd run` makes a fix for the files as they are now".to_owned(),
    };
    let held =
        state.ledger.fixes.iter().find(|fix| fix.id == id && is_waiting && !fix.has_landed());
    let Some(held @ Fix { state: FixState::Held { patch, .. }, .. }) = held else {
        return Err(refused(format!("no patch is held for {id}")));
    };
    let fixed = match patch.apply_to(&state.subject.change.head)? {
        Merged::Clean(fixed) => fixed,
        Merged::Conflicts(paths) => {
            let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
            return Err(refused(format!("the patch for {id} no longer fits {}", some_of(&paths))));
        }
    };
    let fix =
        Fix { state: FixState::Landed, validated_by: Some(person.to_owned()), ..held.clone() };
    if let Some(refusal) = land(run, state, target, fix.clone(), &fixed)? {
        return Err(refused(refusal));
    }
    if let Some(finding) = state.ledger.find_mut(&id) {
        finding.resolve(Status::Fixed, person, &fix.summary);
        finding.proof = finding.proof.max(fix.proof);
    }
    Ok(fix)
}

/// What applying a held patch to `head` would do, as a unified diff, if it still fits.
pub fn held_diff(fix: &Fix, head: &Snapshot) -> Option<String> {
    let FixState::Held { patch, .. } = &fix.state else { return None };
    patch_diff(patch, head)
}

pub(crate) fn patch_diff(patch: &Patch, head: &Snapshot) -> Option<String> {
    let Ok(Merged::Clean(fixed)) = patch.apply_to(head) else { return None };
    Change::between(head, &fixed).ok().map(|change| change.unified())
}
