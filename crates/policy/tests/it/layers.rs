use insta::assert_snapshot;
use shepherd_policy::{FixMode, Location, Scope, Skill};

use crate::fixture::{CONFIG, PERSONAL, layered, problems_in, resolution, shown};

#[test]
fn the_file_wins_over_its_packs_name_by_name() {
    let policy = layered(&[
        ("a.yml", "checks: {test: a, lint: a, only-a: a}\nbudget: {usd: 1, minutes: 2}"),
        ("b.yml", "checks: {test: b, lint: b}"),
        (CONFIG, "extends: [a.yml, ./b.yml]\nchecks:\n  test: own\nbudget: {usd: 0.5}"),
    ]);
    let checks = policy
        .checks
        .iter()
        .map(|(name, check)| format!("{name}: {} from {}", check.value.command, check.source));
    assert_eq!(
        checks.collect::<Vec<_>>(),
        ["lint: b from b.yml:1", "only-a: a from a.yml:1", "test: own from .shepherd/config.yml:3"]
    );
    assert_eq!(shown(&policy.budget.usd), "0.5 from .shepherd/config.yml:4");
    assert_eq!(shown(&policy.budget.minutes), "2 from a.yml:2");
    assert_eq!(shown(&policy.budget.tokens), "5000000 from built-in");
}

#[test]
fn null_removes_what_was_inherited() {
    let policy = layered(&[
        (
            "a.yml",
            "checks: {t: x}\nlenses: {sql: sql}\nrecipes: {q: [swarm]}\nsetup: x\n\
             models: {sql: m, router: m}",
        ),
        (
            CONFIG,
            "extends: a.yml\nchecks: {t: null}\nlenses: {sql: ~, slop: null}\n\
             recipes: {q: null, incident: null}\nsetup: null\nmodels: {router: null}",
        ),
    ]);
    assert!(policy.checks.is_empty() && policy.lenses.is_empty() && policy.pins.is_empty());
    assert_eq!(policy.setup, None);
    assert_eq!(
        policy.built_in_lenses,
        ["correctness", "security", "simplicity", "maintainability"]
    );
    assert_eq!(policy.recipes.keys().collect::<Vec<_>>(), ["fix", "pr", "review"]);
}

#[test]
fn protected_paths_add_up_and_only_the_file_can_lift_one() {
    let protects_terraform = |second_pack: &str, own: &str| {
        let own = format!("extends: [a.yml, b.yml]\nescalate: {{paths: [signing/**, {own}]}}");
        let first = ("a.yml", "escalate: {paths: [terraform/**]}");
        let paths = layered(&[first, ("b.yml", second_pack), (CONFIG, &own)]).escalate.paths;
        assert!(paths.matches("signing/key.rs"));
        paths.matches("terraform/main.tf")
    };
    assert!(protects_terraform("", ""));
    assert!(protects_terraform("escalate: {paths: []}", ""));
    assert!(protects_terraform("escalate: {paths: ['*.tf', '!terraform/**']}", ""));
    assert!(!protects_terraform("", "'!terraform/**'"));
}

#[test]
fn a_protected_path_gives_the_teams_reason_or_a_plain_one() {
    let reason = |more: &str, path: &str| {
        layered(&[(CONFIG, &format!("escalate: {{paths: db/, {more}}}"))]).escalate.reason_for(path)
    };
    assert_eq!(reason("", "DB/a.sql").unwrap(), "team policy: a person changes DB/a.sql");
    assert_eq!(reason("reason: ask data", "db/a.sql").unwrap(), "ask data");
    assert_eq!(reason("reason: ask data", "src/a.rs"), None);
}

#[test]
fn the_personal_file_only_fills_gaps() {
    let personal = "ladder: [x]\nmodels: {security: y, router: z}\nlenses: {mine: ~/a, sql: b}";
    let team = "ladder: [a, b]\nmodels: {security: b}\nlenses: {sql: lenses/sql}";
    let policy = layered(&[(CONFIG, team), (PERSONAL, personal)]);
    assert_eq!(policy.ladder.unwrap().value, ["a", "b"]);
    assert_eq!((&*policy.pins["security"].value, &*policy.pins["router"].value), ("b", "z"));
    let (mine, sql) = (&policy.lenses["mine"].value, &policy.lenses["sql"].value);
    assert_eq!((mine.scope, sql.scope), (Scope::Personal, Scope::Team));
    assert_eq!(mine.skill.value, Skill::At(Location::Personal("~/a".into())));
    assert_eq!(policy.ignored[0].value, "lenses.sql");

    assert_eq!(layered(&[(PERSONAL, personal)]).ladder.unwrap().value, ["x"]);
}

#[test]
fn personal_settings_that_belong_to_the_team_are_listed_and_ignored() {
    let personal = "fixes: {mode: suggest}\nchecks: {a: x}\nescalate: {paths: a}\n\
                    recipes: {q: [nonsense]}\nextends: missing.yml";
    let policy = layered(&[(PERSONAL, personal)]);
    assert_eq!(policy.fixes.mode.value, FixMode::Push);
    assert!(policy.checks.is_empty() && policy.escalate.paths.is_empty());
    let ignored: Vec<_> = policy.ignored.iter().map(|key| key.value.as_str()).collect();
    assert_eq!(ignored, ["extends", "checks", "fixes", "escalate", "recipes"]);
}

#[test]
fn a_personal_pin_for_another_repositorys_lens_only_warns() {
    let files = [(PERSONAL, "models: {payments: opus}")];
    assert!(problems_in(&files).starts_with("Warning"));
    assert!(resolution(&files).policy.pins.is_empty());
}

#[test]
fn a_team_pin_cannot_lean_on_a_personal_lens() {
    let files = [(CONFIG, "models: {mine: opus}"), (PERSONAL, "lenses: {mine: mine}")];
    assert_snapshot!(problems_in(&files), @r"
    Error .shepherd/config.yml:1: unknown pin `mine`
      the roles, lenses and groups are `router`, `correctness`, `security`, `simplicity`, `maintainability`, `slop`, `verifier`, `triage`, `simplify`, `ci-repair`, `incident`, `validator`, `stamp`, `reviewers`, `fixers`, `validators`
    ");
}
