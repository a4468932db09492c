//! Has a failing command repaired, by the path that every fix takes.

use std::sync::Arc;

use shepherd_code::skip;
use shepherd_code::sources::Sources;
use shepherd_ledger::{
    Actor, Claim, Deferral, Event, Fix, Id, Origin, Record, Repro, Severity, Status, What,
};
use shepherd_policy::{Role, Step};
use shepherd_repo::Change;
use shepherd_text::{quoted, shorten};
use shepherd_toolchain::plan::Planned;

use super::class::gist;
use crate::base::Result;
use crate::fix::{Assignment, Attempt, Candidate, Fixer, Handled};
use crate::prompt::view::View;
use crate::run::Run;
use crate::state::RunState;

const INSTRUCTIONS: &str = include_str!("prompt.md");
const MAX_DIFF_CHARS: usize = 16_000;

/// Why a repair that passed every check is held all the same.
pub(crate) const ONLY_SUGGESTED: &str = "the fix mode is `suggest`";

pub(crate) enum Repaired {
    Fixed(Box<Candidate>),
    /// The ledger now holds a deferred finding, and the patch if there is one to offer.
    ForAPerson(String),
    /// Nothing was decided, for this reason.
    Stopped(String),
}

/// `failed` holds the earlier attempts at this command, and gains those that fail now.
pub(crate) fn repair(
    run: &Run,
    state: &mut RunState,
    check: &str,
    repro: Repro,
    log: &str,
    failed: &mut Vec<String>,
) -> Result<Repaired> {
    let Some(ladder) = &run.ladder else {
        return Ok(Repaired::Stopped("no model is set up".to_owned()));
    };
    let assignment = Assignment {
        step: Step::CiRepair,
        role: Role::CiRepair,
        id: Id::of_repair(&repro.command),
        scope: check.to_owned(),
        instructions: INSTRUCTIONS,
        brief: brief(run, state, check, &repro, log)?,
        finding: None,
        repro: Some(&repro),
        disputed: false.into(),
    };
    let handled =
        Fixer { run, ladder, state, assignment: &assignment }.resume(failed, |handled| {
            Ok(match handled {
                Handled::Dismissed { .. } => {
                    Attempt::Failed("it dismissed a failure that a command shows".to_owned())
                }
                handled => Attempt::Handled(handled),
            })
        })?;
    let (by, reason) = match handled {
        Handled::Accepted(candidate) => return Ok(Repaired::Fixed(candidate)),
        Handled::Stopped(failure) => return Ok(Repaired::Stopped(failure.to_string())),
        Handled::Held(held) => {
            let reasons = held.fix.reasons().join("\n");
            state.record.add_fix(held.fix);
            (Actor::Shepherd, reasons)
        }
        Handled::Dismissed { model, reason } => (Actor::Model(model), reason),
        Handled::Deferred { by, reason } => (by, reason),
    };
    defer(run, state, check, repro, Event::new(What::Deferred(Deferral::Decision), by, &reason))?;
    Ok(Repaired::ForAPerson(reason))
}

/// Holds an accepted repair, so that it is shown and does not land.
pub(crate) fn suggest(
    run: &Run,
    state: &mut RunState,
    check: &str,
    repro: Repro,
    repair: Candidate,
) -> Result<()> {
    let fix = repair.fix.held(vec![ONLY_SUGGESTED.to_owned()], &repair.patch)?;
    state.record.add_fix(Fix { is_suggestion: true, ..fix });
    let deferral =
        Event::new(What::Deferred(Deferral::Suggestion), Actor::Shepherd, ONLY_SUGGESTED);
    defer(run, state, check, repro, deferral)
}

pub(crate) fn is_suggested(record: &Record, command: &str) -> bool {
    let finding = record.finding(&Id::of_repair(command));
    finding.is_some_and(|finding| finding.deferral() == Some(Deferral::Suggestion))
}

fn defer(
    run: &Run,
    state: &mut RunState,
    check: &str,
    repro: Repro,
    deferral: Event,
) -> Result<()> {
    let title = format!("{check} is red, and its repair waits for a person");
    let body = format!("`{}` fails on this change, and not so on its base.", gist(&repro.command));
    let origin = Origin::Ci { check: check.to_owned(), command: repro.command.clone() };
    let claim = Claim::new(origin, Step::CiRepair.name(), Severity::High, title, body);
    let id = state.record.add(claim, &state.subject.sources(run))?;
    let command = repro.command.clone();
    let failed = What::TestFailed { test: Some(Box::new(repro)), suggestion_passes: false };
    state.record.note(&id, failed, Actor::Shepherd, &command);
    state.record.append(&id, deferral);
    Ok(())
}

/// Why `command` is out of a fixer's hands on this head: triage or an earlier run got no further,
/// or a person has spoken.
pub(crate) fn waiting_for_a_person(run: &Run, record: &Record, command: &str) -> Option<String> {
    let name = Planned::running(&run.team.policy, "", command).name;
    let (id, origin) = (Id::of_repair(command), Origin::Check { name });
    let mut about = record.findings();
    about.retain(|finding| {
        (finding.id == id || finding.origin == origin) && finding.severity.is_serious()
    });
    about.into_iter().find_map(|finding| {
        match (finding.status, finding.reserved_for, finding.resolution) {
            (_, Some(person), _) if finding.id != id => {
                Some(format!("{person} dismissed it before its code changed"))
            }
            (Status::Deferred, _, Some(it)) if it.deferral != Some(Deferral::Suggestion) => {
                Some(it.reason)
            }
            (Status::Dismissed, _, Some(it)) => {
                Some(format!("{} dismissed it, and CI still fails", it.by))
            }
            _ => None,
        }
    })
}

/// Closes what waited for a person on a check that has since passed.
pub(crate) fn close_passed(record: &mut Record, has_passed: impl Fn(&str) -> bool) {
    for finding in record.findings().iter().filter(|finding| finding.is_unresolved()) {
        if matches!(&finding.origin, Origin::Ci { check, .. } if has_passed(check)) {
            record.note(
                &finding.id,
                What::CheckClean,
                Actor::Shepherd,
                "the check has passed since",
            );
            record.turn_down_patch(&finding.id);
        }
    }
}

fn brief(run: &Run, state: &RunState, check: &str, repro: &Repro, log: &str) -> Result<String> {
    let mut text = format!("This check is red:\n{}\n{}", quoted(check), repro.as_task());
    if !log.trim().is_empty() {
        text += &format!("\nFrom CI's own log:\n{}", quoted(log));
    }
    let diff = diff_excerpt(run, state.subject.change.clone())?;
    Ok(text + &format!("\nThe change:\n{diff}\n"))
}

/// The start of a change's diff for a fixer's brief: masked, and without lockfiles and the like.
pub(crate) fn diff_excerpt(run: &Run, change: Arc<Change>) -> Result<String> {
    let sources = Sources::new(change, run.masker.clone());
    let mut diff = String::new();
    for file in sources.change.files.iter().filter(|file| !file.hunks.is_empty()) {
        if diff.len() < MAX_DIFF_CHARS && !skip::looks_generated(&file.path.to_str_lossy()) {
            diff += &View::whole(file, &sources)?.text();
        }
    }
    Ok(shorten(&diff, MAX_DIFF_CHARS))
}
