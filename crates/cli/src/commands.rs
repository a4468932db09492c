//! One module a command.

pub(crate) mod agent;
pub(crate) mod apply;
pub(crate) mod dismiss;
pub(crate) mod eval;
pub(crate) mod incident;
pub(crate) mod interactive;
pub(crate) mod job;
pub(crate) mod log;
pub(crate) mod manual;
pub(crate) mod opencode_agents;
pub(crate) mod policy;
pub(crate) mod pull;
pub(crate) mod review;
pub(crate) mod show;
pub(crate) mod skill;
pub(crate) mod stats;
pub(crate) mod status;
pub(crate) mod stop_hook;
pub(crate) mod test_gaps;
pub(crate) mod undo;

use crate::arguments::{Arguments, Command};
use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;

pub(crate) fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let Arguments { command, agent, models } = arguments;
    // Not every command needs this: packagers run `man` with no home folder or config.
    let invocation = || Invocation::new(&models);
    let Some(command) = command else { return agent::run(&invocation()?, &agent) };
    agent.refuse_before_subcommand()?;
    match command {
        Command::Review(arguments) => review::review(&invocation()?, &arguments),
        Command::Run(arguments) => review::run(&invocation()?, &arguments),
        Command::TestGaps(arguments) => test_gaps::run(&invocation()?, &arguments),
        Command::Incident(arguments) => incident::run(&invocation()?, &arguments),
        Command::Eval(command) => eval::run(&invocation()?, &command),
        Command::Show(arguments) => show::run(&invocation()?, &arguments),
        Command::Dismiss(arguments) => dismiss::run(&invocation()?, &arguments),
        Command::Apply(arguments) => apply::run(&invocation()?, &arguments),
        Command::Undo(arguments) => undo::run(&invocation()?, &arguments),
        Command::Log(arguments) => log::run(&invocation()?, &arguments),
        Command::Stats(arguments) => stats::run(&invocation()?, &arguments),
        Command::StopHook => stop_hook::run(invocation),
        Command::Local(command) => status::run(&invocation()?, &command),
        Command::Policy(command) => policy::run(&invocation()?, &command),
        Command::OpencodeAgents(arguments) => opencode_agents::run(models, &arguments),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man(),
        Command::CiJob(arguments) => job::run(&invocation()?, &arguments),
    }
}
