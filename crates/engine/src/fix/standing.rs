//! Whether a finding has outlived the fixes that landed since its review. Nothing is run for it.

use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::{Finding, Origin, Place};
use shepherd_repo::{Change, Snapshot};
use shepherd_toolchain::blame::{self, steady};
use shepherd_toolchain::complaints::Kind;
use shepherd_toolchain::kept::Known;
use shepherd_toolchain::{Execution, State};

use crate::base::{Error, Result};
use crate::run::{Run, Subject};
use crate::{checks, test_gaps};

/// A "no" closes nothing. It leaves the finding to the review that follows.
pub(super) fn still_stands(finding: &Finding, run: &Run, subject: &Subject) -> Result<bool> {
    match &finding.origin {
        Origin::Scan => Ok(times_found(finding, run, &subject.change)? > 0),
        Origin::Check { name } => {
            Ok(finding.is_as_quoted && is_still_reported(finding, name, run, subject)?)
        }
        Origin::TestGap => match &finding.place {
            Some(place) => Ok(test_gaps::is_open(run, subject, place)?),
            None => Ok(false),
        },
        // Its test no longer fails, and no verifier has said why.
        _ => {
            Ok(!(finding.awaits_verifier()
                && finding.repro.as_ref().is_some_and(|it| !it.is_current)))
        }
    }
}

/// Whether a scan's finding in `change` is reported as often in the files `fixed`.
pub(super) fn survives(
    finding: &Finding,
    run: &Run,
    change: &Change,
    fixed: &Snapshot,
) -> Result<bool> {
    if finding.origin != Origin::Scan {
        return Ok(false);
    }
    let now = times_found(finding, run, &Change::between(&change.base, fixed)?)?;
    Ok(now > 0 && now >= times_found(finding, run, change)?)
}

/// Scans the finding's own file.
fn times_found(finding: &Finding, run: &Run, change: &Change) -> Result<usize> {
    let path = finding.place.as_ref().map(|place| &place.path);
    let mut own = change.clone();
    own.files.retain(|file| path.is_none_or(|path| file.paths().any(|it| it == path)));
    let found = scans::scan(&Sources::new(Arc::new(own), run.masker.clone()), &|_| false)?;
    Ok(found.iter().filter(|it| it.title == finding.title && it.path() == path).count())
}

/// Reads the run of the check that judged the last fix.
fn is_still_reported(finding: &Finding, name: &str, run: &Run, subject: &Subject) -> Result<bool> {
    let change = &subject.change;
    if run.checks_seen.has_vouched(name, &change.head) {
        return Ok(false);
    }
    let Some(check) = checks::planned(run, change)?.into_iter().find(|it| it.name == name) else {
        return Ok(true);
    };
    let seen = run.checks_seen.get(&check, &change.head, &[Known::Reviewed, Known::InScratch]);
    let Some(seen) = seen.filter(|it| matches!(it.execution.state, State::Failed(_))) else {
        return Ok(true);
    };
    // The review has settled whose fault it is, so nothing is put down to the base.
    let clean = || Ok::<_, Error>(Execution { state: State::Passed, ..Execution::not_run("") });
    let faults = blame::assign(&check, change, &seen.execution, clean)?.faults;
    let names_one_fault = finding.title.starts_with(&format!("{name}: "));
    if !names_one_fault || faults.iter().any(|fault| fault.kind.is_none()) {
        return Ok(true);
    }
    let claims = checks::from_faults(&check, &faults, &subject.sources(run))?;
    let places =
        |place: &Option<Place>| place.as_ref().map(|it| (it.path.clone(), it.quote.clone()));
    Ok(claims.iter().zip(&faults).any(|(claim, fault)| {
        // A test is the same one wherever it now fails.
        steady(&claim.title) == steady(&finding.title)
            && (fault.kind == Some(Kind::Test) || places(&claim.place) == places(&finding.place))
    }))
}
