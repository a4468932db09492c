//! Chooses what is already known of a change. A receipt saves reading, and must never be a way to
//! forget a finding.

use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_ledger::{Finding, Ledger, Status, missing_from_receipt};
use shepherd_repo::Change;

use super::Store;
use crate::base::Result;
use crate::review::{self, relocate, undone};
use crate::run::Run;

/// The ledger that leaves the least to read again, with every finding that may still stand.
pub(super) fn starting_point(run: &Run, store: &Store, change: &Arc<Change>) -> Result<Ledger> {
    let (tree, terms) = (change.head.tree().as_str(), review::terms(run, change)?);
    let sources = Sources::new(change.clone(), run.masker.clone());
    let mut latest = store.latest()?;
    let last_terms = latest.review.as_ref().map(|review| &review.terms);
    if latest.describes(tree) && last_terms == Some(&terms) {
        return Ok(latest);
    }
    if let Some(mut receipt) = store.receipt(tree, &terms, true)? {
        take_over(&mut receipt, &latest, &sources)?;
        return Ok(receipt);
    }
    let is_same_base = last_terms.is_some_and(|last| last.base_tree == terms.base_tree);
    if latest.effort.tree != tree {
        undone::reopen(&mut latest, &sources)?;
        // Once the user has moved on, what was fixed before is no longer news.
        latest.findings.retain(|finding| finding.status != Status::Fixed);
        latest.fixes.retain(|fix| !fix.has_landed());
    }
    // The work may have come from another branch, or was last measured from another `--base`.
    if !is_same_base && let Some(earlier) = store.receipt_on_base(&terms.base_tree)? {
        take_over(&mut latest, &earlier, &sources)?;
    }
    Ok(latest)
}

pub(super) enum Record {
    /// A review of the very files, complete or not.
    Current(Ledger),
    /// The branch's last ledger, and what has changed since its review, if it has one.
    Outdated(Ledger, Vec<&'static str>),
}

/// What is on record about the change. Unless `same_models`, a review by any models counts.
pub(super) fn record(
    run: &Run,
    store: &Store,
    change: &Arc<Change>,
    same_models: bool,
) -> Result<Record> {
    let (tree, terms) = (change.head.tree().as_str(), review::terms(run, change)?);
    let latest = store.latest()?;
    let differences = latest.review.as_ref().map(|it| it.differences(tree, &terms, same_models));
    let differences = differences.unwrap_or_default();
    let is_current = latest.describes(tree) && differences.is_empty();
    let is_complete = is_current && missing_from_receipt(&latest, tree).is_empty();
    let receipt = if is_complete { None } else { store.receipt(tree, &terms, same_models)? };
    Ok(match receipt {
        Some(mut receipt) => {
            take_over(&mut receipt, &latest, &Sources::new(change.clone(), run.masker.clone()))?;
            Record::Current(receipt)
        }
        None if is_current => Record::Current(latest),
        None => Record::Outdated(latest, differences),
    })
}

/// The receipt in which the user has seen the finding `id`, if it is not the branch's last ledger
/// that speaks of `tree`.
pub(super) fn receipt_showing(store: &Store, tree: &str, id: &str) -> Result<Option<Ledger>> {
    let mut latest = store.latest()?;
    if latest.effort.tree == tree && latest.find_mut(id).is_some() {
        return Ok(None);
    }
    let mut receipt = store.receipt_of_tree(tree)?;
    Ok(receipt.take_if(|receipt| receipt.find_mut(id).is_some()))
}

/// Adds the unresolved findings of `other` whose code stands in the change as it did there.
fn take_over(ledger: &mut Ledger, other: &Ledger, sources: &Sources) -> Result<()> {
    let change = &sources.change;
    let is_same_change = other.describes(change.head.tree().as_str())
        && other
            .review
            .as_ref()
            .is_some_and(|it| it.terms.base_tree == change.base.tree().as_str());
    for earlier in other.findings.iter().filter(|finding| finding.is_unresolved()) {
        let mut finding = earlier.clone();
        if !is_same_change {
            let is_here = finding.origin.model().is_some()
                && relocate::follow(&mut finding, sources)?
                && finding.code == earlier.code
                && finding.place.as_ref().is_some_and(|place| change.file(&place.path).is_some());
            if !is_here {
                continue;
            }
            relocate::mark_stale(&mut finding);
        }
        let is_gone = |known: &Finding| matches!(known.status, Status::Fixed | Status::Refuted);
        match ledger.findings.iter_mut().find(|known| known.id == finding.id) {
            Some(known) if is_gone(known) => *known = finding,
            Some(_) => continue,
            None => ledger.findings.push(finding),
        }
        let held = other.fixes.iter().filter(|fix| fix.id == earlier.id && !fix.has_landed());
        held.for_each(|fix| ledger.record(fix.clone()));
    }
    Ok(())
}
