//! Runs a check on the user's own files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use shepherd_agent::hidden_files;
use shepherd_exec::{Command, Confinement, Sandbox, Tier};
use shepherd_model::Cancel;
use shepherd_secrets::Masker;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, OUTPUT_LIMIT, tidying};

use crate::base::Folders;
use crate::run::Run;
use crate::runner::Failure;
use crate::scratch;

/// The user's working tree, and the means to run a command in it.
#[derive(Clone, Copy)]
pub struct InPlace<'a> {
    pub root: &'a Path,
    pub sandbox: &'a Sandbox,
    /// Used where there is no sandbox, so it must hold no credential.
    pub plain_environment: &'a [(OsString, OsString)],
    pub folders: &'a Folders,
    pub masker: &'a Masker,
    pub cancel: &'a Cancel,
}

impl<'a> InPlace<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            root: run.repository.root(),
            sandbox: &run.sandbox,
            plain_environment: &run.plain_environment,
            folders: &run.folders,
            masker: &run.masker,
            cancel: &run.cancel,
        }
    }

    pub fn run(&self, check: &Planned) -> Result<Execution, Failure> {
        if let Some(file) = self.exposed_secret() {
            return Err(Failure::Unavailable(format!(
                "this sandbox cannot hide {}",
                file.display()
            )));
        }
        tidying(self.root, &[check], || self.run_untidily(check))
    }

    /// A secret file that a command here could read, since Landlock cannot hide one.
    pub fn exposed_secret(&self) -> Option<PathBuf> {
        if self.sandbox.tier() != Tier::Landlock {
            return None;
        }
        let hidden = hidden_files::in_checkout(self.root, self.plain_environment.to_vec());
        let first = hidden.paths_in(self.root).into_iter().filter(|path| path.is_file()).min()?;
        Some(first.strip_prefix(self.root).ok()?.to_owned())
    }

    /// For a caller that does its own [`tidying`].
    pub(super) fn run_untidily(&self, check: &Planned) -> Result<Execution, Failure> {
        let should_stop = || self.cancel.is_cancelled();
        let recorder = super::recorder(check, self.root, self.folders)?;
        let command = Command::shell(recorder.script(), self.root)
            .services(recorder.services())
            .timeout(check.timeout)
            .output_limit(OUTPUT_LIMIT)
            .should_stop(&should_stop);
        let outcome = if self.sandbox.tier() == Tier::None {
            self.sandbox.run_unconfined(&command.envs(self.plain_environment.iter().cloned()))
        } else {
            self.sandbox.run(&command, &recorder.admitted_to(self.confinement(check)))
        };
        Ok(recorder.finish(&scratch::started(outcome)?, self.masker).failing_with_its_tests())
    }

    pub fn confinement(&self, check: &Planned) -> Confinement {
        Confinement {
            read_only: vec![".shepherd".into()],
            hidden: vec![self.folders.config.clone(), self.folders.state.clone()],
            secret_files: Some(hidden_files::in_checkout(
                self.root,
                self.plain_environment.to_vec(),
            )),
            network: check.network,
            ..Confinement::new(self.root)
        }
    }
}
