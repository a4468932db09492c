//! What installing a Python project leaves among its own files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shepherd_repo::{RepoPath, Result};
use url::Url;

use super::environments;
use crate::dependencies::{Dependencies, Installed, Kind};
use crate::infer::Folder;
use crate::outputs::{Apart, Output, is_untracked};

const COMPILED: [&str; 11] =
    ["c", "cc", "cpp", "cxx", "h", "hpp", "f90", "pxd", "pxi", "pyx", "rs"];
const BUILD_FILES: [&str; 2] = ["setup.py", "pyproject.toml"];
/// Where build tools are told to write a module with the project's version.
const VERSION_FILES: [&str; 4] = [
    "tool.setuptools_scm.version_file",
    "tool.setuptools_scm.write_to",
    "tool.hatch.build.hooks.vcs.version-file",
    "tool.hatch.build.hooks.version.path",
];

const WITH_SETUPTOOLS: &str = "python3 setup.py -q build_ext --inplace --force";

/// An environment need not hold the tools that built its packages. uv keeps those in its cache.
fn reinstall(options: &str) -> String {
    format!(
        "if command -v uv >/dev/null; then uv pip install -q --no-deps --reinstall {options}; \
         else python3 -m pip install -q --no-deps --force-reinstall --no-build-isolation {options}; fi"
    )
}

pub(super) fn outputs(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    Ok(extensions(project, root)?.into_iter().chain(installed_copies(project, root)).collect())
}

/// The project's own packages that are installed in its environments, and not as editable.
fn installed_copies(project: &Dependencies, root: &Path) -> Vec<Output> {
    let homes = homes(project);
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let environments = BTreeSet::from_iter(environments::inside(project, root).map(|it| it.path));
    let libraries = environments.iter().flat_map(|it| inside(root.join(it).join("lib")));
    let records = libraries.flat_map(|it| inside(it.join("site-packages")));
    let copy = |record: PathBuf| {
        let origin = record
            .extension()
            .filter(|it| *it == "dist-info")
            .map(|_| record.join("direct_url.json"))?;
        let from: Value = serde_json::from_slice(&fs::read(&origin).ok()?).ok()?;
        let folder = Url::parse(from["url"].as_str()?).ok()?.to_file_path().ok()?;
        let home =
            homes.iter().find(|it| it.path().map_or(root.into(), |it| root.join(it)) == folder)?;
        (from["dir_info"].is_object() && from["dir_info"]["editable"] != true).then_some(Output {
            paths: vec![RepoPath::from_path(origin.strip_prefix(root).ok()?).ok()?],
            is_installed: true,
            folder: home.path().cloned(),
            not_from: Apart::Nothing,
            build: reinstall("."),
        })
    };
    records.filter_map(copy).collect()
}

/// Version modules, and the metadata of an editable install.
pub(super) fn generated(project: &Dependencies, checkout: &Path) -> Vec<Installed> {
    let mut paths = Vec::new();
    for home in homes(project) {
        let settings = home.toml(&project.snapshot, "pyproject.toml").ok();
        let named = VERSION_FILES.iter().filter_map(|key| settings.as_ref()?.get(key)?.as_str());
        paths.extend(named.filter(|it| it.ends_with(".py")).filter_map(|it| home.join(it)));
        for folder in [Some(home.clone()), home.join("src").map(Folder::at)].iter().flatten() {
            for path in listed(checkout, folder) {
                let is_metadata = path.extension() == Some("egg-info");
                paths.extend(if is_metadata { Some(path) } else { path.join("_version.py").ok() });
            }
        }
    }
    let installed = |path: RepoPath| Installed { kind: Kind::Output, path: path.as_path().into() };
    paths.into_iter().map(installed).collect()
}

/// The extension modules that were built in place, by project.
fn extensions(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    let (files, homes) = (&project.snapshot, homes(project));
    let entries = files.entries()?;
    let has = |kinds: &'static [&str]| {
        entries.iter().filter(|it| it.path.extension().is_some_and(|end| kinds.contains(&end)))
    };
    if has(&COMPILED).next().is_none() {
        return Ok(Vec::new());
    }
    let packages: BTreeSet<_> =
        has(&["py", "pyi", "pyx"]).map(|it| Folder::holding(&it.path)).collect();
    let sources = homes.iter().filter_map(|home| home.join("src").map(Folder::at));
    let mut built: BTreeMap<Folder, Vec<RepoPath>> = BTreeMap::new();
    for folder in packages.into_iter().chain(sources).collect::<BTreeSet<_>>() {
        let Some(home) = folder.upwards().find(|it| homes.contains(it)) else { continue };
        for path in listed(root, &folder).filter(|path| path.extension() == Some("so")) {
            if is_untracked(root, files, &path)? {
                built.entry(home.clone()).or_default().push(path);
            }
        }
    }
    let output = |(home, mut paths): (Folder, Vec<_>)| {
        let reinstall = reinstall("-e .");
        let build = match home.has(files, "setup.py")? {
            true => format!(
                "if python3 -c 'import setuptools' 2>/dev/null; then {WITH_SETUPTOOLS}; el{reinstall}"
            ),
            false => reinstall,
        };
        paths.sort();
        let (folder, not_from) = (home.path().cloned(), Apart::PythonModules);
        Ok(Output { paths, is_installed: false, folder, not_from, build })
    };
    built.into_iter().map(output).collect()
}

fn homes(project: &Dependencies) -> BTreeSet<Folder> {
    let manifests = project.manifests().filter(|path| BUILD_FILES.contains(&&*path.file_name()));
    manifests.map(Folder::holding).collect()
}

fn listed<'a>(root: &Path, folder: &'a Folder) -> impl Iterator<Item = RepoPath> + use<'a> {
    let place = folder.path().map_or_else(|| root.to_owned(), |path| root.join(path));
    let entries = fs::read_dir(place).into_iter().flatten().flatten();
    entries.filter_map(|entry| folder.join(entry.file_name().to_str()?))
}
