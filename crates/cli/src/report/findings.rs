//! Findings as a compiler would show them.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use shepherd_engine::report::Report;
use shepherd_ledger::{Anchor, Finding, Proof, Severity, Suggestion};
use shepherd_text::{count, shorten};

use crate::terminal::{DIM, inert};

/// Room for the gutter beside wrapped text.
const GUTTER: usize = 14;
const MAX_QUOTED_CHARS: usize = 2_000;

/// The findings that still stand, worst first. Without `all`, the lesser ones are only counted.
pub(super) fn render(report: &Report, all: bool, width: usize) -> String {
    let unresolved = report
        .findings
        .iter()
        .filter(|it| it.is_unresolved() && !it.is_duplicate && !it.is_test_gap());
    let (folded, shown): (Vec<_>, Vec<_>) =
        unresolved.partition(|finding| !all && report.thresholds.folds(finding));
    let mut text: String = shown.iter().map(|it| render_one(it, width) + "\n\n").collect();
    if !folded.is_empty() {
        let number = count(folded.len(), "lesser finding");
        text += &format!("{DIM}{number} not shown; --all lists everything{DIM:#}\n\n");
    }
    text
}

pub(crate) fn render_one(finding: &Finding, width: usize) -> String {
    let level = match finding.severity {
        _ if finding.is_personal() || finding.is_older => Level::NOTE,
        Severity::Critical | Severity::High => Level::ERROR,
        Severity::Medium => Level::WARNING,
        Severity::Low | Severity::Nit => Level::NOTE,
    };
    let wrapped = |text: &str| wrap_prose(&inert(text), width.saturating_sub(GUTTER).max(30));
    let footer =
        |name: &'static str, text: &str| Level::NOTE.with_name(name).message(wrapped(text));
    let mut group = Group::with_title(
        level
            .with_name(finding.severity.name())
            .primary_title(inert(&finding.title))
            .id(finding.id.to_string()),
    );
    let mut suggested = None;

    if let Some(place) = &finding.place {
        let (path, quote) = (
            inert(&place.path.to_string()).into_owned(),
            inert(&shorten(&place.quote, MAX_QUOTED_CHARS)).into_owned(),
        );
        let line = place.line as usize;
        let marked = quote.len() - quote.trim_start().len()..quote.trim_end().len();
        let label = (place.anchor == Anchor::Removed).then_some("removed by this change");
        group = if marked.is_empty() {
            group.element(Origin::path(path).line(line))
        } else {
            if let Some(Suggestion::Exact(text)) = finding.suggestion.as_ref() {
                let patch = Patch::new(0..quote.len(), inert(text));
                let title = Level::HELP.secondary_title(if finding.suggestion_is_tested() {
                    "suggested change, which turns the test green"
                } else {
                    "suggested change"
                });
                suggested = Some(title.element(
                    Snippet::source(quote.clone()).line_start(line).path(path.clone()).patch(patch),
                ));
            }
            let mark = AnnotationKind::Primary.span(marked).label(label);
            group.element(
                Snippet::source(quote).line_start(line).path(path).fold(false).annotation(mark),
            )
        };
    }
    if !finding.body.trim().is_empty() && finding.body != finding.title {
        // A test gap's diff is indented for Markdown, which a terminal has no use for.
        let body = wrapped(finding.body.trim_end());
        let body = match finding.is_test_gap() {
            true => body.trim_start().replace("\n    ", "\n"),
            false => body,
        };
        group = group.element(Level::NOTE.no_name().message(body));
    }
    for other in &finding.duplicates {
        let text = format!(
            "{} ({}, from {})\n{}",
            other.title,
            other.id,
            other.lens,
            other.body.trim_end()
        );
        group = group.element(footer("same bug", &text));
    }
    if let Some(advice) = finding.suggestion.as_ref().filter(|_| suggested.is_none()) {
        group = group.element(footer("advice", advice.text()));
    }
    let lenses = std::iter::once(&finding.lens)
        .chain(&finding.also_by)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    let personal = if finding.is_personal() { " (personal: never blocks)" } else { "" };
    group = group.element(footer("lens", &format!("{lenses}{personal}; {}", finding.evidence())));
    if let Some(repro) = &finding.repro {
        let first = format!(
            "add the test with `shepherd show {} --test | git apply`, then run:\n",
            finding.id
        );
        let is_missing =
            repro.test.is_some() && (finding.is_unresolved() || finding.proof != Proof::Proved);
        let first = if is_missing { first.as_str() } else { "" };
        // A wrapped command would not run as printed.
        let text = format!("{first}{}", inert(&repro.as_typed()));
        group = group.element(Level::NOTE.with_name("test").message(text));
    }
    let groups: Vec<_> = std::iter::once(group).chain(suggested).collect();
    Renderer::styled().term_width(width).render(&groups)
}

/// An indented line is code or a check's output, whose columns matter.
fn wrap_prose(text: &str, width: usize) -> String {
    let wrap = |line: &str| {
        if line.starts_with([' ', '\t']) { line.to_owned() } else { textwrap::fill(line, width) }
    };
    text.lines().map(wrap).collect::<Vec<_>>().join("\n")
}
