//! Tries everyday programs in the sandbox, so that a fault of its own is not taken for a project's.

use std::time::Duration;

use super::Sandbox;
use crate::{Command, Confinement, Tier};

const TRIALS: [&str; 5] =
    ["git --version", "cc --version", "node -e 0", "python3 -c 0", "rmdir \"$(mktemp -d)\""];
const TIMEOUT: Duration = Duration::from_secs(20);

/// A command that works outside the sandbox and not inside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokenProgram {
    pub command: &'static str,
    /// The last line that it printed.
    pub cause: String,
}

impl Sandbox {
    pub fn broken_programs(&self) -> Vec<BrokenProgram> {
        let Some(folder) = tempfile::tempdir().ok().filter(|_| self.tier() != Tier::None) else {
            return Vec::new();
        };
        let confinement = Confinement::new(folder.path());
        let broken = |text: &'static str| {
            let command = Command::shell(text, folder.path()).timeout(TIMEOUT);
            let inside = self.run(&command, &confinement);
            if inside.succeeded()
                || !command.envs(self.host.env.clone()).run_unsandboxed().succeeded()
            {
                return None;
            }
            let output = inside.output.text();
            let last = output.lines().rfind(|line| !line.trim().is_empty());
            let cause = last.map_or_else(|| inside.ending.to_string(), str::to_owned);
            Some(BrokenProgram { command: text, cause })
        };
        TRIALS.into_iter().filter_map(broken).collect()
    }
}
