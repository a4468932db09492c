//! The gate, as the user and the model meet it.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use shepherd_agent::{Approval, ApprovalRequest, Question, Subject, ToolStatus, User};
use shepherd_model::Cancel;

use crate::fixture::{Bench, assert_holds, bash, read, write};

#[test]
fn the_user_sees_the_diff_and_a_denial_is_reported_as_their_decision() {
    let bench = Bench::new(&[("a", "one\n")]);
    let mut agent = bench.attended(&[Approval::Deny]);
    bench.step(&mut agent, read("a"));
    let end = bench.step(&mut agent, write("a", "two\n")).remove(0);
    assert_holds(&end.output, "This is the user's decision. Report it, and do not try");
    assert_eq!(bench.repo.read("a"), "one\n");
    let Subject::Edit(diffs) = &bench.user.requests()[0].subject else { panic!() };
    assert_holds(&diffs[0].unified, "-one\n+two");
}

#[test]
fn always_covers_a_narrow_pattern_until_the_session_ends() {
    let bench = Bench::new(&[]);
    let mut agent = bench.attended(&[Approval::Always, Approval::Deny, Approval::Deny]);
    let steps = [
        read("README.md"),
        bash("git status"),
        bash("git status -s"),
        bash("git status && touch x"),
    ];
    bench.turn(&mut agent, "Go.", steps);
    agent.clear();
    bench.step(&mut agent, bash("git status"));
    let offered: Vec<_> = bench.user.requests().into_iter().flat_map(|r| r.always).collect();
    assert_eq!(offered, ["git status *", "touch x", "git status *"]);
    assert!(!bench.repo.root().join("x").exists());
}

#[test]
fn a_guard_refuses_without_asking() {
    let bench = Bench::new(&[]);
    let step = write(".env", "A=1").and_call("bash", json!({"command": "git push --force"}));
    for mut agent in [bench.attended(&[]), bench.agent()] {
        let ends = bench.step(&mut agent, step.clone());
        assert!(ends.iter().all(|end| end.status == ToolStatus::Denied));
        assert_holds(&ends[1].output, "a forced push");
    }
}

/// Saves the file in an editor while the prompt is up, and then approves.
struct BusyUser(PathBuf);

impl User for BusyUser {
    fn approve(&self, _: &ApprovalRequest, _: &Cancel) -> Approval {
        std::fs::write(&self.0, "the user's own\n").unwrap();
        Approval::Once
    }

    fn ask(&self, _: &Question, _: &Cancel) -> Option<String> {
        None
    }
}

#[test]
fn what_the_user_saves_while_the_prompt_is_up_is_not_overwritten() {
    let bench = Bench::new(&[("a", "one\n")]);
    let user: Arc<dyn User> = Arc::new(BusyUser(bench.repo.root().join("a")));
    let mut agent = bench.agent_with(|setup| (setup.yolo, setup.user) = (false, Some(user)));
    bench.step(&mut agent, read("a"));
    assert_holds(&bench.step(&mut agent, write("a", "two\n"))[0].output, "read it again");
    assert_eq!(bench.repo.read("a"), "the user's own\n");
}

#[test]
fn ask_reaches_the_user_and_is_refused_when_there_is_none() {
    let bench = Bench::new(&[]);
    let question = json!({"question": "Which?", "options": ["red", "blue"]});
    let answer = bench.call(&mut bench.attended(&[]), "ask", question.clone());
    assert_eq!(answer.output, "The user answered: blue");
    assert_holds(&bench.server.last_request().system, "ask rather than guess");
    assert_holds(&bench.call(&mut bench.agent(), "ask", question).output, "not on offer");
    assert_holds(&bench.server.last_request().system, "Nobody can answer");
}
