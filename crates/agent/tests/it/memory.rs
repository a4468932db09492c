//! Notes and sessions.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use shepherd_agent::{Agent, Project, StoreError, ToolStatus};
use shepherd_testkit::model::Answer;

use crate::fixture::{Fixture, assert_holds, read, write};

fn resumed(fixture: &Fixture) -> Agent {
    let mut agent = fixture.agent();
    agent.resume(agent.sessions().unwrap().latest().unwrap());
    agent
}

fn only_session_file(fixture: &Fixture) -> PathBuf {
    let first = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    first(first(fixture.repo.outside("state").join("sessions")))
}

#[test]
fn notes_belong_to_the_repository_across_its_worktrees() {
    let fixture = Fixture::new(&[]);
    let step = Answer::call("remember", json!({"text": "Tests need a socket."}))
        .and_call("remember", json!({"text": "Lint with make."}));
    fixture.step(&mut fixture.agent(), step);
    let agent_in = |root: &std::path::Path| {
        let project = Project::around(root, &fixture.repo.home()).unwrap();
        fixture.agent_with(|setup| setup.project = project)
    };
    let mut elsewhere = agent_in(&fixture.repo.home());
    assert_eq!(fixture.call(&mut elsewhere, "recall", json!({})).output, "No notes.");

    let worktree = fixture.repo.add_worktree("other");
    let mut agent = agent_in(worktree.root());
    let found = fixture.call(&mut agent, "recall", json!({"query": "LINT"}));
    assert_eq!(found.output, "[2] Lint with make.");
    assert_holds(&fixture.server.last_request().system, "[1] Tests need a socket.");
    fixture.call(&mut agent, "forget", json!({"id": 1}));
    assert_eq!(fixture.call(&mut agent, "forget", json!({"id": 1})).status, ToolStatus::Failed);
    assert_eq!(fixture.call(&mut fixture.agent(), "recall", json!({})).output, found.output);
}

#[test]
fn notes_saved_at_once_are_all_kept() {
    let fixture = Fixture::new(&[]);
    let notes = fixture.agent().notes().unwrap().clone();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let notes = &notes;
            scope.spawn(move || notes.add(&format!("fact {number}")).unwrap());
        }
    });
    assert!(notes.list().unwrap().iter().map(|note| note.id).eq(1..=8));
}

#[test]
fn a_session_cut_off_at_any_point_resumes_as_a_valid_conversation() {
    let fixture = Fixture::new(&[]);
    let step = read("README.md").reasoning("Look.").and_call("glob", json!({"pattern": "*"}));
    fixture.turn(&mut fixture.agent(), "First.", [step]);
    let (file, first) = (only_session_file(&fixture), fixture.server.requests().remove(0));
    let whole = fs::read_to_string(&file).unwrap();
    let ends = whole.match_indices('\n').map(|(at, _)| at + 1);
    // From the line that holds the user's message: after each line, and in the middle of the next.
    for cut in ends.skip(4).flat_map(|end| [end, whole.len().min(end + 9)]) {
        fs::write(&file, &whole[..cut]).unwrap();
        fixture.turn(&mut resumed(&fixture), "Second.", []);
        fixture.turn(&mut resumed(&fixture), "Third.", []);
        let last = fixture.server.last_request();
        assert!(last.system == first.system && last.contains("First.") && last.contains("Second."));
    }
}

#[test]
fn a_damaged_or_newer_session_is_named_and_left_alone() {
    let fixture = Fixture::new(&[]);
    fixture.turn(&mut fixture.agent(), "Go.", []);
    let file = only_session_file(&fixture);
    let whole = fs::read_to_string(&file).unwrap();
    let open = |text: String| {
        fs::write(&file, &text).unwrap();
        let error = fixture.agent().sessions().unwrap().latest().err().unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
        error
    };
    assert!(matches!(open(format!("{whole}oops\n")), StoreError::Damaged { .. }));
    assert!(matches!(open(whole.replacen(":1}", ":2}", 1)), StoreError::OtherVersion { .. }));
}

#[test]
fn continuing_a_session_that_is_open_elsewhere_makes_a_copy() {
    let fixture = Fixture::new(&[]);
    let mut first = fixture.agent();
    fixture.turn(&mut first, "Shared start.", []);
    let mut second = resumed(&fixture);
    assert_ne!(first.session_id(), second.session_id());
    fixture.turn(&mut first, "Only mine.", []);
    fixture.turn(&mut second, "Only theirs.", []);
    let ids = [first, second].map(|agent| agent.session_id().unwrap());
    for (id, other) in ids.iter().zip(["Only theirs.", "Only mine."]) {
        let mut agent = fixture.agent();
        agent.resume(agent.sessions().unwrap().open(id).unwrap());
        fixture.turn(&mut agent, "Go on.", []);
        let request = fixture.server.last_request();
        assert!(request.contains("Shared start.") && request.contains("Only"));
        assert!(!request.contains(other));
    }
}

#[test]
fn a_resumed_session_still_knows_what_it_had_read() {
    let fixture = Fixture::new(&[("a", "one\n")]);
    fixture.step(&mut fixture.agent(), read("a"));
    fixture.repo.write("a", "the user's own\n");
    assert_holds(
        &fixture.step(&mut resumed(&fixture), write("a", "two\n"))[0].output,
        "has changed",
    );
}

#[test]
fn a_turn_goes_on_when_its_session_cannot_be_saved_and_says_so() {
    let fixture = Fixture::new(&[]);
    fs::write(fixture.repo.outside("state"), "not a folder").unwrap();
    fixture.turn(&mut fixture.agent(), "Go.", []);
    assert_holds(&format!("{:?}", fixture.events()), "no longer being saved");
}

#[test]
fn a_note_that_the_user_adds_is_stored_with_its_secrets_masked() {
    let fixture = Fixture::new(&[]);
    let agent = fixture.agent();
    agent.notes().unwrap().add(&format!("the key is {}", crate::fixture::KNOWN_SECRET)).unwrap();
    assert!(shepherd_secrets::contains_mask(&agent.notes().unwrap().list().unwrap()[0].text));
}
