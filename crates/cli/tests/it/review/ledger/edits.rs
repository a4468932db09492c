//! A verdict holds for the bytes that it judged. Other bytes go to a verifier.

use serde_json::json;
use shepherd_testkit::model::Answer;

use super::{
    BASE, BUGGY, CALLER, CAPPED, GUARD, OVERSOLD, Scene, TAKE, claim, claim_at, confirmed, finding,
    refuted, statuses,
};
use crate::script::verdict;

const REWRITTEN: &str = "def put_aside(rack, n):\n    items = rack.take(n)\n    return items\n";

#[test]
fn a_refutation_lapses_when_the_callers_guard_that_it_quoted_goes() {
    let scene = Scene::new();
    scene.reporting(claim("high", OVERSOLD)).verifying(|_| refuted(GUARD)).review(&[], 0);
    scene.verifying(|_| confirmed()).writing("shop.py", &format!("import os\n\n\n{CALLER}"));
    assert_eq!(statuses(&scene.review(&[], 0)), json!({OVERSOLD: "refuted"}));
    assert!(scene.verifiers().is_empty());

    scene.writing("shop.py", &CALLER.replace(GUARD, "log(wanted)"));
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
    assert_eq!(scene.verifiers(), ["r2"]);
}

#[test]
fn edited_code_is_open_and_the_run_pending_while_verifiers_are_down() {
    for (severity, exit) in [("high", 1), ("medium", 3), ("low", 3)] {
        let (scene, _) = Scene::with_finding(severity);
        scene.writing("stock.py", &BUGGY.replace(TAKE, CAPPED)).verifying(|_| Answer::no_money());
        let report = scene.review(&[], exit);
        assert_eq!(
            (&report["outcome"], &report["missing"], statuses(&report)),
            (&json!("pending"), &json!(["not verified: 1 finding"]), json!({OVERSOLD: "open"}))
        );
        scene.run(&["local", "status"]).exits(1).says("not verified: 1 finding");
        let report = scene.verifying(|_| refuted(CAPPED)).review(&[], 0);
        assert_eq!(statuses(&report), json!({OVERSOLD: "fixed"}), "{severity}");
    }
}

#[test]
fn a_bug_that_is_rewritten_and_renamed_goes_to_a_verifier_with_the_old_code_and_the_new() {
    let (scene, id) = Scene::with_finding("high");
    let report = scene.writing("stock.py", REWRITTEN).review(&[], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "open"}));
    assert_eq!(finding(OVERSOLD, &report)["id"], id);
    let asked = &scene.asked("verifier")[0];
    for text in [OVERSOLD, TAKE, "items = rack.take(n)", "has been edited"] {
        assert!(asked.contains(text), "no {text:?} in {}", asked.text());
    }
}

#[test]
fn a_bug_that_is_rewritten_in_another_file_stays_open_until_it_is_fixed_there() {
    // The file that it leaves is deleted, keeps other code, or is as the base has it.
    for left in [None, Some("LIMIT = 99\n"), Some(BASE)] {
        let (scene, _) = Scene::with_finding("high");
        scene.repo.remove("stock.py").write("racks.py", REWRITTEN);
        left.map(|content| scene.repo.write("stock.py", content));
        scene.verifying(|_| verdict("confirmed", "items = rack.take(n)"));
        assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}), "{left:?}");
        assert!(scene.asked("verifier")[0].contains("+    items = rack.take(n)"), "{left:?}");

        let capped = "items = rack.take(min(n, rack.left))";
        scene.writing("racks.py", &REWRITTEN.replace("items = rack.take(n)", capped));
        let report = scene.verifying(move |_| refuted(capped)).review(&[], 0);
        assert_eq!(statuses(&report), json!({OVERSOLD: "fixed"}), "{left:?}");
    }
}

#[test]
fn a_function_that_moves_to_another_file_unchanged_takes_its_finding_along_with_no_call() {
    let (scene, _) = Scene::with_finding("high");
    scene
        .writing("stock.py", "LIMIT = 99\n")
        .writing("racks.py", &format!("import os\n\n\n{BUGGY}"));
    let report = scene.review(&[], 1);
    let moved = finding(OVERSOLD, &report);
    assert_eq!((&moved["path"], &moved["line"]), (&json!("racks.py"), &json!(6)));
    assert!(scene.verifiers().is_empty());
}

#[test]
fn editing_the_line_on_which_a_misquoted_finding_was_put_does_not_fix_it() {
    let scene = Scene::new();
    scene.writing("stock.py", &format!("# Shelves\n\n{BUGGY}"));
    let misquoted = ("stock.py", 1, "take whatever is wanted from the shelf");
    scene.reporting(claim_at(misquoted, "high", OVERSOLD)).review(&[], 1);
    let report = scene.writing("stock.py", &format!("# Racks\n\n{BUGGY}")).review(&[], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "open"}));
    assert!(scene.asked("verifier")[0].contains(TAKE));
}

#[test]
fn an_edit_costs_a_verifier_only_for_the_findings_in_its_own_function() {
    let scene = Scene::new();
    let quote = |size| format!("return weight * {size}");
    let source: String =
        (10..30).map(|size| format!("def box{size}(weight):\n    {}\n", quote(size))).collect();
    for size in 10..30 {
        let place = ("boxes.py", (size - 9) * 2, &*quote(size));
        scene.reporting(claim_at(place, "medium", &format!("Box {size} is mispriced")));
    }
    scene.writing("boxes.py", &source).review(&[], 0);
    assert_eq!(scene.verifiers().len(), 20_usize.div_ceil(8));

    let source = format!("import math\n\n\n{source}\n\nRATE = 2\n");
    let report = scene.writing("boxes.py", &source).review(&[], 0);
    assert_eq!((report["findings"].as_array().unwrap().len(), scene.verifiers().len()), (20, 0));

    scene.writing("boxes.py", &source.replace("box17(weight)", "box17(weight=1)")).review(&[], 0);
    let asked = scene.asked("verifier");
    assert!(asked.len() == 1 && asked[0].contains("Box 17 is mispriced"), "{}", asked.len());
}

#[test]
fn a_verifier_may_quote_part_of_a_present_line_that_is_all_of_a_removed_one() {
    let scene = Scene::new();
    let quote = "return shelf.take(min(wanted, shelf.left))";
    scene.writing("stock.py", &BUGGY.replace(TAKE, &format!("if wanted: {quote}")));
    scene.reporting(claim_at(("stock.py", 2, "shelf.held += wanted"), "high", OVERSOLD));
    let report = scene.verifying(move |_| refuted(quote)).review(&[], 0);
    assert_eq!(statuses(&report), json!({OVERSOLD: "refuted"}));
}

#[test]
fn the_way_to_have_a_fix_elsewhere_noticed_is_given_once_other_code_has_changed() {
    let hint = "If you have fixed one elsewhere: shepherd review --fresh";
    let (scene, _) = Scene::with_finding("high");
    assert!(!scene.run(&["review"]).exits(1).stdout.contains(hint));
    scene.writing("notes.py", "A = 1\n").run(&["review"]).exits(1).says(hint);
}
