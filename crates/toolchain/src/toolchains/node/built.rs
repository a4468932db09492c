//! The folders, such as `dist`, through which a package is loaded by its neighbours or its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use serde_json::Value;
use shepherd_code::is_test;
use shepherd_repo::{RepoPath, Result, Snapshot};

use super::MANIFEST;
use super::checks::{manager, manifest};
use crate::dependencies::Dependencies;
use crate::infer::Folder;
use crate::outputs::{Apart, Output, is_untracked};

const ENTRY_POINTS: [&str; 6] = ["main", "module", "exports", "types", "typings", "bin"];
const BUILD_SCRIPTS: [&str; 2] = ["build", "compile"];
/// Tests that load a build mostly do so alike.
const MOST_READ: usize = 200;

struct Package {
    folder: Folder,
    manifest: Value,
}

fn all(project: &Dependencies) -> Result<BTreeMap<String, Package>> {
    let mut packages = BTreeMap::new();
    for path in project.manifests().filter(|path| path.file_name() == MANIFEST) {
        let folder = Folder::holding(path);
        let manifest = manifest(&project.snapshot, &folder)?;
        let name = manifest["name"].as_str().filter(|name| !packages.contains_key(*name));
        packages.insert(
            name.map_or_else(|| path.to_string(), str::to_owned),
            Package { folder, manifest },
        );
    }
    Ok(packages)
}

/// `folder`, and the packages of the project that the one in it depends on.
pub(crate) fn with_dependencies(
    project: &Dependencies,
    folder: &Folder,
) -> Result<Option<Vec<Folder>>> {
    let all = all(project)?;
    let own = all.values().find(|package| package.folder == *folder);
    Ok(own.map(|own| own.with_its_own(&all).cloned().collect()))
}

pub(super) fn packages(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    let (files, packages) = (&project.snapshot, all(project)?);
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
            let own = Vec::from_iter(package.with_its_own(&packages));
            let others = packages.values().map(|it| &it.folder);
            let others = others.filter_map(|it| Some((it.path()?.clone(), own.contains(&it))));
            // With its notes of the last build, the compiler would write only what has changed.
            let build =
                format!("rm -f ./*.tsbuildinfo && {} run {script}", manager(files, folder)?);
            let (folder, not_from) = (folder.path().cloned(), Apart::Packages(others.collect()));
            outputs
                .push((own.len(), Output { paths, is_installed: false, folder, not_from, build }));
        }
    }
    // A package depends on more than any of those does.
    outputs.sort_by_key(|(depends_on, _)| *depends_on);
    Ok(outputs.into_iter().map(|(_, output)| output).collect())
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

    /// Whether its tests may load or run one of `built`, by its path or through the package itself.
    fn is_tested_by(&self, name: &str, built: &[RepoPath], files: &Snapshot) -> Result<bool> {
        let any =
            |names: Vec<String>| Vec::from_iter(names.iter().map(|it| regex::escape(it))).join("|");
        let tops = any(built.iter().map(|path| path.file_name().into_owned()).collect());
        let programs =
            self.manifest["bin"].as_object().into_iter().flat_map(|it| it.keys().cloned());
        let names = any(programs.chain([name.to_owned()]).collect());
        let sign = format!(
            r#"(^|[\s'"`/])({tops})['"`/]|(from |require\(|import\(|exec\w*\(|spawn\w*\()['"`](({names})[ '"`/]|(\.\./?)+['"`])"#
        );
        let Ok(sign) = Regex::new(&sign) else { return Ok(true) };
        if self.manifest["scripts"]["test"].as_str().is_some_and(|script| sign.is_match(script)) {
            return Ok(true);
        }
        // A launcher or a server near the top may be what a test or a service starts.
        let import = format!(r#"(from |require\(|import\()['"]\.\.?/({tops})['"/]"#);
        let Ok(import) = Regex::new(&import) else { return Ok(true) };
        let scripts = files.entries()?.into_iter().filter(|it| {
            it.mode.is_file()
                && it.path.extension().is_some_and(|end| super::TOOLCHAIN.extensions.contains(&end))
        });
        let signs = scripts.filter_map(|it| {
            let depth = Folder::holding(&it.path).upwards().position(|up| up == self.folder)?;
            if is_test(&it.path) {
                Some((it, &sign))
            } else {
                (depth <= 1).then_some((it, &import))
            }
        });
        let (tests, others): (Vec<_>, Vec<_>) = signs.partition(|(it, _)| is_test(&it.path));
        for (script, sign) in
            [tests, others].into_iter().flat_map(|all| all.into_iter().take(MOST_READ))
        {
            if sign.is_match(&shepherd_code::text_of(files, &script.id)?) {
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
