//! The record of what the loop changed, or would have.

use serde::{Deserialize, Serialize};
use shepherd_repo::{Change, FileChange, Patch, RepoPath, Result, Snapshot};
use shepherd_text::quoted;

use crate::{FixFingerprint, Id, Proof};

/// One patch that passed the checks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    /// The id of the finding that it fixes, or else one of its own.
    pub id: Id,
    pub step: String,
    pub summary: String,
    pub paths: Vec<RepoPath>,
    /// Older versions did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<FixSize>,
    /// `Proved` if a test went from red to green, and otherwise `None`.
    pub proof: Proof,
    /// The test that proved it, which every later patch must keep green.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proved_by: Option<ProvingTest>,
    /// The checks that pass with it.
    pub checks: Vec<String>,
    /// The tree that `proof` and `checks` speak of. Older versions did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried_on: Option<String>,
    pub written_by: String,
    pub validated_by: Option<String>,
    #[serde(rename = "footprint")]
    pub fingerprint: FixFingerprint,
    pub state: FixState,
    /// It is held only because the fix mode lets us commit nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suggestion: bool,
}

/// A test that has landed with its fix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProvingTest {
    pub command: String,
    pub names: Vec<String>,
}

/// The lines that a patch adds and removes, its tests included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixSize {
    pub added: usize,
    pub removed: usize,
}

impl FixSize {
    pub fn of(patch: &Change) -> Self {
        Self {
            added: patch.files.iter().map(FileChange::additions).sum(),
            removed: patch.files.iter().map(FileChange::deletions).sum(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum FixState {
    Landed,
    /// It waits for a person's word, for these reasons.
    Held {
        reasons: Vec<String>,
        patch: Patch,
    },
}

impl Fix {
    pub fn has_landed(&self) -> bool {
        self.state == FixState::Landed
    }

    /// Why it waits for a person.
    pub fn reasons(&self) -> &[String] {
        match &self.state {
            FixState::Landed => &[],
            FixState::Held { reasons, .. } => reasons,
        }
    }

    pub fn held(self, reasons: Vec<String>, patch: &Change) -> Result<Self> {
        Ok(Self { state: FixState::Held { reasons, patch: patch.to_patch()? }, ..self })
    }

    /// The fix as it stands once it makes `files`. What was shown on other files is left behind.
    pub fn making(self, files: &Snapshot) -> Self {
        if self.tried_on.as_deref() == Some(files.tree().as_str()) {
            return self;
        }
        Self { proof: Proof::None, checks: Vec::new(), ..self }
    }

    /// Its size, what stands behind it, and who wrote it.
    pub fn evidence(&self) -> String {
        let mut facts =
            Vec::from_iter(self.size.map(|it| format!("+{} -{}", it.added, it.removed)));
        if self.proof == Proof::Proved {
            facts.push("proved by a test that fails without it".to_owned());
        }
        if !self.checks.is_empty() {
            let noun = if self.checks.len() == 1 { "check" } else { "checks" };
            facts.push(format!("passes {noun} {}", self.checks.join(", ")));
        }
        facts.push(format!("written by {}", self.written_by));
        facts.extend(self.validated_by.iter().map(|model| format!("validated by {model}")));
        facts.join("; ")
    }
}

impl Repro {
    /// What a person types at the repository's root.
    pub fn as_typed(&self) -> String {
        let Self { command, exports, .. } = self;
        // A comment or a here-document at its end would swallow the bracket.
        let end = if command.contains(['#', '\n']) { "\n" } else { "" };
        if exports.is_empty() { command.clone() } else { format!("({exports}{command}{end})") }
    }
}

/// A command that fails because of a finding.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repro {
    pub command: String,
    /// The shell text that gives it the tools and variables that it ran with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub exports: String,
    /// The test that it runs, unless the repository has that already.
    pub test: Option<Patch>,
    /// The tests that fail, as their runner names them. A CI job's command has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Whether they pass on the merge base. `None` if they show nothing there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub introduced: Option<bool>,
    /// The end of what it printed.
    pub output: String,
    /// It has been seen to fail on the present files.
    #[serde(skip)]
    pub is_current: bool,
    /// There, it passed with the finding's suggestion.
    pub suggestion_passes: bool,
}

impl Repro {
    /// For a fixer's brief.
    pub fn as_task(&self) -> String {
        let (command, output) = (quoted(&self.command), quoted(&self.output));
        format!(
            "This command fails now, and must pass with its test unchanged:\n{command}It prints:\n{output}"
        )
    }
}

/// What the loop has done so far. It outlives a run, so that running again lifts no cap.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopProgress {
    /// The tree as the loop left it. Any other is a person's work.
    pub tree: String,
    /// Rounds that changed code since a person last did.
    pub rounds: u32,
    /// The lines of code that the change added when simplify last read it.
    pub simplified_lines: usize,
}
