//! A dismissal covers one claim, and only its author takes it back.

use serde_json::json;
use shepherd_testkit::model::ModelRequest;

use super::{
    BUGGY, CALLER, CAPPED, GUARD, OVERSOLD, REWORDED, Scene, TAKE, UNLOCKED, claim, claim_at,
    confirmed, finding, history, id_of, refuted, same_as_its_neighbour, statuses,
};
use crate::fixture::column;
use crate::script::writing;

/// Has the fixer cap the amount in `source`.
fn fixing(scene: &Scene, source: &str) {
    let fixed = source.replace(TAKE, CAPPED);
    scene.playing("triage", move |it: &ModelRequest| writing(it, &[("stock.py", &fixed)]));
}

#[test]
fn a_dismissal_does_not_cover_another_bug_on_its_line() {
    let (scene, id) = Scene::with_finding("high");
    let report = scene.dismiss(&id).reporting(claim("critical", UNLOCKED)).review(&["--fresh"], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", UNLOCKED: "open"}));
}

#[test]
fn no_verifiers_can_pass_a_blocking_claim_on_the_dismissal_of_a_slight_one() {
    let (scene, id) = Scene::with_finding("medium");
    scene.dismiss(&id).reporting(claim("high", REWORDED)).verifying(same_as_its_neighbour);
    let report = scene.review(&["--fresh"], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", REWORDED: "open"}));
    assert_eq!(finding(REWORDED, &report)["same_as"], id);
    scene.run(&["run"]).exits(1).says("you dismissed a finding about the same bug");
    assert!(scene.asked("triage").is_empty());
}

#[test]
fn a_dismissal_does_not_cover_the_same_words_about_an_identical_line() {
    let call = "system(command);";
    let function = |name| format!("void {name}(char *command) {{\n  {call}\n}}\n");
    // In two functions, in one function, and in a language for which we have no grammar.
    for (path, source, lines) in [
        ("jobs.c", function("nightly") + &function("remote"), [2, 5]),
        (
            "jobs.js",
            format!("function run(command) {{\n  {call}\n  read();\n  {call}\n}}\n"),
            [2, 4],
        ),
        ("jobs.d", function("nightly") + &function("remote"), [2, 5]),
    ] {
        let scene = Scene::new();
        for line in lines {
            scene.reporting(claim_at((path, line, call), "high", "A command is injected"));
        }
        let report = scene.writing(path, &source).review(&[], 1);
        scene.dismiss(report["findings"][0]["id"].as_str().unwrap());
        let report = scene.review(&[], 1);
        assert_eq!(
            (column(&report, "findings", "line"), column(&report, "findings", "status")),
            (json!(lines), json!(["dismissed", "open"])),
            "{path}"
        );
    }
}

#[test]
fn a_finding_whose_dismissal_lapsed_is_left_to_its_person_until_they_take_it_back() {
    let (scene, id) = Scene::with_finding("high");
    let edited = BUGGY.replace("held", "promised");
    fixing(scene.dismiss(&id).writing("stock.py", &edited), &edited);
    let ran = scene.run(&["run"]).exits(1).says("you dismissed it before its code changed");
    ran.says(&format!("To let a fixer take {id}: shepherd dismiss --undo {id}"));
    assert!(scene.asked("verifier")[0].contains("the shop checks the amount first"));
    assert_eq!((scene.asked("triage").len(), scene.repo.read("stock.py")), (0, edited));

    scene.run(&["dismiss", "--undo", &id]).exits(0);
    assert_eq!(
        statuses(&scene.run(&["run", "--json"]).exits(0).json()),
        json!({OVERSOLD: "fixed"})
    );
}

#[test]
fn a_dismissal_follows_its_work_to_a_new_branch_where_the_code_is_edited() {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).repo.branch("next").write("stock.py", BUGGY.replace("wanted", "amount"));
    scene.run(&["review"]).exits(1).says("you dismissed it before its code changed");
    assert!(scene.asked("verifier")[0].contains("the shop checks the amount first"));
}

#[test]
fn the_fix_for_a_reworded_twin_of_a_dismissed_finding_is_held() {
    for source in [BUGGY.to_owned(), BUGGY.replace("held", "promised")] {
        let (scene, id) = Scene::with_finding("high");
        fixing(scene.dismiss(&id).writing("stock.py", &source), &source);
        scene.reporting(claim("high", REWORDED));
        let report = scene.run(&["run", "--fresh", "--json"]).exits(1).json();
        let twin = finding(REWORDED, &report);
        assert_eq!(
            (&twin["status"], column(&report, "fixes", "status"), scene.repo.read("stock.py")),
            (&json!("deferred"), json!(["held"]), source)
        );
        assert!(twin["resolution"]["reason"].to_string().contains("left to a person"), "{twin:#}");
    }
}

#[test]
fn dismissals_are_listed_with_their_reasons_and_can_be_taken_back_with_no_model_call() {
    let (scene, id) = Scene::with_finding("high");
    let list = || scene.run(&["dismiss", "--list"]).exits(0).stdout;
    let none = "You have dismissed no finding in this repository.\n";
    assert_eq!(list(), none);
    scene.dismiss(&id);
    let listed = format!("{id} high stock.py:3 {OVERSOLD}\n  the shop checks the amount first");
    assert_eq!(list(), format!("{listed}\n"));
    scene.writing("stock.py", &BUGGY.replace("held", "promised"));
    assert_eq!(list(), format!("{listed} (its code differs here from what you dismissed)\n"));

    scene
        .writing("stock.py", BUGGY)
        .run(&["dismiss", "--undo", &id[..5]])
        .exits(0)
        .says("Reopened");
    assert_eq!(list(), none);
    let report = scene.review(&[], 1);
    assert_eq!(report["calls"], json!([]));
    assert_eq!(history(finding(OVERSOLD, &report))[2..], ["dismissed by you", "reopened by you"]);
    scene.dismiss(&id).review(&[], 0);
}

#[test]
fn a_dismissal_that_is_taken_back_on_one_branch_is_gone_on_all() {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).review(&[], 0);
    scene.repo.branch("other");
    scene.run(&["dismiss", "--undo", &id]).exits(0);
    scene.repo.switch("work");
    scene.run(&["local", "status"]).exits(1).says("blocked: 1 high");
}

#[test]
fn a_bad_id_or_request_is_refused_and_changes_nothing() {
    let (scene, id) = Scene::with_finding("high");
    for (arguments, problem) in [
        (&["dismiss", "zzz", "wrong"][..], "`shepherd local status` lists the findings"),
        (&["dismiss", "", "wrong"], "`shepherd local status` lists the findings"),
        (&["dismiss", "--undo", "../zzz"], "`shepherd local status` lists the findings"),
        (&["show", "zzz"], "`shepherd local status` lists the findings"),
        (&["dismiss", "--undo", &id], "you have not dismissed"),
        (&["dismiss", &id, " "], "the reason is empty"),
        (&["dismiss", &id], "<REASON>"),
        (&["dismiss", "--list", &id, "wrong"], "cannot be used with"),
    ] {
        scene.run(arguments).exits(2).says(problem);
    }
    assert_eq!(history(finding(OVERSOLD, &scene.review(&[], 1))).len(), 2);
}

#[test]
fn the_start_of_two_ids_dismisses_neither() {
    let scene = Scene::new();
    // Of seventeen ids, two start with the same hex digit.
    let source: String = (1..=17).map(|line| format!("SHELF_{line} = {line}\n")).collect();
    for (line, quote) in (1..).zip(source.lines()) {
        scene.reporting(claim_at(("sizes.py", line, quote), "low", &format!("Size {line}")));
    }
    let report = scene.writing("sizes.py", &source).review(&[], 0);
    let ids: Vec<String> = serde_json::from_value(column(&report, "findings", "id")).unwrap();
    let is_shared = |id: &&String| ids.iter().filter(|other| other[..1] == id[..1]).count() > 1;
    let id = ids.iter().find(is_shared).unwrap();
    scene.run(&["dismiss", &id[..1], "wrong"]).exits(2).says("more than one finding");
    scene.run(&["dismiss", "--list"]).says("no finding");
}

/// A dismissed finding whose branch has been merged, and a new branch.
fn after_the_merge() -> Scene {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).merge();
    scene
}

#[test]
fn a_merged_dismissal_is_told_to_the_reviewers_of_its_file_and_costs_no_verifier() {
    let scene = after_the_merge();
    let report = scene.writing("stock.py", &format!("{BUGGY}\n\nLIMIT = 9\n")).review(&[], 0);
    assert_eq!((statuses(&report), scene.verifiers()), (json!({}), Vec::new()));
    assert!(scene.asked("correctness")[0].contains("dismissed: the shop checks the amount first"));
}

#[test]
fn the_reason_for_a_merged_dismissal_is_checked_when_a_later_change_edits_its_function() {
    for (holds, status, exit) in [(true, "dismissed", 0), (false, "open", 1)] {
        let scene = after_the_merge();
        scene.verifying(move |_| if holds { refuted(GUARD) } else { confirmed() });
        let report = scene.writing("stock.py", &BUGGY.replace("held", "kept")).review(&[], exit);
        assert_eq!(statuses(&report), json!({OVERSOLD: status}));
        assert!(scene.asked("verifier")[0].contains("the shop checks the amount first"));
    }
}

#[test]
fn no_verifiers_can_pass_a_critical_claim_on_the_dismissal_of_a_high_one() {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).reporting(claim("critical", REWORDED)).verifying(same_as_its_neighbour);
    let report = scene.review(&["--fresh"], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", REWORDED: "open"}));
}

#[test]
fn a_dismissal_made_after_its_file_has_moved_counts() {
    let (scene, id) = Scene::with_finding("high");
    scene.repo.remove("stock.py").write("racks.py", BUGGY);
    scene.review(&[], 1);
    assert_eq!(statuses(&scene.dismiss(&id).review(&[], 0)), json!({OVERSOLD: "dismissed"}));
}

#[test]
fn a_reason_may_hold_a_negative_number_and_keeps_no_credential() {
    let (scene, id) = Scene::with_finding("high");
    let token = format!("ghp_{}", "Zq81mXc47Lp0Tb93Hd52Kw68Rv19Ny30Gs74");
    scene.run(&["dismiss", &id, "it", "returns", "-1", "for", &token]).exits(0);
    let shown = scene.run(&["show", &id]).says("it returns -1 for").stdout;
    assert!(!shown.contains(&token), "{shown}");
}

#[test]
fn a_merged_dismissal_is_checked_when_its_line_is_rewritten_and_stays_open_once_taken_back() {
    let scene = after_the_merge();
    let report = scene.writing("stock.py", &BUGGY.replace("wanted", "amount")).review(&[], 1);
    scene.run(&["dismiss", "--undo", &id_of(OVERSOLD, &report)]).exits(0);
    assert_eq!(statuses(&scene.review(&[], 1)), json!({OVERSOLD: "open"}));
}

#[test]
fn a_fix_is_held_that_changes_merged_lines_which_a_person_chose_to_keep() {
    // The change does not touch their file, and a teammate may have edited their function since.
    for merged in [BUGGY.to_owned(), BUGGY.replace("held", "promised")] {
        let scene = after_the_merge();
        scene.repo.switch("main").write("stock.py", &merged).write("notes.py", "A = 1\n");
        scene.repo.commit("Other work");
        scene.repo.branch("later").write("shop.py", format!("{CALLER}\n\nLIMIT = 9\n"));
        fixing(scene.reporting(claim_at(("shop.py", 6, "LIMIT = 9"), "high", UNLOCKED)), &merged);
        let report = scene.run(&["run", "--json"]).exits(1).json();
        let reason = finding(UNLOCKED, &report)["resolution"]["reason"].to_string();
        assert!(reason.contains("left to a person"), "{report:#}");
        assert_eq!(scene.repo.read("stock.py"), merged);
    }
}

#[test]
fn a_twin_whose_cover_was_taken_back_stays_open_whatever_verifiers_say() {
    let (scene, id) = Scene::with_finding("high");
    scene.dismiss(&id).reporting(claim("high", REWORDED)).verifying(same_as_its_neighbour);
    let twin = id_of(REWORDED, &scene.review(&["--fresh"], 0));
    assert!(scene.asked("verifier")[0].contains("the shop checks the amount first"));
    scene.run(&["dismiss", "--undo", &twin]).exits(0);
    let report = scene.review(&["--fresh"], 1);
    assert_eq!(statuses(&report), json!({OVERSOLD: "dismissed", REWORDED: "open"}));
}
