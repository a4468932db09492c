//! Why a check fails in the sandbox, or does less in a scratch tree, for `shepherd doctor`.
//!
//! A cause needs two witnesses: something that the command printed, and a fact about the machine
//! or the sandbox that bears it out. Nothing here decides a review.

pub(crate) mod connections;
#[cfg(test)]
mod fuzz;
mod lines;
mod paths;
mod scratch;
#[cfg(test)]
mod tests;
mod variables;

use std::path::{Path, PathBuf};

use shepherd_exec::{Environment, Sight};
use shepherd_policy::Service;
use shepherd_text::count;

pub use self::lines::{some_tests, telling};
pub use self::scratch::{Absent, Shortfall, absent_from, likely_missed, untracked};
use crate::Execution;
use crate::plan::Planned;

/// What the user has, and what the command was given of it.
pub struct Machine<'a> {
    /// The working tree.
    pub root: &'a Path,
    pub home: &'a Path,
    pub variables: &'a Environment,
    /// `None` where there is no sandbox.
    pub sandbox: Option<Sandboxed<'a>>,
}

pub struct Sandboxed<'a> {
    pub sight: &'a dyn Fn(&Path) -> Sight,
    pub variables: &'a Environment,
}

/// A cause, and the line of output that shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evidence {
    pub cause: Cause,
    pub line: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    MissingProgram {
        name: String,
        /// A folder of the project's that has it, and is not on `PATH`.
        found_in: Option<PathBuf>,
    },
    /// Nothing listened on this machine's address inside the sandbox.
    RefusedPort(Option<u16>),
    /// It tried to reach another machine, which the output may name.
    NoNetwork(Option<String>),
    /// The sandbox counted so many refused local connections, though the output shows none.
    UnreportedRefusals(u64),
    /// The same, for attempts to reach another machine.
    UnreportedNetwork(u64),
    HiddenPath(PathBuf),
    /// A file of the project's that the sandbox keeps from checks, such as `.env`.
    SecretFile(PathBuf),
    ReadOnlyPath(PathBuf),
    /// It misses a file of a submodule that is not checked out.
    EmptySubmodule(String),
    /// The user has it, and the command does not.
    DroppedVariable(String),
    /// The command says that it needs it, and the user does not have it either.
    UnsetVariable(String),
}

/// What kept `check` from passing, as far as the machine bears it out.
pub fn causes(check: &Planned, execution: &Execution, machine: &Machine) -> Vec<Evidence> {
    const MOST: usize = 4;
    let lines = lines::of_the_failure(execution);
    let mut found = Vec::from_iter(paths::missing_program(check, &lines, machine));
    found.extend(paths::empty_submodule(&lines, machine));
    if let Some(sandbox) = &machine.sandbox {
        if !check.network {
            found.extend(connections::refused(&lines, execution.failed_connections));
        }
        found.extend(paths::withheld(&lines, machine, sandbox));
    }
    found.extend(variables::lacking(check, &lines, machine));
    if found.is_empty() && !check.network {
        found.extend(connections::unreported(execution));
    }
    let mut distinct: Vec<Evidence> = Vec::new();
    for evidence in found {
        if distinct.len() < MOST && distinct.iter().all(|known| known.cause != evidence.cause) {
            distinct.push(evidence);
        }
    }
    distinct
}

impl Cause {
    fn shown_by(self, line: &str) -> Evidence {
        Evidence { cause: self, line: Some(line.trim().to_owned()) }
    }

    /// What happened and the way out, for the check that the policy calls `check`.
    pub fn advice(&self, check: &str) -> String {
        let (env, services) =
            (format!("`checks.{check}.env`"), format!("`checks.{check}.services`"));
        let network = format!("`checks.{check}.network: true`");
        match self {
            Self::MissingProgram { name, found_in: None } => {
                format!("`{name}` is not on PATH; install it, or add its folder to PATH")
            }
            Self::MissingProgram { name, found_in: Some(folder) } => format!(
                "`{name}` is not on PATH, but is in {0}; call it as `{0}/{name}`",
                folder.display()
            ),
            Self::RefusedPort(port) => format!(
                "nothing listens on {} inside the sandbox, which reaches no server of this \
                 machine; start the server there with {}",
                port.map_or_else(|| "that address".to_owned(), |port| format!("port {port}")),
                match port.and_then(Service::usually_on) {
                    Some(program) => format!("`checks.{check}.services: [{program}]`"),
                    None => services,
                },
            ),
            Self::NoNetwork(host) => format!(
                "it tried to reach {}, and checks have no network; install beforehand what it \
                 downloads, leave out the tests that go online, or set {network}",
                host.as_deref().unwrap_or("another machine"),
            ),
            Self::UnreportedRefusals(number) => format!(
                "{} to this machine found nothing listening inside the sandbox; if it needs a \
                 server, start one with {services}",
                count(*number as usize, "connection"),
            ),
            Self::UnreportedNetwork(number) => format!(
                "the sandbox refused {} to reach another machine; if that is why, set {network}",
                count(*number as usize, "attempt"),
            ),
            Self::HiddenPath(path) => format!(
                "{} exists, but the sandbox hides it; keep what the check needs in the project, \
                 or, for a tool, put its `bin` folder on PATH",
                path.display()
            ),
            Self::SecretFile(path) => format!(
                "{} is taken for a secret file, which no check may read; give the check test \
                 values with {env}",
                path.display()
            ),
            Self::ReadOnlyPath(path) => format!(
                "{} is read-only in the sandbox; have the check write in the project or under \
                 $TMPDIR",
                path.display()
            ),
            Self::EmptySubmodule(path) => {
                format!("the submodule {path} is empty; run `git submodule update --init`")
            }
            Self::DroppedVariable(name) => format!(
                "{name} is set here, but the sandbox does not pass it on; give it a value that \
                 is no secret in {env}"
            ),
            Self::UnsetVariable(name) => format!("{name} is not set; give it a value in {env}"),
        }
    }
}
