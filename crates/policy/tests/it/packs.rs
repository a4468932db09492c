use insta::assert_snapshot;
use shepherd_policy::{FixMode, Skill};

use crate::fixture::{CONFIG, layered, problems, problems_in, resolution, shown};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[test]
fn a_pack_that_cannot_be_used_is_an_error_that_names_the_chain() {
    let text = problems_in(&[
        (CONFIG, "extends:\n- ../x.yml\n- /etc/x.yml\n- a.yml\n- near.yml"),
        ("a.yml", "extends: [b.yml]"),
        ("b.yml", "extends:\n- a.yml\n- gone.yml"),
        (".shepherd/near.yml", ""),
    ]);
    assert_snapshot!(text, @r"
    Error .shepherd/config.yml:2: the pack is outside the repository (.shepherd/config.yml -> ../x.yml)
      write a path from the repository's root, without `..`
    Error .shepherd/config.yml:3: the pack is outside the repository (.shepherd/config.yml -> /etc/x.yml)
      write a path from the repository's root, without `..`
    Error .shepherd/config.yml:5: the pack does not exist (.shepherd/config.yml -> near.yml)
      paths start at the repository's root: write `.shepherd/near.yml`
    Error b.yml:2: the pack extends itself (.shepherd/config.yml -> a.yml -> b.yml -> a.yml)
      remove one link of the cycle
    Error b.yml:3: the pack does not exist (.shepherd/config.yml -> a.yml -> b.yml -> gone.yml)
      paths start at the repository's root, and the file must be committed
    ");
}

#[test]
fn packs_nest_four_deep_and_no_more() {
    let nested = |fourth| {
        problems_in(&[
            (CONFIG, "extends: 1.yml"),
            ("1.yml", "extends: 2.yml"),
            ("2.yml", "extends: 3.yml"),
            ("3.yml", "extends: 4.yml"),
            ("4.yml", fourth),
            ("5.yml", ""),
        ])
    };
    assert_eq!(nested(""), "");
    assert_snapshot!(nested("extends: 5.yml"), @r"
    Error 4.yml:1: the pack is nested more than 4 deep (.shepherd/config.yml -> 1.yml -> 2.yml -> 3.yml -> 4.yml -> 5.yml)
      extend it from a file nearer the top
    ");
}

#[test]
fn a_base_that_two_packs_share_applies_once() {
    let policy = layered(&[
        (CONFIG, "extends: [a.yml, b.yml]"),
        ("a.yml", "extends: base.yml\nfixes: {mode: suggest}"),
        ("b.yml", "extends: base.yml"),
        ("base.yml", "fixes: {mode: local}"),
    ]);
    assert_eq!(policy.fixes.mode.value, FixMode::Suggest);
    assert_eq!(policy.packs, ["base.yml", "a.yml", "b.yml"]);
}

#[test]
fn a_remote_pack_needs_a_full_commit_and_a_plain_name() {
    for pin in ["@main", "@0123456", ""] {
        let text = problems(&format!("extends: github:acme/rules/base.yml{pin}"));
        assert!(text.starts_with("Error") && text.contains("pin a full commit"), "{text}");
    }
    for file in ["acme/rules", "../rules/a.yml", "-o/rules/a.yml", "acme/r?x/a.yml"] {
        let text = problems(&format!("extends: github:{file}@{COMMIT}"));
        assert!(text.contains("is not a path or a `github:` pack"), "{text}");
    }
}

#[test]
fn paths_in_a_remote_pack_stay_at_its_commit() {
    let remote = |path: &str| format!("github:acme/rules/{path}@{COMMIT}");
    let policy = layered(&[
        (CONFIG, &format!("extends: {}", remote("packs/base.yml"))),
        (&remote("packs/base.yml"), "extends: more.yml"),
        (&remote("more.yml"), "lenses: {pay: lenses/payments, named: payments-rules}"),
    ]);
    let skill = |name: &str| policy.lenses[name].value.skill.value.clone();
    assert!(matches!(skill("pay"), Skill::At(at) if at.to_string() == remote("lenses/payments")));
    assert_eq!(skill("named"), Skill::Installed("payments-rules".into()));
}

#[test]
fn an_unreachable_pack_forces_suggest_and_blames_nothing_that_it_might_define() {
    let config = format!(
        "extends: github:offline/rules/a.yml@{COMMIT}\nfixes: {{mode: push}}\n\
         models: {{its-lens: opus}}\nchecks: {{its-check: null}}\n\
         recipes: {{own: [swarm, triage, swarm]}}"
    );
    assert_snapshot!(problems(&config), @r"
    Warning config:1: policy packs unresolved: no route
      until `git` can fetch it, runs change no code and end `pending`
    ");
    let policy = resolution(&[(CONFIG, &config)]).policy;
    assert_eq!(shown(&policy.fixes.mode), "suggest from .shepherd/config.yml:1");
    assert_eq!(policy.recipe(None).unwrap().name(), "review");
    assert!(policy.recipe(Some("own")).is_err());
    assert_eq!(policy.unresolved_packs[0].reason, "no route");
}

#[test]
fn a_lens_gate_loads_and_only_its_author_hears_that_it_has_no_effect() {
    let lens = "lenses:\n  rust:\n    skill: lenses/rust\n    gate: escalate\n";
    let pack = format!("github:acme/rules/rust.yml@{}", "a".repeat(40));
    let policy = layered(&[(CONFIG, &format!("extends: {pack}")), (&pack, lens)]);
    assert!(policy.lenses.contains_key("rust"));
    let own = problems_in(&[(CONFIG, lens)]);
    assert!(own.starts_with("Warning .shepherd/config.yml:4: `gate` has no effect"), "{own}");
}
