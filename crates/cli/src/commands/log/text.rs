//! Records, for a person to read.

use std::collections::BTreeMap;

use shepherd_engine::base::entry::{Entry, Line, MessageKind};
use shepherd_engine::log::{Summary, timestamp};
use shepherd_ledger::CheckStatus;
use shepherd_text::{count, one_line, shorten};

use crate::terminal::{BOLD, DIM, columns, inert};

const RUNS_LISTED: usize = 20;
const LINES_SHOWN: usize = 8;
const CHARS_SHOWN: usize = 200;

pub(super) fn list(runs: &[Summary], all: bool) -> String {
    if runs.is_empty() {
        return "No run is on record in this repository. `shepherd review` makes one.\n".to_owned();
    }
    let (listed, older) = runs.split_at(if all { runs.len() } else { runs.len().min(RUNS_LISTED) });
    let rows = listed.iter().map(|run| {
        let open = run.findings.iter().filter(|it| it.status.is_unresolved() && !it.is_repeat);
        let (start, found) = (&run.start, format!("{} open", open.count()));
        let (outcome, cost) = (run.outcome().to_owned(), run.cost().to_string());
        [
            start.id.clone(),
            start.recipe.clone(),
            outcome,
            found,
            cost,
            seconds(run.ms),
            start.subject.clone(),
        ]
    });
    let heading = ["run (UTC)", "recipe", "outcome", "findings", "cost", "time", "on"];
    let more = match older.len() {
        0 => String::new(),
        number => format!("; --all lists {number} more"),
    };
    format!("{}{DIM}To read one: shepherd log RUN{more}{DIM:#}\n", columns(heading, rows))
}

/// In order of time, but with each runner's conversation in one piece where it began.
pub(super) fn run(summary: &Summary, lines: &[Line], all: bool) -> String {
    let start = &summary.start;
    let facts = format!("{} on {}, {}", start.recipe, start.subject, timestamp(start.at));
    let mut blocks = vec![format!("{BOLD}{}{BOLD:#}: {}\n", flat(&start.id), flat(&facts))];
    let mut runners = BTreeMap::new();
    for Line { ms, entry } in lines {
        let block = match entry {
            Entry::RunnerStarted { runner, .. } => {
                runners.insert(runner, blocks.len());
                None
            }
            Entry::Message { runner, .. } | Entry::RunnerEnded { runner, .. } => {
                runners.get(runner)
            }
            _ => None,
        };
        let Some((label, heading, body)) = describe(entry, all) else { continue };
        let body = indented(&body, all);
        match block.and_then(|index| blocks.get_mut(*index)) {
            Some(block) => *block += &format!("          {label}: {}\n{body}", flat(&heading)),
            None => blocks.push(format!(
                "{DIM}{:>7}{DIM:#} {BOLD}{}{BOLD:#} {}\n{body}",
                seconds(*ms),
                flat(&label),
                flat(&heading)
            )),
        }
    }
    if lines.is_empty() {
        blocks.push("Its transcript has been removed, to make room for newer ones.\n".to_owned());
    }
    let (cost, outcome) = (summary.cost(), flat(summary.outcome()));
    let (time, calls) = (seconds(summary.ms), count(cost.calls, "model call"));
    blocks.push(format!("\n{BOLD}{outcome}{BOLD:#} after {time}; {calls}, {cost}\n"));
    let reasons = summary.end.iter().flat_map(|end| &end.reasons);
    blocks.extend(reasons.map(|reason| format!("  {}\n", flat(reason))));
    blocks.concat().replace(": \n", ":\n")
}

/// A label, the rest of the first line, and what stands below it.
fn describe(entry: &Entry, all: bool) -> Option<(String, String, String)> {
    let split = |text: &str| {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        (first.to_owned(), rest.to_owned())
    };
    let alone = |text: String| (text, String::new());
    let (label, (heading, body)) = match entry {
        Entry::Started(_) | Entry::Ended(_) | Entry::Call(_) => return None,
        Entry::Step { step, detail } => (step.clone(), split(detail)),
        Entry::RunnerStarted { runner, role, scope, model } => {
            (format!("runner {runner}"), alone(format!("{role} on {model}: {scope}")))
        }
        Entry::Message { kind, text, same_as, .. } => {
            let parts = match (kind, same_as) {
                (_, Some(runner)) => alone(format!("as for runner {runner}")),
                (MessageKind::System | MessageKind::Prompt, _) if !all => {
                    alone(format!("{}; --all shows it", count(text.lines().count(), "line")))
                }
                (MessageKind::Call, _) => split(text),
                _ => (String::new(), text.clone()),
            };
            (kind.to_string(), parts)
        }
        Entry::RunnerEnded { failure, .. } => ("failed".to_owned(), alone(failure.clone()?)),
        Entry::Command { name, command, result, took_ms, output } => {
            // A test runner gives its verdict last.
            let skipped =
                if all { 0 } else { output.lines().count().saturating_sub(LINES_SHOWN - 2) };
            let end: String = output.lines().skip(skipped).map(|it| format!("\n{it}")).collect();
            let cut = if skipped > 0 { "\n…" } else { "" };
            let heading = format!("{name}: {result}, {}", seconds(*took_ms));
            ("ran".to_owned(), (heading, format!("$ {}{cut}{end}", command.trim())))
        }
        Entry::Check(check) => {
            let reason = check.status.reason().map(|it| it.to_string()).unwrap_or_default();
            let status = match check.status {
                CheckStatus::Passed => "passed",
                CheckStatus::Failed(_) | CheckStatus::BrokenBefore(_) => "failed",
                _ => "did not run",
            };
            ("check".to_owned(), (format!("{} {status}", check.name), reason))
        }
        Entry::Note { text } => ("note".to_owned(), split(text)),
        Entry::Decision { text } => ("decided".to_owned(), split(text)),
        Entry::Finding(it) => {
            let path = it.path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
            let heading =
                format!("{} is {}: {}{path}, {}", it.id, it.status.name(), it.severity, it.title);
            ("finding".to_owned(), (heading, it.history.join("\n")))
        }
    };
    Some((label, heading, body))
}

/// Behind a bar, so that no outside text can pass for a line of the record.
fn indented(text: &str, all: bool) -> String {
    let (most_lines, most_chars) =
        if all { (usize::MAX, usize::MAX) } else { (LINES_SHOWN, CHARS_SHOWN) };
    let text = inert(text.trim_end());
    let mut lines: Vec<_> =
        text.lines().take(most_lines).map(|it| shorten(it, most_chars)).collect();
    let hidden = text.lines().count() - lines.len();
    lines.extend((hidden > 0).then(|| format!("… and {}", count(hidden, "more line"))));
    lines.iter().map(|line| format!("            {DIM}│ {line}{DIM:#}\n")).collect()
}

fn flat(text: &str) -> String {
    inert(&one_line(text)).into_owned()
}

fn seconds(ms: u64) -> String {
    format!("{}.{}s", ms / 1000, ms % 1000 / 100)
}
