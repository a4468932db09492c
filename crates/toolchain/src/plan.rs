//! Which commands a change calls for.

use std::time::Duration;

use shepherd_code::shell::{self, Part};
use shepherd_policy::{Check, Globs, Policy};
use shepherd_repo::{Change, FileChange, RepoPath, Result, Snapshot};

use crate::infer::{self, Folder, Implied, Project, Purpose};
use crate::toolchains::node::Scripts;

/// Without a sandbox, only these keep a package manager from downloading what it misses.
const OFFLINE: &str = "CARGO_NET_OFFLINE=true COREPACK_ENABLE_NETWORK=0 GOPROXY=off \
    GOTOOLCHAIN=local RUSTUP_AUTO_INSTALL=0 UV_OFFLINE=1 npm_config_offline=true \
    npm_config_update_notifier=false";

/// As under GitHub's `shell: bash`. The `sh` that stands in for a missing bash may have no `pipefail`.
const STRICT: &str = "set -e; [ -z \"$BASH_VERSION\" ] || set -o pipefail";

/// One command, to run from the repository's root.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Planned {
    pub name: String,
    pub command: String,
    pub timeout: Duration,
    pub network: bool,
    /// The JUnit reports that it writes.
    pub junit: Option<Globs>,
    /// The policy names it.
    pub required: bool,
    /// `false` when none of its `paths` changed.
    pub applies: bool,
    /// Where the command works, and so where the paths that it prints start.
    pub folder: Folder,
    /// It runs without the hooks that name its tests, since they break it.
    pub is_unhooked: bool,
}

/// The policy's checks; with none, the quick ones that the default branch's manifests imply for
/// the packages that `change` touches.
pub fn plan(
    policy: &Policy,
    default_branch: Option<&Snapshot>,
    change: &Change,
) -> Result<Vec<Planned>> {
    let touched: Vec<_> = change.files.iter().flat_map(FileChange::paths).cloned().collect();
    let Some(trusted) = default_branch.filter(|_| policy.checks.is_empty()) else {
        let names: Vec<_> = touched.iter().map(RepoPath::to_str_lossy).collect();
        return Ok(named(policy, |check| check.applies_to(names.iter().map(AsRef::as_ref))));
    };
    let project = Project { trusted, base: &change.base, head: &change.head, touched };
    Ok(infer::commands(&project)?.into_iter().filter(is_quick).map(Planned::from).collect())
}

/// Every check that some change to `files` could call for.
pub fn plan_all(policy: &Policy, files: &Snapshot) -> Result<Vec<Planned>> {
    if !policy.checks.is_empty() {
        return Ok(named(policy, |_| true));
    }
    Ok(outermost(files)?.into_iter().filter(is_quick).map(Planned::from).collect())
}

/// The lint, type and test commands that a policy for `files` might name.
pub fn suggest(files: &Snapshot) -> Result<Vec<Planned>> {
    Ok(outermost(files)?.into_iter().map(Planned::from).collect())
}

/// A whole test suite is too slow, and too often needs a service, to be run on a guess.
fn is_quick(implied: &Implied) -> bool {
    implied.purpose == Purpose::Static
}

/// What the manifests imply, less what the same tool covers from a folder above.
fn outermost(files: &Snapshot) -> Result<Vec<Implied>> {
    let touched = files.entries()?.into_iter().map(|entry| entry.path).collect();
    let all = infer::commands(&Project { trusted: files, base: files, head: files, touched })?;
    let is_covered = |inner: &Implied| {
        let above: Vec<_> = inner.folder.upwards().skip(1).collect();
        all.iter().any(|outer| outer.tool == inner.tool && above.contains(&outer.folder))
    };
    Ok(all.iter().filter(|implied| !is_covered(implied)).cloned().collect())
}

fn named(policy: &Policy, applies: impl Fn(&Check) -> bool) -> Vec<Planned> {
    let checks = policy.checks.iter().map(|(name, check)| (name, &check.value));
    checks.map(|(name, check)| Planned::named(name, check, applies(check))).collect()
}

/// The folder of a command that starts with `cd`, as in `cd web && npm test`.
fn folder_entered_by(command: &str) -> Option<Folder> {
    let script = shell::parse(command);
    let [Part::Command(first), _, ..] = script.parts.as_slice() else { return None };
    match first.words.as_slice() {
        [cd, folder] if cd == "cd" => RepoPath::from_path(folder).ok().map(Folder::at),
        _ => None,
    }
}

impl From<Implied> for Planned {
    fn from(Implied { tool, folder, command, .. }: Implied) -> Self {
        let (name, command) = match folder.path() {
            Some(path) => (format!("{tool}:{path}"), format!("cd {} && {command}", folder.word())),
            None => (tool, command),
        };
        Self {
            name,
            command,
            timeout: Check::DEFAULT_TIMEOUT,
            network: false,
            junit: None,
            required: false,
            applies: true,
            folder,
            is_unhooked: false,
        }
    }
}

impl Planned {
    /// The policy's check with this very command, or else one called `name`.
    pub fn running(policy: &Policy, name: &str, command: &str) -> Self {
        let known = policy.checks.iter().find(|(_, check)| check.value.command == command);
        match known {
            Some((name, check)) => Self::named(name, &check.value, true),
            None => Self::named(name, &Check::new(command), true),
        }
    }

    pub fn named(name: &str, check: &Check, applies: bool) -> Self {
        Self {
            name: name.to_owned(),
            command: check.command.clone(),
            timeout: check.timeout,
            network: check.network,
            junit: check.junit.clone(),
            required: true,
            applies,
            folder: folder_entered_by(&check.command).unwrap_or_default(),
            is_unhooked: false,
        }
    }

    /// This check, made to take each of its steps on `files` whichever of them fail. `None` if it
    /// shows only one. It may do what the command's author meant to prevent, so it is only for
    /// a sandboxed scratch tree with no network.
    pub fn past_failures(&self, files: &Snapshot) -> Result<Option<Self>> {
        let steps = Scripts::of(files, &self.folder)?.steps(&self.command, &self.folder, &[]);
        let steps = steps.filter(|steps| steps.count > 1);
        Ok(steps.map(|steps| Self { command: steps.script(), ..self.clone() }))
    }

    /// The command as written, after the variables that it runs under.
    pub fn script(&self) -> String {
        let environments = self.folder.upwards().flat_map(|folder| {
            [".venv", "venv"].map(|name| format!("\"$PWD\"/{}/{name}/bin", folder.word()))
        });
        let environments = environments.collect::<Vec<_>>().join(":");
        // A virtual environment that is not active supplies the policy only with what PATH lacks.
        let mut variables = if self.required {
            format!("PATH=\"$PATH\":{environments}")
        } else {
            format!("PATH={environments}:\"$PATH\" {OFFLINE}")
        };
        // It would try to download the version of itself that the project pins.
        if !self.network && self.command.contains("pnpm") {
            variables.push_str(" npm_config_manage_package_manager_versions=false");
        }
        // Bytecode that git does not ignore would become part of the change.
        format!("export PYTHONDONTWRITEBYTECODE=1 {variables}; {STRICT}; {}", self.command)
    }
}
