//! Long work in a small context. The server rejects any call that has lost its result.

use serde_json::json;
use shepherd_agent::{CompactionStage, Event, Outcome};
use shepherd_model::Cancel;
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};

use crate::fixture::{Fixture, assert_holds, done, read};

const CONTEXT: u64 = 12_000;

/// Plays `step` twenty times, writes summaries when asked, and reports no token counts.
fn long_work(wire: Wire, files: &[(&str, &str)], step: Answer) -> Fixture {
    let steps = std::sync::Mutex::new(0..20);
    let server = ModelServer::start(move |request| {
        let answer = match request.tools.len() {
            0 => Answer::text("The story so far."),
            _ => steps.lock().unwrap().next().map_or_else(done, |_| step.clone()),
        };
        answer.usage(0, 0)
    });
    Fixture { wire, context: CONTEXT, ..Fixture::with_server(files, server) }
}

fn stages(fixture: &Fixture) -> Vec<CompactionStage> {
    let stage = |event| if let Event::Compacted { stage, .. } = event { Some(stage) } else { None };
    let mut stages: Vec<_> = fixture.events().into_iter().filter_map(stage).collect();
    stages.dedup();
    stages
}

fn fits(request: &ModelRequest) -> bool {
    shepherd_model::estimate_tokens(&request.text()) < CONTEXT
}

fn words() -> String {
    "some words at length\n".repeat(150)
}

#[test]
fn reasoning_goes_first_then_old_output_and_only_then_a_summary() {
    for wire in Wire::ALL {
        for (step, expected) in [
            (read("README.md").reasoning(words()), CompactionStage::Reasoning),
            (read("long"), CompactionStage::ToolOutput),
            (Answer::text(words()).and_call("list_dir", json!({})), CompactionStage::Summary),
        ] {
            let fixture = long_work(wire, &[("long", &words())], step);
            assert!(matches!(fixture.agent().run("Mend the gate."), Outcome::Answered(_)));
            assert_eq!(stages(&fixture), [expected], "{wire:?}");
            assert!(fixture.server.requests().iter().all(fits));
            let last = fixture.server.last_request();
            assert!(last.contains("Mend the gate.") && !last.last_text().contains("was dropped"));
        }
    }
}

#[test]
fn instructions_the_task_list_and_notes_outlive_a_summary_and_so_does_the_session() {
    let step = Answer::text(words()).and_call("list_dir", json!({}));
    let fixture = long_work(Wire::Chat, &[("AGENTS.md", "Use tabs.")], step);
    let todos = json!({"todos": [{"content": "Oil the hinge", "status": "in_progress"}]});
    let note = json!({"text": "Tests need a socket."});
    fixture.script([Answer::call("todo_write", todos).and_call("remember", note)]);
    let mut agent = fixture.agent();
    assert!(matches!(agent.run("Go."), Outcome::Answered(_)));
    let before = fixture.server.last_request();
    for kept in ["The story so far.", "Use tabs.", "(in_progress) Oil the hinge", "need a socket"] {
        assert_holds(&before.text(), kept);
    }
    drop(agent);

    let mut resumed = fixture.agent();
    resumed.resume(resumed.sessions().unwrap().latest().unwrap());
    assert!(matches!(resumed.run("Which indent?"), Outcome::Answered(_)));
    assert!(fixture.server.last_request().extends(&before));
}

#[test]
fn an_overflow_error_compacts_and_retries() {
    let fixture = Fixture::new(&[("long", &words().repeat(5))]);
    let counted = |answer: Answer| answer.usage(0, 0);
    let steps = [read("long"), read("long"), read("long")].map(counted);
    fixture.turn(&mut fixture.agent(), "Go.", steps.into_iter().chain([Answer::overflow(CONTEXT)]));
    assert_eq!(stages(&fixture), [CompactionStage::ToolOutput]);
    assert!(fits(&fixture.server.last_request()));
}

#[test]
fn the_providers_own_count_starts_a_compaction() {
    let fixture = Fixture { context: 100_000, ..Fixture::new(&[]) };
    let steps =
        [read("README.md").reasoning(words().repeat(20)).usage(90_000, 10), read("README.md")];
    fixture.script(steps);
    fixture.script([done(), done()]);
    assert!(matches!(fixture.agent().run("Go."), Outcome::Answered(_)));
    assert!(!stages(&fixture).is_empty());
}

#[test]
fn a_summary_that_fails_loses_nothing() {
    let fixture = Fixture::new(&[]);
    let mut agent = fixture.agent();
    fixture.turn(&mut agent, "Go.", [read("README.md")]);
    let before = fixture.server.last_request();
    fixture.script([Answer::outage()]);
    assert!(matches!(agent.compact(&Cancel::new()), Err(Outcome::Failed(_))));
    fixture.turn(&mut agent, "Go on.", []);
    assert!(fixture.server.last_request().extends(&before));
}

#[test]
fn an_input_that_does_not_fit_leaves_the_session_usable() {
    let fixture = Fixture { context: CONTEXT, ..Fixture::new(&[]) };
    let mut agent = fixture.agent();
    fixture.turn(&mut agent, "Hello.", []);
    assert_eq!(agent.run(words().repeat(100)), Outcome::Overflow);
    fixture.turn(&mut agent, "Something short.", []);
    let before = fixture.server.last_request();
    assert!(before.contains("Hello."));
    drop(agent);

    let mut resumed = fixture.agent();
    resumed.resume(resumed.sessions().unwrap().latest().unwrap());
    fixture.turn(&mut resumed, "More.", []);
    assert!(fixture.server.last_request().extends(&before));
}
