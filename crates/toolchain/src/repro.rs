//! Whether a command that should show a bug really showed one.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::{pattern, shorten};

use crate::complaints::{self, Kind};
use crate::{Execution, State};

/// Signs that the code under test was never reached.
static NEVER_STARTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^(?:error(?:\[E\d+\]: |: could not (?:compile|find)|: no test target|: no tests to run",
        r"|: unexpected argument|: package ID |: failed to (?:parse|load|run custom build))",
        r"|.*(?:\[(?:build|setup) failed\]|:\d+: (?:fatal )?error: |error TS\d+: |undefined reference to )",
        r"|# command-line-arguments|go: |stat \S+: |no Go files in ",
        r"|[E#\s]*(?:ModuleNotFoundError|ImportError|IndentationError|TabError|NameError)\b",
        r"|E? *SyntaxError: (?:invalid|unexpected|unterminated|unmatched|expected|'.' was never)",
        r"|.*(?:Cannot find (?:module|package) |ERR_MODULE_NOT_FOUND|ERR_UNKNOWN_FILE_EXTENSION)",
        r"|.*(?:at (?:wrapSafe|internalCompileFunction|compileSourceTextModule) )",
        r"|.*(?:does not provide an export named|ReferenceError: \S+ is not defined)",
        r"|.*(?:Test suite failed to run|No test files found|No tests found|Transform failed)",
        r"|.*(?:ERROR collecting |ERROR at setup of |can't open file |unittest\.loader\._FailedTest)",
        r"|ERROR: (?:file or directory not found|not found|usage)|Could not find '",
        r"|\S*sh: .*(?:not found|[Ss]yntax error|No such file|Permission denied|cannot open)",
        r"|make\S*: \*\*\* No (?:rule|targets)).*",
    ))
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Repro {
    Passed,
    /// The code ran, and did the wrong thing.
    TestFailed,
    /// It could not build or start, or ran no test, which proves nothing either way.
    Inconclusive(String),
}

pub fn repro(execution: &Execution) -> Repro {
    let inconclusive = |reason: &str| Repro::Inconclusive(reason.to_owned());
    match (&execution.state, execution.tests) {
        (State::CouldNotRun(reason), _) => inconclusive(reason),
        (State::Passed, Some(tests)) if tests.ran() == 0 => inconclusive("it ran no test"),
        (State::Passed, _) => Repro::Passed,
        (State::Failed(_), tests) => match obstacle(&execution.output) {
            Some(sign) => Repro::Inconclusive(format!("it could not build or start: {sign}")),
            None if tests.is_some_and(|tests| tests.failed == 0) => inconclusive("no test failed"),
            None => Repro::TestFailed,
        },
    }
}

/// The line that shows why nothing was tested, unless some test failed for a reason of its own.
fn obstacle(output: &str) -> Option<String> {
    let sign = NEVER_STARTED.find(output)?;
    let tests = complaints::read(output).into_iter().filter(|found| found.kind == Kind::Test);
    // Node reports a file that does not load as a test that "failed", with the cause above it.
    let mut own_failures = tests
        .filter(|test| !NEVER_STARTED.is_match(&test.text) && !test.text.contains("'test failed'"));
    own_failures.next().is_none().then(|| shorten(sign.as_str().trim(), 160))
}
