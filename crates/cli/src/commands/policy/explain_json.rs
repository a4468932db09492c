//! The resolved policy for programs.

use std::path::Path;

use serde_json::{Map, Value, json};
use shepherd_policy::{Policy, Sourced};
use shepherd_team::TeamPolicy;

const VERSION: u32 = 1;

/// `edited` are the policy's files that differ in the working tree.
pub(super) fn explain(team: &TeamPolicy, read_from: &str, edited: &[String]) -> Value {
    let policy = &team.policy;
    let unset = json!(Sourced::built_in(()));
    json!({
        "version": VERSION,
        "file": policy.file,
        "read_from": read_from,
        "differs_in_working_tree": edited,
        "packs": policy.packs,
        "unresolved_packs": policy.unresolved_packs,
        "ladder": policy.ladder.as_ref().map_or(unset.clone(), |ladder| json!(ladder)),
        "models": policy.pins,
        "built_in_lenses": policy.built_in_lenses,
        "lenses": lenses(team),
        "depth": policy.depth,
        "findings": policy.findings,
        "test_gaps": policy.test_gaps,
        "summary": policy.summary,
        "checks": policy.checks,
        "setup": policy.setup.as_ref().map_or(unset.clone(), |setup| json!(setup)),
        "fixes": policy.fixes,
        "escalate": {
            "paths": policy.escalate.paths.patterns(),
            "reason": policy.escalate.reason.as_ref().map_or(unset, |reason| json!(reason)),
        },
        "ignore": policy.ignore.patterns(),
        "budget": policy.budget,
        "stamp": policy.stamp,
        "recipes": recipes(policy),
        "ignored": policy.ignored,
        "warnings": Vec::from_iter(team.warnings.iter().map(ToString::to_string)),
    })
}

fn lenses(team: &TeamPolicy) -> Map<String, Value> {
    let entries = team.lenses.iter().zip(team.policy.lenses.values()).map(|(lens, declared)| {
        let file = lens.skill.as_ref().ok().map(|skill| skill.path.as_path());
        let entry = json!({
            "value": {
                "skill": declared.value.skill.value.to_string(),
                "applies_to": lens.applies_to,
                "description": lens.description,
                "only": declared.value.rules.only,
                "disable": declared.value.rules.disable,
            },
            "source": declared.source,
            "scope": lens.scope,
            "path": file.and_then(Path::parent).map(Path::to_string_lossy),
            "file": file.map(Path::to_string_lossy),
            "missing": lens.skill.as_ref().err().map(ToString::to_string),
        });
        (lens.name.clone(), entry)
    });
    entries.collect()
}

fn recipes(policy: &Policy) -> Map<String, Value> {
    let entries = policy.recipes.iter().map(|(name, steps)| {
        let entry = json!({
            "value": { "steps": steps.value },
            "source": steps.source,
            "unavailable": policy.recipe(Some(name)).err().map(|reason| reason.to_string()),
        });
        (name.clone(), entry)
    });
    entries.collect()
}
