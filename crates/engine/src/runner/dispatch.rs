//! Takes a job up a list of models until one answers, and records what happened on the way.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use shepherd_repo::RepoPath;
use shepherd_text::Digest;

use super::stagger::Stagger;
use super::{Ending, Form, Job, Progress, Runner, Submission};
use crate::base::entry::{Entry, MessageKind};
use crate::base::{Call, Event, Recorder, Trust};

/// A job that gets no usable answer is tried on one more model, and no further: a prompt that two
/// models fail is not worth the price of the top rung.
const MAX_ATTEMPTS: usize = 2;

pub struct Answer<T> {
    pub value: T,
    pub model: String,
}

/// Something that a model handed in, whether or not it was accepted. It may not even be JSON.
pub struct Draft {
    pub model: String,
    pub text: String,
}

/// What the models did on the way to an answer, in order.
#[derive(Default)]
pub struct Trail {
    pub drafts: Vec<Draft>,
    pub reads: Vec<(RepoPath, RangeInclusive<u32>)>,
}

type SharedTrail = Arc<Mutex<Trail>>;

/// Why a job or a command gave no result. None of these says anything about the code.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// No model on the list could be used, or git, the disk or the sandbox failed.
    Unavailable(String),
    NoAnswer(String),
    Overflow,
    BudgetSpent(String),
    Interrupted,
}

impl From<shepherd_repo::Error> for Failure {
    fn from(error: shepherd_repo::Error) -> Self {
        match error {
            shepherd_repo::Error::Interrupted => Self::Interrupted,
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(reason) | Self::NoAnswer(reason) | Self::BudgetSpent(reason) => {
                f.write_str(reason)
            }
            Self::Overflow => f.write_str("too large for the model's context"),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

pub struct Dispatcher {
    runner: Arc<dyn Runner>,
    recorder: Arc<Recorder>,
    stagger: Arc<Stagger>,
    /// Models that failed for good in this run, so that later jobs do not wait on them again.
    down: Mutex<HashMap<String, String>>,
    started: AtomicU64,
    met_foreign: AtomicBool,
}

impl Dispatcher {
    pub fn new(runner: Arc<dyn Runner>, recorder: Arc<Recorder>) -> Self {
        Self {
            runner,
            recorder,
            stagger: Arc::default(),
            down: Mutex::default(),
            started: AtomicU64::new(0),
            met_foreign: AtomicBool::new(false),
        }
    }

    pub fn is_set_up(&self, model: &str) -> bool {
        self.runner.context_window(model).is_ok()
    }

    /// Says whose change the jobs to come are about, which rules out some runners.
    pub fn declare(&self, trust: Trust) {
        if trust == Trust::Foreign {
            self.met_foreign.store(true, Ordering::SeqCst);
            self.runner.meet_foreign_change();
        }
    }

    /// Whether a stranger's code or words may be steering the models.
    pub(crate) fn has_met_foreign(&self) -> bool {
        self.met_foreign.load(Ordering::SeqCst)
    }

    /// The model's context window, or why it cannot be used.
    pub fn context_window(&self, model: &str) -> Result<u64, String> {
        let known = lock(&self.down).get(model).cloned();
        known.map_or_else(|| self.runner.context_window(model), Err)
    }

    pub fn price(&self, model: &str) -> Option<shepherd_model::Price> {
        self.runner.price(model)
    }

    /// Runs `job` on the first of `models` that can be used, and on the next if that one gives no
    /// usable answer.
    pub fn ask<T: Submission>(
        &self,
        job: &Job,
        models: &[impl AsRef<str>],
    ) -> Result<Answer<T>, Failure> {
        self.ask_keeping_trail(job, models).0
    }

    /// As [`Self::ask`], about several `items` at once.
    pub fn ask_about<T: Submission>(
        &self,
        items: usize,
        job: &Job,
        models: &[impl AsRef<str>],
    ) -> Result<Answer<T>, Failure> {
        self.climb(job, Form { items, ..Form::of::<T>() }, models, &SharedTrail::default())
    }

    pub fn ask_keeping_trail<T: Submission>(
        &self,
        job: &Job,
        models: &[impl AsRef<str>],
    ) -> (Result<Answer<T>, Failure>, Trail) {
        let trail = SharedTrail::default();
        let answer = self.climb(job, Form::of::<T>(), models, &trail);
        (answer, std::mem::take(&mut *lock(&trail)))
    }

    fn climb<T: Submission>(
        &self,
        job: &Job,
        form: Form,
        models: &[impl AsRef<str>],
        trail: &SharedTrail,
    ) -> Result<Answer<T>, Failure> {
        let mut failure = None;
        let mut passed_over: Vec<&str> = Vec::new();
        let mut attempts = 0;
        for model in models.iter().map(AsRef::as_ref) {
            let ending = self.attempt(job, form, model, trail);
            if let (Some(first), false) =
                (passed_over.first(), matches!(ending, Ending::Unavailable(_) | Ending::Busy(_)))
            {
                let note = format!("{} fell back from {first} to {model}", job.role);
                self.recorder.role_note(job.role, note, None);
            }
            let is_spoiled = matches!(ending, Ending::Spoiled(_));
            let reason = match ending {
                Ending::Submitted(value) => match T::read(&value) {
                    Ok(value) => return Ok(Answer { value, model: model.to_owned() }),
                    Err(reason) => reason,
                },
                Ending::NoAnswer(reason) | Ending::Spoiled(reason) => reason,
                Ending::Unavailable(reason) | Ending::Busy(reason) => {
                    let note = format!("{model} is unavailable");
                    self.recorder.role_note(job.role, note.clone(), Some(&reason));
                    failure.get_or_insert(Failure::Unavailable(note));
                    passed_over.push(model);
                    continue;
                }
                Ending::Overflow => return Err(Failure::Overflow),
                Ending::BudgetSpent(reason) => return Err(Failure::BudgetSpent(reason)),
                Ending::Interrupted => return Err(Failure::Interrupted),
            };
            let note = format!("{} on {model} gave no usable answer", job.role);
            self.recorder.role_note(job.role, note, Some(&reason));
            failure = Some(Failure::NoAnswer(format!("{model} gave no usable answer")));
            passed_over.push(model);
            attempts += 1;
            if attempts == MAX_ATTEMPTS || is_spoiled {
                break;
            }
        }
        Err(failure.unwrap_or_else(|| Failure::Unavailable("no model is set up".to_owned())))
    }

    fn attempt(&self, job: &Job, form: Form, model: &str, trail: &SharedTrail) -> Ending {
        let prefix = Digest::of([model, job.system, job.shared]);
        let _slot = self.stagger.wait_for_slot(prefix.clone());
        if let Err(reason) = self.context_window(model) {
            return Ending::Unavailable(reason);
        }
        let runner = self.started.fetch_add(1, Ordering::Relaxed);
        let (role, scope) = (job.role.to_owned(), job.scope.clone());
        self.recorder.emit(Event::RunnerStarted { runner, role, scope, model: model.to_owned() });
        let prompts = [job.shared, job.own].map(|text| (MessageKind::Prompt, text));
        for (kind, text) in [(MessageKind::System, job.system)].into_iter().chain(prompts) {
            self.recorder.log(Entry::message(runner, kind, text.to_owned()));
        }
        let relay = self.relay(job, model, runner, prefix, Arc::clone(trail));
        let ending = self.runner.run(job, form, model, relay);
        let failure = match &ending {
            Ending::Submitted(_) => None,
            Ending::NoAnswer(_) | Ending::Spoiled(_) => Some("no usable answer"),
            Ending::Overflow => Some("too large for its context"),
            Ending::BudgetSpent(_) => Some("budget spent"),
            Ending::Interrupted => Some("interrupted"),
            Ending::Busy(_) => Some("rate limited"),
            Ending::Unavailable(reason) => {
                lock(&self.down).entry(model.to_owned()).or_insert_with(|| reason.clone());
                Some("unavailable")
            }
        };
        self.recorder.emit(Event::RunnerEnded { runner, failure: failure.map(str::to_owned) });
        ending
    }

    /// Turns one runner's progress into events of the run.
    fn relay(
        &self,
        job: &Job,
        model: &str,
        runner: u64,
        prefix: Digest,
        trail: SharedTrail,
    ) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let (recorder, stagger) = (Arc::clone(&self.recorder), Arc::clone(&self.stagger));
        let (step, role, model) = (job.step, job.role.to_owned(), model.to_owned());
        Arc::new(move |progress| match progress {
            Progress::ResponseBegan => stagger.response_began(&prefix),
            Progress::Activity(activity) => {
                recorder.emit(Event::RunnerActivity { runner, activity })
            }
            Progress::Draft(text) => lock(&trail).drafts.push(Draft { model: model.clone(), text }),
            Progress::Message(kind, text) => recorder.log(Entry::message(runner, kind, text)),
            Progress::Read(path, lines) => lock(&trail).reads.push((path, lines)),
            Progress::Notice(text) => recorder.private_note(text),
            Progress::Call { model, input_tokens, cached_tokens, output_tokens, usd } => {
                let (step, role) = (step.to_owned(), role.clone());
                recorder.emit(Event::Call(Call {
                    step,
                    role,
                    model,
                    input_tokens,
                    cached_tokens,
                    output_tokens,
                    usd,
                }));
            }
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}
