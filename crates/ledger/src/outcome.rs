//! How a run ends: a pure function of what was recorded about one tree.

use std::collections::BTreeMap;

use serde::Serialize;
use shepherd_text::{count, some_of};

use crate::{CheckResult, CheckStatus, Coverage, Record, Review};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Reviewed,
    FixesUncommitted,
    Ready,
    Pending,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// An outcome, and what keeps it `pending`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub missing: Vec<String>,
}

impl Conclusion {
    /// `outcome` if nothing is missing.
    pub fn unless_missing(outcome: Outcome, missing: Vec<String>) -> Self {
        Self { outcome: if missing.is_empty() { outcome } else { Outcome::Pending }, missing }
    }
}

/// What keeps `tree` from having a complete review. Empty if it has one.
pub fn missing_from_review(record: &Record, tree: &str) -> Vec<String> {
    let review = match &record.review {
        Some(review) if review.tree == tree => review,
        Some(_) => return vec!["not reviewed: swarm has not run since the last change".to_owned()],
        None => return vec!["not reviewed: swarm has not run".to_owned()],
    };
    let mut missing = review.unapplied.clone();
    missing.extend(missed_files(review));
    missing.extend(review.checks.iter().filter(|check| check.required).filter_map(did_not_run));
    let findings = record.findings();
    let unverified = findings.iter().filter(|it| it.awaits_verifier() && !it.is_personal());
    match unverified.count() {
        0 => {}
        number => missing.push(format!("not verified: {}", count(number, "finding"))),
    }
    missing
}

/// As [`missing_from_review`], for a review that is to vouch for `tree` later on. One that skipped
/// a check which a plain review would have run cannot, even if the policy does not name it.
pub fn missing_from_receipt(record: &Record, tree: &str) -> Vec<String> {
    let checks = record.review.iter().flat_map(|review| &review.checks);
    let skipped = checks.filter(|check| !check.required && check.status == CheckStatus::Skipped);
    missing_from_review(record, tree).into_iter().chain(skipped.filter_map(did_not_run)).collect()
}

fn did_not_run(check: &CheckResult) -> Option<String> {
    let was_due = matches!(check.status, CheckStatus::CouldNotRun(_) | CheckStatus::Skipped);
    let reason = check.status.reason().filter(|_| was_due)?;
    Some(format!("check `{}` did not run: {reason}", check.name))
}

fn missed_files(review: &Review) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for file in &review.coverage {
        if let Coverage::Missed(reason) = &file.status {
            by_reason.entry(reason).or_default().push(file.path.to_string());
        }
    }
    by_reason
        .iter()
        .map(|(reason, paths)| format!("not reviewed: {} ({reason})", some_of(paths)))
        .collect()
}
