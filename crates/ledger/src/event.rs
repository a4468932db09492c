//! What happened to a claim. Events are only ever added.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use shepherd_repo::RepoPath;
use shepherd_text::Digest;

use crate::{Id, Repro, Severity};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// One more than that of any event of the claim which its writer knew.
    pub(crate) order: u32,
    pub what: What,
    pub by: Actor,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The bytes that were judged.
    pub scope: Digest,
    /// Other code that the verdict relies on, such as a check in a caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<Support>,
    /// The base had those bytes too, as after a revert, so a later base with them shows no merge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_base_code: bool,
    /// The base and the head on which it happened.
    pub change: Digest,
    /// Who had last edited the code, for a verdict that the problem is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
    /// Its verifier found that the code before the change has the same bug.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_older: bool,
    /// What its verifier has people read in place of the claim's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Box<Wording>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wording {
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Support {
    pub path: RepoPath,
    pub scope: Digest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Model(String),
    /// The one model that was set up, so a second context of it is the only second opinion.
    OnlyModel(String),
    Person(String),
    Shepherd,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum What {
    /// A reviewer made the claim again, word for word.
    Reported {
        lens: String,
    },
    /// Its scan or check reports it, on this line.
    Detected {
        line: u32,
    },
    /// Its scan or check ran, and does not report it.
    CheckClean,
    Confirmed {
        severity: Severity,
        /// Another claim that is about the same bug.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        same_as: Option<Id>,
        /// The line within the scope where it goes wrong, once the quoted lines are gone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        offset: Option<u32>,
    },
    Refuted,
    /// The reason for which a person dismissed it holds for the edited code too.
    Upheld,
    /// No verifier could say.
    Undecided,
    /// The verdicts so far no longer count, and a verifier must look again.
    Questioned,
    /// A later run of the same test leaves the test out.
    TestFailed {
        test: Option<Box<Repro>>,
        suggestion_passes: bool,
    },
    TestPassed,
    /// A fix for it landed, having passed the guard, the checks and a validator or a person.
    FixValidated {
        proved: bool,
    },
    Dismissed,
    Deferred(Deferral),
    /// Lifts a deferral, and also a dismissal if it is a person's.
    Reopened,
    /// A person wants it fixed, however slight it is.
    FixRequested,
}

/// What a deferred finding waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deferral {
    Decision,
    /// The end of a conversation in its thread.
    Discussion,
    /// Someone to apply a fix that the fix mode does not let us commit.
    Suggestion,
}

impl Event {
    /// An event about no bytes, until the record or the caller says which.
    pub fn new(what: What, by: Actor, reason: &str) -> Self {
        Self {
            order: 0,
            what,
            by,
            reason: reason.to_owned(),
            scope: Digest::default(),
            rests_on: Vec::new(),
            is_base_code: false,
            change: Digest::default(),
            edited_by: None,
            is_older: false,
            correction: None,
        }
    }

    #[must_use]
    pub fn with_editor(self, name: String) -> Self {
        Self { edited_by: Some(name), ..self }
    }

    /// The order of two events in one history. Of two that did not know of each other, the one
    /// that could close the claim goes first, so that the other has the last word. The reason is
    /// left out: a store that is short of room may have dropped it.
    pub(crate) fn sequence(&self, other: &Self) -> Ordering {
        let rest = |event: &Self| {
            serde_json::to_string(&Self { reason: String::new(), ..event.clone() }).ok()
        };
        (self.order, !self.what.may_close())
            .cmp(&(other.order, !other.what.may_close()))
            .then_with(|| rest(self).cmp(&rest(other)))
    }
}

impl What {
    /// The severity that a confirmation states.
    pub(crate) fn severity(&self) -> Option<Severity> {
        if let Self::Confirmed { severity, .. } = self { Some(*severity) } else { None }
    }

    /// Whether it says only that the claim holds.
    pub(crate) fn is_objection(&self) -> bool {
        matches!(
            self,
            Self::Confirmed { same_as: None, .. } | Self::Reported { .. } | Self::Detected { .. }
        )
    }

    pub fn may_close(&self) -> bool {
        matches!(
            self,
            Self::CheckClean
                | Self::Refuted
                | Self::Upheld
                | Self::TestPassed
                | Self::FixValidated { .. }
                | Self::Dismissed
        )
    }
}

impl Actor {
    pub fn name(&self) -> &str {
        match self {
            Self::Model(name) | Self::OnlyModel(name) | Self::Person(name) => name,
            Self::Shepherd => "shepherd",
        }
    }

    pub fn is_person(&self) -> bool {
        matches!(self, Self::Person(_))
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
