//! Reviewers are told what is known, and may ask for it to be verified again.

use serde_json::json;
use shepherd_testkit::model::Answer;

use super::{
    BUGGY, CALLER, GUARD, OVERSOLD, REWORDED, Scene, TAKE, UNLOCKED, claim, confirmed, finding,
    id_of, is_about, refuted, statuses,
};
use crate::fixture::Shepherd;

fn rechecking(scene: &Scene, id: &str) {
    let answer = json!({"findings": [], "recheck": [id]});
    scene.playing("correctness", move |_| Answer::call("submit", answer.clone()));
}

#[test]
fn reviewers_are_told_the_open_refuted_and_dismissed_findings_of_the_files_that_they_read() {
    let scene = Scene::new();
    for title in [OVERSOLD, REWORDED, UNLOCKED] {
        scene.reporting(claim("medium", title));
    }
    scene.verifying(|it| if is_about(REWORDED, it) { refuted(GUARD) } else { confirmed() });
    let report = scene.review(&[], 0);
    assert!(!scene.asked("correctness")[0].contains("already known"));

    scene.dismiss(&id_of(UNLOCKED, &report));
    scene.writing("stock.py", &format!("{BUGGY}\n\nLIMIT = 99\n")).review(&[], 0);
    let asked = &scene.asked("correctness")[0];
    for (title, state) in [
        (OVERSOLD, "open"),
        (REWORDED, "refuted: It is capped."),
        (UNLOCKED, "dismissed: the shop checks the amount first"),
    ] {
        let line = format!("{} stock.py:3 medium: {title} ({state})", id_of(title, &report));
        assert!(asked.contains(&line), "no {line:?} in {}", asked.text());
    }
}

#[test]
fn a_personal_finding_is_never_given_as_known_nor_offered_as_the_same_bug_as_the_teams() {
    let scene = Scene::new();
    scene.repo.write_user_file("mine.md", "My own taste.");
    scene
        .repo
        .write_user_file("lenses.yml", "lenses: {mine: {skill: mine.md, applies_to: '*.py'}}");
    let report = scene.reporting_through("mine", claim("high", REWORDED)).review(&[], 0);
    assert_eq!(finding(REWORDED, &report)["personal"], true);

    scene.writing("stock.py", &format!("{BUGGY}\n\nLIMIT = 99\n"));
    scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
    for role in ["correctness", "verifier"] {
        let asked = scene.asked(role);
        assert!(asked.len() == 1 && !asked[0].contains(REWORDED), "{role}");
    }
}

#[test]
fn a_fix_in_another_file_closes_a_finding_once_a_reviewer_asks_for_a_recheck() {
    let (scene, id) = Scene::with_finding("high");
    let cap = "wanted = min(wanted, shelf.left)";
    scene.writing("shop.py", &CALLER.replace(GUARD, cap)).verifying(move |_| refuted(cap));
    rechecking(&scene, &id);
    let report = scene.review(&[], 0);
    assert!(scene.asked("correctness")[0].contains(&format!("{id} stock.py:3 high: {OVERSOLD}")));
    assert_eq!(statuses(&report), json!({OVERSOLD: "fixed"}));
    assert_eq!(scene.verifiers(), ["r2", "r3"]);

    scene.playing("correctness", |_| crate::script::findings([]));
    scene.writing("notes.py", "A = 1\n").review(&[], 0);
    assert!(scene.verifiers().is_empty());
}

#[test]
fn a_recheck_closes_nothing_by_itself_and_an_invented_id_is_ignored() {
    let (scene, id) = Scene::with_finding("high");
    for (typed, verifiers) in [("0000000", 0), (&*id, 1)] {
        rechecking(&scene, typed);
        let report = scene.writing("notes.py", &format!("A = {verifiers}\n")).review(&[], 1);
        assert_eq!(statuses(&report), json!({OVERSOLD: "open"}));
        assert_eq!(scene.verifiers().len(), verifiers);
    }
}

#[test]
fn a_recheck_of_a_dismissed_finding_is_a_new_claim_that_its_reason_is_untrue() {
    let cap = "wanted = min(wanted, shelf.left)";
    for is_merged in [false, true] {
        for (instead, status, exit) in [(cap, "refuted", 0), ("log(wanted)", "open", 1)] {
            let (scene, id) = Scene::with_finding("high");
            scene.dismiss(&id);
            if is_merged {
                scene.merge().writing("stock.py", &format!("{BUGGY}\n\nLIMIT = 9\n"));
            }
            rechecking(scene.writing("shop.py", &CALLER.replace(GUARD, instead)), &id);
            scene.verifying(move |it| if it.contains(cap) { refuted(cap) } else { confirmed() });
            let report = scene.review(&[], exit);
            assert!(
                scene.asked("correctness")[0].contains("dismissed: the shop checks the amount")
            );
            let asked = &scene.asked("verifier")[0];
            assert!(asked.contains("the shop checks the amount") && asked.contains(instead));
            let findings = report["findings"].as_array().unwrap();
            let new = findings.iter().find(|it| it["id"] != *id).unwrap();
            assert_eq!(new["status"], status);
            scene.run(&["dismiss", "--list"]).says(&id);

            scene.playing("correctness", |_| crate::script::findings([]));
            scene.writing("notes.py", "A = 1\n").review(&[], exit);
        }
    }
}

#[test]
fn a_recheck_on_the_files_that_the_person_saw_does_not_contest_their_dismissal() {
    let (scene, id) = Scene::with_finding("high");
    rechecking(scene.dismiss(&id), &id);
    let report = scene.review(&["--fresh"], 0);
    assert_eq!((statuses(&report), scene.verifiers().len()), (json!({OVERSOLD: "dismissed"}), 0));
}

#[test]
fn an_edit_elsewhere_closes_or_lowers_a_finding_only_while_it_stays_whatever_the_verifiers_quoted()
{
    let helper = "return min(wanted, 99)";
    let lowered =
        json!({"verdict": "confirmed", "severity": "low", "reason": "Latent.", "quote": helper});
    let answers = [refuted(helper), refuted(TAKE), Answer::call("submit", lowered)];
    for (at, answer) in answers.into_iter().enumerate() {
        for edits_the_function in [false, true].into_iter().take(if at == 1 { 1 } else { 2 }) {
            let scene = Scene::new();
            scene.writing("util.py", &format!("def capped(wanted):\n    {helper}\n"));
            let report = scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
            rechecking(&scene, &id_of(OVERSOLD, &report));
            if edits_the_function {
                scene.writing("stock.py", &BUGGY.replace("held", "kept"));
            }
            scene.writing(
                "shop.py",
                &CALLER.replace("reserve(shelf, wanted", "reserve(shelf, capped(wanted)"),
            );
            let answer = answer.clone();
            scene.verifying(move |_| answer.clone()).review(&[], 0);

            scene
                .playing("correctness", |_| crate::script::findings([]))
                .verifying(|_| confirmed());
            let report = scene.writing("shop.py", CALLER).review(&[], 1);
            assert_eq!(finding(OVERSOLD, &report)["severity"], "high");
        }
    }
}

#[test]
fn a_contested_dismissal_stays_its_persons_and_each_edit_can_contest_it_anew() {
    let (scene, id) = Scene::with_finding("high");
    rechecking(scene.dismiss(&id).writing("notes.py", "A = 1\n"), &id);
    let open = |report: serde_json::Value| {
        let all = report["findings"].as_array().unwrap().iter();
        let open: Vec<_> = all.filter(|it| it["status"] == "open").collect();
        assert_eq!(open.len(), 1, "{report:#}");
        open[0]["id"].as_str().unwrap().to_owned()
    };
    let first = open(scene.run(&["run", "--json"]).exits(1).json());
    assert!(scene.asked("triage").is_empty());
    assert_eq!(open(scene.writing("notes.py", "A = 2\n").review(&[], 1)), first);

    scene.dismiss(&first).review(&[], 0);
    let second = open(scene.writing("shop.py", &CALLER.replace(GUARD, "pass")).review(&[], 1));
    assert_ne!(second, first);
    scene.run(&["local", "status"]).exits(1);
    scene.run(&["dismiss", "--undo", &second]).exits(0);
    scene.run(&["run"]);
    assert!(!scene.asked("triage").is_empty());
}
