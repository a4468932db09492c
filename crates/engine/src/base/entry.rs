//! What the record of a run holds. This is a stored format: kinds and fields are only added, and a
//! reader passes over a line that it does not know.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use shepherd_ledger::{CheckResult, Finding, Severity, Status};

use super::{Call, Event};

/// One line of a record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Since the run began.
    pub ms: u64,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Started(Start),
    Step {
        step: String,
        detail: String,
    },
    RunnerStarted {
        runner: u64,
        role: String,
        scope: String,
        model: String,
    },
    Message {
        runner: u64,
        kind: MessageKind,
        text: String,
        /// An earlier runner that was sent the same text, which is then not stored again.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        same_as: Option<u64>,
    },
    RunnerEnded {
        runner: u64,
        failure: Option<String>,
    },
    Call(Call),
    /// One that the engine ran. A runner's own are among its messages.
    Command {
        name: String,
        command: String,
        result: String,
        took_ms: u64,
        output: String,
    },
    Check(CheckResult),
    Note {
        text: String,
    },
    Decision {
        text: String,
    },
    Finding(LoggedFinding),
    Ended(End),
}

/// A part of a runner's conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageKind {
    System,
    Prompt,
    Thinking,
    Reply,
    /// Of a tool.
    Call,
    Result,
    Retry,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub id: String,
    /// Seconds since 1970.
    pub at: u64,
    pub version: String,
    pub recipe: String,
    /// A branch, or a pull request's URL.
    pub subject: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// `None` if an error stopped the run.
    pub outcome: Option<String>,
    /// What is missing, or the error.
    pub reasons: Vec<String>,
}

/// A finding as a run left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoggedFinding {
    pub id: String,
    pub severity: Severity,
    pub lens: String,
    pub model: Option<String>,
    pub path: Option<String>,
    pub title: String,
    pub status: Status,
    /// The reason, if a person dismissed it.
    pub dismissal: Option<String>,
    /// It is the same bug as another finding.
    pub is_repeat: bool,
    /// Who did what to it, and why.
    pub history: Vec<String>,
}

impl From<&Finding> for LoggedFinding {
    fn from(finding: &Finding) -> Self {
        let dismissal = finding.resolution.as_ref().filter(|_| finding.is_dismissed_by_a_person());
        let history = finding.history.iter().map(|it| {
            let gap = if it.reason.is_empty() { "" } else { ": " };
            format!("{} by {}{gap}{}", it.what.replace('_', " "), it.by, it.reason)
        });
        Self {
            id: finding.id.to_string(),
            severity: finding.severity,
            lens: finding.lens.clone(),
            model: finding.origin.model().map(str::to_owned),
            path: finding.place.as_ref().map(|place| place.path.to_string()),
            title: finding.title.clone(),
            status: finding.status,
            dismissal: dismissal.map(|it| it.reason.clone()),
            is_repeat: finding.same_as.is_some(),
            history: history.collect(),
        }
    }
}

impl Entry {
    /// `None` for an event that matters only while it happens.
    pub(super) fn of(event: &Event) -> Option<Self> {
        Some(match event.clone() {
            Event::StepStarted { step, detail } => Self::Step { step: step.to_owned(), detail },
            Event::RunnerStarted { runner, role, scope, model } => {
                Self::RunnerStarted { runner, role, scope, model }
            }
            Event::RunnerEnded { runner, failure } => Self::RunnerEnded { runner, failure },
            Event::Call(call) => Self::Call(call),
            Event::CheckEnded(check) => Self::Check(check),
            Event::Note { text } => Self::Note { text },
            Event::RunnerActivity { .. }
            | Event::CheckStarted { .. }
            | Event::LinesTried { .. }
            | Event::Waiting { .. } => {
                return None;
            }
        })
    }

    pub(crate) fn message(runner: u64, kind: MessageKind, text: String) -> Self {
        Self::Message { runner, kind, text, same_as: None }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
