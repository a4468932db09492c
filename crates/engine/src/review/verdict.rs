//! What verifiers hand in.

use serde_json::{Value, json};
use shepherd_ledger::Severity;
use shepherd_text::shorten;

use super::submission::{MAX_BODY_CHARS, read_severity, read_title, says_older, severity_schema};
use crate::runner::Submission;
use crate::runner::lenient::{Fields, unquoted};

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
    pub(super) is_older: bool,
    /// In place of the claim's own.
    pub(super) title: Option<String>,
    pub(super) body: Option<String>,
}

/// A verdict on each of several claims, with the claim's number.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Verdicts(Vec<(u32, Verified)>);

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
                "title": {"type": "string", "description": "A correction, only if the claim's is wrong"},
                "body": {"type": "string", "description": "The same, whole"},
                "older": {"type": "boolean", "description": "Only if you were asked"},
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
            is_older: says_older(fields),
            title: fields.text("title").map(read_title),
            body: fields.text("body").map(|body| shorten(body, MAX_BODY_CHARS)),
        })
    }

    fn lets_pass(&self) -> bool {
        self.verdict == Verdict::Refuted
            || self.severity.is_some()
            || self.same_as.is_some()
            || self.is_older
    }
}

impl Verdicts {
    /// `None` unless the claim has exactly one.
    pub(super) fn on(&self, number: u32) -> Option<&Verified> {
        let mut own = self.0.iter().filter(|(claim, _)| *claim == number);
        own.next().filter(|_| own.next().is_none()).map(|(_, verified)| verified)
    }
}

impl Submission for Verdicts {
    const DESCRIPTION: &'static str = "Hand in a verdict on each claim. This ends your work.";

    fn schema() -> Value {
        Self::schema_for(1)
    }

    fn schema_for(claims: usize) -> Value {
        let mut one = Verified::schema();
        one["required"] = json!(["claim", "reason", "quote", "verdict"]);
        if let Some(fields) = one["properties"].as_object_mut() {
            let numbers = json!({"type": "integer", "enum": Value::from_iter(1..=claims)});
            fields.shift_insert(0, "claim".to_owned(), numbers);
            fields.shift_remove("repro_command");
        }
        json!({
            "type": "object",
            "properties": {"verdicts": {"type": "array", "items": one}},
            "required": ["verdicts"],
            "additionalProperties": false,
        })
    }

    /// A verdict that cannot be read is left out, and its claim then gets a verifier of its own.
    fn read(value: &Value) -> Result<Self, String> {
        let read = |item: &Value| {
            let item = unquoted(item);
            Some((Fields::of(&item).ok()?.line("claim")?, Verified::read(&item).ok()?))
        };
        let items = Fields::of(value)?.list("verdicts").unwrap_or_default();
        match Vec::from_iter(items.iter().filter_map(read)) {
            verdicts if verdicts.is_empty() => {
                Err("`verdicts` must list an object for each claim, with `claim` and `verdict`"
                    .into())
            }
            verdicts => Ok(Self(verdicts)),
        }
    }

    fn lets_pass(&self) -> bool {
        self.0.iter().any(|(_, verified)| verified.lets_pass())
    }
}
