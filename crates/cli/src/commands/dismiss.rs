//! `shepherd dismiss`.

use shepherd_engine::local;

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::terminal::{inert, out};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The finding's id, or the start of it
    id: String,

    /// Why it is wrong
    #[arg(required = true)]
    reason: Vec<String>,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let reason = arguments.reason.join(" ");
    if reason.trim().is_empty() {
        return Err(Failure::new("the reason is empty", "say why the finding is wrong".to_owned()));
    }
    let (folders, repository) = (invocation.environment.folders(), invocation.repository()?);
    let finding = local::dismiss(&folders, &repository, &arguments.id, reason.trim())?;
    out(format_args!(
        "Dismissed {}: {}\nIt comes back if that code changes.\n",
        finding.id,
        inert(&finding.title)
    ))?;
    Ok(Exit::Done)
}
