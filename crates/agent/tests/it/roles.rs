//! The agent as a runner of the review engine.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use shepherd_agent::{Agent, Input, Outcome, Role, Submit, ToolStatus, Variant, Workspace};
use shepherd_exec::Tier;
use shepherd_repo::{Base, Repository};
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{Fixture, KNOWN_SECRET, assert_holds};

fn role(variant: Variant) -> Role {
    let submit = Submit {
        description: "Give the verdict.".to_owned(),
        schema: json!({"type": "object", "properties": {"verdict": {"type": "string"}}}),
        accept: Box::new(|value| value.get("verdict").map(drop).ok_or("Give a verdict.".into())),
    };
    let system = "You review.".to_owned();
    Role { system, variant, thinking: None, max_steps: None, rules: Default::default(), submit }
}

fn uncommitted_change(fixture: &Fixture) -> Workspace {
    let repository =
        Repository::discover(fixture.repo.root(), &fixture.repo.environment()).unwrap();
    let change = repository.capture(Base::Revision("HEAD")).unwrap();
    Workspace::change(repository, Arc::new(change), Arc::default())
}

fn reviewer(fixture: &Fixture) -> Agent {
    Agent::for_role(role(Variant::Review), uncommitted_change(fixture), fixture.services())
}

fn submit() -> Answer {
    Answer::call("submit", json!({"verdict": "fine"}))
}

#[test]
fn a_reviewer_reads_the_snapshot_and_never_the_disk() {
    let fixture = Fixture::new(&[("src/a.rs", "let a = 1;\n")]);
    fixture
        .repo
        .write("src/a.rs", "let a = 2;\n")
        .write(".env", "DB=hunter22\n")
        .symlink("link", ".env");
    let mut agent = reviewer(&fixture);
    fixture
        .repo
        .write("src/a.rs", "let a = 3;\n")
        .write("src/later.rs", "let a = 3;\n")
        .commit("Later");

    let step = Answer::call("read_file", json!({"path": "src/a.rs"}))
        .and_call("grep", json!({"pattern": "let a|DB"}))
        .and_call("glob", json!({"pattern": "*.rs"}))
        .and_call("list_dir", json!({"path": "src"}))
        .and_call("git_diff", json!({}))
        .and_call("git_status", json!({}))
        .and_call("git_log", json!({}))
        .and_call("read_many_files", json!({"paths": ["src/a.rs", ".env", "link"]}))
        .and_call("read_file", json!({"path": fixture.repo.root().join("src/a.rs")}));
    let ends = fixture.step(&mut agent, step);
    assert_eq!(ends[0].output, "1\tlet a = 2;\n");
    assert_holds(&ends[1].output, "src/a.rs:1:let a = 2;");
    assert_eq!([&ends[2].output, &ends[3].output], ["src/a.rs", "a.rs"]);
    assert_holds(&ends[4].output, "-let a = 1;\n+let a = 2;");
    assert_holds(&ends[5].output, "M src/a.rs (+1 -1)");
    assert_eq!(ends[6].summary, "1 commit");
    assert_eq!(ends[8].status, ToolStatus::Denied);
    let sent = fixture.server.last_request().text();
    assert!(!sent.contains("a = 3") && !sent.contains("hunter22"), "{sent}");
}

#[test]
fn a_role_holds_only_its_own_tools_and_saves_nothing() {
    let fixture = Fixture::new(&[]);
    fixture.script([submit()]);
    let mut agent =
        Agent::for_role(role(Variant::Deep), uncommitted_change(&fixture), fixture.services());
    assert_eq!(agent.run("Review."), Outcome::Submitted(json!({"verdict": "fine"})));
    let request = fixture.server.last_request();
    assert_eq!(request.system, "You review.");
    assert_eq!(
        request.tools.join(" "),
        "read_file glob grep references read_many_files list_dir git_status git_diff git_log git_show git_blame submit"
    );
    assert_eq!(agent.session_id(), None);
}

#[test]
fn reviewers_share_a_masked_prefix_that_ends_in_a_cache_breakpoint() {
    let fixture = Fixture {
        wire: Wire::Messages,
        ..Fixture::with_server(&[], ModelServer::always(submit()))
    };
    for lens in ["security", "tests"] {
        let input = Input::parts(format!("+key = {KNOWN_SECRET}"), lens.to_owned());
        assert!(matches!(reviewer(&fixture).run(input), Outcome::Submitted(_)));
    }
    let requests = fixture.server.requests();
    let [first, second] = [0, 1].map(|index| {
        let json = &requests[index].json;
        [&json["tools"], &json["system"], &json["messages"][0]["content"][0]]
    });
    assert_eq!(first, second);
    assert_eq!(first[2]["cache_control"]["type"], "ephemeral");
    assert!(!requests[0].contains(KNOWN_SECRET));
}

#[test]
fn a_rejected_submission_goes_back_to_the_model() {
    let fixture = Fixture::new(&[]);
    fixture.script([
        Answer::call("submit", json!({})),
        submit().and_call("glob", json!({"pattern": "*"})),
    ]);
    assert!(matches!(reviewer(&fixture).run("Review."), Outcome::Submitted(_)));
    assert_holds(&fixture.server.last_request().last_text(), "Give a verdict.");
    assert_eq!(fixture.tool_ends()[2].status, ToolStatus::Interrupted);
}

#[test]
fn after_prose_it_can_be_asked_again_with_a_schema_and_no_tools() {
    let fixture = Fixture::new(&[]);
    fixture.script([
        Answer::call("glob", json!({"pattern": "*"})),
        Answer::text("Looks fine."),
        Answer::text("{}"),
    ]);
    let mut agent = reviewer(&fixture);
    assert_eq!(agent.run("Review."), Outcome::Answered("Looks fine.".to_owned()));
    let schema = role(Variant::Review).submit.schema;
    assert_eq!(agent.answer_in_json("As JSON.", schema), Outcome::Answered("{}".to_owned()));
    let request = fixture.server.last_request();
    assert!(
        request.tools.is_empty()
            && request.response_schema.is_some()
            && request.contains("Looks fine.")
    );
}

#[test]
fn a_role_is_warned_before_its_last_step() {
    let fixture = Fixture::with_server(
        &[],
        ModelServer::always(Answer::call("glob", json!({"pattern": "*"}))),
    );
    let capped = Role { max_steps: Some(3), ..role(Variant::Review) };
    let mut agent = Agent::for_role(capped, uncommitted_change(&fixture), fixture.services());
    assert_eq!(agent.run("Review."), Outcome::StepCap);
    let warned: Vec<_> =
        fixture.server.requests().iter().map(|r| r.contains("Call submit now")).collect();
    assert_eq!(warned, [false, false, true]);
}

#[test]
fn a_first_message_that_does_not_fit_is_an_overflow_and_is_never_cut() {
    let fixture = Fixture { context: 8_000, ..Fixture::new(&[]) };
    assert_eq!(reviewer(&fixture).run("+ a changed line\n".repeat(5_000)), Outcome::Overflow);
    assert!(fixture.server.requests().is_empty());

    fixture.script([Answer::overflow(4_000)]);
    assert_eq!(reviewer(&fixture).run("+ a changed line\n".repeat(700)), Outcome::Overflow);
}

#[test]
fn compaction_keeps_a_roles_first_message_whole() {
    let server = ModelServer::start(|request| match request.tools.len() {
        0 => Answer::text("Read the file many times."),
        _ if request.contains("Read the file many times.") => submit(),
        _ => Answer::text("thinking aloud ".repeat(150))
            .and_call("read_file", json!({"path": "big"}))
            .usage(0, 0),
    });
    let fixture = Fixture {
        context: 10_000,
        ..Fixture::with_server(&[("big", &"a line\n".repeat(300))], server)
    };
    let diff = "+ a changed line\n".repeat(500);
    assert!(matches!(reviewer(&fixture).run(diff.as_str()), Outcome::Submitted(_)));
    for request in fixture.server.requests().iter().filter(|request| !request.tools.is_empty()) {
        assert!(request.turns[0].text.starts_with(&diff));
    }
}

#[test]
fn a_fixer_may_write_its_tree_but_guards_and_deny_rules_hold() {
    let fixture = Fixture::new(&[]);
    let tree = fixture.repo.outside("scratch");
    fs::create_dir(&tree).unwrap();
    let rules = json!({"edit": {"*": "ask", "*.lock": "deny", "/*": "allow"}});
    let fixer = Role { rules: serde_json::from_value(rules).unwrap(), ..role(Variant::Default) };
    let mut agent =
        Agent::for_role(fixer, Workspace::scratch(&tree, None).unwrap(), fixture.services());
    let mut write =
        |path| fixture.call(&mut agent, "write_file", json!({"path": path, "content": "x"})).status;
    assert_eq!(write("src/a.rs"), ToolStatus::Ok);
    for path in ["Cargo.lock", ".env", ".git/config", "../escaped"] {
        assert_eq!(write(path), ToolStatus::Denied, "{path}");
    }
    assert_eq!(fs::read_to_string(tree.join("src/a.rs")).unwrap(), "x");
    assert!(!fixture.server.last_request().offers("git_diff"));
}

#[test]
fn with_no_sandbox_a_fixer_gets_no_shell() {
    let fixture = Fixture::new(&[]);
    let mut shell = fixture.shell(fixture.repo.root());
    shell.sandbox = Arc::new(fixture.sandbox().capped_at(Tier::None));
    let workspace = Workspace::scratch(fixture.repo.root(), Some(shell)).unwrap();
    let mut agent = Agent::for_role(role(Variant::Default), workspace, fixture.services());
    assert_holds(
        &fixture.call(&mut agent, "bash", json!({"command": "touch x"})).output,
        "not on offer",
    );
    assert!(!fixture.repo.root().join("x").exists());
}
