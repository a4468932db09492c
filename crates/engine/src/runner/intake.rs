//! Decides, for any runner, whether a model's answer is taken or the model is asked again.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::Value;

use super::{Ending, Form};

/// A model that has got the form wrong this often will not get it right.
const MOST_REFUSALS: usize = 4;

/// One model's attempts at a form. It is asked again once for faulty items, and once for a reply
/// that holds no answer.
pub(super) struct Intake {
    form: Form,
    /// The submission that was sent back for faults in single items.
    sent_back: OnceLock<Value>,
    was_reminded: AtomicBool,
    refusals: AtomicUsize,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    End(Ending),
    /// With what was wrong, unless the reply held no answer at all.
    AskAgain(Option<String>),
}

impl Intake {
    pub(super) fn new(form: Form) -> Self {
        let (sent_back, was_reminded, refusals) = Default::default();
        Self { form, sent_back, was_reminded, refusals }
    }

    /// Judges a call of `submit`. `Ok` ends the model's work, and [`Self::after_submit`] says how.
    pub(super) fn on_submit(&self, value: &Value) -> Result<(), String> {
        self.accept(value).or_else(|fault| {
            let is_hopeless = self.refusals.fetch_add(1, Ordering::Relaxed) >= MOST_REFUSALS;
            if is_hopeless { Ok(()) } else { Err(fault) }
        })
    }

    pub(super) fn after_submit(&self, value: Value) -> Ending {
        match (self.form.check)(&value) {
            Ok(_) => Ending::Submitted(value),
            Err(fault) => Ending::NoAnswer(format!("it submitted nothing valid: {fault}")),
        }
    }

    /// The error is for the model.
    fn accept(&self, value: &Value) -> Result<(), String> {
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
