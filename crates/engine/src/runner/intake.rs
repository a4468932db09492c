//! Decides, for any runner, whether a model's answer is taken or the model is asked again.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::{Ending, Form};

/// One model's attempts at a form. It is asked again once for faulty items, and once for a reply
/// that holds no answer.
pub(super) struct Intake {
    form: Form,
    /// The submission that was sent back for faults in single items.
    sent_back: OnceLock<Value>,
    was_reminded: AtomicBool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    End(Ending),
    /// With what was wrong, unless the reply held no answer at all.
    AskAgain(Option<String>),
}

impl Intake {
    pub(super) fn new(form: Form) -> Self {
        Self { form, sent_back: OnceLock::new(), was_reminded: AtomicBool::new(false) }
    }

    /// Judges the arguments of `submit`. The error is for the model.
    pub(super) fn accept(&self, value: &Value) -> Result<(), String> {
        match (self.form.check)(value)?.faults {
            Some(faults) if self.sent_back.set(value.clone()).is_ok() => Err(faults),
            _ => Ok(()),
        }
    }

    /// Judges a reply that made no tool call.
    pub(super) fn after_text(&self, text: &str) -> Next {
        match (self.form.find_in(text), self.sent_back.get()) {
            (Some(value), _) => match self.accept(&value) {
                Ok(()) => Next::End(Ending::Submitted(value)),
                Err(faults) => Next::AskAgain(Some(faults)),
            },
            // The model did finish its work, and has had its chance to correct it.
            (None, Some(earlier)) => Next::End(Ending::Submitted(earlier.clone())),
            (None, None) => self.after_no_answer(),
        }
    }

    pub(super) fn after_no_answer(&self) -> Next {
        if self.was_reminded.swap(true, Ordering::Relaxed) {
            let reason = "it submitted nothing valid, even when asked again";
            return Next::End(Ending::NoAnswer(reason.to_owned()));
        }
        Next::AskAgain(None)
    }
}
