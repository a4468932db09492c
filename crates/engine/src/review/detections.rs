//! Enters what the scans and checks report. They run in every review, so a claim of theirs that
//! is not made again is gone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::sources::Sources;
use shepherd_ledger::{
    Actor, Claim, Event, Finding, Id, Origin, Record, Severity, Status, TestGaps, Untried, What,
    change_digest,
};
use shepherd_repo::Result;

use super::editor::editor;
use crate::run::{Run, Subject};

/// One mistake can set off hundreds of errors in a check. The rest show once these are dealt with.
const MAX_OPEN_PER_CHECK: usize = 20;

/// The record's review must be the one in which they were `found`. An older finding is gone only if
/// it `was_sought` again.
pub(super) fn enter(
    run: &Run,
    subject: &Subject,
    record: &mut Record,
    mut found: Vec<Claim>,
    sources: &Sources,
    was_sought: impl Fn(&Finding) -> bool,
) -> Result<()> {
    // A migrated claim keeps its old id, so each is looked up by the id that it would get now.
    let by_content = |ledger: &shepherd_ledger::Ledger| -> Vec<(Id, Id)> {
        let claims = ledger.claims().filter(|(_, claim)| claim.origin.is_detector());
        claims.map(|(id, claim)| (claim.id(), id.clone())).collect()
    };
    let own = by_content(&record.ledger);
    let ids: BTreeMap<_, _> = own.iter().cloned().chain(by_content(&subject.dismissals)).collect();
    let (mut twins, mut reported) = (BTreeMap::new(), BTreeSet::new());
    let mut by_line: Vec<_> = found.iter_mut().collect();
    by_line.sort_by_key(|claim| claim.place.as_ref().map(|place| place.line));
    for claim in by_line {
        let before: &mut u32 = twins.entry(claim.id()).or_default();
        claim.offset = std::mem::replace(before, *before + 1);
        // A stored dismissal of a style error may be of a claim that calls it high.
        if claim.severity == Severity::Medium
            && ids.contains_key(&Claim { severity: Severity::High, ..claim.clone() }.id())
        {
            claim.severity = Severity::High;
        }
    }
    found.sort_by_key(|claim| (Reverse(claim.severity), !ids.contains_key(&claim.id())));
    let mut admit = |record: &mut Record, claim: Claim| -> Result<bool> {
        let id = match ids.get(&claim.id()) {
            Some(id) => {
                record.ledger.union(subject.dismissals.only(id));
                id.clone()
            }
            None => record.add(claim.clone(), sources)?,
        };
        detect(record, &id, claim, sources)?;
        let is_open = record.judgement(&id).is_some_and(|it| it.status.is_unresolved());
        reported.insert(id);
        Ok(is_open)
    };
    let mut by_check: BTreeMap<String, (usize, Vec<Claim>)> = BTreeMap::new();
    for claim in found {
        let (open, unlisted) = match &claim.origin {
            Origin::Check { name } => by_check.entry(name.clone()).or_default(),
            _ => &mut Default::default(),
        };
        if *open < MAX_OPEN_PER_CHECK || ids.contains_key(&claim.id()) {
            *open += usize::from(admit(record, claim)?);
        } else {
            unlisted.push(claim);
        }
    }
    for claim in by_check.iter().filter_map(|(name, (_, all))| Claim::for_the_rest(name, all)) {
        admit(record, claim)?;
    }
    for (_, id) in own.iter().filter(|(_, id)| !reported.contains(id)) {
        let Some(finding) = record.finding(id).filter(|_| record.is_about_the_change(id)) else {
            continue;
        };
        let mut checks = record.review.iter().flat_map(|review| &review.checks);
        match &finding.origin {
            _ if finding.status == Status::Fixed || !was_sought(&finding) => {}
            Origin::Check { name } if !checks.any(|it| it.name == *name && it.status.ran()) => {
                if finding.is_unresolved() {
                    run.recorder.note(format!(
                        "check `{name}` did not run, so what it found before stays open"
                    ));
                }
            }
            _ => {
                let clean =
                    Event::new(What::CheckClean, Actor::Shepherd, "it is no longer reported");
                let edited_by = editor(run, subject, sources, finding.place.as_ref())?;
                record.append(id, clean.with_editor(edited_by));
            }
        }
    }
    Ok(())
}

/// A gap stays open until its function has been tried again, or its file is gone.
pub(crate) fn enter_test_gaps(
    run: &Run,
    subject: &Subject,
    record: &mut Record,
    gaps: Option<&TestGaps>,
    sources: &Sources,
) -> Result<()> {
    let found = gaps.map(|gaps| gaps.claims(sources)).transpose()?.unwrap_or_default();
    enter(run, subject, record, found, sources, |finding| {
        let place = finding.place.as_ref().filter(|_| finding.is_test_gap());
        let Some((place, Ok(source))) = place.map(|it| (it, sources.head_or_empty(&it.path)))
        else {
            return false;
        };
        // Where the quoted line is gone, so is any knowledge of where the gap now is.
        let scope =
            if finding.is_as_quoted { place.scope_in(&source) } else { source.scopes().file() };
        let may_hide_it = |it: &Untried| {
            it.path == place.path
                && scope.lines().contains(&it.line)
                && (it.may_survive || it.line == place.line)
        };
        source.line_count() == 0 || gaps.is_some_and(|gaps| !gaps.untried.iter().any(may_hide_it))
    })
}

/// Records that `claim` was reported on this change, unless the last word on it says so already.
fn detect(record: &mut Record, id: &Id, claim: Claim, sources: &Sources) -> Result<()> {
    let what = What::Detected { line: claim.place.map_or(0, |place| place.line) };
    let mut events =
        record.ledger.events(id).iter().filter(|it| it.change == change_digest(&sources.change));
    let last = events.rfind(|it| {
        matches!(it.what, What::Detected { .. } | What::CheckClean | What::FixValidated { .. })
    });
    if last.is_none_or(|last| last.what != what || last.scope != claim.scope) {
        let is_new_output = record.finding(id).is_some_and(|finding| finding.body != claim.body);
        let mut event =
            Event::new(what, Actor::Shepherd, if is_new_output { &claim.body } else { "" });
        event.scope = claim.scope;
        record.append(id, event);
    }
    record.locate(id, sources)
}
