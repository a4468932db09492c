//! Scratch trees, ready for use: a [`AgentTree`] for a runner, and an [`CleanTree`] tree for runs that decide something.
//!
//! Both come from one pool. Whoever opens a tree finds the snapshot, clean dependencies and
//! nothing else, whatever the last user did there. The project's own commands also find a
//! throw-away git repository. A runner does not: through it, a harness could read what is redacted.

mod lease;
mod mutating;
#[cfg(test)]
pub(crate) mod tests;
mod warming;

use std::path::{Path, PathBuf};
use std::time::Duration;

use shepherd_agent::Shell;
use shepherd_exec::{Ending, Outcome, StartError};
use shepherd_policy::Check;
pub use shepherd_repo::{Applied, Recovery};
use shepherd_repo::{Change, Repository, Snapshot};
use shepherd_text::Digest;
use shepherd_toolchain::Recorder;
use shepherd_toolchain::conditions::{Conditions, Work};
use shepherd_toolchain::plan::plan;
use shepherd_toolchain::warming::Next;

use self::lease::Lease;
pub(crate) use self::mutating::MutantTree;
use self::warming::warm;
pub(crate) use self::warming::warm_for_checks;
use crate::base::{Folders, Trust};
use crate::run::{Run, Subject};
use crate::runner::{Failure, Site};

/// How much of a failed `setup` or `fixes.after` command's output is shown.
const SHOWN_OUTPUT: usize = 2_000;

type Result<T> = std::result::Result<T, Error>;

/// Why a tree could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this code runs only in a sandbox, and there is none; `shepherd doctor` says how to get one"
    )]
    NoSandbox,
    /// The policy's `setup`, or one of `fixes.after`. The output is masked.
    #[error("`{command}` {ending}{}{output}", if output.is_empty() { "" } else { ":\n" })]
    CommandFailed { command: String, ending: Ending, output: String },
    /// The system refused a step, as when it is out of processes or open files.
    #[error("{0}")]
    NotStarted(String),
    #[error(transparent)]
    Repo(#[from] shepherd_repo::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Repo(error) => error.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

/// The outcome of a command, unless the system kept it from starting.
pub(crate) fn started(outcome: Outcome) -> Result<Outcome> {
    match outcome.ending {
        Ending::NotStarted(StartError::System(reason)) => Err(Error::NotStarted(reason)),
        _ => Ok(outcome),
    }
}

impl Error {
    /// Whether it says nothing of the code or the machine, and may be gone in the next run.
    pub(crate) fn is_our_own(&self) -> bool {
        matches!(self, Self::NotStarted(_) | Self::Repo(_))
    }

    fn interrupted() -> Self {
        Self::Repo(shepherd_repo::Error::Interrupted)
    }
}

/// Who wrote the snapshot and the commands that will run on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// No model, fixes that were accepted aside. The build caches serve later trees.
    Person,
    /// Runs only in a sandbox, and all that it writes is thrown away.
    Model,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub network: bool,
    /// In bytes.
    pub output_limit: usize,
}

impl Limits {
    /// For `fixes.after`. Output is cut short only after masking, so that no credential is cut out of shape.
    const AFTER_A_FIX: Self =
        Self { timeout: Check::DEFAULT_TIMEOUT, network: false, output_limit: 16 * SHOWN_OUTPUT };
    const SETUP: Self =
        Self { timeout: Duration::from_secs(15 * 60), network: true, ..Self::AFTER_A_FIX };
}

/// What a model's commands inherit from the check that runs the tests, or those of `command`.
pub(crate) fn conditions(
    run: &Run,
    subject: &Subject,
    command: Option<&str>,
) -> Result<Conditions> {
    let mut checks = plan(&run.team.policy, run.default_branch.as_ref(), &subject.change)?;
    checks.iter_mut().for_each(|check| check.applies &= !run.skip_checks);
    let changed: Vec<_> = subject.change.files.iter().map(|file| file.path.clone()).collect();
    let is_foreign = subject.trust == Trust::Foreign || run.dispatcher.has_met_foreign();
    Ok(Conditions::of(Work { checks: &checks, changed: &changed, command, is_foreign }))
}

/// Where a fixer or a verifier works. Nothing but its captured patch outlasts it.
pub struct AgentTree<'a> {
    lease: Lease<'a>,
    conditions: Conditions,
}

impl<'a> AgentTree<'a> {
    pub fn open(run: &'a Run, subject: &Subject, snapshot: &Snapshot) -> Result<Self> {
        Self::for_test(run, subject, snapshot, None)
    }

    /// For a runner that is to make the `test` command pass, if there is one.
    pub fn for_test(
        run: &'a Run,
        subject: &Subject,
        snapshot: &Snapshot,
        test: Option<&str>,
    ) -> Result<Self> {
        let conditions = conditions(run, subject, test)?;
        if !run.has_sandbox() {
            let mut lease = Lease::take(run, subject, snapshot)?;
            lease.tree.reset(&[])?;
            return Ok(Self { lease, conditions });
        }
        let lease = warm(run, subject, snapshot, Next::OneTest, || {
            let mut lease = Lease::take(run, subject, snapshot)?;
            // A fixer's files may hold a verifier's test.
            let author =
                if *snapshot == subject.change.head { Author::Person } else { Author::Model };
            match lease.furnish(author) {
                // The runner may be here to fix that very failure.
                Err(Error::CommandFailed { command, ending, .. }) => {
                    run.recorder
                        .note(format!("a scratch tree has no dependencies: `{command}` {ending}"));
                    lease.tree.reset(&[])?;
                }
                furnished => furnished?,
            }
            Ok(lease)
        })?;
        Ok(Self { lease, conditions })
    }

    pub fn root(&self) -> &Path {
        &self.lease.root
    }

    /// `None` where there is no sandbox.
    pub fn shell(&self) -> Option<Shell> {
        self.lease.run.has_sandbox().then(|| self.lease.shell(&self.conditions))
    }

    /// The runner's patch. [`Change::unread`] lists what it wrote that no patch can carry.
    pub fn capture(&self) -> Result<Change> {
        Ok(self.lease.tree.capture()?)
    }
}

/// Runs commands on exactly one snapshot.
///
/// Commands in one tree share its build caches and nothing else, so a command that a model wrote
/// needs a tree of its own.
pub struct CleanTree<'a> {
    lease: Lease<'a>,
    author: Author,
    is_used: bool,
}

impl<'a> CleanTree<'a> {
    pub fn open(
        run: &'a Run,
        subject: &Subject,
        snapshot: &Snapshot,
        author: Author,
    ) -> Result<Self> {
        let is_trusted = author == Author::Person && subject.trust != Trust::Foreign;
        if !is_trusted && !run.has_sandbox() {
            return Err(Error::NoSandbox);
        }
        let open = || Lease::furnished(run, subject, snapshot, author);
        let lease = match author {
            Author::Person => open()?,
            Author::Model => warm(run, subject, snapshot, Next::OneTest, open)?,
        };
        Ok(Self { lease, author, is_used: false })
    }

    pub fn root(&self) -> &Path {
        &self.lease.root
    }

    /// What the last command did to the snapshot's files.
    pub fn capture(&self) -> Result<Change> {
        Ok(self.lease.tree.capture()?)
    }

    /// Runs shell text at the root.
    pub fn run(&mut self, command: &str, limits: Limits) -> Result<Outcome> {
        self.prepare(&[])?;
        self.lease.execute(command, limits, None)
    }

    /// Runs the check that `recorder` serves.
    pub fn run_recorded(&mut self, recorder: &Recorder, limits: Limits) -> Result<Outcome> {
        self.prepare(&[])?;
        self.lease.execute(&recorder.script(), limits, Some(recorder))
    }

    /// `spared` are more folders to leave as they are, from the root.
    fn prepare(&mut self, spared: &[PathBuf]) -> Result<()> {
        if std::mem::replace(&mut self.is_used, true) {
            let mut caches = self.lease.build_caches();
            caches.extend(spared.iter().map(|folder| self.lease.root.join(folder)));
            self.lease.tree.reset(&caches)?;
        }
        self.lease.add_repository()
    }

    fn keep_caches(&mut self) {
        let is_worth_keeping =
            self.is_used && self.author == Author::Person && !self.lease.run.cancel.is_cancelled();
        if let Some(label) = self.lease.tree.label().filter(|_| is_worth_keeping) {
            let caches = self.lease.build_caches();
            // After a failure the tree has no label, and its next user starts it over.
            let _ = self.lease.tree.keep(&caches, &label);
        }
    }
}

impl Drop for CleanTree<'_> {
    fn drop(&mut self) {
        self.keep_caches();
    }
}

/// `fixed` after the policy's `fixes.after`, run in a clean tree where the fixer cannot have replaced its tools.
pub(crate) fn run_after(run: &Run, subject: &Subject, fixed: &Snapshot) -> Result<Snapshot> {
    let commands = &run.team.policy.fixes.after.value;
    if commands.is_empty() {
        return Ok(fixed.clone());
    }
    if !run.has_sandbox() {
        run.recorder.note("`fixes.after` did not run, because there is no sandbox");
        return Ok(fixed.clone());
    }
    let lease = &mut CleanTree::open(run, subject, fixed, Author::Model)?.lease;
    lease.add_repository()?;
    for command in commands {
        lease.require(command, Limits::AFTER_A_FIX)?;
    }
    Ok(lease.tree.capture()?.head)
}

/// Writes `change` to the user's files, if those that it touches are still as its base has them.
pub fn apply(
    repository: &Repository,
    folders: &Folders,
    change: &Change,
) -> shepherd_repo::Result<Applied> {
    repository.apply(change, &journal(repository, folders))
}

/// Completes or reverts an [`apply`] that was killed. It belongs before a run's first capture.
pub fn recover(
    repository: &Repository,
    folders: &Folders,
) -> shepherd_repo::Result<Option<Recovery>> {
    repository.recover(&journal(repository, folders))
}

pub(crate) fn journal(repository: &Repository, folders: &Folders) -> PathBuf {
    folders.state.join("journals").join(format!("{}.json", name_of(repository)))
}

/// A file name that stands for one working tree.
pub(crate) fn name_of(repository: &Repository) -> Digest {
    Digest::of([repository.root().as_os_str().as_encoded_bytes()])
}

impl AgentTree<'_> {
    pub(crate) fn site(&self) -> Site {
        Site::Scratch { root: self.root().to_owned(), shell: self.shell().map(Box::new) }
    }
}
