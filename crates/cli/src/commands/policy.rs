//! The commands that write, check and explain a team's policy. None of them calls a model
//! unless asked to.

mod doctor;
mod explain;
mod explain_json;
mod explain_text;
mod init;
mod model_availability;
mod models;
pub(super) mod preview;
mod snippet;
mod table;
mod validate;
mod working_files;

use shepherd_model::Cancel;

pub(crate) use self::working_files::working_files;
use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::terminal;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Write a first policy from what is in the repository. Never overwrites
    Init(init::Arguments),
    /// Check git, the policy, keys, the sandbox, the forge and each check
    Doctor(doctor::Arguments),
    /// Show what `run` would do with the local change, and what it would cost. Calls no model
    Preview(preview::Arguments),
    /// Show each role's model, and why
    Models(models::Arguments),
    /// Explain or validate the team's policy
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum ConfigCommand {
    /// Show each value of the default branch's policy, with the file and line that set it
    Explain(explain::Arguments),
    /// Report every problem in the working tree's policy
    Validate,
    /// Print the policy file's JSON Schema, for editors
    Schema,
}

pub(crate) fn run(invocation: &Invocation, command: &Command) -> Result<Exit, Failure> {
    match command {
        Command::Init(arguments) => init::run(invocation, arguments),
        Command::Doctor(arguments) => doctor::run(invocation, arguments),
        Command::Preview(arguments) => preview::run(invocation, arguments),
        Command::Models(arguments) => models::run(invocation, arguments),
        Command::Config(ConfigCommand::Explain(arguments)) => explain::run(invocation, arguments),
        Command::Config(ConfigCommand::Validate) => validate::run(invocation),
        Command::Config(ConfigCommand::Schema) => {
            terminal::out(shepherd_policy::SCHEMA).map(|()| Exit::Done)
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct WhichPolicy {
    /// Use the policy as it is in the working tree, not on the default branch
    #[arg(long)]
    working_tree: bool,
}

impl WhichPolicy {
    fn origin(&self) -> PolicyFrom {
        if self.working_tree { PolicyFrom::WorkingTree } else { PolicyFrom::DefaultBranch }
    }

    /// Opens the checkout, and tells the user what they should know about how it was read.
    pub(super) fn open(
        &self,
        invocation: &Invocation,
        cancel: &Cancel,
    ) -> Result<Checkout, Failure> {
        let checkout = Checkout::open(invocation, self.origin(), cancel)?;
        if cancel.is_cancelled() {
            return Err(shepherd_repo::Error::Interrupted.into());
        }
        checkout.notes.iter().for_each(|note| terminal::note(note));
        Ok(checkout)
    }

    /// Where the policy was read, as it would follow "from".
    fn describe(&self, checkout: &Checkout) -> String {
        let branch = &checkout.default_branch;
        match (&branch.remote, &branch.commit) {
            _ if self.working_tree => "the working tree".to_owned(),
            (Some(remote), Some(commit)) => {
                format!("{remote}/{} at {}", branch.name, commit.short())
            }
            (None, Some(commit)) => format!("{} at {}", branch.name, commit.short()),
            (_, None) => "a repository with no commits".to_owned(),
        }
    }

    fn headline(&self, checkout: &Checkout) -> String {
        let from = self.describe(checkout);
        match &checkout.team.policy.file {
            Some(file) => format!("{file}, from {from}"),
            None if checkout.default_branch.commit.is_none() && !self.working_tree => {
                "built-in, as there is no commit yet".to_owned()
            }
            None => format!("built-in, as {from} has no policy file"),
        }
    }
}
