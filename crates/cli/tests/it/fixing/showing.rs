//! What the user can get of a finding's test and patch, once a fixer has been at it.

use serde_json::json;
use shepherd_testkit::model::{ModelServer, Wire};

use super::{FIXED, run, server, server_where_triage};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BUG, buggy_change, tap_test, working, writing};

const PROTECTED: &str = "escalate: {paths: [stats.py]}\n";

fn proving_and_fixing() -> ModelServer {
    server("high", |role, request| match role {
        "verifier" => {
            // Stands for a call: comments do not sway it, and a crash does.
            let call = "sed '/^r/,$d; /^ *#/d' stats.py | grep -q max.len";
            let test = tap_test(&format!("{call} && ! grep -q raise stats.py"), "wrong");
            let write = json!({"path": "tests/test_empty.sh", "content": test});
            let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG,
                "repro_command": "sh tests/test_empty.sh"});
            Some(working(request, &[("write_file", write)], verdict))
        }
        "triage" => Some(writing(request, &[("stats.py", FIXED)])),
        _ => None,
    })
}

#[test]
fn the_test_can_be_had_after_it_has_landed_and_after_it_was_rewritten() {
    let server = proving_and_fixing();
    let repo = buggy_change(&server, "");
    let finding = &run(&repo, 0)["findings"][0];
    assert!(finding["test"].as_str().unwrap().contains("+echo 1..1"), "{finding:#}");
    let show = || repo.shepherd(&["show", finding["id"].as_str().unwrap()]).says("+echo 1..1");
    show()
        .says("it is in your files")
        .says("fixed by local/r1\n      Return 0 for no input\n  accepted by local/r2\n");
    repo.write("tests/test_empty.sh", "true\n");
    show().says("no longer fits");
}

#[test]
fn a_finding_is_proved_by_a_held_patch_and_blocks_until_it_is_applied() {
    let server = proving_and_fixing();
    let repo = buggy_change(&server, PROTECTED);
    let report = run(&repo, 1);
    let proofs = ["findings", "fixes"].map(|list| column(&report, list, "proof"));
    assert_eq!(proofs, [json!(["proved"]), json!(["proved"])]);
    let id = report["findings"][0]["id"].as_str().unwrap();
    repo.shepherd(&["apply", id]).exits(0);
    assert_eq!(column(&run(&repo, 0), "findings", "proof"), json!(["proved"]));
    repo.shepherd(&["show", id]).says("fixed by local/r1").says("accepted by you");
}

#[test]
fn each_branch_keeps_its_own_held_patch_for_one_finding() {
    let first = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&first, PROTECTED);
    repo.commit("Drop the guard");
    let id = run(&repo, 1)["findings"][0]["id"].as_str().unwrap().to_owned();

    let other_fix = FIXED.replace("sum(xs)", "sum(xs, 0)");
    let written = other_fix.clone();
    let second = server_where_triage(move |request| writing(request, &[("stats.py", &written)]));
    repo.use_server(&second, Wire::Chat);
    repo.branch("other").write("stats.py", AFTER.replace("sum(xs)", "sum(xs, 0)")).commit("Start");
    assert_eq!(column(&run(&repo, 1), "fixes", "id"), json!([id]));

    repo.switch("work").git(&["branch", "--move", "renamed"]);
    for (branch, fixed) in [("renamed", FIXED), ("other", &other_fix), ("renamed", FIXED)] {
        repo.switch(branch).shepherd(&["apply", &id]).exits(0);
        assert_eq!(repo.read("stats.py"), fixed, "{branch}");
        repo.shepherd(&["undo"]).exits(0);
    }
}
