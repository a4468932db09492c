//! Draws a run of the review loop: its steps, runners and checks as they go, and then its report.

use std::time::Instant;

use ratatui::text::Span;
use shepherd_agent::FileDiff;
use shepherd_engine::base::Event;
use shepherd_engine::fix::held_diff;
use shepherd_engine::report::{Cost, Report};
use shepherd_ledger::{CheckStatus, Coverage, Finding, Fix, FixState, Outcome};
use shepherd_text::count;

use crate::host::Push;
use crate::row::{self, BLANK, Row};
use crate::theme::{ACCENT, BAD, BOLD, CAUTION, GOOD, bold, dim, plain, span};
use crate::transcript::Transcript;
use crate::{diff, figures, findings};

#[derive(Default)]
pub(crate) struct ReviewView {
    step: Option<&'static str>,
    running: Vec<Running>,
    /// Of every run in this session.
    pub calls: Vec<shepherd_engine::base::Call>,
    /// How many of those came before this run.
    earlier_calls: usize,
}

#[derive(PartialEq, Eq)]
enum Task {
    Runner(u64),
    Check(String),
}

struct Running {
    task: Task,
    name: String,
    detail: String,
    activity: String,
    since: Instant,
}

impl ReviewView {
    pub(crate) fn apply(&mut self, event: Event, now: Instant, transcript: &mut Transcript) {
        let start = |task, name, detail| Running {
            task,
            name,
            detail,
            activity: String::new(),
            since: now,
        };
        match event {
            Event::StepStarted { step, detail } => {
                self.step = Some(step);
                transcript.entry(row::marked(
                    span("● ", ACCENT),
                    [bold(step), dim(format!(" {detail}"))],
                    transcript.width,
                ));
            }
            Event::RunnerStarted { runner, role, scope, model } => {
                self.running.push(start(
                    Task::Runner(runner),
                    role,
                    format!("on {model} · {scope}"),
                ));
            }
            Event::CheckStarted { name, command } => {
                self.running.push(start(
                    Task::Check(name.clone()),
                    format!("check {name}"),
                    command,
                ));
            }
            Event::RunnerActivity { runner, activity } => {
                if let Some(running) =
                    self.running.iter_mut().find(|it| it.task == Task::Runner(runner))
                {
                    running.activity = activity;
                }
            }
            Event::RunnerEnded { runner, failure } => {
                self.end_task(&Task::Runner(runner), failure, now, transcript)
            }
            Event::CheckEnded(check) => {
                let failure = check.status.reason().filter(|_| check.status != CheckStatus::Passed);
                self.end_task(&Task::Check(check.name), failure, now, transcript);
            }
            Event::LinesTried { .. } => {}
            Event::Call(call) => self.calls.push(call),
            Event::Note { text } | Event::Waiting { text } => transcript.note(&text),
        }
    }

    fn end_task(
        &mut self,
        task: &Task,
        failure: Option<String>,
        now: Instant,
        transcript: &mut Transcript,
    ) {
        let Some(index) = self.running.iter().position(|running| running.task == *task) else {
            return;
        };
        let mark = if failure.is_some() { span("✗ ", BAD) } else { span("✓ ", GOOD) };
        let mut rows = vec![self.running.remove(index).row(mark, now, transcript.width)];
        rows.extend(
            failure
                .into_iter()
                .flat_map(|why| row::marked(dim("    └ "), [dim(why)], transcript.width)),
        );
        transcript.entry(rows);
    }

    pub(crate) fn end(&mut self) {
        (self.step, self.earlier_calls) = (None, self.calls.len());
        self.running.clear();
    }

    /// The step, and what the run has spent.
    pub(crate) fn phase(&self) -> String {
        let cost = Cost::of(&self.calls[self.earlier_calls..]);
        match self.step {
            Some(step) => format!("{step} · {} · {cost}", count(cost.calls, "call")),
            None => "Reading the change".to_owned(),
        }
    }

    pub(crate) fn live(&self, spinner: &Span<'static>, now: Instant, width: usize) -> Vec<Row> {
        let rows = |running: &Running| {
            let activity = Row::clipped([dim(format!("    └ {}", running.activity))], width);
            [running.row(spinner.clone(), now, width)]
                .into_iter()
                .chain((!running.activity.is_empty()).then_some(activity))
        };
        self.running.iter().flat_map(rows).collect()
    }
}

impl Running {
    fn row(&self, mark: Span<'static>, now: Instant, width: usize) -> Row {
        let time = Row::new([dim(format!(" · {}", figures::elapsed(now - self.since)))]);
        let spans = [plain("  "), mark, plain(&self.name), dim(format!(" {}", self.detail.trim()))];
        Row::clipped(spans, width.saturating_sub(time.width())).then(time)
    }
}

/// Everything that would be pushed.
pub(crate) fn commits(push: &Push, width: usize) -> Vec<Row> {
    let commit = |(title, files): &(String, Vec<FileDiff>)| {
        let diffs = files.iter().flat_map(|file| diff::titled(file, width));
        row::wrap([span(title, ACCENT)], width).into_iter().chain(diffs).collect::<Vec<_>>()
    };
    push.commits.iter().map(commit).collect::<Vec<_>>().join(&BLANK)
}

/// How the run ended, and a line for each fix and finding.
pub(crate) fn summary(report: &Report, width: usize) -> Vec<Row> {
    let style = match report.outcome {
        Outcome::Pending => CAUTION,
        _ if report.blocks() => BAD.patch(BOLD),
        _ => GOOD,
    };
    let all = &report.findings;
    let open = all.iter().filter(|finding| finding.is_unresolved()).count();
    let read = report.coverage().iter().filter(|file| file.status == Coverage::Reviewed).count();
    let facts = if report.change.files.is_empty() && report.change.unread.is_empty() {
        ": nothing differs from the base; --base REF picks another".to_owned()
    } else {
        let (files, cost) = (count(report.coverage().len(), "file"), Cost::of(&report.calls));
        format!(": {} · {read} of {files} read · {cost}", count(open, "open finding"))
    };
    let mut rows = row::wrap([span(report.outcome.name(), style), plain(facts)], width);
    rows.extend(
        report
            .missing
            .iter()
            .flat_map(|missing| row::marked(span("! ", CAUTION), [plain(missing)], width)),
    );
    rows.extend(report.fixes.iter().flat_map(|fix| fix_rows(fix, report, width)));
    let (unresolved, closed): (Vec<&Finding>, Vec<&Finding>) =
        all.iter().partition(|finding| finding.is_unresolved());
    rows.extend(
        unresolved.into_iter().chain(closed).flat_map(|finding| findings::headline(finding, width)),
    );
    rows
}

/// A held patch is shown, since the user is to decide on it.
fn fix_rows(fix: &Fix, report: &Report, width: usize) -> Vec<Row> {
    let paths: Vec<_> = fix.paths.iter().map(ToString::to_string).collect();
    let subject = fix.summary.lines().next().unwrap_or_default();
    let words = [
        plain(format!("{subject} ")),
        span(paths.join(", "), ACCENT),
        dim(format!("\n{}", fix.evidence())),
    ];
    let FixState::Held { reasons, .. } = &fix.state else {
        return row::marked(span("✓ ", GOOD), words, width);
    };
    let mut rows = row::marked(span("! held: ", CAUTION), words, width);
    let patch = held_diff(fix, &report.change.head, &report.masker).unwrap_or_default();
    rows.extend(row::beside(&plain("  "), diff::lines(&patch, width.saturating_sub(2))));
    let how = match &report.url {
        Some(url) => format!("see its comment on {url}"),
        None => format!("shepherd apply {}", fix.id),
    };
    let advice = format!("{}\nTo take this patch: {how}", reasons.join("; "));
    rows.extend(row::marked(plain("  "), [plain(advice)], width));
    rows
}
