//! Which commands a change calls for.

use std::collections::BTreeMap;
use std::time::Duration;

use shepherd_code::shell::{self, Part};
use shepherd_policy::{Check, Globs, Policy, Service};
use shepherd_repo::{Change, FileChange, RepoPath, Result, Snapshot};

use crate::conditions::{Conditions, Work};
use crate::infer::{self, Folder, Implied, Project, Purpose, quote};
use crate::services;
use crate::toolchains::node::Scripts;
use crate::toolchains::python::environments::entering;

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
    /// The policy's variables, and those by which clients find the services.
    pub env: BTreeMap<String, String>,
    pub services: Vec<Service>,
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

pub(crate) fn named(policy: &Policy, applies: impl Fn(&Check) -> bool) -> Vec<Planned> {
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
        Self {
            name: folder.naming(&tool),
            command: folder.running(&command),
            timeout: Check::DEFAULT_TIMEOUT,
            network: false,
            junit: None,
            env: BTreeMap::new(),
            services: Vec::new(),
            required: false,
            applies: true,
            folder,
            is_unhooked: false,
        }
    }
}

impl Planned {
    /// The policy's check that `command` stands for. Or else one called `name`, with the variables
    /// and services of the check that runs such tests.
    pub fn running(policy: &Policy, name: &str, command: &str) -> Self {
        let checks = named(policy, |_| true);
        if let Some(known) = checks.iter().find(|check| check.is_meant_by(command)) {
            return known.clone();
        }
        let work =
            Work { checks: &checks, changed: &[], command: Some(command), is_foreign: false };
        let Conditions { timeout, env, services, .. } = Conditions::of(work);
        let timeout = timeout.max(Check::DEFAULT_TIMEOUT);
        Self { timeout, env, services, ..Self::named(name, &Check::new(command), true) }
    }

    /// Its command, in words that tell it from the `others` that differ only in their settings.
    pub(crate) fn wording(&self, others: &[Self]) -> String {
        let has_twin = others.iter().any(|it| it.command == self.command && it.name != self.name);
        if has_twin { self.labelled() } else { self.command.clone() }
    }

    pub(crate) fn is_meant_by(&self, command: &str) -> bool {
        command == self.command || command == self.labelled()
    }

    fn labelled(&self) -> String {
        format!("# {}\n{}", self.name, self.command)
    }

    /// `prelude` is shell text to run before each.
    pub(crate) fn services_to_start(&self, prelude: &str) -> Vec<shepherd_exec::Service> {
        let wrapped = |script: &str| self.in_its_environment(&format!("{prelude}{script}"));
        services::to_start(&self.services, &self.env, wrapped)
    }

    pub fn named(name: &str, check: &Check, applies: bool) -> Self {
        Self {
            name: name.to_owned(),
            command: check.command.clone(),
            timeout: check.timeout,
            network: check.network,
            junit: check.junit.clone(),
            env: services::environment(check),
            services: check.services.clone(),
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
        self.in_its_environment(&self.command)
    }

    fn in_its_environment(&self, command: &str) -> String {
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
            variables.push_str(" NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS=false");
        }
        // A build restores packages, and has no option to stay offline.
        if !self.required && self.command.contains("dotnet") {
            variables.push_str(" RestoreSources=\"${RestoreSources:-$HOME/.nuget/packages}\"");
        }
        // Bytecode that git does not ignore would become part of the change.
        let env = entering(&self.folder) + &exports(&self.env);
        format!("export PYTHONDONTWRITEBYTECODE=1; {env}export {variables}; {STRICT}; {command}")
    }
}

/// A scratch tree's own entry on it keeps an editable install from importing the user's files, so
/// a check's `env` goes in front of what is there.
pub(crate) const PYTHON_PATH: &str = "PYTHONPATH";

/// Shell text that sets `env`, and expands nothing in it.
pub(crate) fn exports(env: &BTreeMap<String, String>) -> String {
    let export = |(name, value): (&String, &String)| {
        let rest = if name == PYTHON_PATH { "\"${PYTHONPATH:+:$PYTHONPATH}\"" } else { "" };
        format!("export {name}={}{rest}; ", quote(value))
    };
    env.iter().map(export).collect()
}
