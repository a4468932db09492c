//! Has a failing command repaired, by the path that every fix takes.

use std::sync::Arc;

use shepherd_code::skip;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Finding, Fix, Ledger, Origin, Proof, Repro, Severity, Status};
use shepherd_policy::{Role, Step};
use shepherd_repo::Change;
use shepherd_text::{Digest, quoted, shorten};

use super::class::gist;
use crate::base::Result;
use crate::checks::Planned;
use crate::fix::{Assignment, Attempt, Candidate, Fixer, Handled};
use crate::prompt::view::View;
use crate::run::Run;
use crate::state::RunState;

const INSTRUCTIONS: &str = include_str!("prompt.md");
/// Keeps a check on the forge apart from the policy's check of the same name.
const IN_CI: &str = " on the forge";
const MAX_DIFF_CHARS: usize = 16_000;

/// Why a repair that passed every check is held all the same.
pub const ONLY_SUGGESTED: &str = "the fix mode is `suggest`";

pub(crate) enum Repaired {
    Fixed(Box<Candidate>),
    /// The ledger now holds a deferred finding, and the patch if there is one to offer.
    ForAPerson(String),
    /// Nothing was decided, for this reason.
    Stopped(String),
}

/// Repairs go by their command, which the jobs of a matrix share.
pub(crate) fn fix_id(command: &str) -> String {
    Digest::of([Step::CiRepair.name(), command]).short()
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
        id: fix_id(&repro.command),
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
            // It may pass only because it asks less.
            state.ledger.record(Fix { proof: Proof::None, ..held.fix });
            ("shepherd".to_owned(), reasons)
        }
        Handled::Dismissed { model: by, reason } | Handled::Deferred { by, reason } => (by, reason),
    };
    defer(&mut state.ledger, finding(check, repro), &by, &reason);
    Ok(Repaired::ForAPerson(reason))
}

/// Holds an accepted repair, so that it is shown and does not land.
pub(crate) fn suggest(
    ledger: &mut Ledger,
    check: &str,
    repro: Repro,
    repair: Candidate,
) -> Result<()> {
    ledger.record(repair.fix.held(vec![ONLY_SUGGESTED.to_owned()], &repair.patch)?);
    let title = format!("{check} is red, and a repair is suggested");
    defer(ledger, Finding { title, ..finding(check, repro) }, "shepherd", ONLY_SUGGESTED);
    Ok(())
}

pub(crate) fn is_suggested(ledger: &Ledger, command: &str) -> bool {
    let id = fix_id(command);
    ledger.fixes.iter().any(|fix| fix.id == id && fix.reasons() == [ONLY_SUGGESTED])
}

fn defer(ledger: &mut Ledger, mut finding: Finding, by: &str, reason: &str) {
    finding.resolve(Status::Deferred, by, reason);
    ledger.findings.retain(|known| known.id != finding.id);
    ledger.findings.push(finding);
}

/// Why `command` is out of a fixer's hands on this head: triage or an earlier run got no further,
/// or a person has spoken.
pub(crate) fn waiting_for_a_person(run: &Run, ledger: &Ledger, command: &str) -> Option<String> {
    let name = Planned::running(&run.team.policy, "", command).name;
    let (id, origin) = (fix_id(command), Origin::Check { name });
    let about = ledger.findings.iter().filter(|finding| {
        (finding.id == id || finding.origin == origin) && finding.severity >= Severity::High
    });
    about.filter_map(|finding| Some((finding.status, finding.resolution.as_ref()?))).find_map(
        |(status, resolution)| match status {
            Status::Deferred if resolution.reason == ONLY_SUGGESTED => None,
            Status::Deferred => Some(resolution.reason.clone()),
            Status::Dismissed => {
                Some(format!("{} dismissed it, and CI still fails", resolution.by))
            }
            Status::Open | Status::Fixed | Status::Refuted => None,
        },
    )
}

/// Drops what waited for a person on a check that has since passed.
pub(crate) fn forget_settled(ledger: &mut Ledger, has_passed: impl Fn(&str) -> bool) {
    ledger.findings.retain(|finding| match &finding.origin {
        Origin::Check { name } if finding.lens == Step::CiRepair.name() => {
            finding.status == Status::Fixed || !name.strip_suffix(IN_CI).is_some_and(&has_passed)
        }
        _ => true,
    });
    ledger.drop_stale_patches();
}

fn finding(check: &str, repro: Repro) -> Finding {
    let origin = Origin::Check { name: format!("{check}{IN_CI}") };
    let title = format!("{check} is red, and its repair needs a decision");
    let body = format!("`{}` fails on this change, and not so on its base.", gist(&repro.command));
    let finding = Finding::new(origin, Step::CiRepair.name(), Severity::High, title, body);
    Finding { id: fix_id(&repro.command), repro: Some(repro), ..finding }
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
        if diff.len() < MAX_DIFF_CHARS && skip::by_name(&file.path.to_str_lossy()).is_none() {
            diff += &View::whole(file, &sources)?.text();
        }
    }
    Ok(shorten(&diff, MAX_DIFF_CHARS))
}
