//! Patches that wait for a person's word.

use shepherd_ledger::{Actor, Fix, FixState, Id, Repro};
use shepherd_repo::{Change, Edit, FileChange, Merged, Patch, Snapshot};
use shepherd_secrets::Masker;
use shepherd_text::some_of;

use super::land;
use crate::base::{Error, Result};
use crate::run::Run;
use crate::state::{RunState, Target};

/// Lands the patch that is held for the finding `id`, on the word of `person`. Returns it as it was held.
pub(crate) fn apply_held(
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
    id: &Id,
    person: &str,
) -> Result<Fix> {
    let refused = |problem: String| Error::Refused {
        problem,
        hint: "`shepherd run` makes a fix for the files as they are now".to_owned(),
    };
    let is_waiting = state.record.judgement(id).is_some_and(|it| it.status.is_unresolved());
    let held = state.record.held_patch(id).filter(|_| is_waiting);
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
    let held = held.clone().making(&fixed);
    let fix = Fix {
        state: FixState::Landed,
        validated_by: Some(person.to_owned()),
        is_suggestion: false,
        ..held.clone()
    };
    if let Some(refusal) = land(run, state, target, fix, &fixed, Actor::Person(person.to_owned()))?
    {
        return Err(refused(refusal));
    }
    Ok(held)
}

/// What applying a held patch to `head` would do, as a unified diff, if it still fits.
pub fn held_diff(fix: &Fix, head: &Snapshot, masker: &Masker) -> Option<String> {
    let FixState::Held { patch, .. } = &fix.state else { return None };
    patch_diff(patch, head, masker)
}

/// What applying `patch` to `head` would do, if it fits. The lines around it may hold a credential by now.
pub fn patch_diff(patch: &Patch, head: &Snapshot, masker: &Masker) -> Option<String> {
    let Ok(Merged::Clean(fixed)) = patch.apply_to(head) else { return None };
    let change = Change::between(head, &fixed).ok()?;
    // Whole files are masked, since a hunk may hold only the end of a key.
    let [old, new] = [head, &fixed].map(|files| {
        let masked = change.files.iter().flat_map(FileChange::paths).filter_map(|path| {
            let content = files.read(path).ok()??;
            let text = shepherd_text::decode(&content);
            let masked = masker.mask(&text);
            (masked != text).then(|| Edit::Write(path.clone(), masked.as_bytes().to_vec()))
        });
        files.edited(Vec::from_iter(masked)).ok()
    });
    Change::between(&old?, &new?).ok().map(|change| masker.mask(&change.unified()).into_owned())
}

/// The test as a patch to `head`. If `head` has it already or it does not fit, as it was written.
pub(crate) fn test_diff(repro: &Repro, head: &Snapshot, masker: &Masker) -> Option<String> {
    let test = repro.test.as_ref()?;
    let diff = patch_diff(test, head, masker).filter(|diff| !diff.is_empty());
    Some(diff.unwrap_or_else(|| test.text()))
}
