//! `shepherd show` and the report's `history` say who did what to a finding, and why.

use serde_json::json;

use super::{BUGGY, CAPPED, OVERSOLD, Scene, TAKE, claim, finding, id_of, refuted};
use crate::script::{working, writing};

fn fixed() -> String {
    BUGGY.replace(TAKE, CAPPED)
}

#[test]
fn show_gives_the_claim_its_history_its_test_and_its_patch() {
    let scene =
        Scene::with_policy("escalate: {paths: [stock.py], reason: The warehouse decides}\n");
    scene.reporting(claim("high", OVERSOLD)).verifying(|request| {
        let test = crate::script::tap_test("sed '/^r/,$d; /^ *#/d' stock.py | grep -q shelf.left && ! grep -q raise stock.py", "took 2 of 1");
        let write = json!({"path": "tests/test_stock.sh", "content": test});
        let verdict = json!({"verdict": "confirmed", "reason": "Nothing caps it.", "quote": TAKE, "repro_command": "sh tests/test_stock.sh"});
        working(request, &[("write_file", write)], verdict)
    });
    scene.playing("triage", |request| {
        let write = json!({"path": "stock.py", "content": fixed()});
        let calls = [("read_file", json!({"path": "stock.py"})), ("write_file", write)];
        working(request, &calls, json!({"action": "fixed", "summary": "Cap the amount"}))
    });
    let id = id_of(OVERSOLD, &scene.run(&["run", "--json"]).exits(1).json());
    insta::assert_snapshot!("held", scene.run(&["show", &id[..4]]).exits(0).stdout);
    scene.run(&["apply", &id]).exits(0);
    insta::assert_snapshot!("applied", scene.run(&["show", &id]).exits(0).stdout);
}

#[test]
fn the_history_in_the_report_only_grows() {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).run(&["dismiss", "--undo", &id]).exits(0);
    let report = scene.writing("stock.py", &fixed()).verifying(|_| refuted(CAPPED)).review(&[], 0);
    let line = |what, by, reason| json!({"what": what, "by": by, "reason": reason});
    assert_eq!(
        finding(OVERSOLD, &report)["history"],
        json!([
            line("reported", "local/r1", "as high, through correctness"),
            line("confirmed", "local/r2", "I followed the input."),
            line("dismissed", "you", "the shop checks the amount first"),
            line("reopened", "you", "took the dismissal back"),
            line("refuted", "local/r2", "after an edit by you: It is capped."),
            line("refuted", "local/r3", "after an edit by you: It is capped."),
        ])
    );
}

#[test]
fn fixed_by_names_you_for_an_edit_and_the_author_for_a_commit() {
    for editor in ["you", "Mina"] {
        let (scene, id) = Scene::with_finding("high");
        scene.repo.commit("Hold stock");
        scene.writing("stock.py", &fixed());
        if editor != "you" {
            scene.repo.git(&["commit", "--all", "-m", "Cap", "--author", "Mina <m@example.test>"]);
            scene.repo.write("stock.py", format!("import os\n\n\n{}", fixed())).commit("Import");
        }
        scene.verifying(|_| refuted(CAPPED));
        let closed = format!("fixed {id}: {OVERSOLD} (by {editor}: It is capped.)");
        scene.run(&["review"]).exits(0).says(&closed);
        assert_eq!(finding(OVERSOLD, &scene.review(&[], 0))["resolution"]["by"], editor);
        scene.run(&["show", &id]).says(&format!("Status: fixed by {editor}\n"));
    }
}

#[test]
fn fixed_by_names_the_fixer_and_not_its_validator() {
    let (scene, id) = Scene::with_finding("high");
    scene.playing("triage", |request| writing(request, &[("stock.py", &fixed())]));
    let report = scene.run(&["run", "--json"]).exits(0).json();
    assert_eq!(finding(OVERSOLD, &report)["resolution"]["by"], "local/r1");
    scene.run(&["show", &id]).says("Status: fixed by local/r1\n").says("validated by local/r2");
}

#[test]
fn show_names_the_verifier_that_confirmed_it_and_promises_no_review_on_another_branch() {
    let (scene, id) = Scene::with_finding("high");
    scene.writing("stock.py", &fixed());
    let shown = scene.run(&["show", &id]).says("confirmed earlier by local/r2");
    shown.says("Status: open, and the next review verifies it");
    scene.verifying(|_| refuted(CAPPED)).review(&[], 0);
    scene.run(&["show", &id]).says("confirmed by local/r2");

    scene.repo.commit("Hold stock");
    scene.repo.switch("main");
    scene.run(&["show", &id]).says("Status: open, but not part of this branch's last review");
}
