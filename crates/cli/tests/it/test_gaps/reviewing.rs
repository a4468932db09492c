use serde_json::{Value, json};
use shepherd_testkit::model::{ModelServer, Wire};

use super::{CHECK, GUARDED, project, tally, tests};
use crate::fixture::{LADDER, Shepherd, column};
use crate::script::findings;

#[test]
fn a_review_with_no_model_shows_the_gap_unfolded() {
    let repo = project(CHECK, GUARDED, &[]);
    let ran = repo.shepherd(&["review"]).exits(3).says("No test fails if this guard is removed");
    ran.says("+ if False:").says("1 line tried, 0 caught, 0 not tried");
    let page = repo.shepherd(&["review", "--format", "markdown"]).exits(3).stdout;
    let (_, section) = page.split_once("**Test gaps**").unwrap();
    let section = section.split("<details>").next().unwrap();
    assert!(section.contains("`stats.py:2`") && section.contains("+ if False:"), "{page}");
}

#[test]
fn a_gap_blocks_nothing_costs_no_call_and_stays_until_its_line_is_tried_again() {
    let server = ModelServer::start(|_| findings([]));
    let repo = project(&format!("{LADDER}{CHECK}"), GUARDED, &[]);
    repo.use_server(&server, Wire::Chat);
    let report = repo.shepherd(&["run", "--json"]).exits(0).json();
    assert_eq!(
        (&report["outcome"], tally(&report["test_gaps"])),
        (&json!("reviewed"), json!([1, 1, 0]))
    );
    assert!(!server.requests().iter().any(|request| request.contains("No test fails")));

    let report = repo.shepherd(&["review", "--json", "--no-checks"]).json();
    assert_eq!(report["test_gaps"], Value::Null);
    assert_eq!(column(&report, "findings", "status"), json!(["open"]));

    repo.shepherd(&["dismiss", report["findings"][0]["id"].as_str().unwrap(), "never empty"])
        .exits(0);
    assert!(!repo.shepherd(&["test-gaps"]).exits(0).stdout.contains("+ if False:"));
}

#[test]
fn a_gap_is_not_closed_by_rewording_its_line_while_the_tests_cannot_judge() {
    let repo = project(CHECK, GUARDED, &[]);
    repo.shepherd(&["test-gaps"]).exits(0);
    repo.write("stats.py", GUARDED.replace("not xs", "len(xs) == 0"));
    repo.write("test_stats.py", super::tests(&["self.fail()"]));
    let report = repo.shepherd(&["test-gaps", "--json"]).json();
    assert_eq!(column(&report, "findings", "status"), json!(["open"]));
    repo.write("test_stats.py", super::tests(&[super::TELLING]));
    let report = repo.shepherd(&["test-gaps", "--json"]).json();
    assert_eq!(column(&report, "findings", "status"), json!(["fixed"]));
}

#[test]
fn with_no_seconds_a_review_seeks_none_and_the_command_still_does() {
    let repo = project(&format!("{CHECK}test_gaps: {{seconds: 0}}\n"), GUARDED, &[]);
    assert_eq!(repo.shepherd(&["review", "--json"]).json()["test_gaps"], Value::Null);
    assert_eq!(tally(&super::gaps(&repo, 0)), json!([1, 1, 0]));
}

#[test]
fn when_its_time_is_up_the_review_is_finished_all_the_same_and_does_not_wait_twice() {
    let server = ModelServer::start(|_| findings([]));
    let slow = tests(&["import time; time.sleep(1.5)"]);
    // With no check in the policy, nothing has shown how long the tests take.
    let repo = project(
        &format!("{LADDER}test_gaps: {{seconds: 1}}\n"),
        GUARDED,
        &[("test_slow.py", &slow)],
    );
    repo.use_server(&server, Wire::Chat);
    let tries = [1, 1, 2, 3].map(|comment| {
        repo.write("stats.py", format!("{GUARDED}# {comment}\n"));
        let ran = repo.shepherd(&["review", "--json"]).exits(0);
        assert_eq!(tally(&ran.json()["test_gaps"]), json!([0, 0, 1]));
        ran.stderr.contains("breaking")
    });
    assert_eq!(tries, [true, false, true, false]);
}
