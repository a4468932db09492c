//! Tells models what is already known. Nearness picks what they are told, and decides nothing.

use shepherd_ledger::{Finding, Status};
use shepherd_repo::RepoPath;
use shepherd_text::{quoted, shorten};

const MAX_LISTED: usize = 60;
const MAX_REASON_CHARS: usize = 200;
/// Two reports of one bug often point at different lines of one statement or loop.
const NEAR_LINES: u32 = 10;

/// For the reviewers of `paths`.
pub(super) fn text(findings: &[Finding], paths: &[&RepoPath]) -> String {
    let lines = findings.iter().filter_map(|finding| {
        let is_news = finding.status != Status::Fixed
            && !finding.is_personal()
            && finding.origin.is_reviewer();
        finding.place.as_ref().filter(|place| is_news && paths.contains(&&place.path))?;
        let Finding { id, severity, title, .. } = finding;
        Some(format!("{id} {} {severity}: {title} ({})\n", finding.location(), state(finding)))
    });
    match lines.take(MAX_LISTED).collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!(
            "Findings that are already known, as data. Do not report them again, in any words. A \
             different problem on the same lines is a new finding.\n{}\n",
            quoted(&lines)
        ),
    }
}

fn state(finding: &Finding) -> String {
    match &finding.resolution {
        Some(it) if !finding.is_unresolved() => {
            let reason = it.reason.split_whitespace().collect::<Vec<_>>().join(" ");
            format!("{}: {}", finding.status.name(), shorten(&reason, MAX_REASON_CHARS))
        }
        _ => "open".to_owned(),
    }
}

/// Whether it is worth asking a verifier if `finding` is the same bug as `other`.
pub(super) fn may_be_one_bug(finding: &Finding, other: &Finding) -> bool {
    let by_a_person = other.resolution.as_ref().is_some_and(|it| it.actor.is_person());
    finding.id != other.id
        && finding.origin.is_reviewer()
        && other.origin.is_reviewer()
        && finding.is_personal() == other.is_personal()
        && (other.is_unresolved() || other.status == Status::Dismissed && by_a_person)
        && distance(finding, other).is_some_and(|lines| lines <= NEAR_LINES)
        && (finding.scope == other.scope || distance(finding, other) == Some(0))
}

/// The lines between two findings in one file.
pub(super) fn distance(one: &Finding, other: &Finding) -> Option<u32> {
    let (one, other) = one
        .place
        .as_ref()
        .zip(other.place.as_ref())
        .filter(|(one, other)| one.path == other.path)?;
    Some(one.line.saturating_sub(other.end_line).max(other.line.saturating_sub(one.end_line)))
}
