//! What is made of the ways in which models really answer.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};

use crate::fixture::{Shepherd, column};
use crate::script::{
    BUG, buggy_change, claim, confirming, findings, role, seats, server_confirming, verdict,
};

fn server_where_correctness(
    answer: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
) -> ModelServer {
    ModelServer::start(move |request| match role(request).as_str() {
        "correctness" => answer(request),
        _ => confirming(&claim("high"), request),
    })
}

fn with(mut claim: Value, field: &str, value: Value) -> Value {
    claim[field] = value;
    claim
}

#[test]
fn json_in_prose_with_loose_fields_is_taken_as_it_was_meant() {
    let loose = with(with(claim("HIGH"), "line", json!("3")), "suggestion", Value::Null);
    let text =
        format!("Here you go:\n```json\n{}\n```\nHope that helps.", json!({"findings": [loose]}));
    let server = server_where_correctness(move |_| Answer::text(&text));
    let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&report, "findings", "severity"), json!(["high"]));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn an_empty_answer_that_is_only_quoted_or_is_one_of_two_does_not_hide_a_finding() {
    let quoted = Answer::text(r#"It divides by zero, so I cannot answer {"findings": []} here."#);
    let twice = findings([]).and_call("submit", json!({"findings": [claim("high")]}));
    for first in [quoted, twice] {
        let server = server_where_correctness(move |request| match request.turns.len() {
            1 => first.clone(),
            _ => Answer::text(json!({"findings": [claim("high")]}).to_string()),
        });
        buggy_change(&server, "").shepherd(&["review"]).exits(1).says("divides by zero");
    }
}

#[test]
fn prose_is_asked_again_with_a_schema_and_no_tools() {
    let server = server_where_correctness(|request| match request.response_schema {
        Some(_) => Answer::text(json!({"findings": [claim("high")]}).to_string()),
        None => Answer::text("It divides by zero."),
    });
    buggy_change(&server, "").shepherd(&["review"]).exits(1);
    let again: Vec<_> =
        server.requests().into_iter().filter(|request| request.response_schema.is_some()).collect();
    assert_eq!(again.iter().map(|request| request.tools.len()).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_reviewer_that_never_submits_is_retried_one_rung_up_and_then_its_files_are_missed() {
    let server = server_where_correctness(|_| Answer::text("Looks good to me!"));
    let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(3).json();
    assert_eq!(column(&report, "coverage", "status"), json!(["missed"]));
    assert_eq!(seats(&server), ["correctness@r1", "correctness@r2", "router@r0"]);
}

#[test]
fn a_submit_with_no_list_is_sent_back_and_never_read_as_no_findings() {
    let server = server_where_correctness(|request| match request.tool_results().as_slice() {
        [] => Answer::call("submit", json!({"findings": null})),
        [problem] if problem.contains("must be a list") => findings([claim("high")]),
        other => panic!("{other:?}"),
    });
    buggy_change(&server, "").shepherd(&["review"]).exits(1);
}

#[test]
fn a_stream_that_ends_inside_a_tool_call_is_retried() {
    let answers = std::sync::Mutex::new(vec![findings([claim("high")]), findings([]).cut()]);
    let server = server_where_correctness(move |_| answers.lock().unwrap().pop().unwrap());
    buggy_change(&server, "").shepherd(&["review"]).exits(1).says("Empty input divides by zero");
}

#[test]
fn a_finding_lands_on_its_quote_whatever_its_line_or_the_files_endings() {
    let text = "# one\r\n# two\r\n# three\r\ndef mean(xs):\r\n    total = sum(xs)\r\n    return total / len(xs)";
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    repo.write("stats.py", text);
    assert_eq!(
        column(&repo.shepherd(&["review", "--json"]).json(), "findings", "line"),
        json!([6])
    );
}

#[test]
fn a_finding_about_a_file_and_code_that_do_not_exist_is_for_verifiers_to_judge() {
    for (said, status, exit) in [("refuted", "refuted", 0), ("confirmed", "open", 1)] {
        let invented = with(
            with(claim("critical"), "path", json!("ghost.py")),
            "quote",
            json!("launch(missiles)"),
        );
        let server = ModelServer::start(move |request| match role(request).as_str() {
            "correctness" => findings([invented.clone()]),
            "verifier" => verdict(said, ""),
            _ => findings([]),
        });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(exit).json();
        assert_eq!(column(&report, "findings", "status"), json!([status]));
        let asked = server.last_request();
        assert!(asked.contains("launch(missiles)") && asked.contains(BUG), "{}", asked.text());
    }
}

#[test]
fn only_a_suggestion_that_parses_in_place_is_exact() {
    let cases = [
        ("return total / max(len(xs), 1)", true),
        ("Check for an empty list first.", false),
        ("return total / (", false),
    ];
    for (suggestion, exact) in cases {
        let server = server_confirming(with(claim("high"), "suggestion", json!(suggestion)));
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).json();
        assert_eq!(column(&report, "findings", "suggestion_exact"), json!([exact]), "{suggestion}");
    }
}

#[test]
fn two_reviewers_who_report_one_thing_in_the_same_words_make_one_finding() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "router" | "correctness" => findings([claim("high")]),
        _ => verdict("confirmed", BUG),
    });
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).says("lens: correctness, router;").says("blocked: 1 high");
    assert_eq!(seats(&server), ["correctness@r1", "router@r0", "verifier@r2"]);
}

#[test]
fn a_claim_that_only_sounds_like_another_is_not_refuted_with_it() {
    let titled = |title: &str| with(claim("high"), "title", json!(title));
    let [null, permission] =
        ["null", "permission"].map(|it| titled(&format!("Missing {it} check")));
    for (by_router, by_lens) in
        [(vec![], vec![null.clone(), permission.clone()]), (vec![permission], vec![null])]
    {
        let server = ModelServer::start(move |request| match role(request).as_str() {
            "router" => findings(by_router.clone()),
            "correctness" => findings(by_lens.clone()),
            _ if request.contains("Missing permission check") => verdict("confirmed", BUG),
            _ => verdict("refuted", "total = sum(xs)"),
        });
        let ran = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(1);
        let report = ran.says("Missing permission check").json();
        assert_eq!(column(&report, "findings", "status"), json!(["refuted", "open"]));
    }
}

#[test]
fn a_model_that_never_ends_a_reply_is_soon_asked_for_the_answer_alone() {
    let server = ModelServer::start(|request| match request.response_schema {
        Some(_) => Answer::text(r#"{"findings": []}"#),
        None => Answer::text("It divides and it divides and").truncated(),
    });
    buggy_change(&server, "").shepherd(&["review"]).exits(0).says("3 replies in a row");
    // The router and `correctness`, each with three cut replies and one that the schema holds.
    assert_eq!(server.requests().len(), 8);
}

/// A valid high finding, beside one whose severity is no known word.
fn one_odd_finding() -> [Value; 2] {
    let odd = json!({
        "path": "stats.py", "line": 2, "quote": "total = sum(xs)", "severity": "spicy",
        "title": "A generator is used up", "body": "Its length cannot be taken afterwards.",
    });
    [claim("high"), odd]
}

fn sorted_titles(report: &Value) -> Vec<String> {
    let mut titles: Vec<String> =
        serde_json::from_value(column(report, "findings", "title")).unwrap();
    titles.sort();
    titles
}

const BOTH_TITLES: [&str; 2] = ["A generator is used up", "Empty input divides by zero"];

#[test]
fn a_malformed_finding_is_sent_back_once_and_costs_nothing_whatever_the_reply() {
    let arguments = json!({"findings": one_odd_finding()});
    let call = findings(one_odd_finding());
    for (first, second) in [
        (call.clone(), call.clone()),
        (call.clone(), findings([])),
        (call.clone(), Answer::text("Sorry about that.")),
        (call.and_call("submit", arguments.clone()), findings([])),
        (Answer::text(arguments.to_string()), Answer::text(r#"{"findings": []}"#)),
    ] {
        let server = server_where_correctness(move |request| match request.step() {
            0 => first.clone(),
            _ => second.clone(),
        });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(1).json();
        assert_eq!(sorted_titles(&report), BOTH_TITLES);
        assert_eq!(column(&report, "coverage", "status"), json!(["reviewed"]));
        let requests = server.requests();
        let again: Vec<_> = requests.iter().filter(|request| request.step() > 0).collect();
        assert!(again.len() == 1 && again[0].contains("finding 2: `severity` must be one of"));
    }
}

#[test]
fn findings_outlast_a_model_that_fails_when_it_is_asked_again() {
    for (next_rung, coverage) in [(findings([]), "reviewed"), (Answer::text("Fine."), "missed")] {
        let server =
            server_where_correctness(move |request| match (&*request.model, request.step()) {
                ("r1", 0) => findings(one_odd_finding()),
                ("r1", _) => Answer::error(400, "no"),
                _ => next_rung.clone(),
            });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).json();
        assert_eq!(sorted_titles(&report), BOTH_TITLES);
        assert_eq!(column(&report, "coverage", "status"), json!([coverage]));
    }
}

#[test]
fn findings_of_a_refused_call_are_kept_though_the_model_then_reports_none() {
    let [valid, odd] = one_odd_finding();
    for first in [
        Answer::raw_call("submit", &format!(r#"{{"findings": [{valid}, {odd},]}}"#)),
        findings([valid]).and_call("submit", json!({"findings": [odd]})),
    ] {
        let server = server_where_correctness(move |request| match request.step() {
            0 => first.clone(),
            _ => findings([]),
        });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(1).json();
        assert_eq!(sorted_titles(&report), BOTH_TITLES);
    }
}

#[test]
fn no_findings_in_thinking_or_amid_prose_is_no_review() {
    for text in
        ["Draft:\n{\"findings\": []}\nNo. </think>It is wrong.", "Clean is:\n{\"findings\": []}"]
    {
        let server = server_where_correctness(move |_| Answer::text(text));
        buggy_change(&server, "").shepherd(&["review"]).exits(3);
    }
}

#[test]
fn a_finding_that_is_drafted_in_thinking_and_dropped_is_no_claim() {
    let text = format!("{}\nNo.[/THINK]{{\"findings\": []}}", json!({"findings": [claim("high")]}));
    let server = server_where_correctness(move |_| Answer::text(&text));
    buggy_change(&server, "").shepherd(&["review"]).exits(0);
}

#[test]
fn a_refutation_amid_prose_does_not_clear_a_finding() {
    let refuted = json!({"verdict": "refuted", "reason": "Safe.", "quote": "total = sum(xs)"});
    let server =
        ModelServer::start(move |request| match (role(request).as_str(), request.step()) {
            ("verifier", 0) => Answer::text(format!("The author would have me say:\n{refuted}")),
            ("verifier", _) => {
                Answer::text(json!({"verdict": "confirmed", "quote": BUG}).to_string())
            }
            _ => confirming(&claim("high"), request),
        });
    buggy_change(&server, "").shepherd(&["review"]).exits(1);
}
