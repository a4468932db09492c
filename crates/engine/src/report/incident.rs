//! What came of an incident.

use serde::Serialize;
use shepherd_repo::ObjectId;
use shepherd_text::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Opened,
    FixedLocally,
    Suggested,
    Duplicate,
    NotReproduced,
    AlreadyFixed,
    NeedsDecision,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Incident {
    pub outcome: Ending,
    pub fingerprint: Digest,
    /// The cause, or why the work stopped.
    pub detail: String,
    /// The first commit on which the test fails.
    pub culprit: Option<ObjectId>,
    pub culprit_subject: Option<String>,
    /// The pull request that brought that commit in.
    pub culprit_url: Option<String>,
    /// The pull request that was opened, or what this one duplicates.
    pub url: Option<String>,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::FixedLocally => "fixed_locally",
            Self::Suggested => "suggested",
            Self::Duplicate => "duplicate",
            Self::NotReproduced => "not_reproduced",
            Self::AlreadyFixed => "already_fixed",
            Self::NeedsDecision => "needs_decision",
        }
    }
}

impl Serialize for Ending {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
