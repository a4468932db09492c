//! Manifests made of keys and values. Dependencies, sources and what describes the package may change.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;
use shepherd_code::Versions;
use shepherd_code::paths::{self, Lowered};
use shepherd_repo::{FileStatus, RepoPath};

use crate::commands::Reach;
use crate::{Hold, Rule};

/// For each manifest, the keys that may change, or the tables above them.
const FREE_KEYS: [(&str, &str); 7] = [
    (
        "cargo.toml",
        "package.version package.description package.authors package.license package.readme \
         package.repository package.homepage package.documentation package.keywords \
         package.categories package.include package.exclude package.rust-version \
         package.metadata.docs workspace.package.version",
    ),
    (
        "package.json",
        "version description keywords author contributors license homepage repository bugs funding \
         main module browser types typings typesVersions exports bin files sideEffects engines \
         overrides resolutions pnpm.overrides",
    ),
    ("deno.json", "version imports exports"),
    (
        "pyproject.toml",
        "project.version project.description project.readme project.requires-python project.license \
         project.authors project.maintainers project.keywords project.classifiers project.urls \
         project.scripts build-system.requires tool.poetry.version tool.poetry.description \
         tool.poetry.extras tool.poetry.packages tool.poetry.include tool.uv.sources \
         tool.setuptools.packages tool.setuptools.py-modules tool.setuptools.package-data",
    ),
    (
        "setup.cfg",
        "metadata options.extras_require options.package_data options.packages options.py_modules \
         options.install_requires options.python_requires",
    ),
    (
        "composer.json",
        "version description keywords authors license homepage support require require-dev suggest \
         conflict autoload.psr-4 extra.branch-alias",
    ),
    ("libs.versions.toml", "versions libraries bundles"),
];
const DEPENDENCY_TABLES: [&str; 11] = [
    "dependencies",
    "dev-dependencies",
    "build-dependencies",
    "optional-dependencies",
    "dependency-groups",
    "devDependencies",
    "peerDependencies",
    "peerDependenciesMeta",
    "optionalDependencies",
    "bundledDependencies",
    "bundleDependencies",
];
/// What leaves these lists is no longer built or tested; what joins them is welcome.
const GROWING_LISTS: [&str; 7] =
    ["workspace.members", "workspaces", "features", "test", "bin", "example", "bench"];
/// The tables of what only tests and tools need.
const TOOL_TABLES: [&str; 3] = ["devDependencies", "require-dev", "dev-dependencies"];

pub(super) fn is_manifest(path: &RepoPath) -> bool {
    FREE_KEYS.iter().any(|(name, _)| *name == Lowered::of(path).name())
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
    let changed = keys.into_iter().filter(|key| old.get(*key) != new.get(*key)).find_map(|key| {
        let (before, after) = (old.get(key), new.get(key));
        let rule = rule_for(name, key, before, after, reach)?;
        let shown = |value: Option<&Value>| value.map(Value::to_string).unwrap_or_default();
        let what = if rule == Rule::CheckCommand {
            "what a check runs"
        } else {
            "build, lint, test or coverage configuration"
        };
        let hold = Hold::new(rule, Some(path), &format!("changes {what} (`{key}` in {path})"));
        Some(hold.showing(&shown(before), &shown(after)))
    });
    // Even an empty manifest tells a runner where a project starts.
    let comes_or_goes =
        versions.file.status != FileStatus::Modified && !paths::is_in_fixture_folder(path);
    let deed = format!("adds, moves or deletes a manifest ({path})");
    changed.or_else(|| comes_or_goes.then(|| Hold::new(Rule::Configuration, Some(path), &deed)))
}

fn rule_for(
    manifest: &str,
    key: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    reach: &Reach,
) -> Option<Rule> {
    let is_within = |table: &str| {
        key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    // Any script may be what CI, another script or a person runs the tests with.
    if let Some(script) = script_name(key) {
        return Some(if reach.runs_script(script) {
            Rule::CheckCommand
        } else {
            Rule::Configuration
        });
    }
    let is_free = if GROWING_LISTS.into_iter().any(is_within) {
        only_grows(old, new) || manifest == "package.json" && is_within("bin")
    } else if manifest != "cargo.toml" && key.split('.').any(|it| TOOL_TABLES.contains(&it)) {
        // A runner's plugin that leaves, or comes from elsewhere, takes its tests along.
        let is_version = |it: &Value| it.as_str().is_some_and(|it| !it.contains([':', '/']));
        old.is_none_or(Value::is_object) || new.is_some_and(is_version)
    } else {
        let mut free = FREE_KEYS.iter().filter(|(name, _)| *name == manifest);
        free.any(|(_, keys)| keys.split(' ').any(is_within))
            || key.split('.').any(|table| DEPENDENCY_TABLES.contains(&table))
    };
    (!is_free).then_some(Rule::Configuration)
}

/// The name of the script that has this key among a manifest's [`settings`].
pub(super) fn script_name(key: &str) -> Option<&str> {
    key.strip_prefix("scripts.").map(|it| it.trim_matches('"'))
}

/// A new Cargo target may have a name and a path. With more, it could switch off a file's tests.
fn only_grows(old: Option<&Value>, new: Option<&Value>) -> bool {
    let items = |list: Option<&Value>| -> Option<HashSet<Value>> {
        match list {
            Some(Value::Array(items)) => Some(items.iter().cloned().collect()),
            // A table among the settings is an empty one.
            Some(Value::Object(_)) | None => Some(HashSet::new()),
            Some(_) => None,
        }
    };
    let is_plain = |item: &Value| {
        item.as_object().is_none_or(|it| it.keys().all(|key| key == "name" || key == "path"))
    };
    items(old)
        .zip(items(new))
        .is_some_and(|(old, new)| old.is_subset(&new) && new.difference(&old).all(is_plain))
}

/// A manifest's values by their dotted keys. `None` if it does not parse.
pub(super) fn settings(name: &str, text: &str) -> Option<BTreeMap<String, Value>> {
    let document = match name.rsplit('.').next() {
        _ if text.trim().is_empty() => return Some(BTreeMap::new()),
        Some("cfg") => return Some(ini_options(text)),
        Some("toml") => serde_json::to_value(toml::from_str::<toml::Table>(text).ok()?).ok()?,
        _ => serde_json::from_str(text).ok()?,
    };
    let mut values = BTreeMap::new();
    let mut ahead = vec![(String::new(), document)];
    while let Some((key, value)) = ahead.pop() {
        match value {
            Value::Object(table) if key.is_empty() || !table.is_empty() => {
                ahead.extend(table.into_iter().map(|(name, value)| {
                    // Otherwise `"a.b"` could stand in for the `b` of `a`.
                    let is_plain = !name.is_empty() && !name.contains(['.', '"']);
                    let name = if is_plain { name } else { format!("{name:?}") };
                    (if key.is_empty() { name } else { format!("{key}.{name}") }, value)
                }));
            }
            value => drop(values.insert(key, value)),
        }
    }
    Some(values)
}

/// The lines of each option, by its section and its name.
fn ini_options(text: &str) -> BTreeMap<String, Value> {
    let mut options: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let (mut section, mut option) = ("", "");
    for line in
        text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.starts_with(['#', ';']))
    {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, option) = (name, "");
            continue;
        }
        if !line.starts_with(char::is_whitespace) {
            option = line.split(['=', ':']).next().unwrap_or(line).trim_end();
        }
        options.entry(format!("{section}.{option}")).or_default().push(line.trim());
    }
    options.into_iter().map(|(name, lines)| (name, Value::from(lines))).collect()
}
