use std::fs;
use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};
use shepherd_testkit::repo::TestRepo;

use super::{CONFIG, serve_packs_locally, stable, with_policy, with_unreachable_pack};
use crate::fixture::Shepherd;

fn explained(repo: &TestRepo) -> Value {
    repo.shepherd(&["config", "explain", "--json"]).exits(0).json()
}

fn layered() -> TestRepo {
    let repo = TestRepo::with_files(&[
        ("a.yml", "checks:\n  test: make a\n  lint: make lint\nescalate: {paths: terraform/**}"),
        ("b.yml", "checks: {test: make b}\nrecipes: {tidy: [simplify, swarm]}"),
        (".shepherd/lenses/sql/SKILL.md", "---\ndescription: Queries\n---\nBind values."),
        (
            CONFIG,
            "extends: [a.yml, b.yml]\nladder: [a, b]\nmodels: {security: b}\n\
             checks:\n  test: {command: make test, timeout: 10m, network: true, paths: src/}\n\
             fixes: {mode: suggest}\nescalate: {paths: signing/**, reason: ask ops}\nlenses: {sql: sql}",
        ),
    ]);
    repo.write_user_file("mine.md", "Mine.");
    repo.write_user_file(
        "lenses.yml",
        "ladder: [x]\nmodels: {security: y, router: z}\nfixes: {mode: push}\n\
         lenses: {mine: {skill: mine.md, applies_to: '*.rs'}}",
    );
    repo
}

#[test]
fn each_value_is_shown_with_the_line_that_set_it() {
    let repo = layered();
    assert_snapshot!(stable(&repo.shepherd(&["config", "explain"]).exits(0).stdout, &repo));
}

#[test]
fn the_json_pairs_each_value_with_its_source() {
    let json = explained(&layered());
    let set = |value: Value, source: &str| json!({"value": value, "source": source});
    assert_eq!(json["ladder"], set(json!(["a", "b"]), ".shepherd/config.yml:2"));
    assert_eq!(
        json["models"],
        json!({
            "router": set(json!("z"), "~/.config/shepherd/lenses.yml:2"),
            "security": set(json!("b"), ".shepherd/config.yml:3"),
        })
    );
    let test = json!({"command": "make test", "timeout": 600, "network": true, "paths": ["src/"], "junit": null, "env": {}, "services": []});
    assert_eq!(json["checks"]["test"], set(test, ".shepherd/config.yml:5"));
    assert_eq!(json["checks"]["lint"]["source"], "a.yml:3");
    assert_eq!(json["fixes"]["mode"], set(json!("suggest"), ".shepherd/config.yml:6"));
    assert_eq!(
        json["escalate"]["paths"],
        json!([
            set(json!("terraform/**"), "a.yml:4"),
            set(json!("signing/**"), ".shepherd/config.yml:7")
        ])
    );
    let (sql, mine) = (&json["lenses"]["sql"], &json["lenses"]["mine"]);
    assert_eq!(
        [&sql["scope"], &sql["path"], &mine["scope"]],
        ["team", ".shepherd/lenses/sql", "personal"]
    );
    assert_eq!(json["recipes"]["review"]["unavailable"], Value::Null);
    assert!(
        json["recipes"]["tidy"]["unavailable"].as_str().unwrap().contains("rules out `simplify`")
    );
    assert_eq!(json["ignored"], json!([set(json!("fixes"), "~/.config/shepherd/lenses.yml:3")]));
}

#[test]
fn with_no_file_the_built_in_policy_is_explained() {
    for repo in [TestRepo::new(), TestRepo::with_files(&[("a", "")])] {
        let json = explained(&repo);
        assert_eq!(json["file"], Value::Null);
        assert_eq!(json["fixes"]["mode"], json!({"value": "push", "source": "built-in"}));
        repo.shepherd(&["config", "explain"]).exits(0).says("Policy: built-in, as");
    }
}

#[test]
fn the_default_branch_is_read_and_a_different_working_tree_is_mentioned() {
    let repo = with_policy("fixes: {mode: suggest}");
    repo.branch("work").write(CONFIG, "fixes: {mode: push}").commit("Loosen");
    let ran = repo.shepherd(&["config", "explain", "--json"]).says("config.yml differs from main");
    assert_eq!(ran.json()["fixes"]["mode"]["value"], "suggest");
    assert_eq!(ran.json()["differs_in_working_tree"], json!([CONFIG]));
    let own = repo.shepherd(&["config", "explain", "--json", "--working-tree"]).json();
    assert_eq!(own["fixes"]["mode"]["value"], "push");
}

#[test]
fn a_skill_linked_from_home_into_the_repository_is_read_from_the_default_branch() {
    let skill = |description: &str| format!("---\ndescription: {description}\n---\nRules.");
    let repo = TestRepo::with_files(&[
        (CONFIG, "lenses: {pay: rules}"),
        ("skills/rules/SKILL.md", &skill("agreed")),
    ]);
    repo.symlink(repo.home().join(".claude/skills"), repo.root().join("skills"));
    repo.branch("work").write("skills/rules/SKILL.md", skill("planted"));
    assert_eq!(explained(&repo)["lenses"]["pay"]["value"]["description"], "agreed");
}

#[test]
fn the_default_branch_is_fetched_first() {
    let repo = with_policy("fixes: {mode: push}");
    repo.add_origin();
    let other = repo.clone_origin("other", &[]);
    other.write(CONFIG, "fixes: {mode: local}").commit("Tighten");
    other.git(&["push", "--quiet"]);
    assert_eq!(explained(&repo)["fixes"]["mode"]["value"], "local");
}

#[test]
fn a_remote_lens_has_a_path_in_the_cache_and_needs_the_network_once() {
    let rules = TestRepo::with_files(&[
        ("base.yml", "lenses: {pay: {skill: lenses/payments}}"),
        ("lenses/payments/SKILL.md", "Cents."),
    ]);
    let repo = with_policy(&format!("extends: [github:acme/rules/base.yml@{}]", rules.head()));
    let served = repo.outside("acme/rules.git");
    rules.git(&["clone", "--quiet", "--bare", ".", served.to_str().unwrap()]);
    serve_packs_locally(&repo);

    let online = explained(&repo);
    let folder = Path::new(online["lenses"]["pay"]["path"].as_str().unwrap());
    assert!(folder.starts_with(repo.home().join(".cache/shepherd/packs")));
    assert_eq!(fs::read_to_string(folder.join("SKILL.md")).unwrap(), "Cents.");
    fs::remove_dir_all(served).unwrap();
    assert_eq!(explained(&repo), online);
}

#[test]
fn an_unreachable_pack_is_explained_as_suggest() {
    let repo = with_unreachable_pack("fixes: {mode: push}");
    let ran =
        repo.shepherd(&["config", "explain", "--json"]).exits(0).says("policy packs unresolved");
    assert_eq!(ran.json()["fixes"]["mode"]["value"], "suggest");
}

#[test]
fn a_policy_with_an_error_is_never_explained_as_the_defaults() {
    let ran =
        with_policy("fixes: {mode: psuh}").shepherd(&["config", "explain", "--json"]).exits(2);
    assert_eq!(
        ran.says("config.yml:1: unknown mode `psuh`").says("did you mean `push`").stdout,
        ""
    );
}

#[test]
fn a_lens_description_cannot_steer_the_terminal() {
    let repo = with_policy("lenses: {a: {skill: a, description: \"x\u{202e}y\"}}");
    repo.shepherd(&["config", "explain"]).exits(0).says("x\\u{202e}y");
}

#[test]
fn the_schema_prints_anywhere() {
    let repo = TestRepo::new();
    let ran = crate::fixture::Ran::of(
        repo.shepherd_command(&["config", "schema"]).current_dir(repo.home()),
    );
    assert_eq!(ran.exits(0).json()["properties"]["fixes"]["properties"]["mode"]["default"], "push");
}

#[test]
fn a_branch_that_is_only_behind_is_not_told_to_try_its_old_policy() {
    let repo = with_policy("fixes: {mode: local}");
    repo.branch("old").switch("main").write(CONFIG, "fixes: {mode: suggest}").commit("Tighten");
    let ran = repo.switch("old").shepherd(&["config", "explain"]).exits(0).says("suggest");
    assert_eq!(ran.stderr, "");
}
