//! The review step.
//!
//! ```text
//! plan -> router + lenses -> anchor -> ledger -> verify
//!      \> scans + checks ---------------/
//! ```

mod affordable;
mod anchor;
mod content;
mod coverage;
mod detections;
mod editor;
mod entering;
mod evidence;
mod known;
mod lens;
mod part;
mod plan;
mod preview;
mod question;
mod reviewers;
mod ruling;
mod submission;
mod verdict;
mod verify;

use std::collections::HashSet;

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{Coverage, FileCoverage, Record, Review, ReviewInputs};
use shepherd_repo::{Change, RepoPath, Result};
use shepherd_text::{Digest, count};

pub(crate) use self::editor::USER;
use self::plan::Plan;
pub use self::preview::{LensPreview, Preview, preview};
use self::reviewers::Reviewers;
pub(crate) use self::verify::Verifiers;
use crate::base::{self, Event, Trust, parallel};
use crate::checks;
use crate::prompt::instructions::{self, Instruction};
use crate::run::{Run, Subject, unscanned_note};

/// Reviews what has moved since the ledger's last review, and records the result in it.
pub fn review(run: &Run, subject: &Subject, record: &mut Record) -> base::Result<()> {
    let change = &subject.change;
    run.recorder.emit(Event::StepStarted {
        step: "swarm",
        detail: format!("reviewing {}", count(change.files.len(), "changed file")),
    });
    let sources = Sources::new(change.clone(), run.masker.clone());
    let instructions = instructions_for(run, change)?;
    let inputs = inputs_with(run, change, &instructions);
    if run.skip_checks {
        run.recorder.note("checks were skipped (--no-checks)");
    }
    if let Some(note) = unscanned_note(change, &run.team) {
        run.recorder.note(note);
    }

    let mut next = record.clone();
    next.relocate(&sources)?;
    entering::adopt_dismissals(&mut next, &subject.dismissals, &sources)?;
    let earlier = match &record.review {
        Some(last) if last.inputs == inputs => last.coverage.as_slice(),
        _ => {
            entering::question_undecided(&mut next);
            &[]
        }
    };
    let lenses = lens::all(&run.team);
    let plan = Plan::new(&sources, &run.team, &lenses, earlier)?;
    affordable::check(run, &plan, &lenses)?;
    let verifiers = Verifiers { run, subject, sources: &sources, instructions: &instructions };
    let in_use = (subject.trust == Trust::WorkingTree).then(|| run.checkout_use.begin());
    let (machine, coverage) = parallel::both(
        || -> Result<_> {
            let _until_done = in_use;
            Ok((
                scans::scan(&sources, &|path| run.team.skip_reason(path).is_some())?,
                checks::review(run, subject, &sources)?,
            ))
        },
        || -> Result<_> {
            let coverage =
                ask_reviewers(run, subject, &sources, &instructions, &lenses, plan, &mut next)?;
            verifiers.verify(&mut next, |finding| !finding.origin.is_detector())?;
            Ok(coverage)
        },
    );
    let ((mut found, (checks, failures)), coverage) = (machine?, coverage?);
    found.extend(failures);
    let tree = change.head.tree().to_string();
    next.review = Some(Review { tree, inputs, coverage, checks, unapplied: unapplied(run) });
    detections::enter(run, subject, &mut next, found, &sources)?;
    verifiers.verify(&mut next, |finding| finding.origin.is_detector())?;
    *record = next;
    Ok(())
}

/// Brings a stored review's account of what it left unread up to date: the evidence for skipping a
/// file may be gone, and a file that cannot be captured may have appeared without changing the tree.
pub(crate) fn recheck_unread(run: &Run, sources: &Sources, review: &mut Review) -> Result<()> {
    let change = &sources.change;
    let unread: HashSet<_> = change.unread.iter().map(|file| &file.path).collect();
    review.coverage.retain(|file| !unread.contains(&file.path));
    for covered in review.coverage.iter_mut().filter(|it| matches!(it.status, Coverage::Skipped(_)))
    {
        let Some(file) = change.file(&covered.path) else { continue };
        covered.status = match content::of(file, sources, &run.team)? {
            content::Content::Unread(status) => status,
            _ => {
                Coverage::Missed("the last review skipped it, and it is now to be read".to_owned())
            }
        };
    }
    review.coverage.extend(plan::uncaptured(change, &run.team));
    Ok(())
}

/// The inputs that a review of `change` would run under now.
pub fn inputs(run: &Run, change: &Change) -> Result<ReviewInputs> {
    Ok(inputs_with(run, change, &instructions_for(run, change)?))
}

fn ask_reviewers(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
    instructions: &[Instruction],
    lenses: &[lens::Lens],
    plan: Plan,
    record: &mut Record,
) -> Result<Vec<FileCoverage>> {
    if plan.follows_up {
        match plan.views.len() {
            // Not a note: those outlast a later fix, which would make this one untrue.
            0 => run.recorder.emit(Event::StepStarted {
                step: "swarm",
                detail: "nothing has moved since the last review".to_owned(),
            }),
            files => run.recorder.note(format!(
                "only what moved since the last review was read, in {}",
                count(files, "file")
            )),
        }
    }
    let findings = if plan.views.is_empty() { Vec::new() } else { known::findings(record) };
    let known = &|paths: &[&RepoPath]| known::text(&findings, paths, plan.follows_up);
    let returns = Reviewers { run, subject, plan: &plan, lenses, instructions, known }.read();
    let claims = returns.claims.into_iter().map(|claimed| anchor::claim(claimed, run, sources));
    entering::enter(record, claims.collect::<Result<_>>()?, &subject.dismissals, sources)?;
    entering::recheck(record, returns.rechecks, sources)?;
    Ok(coverage::compute(plan, &returns.readings))
}

fn instructions_for(run: &Run, change: &Change) -> Result<Vec<Instruction>> {
    let paths: Vec<_> = change.files.iter().flat_map(|file| file.paths()).collect();
    instructions::above(run, &paths)
}

fn inputs_with(run: &Run, change: &Change, instructions: &[Instruction]) -> ReviewInputs {
    let texts = instructions.iter().map(Instruction::for_a_model);
    let mut models = Vec::new();
    if let Some(ladder) = &run.ladder {
        models.extend_from_slice(ladder.rungs());
        models.extend(ladder.pins().iter().map(|(role, pin)| format!("{role}={}", pin.value)));
    }
    ReviewInputs {
        base_tree: change.base.tree().to_string(),
        rules: Digest::of(texts.chain([run.team.digest().to_string(), lens::EDITION.to_owned()])),
        models,
    }
}

fn unapplied(run: &Run) -> Vec<String> {
    let packs = &run.team.policy.unresolved_packs;
    packs
        .iter()
        .map(|pack| format!("policy packs unresolved: {}: {}", pack.pack, pack.reason))
        .collect()
}
