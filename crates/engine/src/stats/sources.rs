//! Gathers the figures from this machine's records, or from the forge.

use std::collections::BTreeMap;
use std::time::SystemTime;

use shepherd_forge::Forge;
use shepherd_ledger::{Finding, Status};

use super::{Counted, Fate, Stats};
use crate::base::entry::LoggedFinding;
use crate::base::{Event, Result};
use crate::log::{DAY, Spent, Summary, timestamp};
use crate::pull::totals::{self, Totals};

/// An open finding counts as ignored after this long.
const PATIENCE: u64 = 7 * DAY;
/// A pull request keeps its spending by model, so it has a role only if the model had just one.
const SEVERAL_ROLES: &str = "(several roles)";

fn fate(finding: &LoggedFinding, was_left: bool) -> Fate {
    match finding.status {
        _ if finding.dismissal.is_some() => Fate::Dismissed,
        Status::Fixed => Fate::Fixed,
        Status::Dismissed | Status::Refuted => Fate::Refuted,
        Status::Open | Status::Deferred if was_left => Fate::Ignored,
        Status::Open | Status::Deferred => Fate::Open,
    }
}

/// `runs` are newest first. `dismissed` are the user's dismissals as they stand, with their reasons:
/// one may have come after the last run.
pub fn of_local_runs(
    runs: &[Summary],
    dismissed: &[(Finding, String)],
    since: u64,
    now: u64,
) -> Stats {
    let mut stats = Stats::default();
    // For each finding, when it was first reported, and the last run that had it.
    let mut seen: BTreeMap<&String, (u64, _, _, _)> = BTreeMap::new();
    let mut last_on_subject = BTreeMap::new();
    for (index, run) in runs.iter().rev().enumerate() {
        let (at, subject) = (run.start.at, &run.start.subject);
        if at >= since {
            stats.counted += 1;
            run.spent.iter().for_each(|spent| stats.spend(at, spent));
        }
        if run.end.as_ref().is_some_and(|end| end.outcome.is_some()) {
            last_on_subject.insert(subject, index);
        }
        for finding in &run.findings {
            let first = seen.get(&finding.id).map_or(at, |(first, ..)| *first);
            seen.insert(&finding.id, (first, finding, subject, index));
        }
    }
    let recent = seen.into_values().filter(|(at, finding, ..)| *at >= since && !finding.is_repeat);
    let counted = recent.map(|(at, finding, subject, index)| {
        let mut finding = finding.clone();
        if finding.status.is_unresolved() {
            let later = dismissed.iter().find(|(it, _)| it.id.to_string() == finding.id);
            finding.dismissal = later.map(|(_, reason)| reason.clone());
        }
        let fate = match fate(&finding, now.saturating_sub(at) > PATIENCE) {
            Fate::Open | Fate::Ignored if last_on_subject.get(subject) > Some(&index) => Fate::Gone,
            fate => fate,
        };
        Counted { at, finding, fate }
    });
    stats.count(&counted.collect::<Vec<_>>());
    stats
}

/// Reads what runs on any machine have stored in the pull requests that were active since `since`.
pub fn of_pulls(forge: &Forge, since: u64, now: u64, view: &dyn Fn(&Event)) -> Result<Stats> {
    let (mut stats, mut counted) = (Stats::default(), Vec::new());
    let pulls = forge.pulls_since(&timestamp(since))?;
    let detail = format!("reading {}", shepherd_text::count(pulls.len(), "pull request"));
    view(&Event::StepStarted { step: "stats", detail });
    for pull in pulls {
        let at = pull.updated.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut note = |text: &str| stats.notes.push(format!("{}: {text}", pull.url));
        let (spending, findings) = match totals::read(&forge.marked_comments(pull.number)?) {
            Totals::NotReviewed => continue,
            Totals::Unreadable(reason) => {
                note(&format!("not counted, because its stored state {reason}"));
                continue;
            }
            Totals::OnlySpending(spending) => {
                note("only its cost is counted, because shepherd 0.1.0 reviewed it");
                (spending, Vec::new())
            }
            Totals::Read(spending, findings) => (spending, findings),
        };
        stats.counted += 1;
        for (model, roles, cost) in spending.by_model() {
            let role = roles.first().filter(|_| roles.len() == 1).map_or(SEVERAL_ROLES, |it| it);
            stats.spend(at, &Spent { role: role.to_owned(), model: model.to_owned(), cost });
        }
        let was_left = !pull.is_open || now.saturating_sub(at) > PATIENCE;
        for finding in findings.iter().map(LoggedFinding::from).filter(|it| !it.is_repeat) {
            counted.push(Counted { at, fate: fate(&finding, was_left), finding });
        }
    }
    stats.count(&counted);
    Ok(stats)
}

#[cfg(test)]
mod tests {
    use shepherd_ledger::Severity;

    use super::*;
    use crate::base::entry::{End, Start};

    /// A Monday, 2026-03-09.
    const MONDAY: u64 = 20_521 * DAY;

    fn run(day: u64, subject: &str, findings: &[(&str, Status)]) -> Summary {
        let findings = findings.iter().map(|(id, status)| LoggedFinding {
            id: (*id).to_owned(),
            severity: Severity::High,
            lens: "correctness".to_owned(),
            model: None,
            path: None,
            title: String::new(),
            status: *status,
            dismissal: None,
            is_repeat: false,
            history: Vec::new(),
        });
        Summary {
            start: Start { at: MONDAY + day * DAY, subject: subject.into(), ..Start::default() },
            end: Some(End { outcome: Some("reviewed".into()), reasons: Vec::new() }),
            findings: findings.collect(),
            ..Summary::default()
        }
    }

    #[test]
    fn a_finding_counts_once_in_the_week_that_it_was_found_with_its_last_status() {
        use Status::{Fixed, Open};
        let runs = [
            run(15, "other", &[("new", Open)]),
            run(7, "work", &[("mended", Fixed), ("left", Open)]),
            run(6, "work", &[("mended", Open), ("left", Open), ("reverted", Open)]),
        ];
        let weeks = |since| {
            let weeks = of_local_runs(&runs, &[], since, MONDAY + 16 * DAY).by_week.into_iter();
            Vec::from_iter(weeks.map(|(week, it)| (week, [it.fixed, it.ignored, it.gone, it.open])))
        };
        let all = [("2026-03-09".into(), [1, 1, 1, 0]), ("2026-03-23".into(), [0, 0, 0, 1])];
        assert_eq!(weeks(0), all);
        assert_eq!(weeks(MONDAY + 7 * DAY), all[1..]);
    }
}
