//! Problems that do not stop a policy from loading, but that its author should hear of.

use std::collections::BTreeMap;

use shepherd_model::{Providers, SetupError};
use shepherd_policy::{Policy, Resolution, Scope, Severity};
use shepherd_repo::{Result, Snapshot};

use super::{CustomLens, Places, resolve};

/// As much of the policy in `files` as can be read, with every problem: those of
/// [`load`](super::load), lenses that cannot run, mistyped models, and globs that match nothing.
///
/// `is_harness` tells the ids that name an agent program, and so no provider.
pub fn validate(
    files: &Snapshot,
    places: &Places,
    is_harness: fn(&str) -> bool,
) -> Result<Resolution> {
    let (mut resolution, lenses) = resolve(files, places);
    let policy = resolution.policy.clone();
    check_lenses(&policy, &lenses, &mut resolution);
    check_models(&policy, is_harness, &mut resolution);
    check_globs(&policy, files, &mut resolution)?;
    Ok(resolution)
}

fn check_lenses(policy: &Policy, lenses: &[CustomLens], resolution: &mut Resolution) {
    for (lens, declared) in lenses.iter().zip(policy.lenses.values()) {
        if let Err(missing) = &lens.skill {
            let team = lens.scope == Scope::Team;
            let severity = if team { Severity::Error } else { Severity::Warning };
            let at = &declared.value.skill.source;
            resolution.report(severity, at, missing.to_string(), missing.hint());
        } else if lens.applies_to.is_none() && lens.description.is_empty() {
            let message = format!("nothing says when the lens `{}` should run", lens.name);
            let hint = "give it `applies_to`, or a `description` for the router to go by";
            resolution.report(Severity::Warning, &declared.source, message, hint.to_owned());
        }
        let (Ok(skill), rules) = (&lens.skill, &declared.value.rules) else { continue };
        let ids = || skill.rule_ids.iter().map(String::as_str);
        for glob in rules.only.iter().chain(&rules.disable).flat_map(|it| it.unmatched(ids())) {
            let message = format!("`{}` matches no rule of the lens `{}`", glob.value, lens.name);
            let hint = format!("its rules are: {}", skill.rule_ids.join(", "));
            resolution.report(Severity::Warning, &glob.source, message, hint);
        }
    }
}

/// Judged by the presets alone, so that the whole team gets one verdict. A provider that resembles
/// none of them may be one that each member configures.
fn check_models(policy: &Policy, is_harness: fn(&str) -> bool, resolution: &mut Resolution) {
    let Ok(presets) = Providers::new(&BTreeMap::new(), &|_| None) else { return };
    let rungs = policy.ladder.iter().flat_map(|it| it.value.iter().map(|id| (id, &it.source)));
    let pins = policy.pins.values().map(|pin| (&pin.value, &pin.source));
    for (id, source) in rungs.chain(pins).filter(|(id, _)| !is_harness(id)) {
        if let Err(
            error @ (SetupError::MalformedId { .. }
            | SetupError::UnknownProvider { meant: Some(_), .. }),
        ) = presets.resolve(id)
        {
            let hint = error.hint().unwrap_or_default();
            resolution.report(Severity::Warning, source, error.to_string(), hint);
        }
    }
}

fn check_globs(policy: &Policy, files: &Snapshot, resolution: &mut Resolution) -> Result<()> {
    let entries = files.entries()?;
    let paths: Vec<_> = entries.iter().map(|entry| entry.path.to_str_lossy()).collect();
    let checks = policy.checks.values().filter_map(|check| check.value.paths.as_ref());
    let lenses = policy.lenses.values().filter_map(|lens| lens.value.applies_to.as_ref());
    let lists = [&policy.escalate.paths, &policy.ignore].into_iter().chain(checks).chain(lenses);
    for pattern in lists.flat_map(|globs| globs.unmatched(paths.iter().map(AsRef::as_ref))) {
        // Remote packs and the personal file are written for many repositories.
        if pattern.source.file().is_some_and(|file| paths.iter().any(|path| path == file)) {
            let message = format!("the glob `{}` matches no file", pattern.value);
            let hint = "check its spelling; as in a .gitignore, a glob with a `/` before its end \
                        starts at the repository's root";
            resolution.report(Severity::Warning, &pattern.source, message, hint.to_owned());
        }
    }
    Ok(())
}
