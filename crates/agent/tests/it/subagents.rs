//! `task`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;
use shepherd_agent::{Approval, Event, Outcome, ToolSet, ToolStatus, Variant};
use shepherd_model::{Budget, Cancel, Limits};
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::wait_until;

use crate::fixture::{Fixture, assert_holds, bash, done, read, write};

fn task(kind: &str) -> Answer {
    Answer::call("task", json!({"prompt": "Look into it.", "kind": kind}))
}

#[test]
fn a_reading_subagent_has_its_own_context_and_only_reading_tools() {
    for kind in ["explore", "review"] {
        let fixture = Fixture::new(&[("AGENTS.md", "Use tabs.")]);
        let mut agent = fixture.agent_with(|setup| setup.tool_sets = vec![ToolSet::Net]);
        let overreach = read("README.md")
            .and_call("write_file", json!({"path": "x", "content": ""}))
            .and_call("task", json!({"prompt": "Nest."}));
        fixture.turn(
            &mut agent,
            "A private aside.",
            [task(kind), overreach, Answer::text("Found.")],
        );
        let [_, _, child, parent] = fixture.server.requests().try_into().unwrap();
        assert_eq!(child.tools, ["read_file", "glob", "grep"]);
        assert!(!child.contains("A private aside.") && child.contains("Use tabs."));
        assert_eq!(child.last_text().matches("not on offer").count(), 2);
        assert_eq!(parent.tool_results(), ["Found."]);
    }
}

#[test]
fn a_worker_asks_through_the_parents_gate_and_its_grant_is_shared() {
    let fixture = Fixture::new(&[]);
    let mut agent = fixture.attended(&[Approval::Always]);
    let steps =
        [task("worker"), write("src/a", "1"), Answer::text("Wrote it."), write("src/b", "2")];
    fixture.turn(&mut agent, "Go.", steps);
    assert_eq!(fixture.repo.read("src/a") + &fixture.repo.read("src/b"), "12");
    assert_eq!(fixture.user.requests().iter().map(|r| r.worker).collect::<Vec<_>>(), [true]);
}

#[test]
fn a_denial_stops_a_worker() {
    let fixture = Fixture::new(&[]);
    let mut agent = fixture.attended(&[Approval::Deny]);
    let two = write("a", "1").and_call("write_file", json!({"path": "b", "content": "2"}));
    fixture.turn(&mut agent, "Go.", [task("worker"), two, bash("touch a")]);
    assert_eq!(fixture.repo.git(&["status", "--porcelain"]), "");
    assert_holds(&fixture.server.last_request().last_text(), "write_file a was denied");
}

#[test]
fn a_worker_is_neither_offered_nor_run_headless_or_under_a_read_only_variant() {
    let fixture = Fixture::new(&[]);
    let mut planner = fixture.attended(&[]);
    planner.set_variant(Variant::Plan);
    for mut agent in [planner, fixture.agent()] {
        assert_holds(&fixture.step(&mut agent, task("worker"))[0].output, "not on offer");
        assert!(!fixture.server.last_request().json["tools"].to_string().contains("worker"));
    }
}

#[test]
fn a_reading_subagent_that_needs_approval_is_denied_and_recorded_without_a_prompt() {
    let fixture = Fixture::new(&[]);
    for mut agent in [fixture.agent(), fixture.attended(&[])] {
        fixture.turn(&mut agent, "Go.", [task("explore"), read("../home/diary"), done()]);
        let denied = |event: &Event| {
            matches!(event, Event::Subagent { event, .. }
                if matches!(&**event, Event::ToolEnd(end) if end.status == ToolStatus::Denied))
        };
        assert!(fixture.take_events().iter().any(denied));
    }
}

#[test]
fn explore_starts_on_the_cheap_model_and_climbs_if_that_is_down() {
    let fixture = Fixture::new(&[]);
    let cheap = fixture.model("cheap");
    let mut agent =
        fixture.agent_with(|setup| setup.explorer = Box::new(move |_| Some(cheap.clone())));
    let steps = [task("explore"), Answer::outage(), done(), task("review"), done()];
    fixture.turn(&mut agent, "Go.", steps);
    let models: Vec<_> = fixture.server.requests().into_iter().map(|r| r.model).collect();
    assert_eq!(models, ["main", "cheap", "main", "main", "main", "main"]);
}

#[test]
fn four_run_at_once_and_no_more() {
    let [started, ended, most] = [(); 3].map(|()| Arc::new(AtomicUsize::new(0)));
    let peak = Arc::clone(&most);
    let server = ModelServer::start(move |request| {
        if !request.offers("task") {
            let number = started.fetch_add(1, Ordering::SeqCst) + 1;
            peak.fetch_max(number - ended.load(Ordering::SeqCst), Ordering::SeqCst);
            wait_until(|| started.load(Ordering::SeqCst) >= 4);
            // Time for a fifth to arrive, if one were let through.
            thread::sleep(std::time::Duration::from_millis(100));
            ended.fetch_add(1, Ordering::SeqCst);
        }
        done()
    });
    let fixture = Fixture::with_server(&[], server);
    let six =
        (0..5).fold(task("explore"), |step, _| step.and_call("task", json!({"prompt": "Go."})));
    fixture.script([six]);
    assert!(matches!(fixture.agent().run("Go."), Outcome::Answered(_)));
    assert_eq!(fixture.server.last_request().tool_results(), ["Done."; 6]);
    assert_eq!(most.load(Ordering::SeqCst), 4);
}

#[test]
fn a_subagent_spends_its_parents_budget() {
    let budget = Budget::new(Limits { usd: Some(0.01), ..Limits::default() });
    let fixture = Fixture { budget, ..Fixture::new(&[]) };
    fixture.script([task("explore"), read("README.md").usage(1_000, 10_000)]);
    let mut agent = fixture.agent();
    assert_eq!(agent.run("Go."), Outcome::BudgetSpent);
    let spent: Vec<_> = agent.costs().by_model.iter().map(|c| (c.subagent, c.calls)).collect();
    assert_eq!(spent, [(false, 1), (true, 1)]);
}

#[test]
fn an_interrupt_reaches_a_subagent() {
    let fixture = Fixture::new(&[]);
    fixture.script([task("explore"), Answer::stall()]);
    let (mut agent, cancel) = (fixture.agent(), Cancel::new());
    thread::scope(|scope| {
        let turn = scope.spawn(|| agent.run_with("Go.", &cancel));
        wait_until(|| fixture.server.requests().len() == 2);
        cancel.cancel();
        assert_eq!(turn.join().unwrap(), Outcome::Interrupted);
    });
}
