//! Runs a check on the user's own files.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use shepherd_agent::hidden_files;
use shepherd_exec::{Command, Confinement, Sandbox, Tier};
use shepherd_model::Cancel;
use shepherd_secrets::Masker;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, OUTPUT_LIMIT};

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
        let should_stop = || self.cancel.is_cancelled();
        let recorder = super::recorder(check, self.root, self.folders)?;
        let command = Command::shell(recorder.script(), self.root)
            .timeout(check.timeout)
            .output_limit(OUTPUT_LIMIT)
            .should_stop(&should_stop);
        let folder = check.folder.path().map_or(self.root.to_owned(), |path| self.root.join(path));
        let leavings = Leavings::before(&folder);
        let outcome = if self.sandbox.tier() == Tier::None {
            command.envs(self.plain_environment.iter().cloned()).run_unsandboxed()
        } else {
            self.sandbox.run(&command, &recorder.admitted_to(self.confinement(check)))
        };
        leavings.tidy();
        Ok(recorder.finish(&scratch::started(outcome)?, self.masker))
    }

    fn confinement(&self, check: &Planned) -> Confinement {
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

/// What a first build creates. Where git does not ignore it, it would become part of the change
/// and make the review stale as soon as it ended.
struct Leavings {
    /// The folder's real path.
    folder: Option<PathBuf>,
    absent: Vec<&'static str>,
}

const CARGO_OUTPUT: &str = "target";

impl Leavings {
    fn before(folder: &Path) -> Self {
        let names = ["Cargo.lock", "tsconfig.tsbuildinfo", CARGO_OUTPUT].into_iter();
        let absent = names.filter(|name| folder.join(name).symlink_metadata().is_err()).collect();
        Self { folder: folder.canonicalize().ok(), absent }
    }

    /// We act outside the sandbox here, so no link that the command made may be followed.
    fn tidy(self) {
        let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
        let Some(folder) = self.folder.filter(is_real) else { return };
        for path in self.absent.iter().map(|name| folder.join(name)) {
            // What cannot be tidied shows up as an untracked file, which is no harm to the check.
            let _ = if !path.ends_with(CARGO_OUTPUT) {
                fs::remove_file(path)
            } else if is_real(&path) && path.join("CACHEDIR.TAG").exists() {
                File::create_new(path.join(".gitignore"))
                    .and_then(|mut file| file.write_all(b"*\n"))
            } else {
                Ok(())
            };
        }
    }
}
