//! What keeps a review from being complete, or from being used again.

use shepherd_code::skip::Skip;
use shepherd_ledger::Severity::{High, Low, Medium};
use shepherd_ledger::{
    CheckStatus, Conclusion, Coverage, FileCoverage, Outcome, Record, ReviewInputs,
    missing_from_receipt, missing_from_review,
};

use crate::cases::*;
use crate::files::review;

fn reviewed(required: bool, status: CheckStatus) -> Record {
    let mut record = Record::default();
    record.review = Some(review(required, status));
    record
}

#[test]
fn anything_missing_makes_the_outcome_pending() {
    let outcome = |missing| Conclusion::unless_missing(Outcome::FixesUncommitted, missing).outcome;
    assert_eq!(outcome(Vec::new()).name(), "fixes_uncommitted");
    assert_eq!(outcome(vec!["a check".to_owned()]), Outcome::Pending);
}

#[test]
fn only_a_review_of_the_very_tree_counts() {
    let record = reviewed(true, CheckStatus::Passed);
    assert_eq!(missing_from_review(&record, "t1"), [""; 0]);
    assert_eq!(
        missing_from_review(&record, "t2"),
        ["not reviewed: swarm has not run since the last change"]
    );
    assert_eq!(missing_from_receipt(&Record::default(), "t1"), ["not reviewed: swarm has not run"]);
}

#[test]
fn missed_files_and_unapplied_policy_are_missing_and_skipped_files_are_not() {
    let mut record = reviewed(true, CheckStatus::Passed);
    let missed = || Coverage::Missed("the model was down".to_owned());
    let files = [
        ("a", missed()),
        ("b", Coverage::Reviewed),
        ("c", Coverage::Skipped(Skip::Binary)),
        ("d", missed()),
    ];
    let reasons: Vec<_> = files.iter().map(|(_, status)| status.reason()).collect();
    assert_eq!(reasons[..3], [Some("the model was down"), None, Some("binary")]);
    let review = record.review.as_mut().unwrap();
    review.unapplied.push("no such lens".to_owned());
    review.coverage.extend(files.map(|(name, status)| FileCoverage {
        abridged: None,
        path: path(name),
        blob: None,
        status,
        lenses: Vec::new(),
        chunks: Vec::new(),
        shown: Vec::new(),
    }));
    assert_eq!(
        missing_from_review(&record, "t1"),
        ["no such lens", "not reviewed: a, d (the model was down)"]
    );
}

#[test]
fn a_required_check_must_have_run_and_a_receipt_needs_the_skipped_ones_too() {
    let missing = |required, status| {
        let record = reviewed(required, status);
        (
            missing_from_review(&record, "t1").join("; "),
            missing_from_receipt(&record, "t1").join("; "),
        )
    };
    let both = |review: &str, receipt: &str| (review.to_owned(), receipt.to_owned());
    let (skipped, stopped) =
        ("check `lint` did not run: skipped by --no-checks", "check `lint` did not run: no make");
    let could_not_run = || CheckStatus::CouldNotRun("no make".to_owned());
    assert_eq!(missing(true, CheckStatus::Skipped), both(skipped, skipped));
    assert_eq!(missing(false, CheckStatus::Skipped), both("", skipped));
    assert_eq!(missing(true, could_not_run()), both(stopped, stopped));
    assert_eq!(missing(false, could_not_run()), both("", ""));
    assert_eq!(missing(true, CheckStatus::NotApplicable), both("", ""));
    assert_eq!(missing(true, CheckStatus::Failed("exit 1".to_owned())), both("", ""));
}

#[test]
fn a_check_that_was_broken_before_ran_and_one_that_was_skipped_did_not() {
    let broken = CheckStatus::BrokenBefore("exit 1".to_owned());
    assert_eq!(broken.reason().unwrap(), "broken before the change: exit 1");
    assert!(broken.ran() && !CheckStatus::Skipped.ran());
    assert_eq!(CheckStatus::Passed.reason(), None);
}

#[test]
fn the_teams_findings_that_await_a_verifier_are_missing() {
    let mut record = reviewed(true, CheckStatus::Passed);
    for claim in [
        claim(Medium, "One"),
        claim(Low, "Two"),
        claim_by(personal(), High),
        claim_by(check(), High),
    ] {
        record.ledger.add(claim);
    }
    assert_eq!(missing_from_review(&record, "t1"), ["not verified: 2 findings"]);
}

#[test]
fn a_review_says_how_it_differs_from_the_one_that_is_wanted() {
    let review = review(true, CheckStatus::Passed);
    assert_eq!(review.differences("t1", &review.inputs, true), [""; 0]);
    let other = ReviewInputs {
        base_tree: "t9".to_owned(),
        rules: digest("other"),
        models: vec!["a".to_owned()],
    };
    let all = [
        "the files have changed",
        "the base has changed",
        "the policy or instructions have changed",
        "the models have changed",
    ];
    assert_eq!(review.differences("t2", &other, true), all);
    assert_eq!(review.differences("t2", &other, false), all[..3]);
}
