//! The areas in which a patch needs a second model's word, whatever the checks say.
//!
//! A false alarm costs one model call, so the signs err towards raising one.

mod interface;
mod signs;

use std::collections::BTreeMap;

use shepherd_code::Versions;
use shepherd_code::paths::{self, Lowered};
use shepherd_code::skip::is_lockfile;
use shepherd_repo::{Change, RepoPath, Result};
use strum::Display;

use crate::manifests;
use crate::scope::ProductLines;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Area {
    Authentication,
    Permissions,
    Billing,
    #[strum(to_string = "data deletion")]
    DataDeletion,
    Migrations,
    Concurrency,
    #[strum(to_string = "a public API")]
    PublicApi,
    Dependencies,
    #[strum(to_string = "a widely shared abstraction")]
    SharedAbstraction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Risk {
    pub area: Area,
    /// The first file that shows it.
    pub path: RepoPath,
}

/// A manifest's key with one of these in it says what the package depends on.
const DEPENDENCY_KEYS: [&str; 8] =
    ["dependenc", "require", "patch.", "overrides", "resolutions", "imports", "sources", "options"];
const DEPENDENCY_FILES: [&str; 12] = [
    "go.mod",
    "gemfile",
    "pipfile",
    "setup.py",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "mix.exs",
    "package.swift",
    "environment.yml",
    "pnpm-workspace.yaml",
];

/// Each area that `patch` touches, once.
pub fn risks(patch: &Change) -> Result<Vec<Risk>> {
    let mut found = BTreeMap::new();
    let mut reshaped = Vec::new();
    for file in &patch.files {
        let lines = ProductLines::of(patch, file)?;
        let is_aside = file.paths().all(paths::is_test_or_docs);
        let is_inert = lines.added.is_empty() && lines.removed.is_empty() && !file.hunks.is_empty();
        if is_aside || is_inert {
            continue;
        }
        let versions = Versions::read(patch, file)?;
        let mut areas = Vec::new();
        if changes_dependencies(&versions) {
            areas.push(Area::Dependencies);
        } else {
            areas.extend(signs::areas(&versions, &lines));
            let impact = interface::impact(&versions);
            areas.extend(impact.is_public.then_some(Area::PublicApi));
            reshaped.extend(impact.changed_names.into_iter().map(|name| (name, &file.path)));
        }
        for area in areas {
            found.entry(area).or_insert(&file.path);
        }
    }
    found.extend(
        interface::widely_used(&patch.base, &reshaped)?.map(|it| (Area::SharedAbstraction, it)),
    );
    Ok(found.into_iter().map(|(area, path)| Risk { area, path: path.clone() }).collect())
}

fn changes_dependencies(versions: &Versions) -> bool {
    let path = &versions.file.path;
    let lower = Lowered::of(path);
    if manifests::is_manifest(path) {
        let dependencies = |text: &str| {
            let mut settings = manifests::settings(lower.name(), text)?;
            settings.retain(|key, _| {
                DEPENDENCY_KEYS.iter().any(|sign| key.to_lowercase().contains(sign))
            });
            Some(settings)
        };
        return dependencies(&versions.old) != dependencies(&versions.new);
    }
    is_lockfile(&path.to_str_lossy())
        || DEPENDENCY_FILES.contains(&lower.name())
        || lower.is_under(&["vendor", "third_party", "requirements"])
        || (matches!(lower.extension(), "txt" | "in")
            && ["requirements", "constraints"].iter().any(|it| lower.stem().contains(it)))
}
