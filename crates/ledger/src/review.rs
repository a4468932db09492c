//! What one review covered. A receipt holds this and no verdict on any finding.

use serde::{Deserialize, Serialize};
use shepherd_code::abridge::Abridged;
use shepherd_code::skip::Skip;
use shepherd_repo::RepoPath;
use shepherd_text::Digest;

use crate::TestGaps;

/// The facts of one pass over one exact tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub tree: String,
    #[serde(rename = "terms")]
    pub inputs: ReviewInputs,
    pub coverage: Vec<FileCoverage>,
    pub checks: Vec<CheckResult>,
    /// Parts of the policy that could not be applied, such as a lens that is not installed.
    pub unapplied: Vec<String>,
    /// `None` if they were not sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_gaps: Option<TestGaps>,
}

impl Review {
    /// What keeps it from being a review of `tree` under `inputs`.
    pub fn differences(
        &self,
        tree: &str,
        inputs: &ReviewInputs,
        same_models: bool,
    ) -> Vec<&'static str> {
        let differences = [
            (self.tree != tree, "the files have changed"),
            (self.inputs.base_tree != inputs.base_tree, "the base has changed"),
            (self.inputs.rules != inputs.rules, "the policy or instructions have changed"),
            (same_models && self.inputs.models != inputs.models, "the models have changed"),
        ];
        differences.into_iter().filter_map(|(differs, what)| differs.then_some(what)).collect()
    }
}

/// What a review depends on besides the change. Under other inputs, nothing of it carries over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewInputs {
    pub base_tree: String,
    /// The policy, the lenses' texts and the instruction files.
    pub rules: Digest,
    /// The rungs and pins.
    pub models: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: RepoPath,
    pub blob: Option<String>,
    pub status: Coverage,
    /// How it was shortened, if it was reviewed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abridged: Option<Abridged>,
    /// The lenses that finished reading it.
    pub lenses: Vec<String>,
    /// Hashes of the chunks of its diff, in order, by which a later review tells what moved.
    /// Empty unless the file was reviewed.
    #[serde(rename = "stretches")]
    pub chunks: Vec<Digest>,
    /// Code elsewhere that its reviewers were shown. If that changes, the file is read again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shown: Vec<Shown>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shown {
    pub path: RepoPath,
    /// A hash of one line. `None` stands for the whole file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum Coverage {
    Reviewed,
    /// Left out on purpose.
    Skipped(Skip),
    /// It should have been read, and was not.
    Missed(String),
}

impl Coverage {
    /// Why the file was not read.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Reviewed => None,
            Self::Skipped(skip) => Some(skip.reason()),
            Self::Missed(reason) => Some(reason),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub command: String,
    /// A review is unfinished if it could not run: the policy names it, or the run was cut short.
    pub required: bool,
    pub status: CheckStatus,
    /// `None` if no test runner spoke.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestTally>,
    /// Some of the tests that both failed and passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    /// This review ran nothing for it. That is no fact about the change, so it is not stored.
    #[serde(skip)]
    pub cached: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TestTally {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl CheckResult {
    pub fn new(name: String, command: String, required: bool, status: CheckStatus) -> Self {
        Self { name, command, required, status, tests: None, flaky: Vec::new(), cached: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed(String),
    /// It fails on the merge base in the same way.
    BrokenBefore(String),
    /// It could not start, or did not finish.
    CouldNotRun(String),
    /// None of its `paths` changed.
    NotApplicable,
    /// The user passed `--no-checks`.
    Skipped,
}

impl CheckStatus {
    /// Whether the command ran to its end.
    pub fn ran(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed(_) | Self::BrokenBefore(_))
    }

    /// Why it did not pass.
    pub fn reason(&self) -> Option<String> {
        Some(match self {
            Self::Passed => return None,
            Self::Failed(reason) | Self::CouldNotRun(reason) => reason.clone(),
            Self::BrokenBefore(reason) => format!("broken before the change: {reason}"),
            Self::NotApplicable => "none of its paths changed".to_owned(),
            Self::Skipped => "skipped by --no-checks".to_owned(),
        })
    }
}
