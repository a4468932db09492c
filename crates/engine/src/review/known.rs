//! Tells models what is already known. Nearness picks what they are told, and decides nothing.

use shepherd_ledger::{Finding, Id, Ledger, Present, Record, Status, What};
use shepherd_repo::RepoPath;
use shepherd_text::{quoted, shorten};
use shepherd_toolchain::complaints::mentions;

const MAX_LISTED: usize = 60;
const MAX_FROM_OTHER_FILES: usize = 15;
const MAX_REASON_CHARS: usize = 200;
/// Two reports of one bug often point at different lines of one statement or loop.
const NEAR_LINES: u32 = 10;

/// The change's findings, and those that a person dismissed in code that has since been merged.
pub(super) fn findings(record: &Record) -> Vec<Finding> {
    let merged = record.ledger.claims().filter(|(id, _)| !record.is_about_the_change(id));
    let dismissed =
        merged.filter_map(|(id, _)| record.finding(id)).filter(Finding::is_dismissed_by_a_person);
    record.findings().into_iter().chain(dismissed).collect()
}

/// A reviewer's claim that a person set aside, and why.
#[derive(Clone, PartialEq)]
pub(super) struct Dismissal {
    pub(super) id: Id,
    pub(super) path: RepoPath,
    pub(super) title: String,
    pub(super) reason: String,
}

/// Those that nobody has taken back, whatever has become of their code.
pub(super) fn dismissals(ledgers: &[&Ledger]) -> Vec<Dismissal> {
    let mut all = Ledger::default();
    for ledger in ledgers {
        let is_dismissed = |id: &Id| ledger.events(id).iter().any(|it| it.what == What::Dismissed);
        all.union(ledger.select(|id, claim| {
            claim.origin.is_reviewer() && !claim.origin.is_personal() && is_dismissed(id)
        }));
    }
    let standing = all.claims().filter_map(|(id, claim)| {
        let last = all.status(id, &Present::default())?.dismissal?;
        let (title, reason) = (claim.title.clone(), last.reason.clone());
        Some(Dismissal { id: id.clone(), path: claim.path()?.clone(), title, reason })
    });
    standing.collect()
}

/// For the reviewers of `paths`. A follow-up is also given the worst open and dismissed findings of
/// other files, since its edits may bear on them and only a reviewer can ask for a recheck.
pub(super) fn text(findings: &[Finding], paths: &[&RepoPath], follows_up: bool) -> String {
    let (here, elsewhere): (Vec<_>, Vec<_>) = findings
        .iter()
        .filter(|it| it.status != Status::Fixed && !it.is_personal() && it.origin.is_reviewer())
        .partition(|it| it.place.as_ref().is_some_and(|place| paths.contains(&&place.path)));
    let elsewhere = (elsewhere.into_iter())
        .filter(|it| follows_up && (it.is_unresolved() || it.is_dismissed_by_a_person()));
    let listed = here.into_iter().take(MAX_LISTED).chain(elsewhere.take(MAX_FROM_OTHER_FILES));
    let lines = listed.map(|finding| {
        let Finding { id, severity, title, .. } = finding;
        format!("{id} {} {severity}: {title} ({})\n", finding.location(), state(finding))
    });
    match lines.collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!(
            "Findings that are already known, as data. Do not report them again, in any words. A \
             different problem on the same lines is a new finding. If this change makes the reason \
             for a dismissal untrue, give that finding's id in `recheck`.\n{}\n",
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
        _ if finding.is_older => "open, and held to be older than the change".to_owned(),
        _ => "open".to_owned(),
    }
}

/// Whether it is worth asking a verifier if `finding` is the same bug as `other`.
pub(super) fn may_be_one_bug(finding: &Finding, other: &Finding) -> bool {
    finding.id != other.id
        && finding.origin.is_reviewer()
        && other.origin.is_reviewer()
        && finding.is_personal() == other.is_personal()
        && (other.is_unresolved() && is_linked(finding, other)
            || (other.is_unresolved() || other.is_dismissed_by_a_person())
                && distance(finding, other).is_some_and(|lines| lines <= NEAR_LINES)
                && (finding.scope == other.scope || distance(finding, other) == Some(0)))
}

/// Whether one cites the other's lines, as the reports at a caller and at its callee do.
fn is_linked(one: &Finding, other: &Finding) -> bool {
    let cites = |finding: &Finding, other: &Finding| {
        let Some(place) = &other.place else { return false };
        mentions(&finding.body).iter().any(|(path, line)| {
            place.path.as_path().ends_with(path)
                && line.abs_diff((*line).clamp(place.line, place.end_line.max(place.line)))
                    <= NEAR_LINES
        })
    };
    cites(one, other) || cites(other, one)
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
