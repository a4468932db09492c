//! What the loop changed, and what it leaves to a person.

use anstyle::{AnsiColor, Style};
use shepherd_engine::fix::held_diff;
use shepherd_engine::report::Report;
use shepherd_ledger::{Finding, Fix, Status};

use crate::terminal::{DIM, inert};

/// `--json` has the whole patch.
const MAX_DIFF_LINES: usize = 80;

pub(super) fn landed(report: &Report) -> Vec<String> {
    let line = |fix: &Fix| {
        let paths: Vec<_> = fix.paths.iter().map(ToString::to_string).collect();
        let subject = inert(fix.summary.lines().next().unwrap_or_default());
        format!(
            "{} {subject} {DIM}({}){DIM:#}\n{DIM}{}{DIM:#}",
            fix.id,
            inert(&paths.join(", ")),
            inert(&fix.evidence())
        )
    };
    report.fixes.iter().filter(|fix| fix.has_landed()).map(line).collect()
}

pub(super) fn for_a_person(report: &Report) -> Vec<String> {
    let entry = |finding: &Finding| {
        let reason = finding.resolution.as_ref().map_or("", |resolution| &resolution.reason);
        let mut text = format!("{} {}\n{}", finding.id, inert(&finding.title), inert(reason));
        if let Some((fix, diff)) = held_for(finding, report) {
            text += &format!("\n{}{DIM}{}{DIM:#}", coloured(&inert(&diff)), inert(&fix.evidence()));
        }
        text
    };
    report.findings.iter().filter(|finding| finding.status == Status::Deferred).map(entry).collect()
}

/// The patch that waits for a person's word on `finding`, with its diff, if it still applies.
pub(super) fn held_for<'r>(finding: &Finding, report: &'r Report) -> Option<(&'r Fix, String)> {
    let is_held = |fix: &&Fix| {
        finding.status == Status::Deferred && fix.id == finding.id && !fix.has_landed()
    };
    let fix = report.fixes.iter().find(is_held)?;
    Some((fix, held_diff(fix, &report.change.head, &report.masker)?))
}

fn coloured(diff: &str) -> String {
    let lines: Vec<_> = diff
        .lines()
        .filter(|line| !line.starts_with("diff --git ") && !line.starts_with("index "))
        .collect();
    let styled = |line: &&str| {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => DIM,
            _ => Style::new(),
        };
        format!("{DIM}|{DIM:#} {style}{line}{style:#}\n")
    };
    let mut text: String = lines.iter().take(MAX_DIFF_LINES).map(styled).collect();
    if let Some(more @ 1..) = lines.len().checked_sub(MAX_DIFF_LINES) {
        text += &format!("{DIM}|{DIM:#} and {more} more lines, which --json shows\n");
    }
    text
}
