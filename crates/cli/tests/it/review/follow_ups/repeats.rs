//! A report is a known finding only if it has the same words, or verifiers call it the same bug.

use serde_json::{Value, json};
use shepherd_testkit::model::Answer;

use super::{Scene, about};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BUG, claim, verdict};

impl Scene {
    fn id(&self, title: &str) -> String {
        let report = self.repo.shepherd(&["local", "status", "--json"]).json();
        let found = report["findings"].as_array().unwrap().iter().find(|it| it["title"] == title);
        found.unwrap()["id"].as_str().unwrap().to_owned()
    }

    fn dismiss(&self, title: &str) {
        self.repo.shepherd(&["dismiss", &self.id(title), "no"]).exits(0);
    }
}

const TITLE: &str = "Empty input divides by zero";

fn confirmed_as(severity: &str, same_as: Option<&str>) -> Answer {
    let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG, "severity": severity, "same_as": same_as});
    Answer::call("submit", verdict)
}

fn missing(what: &str) -> Value {
    about(BUG, 3, "high", &format!("Missing {what} check"), "It is not checked.")
}

#[test]
fn a_bug_that_an_edit_puts_in_the_place_of_another_is_a_finding_of_its_own() {
    let scene = Scene::new("");
    scene.reporting(claim("high")).review(&[], 1);
    let worse = "return total / (len(xs) + 1)";
    scene.repo.write("stats.py", AFTER.replace(BUG, worse));
    scene.reporting(about(worse, 3, "high", "Every average is too small", "It counts one extra."));
    let ran = scene.verifying(verdict("confirmed", worse)).repo.shepherd(&["review"]);
    ran.exits(1).says("It counts one extra.");
}

#[test]
fn dismissing_a_small_finding_does_not_cover_a_blocking_one_in_like_words() {
    let scene = Scene::new("");
    scene.reporting(about(BUG, 3, "low", "Empty list is undocumented", "Say so.")).review(&[], 0);
    scene.dismiss("Empty list is undocumented");
    scene.reporting(about(BUG, 3, "critical", "Empty list crashes the server", "It raises."));
    assert_eq!(scene.review(&["--fresh"], 1), json!(["open", "dismissed"]));
    scene.repo.shepherd(&["local", "status"]).exits(1);
}

#[test]
fn a_dismissed_finding_hides_no_worse_one_with_its_title_or_on_its_line() {
    for (title, answer, exit) in [
        ("Missing validation", verdict("confirmed", BUG), 1),
        ("Generators crash", confirmed_as("medium", None), 0),
    ] {
        let scene = Scene::new("");
        scene.reporting(about(BUG, 3, "low", "Missing validation", "Say so.")).review(&[], 0);
        scene.dismiss("Missing validation");
        scene.reporting(about(BUG, 3, "high", title, "It raises.")).verifying(answer);
        assert_eq!(scene.review(&["--fresh"], exit), json!(["open", "dismissed"]), "{title}");
    }
}

#[test]
fn other_words_for_a_finding_count_as_a_second_one_unless_a_verifier_calls_it_the_same_bug() {
    for (is_the_same, tally) in [(false, "blocked: 2 high"), (true, "blocked: 1 high")] {
        let scene = Scene::new("");
        scene.reporting(claim("high")).review(&[], 1);
        scene.verifying(confirmed_as("high", is_the_same.then_some(&scene.id(TITLE))));
        scene.repo.write("stats.py", format!("{AFTER}\n\ndef other():\n    pass\n"));
        scene.reporting(about(BUG, 3, "high", "Crash on []", "Nothing guards it."));
        scene
            .repo
            .shepherd(&["review"])
            .exits(1)
            .says(TITLE)
            .says("Nothing guards it.")
            .says(tally);
    }
}

#[test]
fn two_like_findings_on_one_line_keep_their_own_identities_and_dismissals() {
    let scene = Scene::new("");
    scene.reporting(missing("null")).reporting(missing("permission")).review(&[], 1);
    scene.dismiss("Missing null check");
    scene.repo.shepherd(&["local", "status"]).exits(1);
    let report =
        scene.reporting(missing("permission")).repo.shepherd(&["review", "--fresh", "--json"]);
    assert_eq!(column(&report.exits(1).json(), "findings", "status"), json!(["dismissed", "open"]));
}

#[test]
fn a_dismissal_does_not_reach_its_neighbour_on_another_branch_either() {
    let scene = Scene::new("");
    scene.reporting(missing("null")).reporting(missing("permission")).review(&[], 1);
    scene.dismiss("Missing null check");
    scene.repo.switch("main").write("README.md", "Hello.\n").git(&["add", "README.md"]);
    scene.repo.git(&["commit", "--quiet", "--message", "Another base"]);
    scene.repo.branch("other");
    assert_eq!(scene.reporting(missing("permission")).review(&[], 1), json!(["dismissed", "open"]));
}

#[test]
fn dismissing_a_finding_does_not_cover_an_unrelated_one_that_blocks_on_its_line() {
    let scene = Scene::new("");
    scene.reporting(claim("high")).review(&[], 1);
    scene.dismiss_all();
    scene.reporting(about(BUG, 3, "high", "Generators crash", "They have no length."));
    assert_eq!(scene.review(&["--fresh"], 1), json!(["dismissed", "open"]));
}

#[test]
fn a_finding_that_was_lowered_and_dismissed_covers_a_reworded_one_only_if_that_is_lowered_too() {
    for (severity, exit, statuses) in
        [("medium", 0, ["dismissed", "dismissed"]), ("high", 1, ["open", "dismissed"])]
    {
        let scene = Scene::new("");
        scene.verifying(confirmed_as("medium", None)).reporting(claim("high")).review(&[], 0);
        scene.dismiss(TITLE);
        assert_eq!(scene.reporting(claim("high")).review(&["--fresh"], 0), json!(["dismissed"]));
        scene.verifying(confirmed_as(severity, Some(&scene.id(TITLE))));
        scene.reporting(about(BUG, 3, "high", "Division by zero", "mean([]) raises."));
        assert_eq!(scene.review(&["--fresh"], exit), json!(statuses));
    }
}
