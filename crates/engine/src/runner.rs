//! The one way in which the engine calls models.

mod agent;
mod dispatch;
mod harness;
mod intake;
mod opinion;
mod packages;
mod stagger;
mod transcript;

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::Value;
pub(crate) use shepherd_agent::lenient;
pub(crate) use shepherd_agent::prose::{Fragment, fragments};
use shepherd_agent::prose::{Prose, answer_in};
use shepherd_agent::{Shell, Variant};
use shepherd_model::Thinking;
use shepherd_repo::{Change, RepoPath};

pub use self::agent::AgentRunner;
pub use self::dispatch::{Answer, Dispatcher, Draft, Failure, Trail};
pub use self::harness::{Harness, HarnessRunner, HarnessSetup, Harnesses, IN_A_RUNNER, Route};
pub(crate) use self::opinion::{Decision, Opinion};
pub use self::packages::PackageFinder;
use crate::base::entry::MessageKind;

/// Does one job on one model. It never picks a model, retries elsewhere or records anything.
pub trait Runner: Send + Sync {
    /// The model's context window in tokens, or why it cannot be used. Makes no request.
    fn context_window(&self, model: &str) -> Result<u64, String>;

    /// `None` if it is not known.
    fn price(&self, _model: &str) -> Option<shepherd_model::Price> {
        None
    }

    fn run(
        &self,
        job: &Job,
        form: Form,
        model: &str,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Ending;

    /// The rest of the run is about someone else's change.
    fn meet_foreign_change(&self) {}
}

/// What a runner is asked to do.
#[derive(Clone)]
pub struct Job<'a> {
    pub step: &'static str,
    pub role: &'a str,
    /// What it works on, in a few words for the progress display.
    pub scope: String,
    pub variant: Variant,
    /// Replaces the variant's level.
    pub thinking: Option<Thinking>,
    pub site: Site,
    pub system: &'a str,
    /// The start of the first message, which jobs may share and a provider may cache.
    pub shared: &'a str,
    /// The rest of the first message.
    pub own: &'a str,
}

/// Where a runner's tools act.
#[derive(Clone)]
pub enum Site {
    /// Read-only, on the changed snapshot.
    Change(Arc<Change>),
    /// A scratch tree that it may change, with a shell if there is a sandbox.
    Scratch { root: std::path::PathBuf, shell: Option<Box<Shell>> },
}

/// The typed arguments of a role's `submit`.
pub trait Submission: Sized + 'static {
    const DESCRIPTION: &'static str;

    fn schema() -> Value;

    /// For a form that answers about several `items`, numbered from 1.
    fn schema_for(_items: usize) -> Value {
        Self::schema()
    }

    /// The error goes back to the model, so it says what to change.
    fn read(value: &Value) -> Result<Self, String>;

    /// Whether this value approves something, or clears or softens a finding. A quotation or an
    /// example must not do that, so in a text reply it counts only if it is the whole reply.
    fn lets_pass(&self) -> bool;

    /// What is wrong with single items. The model is told once, and the value counts either way.
    fn faults(&self) -> Option<String> {
        None
    }
}

/// A [`Submission`] without its type.
#[derive(Clone, Copy)]
pub struct Form {
    pub description: &'static str,
    schema: fn(usize) -> Value,
    items: usize,
    check: fn(&Value) -> Result<Checked, String>,
}

/// What a [`Submission`] that could be read says of itself.
struct Checked {
    lets_pass: bool,
    faults: Option<String>,
}

impl Form {
    pub fn of<T: Submission>() -> Self {
        Self {
            description: T::DESCRIPTION,
            schema: T::schema_for,
            items: 1,
            check: |value| {
                T::read(value).map(|it| Checked { lets_pass: it.lets_pass(), faults: it.faults() })
            },
        }
    }

    pub fn schema(&self) -> Value {
        (self.schema)(self.items)
    }

    /// The submission in a reply that made no tool call.
    pub fn find_in(&self, text: &str) -> Option<Value> {
        answer_in(text, |value| {
            let lets_pass = (self.check)(value).ok()?.lets_pass;
            Some(if lets_pass { Prose::Forbidden } else { Prose::Allowed })
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// The provider has read the prompt, so its cache can serve it.
    ResponseBegan,
    Activity(String),
    /// Something that the model handed in, accepted or not: a reply less its thinking, or the
    /// arguments of `submit` as written.
    Draft(String),
    /// A part of its conversation, for the record.
    Message(MessageKind, String),
    /// It asked for these lines of a file.
    Read(RepoPath, RangeInclusive<u32>),
    Call {
        model: String,
        input_tokens: u64,
        cached_tokens: u64,
        output_tokens: u64,
        usd: Option<f64>,
    },
    /// Something for the report, such as a thinking level that was replaced.
    Notice(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// Arguments that the form accepts.
    Submitted(Value),
    /// The model ran, and gave nothing usable even when asked again.
    NoAnswer(String),
    /// No answer, and the job's scratch tree may still hold masks, so no other model may work there.
    Spoiled(String),
    /// The first message does not fit the model's context.
    Overflow,
    /// The model cannot be used for the rest of this run. The text includes the way out.
    Unavailable(String),
    /// The model is rate limited. Another takes this job, and the next job tries it again.
    Busy(String),
    BudgetSpent(String),
    Interrupted,
}
