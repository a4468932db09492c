//! Coverage, worked out from what was sent to runners that finished. No model has a say in it.

use std::collections::BTreeMap;

use shepherd_ledger::{Coverage, FileCoverage, Shown};

use super::lens::Lens;
use super::part::Section;
use super::plan::Plan;

/// One attempt by one lens at some rows.
pub(super) struct Reading<'a> {
    pub(super) lens: &'a Lens,
    pub(super) sections: Vec<Section>,
    /// Why it did not finish.
    pub(super) failure: Option<String>,
    /// Code elsewhere that the lens saw, with the view that it bears on.
    pub(super) shown: Vec<(usize, Shown)>,
}

#[derive(Default)]
struct Tally<'a> {
    rows_read: usize,
    failure: Option<&'a str>,
    personal: bool,
}

/// Every file of the change, in order of path.
pub(super) fn compute(mut plan: Plan, readings: &[Reading]) -> Vec<FileCoverage> {
    for (view, shown) in readings.iter().filter(|it| !it.lens.personal).flat_map(|it| &it.shown) {
        plan.pending[*view].shown.push(shown.clone());
    }
    let mut tallies: Vec<BTreeMap<&str, Tally>> =
        plan.views.iter().map(|_| BTreeMap::new()).collect();
    for reading in readings {
        for section in &reading.sections {
            let tally = tallies[section.view].entry(&reading.lens.name).or_default();
            tally.personal = reading.lens.personal;
            match &reading.failure {
                None => tally.rows_read += section.rows.len(),
                Some(reason) => tally.failure = Some(reason),
            }
        }
    }

    let mut coverage = plan.settled;
    for ((pending, view), tallies) in plan.pending.into_iter().zip(plan.views).zip(tallies) {
        // A personal lens can neither block a review nor count towards one.
        let team = || tallies.iter().filter(|(_, tally)| !tally.personal);
        let unfinished = pending.lenses.iter().find(|lens| {
            tallies
                .get(lens.as_str())
                .is_none_or(|tally| !tally.personal && tally.rows_read < view.rows.len())
        });
        let status = match (team().find_map(|(_, tally)| tally.failure), unfinished) {
            (Some(reason), _) => Coverage::Missed(reason.to_owned()),
            (None, Some(lens)) => Coverage::Missed(format!("{lens} did not read all of it")),
            (None, None) => Coverage::Reviewed,
        };
        let mut lenses: Vec<_> = team()
            .filter(|(_, tally)| tally.failure.is_none())
            .map(|(lens, _)| (*lens).to_owned())
            .collect();
        let (mut chunks, mut shown) = (Vec::new(), Vec::new());
        if status == Coverage::Reviewed {
            (chunks, shown) = (pending.chunks, pending.shown);
            shown.sort();
            shown.dedup();
            lenses.extend(pending.earlier_lenses);
            lenses.sort();
            lenses.dedup();
        }
        let abridged = pending.abridged.filter(|_| status == Coverage::Reviewed);
        coverage.push(FileCoverage {
            path: view.path,
            blob: pending.blob,
            status,
            abridged,
            lenses,
            chunks,
            shown,
        });
    }
    coverage.sort_by(|one, other| one.path.cmp(&other.path));
    coverage
}
