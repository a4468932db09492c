//! Policies that were written for jagreehal/shepherd, and policies under the wrong name.

use shepherd_policy::{FixMode, Policy, SkillError, SkillFile, Step};

use crate::fixture::{CONFIG, PERSONAL, layered, policy, problems, problems_in, resolution};

fn pins(policy: &Policy, names: &[&str]) -> Vec<String> {
    names
        .iter()
        .map(|name| policy.pins.get(*name).map_or("-".into(), |it| it.value.clone()))
        .collect()
}

#[test]
fn tiers_name_models_and_a_roles_own_pin_beats_its_groups() {
    let policy = layered(&[
        ("org.yml", "tiers: {fast: a/1, smart: a/2}\nmodels: {reviewers: fast, security: smart}"),
        (
            CONFIG,
            "extends: org.yml\ntiers: {smart: b/2}\nladder: [fast, smart]\nlenses: {sql: sql}",
        ),
        (PERSONAL, "tiers: {fast: mine/1, own: mine/2}\nmodels: {sql: own, fixers: own}"),
    ]);
    assert_eq!(policy.ladder.clone().unwrap().value, ["a/1", "b/2"]);
    let roles = ["router", "sql", "security", "triage", "validator"];
    assert_eq!(pins(&policy, &roles), ["a/1", "a/1", "b/2", "mine/2", "-"]);
}

#[test]
fn an_entry_with_no_skill_narrows_the_packs_lens_and_drops_rules() {
    let policy = layered(&[
        ("pack.yml", "lenses: {api: {skill: api, applies_to: '*.py', only: ['sql-*', auth]}}"),
        (CONFIG, "extends: pack.yml\nlenses: {api: {disable: sql-style}}"),
    ]);
    let lens = &policy.lenses["api"].value;
    assert!(lens.applies_to.as_ref().unwrap().matches("a.py"));
    let skill = "## Review\n- **sql-bind**: a\n- **sql-style** [note]: b\n  more\n- **auth**: c\n- **log**: d\n## Fix\n- **Prefer**: e";
    let kept = SkillFile::parse(skill).unwrap().narrowed(&lens.rules).unwrap();
    assert_eq!(kept, "## Review\n- **sql-bind**: a\n- **auth**: c\n## Fix\n- **Prefer**: e");
    assert_eq!(
        SkillFile::parse("- **log**: d").unwrap().narrowed(&lens.rules),
        Err(SkillError::NoRulesLeft)
    );
    assert!(problems("lenses: {api: {disable: x}}").contains("`lenses.api` has no `skill`"));
}

#[test]
fn gate_is_a_name_for_stamp() {
    assert_eq!(
        policy("recipes: {short: [swarm, gate]}").recipes["short"].value,
        [Step::Swarm, Step::Stamp]
    );
}

#[test]
fn a_key_with_no_effect_warns_once_and_an_unenforced_restriction_stops_fixing() {
    for (config, warning, mode) in [
        ("branding: {name: A, emoji: {high: x}}", "`branding` has no effect", FixMode::Push),
        ("models: {loop: a/1}", "`models.loop` has no effect", FixMode::Push),
        ("ci: {aws_region: x}", "`ci.aws_region` has no effect", FixMode::Push),
        (
            "ci: {push_deny: [a]}\nfixes: {mode: push}",
            "`ci.push_deny` is a restriction",
            FixMode::Suggest,
        ),
        ("review: {guard: {budget_usd: 1}}", "`review.guard` is a restriction", FixMode::Suggest),
    ] {
        let resolution = resolution(&[(CONFIG, config)]);
        let [problem] = &resolution.problems()[..] else { panic!("{}", problems(config)) };
        assert!(!problem.is_error() && problem.message.starts_with(warning), "{problem}");
        assert_eq!(resolution.policy.fixes.mode.value, mode, "{config}");
    }
    for typo in
        ["ci: {push_denny: [a]}", "brandng: {}", "branding: {nam: A}", "models: {reviewer: a/1}"]
    {
        assert!(problems(typo).contains("Error"), "{typo}");
    }
}

#[test]
fn a_policy_under_a_near_miss_name_is_pointed_out_and_never_reads_as_push() {
    for path in [
        ".shepherd/Config.yml",
        ".shepherd/config.yml.txt",
        ".shepherd/config",
        ".shepherd/policy.yml",
        ".shepherd.yml",
        ".shepard/config.yml",
        ".github/shepherd.yaml",
    ] {
        let resolution = resolution(&[(path, "fixes: {mode: suggest}\n")]);
        let [problem] = &resolution.problems()[..] else { panic!("{path}") };
        assert!(problem.to_string().starts_with(path));
        assert!(
            problem.is_error() || resolution.policy.fixes.mode.value == FixMode::Suggest,
            "{path}"
        );
    }
    let others =
        [(".shepherd/config.example.yml", "fixes: {}"), ("shepherd.yml", "id: a-migration")];
    assert_eq!(problems_in(&others), "");
}
