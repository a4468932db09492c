//! Who checks a finding, and what it takes to set one aside.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelServer};

use crate::fixture::{Shepherd, column};
use crate::script::{BUG, buggy_change, claim, findings, role, verdict};

/// Reviews with each `(lens, severity)` reporting the bug. Gives the finding's status and proof,
/// and the verifiers' models in order.
fn verified(
    reports: &[(&'static str, &'static str)],
    answer: impl Fn(&str) -> Answer + Send + Sync + 'static,
) -> Value {
    let reports = reports.to_vec();
    let server = ModelServer::start(move |request| match role(request).as_str() {
        "verifier" => answer(&request.model),
        lens => findings(
            reports.iter().filter(|(by, _)| *by == lens).map(|(_, severity)| claim(severity)),
        ),
    });
    let repo = buggy_change(&server, "");
    repo.switch("main").write("app/caller.py", "assert len(values) > 0\n");
    repo.git(&["add", "app"]);
    repo.git(&["commit", "-qm", "Call it"]);
    let report = repo.shepherd(&["review", "--json"]).json();
    let asked = server.requests().into_iter().filter(|request| role(request) == "verifier");
    let finding = &report["findings"][0];
    json!([
        finding["status"],
        finding["proof"],
        asked.map(|request| request.model).collect::<Vec<_>>()
    ])
}

const GUARD: &str = "assert len(values) > 0";

#[test]
fn the_verifiers_rung_follows_the_severity_and_the_finder() {
    let confirm = |_: &str| verdict("confirmed", BUG);
    assert_eq!(verified(&[("correctness", "high")], confirm), json!(["open", "confirmed", ["r2"]]));
    assert_eq!(
        verified(&[("correctness", "medium")], confirm),
        json!(["open", "confirmed", ["r1"]])
    );
    assert_eq!(verified(&[("correctness", "low")], confirm), json!(["open", "none", []]));
    assert_eq!(verified(&[("router", "low")], confirm), json!(["open", "confirmed", ["r1"]]));
}

#[test]
fn code_quoted_from_any_file_refutes_a_finding() {
    assert_eq!(
        verified(&[("correctness", "high")], |_| verdict("refuted", GUARD)),
        json!(["refuted", "none", ["r2", "r3"]])
    );
}

#[test]
fn a_refutation_with_an_invented_removed_or_empty_quote_does_not_count() {
    for quote in ["if len(xs) == 0: return", "if not xs:", ""] {
        let result = verified(&[("correctness", "high")], move |_| verdict("refuted", quote));
        assert_eq!(result, json!(["open", "none", ["r2", "r3"]]), "{quote}");
    }
}

#[test]
fn unsure_climbs_one_rung_at_a_time() {
    let answer = |model: &str| verdict(if model == "r1" { "unsure" } else { "confirmed" }, BUG);
    assert_eq!(
        verified(&[("correctness", "medium")], answer),
        json!(["open", "confirmed", ["r1", "r2"]])
    );
}

#[test]
fn only_the_top_rung_refutes_a_critical_finding() {
    let answer = |model: &str| {
        if model == "r3" { verdict("confirmed", BUG) } else { verdict("refuted", GUARD) }
    };
    assert_eq!(
        verified(&[("router", "critical")], answer),
        json!(["open", "confirmed", ["r1", "r3"]])
    );
}

#[test]
fn a_claim_that_reviewers_rate_differently_is_verified_once_at_its_worst() {
    let result =
        verified(&[("router", "nit"), ("correctness", "high")], |_| verdict("confirmed", BUG));
    assert_eq!(result, json!(["open", "confirmed", ["r2"]]));
}

#[test]
fn a_finding_whose_verifiers_fail_stays_open_and_the_review_is_pending() {
    for failure in [Answer::bad_key(), Answer::text("Seems plausible.")] {
        let server = ModelServer::start(move |request| match role(request).as_str() {
            "verifier" => failure.clone(),
            "correctness" => findings([claim("medium")]),
            _ => findings([]),
        });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(3).json();
        assert_eq!(report["missing"], json!(["not verified: 1 finding"]));
        assert_eq!(column(&report, "findings", "status"), json!(["open"]));
    }
}
