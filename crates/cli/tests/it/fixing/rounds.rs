//! The loop ends, and ends reviewed.

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};

use super::{CHECKED, FIXED, models_of, result, run, server};
use crate::fixture::{Shepherd, column};
use crate::script::{
    AFTER, buggy_change, claim, confirming, findings, opinion, role, verdict, writing,
};

/// The value that the latest text in the request gives `limit`.
fn limit_in(request: &ModelRequest) -> u32 {
    let (_, rest) = request.turns[0].text.rsplit_once("+_limit = ").unwrap();
    rest.lines().next().unwrap().parse().unwrap()
}

/// Objects to every value of `limit`, and has it changed to the `next`.
fn never_satisfied(next: fn(u32) -> u32) -> ModelServer {
    ModelServer::start(move |request| match role(request).as_str() {
        "correctness" => {
            let limit = limit_in(request);
            let (quote, title) = (format!("_limit = {limit}"), format!("No{limit}"));
            findings([
                json!({"path": "stats.py", "line": 1, "quote": quote, "severity": "medium", "title": title, "body": title}),
            ])
        }
        "verifier" if request.contains("has been edited") => {
            verdict("refuted", &format!("_limit = {}", limit_in(request)))
        }
        "verifier" => verdict("confirmed", "limit"),
        "triage" => {
            writing(request, &[("stats.py", &format!("_limit = {}\n", next(limit_in(request))))])
        }
        "validator" => opinion("accept"),
        _ => findings([]),
    })
}

#[test]
fn one_more_thing_every_round_ends_at_the_cap_with_a_hand_over_that_a_restart_does_not_lift() {
    let server = never_satisfied(|limit| limit + 1);
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", "_limit = 100\n");
    let report = run(&repo, 3);
    assert_eq!((&report["rounds"], repo.read("stats.py").as_str()), (&json!(4), "_limit = 104\n"));
    assert_eq!(
        report["missing"],
        json!(["triage left 1 finding to a person: the loop stopped at its cap of 4 rounds"])
    );
    assert_eq!(limit_in(&server.last_request()), 104);
    assert_eq!(run(&repo, 0)["calls"], json!([]));
    repo.write("stats.py", "_limit = 200\n");
    run(&repo, 3);
    assert_eq!(repo.read("stats.py"), "_limit = 204\n");
}

#[test]
fn with_nothing_cheaper_to_run_on_the_cap_is_two_and_the_user_is_told() {
    let server = never_satisfied(|limit| limit + 1);
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", "_limit = 100\n");
    let ran = repo.shepherd(&["run", "--model", "local/only"]).exits(3);
    assert!(ran.stdout.contains("nothing cheaper"));
    assert_eq!(repo.read("stats.py"), "_limit = 102\n");
    let review = repo.shepherd(&["review", "--model", "local/only"]);
    assert!(!(review.stdout + &review.stderr).contains("nothing cheaper"));
}

#[test]
fn a_fix_that_flips_back_ends_the_loop_with_a_hand_over() {
    let server = never_satisfied(|limit| 300 - limit);
    let repo = buggy_change(&server, CHECKED);
    repo.write("stats.py", "_limit = 100\n");
    repo.shepherd(&["run"]).exits(3).says("undoing each other");
    assert_eq!(
        (repo.read("stats.py").as_str(), models_of("triage", &server).len()),
        ("_limit = 200\n", 2)
    );
}

#[test]
fn a_problem_that_outlives_its_fix_is_reopened_under_its_id_and_tried_one_rung_up() {
    let server = server("high", |role, request| match (role, request.model.as_str()) {
        ("triage", "r1") => {
            Some(writing(request, &[("stats.py", &AFTER.replace("sum(xs)", "sum(list(xs))"))]))
        }
        ("triage", _) => {
            Some(writing(request, &[("stats.py", &FIXED.replace("sum(xs)", "sum(list(xs))"))]))
        }
        _ => None,
    });
    let report = run(&buggy_change(&server, CHECKED), 0);
    assert_eq!(result(&report), json!(["fixes_uncommitted", ["fixed"]]));
    assert_eq!(column(&report, "fixes", "written_by"), json!(["local/r1", "local/r2"]));
}

#[test]
fn no_fix_starts_unless_the_review_after_it_can_be_paid_for() {
    let server =
        ModelServer::start(|request| confirming(&claim("medium"), request).usage(1_000, 0));
    let repo = buggy_change(&server, "budget: {tokens: 5000}\n");
    repo.shepherd(&["run"])
        .exits(3)
        .says("triage left 1 finding")
        .says("the review that must follow");
    assert!(models_of("triage", &server).is_empty());
}

#[test]
fn a_fix_whose_review_fails_is_pending() {
    let server = server("medium", |role, request| match role {
        "triage" => Some(writing(request, &[("stats.py", FIXED)])),
        _ => request.contains("This is a follow-up").then(Answer::bad_key),
    });
    let report = run(&buggy_change(&server, CHECKED), 3);
    assert_eq!(result(&report), json!(["pending", ["fixed"]]));
}

#[test]
fn a_custom_recipe_runs_its_own_steps() {
    let server = server("high", |role, request| {
        (role == "triage").then(|| writing(request, &[("stats.py", FIXED)]))
    });
    let repo = buggy_change(
        &server,
        &format!("{CHECKED}recipes: {{quick: {{steps: [swarm, triage, swarm]}}}}\n"),
    );
    repo.write("big.py", "x = 1\n".repeat(40));
    repo.shepherd(&["run", "--recipe", "quick"]).exits(0).says("fixes_uncommitted");
    assert!(models_of("simplify", &server).is_empty());
}
