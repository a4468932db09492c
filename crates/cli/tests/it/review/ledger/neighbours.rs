//! Findings that are near each other, or alike, each have a fate of their own.

use serde_json::json;

use super::{
    BUGGY, CAPPED, GUARD, OVERSOLD, REWORDED, Scene, TAKE, UNLOCKED, claim, claim_at, confirmed,
    finding, id_of, is_about, refuted, same_as_its_neighbour, statuses,
};
use crate::fixture::column;
use crate::script::writing;

#[test]
fn a_worse_claim_in_like_words_that_is_refuted_leaves_the_true_one_as_it_was() {
    let (scene, id) = Scene::with_finding("high");
    let wrong = "More can be taken than is wanted";
    scene.verifying(move |it| if is_about(wrong, it) { refuted(TAKE) } else { confirmed() });
    let report = scene.reporting(claim("critical", wrong)).review(&["--fresh"], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "open", wrong: "refuted"}));
    let kept = finding(OVERSOLD, &report);
    assert_eq!(
        (&kept["id"], &kept["severity"], &kept["body"]),
        (&json!(id), &json!("high"), &claim("high", OVERSOLD)["body"])
    );
}

#[test]
fn of_two_bugs_that_two_reviewers_see_on_one_line_refuting_either_leaves_the_other() {
    for (wrong, right) in [(OVERSOLD, UNLOCKED), (UNLOCKED, OVERSOLD)] {
        let scene = Scene::new();
        scene.reporting(claim("high", wrong)).reporting_through("router", claim("high", right));
        scene.verifying(move |it| if is_about(wrong, it) { refuted(GUARD) } else { confirmed() });
        assert_eq!(statuses(&scene.review(&[], 1)), json!({wrong: "refuted", right: "open"}));
    }
}

#[test]
fn a_group_is_shown_once_at_its_worst_severity_and_each_member_keeps_its_text() {
    let (scene, id) = Scene::with_finding("medium");
    scene.verifying(same_as_its_neighbour).reporting(claim("critical", REWORDED));
    let report = scene.writing("notes.py", "A = 1\n").review(&[], 1);
    let member = |title| {
        let it = finding(title, &report);
        json!([it["severity"], it["same_as"], it["body"] == claim("low", title)["body"]])
    };
    assert_eq!(
        [member(OVERSOLD), member(REWORDED)],
        [json!(["critical", null, true]), json!(["critical", id, true])]
    );
    insta::assert_snapshot!(scene.run(&["local", "status"]).exits(1).stdout);
}

#[test]
fn a_group_is_fixed_by_one_patch_whose_fixer_and_validator_see_every_member() {
    let scene = Scene::new();
    scene.reporting(claim("high", OVERSOLD)).reporting(claim("medium", REWORDED));
    scene.verifying(same_as_its_neighbour);
    scene.playing("triage", |it| writing(it, &[("stock.py", &BUGGY.replace(TAKE, CAPPED))]));
    let report = scene.run(&["run", "--json"]).exits(0).json();
    assert_eq!(statuses(&report), json!({OVERSOLD: "fixed", REWORDED: "fixed"}));
    for role in ["triage", "validator"] {
        let asked = scene.asked(role);
        assert!(asked.len() == 1 && asked[0].contains(OVERSOLD) && asked[0].contains(REWORDED));
    }
}

#[test]
fn dismissing_a_groups_slight_lead_leaves_the_member_that_blocks() {
    let (scene, id) = Scene::with_finding("medium");
    scene.verifying(same_as_its_neighbour).reporting(claim("high", REWORDED));
    scene.review(&["--fresh"], 1);
    let report = scene.dismiss(&id).review(&[], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", REWORDED: "open"}));
}

#[test]
fn two_findings_in_one_function_both_get_fixed() {
    const HOLD: &str = "shelf.held += wanted";
    const CAREFUL: &str = "shelf.held += max(wanted, 0)";
    const NEGATIVE: &str = "A negative amount frees stock";
    let scene = Scene::new();
    scene.reporting(claim("high", OVERSOLD));
    scene.reporting(claim_at(("stock.py", 2, HOLD), "medium", NEGATIVE));
    scene.playing("triage", |request| {
        let capped = BUGGY.replace(TAKE, CAPPED);
        let fixed = if request.contains(NEGATIVE) { capped.replace(HOLD, CAREFUL) } else { capped };
        writing(request, &[("stock.py", &fixed)])
    });
    scene.verifying(|request| {
        let fix = if is_about(NEGATIVE, request) { CAREFUL } else { CAPPED };
        if request.contains(fix) { refuted(fix) } else { confirmed() }
    });
    let report = scene.run(&["run", "--json"]).exits(0).json();
    assert_eq!(statuses(&report), json!({OVERSOLD: "fixed", NEGATIVE: "fixed"}));
    assert_eq!(scene.repo.read("stock.py"), BUGGY.replace(TAKE, CAPPED).replace(HOLD, CAREFUL));
    assert_eq!(
        column(&report, "fixes", "id"),
        json!([id_of(OVERSOLD, &report), id_of(NEGATIVE, &report)])
    );
    for title in [OVERSOLD, NEGATIVE] {
        assert_eq!(finding(title, &report)["resolution"]["by"], "local/r1", "{title}");
    }
}
