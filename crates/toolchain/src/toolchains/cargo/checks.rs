//! The checks of Cargo workspaces and packages.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_policy::Globs;
use shepherd_repo::Result;

use super::MANIFEST;
use crate::infer::{Folder, Implied, Project, Purpose, Toml, is_plain};

const CLIPPY_SETTINGS: [&str; 2] = ["clippy.toml", ".clippy.toml"];
/// Beside a workspace's manifest, these bear on all of its packages.
const SHARED: [&str; 4] = [MANIFEST, "Cargo.lock", CLIPPY_SETTINGS[0], CLIPPY_SETTINGS[1]];

#[derive(Default)]
struct Selection {
    packages: BTreeSet<String>,
    /// The change cannot be pinned to packages that the default branch knows.
    is_whole: bool,
    uses_clippy: bool,
}

pub(super) fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let mut workspaces: BTreeMap<Folder, Selection> = BTreeMap::new();
    let shared = project.touched_folders(&SHARED);
    let mut packages = BTreeSet::new();
    for touched in project.touched_folders(&["rs"]).union(&shared) {
        let Some(package) = touched.nearest_with(project.trusted, MANIFEST)? else { continue };
        let is_same = touched.nearest_with(project.head, MANIFEST)?.as_ref() == Some(&package);
        packages.insert((package, is_same));
    }
    for (package, is_same) in packages {
        let manifest = package.toml(project.trusted, MANIFEST)?;
        let (root, is_listed) = workspace_of(project, &package)?;
        let name = name_in(&manifest).filter(|name| is_plain(name));
        let is_known =
            is_listed && is_same && name == name_in(&package.toml(project.head, MANIFEST)?);
        let uses_clippy = manifest.has("lints.clippy")
            || root.toml(project.trusted, MANIFEST)?.has("workspace.lints.clippy")
            || root.has_any(project.trusted, &CLIPPY_SETTINGS)?;
        let is_shared = shared.contains(&root);
        let selection = workspaces.entry(root).or_default();
        selection.uses_clippy |= uses_clippy;
        match name {
            Some(name) if is_known && !is_shared => drop(selection.packages.insert(name)),
            _ => selection.is_whole = true,
        }
    }

    let mut implied = Vec::new();
    for (root, selection) in workspaces {
        if !root.has(project.head, MANIFEST)? {
            continue;
        }
        let scope = if selection.is_whole {
            "--workspace".to_owned()
        } else {
            selection.packages.iter().map(|name| format!("-p {name}")).collect::<Vec<_>>().join(" ")
        };
        // Otherwise Cargo would rewrite a lockfile that is part of the change.
        let locked = if root.has(project.head, "Cargo.lock")? { " --locked" } else { "" };
        let verb = if selection.uses_clippy { "clippy" } else { "check" };
        let compile = format!("cargo {verb} {scope} --all-targets{locked}");
        implied.push(root.implies(&format!("cargo-{verb}"), Purpose::Static, compile));
        let test = format!("cargo test {scope}{locked}");
        implied.push(root.implies("cargo-test", Purpose::Test, test));
    }
    Ok(implied)
}

fn name_in(manifest: &Toml) -> Option<String> {
    manifest.get("package.name")?.as_str().map(str::to_owned)
}

/// The root that Cargo builds `package` from, and whether it lists the package. One that it does
/// not list may still be a member, as a path dependency.
fn workspace_of(project: &Project<'_>, package: &Folder) -> Result<(Folder, bool)> {
    for folder in package.upwards() {
        let manifest = folder.toml(project.trusted, MANIFEST)?;
        let inside = format!("{}/{MANIFEST}", package.below(&folder));
        let lists = |key| {
            let folders = manifest.strings(key).map(|path| path.trim_start_matches("./"));
            let patterns = folders.map(|path| format!("{}/**", path.trim_end_matches('/')));
            Globs::new(patterns).is_ok_and(|globs| globs.matches(&inside))
        };
        if manifest.has("workspace") && !lists("workspace.exclude") {
            let is_listed = folder == *package || lists("workspace.members");
            return Ok((folder, is_listed));
        }
    }
    Ok((package.clone(), true))
}
