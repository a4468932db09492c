//! What installing a Python project leaves among its own files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shepherd_code::{identifiers, text_of};
use shepherd_exec::entries;
use shepherd_repo::{Entry, RepoPath, Result, Snapshot};
use url::Url;

use super::{environments, is_manifest};
use crate::dependencies::{Dependencies, Installed, Kind};
use crate::infer::Folder;
use crate::outputs::{Build, Output, Role, Sources, Survey, is_untracked};

const BUILD_FILES: [&str; 2] = ["setup.py", "pyproject.toml"];
/// Where build tools are told to write a module with the project's version.
const VERSION_FILES: [&str; 4] = [
    "tool.setuptools_scm.version_file",
    "tool.setuptools_scm.write_to",
    "tool.hatch.build.hooks.vcs.version-file",
    "tool.hatch.build.hooks.version.path",
];

const WITH_SETUPTOOLS: &str = "python3 setup.py -q build_ext --inplace --force";

/// An installer that ran in a scratch tree would point the user's own environment at that tree.
const ONLY_INSIDE: &str = r#"case $(python3 -c 'import sys; print(sys.prefix)') in "${SHEPHERD_SCRATCH_TREE-}"*) ;; *) echo 'the project has to be built again, which needs its environment in a .venv inside it'; exit 127 ;; esac"#;

/// An environment need not hold the tools that built its packages. uv keeps those in its cache.
fn reinstall(options: &str) -> String {
    format!(
        "{ONLY_INSIDE}; if command -v uv >/dev/null; \
         then uv pip install -q --python \"$(command -v python3)\" --no-deps --reinstall {options}; \
         else python3 -m pip install -q --no-deps --force-reinstall --no-build-isolation {options}; fi"
    )
}

pub(super) fn outputs(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    let (files, entries) = (&project.snapshot, project.snapshot.entries()?);
    let mut found = Vec::new();
    for (home, paths) in extensions(project, &entries, root)? {
        let reinstall = reinstall("-e .");
        let build = match home.has(files, "setup.py")? {
            true => format!(
                "if python3 -c 'import setuptools' 2>/dev/null; then {WITH_SETUPTOOLS}; else {reinstall}; fi"
            ),
            false => reinstall,
        };
        let sources = without_modules(files, &entries, &home, &paths)?;
        found.push((Role::Compiled, home, paths, sources, build));
    }
    for Install { home, record, is_editable } in installs(project, root) {
        if !is_editable {
            // Setuptools would pack what an earlier build left there, though its source is gone.
            let tidy = if home.has(files, "build/lib")? { "" } else { "rm -rf build/lib; " };
            let build = format!("{tidy}{}", reinstall("."));
            found.push((Role::Installed, home, vec![record], Sources::default(), build));
        } else if found.iter().all(|(_, built, ..)| *built != home) {
            let sources = without_modules(files, &entries, &home, &[])?;
            found.push((Role::Installed, home, vec![record], sources, reinstall("-e .")));
        }
    }
    let surveyed = if found.is_empty() { &[][..] } else { &entries };
    let mut survey = Survey::new(files, surveyed, root);
    let output = |(role, home, paths, sources, build): (_, Folder, Vec<_>, _, _)| {
        // What only declares the project names its tests for other tools, and a build runs no
        // script of another folder unless one of its own says so.
        let reads = |path: &RepoPath| match path.extension() {
            Some("py") => Folder::holding(path) == home,
            Some("in") => false,
            _ => !is_manifest(path) && !path.file_name().starts_with('.'),
        };
        let homes = std::slice::from_ref(&home);
        let sources = survey
            .sources(sources, &Build { homes, paths: &paths, reads: &reads, commands: &[] })?;
        Ok(Output { paths, role, folder: home.path().cloned(), sources, build: Some(build) })
    };
    found.into_iter().map(output).collect()
}

struct Install {
    home: Folder,
    /// The installer's note of where it came from.
    record: RepoPath,
    is_editable: bool,
}

/// The project's own packages of which its environments hold code: a copy, or the compiled part of
/// an editable install.
fn installs(project: &Dependencies, root: &Path) -> Vec<Install> {
    let homes = homes(project);
    let environments = BTreeSet::from_iter(environments::inside(project, root).map(|it| it.path));
    let libraries = environments.iter().flat_map(|it| entries(&root.join(it).join("lib")));
    let records = libraries.flat_map(|it| entries(&it.join("site-packages")));
    let normal = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
    let name_of = |home: &Folder| {
        let settings = home.toml(&project.snapshot, "pyproject.toml").ok()?;
        let name = ["project.name", "tool.poetry.name"].iter().find_map(|it| settings.get(it))?;
        name.as_str().map(normal)
    };
    let copy = |record: PathBuf| {
        let (name, _) =
            record.file_name()?.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        let origin = record.join("direct_url.json");
        let from: Value = serde_json::from_slice(&fs::read(&origin).ok()?).ok()?;
        let source = Url::parse(from["url"].as_str()?).ok()?.to_file_path().ok()?;
        // It may have come by way of a wheel.
        let home = homes.iter().find(|home| {
            home.path().map_or(root.into(), |it| root.join(it)) == source
                || from["dir_info"].is_null() && name_of(home) == Some(normal(name))
        })?;
        let is_editable = from["dir_info"]["editable"] == true;
        let has_code =
            !is_editable || fs::read_to_string(record.join("RECORD")).ok()?.contains(".so,");
        let record = RepoPath::from_path(origin.strip_prefix(root).ok()?).ok()?;
        has_code.then(|| Install { home: home.clone(), record, is_editable })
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

/// The extension modules that were built in place, by project. With mypyc, Cython or cffi, all of
/// their sources may be in Python.
fn extensions(
    project: &Dependencies,
    entries: &[Entry],
    root: &Path,
) -> Result<BTreeMap<Folder, Vec<RepoPath>>> {
    let homes = homes(project);
    let modules =
        entries.iter().filter(|it| matches!(it.path.extension(), Some("py" | "pyi" | "pyx")));
    let packages = modules.map(|it| Folder::holding(&it.path));
    let sources = homes.iter().filter_map(|home| home.join("src").map(Folder::at));
    let mut built: BTreeMap<Folder, Vec<RepoPath>> = BTreeMap::new();
    for folder in packages.chain(sources).collect::<BTreeSet<_>>() {
        let Some(home) = folder.upwards().find(|it| homes.contains(it)) else { continue };
        for path in listed(root, &folder).filter(|path| path.extension() == Some("so")) {
            if is_untracked(root, &project.snapshot, &path)? {
                built.entry(home.clone()).or_default().push(path);
            }
        }
    }
    built.values_mut().for_each(|paths| paths.sort());
    Ok(built)
}

/// Leaves out the modules of packages, unless they go into the extensions that were `built`: as one
/// does that a script in `home` names, and as all may once one of them has been compiled.
fn without_modules(
    files: &Snapshot,
    entries: &[Entry],
    home: &Folder,
    built: &[RepoPath],
) -> Result<Sources> {
    let stem = |path: &RepoPath| path.file_name().split('.').next().unwrap_or_default().to_owned();
    let mut sources = Sources::default();
    for path in built {
        if Folder::holding(path).has(files, &format!("{}.py", stem(path)))? {
            return Ok(sources);
        }
    }
    let python = entries.iter().filter(|it| matches!(it.path.extension(), Some("py" | "pyi")));
    let (scripts, modules): (Vec<_>, Vec<_>) =
        python.partition(|it| Folder::holding(&it.path) == *home);
    let mut named = BTreeSet::new();
    for script in scripts {
        named.extend(identifiers(&text_of(files, &script.id)?).map(str::to_owned));
    }
    for Entry { path, .. } in modules {
        if !named.contains(&stem(path)) && Folder::holding(path).has(files, "__init__.py")? {
            sources.set(path, false);
        }
    }
    Ok(sources)
}

fn homes(project: &Dependencies) -> BTreeSet<Folder> {
    let manifests = project.manifests().filter(|path| BUILD_FILES.contains(&&*path.file_name()));
    manifests.map(Folder::holding).collect()
}

fn listed<'a>(root: &Path, folder: &'a Folder) -> impl Iterator<Item = RepoPath> + use<'a> {
    let place = folder.path().map_or_else(|| root.to_owned(), |path| root.join(path));
    entries(&place).filter_map(|path| folder.join(path.file_name()?.to_str()?))
}
