//! What was read, run and spent.

use std::collections::BTreeMap;

use shepherd_engine::report::{Cost, Incident, Report};
use shepherd_ledger::{CheckStatus, Coverage, Finding, Status};
use shepherd_text::{count, shorten};

use super::{fixes, test_gaps, verdict};
use crate::terminal::{BAD, BOLD, CAUTION, DIM, GOOD, inert};

/// Further files with the same fate are counted; `--json` lists them all.
const MAX_FILES_NAMED: usize = 12;

pub(super) fn render(report: &Report) -> String {
    let sections = sections(report);
    let gap = if sections.is_empty() { "" } else { "\n" };
    sections + gap + &verdict::render(report)
}

pub(super) fn sections(report: &Report) -> String {
    let notes = report.notes.iter().map(|note| inert(note).into_owned()).collect();
    let sections = [
        ("Incident", report.incident.iter().flat_map(incident).collect()),
        ("Fixes", fixes::landed(report)),
        ("Needs a person", fixes::for_a_person(report)),
        ("Closed", closed(report)),
        ("Coverage", coverage(report)),
        ("Checks", checks(report)),
        ("Test gaps", test_gaps::lines(report)),
        ("Cost", cost(report)),
        ("Notes", notes),
    ];
    let mut text = String::new();
    for (heading, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{BOLD}{heading}{BOLD:#}\n");
        text.extend(lines.iter().map(|line| format!("  {}\n", line.replace('\n', "\n    "))));
    }
    text
}

fn incident(incident: &Incident) -> Vec<String> {
    let mut lines =
        vec![format!("{BOLD}{}{BOLD:#}: {}", incident.outcome.name(), inert(&incident.detail))];
    if let Some((commit, subject)) =
        incident.culprit.as_ref().zip(incident.culprit_subject.as_ref())
    {
        lines.push(format!("broken by {} {}", commit.short(), inert(subject)));
    }
    lines.extend(
        incident.culprit_url.iter().map(|url| format!("which came in with {}", inert(url))),
    );
    lines.extend(incident.url.iter().map(|url| format!("see {}", inert(url))));
    lines
}

fn closed(report: &Report) -> Vec<String> {
    let has_fix = |finding: &Finding| {
        finding.status == Status::Fixed && report.fixes.iter().any(|fix| fix.id == finding.id)
    };
    let line = |finding: &Finding| {
        let resolution = finding
            .resolution
            .as_ref()
            .filter(|it| it.is_recent || finding.status != Status::Fixed)
            .filter(|_| !finding.is_unresolved() && !has_fix(finding))?;
        let (status, title, by) =
            (finding.status.name(), inert(&finding.title), inert(&resolution.by));
        let reason = shorten(&inert(&resolution.reason).replace('\n', " "), 160);
        Some(format!("{status} {}: {title} {DIM}(by {by}: {reason}){DIM:#}", finding.id))
    };
    report.findings.iter().filter_map(line).collect()
}

fn coverage(report: &Report) -> Vec<String> {
    let mut fates: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for file in report.coverage() {
        let fate = match &file.status {
            Coverage::Reviewed => {
                let how = file.abridged.map(|it| format!(" ({})", it.reason())).unwrap_or_default();
                (0, format!("reviewed {DIM}by {}{how}{DIM:#}", inert(&file.lenses.join(", "))))
            }
            Coverage::Skipped(skip) => (1, format!("skipped {DIM}({}){DIM:#}", skip.reason())),
            Coverage::Missed(reason) => {
                (2, format!("{BAD}missed{BAD:#} {DIM}({}){DIM:#}", inert(reason)))
            }
        };
        fates.entry(fate).or_default().push(inert(&file.path.to_string()).into_owned());
    }
    let line = |((_, fate), paths): ((u8, String), Vec<String>)| match paths
        .split_at_checked(MAX_FILES_NAMED)
    {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{fate}: {} and {} more", named.join(", "), rest.len())
        }
        _ => format!("{fate}: {}", paths.join(", ")),
    };
    let base = report.change.base_name.iter().filter(|_| !fates.is_empty());
    let base: Vec<_> =
        base.map(|name| format!("{DIM}measured from {}{DIM:#}", inert(name))).collect();
    base.into_iter().chain(fates.into_iter().map(line)).collect()
}

fn checks(report: &Report) -> Vec<String> {
    let lines = report.checks().iter().map(|check| {
        let status = match check.status {
            CheckStatus::Passed => format!("{GOOD}passed{GOOD:#} "),
            CheckStatus::Failed(_) => format!("{BAD}failed{BAD:#} "),
            CheckStatus::BrokenBefore(_) => format!("{CAUTION}failed{CAUTION:#} "),
            CheckStatus::CouldNotRun(_) => format!("{CAUTION}not run{CAUTION:#}"),
            CheckStatus::NotApplicable | CheckStatus::Skipped => "not run".to_owned(),
        };
        let reason =
            check.status.reason().map(|reason| format!(": {}", inert(&reason))).unwrap_or_default();
        let cached = if check.cached { ", cached" } else { "" };
        format!(
            "{status} {} {DIM}({}){cached}{DIM:#}{reason}",
            inert(&check.name),
            inert(check.command.trim())
        )
    });
    lines.collect()
}

fn cost(report: &Report) -> Vec<String> {
    let mut rows: Vec<_> = report.costs().into_iter().collect();
    if rows.len() > 1 {
        rows.push((("total", ""), Cost::of(&report.calls)));
    }
    let role_width = rows.iter().map(|((role, _), _)| role.len()).max().unwrap_or_default();
    let model_width = rows.iter().map(|((_, model), _)| model.len()).max().unwrap_or_default();
    let cost_width = rows.iter().map(|(_, cost)| cost.to_string().len()).max().unwrap_or_default();
    let line = |((role, model), cost): ((&str, &str), Cost)| {
        let tokens = format!(
            "{} in, {} cached, {} out",
            cost.input_tokens, cost.cached_tokens, cost.output_tokens
        );
        let (role, model, calls) = (inert(role), inert(model), count(cost.calls, "call"));
        format!(
            "{role:role_width$}  {model:model_width$}  {cost:cost_width$}  {DIM}{calls}; {tokens}{DIM:#}"
        )
    };
    rows.into_iter().map(line).collect()
}
