use insta::assert_snapshot;
use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use super::with_policy;
use crate::fixture::{LADDER, Ran, Shepherd};
use crate::harnesses::toolbox;

fn row<'a>(ran: &'a Ran, role: &str) -> Vec<&'a str> {
    let line = ran.stdout.lines().find(|line| line.starts_with(&format!("  {role} "))).unwrap();
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).skip(1).collect()
}

#[test]
fn each_role_is_shown_with_its_model_and_the_reason() {
    let server = ModelServer::always(Answer::text("unused"));
    let repo = with_policy(&format!("{LADDER}models: {{security: local/r3, triage: opus}}"));
    repo.use_server(&server, Wire::Chat);
    repo.write_user_file("lenses.yml", "models: {security: local/y, router: local/z}");
    assert_snapshot!(repo.shepherd(&["models"]).exits(0).stdout);
    assert!(server.requests().is_empty());
}

#[test]
fn a_pin_by_alias_finds_its_rung_on_the_default_ladder() {
    let repo = with_policy("models: {triage: sonnet}");
    let ran =
        Ran::of(repo.shepherd_command(&["models"]).env("ANTHROPIC_API_KEY", "made-up")).exits(0);
    assert_eq!(row(&ran, "triage")[0], row(&ran, "simplify")[0]);
    assert_eq!(row(&ran, "validator")[1], "one rung above the fixers");
}

#[test]
fn one_model_for_every_role_caps_the_rounds() {
    let ran = with_policy(LADDER).shepherd(&[
        "models",
        "--model",
        "m",
        "--base-url",
        "http://127.0.0.1:9/v1",
    ]);
    assert_eq!(row(&ran, "stamp"), ["m", "the only rung"]);
    ran.exits(0).says("set by --model").says("stops after 2 rounds");
}

#[test]
fn outside_a_repository_the_personal_ladder_applies() {
    let repo = TestRepo::new();
    repo.write_user_file("lenses.yml", "ladder: [ollama/small, ollama/large]");
    let ran = Ran::of(repo.shepherd_command(&["models"]).current_dir(repo.home())).exits(0);
    assert_eq!(
        (row(&ran, "router")[0], row(&ran, "verifier")[0]),
        ("ollama/small", "ollama/large")
    );
}

#[test]
fn with_no_model_the_way_to_get_one_is_shown() {
    let repo = with_policy("");
    repo.shepherd(&["models"]).exits(2).says("no model is set up").says("ANTHROPIC_API_KEY");
    repo.shepherd(&["models", "--all"]).exits(0).says("needs ANTHROPIC_API_KEY").says("sonnet");
}

#[test]
fn a_harness_counts_only_when_it_is_allowed_and_installed() {
    let repo = with_policy("ladder: ['codex:small']");
    // A stand-in, on a PATH that holds nothing else but git. It is never started.
    let bin = toolbox(&repo, &["git"]);
    let models = || Ran::of(repo.shepherd_command(&["models"]).env("PATH", &bin)).exits(0);
    models().says("you have not allowed codex");
    repo.write_user_file("config.json", r#"{"harnesses": ["codex"]}"#);
    models().says("`codex` is not on PATH");
    repo.symlink(bin.join("codex"), bin.join("git"));
    assert_eq!(row(&models().says("through codex"), "router"), ["codex:small", "the only rung"]);
}
