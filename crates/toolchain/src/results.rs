//! Each test's name and result, as its runner reported them.

mod bun;
mod ctest;
mod found;
#[cfg(test)]
mod fuzz;
mod go;
mod hooked;
mod junit;
mod jvm;
#[cfg(test)]
mod jvm_and_dotnet_tests;
mod libtest;
mod native;
mod recorder;
#[cfg(test)]
mod running_tests;
mod tap;
#[cfg(test)]
mod tests;
mod trx;
mod watching;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::found::Case;
pub(crate) use self::found::{Found, Sources};
pub use self::recorder::Recorder;

/// Stands in for `go` and `cargo`.
pub(crate) const SHIM: &str = include_str!("results/hooks/shim.sh");

/// By each test's full name, which is the same in every run and every tree.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults(pub BTreeMap<String, TestResult>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub outcome: TestOutcome,
    /// The failure's message and trace, masked, with paths relative to the tree.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TestOutcome {
    Passed,
    Skipped,
    /// It failed and passed on the same files, and counts as skipped.
    Flaky,
    /// An assertion did not hold.
    Failed,
    /// Something else was raised while the test's body ran.
    Errored,
    /// Its file did not load or build, or its set-up or clean-up failed.
    Broken,
}

impl TestOutcome {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Errored | Self::Broken)
    }
}

impl TestResults {
    pub fn outcome(&self, name: &str) -> Option<TestOutcome> {
        self.0.get(name).map(|test| test.outcome)
    }

    pub fn red(&self) -> impl Iterator<Item = (&String, &TestResult)> {
        self.0.iter().filter(|(_, test)| test.outcome.is_red())
    }
}
