//! Variants, the system prompt, and what one request has to do with the next.

use serde_json::json;
use shepherd_agent::{Outcome, Project, Tool, ToolSet, Variant};
use shepherd_model::Thinking;
use shepherd_testkit::model::{Answer, ModelServer, Wire};

use crate::fixture::{Fixture, assert_holds, bash, done, read, write};

#[test]
fn each_variant_stops_at_its_step_cap() {
    for (variant, steps) in Variant::ALL.into_iter().zip([50, 12, 80, 50, 50]) {
        let fixture = Fixture::with_server(&[], ModelServer::always(read("README.md")));
        let mut agent = fixture.agent_with(|setup| setup.variant = variant);
        assert_eq!(agent.run("Go."), Outcome::StepCap);
        assert_eq!(fixture.server.requests().len(), steps, "{variant}");
    }
}

#[test]
fn a_level_overrides_a_copy_of_the_preset() {
    let fixture = Fixture::new(&[]);
    let low = (Variant::Deep, Some(Thinking::Low));
    let mut agent = fixture.agent_with(|setup| (setup.variant, setup.thinking) = low);
    assert_eq!((agent.thinking(), agent.max_steps()), (Thinking::Low, 80));
    agent.set_variant(Variant::Deep);
    assert_eq!(agent.thinking(), Thinking::Max);
}

#[test]
fn a_read_only_variant_cannot_write_even_under_yolo() {
    let fixture = Fixture::new(&[]);
    for variant in [Variant::Plan, Variant::Review] {
        let sets = ToolSet::ALL.into();
        let mut agent =
            fixture.agent_with(|setup| (setup.variant, setup.tool_sets) = (variant, sets));
        fixture.turn(&mut agent, "Go.", [write("a", "1"), bash("touch b")]);
        let request = fixture.server.last_request();
        assert!(request.tool_results().iter().all(|result| result.contains("not on offer")));
        assert_eq!(
            request.tools,
            agent.tools().iter().copied().map(Tool::name).collect::<Vec<_>>()
        );
        assert!(request.offers("web_fetch") && request.offers("git_blame"));
    }
    assert_eq!(fixture.repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn requests_only_append_whatever_changes_on_disk() {
    for wire in Wire::ALL {
        let fixture = Fixture { wire, ..Fixture::new(&[("AGENTS.md", "Use tabs.")]) };
        let mut agent = fixture.agent();
        let todos = json!({"todos": [{"content": "Mend it", "status": "pending"}]});
        let steps = [
            write("AGENTS.md", "Use spaces.").reasoning("First."),
            Answer::call("remember", json!({"text": "A fact."})).and_call("todo_write", todos),
        ];
        fixture.turn(&mut agent, "One.", steps);
        fixture.turn(&mut agent, "Two.", [read("AGENTS.md")]);
        let requests = fixture.server.requests();
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{wire:?}");
        assert!(fixture.server.last_request().has_reasoning());
    }
}

#[test]
fn signed_reasoning_leaves_the_wire_on_a_switch_and_stays_in_the_history() {
    for wire in Wire::ALL {
        let fixture = Fixture { wire, ..Fixture::new(&[]) };
        let mut agent = fixture.agent();
        fixture.turn(&mut agent, "Go.", [read("README.md").reasoning("Look.")]);
        for (variant, model, signed) in [
            (Variant::Plan, "main", false),
            (Variant::Default, "other", false),
            (Variant::Default, "main", true),
        ] {
            agent.set_variant(variant);
            agent.set_model(fixture.model(model));
            fixture.turn(&mut agent, "Go on.", []);
            assert_eq!(fixture.server.last_request().has_reasoning(), signed, "{wire:?} {variant}");
        }
    }
}

#[test]
fn instruction_files_are_read_from_the_root_down_to_the_working_folder() {
    let fixture = Fixture::new(&[
        ("AGENTS.md", "\u{feff}Root rule.\r\n"),
        ("CLAUDE.md", "Root rule.\n"),
        ("a/CLAUDE.md", "Middle rule."),
        ("a/b/AGENTS.md", "Near rule."),
        ("a/c/AGENTS.md", "Sibling rule."),
    ]);
    std::fs::write(fixture.repo.outside("AGENTS.md"), "Outside rule.").unwrap();
    fixture.repo.symlink("a/b/CLAUDE.md", fixture.repo.outside("AGENTS.md"));
    let project = Project::around(&fixture.repo.root().join("a/b"), &fixture.repo.home()).unwrap();
    fixture.turn(&mut fixture.agent_with(|setup| setup.project = project), "Go.", []);
    let system = fixture.server.last_request().system;
    assert_holds(&system, "The working folder is a/b/ in the workspace.");
    let rules: Vec<_> = system.lines().filter(|line| line.ends_with(" rule.")).collect();
    assert_eq!(rules, ["Root rule.", "Middle rule.", "Near rule."]);
}

#[test]
fn a_reply_cut_off_at_the_output_limit_runs_no_call_and_is_continued() {
    let fixture = Fixture::new(&[]);
    fixture.script([write("a", "half").truncated(), Answer::text("One, ").truncated(), done()]);
    assert_eq!(fixture.agent().run("Go."), Outcome::Answered("One, Done.".to_owned()));
    assert!(!fixture.repo.root().join("a").exists());
}

#[test]
fn an_empty_reply_is_asked_for_again() {
    let fixture = Fixture::new(&[]);
    fixture.turn(&mut fixture.agent(), "Go.", [Answer::text("")]);
    assert_holds(&fixture.server.last_request().last_text(), "Your reply was empty");
}

#[test]
fn a_call_that_only_repeats_the_last_one_runs_and_the_model_is_told() {
    let fixture = Fixture::new(&[("a", "one")]);
    let steps = [read("a"), read("a"), read("a"), write("a", "two"), read("a")];
    fixture.turn(&mut fixture.agent(), "Go.", steps);
    let request = fixture.server.last_request();
    let told = request.tool_results().into_iter().map(|result| result.contains("this same call"));
    assert!(told.eq([false, true, true, false, false]));
    assert_holds(request.tool_results()[2], "1\tone");
}
