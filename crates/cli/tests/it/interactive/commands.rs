//! The slash commands that act on the session.

use super::*;

fn numbering() -> ModelServer {
    ModelServer::start(|request| Answer::text(format!("Reply {}.", request.step() + 1)))
}

#[test]
fn switching_the_agent_changes_the_tools_and_prompt_but_not_the_history() {
    let server = numbering();
    let repo = project(&server);
    let mut screen = open(&repo, &[]);
    screen
        .ask("first", "Reply 1.")
        .ask("/tools", "edit-plus")
        .shows("core       read_file, write_file");
    screen.enter("/agent").shows("❯ default (current)").ask("pla", "plan · think high");
    screen.ask("/tools", "on offer to plan").ask("second", "Reply 2.");

    let [before, after] = &server.requests()[..] else { panic!() };
    assert!(before.offers("bash") && !after.offers("bash") && before.system != after.system);
    assert_eq!(
        after.turns.iter().map(|turn| &turn.text).collect::<Vec<_>>(),
        ["first", "Reply 1.", "second"]
    );
    let text = screen.text();
    let listed = &text[text.find("on offer to plan").unwrap()..];
    assert!(after.tools.iter().all(|tool| listed.contains(tool)) && !listed.contains("write_file"));
    screen.ask("/agent turbo", "Available: default, quick, deep, plan, review");
}

#[test]
fn a_variant_brings_its_own_thinking_back() {
    let server = numbering();
    let repo = project(&server);
    let models = json!({"r0": {"thinking": ["none", "low", "medium", "high", "max"]}});
    let config = json!({"model": "local/r0", "providers": {"local": {"baseUrl": server.url(), "models": models}}});
    repo.write_user_file("config.json", config.to_string());
    let mut screen = open(&repo, &["--agent", "deep", "--think", "low"]);
    screen.shows("deep · think low").ask("a", "Reply 1.");
    screen.ask("/agent deep", "deep · think max").ask("b", "Reply 2.");
    screen
        .enter("/think")
        .shows("❯ max (current)")
        .press(UP)
        .ask("", "deep · think high")
        .ask("c", "Reply 3.");
    screen.ask("/think off", "deep · think off").ask("d", "Reply 4.");
    let efforts: Vec<_> =
        server.requests().iter().map(|request| request.json["reasoning_effort"].clone()).collect();
    assert_eq!(efforts, ["low", "max", "high", "none"]);
}

#[test]
fn the_model_can_change_provider_and_cost_is_kept_by_model() {
    let first = ModelServer::queue([
        Answer::call("task", json!({"kind": "review", "prompt": "look"})).usage(1_000, 0),
        Answer::text("Fine.").usage(500, 0),
        Answer::text("From one.").reasoning("Hm.").usage(3_000, 2_000).cached(1_000),
    ]);
    let second = ModelServer::always(Answer::text("From two.").usage(10_000, 100));
    let repo = project(&first);
    let provider = |server: &ModelServer, api: &str, name: &str| json!({"api": api, "baseUrl": server.url(), "models": {name: {"context": 100_000, "price": {"input": 100, "output": 100}}}});
    let providers = json!({"one": provider(&first, "responses", "a"), "two": provider(&second, "messages", "b")});
    repo.write_user_file(
        "config.json",
        json!({"model": "one/a", "providers": providers}).to_string(),
    );
    let mut screen = open(&repo, &[]);
    screen.ask("hello", "From one.").ask("/model nowhere/x", "nowhere").shows("· one/a ·");
    screen
        .enter("/model")
        .shows("❯ one/a (current)")
        .ask("two", "· two/b ·")
        .ask("again", "From two.");
    assert!(second.last_request().contains("From one.") && !second.last_request().has_reasoning());

    screen.ask("/cost", "Total: $1.66 in 4 calls").shows("one/a: $0.60 in 2 calls");
    screen
        .shows("4.0k in (1.0k cached, 25%) · 2.0k out")
        .shows("one/a (subagents): $0.0500 in 1 call");
    screen.shows("two/b: $1.01 in 1 call").shows("% of context · $1.66");
    screen.ask("/model one/a", "Model is now one/a.");
}

#[test]
fn compact_replaces_the_conversation_with_a_summary() {
    let long = Answer::text(format!("{} The end.", "Many words. ".repeat(200)));
    let server = ModelServer::queue([long, Answer::text("The gist."), Answer::text("Going on.")]);
    let repo = project(&server);
    open(&repo, &[])
        .ask("go", "end.")
        .ask("/compact", "Compacted by summarising")
        .ask("more", "Going on.");
    assert!(
        server.last_request().contains("The gist.")
            && !server.last_request().contains("Many words.")
    );
}

#[test]
fn memory_lists_adds_and_forgets_notes() {
    let server = ModelServer::queue([
        Answer::call("remember", json!({"text": "Tabs, not spaces."})),
        Answer::text("Noted."),
    ]);
    let repo = project(&server);
    let mut screen = open(&repo, &["--yolo"]);
    screen.ask("go", "Noted.").ask("/memory add Use pnpm.", "Saved as note 2.");
    screen
        .ask("/memory", "1    Tabs, not spaces.\n  2    Use pnpm.")
        .ask("/memory forget 1", "Forgot note 1.");
    screen
        .ask("/memory", "1 note saved for this project\n  2    Use pnpm.")
        .ask("/memory forget 9", "there is no note 9");
}

#[test]
fn clear_starts_afresh_and_resume_goes_back() {
    let server = numbering();
    let repo = project(&server);
    let mut screen = open(&repo, &[]);
    screen
        .ask("/resume", "no other session")
        .ask("/agent deep", "deep · think")
        .ask("about apples", "Reply 1.");
    screen
        .ask("/clear", "new session")
        .ask("/agent quick", "quick · think")
        .press("\x0c")
        .loses("apples");
    screen.ask("about pears", "Reply 1.");
    assert!(!server.last_request().contains("apples"));

    screen
        .enter("/resume")
        .shows("❯ about apples")
        .ask("", "› about apples\n\nReply 1.")
        .shows("deep · think max");
    screen.ask("more", "Reply 2.");
    assert!(server.last_request().extends(&server.requests()[0]));
}

#[test]
fn exit_restores_the_terminal_and_says_how_to_come_back() {
    let server = numbering();
    let repo = project(&server);
    let mut screen = open(&repo, &[]);
    assert_eq!(screen.ask("hello", "Reply 1.").enter("/exit").exit_code(), 0);
    let text = screen.text();
    assert!(screen.is_restored() && !text.contains(IDLE));
    let (_, id) = text.split_once("shepherd -r ").unwrap();
    open(&repo, &["-r", id]).shows("› hello\n\nReply 1.").ask("again", "Reply 2.");
}

#[test]
fn diff_shows_what_is_not_committed() {
    let server = numbering();
    let repo = project(&server);
    let mut screen = open(&repo, &[]);
    screen.ask("/diff", "Nothing has changed");
    repo.write("notes.txt", "one\n2\nthree\n")
        .write("new.txt", "fresh\n")
        .write("logo.png", [0, 1, 2]);
    screen
        .ask("/diff", "3 files changed")
        .shows("2 - two\n2 + 2")
        .shows("1 + fresh")
        .shows("logo.png");
}

#[test]
fn help_fits_sixty_columns() {
    let server = numbering();
    let repo = project(&server);
    let mut screen = Screen::start(&repo.shepherd_command(&[]), 60, 50);
    let text = screen.shows(IDLE).ask("/help", "ctrl-d").text();
    insta::assert_snapshot!(text[text.find("Commands").unwrap()..text.find("\n──").unwrap()]);
}

#[test]
fn the_users_step_cap_outlasts_a_change_of_variant() {
    let server = ModelServer::always(Answer::call("glob", json!({"pattern": "*"})));
    open(&project(&server), &["--max-steps", "2"])
        .ask("/agent deep", "Agent is now deep")
        .ask("go", "step cap, which is 2 a turn");
    assert_eq!(server.requests().len(), 2);
}
