//! Starts a harness, follows its output, and stops it at the run's limits.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use shepherd_agent::Variant;
use shepherd_agent::prose::spoken;
use shepherd_exec::{Command, Outcome};
use shepherd_model::says_overflow;
use shepherd_text::shorten;
use shepherd_toolchain::Execution;

use super::adapter::{Charge, Task, Transcript};
use super::{Harness, HarnessSetup, environment};
use crate::runner::{AgentRunner, Ending, Progress};

/// Beyond any run's budget, which is the real limit.
const LONGEST_RUN: Duration = Duration::from_secs(24 * 60 * 60);
/// Harnesses report tool calls and not steps, and a step often makes several.
const CALLS_A_STEP: u32 = 4;
/// OpenCode can crash when several copies start at once. No model has been called by then.
const RESTART_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
const MAX_REASON_CHARS: usize = 300;

pub(super) struct Process<'a> {
    pub harness: Harness,
    pub program: PathBuf,
    pub model: Option<&'a str>,
    pub own: &'a AgentRunner,
    pub setup: &'a HarnessSetup,
    /// Set to the reason if the harness hangs.
    pub hang: &'a OnceLock<String>,
    pub progress: &'a (dyn Fn(Progress) + Send + Sync),
}

pub(super) enum Reply {
    /// Its last words, not yet checked.
    Text(String),
    Ended(Ending),
}

struct Watch {
    transcript: Transcript,
    last_heard: Instant,
    tool_calls: u32,
    was_charged: bool,
}

impl Process<'_> {
    pub(super) fn ask(&self, task: &Task, prompt: &str, variant: Variant) -> Reply {
        let (adapter, root) = (self.harness.adapter(), task.tree.root());
        let keys = self.own.providers.key_variables();
        let env = environment::for_harness(adapter, self.setup, &keys, root);
        let launch = match (adapter.launch)(task, &self.program, &env) {
            Ok(launch) => launch,
            Err(error) => return Reply::Ended(self.unavailable(&error.to_string())),
        };
        let prompt = self.own.masker.mask(prompt);
        let words = [self.program.clone().into_os_string()].into_iter().chain(launch.arguments);
        let command =
            Command::argv(words, root).envs(env).envs(launch.env).stdin(prompt.as_bytes());

        let most_calls = variant.max_steps().saturating_mul(CALLS_A_STEP);
        let (mut watch, mut outcome) = self.follow(command.clone(), most_calls);
        for pause in RESTART_PAUSES {
            let has_crashed = matches!(outcome.ending, shepherd_exec::Ending::Exited(1..));
            if has_crashed
                && watch.transcript == Transcript::default()
                && self.own.cancel.sleep(pause)
            {
                (watch, outcome) = self.follow(command.clone(), most_calls);
            }
        }
        if !watch.was_charged && (watch.transcript.began || watch.transcript.finished) {
            // It used a model and did not say how much, which is not the same as free.
            self.charge(Charge::default());
        }
        for draft in watch.transcript.drafts.iter().chain([&watch.transcript.text]) {
            (self.progress)(Progress::Draft(spoken(draft)));
        }
        match self.run_is_over() {
            Some(Ending::Interrupted) => Reply::Ended(Ending::Interrupted),
            _ if watch.transcript.finished => Reply::Text(watch.transcript.text),
            Some(ending) => Reply::Ended(ending),
            None if watch.tool_calls > most_calls => Reply::Ended(Ending::NoAnswer(format!(
                "it was stopped after {most_calls} tool calls"
            ))),
            None => Reply::Ended(self.failure(watch.transcript.error, &outcome, root)),
        }
    }

    fn follow(&self, command: Command, most_calls: u32) -> (Watch, Outcome) {
        let watch = Mutex::new(Watch {
            transcript: Transcript::default(),
            last_heard: Instant::now(),
            tool_calls: 0,
            was_charged: false,
        });
        let on_line = |line: &str| self.hear(line, &mut lock(&watch));
        let should_stop = || {
            let watch = lock(&watch);
            self.run_is_over().is_some()
                || watch.tool_calls > most_calls
                || watch.last_heard.elapsed() > self.setup.idle_timeout
        };
        let command = command.timeout(LONGEST_RUN).on_stdout_line(&on_line);
        let outcome = command.should_stop(&should_stop).run_unsandboxed();
        (watch.into_inner(), outcome)
    }

    fn run_is_over(&self) -> Option<Ending> {
        if self.own.cancel.is_cancelled() {
            return Some(Ending::Interrupted);
        }
        self.own.budget.check().err().map(|spent| Ending::BudgetSpent(spent.to_string()))
    }

    fn hear(&self, line: &str, watch: &mut Watch) {
        let Ok(event) = serde_json::from_str(line) else { return };
        watch.last_heard = Instant::now();
        let had_begun = watch.transcript.began;
        (self.harness.adapter().read)(&event, &mut watch.transcript);
        if watch.transcript.began && !had_begun {
            (self.progress)(Progress::ResponseBegan);
        }
        for activity in watch.transcript.activities.drain(..) {
            watch.tool_calls += 1;
            (self.progress)(Progress::Activity(self.one_line(&activity)));
        }
        for (kind, text) in watch.transcript.messages.drain(..) {
            (self.progress)(Progress::Message(kind, text));
        }
        for charge in watch.transcript.charges.drain(..) {
            watch.was_charged = true;
            self.charge(charge);
        }
    }

    fn charge(&self, Charge { model, usage, usd }: Charge) {
        let harness = self.harness;
        self.own.budget.charge(usage, usd);
        if usd.is_none() {
            let notice = format!("{harness} reported no cost, so the USD limit does not count it");
            (self.progress)(Progress::Notice(notice));
        }
        (self.progress)(Progress::Call {
            model: match model.as_deref().or(self.model) {
                Some(model) => format!("{harness}:{model}"),
                None => harness.to_string(),
            },
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            output_tokens: usage.output_tokens,
            usd,
        });
    }

    fn failure(&self, reported: Option<String>, outcome: &Outcome, root: &Path) -> Ending {
        if outcome.ending == shepherd_exec::Ending::Interrupted {
            let after = reported.map(|error| format!(" after: {}", self.one_line(&error)));
            let reason = format!(
                "{} printed nothing for {} s{} (`harnessTimeoutSeconds` sets the wait)",
                self.harness,
                self.setup.idle_timeout.as_secs_f64(),
                after.unwrap_or_default(),
            );
            return Ending::Unavailable(self.hang.get_or_init(|| reason).clone());
        }
        match reported {
            Some(error) if says_overflow(&error) => Ending::Overflow,
            Some(error) => self.unavailable(&error),
            None => {
                let printed = Execution::of(outcome, root, &self.own.masker).output;
                // Warnings often come first.
                let from_error =
                    &printed[printed.to_ascii_lowercase().find("error").unwrap_or(0)..];
                let words = format!("it {} with no reply: {from_error}", outcome.ending);
                self.unavailable(words.trim_end().trim_end_matches(':'))
            }
        }
    }

    fn unavailable(&self, reason: &str) -> Ending {
        Ending::Unavailable(format!(
            "{} ({})",
            self.one_line(reason),
            self.harness.adapter().remedy
        ))
    }

    /// The harness's own words, fit for a report.
    fn one_line(&self, text: &str) -> String {
        let masked = self.own.masker.mask(text);
        shorten(&masked.split_whitespace().collect::<Vec<_>>().join(" "), MAX_REASON_CHARS)
    }
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock()
}
