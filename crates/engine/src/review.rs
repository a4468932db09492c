//! The review step.
//!
//! ```text
//! plan -> router + lenses -> anchor -> ledger -> verify
//!      \> scans + checks ---------------/
//! ```

mod affordable;
mod anchor;
mod briefing;
mod cited;
mod content;
mod coverage;
mod detections;
mod editor;
mod entering;
mod evidence;
mod known;
mod lens;
mod part;
mod pass;
mod plan;
mod preview;
mod question;
mod references;
mod related;
mod reviewers;
mod ruling;
mod shown;
mod submission;
mod verdict;
mod verify;

use std::collections::{BTreeMap, HashSet};

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{Coverage, FileCoverage, Id, Record, Review, ReviewInputs, TestGaps};
use shepherd_policy::Depth;
use shepherd_repo::{Change, Result};
use shepherd_text::{Digest, count};

use self::briefing::Briefing;
pub(crate) use self::detections::enter_test_gaps;
pub(crate) use self::editor::USER;
use self::plan::Plan;
pub use self::preview::{LensPreview, Preview, preview};
use self::references::Uses;
use self::reviewers::{Reads, Reviewers};
pub(crate) use self::verify::{Objection, Settled, Verifiers};
use crate::base::{self, Event, Trust, parallel};
use crate::checks::{self, Bulletin};
use crate::prompt::instructions::{self, Instruction};
use crate::run::{Run, Subject, unscanned_note};

/// Reviews what has moved since the ledger's last review, and records the result in it.
/// `seek_gaps` runs after the checks, beside the reviewers.
pub fn review(
    run: &Run,
    subject: &Subject,
    record: &mut Record,
    seek_gaps: fn(&Run, &Subject) -> Option<TestGaps>,
) -> base::Result<()> {
    let change = &subject.change;
    run.recorder.emit(Event::StepStarted {
        step: "swarm",
        detail: format!("reviewing {}", count(change.files.len(), "changed file")),
    });
    let sources = Sources::new(change.clone(), run.masker.clone());
    let instructions = instructions_for(run, change)?;
    let inputs_at = |depth| inputs_with(run, change, &instructions, depth);
    let inputs = inputs_at(run.depth);
    let covers = |last: &Review| {
        Depth::ALL.into_iter().any(|depth| depth >= run.depth && last.inputs == inputs_at(depth))
    };
    if run.skip_checks {
        run.recorder.note("checks were skipped (--no-checks)");
    }
    if run.depth < run.team.policy.depth.value {
        run.recorder.note(format!(
            "--depth {} is less than the policy asks, so `shepherd local status` will not accept this review",
            run.depth
        ));
    }
    if let Some(note) = unscanned_note(change, &run.team) {
        run.recorder.note(note);
    }

    let mut next = record.clone();
    next.relocate(&sources)?;
    entering::adopt_dismissals(&mut next, &subject.dismissals, &sources)?;
    let earlier = match &record.review {
        Some(last) if covers(last) => last.coverage.as_slice(),
        _ => {
            entering::question_undecided(&mut next);
            &[]
        }
    };
    let lenses = lens::all(&run.team, run.depth);
    let plan = Plan::new(&sources, &run.team, &lenses, earlier)?;
    affordable::check(run, &plan, &lenses)?;
    let verifiers = Verifiers::new(run, subject, &sources, &instructions);
    let dismissals = known::dismissals(&[&next.ledger, &subject.dismissals]);
    let bulletin = Bulletin::new();
    let in_use = (subject.trust == Trust::WorkingTree).then(|| run.checkout_use.begin());
    let (machine, coverage) = parallel::both(
        || -> Result<_> {
            let scanned = scans::scan(&sources, &|path| run.team.skip_reason(path).is_some())?;
            let checked = checks::review(run, subject, &sources, &bulletin)?;
            drop(in_use);
            Ok((scanned, checked, seek_gaps(run, subject)))
        },
        || -> Result<_> {
            let (coverage, reads) = ask_reviewers(&verifiers, &bulletin, &lenses, plan, &mut next)?;
            let verifiers = Verifiers { reads, dismissals, ..verifiers };
            verifiers.verify(&mut next, |finding| !finding.origin.is_detector())?;
            Ok(coverage)
        },
    );
    let ((mut found, (checks, failures), test_gaps), coverage) = (machine?, coverage?);
    found.extend(failures);
    let tree = change.head.tree().to_string();
    enter_test_gaps(run, subject, &mut next, test_gaps.as_ref(), &sources)?;
    next.review =
        Some(Review { tree, inputs, coverage, checks, unapplied: unapplied(run), test_gaps });
    detections::enter(run, subject, &mut next, found, &sources, |it| !it.is_test_gap())?;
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
    Ok(inputs_with(run, change, &instructions_for(run, change)?, run.depth))
}

/// Whether `review` was made under the present rules, but less deeply than they ask.
pub(crate) fn is_too_shallow(run: &Run, change: &Change, review: &Review) -> Result<bool> {
    let instructions = instructions_for(run, change)?;
    let mut lesser = Depth::ALL.into_iter().filter(|depth| *depth < run.team.policy.depth.value);
    Ok(lesser
        .any(|depth| review.inputs.rules == inputs_with(run, change, &instructions, depth).rules))
}

/// Gives the coverage, and for each new claim what its reviewer read.
fn ask_reviewers(
    &Verifiers { run, subject, sources, instructions, .. }: &Verifiers,
    checks: &Bulletin,
    lenses: &[lens::Lens],
    plan: Plan,
    record: &mut Record,
) -> Result<(Vec<FileCoverage>, BTreeMap<Id, Reads>)> {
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
    let known = &if plan.views.is_empty() { Vec::new() } else { known::findings(record) };
    let uses = &Uses::find(run, &plan, sources)?;
    let briefing =
        Briefing { run, subject, sources, plan: &plan, instructions, known, uses, checks };
    let returns = Reviewers { briefing, lenses }.read();
    let (mut claims, mut reads) = (Vec::new(), BTreeMap::new());
    for mut claimed in returns.claims {
        let read = std::mem::take(&mut claimed.reads);
        let claim = anchor::claim(claimed, run, sources)?;
        reads.insert(claim.id(), read);
        claims.push(claim);
    }
    entering::enter(record, claims, &subject.dismissals, sources)?;
    entering::recheck(record, returns.rechecks, sources)?;
    Ok((coverage::compute(plan, &returns.readings), reads))
}

pub(crate) fn instructions_for(run: &Run, change: &Change) -> Result<Vec<Instruction>> {
    let paths: Vec<_> = change.files.iter().flat_map(|file| file.paths()).collect();
    instructions::above(run, &paths)
}

fn inputs_with(
    run: &Run,
    change: &Change,
    instructions: &[Instruction],
    asked: Depth,
) -> ReviewInputs {
    let texts = instructions.iter().map(Instruction::for_a_model);
    let mut models = Vec::new();
    if let Some(ladder) = &run.ladder {
        models.extend_from_slice(ladder.rungs());
        models.extend(ladder.pins().iter().map(|(role, pin)| format!("{role}={}", pin.value)));
    }
    // Going deeper than the policy asks is the user's choice, as the models are. Less is not its review.
    let depth = asked.min(run.team.policy.depth.value);
    models.extend((asked > depth).then(|| format!("depth={asked}")));
    let rules = [run.team.digest().to_string(), lens::EDITION.to_owned()];
    let unusual_depth = (depth != Depth::Standard).then(|| depth.to_string());
    ReviewInputs {
        base_tree: change.base.tree().to_string(),
        rules: Digest::of(texts.chain(rules).chain(unusual_depth)),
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
