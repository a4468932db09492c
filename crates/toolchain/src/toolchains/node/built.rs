//! The folders, such as `dist`, through which a package is loaded by its neighbours or its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use shepherd_code::is_test;
use shepherd_repo::{RepoPath, Result, Snapshot};

use super::MANIFEST;
use super::checks::{manager, manifest};
use crate::dependencies::Dependencies;
use crate::infer::Folder;
use crate::outputs::{Output, is_untracked};

const ENTRY_POINTS: [&str; 6] = ["main", "module", "exports", "types", "typings", "bin"];
const BUILD_SCRIPTS: [&str; 2] = ["build", "compile"];
/// Tests that load a build mostly do so alike.
const MOST_TESTS_READ: usize = 200;

struct Package {
    folder: Folder,
    manifest: Value,
}

pub(super) fn packages(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    let files = &project.snapshot;
    let mut packages = BTreeMap::new();
    for path in project.manifests().filter(|path| path.file_name() == MANIFEST) {
        let folder = Folder::holding(path);
        let manifest = manifest(files, &folder)?;
        let name = manifest["name"].as_str().map_or_else(|| path.to_string(), str::to_owned);
        packages.entry(name).or_insert(Package { folder, manifest });
    }
    let used: BTreeSet<_> = packages.values().flat_map(Package::dependencies).collect();
    let mut outputs = Vec::new();
    for (name, package) in &packages {
        let Package { folder, manifest } = package;
        let Some(script) = BUILD_SCRIPTS.iter().find(|it| manifest["scripts"][it].is_string())
        else {
            continue;
        };
        let paths = package.built(root, files)?;
        if !paths.is_empty()
            && (used.contains(&**name) || package.is_tested_by(name, &paths, files)?)
        {
            let folders = package.with_its_own(&packages).map(|it| it.path().cloned()).collect();
            let build = format!("{} run {script}", manager(files, folder)?);
            outputs.push(Output { paths, folders, kinds: Vec::new(), build });
        }
    }
    // A package is built from more folders than any that it depends on.
    outputs.sort_by_key(|output| output.folders.len());
    Ok(outputs)
}

impl Package {
    fn dependencies(&self) -> impl Iterator<Item = &str> {
        let fields = self.manifest.as_object().into_iter().flatten();
        let lists = fields.filter(|(key, _)| key.ends_with("ependencies"));
        lists.filter_map(|(_, list)| list.as_object()).flatten().map(|(name, _)| name.as_str())
    }

    /// Its folder, then those of the project's packages that it depends on, however indirectly.
    fn with_its_own<'a>(
        &'a self,
        all: &'a BTreeMap<String, Self>,
    ) -> impl Iterator<Item = &'a Folder> {
        let (mut found, mut done) = (vec![self], 0);
        while let Some(next) = found.get(done).copied() {
            for other in next.dependencies().filter_map(|name| all.get(name)) {
                if found.iter().all(|known| known.folder != other.folder) {
                    found.push(other);
                }
            }
            done += 1;
        }
        found.into_iter().map(|package| &package.folder)
    }

    /// The top of each entry point that `root` has and git does not.
    fn built(&self, root: &Path, files: &Snapshot) -> Result<Vec<RepoPath>> {
        let named = ENTRY_POINTS.iter().flat_map(|key| strings_in(&self.manifest[key]));
        let tops = named.filter_map(|path| path.trim_start_matches("./").split('/').next());
        let tops = tops.filter(|top| !top.starts_with('.') && *top != "node_modules");
        let mut built = Vec::new();
        for path in BTreeSet::from_iter(tops.filter_map(|top| self.folder.join(top))) {
            if is_untracked(root, files, &path)? {
                built.push(path);
            }
        }
        Ok(built)
    }

    /// Whether its tests load one of `built`, by its path or through the package itself.
    fn is_tested_by(&self, name: &str, built: &[RepoPath], files: &Snapshot) -> Result<bool> {
        let tops = built.iter().map(|path| format!("../{}", path.file_name()));
        let whole = [name, "..", "../"].map(|it| [format!("'{it}'"), format!("\"{it}\"")]);
        let signs: Vec<_> = tops.chain(whole.into_iter().flatten()).collect();
        let is_inside = |path: &RepoPath| {
            self.folder.path().is_none_or(|it| path.as_path().starts_with(it.as_path()))
        };
        let tests = files.entries()?.into_iter().filter(|it| {
            it.path.extension().is_some_and(|end| super::TOOLCHAIN.extensions.contains(&end))
                && it.mode.is_file()
                && is_inside(&it.path)
                && is_test(&it.path)
        });
        for test in tests.take(MOST_TESTS_READ) {
            let text = shepherd_code::text_of(files, &test.id)?;
            let mut imports = text
                .lines()
                .filter(|it| ["from ", "require(", "import("].iter().any(|word| it.contains(word)));
            if imports.any(|line| signs.iter().any(|sign| line.contains(sign))) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
