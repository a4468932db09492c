//! Seeks the test gaps of the user's change, with no review.

use std::sync::Arc;

use shepherd_ledger::{Conclusion, Outcome, TestGaps};
use shepherd_repo::Change;

use super::{Store, WorkingTree, load};
use crate::base::{Error, Result};
use crate::checks::artifacts::CheckArtifacts;
use crate::fix::triage;
use crate::report::Report;
use crate::review;
use crate::run::Run;
use crate::state::RunState;
use crate::test_gaps::{self, NotRun};

/// Runs the experiment to its end. With `fix`, a fixer then writes tests, and it runs once more.
/// The report has no finding of any other kind.
pub fn test_gaps(run: &Run, change: Change, fix: bool) -> Result<Report> {
    change.ensure_within_limit()?;
    let mut store = Store::open(&run.folders, &run.repository)?;
    let change = Arc::new(CheckArtifacts::load(run)?.take_out_of(change)?);
    let mut state = load(run, &mut store, change, false)?;
    let mut target = WorkingTree::on(&store);
    let mut gaps = seek(run, &mut state, &target)?;
    if fix {
        triage::close_test_gaps(run, &mut state, &mut target)?;
        let _ = target.save(&state)?;
    }
    if state.landed > 0 {
        gaps = seek(run, &mut state, &target)?;
    }
    let outcome = if state.landed > 0 { Outcome::FixesUncommitted } else { Outcome::Reviewed };
    let conclusion = Conclusion::unless_missing(outcome, state.unfinished.clone());
    let mut report = Report::new(run, state, conclusion);
    report.findings.retain(|finding| finding.is_test_gap());
    report.fixes.retain(|fix| report.findings.iter().any(|finding| finding.id == fix.id));
    Ok(Report { review: None, test_gaps: Some(gaps), ..report })
}

fn seek(run: &Run, state: &mut RunState, target: &WorkingTree) -> Result<TestGaps> {
    let subject = &state.subject;
    let gaps = test_gaps::find(run, subject, None)?.map_err(|why| {
        let hint = match why {
            NotRun::NoTests => {
                "name it under `checks` in .shepherd/config.yml; `shepherd init` writes one"
            }
            NotRun::NoSandbox => "`shepherd doctor` says how to get one",
        };
        Error::Refused { problem: why.to_string(), hint: hint.to_owned() }
    })?;
    review::enter_test_gaps(run, subject, &mut state.record, Some(&gaps), &subject.sources(run))?;
    let _ = target.save(state)?;
    Ok(gaps)
}
