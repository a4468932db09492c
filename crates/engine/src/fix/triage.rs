//! Takes each open finding of medium severity or above to fixed, dismissed or deferred.

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{
    Actor, Deferral, Finding, Id, Origin, Proof, Record, Severity, Status, What, Wording,
};
use shepherd_policy::{Ladder, Role, Step};
use shepherd_text::{count, quoted};

use super::standing::still_stands;
use super::{Assignment, Attempt, Fixer, Handled, land, voucher};
use crate::base::{Event, Result};
use crate::prompt::view::View;
use crate::review::{Objection, Verifiers, instructions_for};
use crate::run::Run;
use crate::state::{RunState, Target};

const INSTRUCTIONS: &str = include_str!("prompts/triage.md");
const FOR_A_TEST_GAP: &str = include_str!("prompts/test_gap.md");

/// The ids of the findings that triage would take up, worst first.
pub(crate) fn due(state: &RunState) -> Vec<Id> {
    let findings = state.record.findings().into_iter();
    findings.filter(|it| is_due(it, Severity::Medium)).map(|finding| finding.id).collect()
}

fn is_due(finding: &Finding, least: Severity) -> bool {
    // Its code has changed under a verdict or a quote, and the next review says if it stands.
    let is_in_doubt = finding.awaits_verifier() && (finding.was_closed || !finding.is_as_quoted);
    let is_a_persons =
        |finding: &Finding| finding.reserved_for.is_some() || finding.status == Status::Deferred;
    let is_left_alone =
        is_in_doubt || is_a_persons(finding) || finding.duplicates.iter().any(is_a_persons);
    finding.is_open_at(least) && !finding.is_duplicate && !is_left_alone
}

pub(crate) fn run(run: &Run, state: &mut RunState, target: &mut dyn Target) -> Result<()> {
    take_up_each(&due(state), run, state, target)
}

/// Takes up the test gaps, which are too slight for triage unless a person asks.
pub(crate) fn close_test_gaps(
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
) -> Result<()> {
    let gaps = state.record.findings().into_iter().filter(Finding::is_test_gap);
    let due = Vec::from_iter(gaps.filter(|it| is_due(it, Severity::Low)).map(|it| it.id));
    take_up_each(&due, run, state, target)
}

fn take_up_each(
    due: &[Id],
    run: &Run,
    state: &mut RunState,
    target: &mut dyn Target,
) -> Result<()> {
    if due.is_empty() {
        return Ok(());
    }
    run.recorder.emit(Event::StepStarted { step: "triage", detail: count(due.len(), "finding") });
    for (done, id) in due.iter().enumerate() {
        let obstacle = match (&run.ladder, target.bar_to_fixing(state)) {
            (None, _) => Some("no model is set up".to_owned()),
            (_, Some(bar)) => Some(bar),
            (Some(ladder), None) => take_up(id, run, ladder, state, target)?,
        };
        if let Some(obstacle) = obstacle {
            state.halt(format!("triage left {}: {obstacle}", count(due.len() - done, "finding")));
            break;
        }
    }
    Ok(())
}

/// Deals with one finding, or says what keeps triage from going on.
fn take_up(
    id: &Id,
    run: &Run,
    ladder: &Ladder,
    state: &mut RunState,
    target: &mut dyn Target,
) -> Result<Option<String>> {
    let has_moved = state.record.review.as_ref().is_none_or(|review| review.tree != state.tree());
    if has_moved {
        // An earlier fix may have mended it too. This also runs its test again.
        let sources = &state.subject.sources(run);
        Verifiers::new(run, &state.subject, sources, &instructions_for(run, &sources.change)?)
            .verify(&mut state.record, |it| it.id == *id && it.origin.is_reviewer())?;
    }
    let least = |it: &Finding| if it.is_test_gap() { Severity::Low } else { Severity::Medium };
    let Some(mut finding) =
        state.record.findings().into_iter().find(|it| it.id == *id && is_due(it, least(it)))
    else {
        return Ok(None);
    };
    if has_moved && !still_stands(&finding, run, &state.subject)? {
        return Ok(None);
    }
    // A test proves a fix only if it fails on the very files that the fix is made to.
    if finding.repro.take_if(|repro| !repro.is_current).is_some() && finding.origin.is_reviewer() {
        finding.proof = Proof::Confirmed;
    }
    let mut verdicts = None;
    let handled = decide(&finding, run, ladder, state, &mut verdicts)?;
    let is_settled = verdicts.map(|verdicts| state.record.rejoin(verdicts)).is_some();
    let deferred = What::Deferred(Deferral::Decision);
    match handled {
        Handled::Stopped(failure) => return Ok(Some(failure.to_string())),
        Handled::Dismissed { .. } if is_settled => {}
        Handled::Dismissed { model, reason } => {
            state.record.note(id, What::Dismissed, Actor::Model(model), &reason)
        }
        Handled::Deferred { by, reason } => {
            // A patch from before its code changed is not what it waits for now.
            state.record.turn_down_patch(id);
            state.record.note(id, deferred, by, &reason);
        }
        Handled::Held(held) => {
            state.record.note(id, deferred, Actor::Shepherd, &held.fix.reasons().join("\n"));
            state.in_circles |= held.undoes_a_fix;
            state.record.add_fix(held.fix);
        }
        Handled::Accepted(accepted) => {
            let by = voucher(&accepted.fix);
            return land(run, state, target, accepted.fix, &accepted.patch.head, by);
        }
    }
    Ok(None)
}

/// `verdicts` gains what verifiers say, if a fixer disputes the finding.
fn decide(
    finding: &Finding,
    run: &Run,
    ladder: &Ladder,
    state: &RunState,
    verdicts: &mut Option<Record>,
) -> Result<Handled> {
    let sources = &state.subject.sources(run);
    if finding.lens == scans::CREDENTIALS && finding.origin == Origin::Scan {
        let reason =
            "no model sees a credential: a person removes it, and revokes it if it was ever shared";
        return Ok(Handled::Deferred { by: Actor::Shepherd, reason: reason.to_owned() });
    }
    if finding.lens == scans::LOCKFILES && finding.origin == Origin::Scan {
        let reason = "only a person knows whether that source is trusted".to_owned();
        return Ok(Handled::Deferred { by: Actor::Shepherd, reason });
    }
    let assignment = Assignment {
        step: Step::Triage,
        role: Role::Triage,
        id: finding.id.clone(),
        scope: finding.location(),
        instructions: if finding.is_test_gap() { FOR_A_TEST_GAP } else { INSTRUCTIONS },
        brief: brief(finding, sources)?,
        finding: Some(finding),
        repro: finding.repro.as_ref(),
        disputed: false.into(),
    };
    let earlier = state.record.fixes.iter().filter(|fix| fix.id == finding.id && fix.has_landed());
    let failed = earlier
        .map(|fix| format!("{}: its fix landed, and the problem was found again", fix.written_by));
    let fixer = Fixer { run, ladder, state, assignment: &assignment };
    fixer.handle(failed.collect(), |handled| match handled {
        Handled::Dismissed { model, reason } => {
            weigh_dismissal(finding, model, reason, &fixer, sources, verdicts)
        }
        handled => Ok(Attempt::Handled(handled)),
    })
}

/// A fixer's word alone closes only a medium finding that nobody has confirmed.
fn weigh_dismissal(
    finding: &Finding,
    model: String,
    reason: String,
    fixer: &Fixer,
    sources: &Sources,
    verdicts: &mut Option<Record>,
) -> Result<Attempt> {
    if finding.proof >= Proof::Reproduced || finding.origin == Origin::Scan {
        return Ok(Attempt::Failed(format!(
            "it dismissed the finding, which no model may do: {}",
            finding.evidence()
        )));
    }
    if finding.proof == Proof::None && !finding.severity.is_serious() && !finding.was_closed {
        return Ok(Attempt::Handled(Handled::Dismissed { model, reason }));
    }
    if fixer.assignment.disputed.replace(true) {
        return Ok(Attempt::Failed(
            "it dismissed the finding, which the top rung had upheld".to_owned(),
        ));
    }
    let Fixer { run, state, .. } = *fixer;
    let instructions = instructions_for(run, &state.subject.change)?;
    let verifiers = Verifiers::new(run, &state.subject, sources, &instructions);
    let objection = Objection { by: Actor::Model(model.clone()), reason: reason.clone() };
    let settled = match verifiers.settle(&state.record, &finding.id, &objection)? {
        Ok(settled) => verdicts.insert(settled.record),
        Err(failure) => return Ok(Attempt::Handled(Handled::Stopped(failure))),
    };
    let judgement = settled.judgement(&finding.id).filter(|it| it.status.is_unresolved());
    Ok(match judgement.as_ref().and_then(|it| it.verdicts.last()) {
        Some(last) => Attempt::Failed(format!(
            "it dismissed the finding, and {} upheld it: {}",
            last.by, last.reason
        )),
        None => Attempt::Handled(Handled::Dismissed { model, reason }),
    })
}

fn words(finding: &Finding) -> String {
    let first = finding.first_wording.iter().map(|Wording { title, body }| {
        format!(
            "That is a verifier's wording of this, which must go:\n{}",
            quoted(&format!("{title}\n{body}"))
        )
    });
    quoted(&format!("{}\n{}", finding.title, finding.body)) + &first.collect::<String>()
}

fn brief(finding: &Finding, sources: &Sources) -> Result<String> {
    let mut text =
        format!("A {} finding from {} ({}):\n", finding.severity, finding.lens, finding.evidence());
    text += &words(finding);
    for other in &finding.duplicates {
        let words = words(other);
        text += &format!(
            "\nThe same bug was also reported at {}, and that must go too:\n{words}",
            other.location()
        );
    }
    if let Some(place) = &finding.place {
        let view = View::around(&place.path, place.line..=place.end_line, sources)?;
        text += &format!(
            "\nIt is at {}:{}. There, `+` and `-` mark what the change did:\n{}",
            place.path,
            place.line,
            view.text()
        );
    }
    let changed = finding.place.as_ref().and_then(|place| sources.change.file(&place.path));
    if changed.is_none() || !finding.causes.is_empty() {
        text += &View::of_the_change_behind(finding, sources)?;
    }
    if let Some(suggestion) = &finding.suggestion {
        let tried =
            if finding.suggestion_is_tested() { ", which turned the test green" } else { "" };
        text += &format!("\nThe reviewer's suggestion{tried}:\n{}", quoted(suggestion.text()));
    }
    text.extend(finding.repro.iter().map(|repro| format!("\n{}", repro.as_task())));
    Ok(text)
}
