//! The resolved policy for people: one value a row, with what set it.

use std::fmt::Display;
use std::time::Duration;

use shepherd_policy::{Check, Globs, Policy, Scope, Source, Sourced};
use shepherd_team::TeamPolicy;

use super::table::{Table, listed};
use crate::environment::Environment;

pub(super) fn explain(team: &TeamPolicy, environment: &Environment) -> Table {
    let policy = &team.policy;
    let mut table = Table::default();
    for pack in &policy.packs {
        table.row("pack", pack, "");
    }
    match &policy.ladder {
        Some(ladder) => table.row("ladder", listed(&ladder.value), &ladder.source),
        None => table.row("ladder", "your providers' own: see `shepherd models`", Source::BuiltIn),
    }
    for (name, pin) in &policy.pins {
        value(&mut table, &format!("models.{name}"), pin);
    }
    lenses(&mut table, team, environment);
    value(&mut table, "depth", &policy.depth);
    value(&mut table, "findings.post", &policy.findings.post);
    value(&mut table, "findings.block", &policy.findings.block);
    value(&mut table, "findings.max_comments", &policy.findings.max_comments);
    value(&mut table, "summary", &policy.summary);
    checks(&mut table, policy);
    fixing(&mut table, policy);
    limits(&mut table, policy);
    for (name, steps) in &policy.recipes {
        let state = match policy.recipe(Some(name)) {
            Err(_) => "; unavailable in this mode",
            Ok(_) if name == policy.fixes.mode.value.default_recipe() => "; the default",
            Ok(_) => "",
        };
        table.row(
            format!("recipes.{name}"),
            listed(&steps.value),
            format!("{}{state}", steps.source),
        );
    }
    for key in &policy.ignored {
        table.row("ignored", format!("{} is the team's to set", key.value), &key.source);
    }
    table
}

fn value(table: &mut Table, key: &str, sourced: &Sourced<impl Display>) {
    table.row(key, &sourced.value, &sourced.source);
}

fn patterns(globs: &Globs) -> String {
    listed(globs.patterns().iter().map(|pattern| &pattern.value))
}

fn lenses(table: &mut Table, team: &TeamPolicy, environment: &Environment) {
    table.row("lenses", listed(&team.policy.built_in_lenses), Source::BuiltIn);
    for (lens, declared) in team.lenses.iter().zip(team.policy.lenses.values()) {
        let skill = match &lens.skill {
            Ok(skill) => environment.shown(&skill.path),
            Err(_) => declared.value.skill.value.to_string(),
        };
        table.row(format!("lenses.{}", lens.name), skill, &declared.source);
        if let Err(missing) = &lens.skill {
            table.row("  cannot run", missing, "");
        }
        match &lens.applies_to {
            Some(globs) => table.row("  applies_to", patterns(globs), ""),
            None => table.row("  description", &lens.description, ""),
        }
        if lens.scope == Scope::Personal {
            table.row("  scope", "personal: it never posts, blocks or triggers a fix", "");
        }
    }
}

fn checks(table: &mut Table, policy: &Policy) {
    if policy.checks.is_empty() {
        table.row("checks", "inferred from the manifests", Source::BuiltIn);
    }
    for (name, Sourced { value: check, source }) in &policy.checks {
        table.row(format!("checks.{name}"), &check.command, source);
        if check.timeout != Check::DEFAULT_TIMEOUT {
            table.row("  timeout", time(check.timeout), "");
        }
        if check.network {
            table.row("  network", true, "");
        }
        if let Some(paths) = &check.paths {
            table.row("  paths", patterns(paths), "");
        }
        if let Some(reports) = &check.junit {
            table.row("  junit", patterns(reports), "");
        }
        for (name, value) in &check.env {
            table.row(format!("  env.{name}"), value, "");
        }
        for service in &check.services {
            table.row("  service", format!("{} (port {})", service.run, service.port), "");
        }
    }
    if let Some(setup) = &policy.setup {
        value(table, "setup", setup);
    }
}

fn fixing(table: &mut Table, policy: &Policy) {
    value(table, "fixes.mode", &policy.fixes.mode);
    for command in &policy.fixes.after.value {
        table.row("fixes.after", command, &policy.fixes.after.source);
    }
    for pattern in policy.escalate.paths.patterns() {
        value(table, "escalate.paths", pattern);
    }
    if let Some(reason) = &policy.escalate.reason {
        value(table, "escalate.reason", reason);
    }
}

fn limits(table: &mut Table, policy: &Policy) {
    for pattern in policy.ignore.patterns() {
        value(table, "ignore", pattern);
    }
    value(table, "budget.usd", &policy.budget.usd);
    value(table, "budget.tokens", &policy.budget.tokens);
    value(table, "budget.minutes", &policy.budget.minutes);
    value(table, "test_gaps.seconds", &policy.test_gaps.seconds);
    value(table, "test_gaps.gate", &policy.test_gaps.gate);
    value(table, "stamp.approve", &policy.stamp.approve);
    value(table, "stamp.max_lines", &policy.stamp.max_lines);
    value(table, "stamp.max_files", &policy.stamp.max_files);
}

fn time(duration: Duration) -> String {
    match duration.as_secs() {
        seconds if seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        seconds => format!("{seconds}s"),
    }
}
