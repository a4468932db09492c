//! `shepherd eval`.

mod mine;
mod run;
mod text;

use std::path::Path;

use shepherd_model::Cancel;

use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Find bug fixes in the history, and the commit that brought each bug. Calls no model
    Mine(mine::Arguments),
    /// Review the commits that brought those bugs, and score each --ladder and --depth
    Run(run::Arguments),
}

pub(crate) fn run(invocation: &Invocation, command: &Command) -> Result<Exit, Failure> {
    match command {
        Command::Mine(arguments) => mine::run(invocation, arguments),
        Command::Run(arguments) => run::run(invocation, arguments),
    }
}

/// Unlike [`Checkout::open`], it neither fetches nor completes a fix, and so writes nothing there.
fn open(invocation: &Invocation, from: PolicyFrom, cancel: &Cancel) -> Result<Checkout, Failure> {
    let repository = invocation.repository()?;
    let default_branch = repository.default_branch(None)?;
    Checkout::at(invocation, repository, default_branch, from, cancel)
}

/// Catches a mistyped path before the long work whose result is to go there.
fn output_file(text: &str) -> Result<std::path::PathBuf, String> {
    let path = std::path::absolute(text).map_err(|error| error.to_string())?;
    match path.parent() {
        _ if path.is_dir() => Err("this is a folder; name a file".to_owned()),
        Some(folder) if !folder.is_dir() => Err(format!("there is no folder {}", folder.display())),
        _ => Ok(path),
    }
}

fn write(path: &Path, content: &str) -> Result<(), Failure> {
    std::fs::write(path, content).map_err(|error| {
        let hint = "the work is kept, and `shepherd eval run` goes on from it".to_owned();
        Failure::new(format!("cannot write {}: {error}", path.display()), hint)
    })
}
