//! The folders, such as `dist`, through which a package is loaded by its neighbours or its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use serde_json::Value;
use shepherd_code::paths::is_docs;
use shepherd_code::skip::is_lockfile;
use shepherd_code::{is_test, text_of};
use shepherd_policy::POLICY_FILES;
use shepherd_repo::{Entry, RepoPath, Result, Snapshot};

use super::checks::{manager, manifest};
use super::{MANIFEST, TOOLCHAIN};
use crate::dependencies::Dependencies;
use crate::infer::{Folder, quote};
use crate::outputs::{Build, Output, Role, Sources, Survey, is_untracked};

const ENTRY_POINTS: [&str; 6] = ["main", "module", "exports", "types", "typings", "bin"];
const BUILD_SCRIPTS: [&str; 2] = ["build", "compile"];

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

/// What one command builds.
#[derive(Default)]
struct Group<'a> {
    packages: Vec<&'a Package>,
    paths: Vec<RepoPath>,
}

pub(super) fn packages(project: &Dependencies, root: &Path) -> Result<Vec<Output>> {
    let (files, packages) = (&project.snapshot, all(project)?);
    let used: BTreeSet<_> = packages.values().flat_map(Package::dependencies).collect();
    let (entries, mut groups) = (files.entries()?, BTreeMap::<_, Group>::new());
    for (name, package) in &packages {
        let paths = package.built(root, files)?;
        if paths.is_empty() {
            continue;
        }
        let is_loaded =
            used.contains(&**name) || package.is_loaded(name, &paths, files, &entries)?;
        // A package with no script of its own is built from the workspace's root.
        let builder = package.folder.upwards().find_map(|folder| {
            Some((
                folder.clone(),
                packages.values().find(|it| it.folder == folder)?.build_script()?,
            ))
        });
        let (folder, script) = builder.filter(|_| is_loaded).unzip();
        let folder = folder.unwrap_or_else(|| package.folder.clone());
        let group = groups.entry((folder, script, is_loaded)).or_default();
        group.packages.push(package);
        group.paths.extend(paths);
    }

    let copies = copies(&packages, root);
    if groups.is_empty() && copies.is_empty() {
        return Ok(Vec::new());
    }
    let (mut survey, mut outputs) = (Survey::new(files, &entries, root), Vec::new());
    for ((folder, script, is_loaded), group) in groups {
        let own = group.packages.iter().flat_map(|it| it.with_its_own(&packages));
        let homes = Vec::from_iter(BTreeSet::from_iter(own.chain([&folder]).cloned()));
        let sources = sources(&mut survey, &packages, &homes, &group.paths)?;
        // With its notes of the last build, the compiler would write only what has changed.
        let notes =
            group.packages.iter().map(|it| Path::new(".").join(it.folder.below(&folder)).join(""));
        let notes = notes.map(|it| format!("{}*.tsbuildinfo ", quote(&it.to_string_lossy())));
        let start = format!("rm -f {}&& {}", String::from_iter(notes), manager(files, &folder)?);
        let output = Output {
            paths: group.paths,
            role: if is_loaded { Role::Scripted } else { Role::Unloaded },
            folder: folder.path().cloned(),
            sources,
            build: script.map(|script| format!("{start} run {script}")),
        };
        outputs.push((homes.len(), output));
    }
    for (copy, package) in copies {
        let homes = Vec::from_iter(package.with_its_own(&packages).cloned());
        let (from, to) = (package.folder.word(), quote(&copy.to_str_lossy()));
        let build = format!(
            "find ./{to} -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {{}} + && \
             tar -cf - -C ./{from} --exclude node_modules . | tar -xf - -C ./{to}"
        );
        let sources = sources(&mut survey, &packages, &homes, &[])?;
        let (paths, build) = (vec![copy], Some(build));
        outputs.push((
            homes.len(),
            Output { paths, role: Role::Installed, folder: None, sources, build },
        ));
    }
    // A package depends on more than any of those does.
    outputs.sort_by_key(|(depends_on, _)| *depends_on);
    Ok(outputs.into_iter().map(|(_, output)| output).collect())
}

/// Where a package of the project is installed as a copy, as Yarn 1 and pnpm do for `file:`.
fn copies<'a>(
    packages: &'a BTreeMap<String, Package>,
    root: &Path,
) -> BTreeMap<RepoPath, &'a Package> {
    let mut copies = BTreeMap::new();
    for user in packages.values() {
        for (name, version) in user.asked_for() {
            let source = match version.as_str().and_then(|it| it.split_once(':')) {
                Some(("file", path)) => {
                    let folder = user.folder.join(path.trim_end_matches('/')).map(Folder::at);
                    packages.values().find(|it| Some(&it.folder) == folder.as_ref())
                }
                Some(("workspace", _)) => packages.get(name),
                _ => None,
            };
            let Some(source) = source.filter(|it| it.folder.path().is_some()) else { continue };
            let places =
                user.folder.upwards().filter_map(|it| it.join(&format!("node_modules/{name}")));
            let real = places.into_iter().find_map(|place| root.join(place).canonicalize().ok());
            let inside = real.as_deref().and_then(|real| real.strip_prefix(root).ok());
            let copy = inside.filter(|path| path.iter().any(|it| it == "node_modules"));
            copies.extend(copy.and_then(|it| RepoPath::from_path(it).ok()).map(|it| (it, source)));
        }
    }
    copies
}

/// Those of the build that writes `paths` from the packages in `homes`.
fn sources(
    survey: &mut Survey,
    packages: &BTreeMap<String, Package>,
    homes: &[Folder],
    paths: &[RepoPath],
) -> Result<Sources> {
    let mut sources = Sources::default();
    for Package { folder, .. } in packages.values() {
        folder.path().into_iter().for_each(|path| sources.set(path, homes.contains(folder)));
    }
    let own = packages.values().filter(|it| homes.contains(&it.folder));
    let commands = own.flat_map(|package| {
        package.scripts(&BUILD_SCRIPTS).map(|command| (&package.folder, command))
    });
    let reads = |path: &RepoPath| {
        path.file_name() != MANIFEST
            && !is_settings_of(path, &[TOOLCHAIN.runners, &["eslint", "ignore"]].concat())
            && Folder::holding(path).upwards().any(|it| homes.contains(&it))
    };
    let commands = &Vec::from_iter(commands);
    survey.sources(sources, &Build { homes, paths, reads: &reads, commands })
}

/// As `vitest.config.ts`, `.eslintrc` and `.gitignore` are.
fn is_settings_of(path: &RepoPath, tools: &[&str]) -> bool {
    let name = path.file_name();
    tools.iter().any(|tool| {
        name.starts_with(&format!("{tool}.config.")) || name.starts_with('.') && name.contains(tool)
    })
}

impl Package {
    fn build_script(&self) -> Option<&'static str> {
        BUILD_SCRIPTS.into_iter().find(|it| self.manifest["scripts"][it].is_string())
    }

    /// The commands of the scripts that have one of `words` in their names.
    fn scripts<'a>(&'a self, words: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let all = self.manifest["scripts"].as_object().into_iter().flatten();
        let named = all.filter(|(name, _)| words.iter().any(|word| name.contains(word)));
        named.filter_map(|(_, command)| command.as_str())
    }

    /// The name and the version of each dependency.
    fn asked_for(&self) -> impl Iterator<Item = (&String, &Value)> {
        let fields = self.manifest.as_object().into_iter().flatten();
        let lists = fields.filter(|(key, _)| key.ends_with("ependencies"));
        lists.filter_map(|(_, list)| list.as_object()).flatten()
    }

    fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.asked_for().map(|(name, _)| name.as_str())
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

    /// Of each entry point, the outermost folder or file that `root` has and git does not.
    fn built(&self, root: &Path, files: &Snapshot) -> Result<Vec<RepoPath>> {
        let named = ENTRY_POINTS.iter().flat_map(|key| strings_in(&self.manifest[key]));
        let named = named.map(|path| path.trim_start_matches("./"));
        let mut built = BTreeSet::new();
        for named in named.filter(|it| !it.starts_with('.') && !it.starts_with("node_modules")) {
            // `main` may leave out its file's extension.
            let whole = [named.to_owned(), format!("{named}.js")];
            let on_the_way = named.match_indices('/').map(|(end, _)| named[..end].to_owned());
            for path in on_the_way.chain(whole).filter_map(|it| self.folder.join(&it)) {
                if is_untracked(root, files, &path)? {
                    built.insert(path);
                    break;
                }
            }
        }
        Ok(built.into_iter().collect())
    }

    /// Whether a test may load or run one of `built`, by its path or through the package itself.
    fn is_loaded(
        &self,
        name: &str,
        built: &[RepoPath],
        files: &Snapshot,
        entries: &[Entry],
    ) -> Result<bool> {
        let any =
            |names: Vec<String>| Vec::from_iter(names.iter().map(|it| regex::escape(it))).join("|");
        let tops = any(built.iter().map(|path| path.file_name().into_owned()).collect());
        let programs =
            self.manifest["bin"].as_object().into_iter().flat_map(|it| it.keys().cloned());
        let names = any(programs.chain([name.to_owned()]).collect());
        let signs = [
            format!(
                r#"(^|[\s'"`/])({tops})(['"`/]|$)|(from |require\(|import\(|exec\w*\(|spawn\w*\()['"`](({names})[ '"`/]|(\.\./?)+['"`])"#
            ),
            // A launcher or a server may be what a test or a service starts.
            format!(r#"(from |require\(|import[ (])['"](\.\.?/)+({tops})['"/]"#),
            // A workspace lets any file import a package that no manifest asks for.
            format!(
                r#"{}|(from |require\(|import[ (])['"]{}['"/]"#,
                any(built.iter().map(ToString::to_string).collect()),
                regex::escape(name)
            ),
        ];
        let [Ok(in_a_test), Ok(in_code), Ok(from_outside)] = signs.map(|it| Regex::new(&it)) else {
            return Ok(true);
        };
        if self.scripts(&["test"]).any(|command| in_a_test.is_match(command)) {
            return Ok(true);
        }
        for Entry { path, id, .. } in entries.iter().filter(|it| it.mode.is_file()) {
            let is_for_tests = is_test(path) || is_settings_of(path, TOOLCHAIN.runners);
            let is_inside = Folder::holding(path).upwards().any(|it| it == self.folder);
            let is_script = path.extension().is_some_and(|it| TOOLCHAIN.extensions.contains(&it));
            let sign = match (is_inside, is_for_tests) {
                _ if is_docs(path) || is_lockfile(&path.file_name()) => continue,
                // A check or a service may start the build by its path.
                _ if POLICY_FILES.contains(&&*path.to_str_lossy()) => &in_a_test,
                (true, true) => &in_a_test,
                (true, false) => &in_code,
                (false, true) => &from_outside,
                (false, false) if is_script => &from_outside,
                (false, false) => continue,
            };
            if sign.is_match(&text_of(files, id)?) {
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
