//! Takes each open finding of medium severity or above to fixed, dismissed or deferred.

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{Finding, Origin, Proof, Severity, Status};
use shepherd_policy::{Ladder, Role, Step};
use shepherd_text::{count, quoted};

use super::{Assignment, Attempt, Fixer, Handled, land};
use crate::base::{Event, Result};
use crate::prompt::view::View;
use crate::proof::{Prover, Trial};
use crate::review::{Verifiers, relocate};
use crate::run::Run;
use crate::runner::Failure;
use crate::state::{RunState, Target};

const INSTRUCTIONS: &str = include_str!("prompts/triage.md");

/// The ids of the findings that triage would take up, worst first.
pub(crate) fn due(state: &RunState) -> Vec<String> {
    let is_due =
        |finding: &&Finding| finding.status == Status::Open && finding.is_open_at(Severity::Medium);
    let mut due: Vec<_> = state.ledger.findings.iter().filter(is_due).collect();
    due.sort_by_cached_key(|finding| finding.rank());
    due.into_iter().map(|finding| finding.id.clone()).collect()
}

pub(crate) fn run(run: &Run, state: &mut RunState, target: &mut dyn Target) -> Result<()> {
    let due = due(state);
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
    id: &str,
    run: &Run,
    ladder: &Ladder,
    state: &mut RunState,
    target: &mut dyn Target,
) -> Result<Option<String>> {
    let Some(mut finding) = state.ledger.find_mut(id).cloned() else { return Ok(None) };
    let sources = Sources::new(state.subject.change.clone(), run.masker.clone());
    match still_stands(&mut finding, run, state, &sources)? {
        Ok(true) => {}
        Ok(false) => return Ok(None),
        Err(failure) => return Ok(Some(failure.to_string())),
    }
    match decide(&finding, run, ladder, state, &sources)? {
        Handled::Stopped(failure) => return Ok(Some(failure.to_string())),
        Handled::Dismissed { model, reason } => finding.resolve(Status::Dismissed, &model, &reason),
        Handled::Deferred { by, reason } => finding.resolve(Status::Deferred, &by, &reason),
        Handled::Held(held) => {
            finding.resolve(Status::Deferred, "shepherd", &held.fix.reasons().join("\n"));
            state.in_circles |= held.undoes_a_fix;
            state.ledger.record(held.fix);
        }
        Handled::Accepted(accepted) => {
            finding.resolve(Status::Fixed, &accepted.fix.written_by, &accepted.fix.summary);
            finding.proof = finding.proof.max(accepted.fix.proof);
            if let Some(refusal) = land(run, state, target, accepted.fix, &accepted.patch.head)? {
                return Ok(Some(refusal));
            }
        }
    }
    if let Some(known) = state.ledger.find_mut(id) {
        *known = finding;
    }
    Ok(None)
}

/// Brings the finding up to the present tree. If another fix seems to have settled it, the review
/// that follows will say.
fn still_stands(
    finding: &mut Finding,
    run: &Run,
    state: &RunState,
    sources: &Sources,
) -> Result<Result<bool, Failure>> {
    let head = &state.subject.change.head;
    let has_moved = state.ledger.review.as_ref().is_none_or(|review| review.tree != state.tree());
    if has_moved && finding.place.is_some() && !relocate::follow(finding, sources)? {
        return Ok(Ok(false));
    }
    if let Origin::Check { name } = &finding.origin {
        return Ok(Ok(!(has_moved && state.check_cache.saw_pass(name, head))));
    }
    // A test proves a fix only if it fails on the very files that the fix is made to.
    if let Some(repro) = finding.repro.take_if(|repro| repro.tree != state.tree()) {
        match (Prover { run, trust: state.subject.trust }).retry(&repro, head)? {
            Trial::Passed if has_moved => return Ok(Ok(false)),
            Trial::Failed(_) => finding.repro = Some(repro),
            Trial::Passed | Trial::Inconclusive(_) => finding.proof = Proof::Confirmed,
            Trial::Stopped(failure) => return Ok(Err(failure)),
        }
    }
    Ok(Ok(true))
}

fn decide(
    finding: &Finding,
    run: &Run,
    ladder: &Ladder,
    state: &RunState,
    sources: &Sources,
) -> Result<Handled> {
    if finding.lens == scans::CREDENTIALS && finding.origin == Origin::Scan {
        let reason =
            "no model sees a credential: a person removes it, and revokes it if it was ever shared";
        return Ok(Handled::Deferred { by: "shepherd".to_owned(), reason: reason.to_owned() });
    }
    let assignment = Assignment {
        step: Step::Triage,
        role: Role::Triage,
        id: finding.id.clone(),
        scope: finding.scope(),
        instructions: INSTRUCTIONS,
        brief: brief(finding, sources)?,
        finding: Some(finding),
        repro: finding.repro.as_ref(),
        disputed: finding.disputed.into(),
    };
    let earlier = state.ledger.fixes.iter().filter(|fix| fix.id == finding.id && fix.has_landed());
    let failed = earlier
        .map(|fix| format!("{}: its fix landed, and the problem was found again", fix.written_by));
    let fixer = Fixer { run, ladder, state, assignment: &assignment };
    fixer.handle(failed.collect(), |handled| match handled {
        Handled::Dismissed { model, reason } => {
            weigh_dismissal(finding, model, reason, &fixer, sources)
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
) -> Result<Attempt> {
    if finding.proof >= Proof::Reproduced || finding.origin == Origin::Scan {
        return Ok(Attempt::Failed(format!(
            "it dismissed the finding, which no model may do: {}",
            finding.evidence()
        )));
    }
    if finding.proof == Proof::None && finding.severity < Severity::High {
        return Ok(Attempt::Handled(Handled::Dismissed { model, reason }));
    }
    if fixer.assignment.disputed.replace(true) && !finding.disputed {
        return Ok(Attempt::Failed(
            "it dismissed the finding, which the top rung had upheld".to_owned(),
        ));
    }
    let Fixer { run, ladder, state, .. } = *fixer;
    let verifiers =
        Verifiers { run, ladder, trust: state.subject.trust, sources, instructions: &[] };
    Ok(match verifiers.settle(finding, &reason)? {
        Ok(top) if top.refuted => {
            Attempt::Handled(Handled::Dismissed { model: top.model, reason: top.reason })
        }
        Ok(top) => Attempt::Failed(format!(
            "it dismissed the finding, and {} upheld it: {}",
            top.model, top.reason
        )),
        Err(failure) => Attempt::Handled(Handled::Stopped(failure)),
    })
}

fn brief(finding: &Finding, sources: &Sources) -> Result<String> {
    let mut text =
        format!("A {} finding from {} ({}):\n", finding.severity, finding.lens, finding.evidence());
    text += &quoted(&format!("{}\n{}", finding.title, finding.body));
    if let Some(place) = &finding.place {
        let view = View::around(&place.path, place.line..=place.end_line, sources)?;
        text += &format!(
            "\nIt is at {}:{}. There, `+` and `-` mark what the change did:\n{}",
            place.path,
            place.line,
            view.text()
        );
    }
    if let Some(suggestion) = &finding.suggestion {
        let tried =
            if finding.suggestion_is_tested() { ", which turned the test green" } else { "" };
        text += &format!("\nThe reviewer's suggestion{tried}:\n{}", quoted(suggestion.text()));
    }
    text.extend(finding.repro.iter().map(|repro| format!("\n{}", repro.as_task())));
    Ok(text)
}
