//! What verifiers hand in.

use serde_json::{Value, json};
use shepherd_ledger::Severity;
use shepherd_text::shorten;

use super::submission::{MAX_BODY_CHARS, read_severity, severity_schema};
use crate::runner::Submission;
use crate::runner::lenient::Fields;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Confirmed,
    Refuted,
    Unsure,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Verified {
    pub(super) verdict: Verdict,
    pub(super) reason: String,
    pub(super) quote: String,
    pub(super) path: Option<String>,
    pub(super) severity: Option<Severity>,
    pub(super) same_as: Option<String>,
    pub(super) repro_command: Option<String>,
}

impl Submission for Verified {
    const DESCRIPTION: &'static str = "Hand in your verdict. This ends your work.";

    fn schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "reason": {"type": "string", "description": "What you followed, and what you found"},
                "quote": {"type": "string", "description": "The deciding code, copied exactly, without numbers or marks"},
                "path": {"type": "string", "description": "The file that holds the quote"},
                "verdict": {"type": "string", "enum": ["confirmed", "refuted", "unsure"]},
                "severity": severity_schema(),
                "same_as": {"type": "string", "description": "The id of a listed finding, only if it is this very bug"},
                "repro_command": {"type": "string", "description": "Only if you were asked to write a test"},
            },
            "required": ["reason", "quote", "verdict"],
            "additionalProperties": false,
        })
    }

    fn read(value: &Value) -> Result<Self, String> {
        let fields = Fields::of(value)?;
        let verdicts = [
            ("confirmed", Verdict::Confirmed),
            ("refuted", Verdict::Refuted),
            ("unsure", Verdict::Unsure),
        ];
        Ok(Self {
            verdict: fields.choice("verdict", &verdicts)?,
            reason: shorten(fields.text("reason").unwrap_or_default(), MAX_BODY_CHARS),
            quote: fields.raw_text("quote").unwrap_or_default().to_owned(),
            path: fields.text("path").map(str::to_owned),
            severity: fields.text("severity").map(|_| read_severity(fields)).transpose()?,
            same_as: fields.text("same_as").map(str::to_owned),
            repro_command: fields.text("repro_command").map(str::to_owned),
        })
    }

    fn lets_pass(&self) -> bool {
        self.verdict == Verdict::Refuted || self.severity.is_some() || self.same_as.is_some()
    }
}
