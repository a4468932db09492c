//! What the validator of a patch and the judge of a pull request hand in.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shepherd_text::shorten;

use super::Submission;
use super::lenient::Fields;

const MAX_REASON_CHARS: usize = 1_000;

/// These names are stored in a pull request's state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Accept,
    Reject,
    Unsure,
}

/// A model's word on work that it did not do.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Opinion {
    pub(crate) decision: Decision,
    pub(crate) reason: String,
}

impl Submission for Opinion {
    const DESCRIPTION: &'static str = "Hand in your verdict. This ends your work.";

    fn schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "reason": {"type": "string", "description": "What you checked and what you found, briefly"},
                "verdict": {"type": "string", "enum": ["accept", "reject", "unsure"]},
            },
            "required": ["reason", "verdict"],
            "additionalProperties": false,
        })
    }

    fn read(value: &Value) -> Result<Self, String> {
        let fields = Fields::of(value)?;
        let decisions = [
            ("accept", Decision::Accept),
            ("reject", Decision::Reject),
            ("unsure", Decision::Unsure),
        ];
        Ok(Self {
            decision: fields.choice("verdict", &decisions)?,
            reason: shorten(fields.text("reason").unwrap_or_default(), MAX_REASON_CHARS),
        })
    }

    fn lets_pass(&self) -> bool {
        self.decision == Decision::Accept
    }
}
