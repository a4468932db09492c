//! Enters what reviewers claim. A claim is a known one only if it is the same word for word.

use std::cmp::Reverse;

use shepherd_code::sources::Sources;
use shepherd_ledger::{
    Actor, Claim, Event, Finding, Id, Ledger, ROUTER, Record, Status, Support, Verification, What,
};
use shepherd_repo::{RepoPath, Result};

/// Takes in the user's dismissals of claims that are in the record, or whose code a changed file has
/// now, had at the base or bears on.
pub(super) fn adopt_dismissals(
    record: &mut Record,
    dismissals: &Ledger,
    sources: &Sources,
) -> Result<()> {
    let mut near = Record::of(dismissals.select(|id, claim| {
        record.ledger.claim(id).is_some()
            || claim.origin.is_reviewer()
                && (claim.path().into_iter().chain(&claim.causes))
                    .any(|path| sources.change.file(path).is_some())
    }));
    if near.ledger.claims().next().is_none() {
        return Ok(());
    }
    near.relocate(sources)?;
    for (id, claim) in near.ledger.claims() {
        let before = claim.path().map(|it| sources.in_snapshot(&sources.change.base, it));
        let was_merged = before.transpose()?.is_some_and(|before| {
            near.ledger.scopes(id).any(|scope| before.scopes().find(scope).is_some())
        });
        if record.ledger.claim(id).is_some() || near.has_known_scope(id) || was_merged {
            record.ledger.union(near.ledger.only(id));
        }
    }
    record.relocate(sources)
}

/// Other models or rules may decide what the last verifiers could not.
pub(super) fn question_undecided(record: &mut Record) {
    for finding in record.findings().iter().filter(|finding| finding.is_unresolved()) {
        if matches!(finding.verification, Verification::Undecided { .. }) {
            record.note(
                &finding.id,
                What::Questioned,
                Actor::Shepherd,
                "the models or rules have changed",
            );
        }
    }
}

pub(super) fn enter(
    record: &mut Record,
    mut claims: Vec<Claim>,
    dismissals: &Ledger,
    sources: &Sources,
) -> Result<()> {
    // Runners finish in any order, and the result must not depend on it. The router's report
    // yields to a lens's, which looked closer.
    claims.sort_by_cached_key(|claim| {
        (Reverse(claim.severity), claim.lens == ROUTER, claim.lens.clone(), claim.id())
    });
    let mut known: Vec<_> = record.all_findings().collect();
    for claim in claims {
        let by = Actor::Model(claim.origin.model().unwrap_or_default().to_owned());
        let id = claim.id();
        let is_same = |finding: &&Finding| {
            record.ledger.claim(&finding.id).is_some_and(|it| repeats(&claim, it, finding))
        };
        if let Some(same) = known.iter().filter(is_same).max_by_key(|finding| finding.id == id) {
            report_again(record, &same.id.clone(), &claim, by, sources)?;
            continue;
        }
        record.ledger.union(dismissals.only(&id));
        let id = record.add(claim.clone(), sources)?;
        if !record.ledger.events(&id).is_empty() || !record.is_about_the_change(&id) {
            report_again(record, &id, &claim, by, sources)?;
        }
        let Some(finding) = record.finding(&id) else { continue };
        // Only a verifier can say that two claims are one bug, so even a slight one needs it then.
        if finding.verification == Verification::NotNeeded
            && known.iter().any(|other| shares_lines(other, &finding))
        {
            record.note(
                &id,
                What::Questioned,
                Actor::Shepherd,
                "another finding is on the same lines",
            );
        }
        known.push(finding);
    }
    Ok(())
}

/// Has verifiers look again at the findings that a reviewer thinks the latest edits bear on.
pub(super) fn recheck(
    record: &mut Record,
    mut requests: Vec<(String, Vec<RepoPath>)>,
    sources: &Sources,
) -> Result<()> {
    requests.sort();
    for (typed, edited) in requests {
        let Ok(id) = record.find(&typed) else { continue };
        let id = record.contest_dismissal(&id, edited.clone(), sources)?.unwrap_or(id);
        if record.finding(&id).is_some_and(|it| !it.awaits_verifier() && !it.origin.is_detector()) {
            let reason = "a reviewer thinks that an edit elsewhere bears on it";
            let mut event = Event::new(What::Questioned, Actor::Shepherd, reason);
            event.rests_on =
                edited.iter().map(|it| Support::file(it, sources)).collect::<Result<_>>()?;
            record.append(&id, event);
        }
    }
    Ok(())
}

fn report_again(
    record: &mut Record,
    id: &Id,
    Claim { lens, severity, .. }: &Claim,
    by: Actor,
    sources: &Sources,
) -> Result<()> {
    let Some(finding) = record.finding(id) else { return Ok(()) };
    let is_new_lens = finding.lens != *lens && !finding.also_by.iter().any(|it| it == lens);
    if is_new_lens || !record.is_about_the_change(id) {
        record.note(id, What::Reported { lens: lens.to_owned() }, by.clone(), "");
        record.locate(id, sources)?;
    }
    // The reviewer was told that it is closed or lowered, and may have seen what the verifiers did not.
    if matches!(finding.status, Status::Fixed | Status::Refuted) || *severity > finding.severity {
        record.note(id, What::Questioned, by, "a reviewer reported it again");
    }
    Ok(())
}

/// Whether `new` says exactly what `known` does about the same code, and no worse.
fn repeats(new: &Claim, known: &Claim, finding: &Finding) -> bool {
    let is_same_code = match (&new.place, &finding.place) {
        (Some(new_place), Some(place)) if finding.is_as_quoted => {
            new_place.line == place.line && new_place.path == place.path
        }
        _ => new.scope == finding.scope && new.path() == known.path(),
    };
    known.origin.is_reviewer()
        && known.origin.is_personal() == new.origin.is_personal()
        && (&known.title, &known.body) == (&new.title, &new.body)
        && new.severity <= known.severity
        && is_same_code
}

fn shares_lines(known: &Finding, new: &Finding) -> bool {
    super::known::may_be_one_bug(new, known)
        && known
            .place
            .as_ref()
            .zip(new.place.as_ref())
            .is_some_and(|(one, other)| one.overlaps(other))
}
