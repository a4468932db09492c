//! What came of running one command.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use shepherd_exec::{Ending, FailedConnections, Outcome, ServiceFailure};
use shepherd_secrets::Masker;
use shepherd_text::{ending, pattern, shorten, without_escapes};

use crate::TestResults;
use crate::not_found::{NotFound, Starter};
use crate::results::{Found, Sources};
use crate::test_count::{self, TestCount};

/// How much of a command's output to keep. Diagnostics past it, in the middle, are lost.
pub const OUTPUT_LIMIT: usize = 2 << 20;
/// How much of a failed service's output goes into the reason.
const SERVICE_LINES: usize = 5;
const SERVICE_CHARS: usize = 400;

/// What package managers say when a tool or a dependency is not installed.
static NOT_INSTALLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^error: (no such command: .*|.* is not installed.*|rustup could not choose .*)",
        r"|^error: .*(--locked was passed|--offline was specified).*",
        r"|^.*(you're using offline mode|but --offline was specified|in the offline mode).*",
        r"|^\S*python[\d.]*: No module named .*",
        r"|^npm (error|ERR!) (code ENOTCACHED|npx canceled|Missing script).*",
        r#"|^.*(ERR_PNPM_NO_OFFLINE|ERR_PNPM_\S+\s+Command ".*" not found|^error Command ".*" not found).*"#,
        r"|^.*(Couldn't find the node_modules state file|Network access disabled by the env).*",
        r"|^bundler: command not found: .*|^Could not find .* in (locally installed gems|any of the sources).*",
        r"|^.*\(Bundler::GemNotFound\)$",
        r"|^.*(module lookup disabled by GOPROXY=off|GOTOOLCHAIN=local\)|toolchain not available).*",
        r"|^\[(ERROR|FATAL)\] .*Cannot access .* in offline mode.*|^.*No cached .* for offline mode.*",
        r"|^.*error NU110[12]: .*",
        r"|^\s*at org\.(gradle|apache\.maven)\.wrapper\.\w*Download.*|^(curl|wget): Failed to fetch .*maven.*",
    ))
});

/// Each JVM repeats the options that the sandbox gave it, which differ from tree to tree.
static OUR_JAVA_OPTIONS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^Picked up JAVA_TOOL_OPTIONS: -Duser\.home=.*\n"));

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub state: State,
    /// Masked, without terminal escapes, and with paths relative to the tree that it ran in.
    pub output: String,
    pub elapsed: Duration,
    /// `None` if no known test runner spoke.
    pub tests: Option<TestCount>,
    /// `None` if no runner named its tests.
    pub results: Option<TestResults>,
    /// Forbidden changes that the sandbox undid afterwards, in sentences.
    pub undone: Vec<String>,
    /// `None` where the sandbox does not count them.
    pub failed_connections: Option<FailedConnections>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Passed,
    /// With how it ended, such as "exited with code 1".
    Failed(String),
    /// It could not start or did not finish, so it says nothing about the code.
    CouldNotRun(String),
}

impl Execution {
    /// Reads the `outcome` of a command that ran in the tree at `root`.
    pub fn of(outcome: &Outcome, root: &Path, masker: &Masker) -> Self {
        // Escapes go first: one inside a credential would hide it from the masker.
        let output = masker.mask(&plain(&outcome.output.text(), root)).into_owned();
        Self {
            undone: outcome.notes.clone(),
            failed_connections: outcome.failed_connections,
            ..Self::ended(&outcome.ending, output, outcome.elapsed)
        }
    }

    pub fn ended(ending: &Ending, output: String, elapsed: Duration) -> Self {
        let named = Found::in_all(&output, &Sources::default()).named(str::to_owned);
        Self::with_tests(ending, output, elapsed, named)
    }

    pub(crate) fn with_tests(
        ending: &Ending,
        output: String,
        elapsed: Duration,
        named: Option<(TestResults, TestCount)>,
    ) -> Self {
        // Whatever the tests did without their service says nothing of the code.
        if let Ending::ServiceFailed(failure) = ending {
            return Self { elapsed, ..Self::not_run(with_last_words(failure, &output)) };
        }
        let (results, tests) = named.unzip();
        // A second runner in the command may have named nothing.
        let tests = tests.into_iter().chain(test_count::read(&output)).reduce(TestCount::at_least);
        let state = match ending {
            Ending::Exited(0) => State::Passed,
            Ending::Exited(code) => {
                match missing_tool(*code, &output)
                    .filter(|_| tests.is_none_or(|it| it.failed == 0 && matches!(code, 126 | 127)))
                {
                    Some(reason) => State::CouldNotRun(reason),
                    None => State::Failed(ending.to_string()),
                }
            }
            Ending::Signalled(_) => State::Failed(ending.to_string()),
            Ending::TimedOut => State::CouldNotRun(format!(
                "timed out after {} s; a check's `timeout` in the policy allows more",
                elapsed.as_secs()
            )),
            Ending::Interrupted => State::CouldNotRun("interrupted".to_owned()),
            Ending::ServiceFailed(failure) => State::CouldNotRun(failure.to_string()),
            Ending::NotStarted(error) => State::CouldNotRun(match error.hint() {
                Some(hint) => format!("{error}; {hint}"),
                None => error.to_string(),
            }),
        };
        Self {
            state,
            output,
            elapsed,
            tests,
            results,
            undone: Vec::new(),
            failed_connections: None,
        }
    }

    pub fn not_run(reason: impl Into<String>) -> Self {
        let state = State::CouldNotRun(reason.into());
        Self {
            state,
            output: String::new(),
            elapsed: Duration::ZERO,
            tests: None,
            results: None,
            undone: Vec::new(),
            failed_connections: None,
        }
    }

    pub fn tests_ran(&self) -> u32 {
        self.tests.map_or(0, TestCount::ran)
    }
}

fn with_last_words(failure: &ServiceFailure, output: &str) -> String {
    let lines = Vec::from_iter(output.lines().map(str::trim).filter(|line| !line.is_empty()));
    match lines[lines.len().saturating_sub(SERVICE_LINES)..].join(" | ") {
        said if said.is_empty() => failure.to_string(),
        said => format!("{failure}; it printed: {}", ending(&said, SERVICE_CHARS)),
    }
}

pub(crate) fn plain(output: &str, root: &Path) -> String {
    let output = OUR_JAVA_OPTIONS.replace_all(output, "");
    let (output, root) = (without_escapes(&output), root.to_string_lossy());
    if !output.contains(&*root) {
        return output;
    }
    let root = regex::escape(&root);
    let Ok(root) = Regex::new(&format!(r#"(?m)(^|[\s"'`(\[=:])(?:file://)?{root}(/|$|[\s"'`):])"#))
    else {
        return output;
    };
    let relative = root.replace_all(&output, |found: &regex::Captures<'_>| match &found[2] {
        "/" => found[1].to_owned(),
        after => format!("{}.{after}", &found[1]),
    });
    relative.into_owned()
}

/// Why the command never got as far as the code, if that is so.
fn missing_tool(code: i32, output: &str) -> Option<String> {
    let is_shell_code = matches!(code, 126 | 127);
    // A script that goes on after a missing helper, and then fails, has failed.
    let has_ended_it =
        is_shell_code || output.contains("Error 127") || output.contains("ELIFECYCLE");
    let is_cause = |line: &&str| match NotFound::in_line(line).map(|it| it.by) {
        Some(Starter::Shell) => has_ended_it,
        Some(Starter::Launcher) => true,
        Some(Starter::Program) | None => NOT_INSTALLED.is_match(line),
    };
    let said = output.lines().find(is_cause);
    let line = match said {
        Some(line) => line,
        None if is_shell_code => output.lines().last().unwrap_or("a program was not found"),
        None => return None,
    };
    Some(if line.contains("--locked") {
        "Cargo.lock is out of date; `cargo check` updates it".to_owned()
    } else if line.contains(".wrapper.") || line.contains(": Failed to fetch ") {
        "the wrapper has not downloaded its version yet; run `./mvnw -v` or `./gradlew -v` once"
            .to_owned()
    } else if ["offline", "OFFLINE", "ENOTCACHED", "NU110", "GOPROXY=off"]
        .iter()
        .any(|sign| line.contains(sign))
    {
        "a dependency is not installed, and checks download nothing; install it, or give the \
         policy a `setup` command"
            .to_owned()
    } else {
        let line = line.split_once(": line 1: ").map_or(line, |(_, rest)| rest);
        shorten(line.trim(), 200)
    })
}
