//! A tree whose sources are swapped from run to run, while its builds stay warm.

use std::path::{Path, PathBuf};
use std::time::Instant;

use shepherd_exec::Outcome;
use shepherd_repo::Snapshot;
use shepherd_toolchain::Recorder;

use super::lease::Lease;
use super::{Author, CleanTree, Error, Limits, Result};
use crate::run::{Run, Subject};

/// Runs only in a sandbox. Nothing that is built from swapped sources outlasts it.
pub(crate) struct MutantTree<'a> {
    clean: CleanTree<'a>,
    holds: Snapshot,
}

impl<'a> MutantTree<'a> {
    /// At the `deadline`, whatever it is doing is interrupted.
    pub(crate) fn open(
        run: &'a Run,
        subject: &Subject,
        files: &Snapshot,
        author: Author,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        if !run.has_sandbox() {
            return Err(Error::NoSandbox);
        }
        let mut lease = Lease::take(run, subject, files)?;
        lease.deadline = deadline;
        lease.furnish(author)?;
        Ok(Self { clean: CleanTree { lease, author, is_used: false }, holds: files.clone() })
    }

    pub(crate) fn root(&self) -> &Path {
        self.clean.root()
    }

    /// Runs the check that `recorder` serves on exactly `files`. The folders in `caches` are left as
    /// the last run had them.
    pub(crate) fn run(
        &mut self,
        files: &Snapshot,
        caches: &[PathBuf],
        recorder: &Recorder,
        limits: Limits,
    ) -> Result<Outcome> {
        let clean = &mut self.clean;
        if *files != self.holds {
            clean.keep_caches();
            (clean.author, clean.is_used) = (Author::Model, true);
            clean.lease.switch_to(files)?;
            self.holds = files.clone();
        }
        clean.prepare(caches)?;
        clean.lease.execute(&recorder.script(), limits, Some(recorder))
    }
}
