//! The commands that run a project's tests, and which of them can reach a file.

use std::path::Path;

use shepherd_code::paths::{Lowered, is_named_as_test, is_test_code};
use shepherd_code::{identifiers, text_of};
use shepherd_policy::Policy;
use shepherd_repo::{Change, FileChange, RepoPath, Result, Snapshot};

use crate::conditions::{families_of, runs_tests, words};
use crate::dependencies::Dependencies;
use crate::infer::{Folder, Implied, Project, Purpose};
use crate::outputs::{Role, is_compiled};
use crate::plan::{self, Planned};
use crate::toolchains::{self, Toolchain};

/// How many test files are searched for a module's name.
const MOST_FILES_READ: usize = 500;

pub struct Suites {
    pub checks: Vec<Planned>,
    /// For each check that was inferred.
    implied_by: Vec<Option<Implier>>,
}

#[derive(Clone, Copy)]
struct Implier {
    toolchain: &'static Toolchain,
    /// The checkout has a compiled extension for it, whose sources are in another language.
    has_extensions: bool,
}

impl Implier {
    fn may_load(self, source: &RepoPath) -> bool {
        self.toolchain.builds_from(source) || self.has_extensions && is_compiled(source)
    }
}

impl Suites {
    /// The policy's checks that run tests. With none, those that the default branch's manifests imply.
    pub fn of(
        policy: &Policy,
        trusted: &Snapshot,
        change: &Change,
        checkout: &Path,
    ) -> Result<Self> {
        let paths = change.files.iter().flat_map(FileChange::paths);
        let paths = Vec::from_iter(paths.map(RepoPath::to_str_lossy));
        let mut checks = plan::named(policy, |it| it.applies_to(paths.iter().map(AsRef::as_ref)));
        checks.retain(runs_tests);
        if !checks.is_empty() {
            checks.retain(|check| check.applies);
            return Ok(Self { implied_by: vec![None; checks.len()], checks });
        }
        // As if every file had changed: the tests of a package that uses this one can reach it too.
        let touched = Vec::from_iter(change.head.entries()?.into_iter().map(|entry| entry.path));
        let project = Project { trusted, base: &change.head, head: &change.head, touched };
        let mut suites = Self { checks: Vec::new(), implied_by: Vec::new() };
        let has_compiled = change.files.iter().any(|file| is_compiled(&file.path));
        let dependencies = has_compiled.then(|| Dependencies::of(&change.head)).transpose()?;
        for toolchain in toolchains::ALL {
            let outputs =
                dependencies.as_ref().map(|it| (toolchain.outputs)(it, checkout)).transpose()?;
            let has_extensions = outputs.iter().flatten().any(|it| it.role == Role::Compiled);
            let implier = Implier { toolchain, has_extensions };
            if !change.files.iter().any(|file| implier.may_load(&file.path)) {
                continue;
            }
            let mut implied = (toolchain.checks)(&project)?;
            implied.retain(|it| it.purpose == Purpose::Test);
            if implied.is_empty() {
                implied.extend(with_no_settings(toolchain, &project));
            }
            for mut found in implied {
                let folder =
                    checkout.join(found.folder.path().map_or(Path::new(""), RepoPath::as_path));
                found.command =
                    (toolchain.as_installed)(&found.command, &folder).unwrap_or(found.command);
                suites.implied_by.push(Some(implier));
                suites.checks.push(found.into());
            }
        }
        Ok(suites)
    }

    /// The places in [`Self::checks`] of those that may run `source`, the nearest first. It is empty
    /// unless one of them is for the file's language, or does not show what it is for.
    pub fn reaching(&self, source: &RepoPath, files: &Snapshot) -> Result<Vec<usize>> {
        let above = Vec::from_iter(Folder::holding(source).upwards());
        let distance = |check: &Planned| above.iter().position(|it| *it == check.folder);
        let (mut found, mut suits) = (Vec::new(), false);
        for (at, (check, implied_by)) in self.checks.iter().zip(&self.implied_by).enumerate() {
            let families = families_of(&words(&check.command));
            let is_own = |family: &usize| toolchains::ALL[*family].builds_from(source);
            let is_own = families.is_empty() || families.iter().any(is_own);
            let may_reach = match implied_by {
                None => true,
                Some(implier) if !implier.may_load(source) => false,
                Some(Implier { toolchain, .. }) => {
                    distance(check).is_some()
                        || depends_on(&check.folder, &above, toolchain, files)?
                }
            };
            if may_reach {
                suits |= is_own || is_compiled(source);
                found.push((!is_own, distance(check).unwrap_or(usize::MAX), at));
            }
        }
        found.sort_unstable();
        Ok(found.into_iter().filter(|_| suits).map(|(.., at)| at).collect())
    }
}

fn with_no_settings(toolchain: &Toolchain, project: &Project<'_>) -> Option<Implied> {
    let has_tests = project.touched(toolchain.extensions).any(is_named_as_test);
    let command = toolchain.bare_tests.filter(|_| has_tests)?;
    Some(Folder::default().implies("test", Purpose::Test, command))
}

/// Whether a manifest in `folder` names one of the folders `above` a source, as it would a package there.
fn depends_on(
    folder: &Folder,
    above: &[Folder],
    toolchain: &Toolchain,
    files: &Snapshot,
) -> Result<bool> {
    let is_manifest = |path: &RepoPath| (toolchain.is_manifest)(path) && !is_lockfile(path);
    let manifests_in = |folder: &Folder| -> Result<Vec<RepoPath>> {
        Ok(files.children(folder.path())?.into_iter().filter(is_manifest).collect())
    };
    let mut name = None;
    for home in above {
        if !manifests_in(home)?.is_empty() {
            name = Some(home.path().map_or("..".into(), RepoPath::file_name));
            break;
        }
    }
    let Some(name) = name else { return Ok(false) };
    for manifest in manifests_in(folder)? {
        if folder.text(files, &manifest.file_name())?.contains(&*name) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_lockfile(path: &RepoPath) -> bool {
    shepherd_code::skip::is_lockfile(&path.to_str_lossy())
}

/// Whether a test names the module `source`, or a folder that it is in.
pub fn is_named_by_a_test(source: &RepoPath, files: &Snapshot) -> Result<bool> {
    let paths = [source.clone()].into_iter().chain(source.ancestors());
    let names = Vec::from_iter(paths.map(|path| Lowered::of(&path).stem().to_owned()));
    let tests =
        files.entries()?.into_iter().filter(|it| it.has_content() && is_test_code(&it.path));
    for test in tests.take(MOST_FILES_READ) {
        let text = text_of(files, &test.id)?.to_lowercase();
        if identifiers(&text).any(|word| names.iter().any(|name| name == word)) {
            return Ok(true);
        }
    }
    Ok(false)
}
