//! What a run tells its views as it goes, and what it keeps for the report.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shepherd_ledger::CheckResult;

use super::entry::Entry;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    StepStarted {
        step: &'static str,
        detail: String,
    },
    /// `runner` ties the later events of one attempt to this one.
    RunnerStarted {
        runner: u64,
        role: String,
        scope: String,
        model: String,
    },
    RunnerActivity {
        runner: u64,
        activity: String,
    },
    RunnerEnded {
        runner: u64,
        failure: Option<String>,
    },
    Call(Call),
    CheckStarted {
        name: String,
        command: String,
    },
    CheckEnded(CheckResult),
    /// How far the search for test gaps has come. It has ended once the two are equal.
    LinesTried {
        done: usize,
        total: usize,
    },
    /// Why nothing seems to happen. Unlike a note, it is of no interest afterwards.
    Waiting {
        text: String,
    },
    Note {
        text: String,
    },
}

/// One request to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub step: String,
    pub role: String,
    pub model: String,
    /// The whole prompt, the cached part included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// `None` when the model has no known price.
    pub usd: Option<f64>,
}

/// What may be said of a note on a pull request.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PublicNote {
    pub(crate) text: String,
    /// The role that it is about. A personal lens's notes are not posted.
    pub(crate) role: Option<String>,
}

/// Passes events to the view, and keeps the calls and notes among them.
pub struct Recorder {
    view: Arc<dyn Fn(&Event) + Send + Sync>,
    kept: Mutex<Kept>,
    /// Leads to the thread that writes the run's record, while there is one.
    log: Mutex<Option<Sender<(Instant, Entry)>>>,
}

#[derive(Default)]
struct Kept {
    calls: Vec<Call>,
    notes: Vec<String>,
    public_notes: Vec<PublicNote>,
}

impl Recorder {
    pub fn new(view: Arc<dyn Fn(&Event) + Send + Sync>) -> Self {
        Self { view, kept: Mutex::default(), log: Mutex::default() }
    }

    pub(crate) fn log_to(&self, writer: Option<Sender<(Instant, Entry)>>) {
        *self.log.lock() = writer;
    }

    /// For the record alone. It is masked on its way there.
    pub(crate) fn log(&self, entry: Entry) {
        if let Some(writer) = &*self.log.lock() {
            // A writer that has given up says why when the run ends.
            let _ = writer.send((Instant::now(), entry));
        }
    }

    pub fn emit(&self, event: Event) {
        {
            let Kept { calls, notes, .. } = &mut *self.kept.lock();
            match &event {
                Event::Call(call) => calls.push(call.clone()),
                // Parallel runners meet the same fallback; the user needs to hear of it once.
                Event::Note { text } if notes.contains(text) => return,
                Event::Note { text } => notes.push(text.clone()),
                _ => {}
            }
        }
        Entry::of(&event).into_iter().for_each(|entry| self.log(entry));
        (self.view)(&event);
    }

    /// For the user, and for the readers of the pull request.
    pub fn note(&self, text: impl Into<String>) {
        let text = text.into();
        self.keep_public(PublicNote { text: text.clone(), role: None });
        self.private_note(text);
    }

    /// For the user alone, such as advice on their config or news of their own lens.
    pub fn private_note(&self, text: impl Into<String>) {
        self.emit(Event::Note { text: text.into() });
    }

    /// About a model at work in `role`. Only the user reads `detail`, which may be about their setup.
    pub(crate) fn role_note(&self, role: &str, text: String, detail: Option<&str>) {
        self.private_note(detail.map_or(text.clone(), |detail| format!("{text}: {detail}")));
        self.keep_public(PublicNote { text, role: Some(role.to_owned()) });
    }

    fn keep_public(&self, note: PublicNote) {
        let notes = &mut self.kept.lock().public_notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub(crate) fn public_notes(&self) -> Vec<PublicNote> {
        self.kept.lock().public_notes.clone()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.kept.lock().calls.clone()
    }

    pub fn notes(&self) -> Vec<String> {
        self.kept.lock().notes.clone()
    }
}
