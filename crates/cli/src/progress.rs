//! Shows a run's events on stderr: a live line for each runner in a terminal, a log anywhere else.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use shepherd_engine::base::Event;
use shepherd_ledger::CheckStatus;

use crate::heartbeat::Heartbeat;
use crate::invocation::View;
use crate::terminal::{self, BOLD, CAUTION, DIM, inert};

const TICK: Duration = Duration::from_millis(120);

pub(crate) struct Progress {
    lines: MultiProgress,
    running: Mutex<HashMap<Task, Running>>,
    logs_notes: bool,
    /// Stands in for the live lines where there is no screen.
    heartbeat: Option<Heartbeat>,
    /// The latest step, and when it began.
    step: Mutex<(String, Instant)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Task {
    Runner(u64),
    Check(String),
    TestGaps,
}

struct Running {
    label: String,
    since: Instant,
    line: Option<ProgressBar>,
}

impl Progress {
    pub(crate) fn on_stderr() -> Arc<Self> {
        Self::new(true)
    }

    /// For a run whose report will show the notes to the same reader.
    pub(crate) fn without_notes() -> Arc<Self> {
        Self::new(false)
    }

    fn new(with_notes: bool) -> Arc<Self> {
        let lines = MultiProgress::new();
        let progress = Self {
            // On a screen the report follows at once, and has every note.
            logs_notes: with_notes && lines.is_hidden(),
            heartbeat: lines.is_hidden().then(Heartbeat::on_stderr),
            step: Mutex::new(("reading the repository".to_owned(), Instant::now())),
            running: Mutex::default(),
            lines,
        };
        progress.tell_heartbeat();
        Arc::new(progress)
    }

    /// Names what has run the longest, or else the step.
    fn tell_heartbeat(&self) {
        let Some(heartbeat) = &self.heartbeat else { return };
        let running = self.running.lock();
        let (what, since) = match (running.values().min_by_key(|it| it.since), running.len()) {
            (None, _) => self.step.lock().clone(),
            (Some(oldest), 1) => (oldest.label.clone(), oldest.since),
            (Some(oldest), all) => {
                (format!("{}, and {} more", oldest.label, all - 1), oldest.since)
            }
        };
        heartbeat.working_on(what, since);
    }

    pub(crate) fn view(self: &Arc<Self>) -> View {
        let progress = Arc::clone(self);
        Arc::new(move |event| progress.show(event))
    }

    /// Takes the live lines off the screen.
    pub(crate) fn clear(&self) {
        self.heartbeat.iter().for_each(Heartbeat::rest);
        self.running
            .lock()
            .drain()
            .filter_map(|(_, running)| running.line)
            .for_each(|line| line.finish_and_clear());
    }

    fn show(&self, event: &Event) {
        match event {
            Event::StepStarted { step, detail } => {
                *self.step.lock() = ((*step).to_owned(), Instant::now());
                self.log(&format!("{BOLD}{step}{BOLD:#}: {}", inert(detail)))
            }
            Event::RunnerStarted { runner, role, scope, model } => {
                self.start(Task::Runner(*runner), &format!("{role} on {model}: {scope}"));
            }
            Event::RunnerActivity { runner, activity } => {
                if let Some(line) = self
                    .running
                    .lock()
                    .get(&Task::Runner(*runner))
                    .and_then(|running| running.line.as_ref())
                {
                    line.set_message(inert(activity).replace(['\n', '\t'], " "));
                }
            }
            Event::RunnerEnded { runner, failure } => {
                self.end(&Task::Runner(*runner), failure.as_deref())
            }
            Event::CheckStarted { name, command } => {
                self.start(Task::Check(name.clone()), &format!("check {name}: {command}"))
            }
            Event::CheckEnded(check) => {
                let failure = match check.status {
                    CheckStatus::Passed => None,
                    CheckStatus::Failed(_) => Some("failed"),
                    CheckStatus::BrokenBefore(_) => Some("fails without this change too"),
                    _ => Some("did not run"),
                };
                self.end(&Task::Check(check.name.clone()), failure);
            }
            Event::LinesTried { done, total } => self.advance(*done, *total),
            Event::Waiting { text } => self.log(&format!("  {}", inert(text))),
            Event::Note { text } if self.logs_notes => self.log(&format!("  {}", inert(text))),
            Event::Note { .. } | Event::Call(_) => {}
        }
    }

    fn start(&self, task: Task, label: &str) {
        let label = shepherd_text::shorten(&inert(label).replace(['\n', '\t'], " "), 100);
        let style =
            ProgressStyle::with_template("  {spinner} {prefix} {elapsed:.dim} {wide_msg:.dim}")
                .ok();
        let line = style.filter(|_| !self.lines.is_hidden()).map(|style| {
            let line = self
                .lines
                .add(ProgressBar::new_spinner().with_style(style).with_prefix(label.clone()));
            line.enable_steady_tick(TICK);
            line
        });
        self.running.lock().insert(task, Running { label, since: Instant::now(), line });
        self.tell_heartbeat();
    }

    fn advance(&self, done: usize, total: usize) {
        if done == total {
            return self.end(&Task::TestGaps, None);
        } else if !self.running.lock().contains_key(&Task::TestGaps) {
            self.start(Task::TestGaps, "test gaps");
        }
        let style = ProgressStyle::with_template(
            "  {spinner} {prefix} {bar:24} {pos}/{len} {elapsed:.dim}",
        );
        let running = self.running.lock();
        if let Some((line, style)) =
            running.get(&Task::TestGaps).and_then(|it| it.line.as_ref()).zip(style.ok())
        {
            line.set_style(style);
            line.set_length(total as u64);
            line.set_position(done as u64);
        }
        if let Some((heartbeat, it)) = self.heartbeat.as_ref().zip(running.get(&Task::TestGaps))
            && running.len() == 1
        {
            heartbeat.working_on(format!("{}, {done} of {total} lines", it.label), it.since);
        }
    }

    fn end(&self, task: &Task, failure: Option<&str>) {
        let Some(Running { label, since, line }) = self.running.lock().remove(task) else { return };
        line.iter().for_each(ProgressBar::finish_and_clear);
        let seconds = since.elapsed().as_secs_f64();
        self.log(&match failure {
            None => format!("  ✓ {label} {DIM}{seconds:.1}s{DIM:#}"),
            Some(failure) => {
                format!("  {CAUTION}✗{CAUTION:#} {label} {DIM}{seconds:.1}s{DIM:#} {failure}")
            }
        });
    }

    fn log(&self, line: &str) {
        self.lines.suspend(|| terminal::progress(line));
        self.heartbeat.iter().for_each(Heartbeat::rest);
        self.tell_heartbeat();
    }
}
