//! Starts programs with none of the test's own environment.

use std::env;
use std::path::Path;
use std::process::Command;

/// A command whose only variable is PATH.
pub(crate) fn isolated(program: impl AsRef<Path>) -> Command {
    let (program, path) = (program.as_ref(), env::var_os("PATH").unwrap_or_default());
    // Left to search PATH itself, `Command` forks the whole test process, which is slow.
    let mut candidates = env::split_paths(&path).map(|folder| folder.join(program));
    let is_bare_name = program.components().count() == 1;
    let found = candidates.find(|file| is_bare_name && file.is_absolute() && file.is_file());
    let mut command = Command::new(found.as_deref().unwrap_or(program));
    command.env_clear().env("PATH", &path);
    command
}
