//! Reviews, fixes and approves changes under a team's policy.

mod arguments;
mod checkout;
mod commands;
mod environment;
mod failure;
mod generated;
mod harnesses;
mod heartbeat;
mod interrupt;
mod invocation;
mod key_command;
mod models;
mod progress;
mod recording;
mod report;
mod terminal;
mod test_call;
mod usage;
mod user_config;
mod yaml;

use std::process::ExitCode;

fn main() -> ExitCode {
    shepherd_exec::run_launcher_if_asked();
    let exit = usage::parse().and_then(commands::run).unwrap_or_else(|failure| {
        terminal::report_failure(&failure);
        failure.exit
    });
    exit.into()
}
