use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use shepherd_testkit::repo::TestRepo;

use super::CONFIG;
use crate::fixture::{Ran, Shepherd};

const GO_MOD: &str = "module example.test/a\n\ngo 1.22\n";

/// Runs `init` in `folder`, with stand-ins for these `programs` on `PATH`.
fn init(repo: &TestRepo, folder: &str, programs: &[&str]) -> Ran {
    let bin = repo.home().join("tools/bin");
    for program in programs {
        repo.write(bin.join(program), "#!/bin/sh\n");
        std::fs::set_permissions(bin.join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut command = repo.shepherd_command(&["init"]);
    Ran::of(command.env("PATH", path).current_dir(repo.root().join(folder))).exits(0)
}

fn is_flawless(repo: &TestRepo) {
    assert_eq!(repo.shepherd(&["config", "validate"]).stdout, "Valid: .shepherd/config.yml.\n");
}

#[test]
fn the_first_policy_names_the_checks_and_the_risky_paths_that_exist() {
    let repo = TestRepo::with_files(&[
        ("go.mod", GO_MOD),
        ("main.go", "package main\n"),
        ("web/package.json", r#"{"scripts": {"lint": "eslint .", "test": "vitest run"}}"#),
        ("web/a.js", ""),
        ("uv.lock", ""),
        ("db/migrations/1.sql", ""),
        ("ops/main.tf", ""),
    ]);
    init(&repo, "web", &["go", "npm"]).says("Wrote");
    assert_snapshot!(repo.read(CONFIG));
    is_flawless(&repo);
}

#[test]
fn an_empty_repository_gets_a_valid_policy_in_suggest_mode() {
    let repo = TestRepo::new();
    repo.shepherd(&["init"]).exits(0).says("none found");
    is_flawless(&repo);
    let json = repo.shepherd(&["config", "explain", "--json", "--working-tree"]).json();
    assert_eq!(json["fixes"]["mode"]["value"], "suggest");
}

#[test]
fn folder_names_stay_text_in_the_policy() {
    let repo = TestRepo::new();
    for folder in ["a: b #c", "a b c", "it's \"[x]\"", &"long".repeat(30)] {
        repo.write(format!("{folder}/go.mod"), GO_MOD)
            .write(format!("{folder}/a.go"), "package a\n");
    }
    init(&repo, ".", &["go"]);
    is_flawless(&repo);
    let json = repo.shepherd(&["config", "explain", "--json", "--working-tree"]).json();
    assert_eq!(json["fixes"]["mode"]["value"], "suggest");
    assert!(json["checks"].to_string().contains("cd 'a: b #c' && go vet"), "{}", json["checks"]);
}

#[test]
fn an_existing_policy_is_neither_replaced_nor_shadowed() {
    for name in [CONFIG, ".shepherd/lenses.yml", ".shepherd/config.yaml"] {
        let repo = TestRepo::with_files(&[(name, "# ours\n")]);
        repo.shepherd(&["init"]).exits(2).says(&format!("{name} already exists"));
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn nothing_is_written_through_a_link_that_leaves_the_repository() {
    let repo = TestRepo::new();
    repo.symlink(".shepherd", repo.home());
    repo.shepherd(&["init"]).exits(2).says("leaves the repository");
    assert!(!repo.home().join("config.yml").exists());
}

#[test]
fn a_workflow_lends_its_command_variables_and_servers_and_a_missing_tool_is_left_out() {
    let workflow = r#"
on: push
jobs:
  test:
    services: {a: {image: redis, ports: ["6380:6379"]}, b: {image: minio}}
    steps:
      - run: absent/phpstan analyse
      - {run: sh runtests.sh, env: {LEVEL: 1.5, NOTE: "a: b #c", EMPTY: ""}}
"#;
    let repo = TestRepo::with_files(&[(".github/workflows/ci.yml", workflow), ("runtests.sh", "")]);
    init(&repo, ".", &["redis-server"])
        .says("phpstan: `absent/phpstan` was not found")
        .says("test: CI also starts minio");
    is_flawless(&repo);
    assert!(repo.read(CONFIG).contains("\n  # phpstan: absent/phpstan analyse\n"));
    let checks =
        &repo.shepherd(&["config", "explain", "--json", "--working-tree"]).json()["checks"];
    let check = &checks["test"]["value"];
    assert_eq!(
        serde_json::json!([
            checks["phpstan"],
            check["command"],
            check["env"],
            check["services"][0]["port"]
        ]),
        serde_json::json!([null, "sh runtests.sh", {"EMPTY": "", "LEVEL": "1.5", "NOTE": "a: b #c"}, 6380])
    );
}
