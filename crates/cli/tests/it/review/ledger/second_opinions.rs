//! One model's word never lets a high or critical finding pass.

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelRequest};

use super::{
    BUGGY, GUARD, OVERSOLD, REWORDED, Scene, TAKE, claim, confirmed, finding, refuted,
    same_as_its_neighbour, statuses,
};

/// The first verifier of a high finding alone, and then with the second.
const ONE: &[&str] = &["r2"];
const BOTH: &[&str] = &["r2", "r3"];

/// Only `models` give `answer`. The others confirm the claim as it stands.
fn only(
    models: &'static [&str],
    answer: fn(&ModelRequest) -> Answer,
) -> impl Fn(&ModelRequest) -> Answer {
    move |request| if models.contains(&&*request.model) { answer(request) } else { confirmed() }
}

#[test]
fn refuting_takes_two_models_and_the_second_is_not_shown_the_first() {
    for (agreeing, status, exit) in [(ONE, "open", 1), (BOTH, "refuted", 0)] {
        let scene = Scene::new();
        scene.reporting(claim("high", OVERSOLD)).verifying(only(agreeing, |_| refuted(GUARD)));
        assert_eq!(statuses(&scene.review(&[], exit)), json!({OVERSOLD: status}));
        assert_eq!(scene.verifiers(), BOTH);
        assert!(!scene.asked("verifier")[1].contains("It is capped."));
        assert_eq!(scene.review(&[], exit)["calls"], json!([]));
    }
}

#[test]
fn a_lazy_verifier_that_quotes_any_line_at_all_closes_nothing() {
    for quote in ["def order(shelf, wanted):", "ladder: [local/r0, local/r1", TAKE] {
        let scene = Scene::new();
        scene.reporting(claim("critical", OVERSOLD));
        scene.verifying(move |it| if it.model == "r2" { refuted(quote) } else { confirmed() });
        assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}), "{quote}");
    }
}

#[test]
fn one_model_is_enough_to_refute_a_medium_finding() {
    let scene = Scene::new();
    scene.reporting(claim("medium", OVERSOLD)).verifying(|_| refuted(GUARD));
    assert_eq!(statuses(&scene.review(&[], 0)), json!({OVERSOLD: "refuted"}));
    assert_eq!(scene.verifiers(), ["r1"]);
}

#[test]
fn lowering_takes_two_models() {
    let lowered = |_: &ModelRequest| {
        let verdict =
            json!({"verdict": "confirmed", "reason": "Rare.", "quote": GUARD, "severity": "low"});
        Answer::call("submit", verdict)
    };
    for (agreeing, severity, exit) in [(ONE, "high", 1), (BOTH, "low", 0)] {
        let scene = Scene::new();
        scene.reporting(claim("high", OVERSOLD)).verifying(only(agreeing, lowered));
        assert_eq!(finding(OVERSOLD, &scene.review(&[], exit))["severity"], severity);
        assert_eq!(scene.verifiers(), BOTH);
    }
}

#[test]
fn taking_a_claim_for_a_dismissed_one_takes_two_models() {
    for (agreeing, status, exit) in [(ONE, "open", 1), (BOTH, "dismissed", 0)] {
        let (scene, id) = Scene::with_finding("high");
        scene.dismiss(&id).reporting(claim("high", REWORDED));
        let report =
            scene.verifying(only(agreeing, same_as_its_neighbour)).review(&["--fresh"], exit);
        assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", REWORDED: status}));
        assert_eq!(scene.verifiers(), BOTH);
    }
}

#[test]
fn upholding_a_dismissal_after_an_edit_takes_two_models() {
    for (agreeing, status, exit) in [(ONE, "open", 1), (BOTH, "dismissed", 0)] {
        let (scene, id) = Scene::with_finding("high");
        scene.dismiss(&id).writing("stock.py", &BUGGY.replace("held", "promised"));
        let report = scene.verifying(only(agreeing, |_| refuted(GUARD))).review(&[], exit);
        assert_eq!(statuses(&report), json!({OVERSOLD: status}));
        assert_eq!(scene.verifiers(), BOTH);
        assert!(scene.asked("verifier").iter().all(|it| it.contains("checks the amount first")));
    }
}

#[test]
fn a_model_is_asked_twice_only_if_there_is_no_other() {
    for (ladder, asked) in [("local/a", ["a", "a"]), ("local/a,local/b", ["b", "a"])] {
        let scene = Scene::new();
        scene.reporting(claim("high", OVERSOLD)).verifying(|_| refuted(GUARD));
        assert_eq!(statuses(&scene.review(&["--ladder", ladder], 0)), json!({OVERSOLD: "refuted"}));
        assert_eq!(scene.verifiers(), asked);
    }
}

#[test]
fn while_the_other_models_are_down_the_run_is_pending_and_the_next_asks_only_the_second() {
    let scene = Scene::new();
    scene.reporting(claim("high", OVERSOLD));
    scene.verifying(|it| if it.model == "r2" { refuted(GUARD) } else { Answer::unknown_model() });
    let report = scene.review(&[], 1);
    assert_eq!(
        (&report["outcome"], &report["missing"], statuses(&report)),
        (&json!("pending"), &json!(["not verified: 1 finding"]), json!({OVERSOLD: "open"}))
    );
    assert_eq!(scene.verifiers().iter().filter(|model| *model == "r2").count(), 1);

    let report = scene.verifying(|_| refuted(GUARD)).review(&[], 0);
    assert_eq!(statuses(&report), json!({OVERSOLD: "refuted"}));
    assert_eq!(scene.verifiers(), ["r3"]);
}
