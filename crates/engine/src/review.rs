//! The review step.
//!
//! ```text
//! plan -> router + lenses -> anchor -> merge -> verify -> ledger
//!      \> scans + checks ------------------------------/
//! ```

mod anchor;
mod coverage;
mod evidence;
mod lens;
mod part;
mod plan;
mod preview;
pub(crate) mod relocate;
mod reviewers;
mod rewritten;
mod ruling;
mod submission;
mod suggestion;
pub(crate) mod undone;
mod verdict;
mod verify;

use std::collections::HashSet;

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{
    FileCoverage, Ledger, Review, ReviewInputs, Status, Verification, merge, recognise,
};
use shepherd_repo::{Change, Result};
use shepherd_text::{Digest, count};

use self::plan::Plan;
pub(crate) use self::plan::uncaptured;
pub use self::preview::{LensPreview, Preview, preview};
use self::reviewers::Reviewers;
pub(crate) use self::verify::Verifiers;
use crate::base::{Event, parallel};
use crate::checks;
use crate::prompt::instructions::{self, Instruction};
use crate::run::{Run, Subject, unscanned_note};

/// Reviews what has moved since the ledger's last review, and records the result in it.
pub fn review(run: &Run, subject: &Subject, ledger: &mut Ledger) -> Result<()> {
    let change = &subject.change;
    run.recorder.emit(Event::StepStarted {
        step: "swarm",
        detail: format!("reviewing {}", count(change.files.len(), "changed file")),
    });
    let sources = Sources::new(change.clone(), run.masker.clone());
    let instructions = instructions_for(run, change)?;
    let terms = terms_with(run, change, &instructions);
    if run.skip_checks {
        run.recorder.note("checks were skipped (--no-checks)");
    }
    if let Some(note) = unscanned_note(change, &run.team.policy) {
        run.recorder.note(note);
    }
    let tree = change.head.tree().to_string();

    let mut next = ledger.clone();
    if let Some(last) = &ledger.review {
        next.findings = relocate::reviewers_findings(next.findings, last, &sources)?;
    }
    let edited = relocate::edited(&ledger.findings, &next.findings);
    let earlier = match &ledger.review {
        Some(last) if last.terms == terms => last.coverage.as_slice(),
        _ => {
            relocate::ask_again_about_undecided(&mut next.findings);
            &[]
        }
    };
    let (machine, coverage) = parallel::both(
        || -> Result<_> { Ok((scans::scan(&sources)?, checks::review(run, subject, &sources)?)) },
        || ask_models(run, subject, &sources, &instructions, earlier, &edited, &mut next),
    );
    let (mut found, (checks, failures)) = machine?;
    found.extend(failures);
    for name in relocate::machine_findings(&mut next, found, &checks, &sources)? {
        run.recorder
            .note(format!("check `{name}` did not run, so what it found before stays open"));
    }
    next.apply_dismissals(&subject.dismissals);

    next.review =
        Some(Review { tree, terms, coverage: coverage?, checks, unapplied: unapplied(run) });
    *ledger = next;
    Ok(())
}

/// The terms that a review of `change` would run under now.
pub fn terms(run: &Run, change: &Change) -> Result<ReviewInputs> {
    Ok(terms_with(run, change, &instructions_for(run, change)?))
}

fn ask_models(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
    instructions: &[Instruction],
    earlier: &[FileCoverage],
    edited: &HashSet<String>,
    ledger: &mut Ledger,
) -> Result<Vec<FileCoverage>> {
    let lenses = lens::all(&run.team);
    let plan = Plan::new(sources, &run.team.policy, &lenses, earlier)?;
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
    let returns = Reviewers {
        run,
        subject,
        plan: &plan,
        lenses: &lenses,
        instructions,
        known: &|_| String::new(),
    }
    .read();
    let found = returns.claims.into_iter().map(|claimed| anchor::finding(claimed, sources));
    let mut found = merge::duplicates(found.collect::<Result<_>>()?);
    for finding in &mut found {
        if finding.status == Status::Open && ruling::needs_verifier(finding) {
            finding.verification = Verification::Due;
        }
    }
    let challengers = recognise::enter(ledger, found, edited);
    ledger.apply_dismissals(&subject.dismissals);
    if let Some(ladder) = &run.ladder {
        Verifiers { run, ladder, trust: subject.trust, sources, instructions }
            .verify(&mut ledger.findings)?;
    }
    challengers.settle(ledger);
    Ok(coverage::compute(plan, &returns.readings))
}

fn instructions_for(run: &Run, change: &Change) -> Result<Vec<Instruction>> {
    instructions::above(
        change.files.iter().flat_map(|file| file.paths()),
        run.default_branch.as_ref(),
    )
}

fn terms_with(run: &Run, change: &Change, instructions: &[Instruction]) -> ReviewInputs {
    let policy = run.team.digest();
    let texts =
        instructions.iter().map(|instruction| instruction.text.as_str()).chain([policy.as_str()]);
    let mut models = Vec::new();
    if let Some(ladder) = &run.ladder {
        models.extend_from_slice(ladder.rungs());
        models.extend(ladder.pins().iter().map(|(role, pin)| format!("{role}={}", pin.value)));
    }
    let built_in = Digest::of(lens::built_in_texts());
    ReviewInputs {
        base_tree: change.base.tree().to_string(),
        rules: Digest::of(texts.chain([built_in.as_str()])),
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
