//! What fixers hand in.

use serde_json::{Value, json};
use shepherd_text::shorten;

use crate::runner::Submission;
use crate::runner::lenient::Fields;

const MAX_TEXT_CHARS: usize = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Fixed,
    Dismissed,
    Deferred,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Worked {
    pub(crate) action: Action,
    pub(crate) summary: String,
    pub(crate) repro_command: Option<String>,
    /// Why the fixer itself wants a second opinion.
    pub(crate) risk: Option<String>,
}

impl Submission for Worked {
    const DESCRIPTION: &'static str =
        "Say what you did. This ends your work; the files as they are then are your patch.";

    fn schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": ["fixed", "dismissed", "deferred"]},
                "summary": {"type": "string", "description": "If fixed, a commit message. Otherwise your reason"},
                "repro_command": {"type": "string", "description": "Runs a test of yours that fails without the fix"},
                "risk": {"type": "string", "description": "Only if the fix could break something that the tests would miss"},
            },
            "required": ["action", "summary"],
            "additionalProperties": false,
        })
    }

    fn read(value: &Value) -> Result<Self, String> {
        let fields = Fields::of(value)?;
        let actions = [
            ("fixed", Action::Fixed),
            ("dismissed", Action::Dismissed),
            ("deferred", Action::Deferred),
        ];
        Ok(Self {
            action: fields.choice("action", &actions)?,
            summary: shorten(fields.required_text("summary")?, MAX_TEXT_CHARS),
            repro_command: fields.text("repro_command").map(str::to_owned),
            risk: fields.text("risk").map(|risk| shorten(risk, MAX_TEXT_CHARS)),
        })
    }

    fn lets_pass(&self) -> bool {
        self.action == Action::Dismissed
    }
}
