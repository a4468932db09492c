//! Runs the command with which a provider's key is fetched.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shepherd_exec::Command;
use shepherd_model::{Cancel, KeyCommandRunner};
use shepherd_secrets::{LaterSecrets, Masker};

use crate::environment::Environment;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Each key that it prints is added to `fetched`.
pub(crate) fn runner(environment: &Environment, fetched: LaterSecrets) -> KeyCommandRunner {
    // In the project's folder, the change under review could choose what `python -m …` runs.
    let (home, variables) = (environment.home.clone(), environment.variables.clone());
    Arc::new(move |text: &str, cancel: &Cancel| {
        let lines = Mutex::new(Vec::new());
        let on_line = |line: &str| lines.lock().push(line.to_owned());
        let should_stop = || cancel.is_cancelled();
        let command = Command::shell(text, &home).envs(variables.clone()).timeout(TIMEOUT);
        let outcome = command.on_stdout_line(&on_line).should_stop(&should_stop).run_unsandboxed();
        let printed = lines.into_inner().join("\n");
        if outcome.succeeded() {
            fetched.add(printed.trim());
            return Ok(printed);
        }
        let complaints = Masker::new([printed]).mask(&outcome.output.text()).into_owned();
        let last = complaints.lines().rfind(|line| !line.trim().is_empty());
        Err(last
            .map_or_else(|| outcome.ending.to_string(), |it| format!("{}: {it}", outcome.ending)))
    })
}
