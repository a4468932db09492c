//! The parts of a package's manifest that set up its linters, tests and coverage.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;
use shepherd_code::paths::Lowered;
use shepherd_code::{Versions, identifiers};
use shepherd_repo::RepoPath;

use crate::commands::Reach;
use crate::{Hold, Rule};

/// A manifest's keys, or the tables above them, that are settings of this kind.
const CARGO_KEYS: [&str; 14] = [
    "lints",
    "test",
    "workspace.lints",
    "workspace.exclude",
    "workspace.default-members",
    "package.autotests",
    "package.build",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "lib.path",
    "profile.test",
    "profile.dev.debug-assertions",
    "profile.dev.overflow-checks",
];
const PACKAGE_KEYS: [&str; 15] = [
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "nyc",
    "c8",
    "eslintConfig",
    "eslintIgnore",
    "xo",
    "prettier",
    "standard",
    "husky",
    "lint-staged",
    "simple-git-hooks",
];
const DENO_KEYS: [&str; 5] = ["lint", "test", "tasks", "exclude", "compilerOptions"];
/// Any key of a Python manifest with one of these words in its path.
const PYTHON_TOOLS: [&str; 20] = [
    "pytest",
    "pytest11",
    "ruff",
    "mypy",
    "pyright",
    "basedpyright",
    "ty",
    "pyrefly",
    "pylint",
    "flake8",
    "pycodestyle",
    "black",
    "isort",
    "bandit",
    "coverage",
    "tox",
    "poe",
    "taskipy",
    "envs",
    "aliases",
];
const SCRIPT_WORDS: [&str; 9] =
    ["test", "tests", "lint", "check", "typecheck", "types", "coverage", "cover", "verify"];

pub(super) fn is_manifest(path: &RepoPath) -> bool {
    matches!(
        Lowered::of(path).name(),
        "cargo.toml" | "pyproject.toml" | "setup.cfg" | "package.json" | "deno.json"
    )
}

/// The first setting of a manifest that changed, among those that a fixer may not change.
pub(super) fn changed_section(versions: &Versions, reach: &Reach) -> Option<Hold> {
    let path = &versions.file.path;
    let lower = Lowered::of(path);
    let name = lower.name();
    let (Some(old), Some(new)) = (settings(name, &versions.old), settings(name, &versions.new))
    else {
        let deed = format!("changes a manifest whose settings cannot be read ({path})");
        return Some(Hold::new(Rule::Configuration, Some(path), &deed));
    };
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().filter(|key| old.get(*key) != new.get(*key)).find_map(|key| {
        let (before, after) = (old.get(key), new.get(key));
        let rule = rule_for(name, key, before, after, reach)?;
        let shown = |value: Option<&Value>| value.map(Value::to_string).unwrap_or_default();
        let what = if rule == Rule::CheckCommand {
            "what a check runs"
        } else {
            "lint, test or coverage configuration"
        };
        let hold = Hold::new(rule, Some(path), &format!("changes {what} (`{key}` in {path})"));
        Some(hold.showing(&shown(before), &shown(after)))
    })
}

fn rule_for(
    manifest: &str,
    key: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    reach: &Reach,
) -> Option<Rule> {
    let is_within = |tables: &[&str]| {
        tables.iter().any(|table| {
            key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let is_setting = match manifest {
        // What leaves these lists is no longer built or tested; what joins them is welcome.
        _ if is_within(&["workspace.members", "workspaces", "features.default"]) => {
            let items = |list: Option<&Value>| -> HashSet<Value> {
                list.and_then(Value::as_array).into_iter().flatten().cloned().collect()
            };
            !items(old).is_subset(&items(new))
        }
        "cargo.toml" => is_within(&CARGO_KEYS),
        "deno.json" => is_within(&DENO_KEYS),
        "package.json" => match key.strip_prefix("scripts.") {
            Some(script) => {
                let is_a_check =
                    old.is_some() && identifiers(script).any(|word| SCRIPT_WORDS.contains(&word));
                return (is_a_check || reach.runs_script(script)).then_some(Rule::CheckCommand);
            }
            None => is_within(&PACKAGE_KEYS),
        },
        _ => {
            key.starts_with("tool.pdm.scripts")
                || (!key.contains("dependenc")
                    && !key.contains("require")
                    && identifiers(key).any(|word| PYTHON_TOOLS.contains(&word)))
        }
    };
    is_setting.then_some(Rule::Configuration)
}

/// A manifest's values by their dotted keys. `None` if it does not parse.
pub(super) fn settings(name: &str, text: &str) -> Option<BTreeMap<String, Value>> {
    let document = match name.rsplit('.').next() {
        _ if text.trim().is_empty() => return Some(BTreeMap::new()),
        Some("cfg") => return Some(ini_sections(text)),
        Some("toml") => serde_json::to_value(toml::from_str::<toml::Table>(text).ok()?).ok()?,
        _ => serde_json::from_str(text).ok()?,
    };
    let mut values = BTreeMap::new();
    let mut ahead = vec![(String::new(), document)];
    while let Some((key, value)) = ahead.pop() {
        match value {
            Value::Object(table) => ahead.extend(table.into_iter().map(|(name, value)| {
                (if key.is_empty() { name } else { format!("{key}.{name}") }, value)
            })),
            value => drop(values.insert(key, value)),
        }
    }
    Some(values)
}

fn ini_sections(text: &str) -> BTreeMap<String, Value> {
    let mut sections: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut section = "";
    for line in
        text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.starts_with(['#', ';']))
    {
        match line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((name, _)) => section = name,
            None => sections.entry(section.to_owned()).or_default().push(line.trim()),
        }
    }
    sections.into_iter().map(|(name, lines)| (name, Value::from(lines))).collect()
}
