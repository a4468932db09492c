//! What counts as the change, and the account of what was read.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd, column};
use crate::script::{AFTER, buggy_change, findings, role};

fn fates(report: &Value) -> Vec<String> {
    let fate = |file: &Value| {
        format!(
            "{} {}",
            file["path"].as_str().unwrap(),
            file.get("reason").unwrap_or(&file["status"]).as_str().unwrap()
        )
    };
    report["coverage"].as_array().unwrap().iter().map(fate).collect()
}

#[test]
fn every_file_is_reviewed_or_skipped_with_its_reason_and_nothing_of_the_users_is_touched() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "ignore: ['*.csv']\n");
    repo.write("committed.py", "a = 1\n").commit("Work");
    repo.write("staged.py", "b = 1\n").git(&["add", "staged.py"]);
    repo.write("sub/-odd name é.py", "c = 1\n")
        .write("latin.txt", b"caf\xe9\n")
        .write("logo.png", b"\x89PNG\0\0");
    repo.write("Cargo.lock", "x\n").write("vendor/lib.js", "x\n").write("data.csv", "x\n");
    let index = || std::fs::read(repo.root().join(".git/index")).unwrap();
    let before = index();
    let ran =
        Ran::of(repo.shepherd_command(&["review", "--json"]).current_dir(repo.root().join("sub")));
    let expected = [
        "Cargo.lock reviewed",
        "committed.py reviewed",
        "data.csv ignored by the policy",
        "latin.txt reviewed",
        "logo.png binary",
        "staged.py reviewed",
        "stats.py reviewed",
        "sub/-odd name é.py reviewed",
        "vendor/lib.js reviewed",
    ];
    assert_eq!(fates(&ran.exits(0).json()), expected);
    assert_eq!(index(), before);
}

#[test]
fn a_repository_with_no_commit_is_reviewed_whole() {
    let server = ModelServer::always(findings([]));
    let repo = TestRepo::new();
    repo.write("stats.py", AFTER).use_server(&server, Wire::Chat);
    assert_eq!(fates(&repo.shepherd(&["review", "--json"]).exits(0).json()), ["stats.py reviewed"]);
}

#[test]
fn a_base_that_cannot_be_found_is_an_error_and_not_an_empty_review() {
    let server = ModelServer::always(findings([]));
    let ran = buggy_change(&server, "")
        .shepherd(&["review", "--base", "nowhere"])
        .exits(2)
        .says("does not name a commit");
    assert_eq!(ran.stdout, "");
}

#[test]
fn offline_the_last_fetched_default_branch_is_used_and_the_report_says_so() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    std::fs::remove_dir_all(repo.switch("main").add_origin()).unwrap();
    repo.shepherd(&["review"]).exits(0).says("offline, so main is used as it was last fetched");
}

#[test]
fn an_empty_change_calls_no_model_and_says_that_nothing_was_read() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    repo.switch("main").commit("Second");
    repo.shepherd(&["review"]).exits(0).says("nothing differs from the base");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn text_that_is_saved_while_the_reviewers_read_leaves_the_run_pending_but_not_our_own_log() {
    for (name, exit) in [("stats.py", 3), ("deploy.yml", 3), ("review.log", 0)] {
        let repo = TestRepo::new();
        let saved = repo.root().join(name);
        let server = ModelServer::start(move |_| {
            std::fs::write(&saved, "Later\n").unwrap();
            findings([])
        });
        repo.write("stats.py", AFTER).write("review.log", "").use_server(&server, Wire::Chat);
        let log = std::fs::File::create(repo.root().join("review.log")).unwrap();
        Ran::of(repo.shepherd_command(&["review"]).stderr(log))
            .exits(exit)
            .says(&format!("{name} changed during the run"));
        repo.shepherd(&["local", "status"]).exits(1);
    }
}

#[test]
fn a_change_of_301_files_is_split_and_every_file_is_sent() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    for number in 0..300 {
        repo.write(format!("many/f{number}.py"), format!("value_{number}_ = 1\n"));
    }
    let report = repo.shepherd(&["review", "--json"]).exits(0).json();
    assert_eq!(column(&report, "coverage", "status"), json!(vec!["reviewed"; 301]));
    let requests = server.requests().into_iter().filter(|request| role(request) == "correctness");
    let sent: String = requests.map(|request| request.text()).collect();
    assert!((0..300).all(|number| sent.contains(&format!("+value_{number}_ = 1"))));
}

#[test]
fn a_diff_that_overflows_the_model_is_split_until_it_fits_and_a_failed_part_makes_the_file_missed()
{
    for (poisoned, status) in [(false, "reviewed"), (true, "missed")] {
        let server = ModelServer::start(move |request| match request.turns[0].text.len() {
            30_000.. => Answer::error(400, "This model's maximum context length is 128000 tokens"),
            _ if poisoned && request.contains("line_2999 ") => Answer::refusal(),
            _ => findings([]),
        });
        let repo = buggy_change(&server, "");
        repo.write(
            "stats.py",
            (0..3_000).map(|number| format!("line_{number} = {number}\n")).collect::<String>(),
        );
        assert_eq!(
            column(&repo.shepherd(&["review", "--json"]).json(), "coverage", "status"),
            json!([status])
        );
    }
}

#[test]
fn uncommitted_work_in_a_submodule_is_listed_as_unread() {
    let server = ModelServer::always(findings([]));
    let (repo, inner) = (buggy_change(&server, ""), TestRepo::with_files(&[("lib.py", "x = 1\n")]));
    let url = inner.root().to_str().unwrap();
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", url, "inner"]);
    repo.commit("Add a submodule");
    let paths = || {
        let report = repo.shepherd(&["review", "--json", "--base", "HEAD"]).exits(0).json();
        json!([column(&report, "coverage", "path"), column(&report, "coverage", "reason")])
    };
    assert_eq!(paths(), json!([[], []]));
    repo.write("inner/lib.py", "x = 2\n");
    assert_eq!(paths(), json!([["inner"], ["submodule"]]));
}
