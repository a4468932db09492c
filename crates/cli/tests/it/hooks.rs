//! `local status --commit`, as a pre-push hook runs it.

use serde_json::Value;
use shepherd_testkit::model::ModelServer;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd};
use crate::script::{AFTER, BEFORE, buggy_change, findings};

#[test]
fn a_review_vouches_only_for_a_commit_that_holds_what_was_reviewed() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    repo.commit("Drop the guard");
    let status = |commit| repo.shepherd(&["local", "status", "--commit", commit]);

    repo.write("stats.py", format!("{BEFORE}# mended\n")).shepherd(&["review"]).exits(0);
    repo.shepherd(&["local", "status"]).exits(0);
    status("work").exits(1).says("the commit lacks your stats.py");

    repo.write("stats.py", AFTER).write("notes.txt", "untracked\n").shepherd(&["review"]).exits(0);
    status("work").exits(0);

    repo.write("forgotten.py", "x = 1\n").shepherd(&["review"]).exits(0);
    status("work").exits(1).says("the commit lacks your forgotten.py");
    repo.remove("forgotten.py");

    repo.git(&["rm", "--quiet", "--cached", "stats.py"]);
    repo.git(&["commit", "--quiet", "--message", "Delete a file that stays on disk"]);
    repo.shepherd(&["review"]).exits(0);
    status("work").exits(1).says("the commit lacks your stats.py");
    repo.git(&["reset", "--quiet", "HEAD~1"]);

    repo.remove("notes.txt").switch("main").shepherd(&["review"]).exits(0);
    status("work").exits(1).says("is not checked out");
}

#[test]
fn a_history_that_no_remote_has_does_not_pass_for_having_no_change() {
    let repo = TestRepo::with_files(&[("stats.py", BEFORE)]);
    repo.write("stats.py", AFTER).commit("Drop the guard");
    let status = || repo.shepherd(&["local", "status", "--commit", "HEAD"]);
    status().exits(1).says("no remote has main yet");
    repo.add_origin();
    status().exits(0);
}

#[test]
fn a_commit_that_the_remotes_default_branch_has_needs_no_review_whatever_is_checked_out() {
    let repo = TestRepo::with_files(&[("stats.py", BEFORE)]);
    repo.add_origin();
    repo.git(&["tag", "--annotate", "--message", "Release", "v1"]);
    repo.branch("work").write("stats.py", AFTER).commit("Drop the guard");
    repo.shepherd(&["local", "status", "--commit", "v1"]).exits(0);
    repo.shepherd(&["local", "status", "--commit", "work"]).exits(1).says("no review has run");
}

#[test]
fn the_pre_commit_hooks_pass_only_a_pushed_commit_that_was_reviewed() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "");
    repo.branch("other").commit("Drop the guard");
    repo.branch("pushed").write("notes.txt", "Why.\n").commit("Explain");
    let path =
        repo.path_with("shepherd", concat!("exec '", env!("CARGO_BIN_EXE_shepherd"), "' \"$@\""));
    let hooks: Vec<Value> =
        serde_saphyr::from_str(include_str!("../../../../.pre-commit-hooks.yaml")).unwrap();
    let run = |id: &str, commit: &str| {
        let entry = hooks.iter().find(|hook| hook["id"] == id).unwrap()["entry"].as_str().unwrap();
        let words = shlex::split(entry).unwrap();
        let mut command = repo.command(&words[0]);
        Ran::of(command.args(&words[1..]).env("PATH", &path).env("PRE_COMMIT_TO_REF", commit))
    };
    run("shepherd-status", "pushed").exits(1).says("no review has run");
    run("shepherd-review", "pushed").exits(0);
    run("shepherd-status", "pushed").exits(0);
    run("shepherd-review", "other").exits(1).says("is not checked out");
}
