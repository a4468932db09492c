//! What a patch must pass before it lands, and what happens to one that is held.

use serde_json::json;
use shepherd_testkit::model::{Answer, Wire};
use shepherd_testkit::repo::TestRepo;

use super::{CHECKED, FIXED, models_of, result, run, server, server_where_triage};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, buggy_change, opinion, role, running, writing};

fn commit_on_main(repo: &TestRepo, files: &[(&str, &str)]) {
    repo.switch("main");
    for (path, content) in files {
        repo.write(path, content).git(&["add", "--force", path]);
    }
    repo.git(&["commit", "-qm", "More"]);
}

#[test]
fn a_check_that_passed_with_the_bug_too_does_not_spare_a_fix_its_validator() {
    for (flags, validator) in [(&[][..], "local/r2"), (&["--model", "local/only"], "local/only")] {
        let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
        let ran = buggy_change(&server, CHECKED).shepherd(&[&["run", "--json"], flags].concat());
        let fix = &ran.exits(0).json()["fixes"][0];
        assert_eq!((&fix["checks"], &fix["validated_by"]), (&json!(["unit"]), &json!(validator)));
        let asked =
            server.requests().into_iter().find(|request| role(request) == "validator").unwrap();
        assert!(asked.contains("remove the cause for all inputs"));
    }
}

#[test]
fn with_no_check_or_only_a_red_one_the_next_rung_validates_and_sees_no_sales_pitch() {
    for policy in ["", "checks: {db: {command: 'echo no database; exit 1'}}\n"] {
        let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
        let report = run(&buggy_change(&server, policy), 0);
        assert_eq!(column(&report, "fixes", "validated_by"), json!(["local/r2"]));
        let asked =
            server.requests().into_iter().find(|request| role(request) == "validator").unwrap();
        assert!(asked.contains("+    return total / max(") && asked.contains("checks tests it"));
        assert!(!asked.contains("Return 0 for no input") && !asked.offers("bash"));
    }
}

#[test]
fn a_patch_to_risky_code_is_validated_whatever_the_checks_say_and_a_rejection_is_retried() {
    let server = server("high", |role, request| match role {
        "triage" => {
            Some(writing(request, &[("stats.py", FIXED), ("auth/session.py", "lifetime = 2\n")]))
        }
        "validator" => Some(opinion("reject")),
        _ => None,
    });
    let repo = buggy_change(&server, CHECKED);
    assert_eq!(result(&run(&repo, 1)), json!(["reviewed", ["deferred"]]));
    assert_eq!(
        (models_of("validator", &server), repo.read("stats.py")),
        (vec!["r2".into(), "r3".into()], AFTER.into())
    );
}

#[test]
fn at_the_top_the_strongest_other_model_validates() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let report = run(&buggy_change(&server, "models: {triage: local/r3}\n"), 0);
    assert_eq!(column(&report, "fixes", "validated_by"), json!(["local/r2"]));
}

#[test]
fn with_no_second_model_a_risky_patch_waits_for_a_person_and_any_other_gets_a_fresh_context() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let ran = buggy_change(&server, "").shepherd(&["run", "--model", "local/only"]);
    ran.exits(0).says("validated its own fix in a fresh context");

    let server = server_where_triage(|request| {
        writing(request, &[("stats.py", FIXED), ("auth/login.py", "TRIES = 3\n")])
    });
    let repo = buggy_change(&server, "");
    repo.shepherd(&["run", "--model", "local/only"])
        .exits(1)
        .says("there is no second model")
        .says("shepherd apply");
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn a_validator_that_is_down_leaves_the_finding_open_for_the_next_run() {
    let server_where_validator = |answer: fn() -> Answer| {
        server("medium", move |role, request| match role {
            "triage" => Some(writing(request, &[("stats.py", FIXED)])),
            "validator" => Some(answer()),
            _ => None,
        })
    };
    let down = server_where_validator(Answer::no_money);
    let repo = buggy_change(&down, "");
    assert_eq!(result(&run(&repo, 3)), json!(["pending", ["open"]]));
    let up = server_where_validator(|| opinion("accept"));
    repo.use_server(&up, Wire::Chat);
    assert_eq!(result(&run(&repo, 0)), json!(["fixes_uncommitted", ["fixed"]]));
}

#[test]
fn a_changed_expectation_is_shown_not_retried_and_lands_on_apply() {
    let test = |expected: &str| format!("def test_mean():\n    assert mean([]) == {expected}\n");
    let server = server_where_triage(move |request| {
        writing(request, &[("stats.py", FIXED), ("tests/test_stats.py", &test("0"))])
    });
    let repo = buggy_change(&server, &format!("{CHECKED}test_gaps: {{seconds: 0}}\n"));
    commit_on_main(&repo, &[("tests/test_stats.py", &test("None"))]);
    insta::assert_snapshot!(repo.shepherd(&["run"]).exits(1).stdout);
    assert_eq!((repo.read("stats.py").as_str(), models_of("triage", &server).len()), (AFTER, 1));

    let id = run(&repo, 1)["findings"][0]["id"].as_str().unwrap().to_owned();
    repo.write("stats.py", "rewritten = 1\n")
        .shepherd(&["apply", &id])
        .exits(2)
        .says("no longer fits stats.py");
    repo.write("stats.py", format!("import os\n\n\n{AFTER}")).shepherd(&["apply", &id]).exits(0);
    assert_eq!(
        (repo.read("stats.py"), repo.read("tests/test_stats.py")),
        (format!("import os\n\n\n{FIXED}"), test("0"))
    );
    repo.shepherd(&["apply", &id]).exits(2).says("no patch is held");
    repo.shepherd(&["local", "status"]).exits(1);
    assert_eq!(result(&run(&repo, 0)), json!(["reviewed", ["fixed"]]));
}

#[test]
fn a_held_patch_that_breaks_a_check_is_not_offered() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", "BROKEN = 1\n")]));
    let report =
        run(&buggy_change(&server, &format!("{CHECKED}escalate: {{paths: [stats.py]}}\n")), 1);
    assert_eq!(report["fixes"], json!([]));
}

#[test]
fn a_protected_path_defers_the_finding_with_the_teams_reason() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, "escalate: {paths: [stats.py], reason: Finance signs off}\n");
    assert_eq!(run(&repo, 1)["findings"][0]["resolution"]["reason"], "Finance signs off");
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn what_a_fixer_writes_to_ignored_files_never_reaches_the_checks() {
    let server = server_where_triage(|request| {
        running(request, "echo BROKEN = 1 >> stats.py; mkdir -p cache; touch cache/pass")
    });
    let repo = buggy_change(
        &server,
        "checks: {unit: {command: 'test -e cache/pass || ! grep BROKEN stats.py'}}\n",
    );
    commit_on_main(&repo, &[(".gitignore", "cache/\n")]);
    assert_eq!(result(&run(&repo, 1)), json!(["reviewed", ["deferred"]]));
    assert!(!repo.root().join("cache").exists());
}

#[test]
fn a_patch_under_which_fewer_tests_run_fails() {
    let count = "echo \"test result: ok. $(grep -c total stats.py) passed; 0 failed; 0 ignored;\"";
    let server = server_where_triage(|request| {
        writing(request, &[("stats.py", "def mean(xs):\n    total = 0\n")])
    });
    let repo = buggy_change(&server, &format!("checks: {{unit: {{command: '{count}'}}}}\n"));
    repo.shepherd(&["run"]).exits(1).says("ran 2 tests, and now runs 1");
}

#[test]
fn fixes_after_runs_on_each_fix_and_its_output_lands_with_it() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo =
        buggy_change(&server, &format!("{CHECKED}fixes: {{after: ['seq 900 > numbers.txt']}}\n"));
    assert_eq!(column(&run(&repo, 0), "fixes", "paths"), json!([["numbers.txt", "stats.py"]]));
    assert_eq!(repo.read("numbers.txt").lines().count(), 900);
}

#[test]
fn a_check_that_calls_git_judges_each_patch() {
    let server = server_where_triage(|request| match request.model.as_str() {
        "r1" => writing(request, &[("stats.py", FIXED), ("new.py", "BROKEN = 1\n")]),
        _ => writing(request, &[("stats.py", FIXED)]),
    });
    let check = "git describe --always && ! grep BROKEN $(git ls-files \"*.py\")";
    let report =
        run(&buggy_change(&server, &format!("checks: {{unit: {{command: '{check}'}}}}\n")), 0);
    assert_eq!(
        (column(&report, "fixes", "written_by"), column(&report, "fixes", "checks")),
        (json!(["local/r2"]), json!([["unit"]]))
    );
}
