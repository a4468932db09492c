//! What must be true before a model is asked.

use std::collections::BTreeSet;
use std::fmt;

use shepherd_code::skip::{Skip, is_lockfile};
use shepherd_guard::scans;
use shepherd_ledger::{CheckResult, CheckStatus, Coverage, Finding, Record, Severity, Status};
use shepherd_policy::Policy;
use shepherd_repo::{Change, RepoPath, Result};
use shepherd_text::{count, some_of};

/// A reason not to approve. The lists are never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Gate {
    Draft,
    /// The files, where they are known.
    Conflict(Vec<String>),
    ChangesRequested(Vec<String>),
    Findings(usize),
    Unreviewed,
    Checks(Vec<String>),
    Credential,
    /// Lifted by a person's approval of this head.
    Person(Concern),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Concern {
    Protected(Vec<String>),
    Policy(Vec<String>),
    Workflow(Vec<String>),
    Tests(Vec<String>),
    Unread(Vec<String>),
    TestGaps(Vec<String>),
    DismissedCredential,
    Lines { changed: usize, limit: u64 },
    Files { changed: usize, limit: u64 },
}

/// The gates that follow from the findings and the checks.
pub(crate) fn in_ledger(record: &Record, is_reviewed: bool) -> Vec<Gate> {
    let unresolved = record
        .findings()
        .iter()
        .filter(|it| it.is_open_at(Severity::Medium) && !it.is_duplicate)
        .count();
    let checks = record.review.iter().flat_map(|review| &review.checks);
    let unpassed = checks.filter(|check| {
        let is_green = matches!(check.status, CheckStatus::Passed | CheckStatus::NotApplicable);
        check.required && !(is_green && check.flaky.is_empty())
    });
    let label = |check: &CheckResult| match check.status {
        CheckStatus::Passed => format!("{} (it is flaky)", check.name),
        CheckStatus::BrokenBefore(_) => {
            format!(
                "{} (it fails on the base too: mend it, or drop it from the policy)",
                check.name
            )
        }
        _ => check.name.clone(),
    };
    let gates = [
        (unresolved > 0).then_some(Gate::Findings(unresolved)),
        (!is_reviewed).then_some(Gate::Unreviewed),
        listing(unpassed.map(label), Gate::Checks),
        credentials(record).any(|it| it.is_unresolved()).then_some(Gate::Credential),
    ];
    gates.into_iter().flatten().collect()
}

/// The gates that ask for a person, whatever the review found.
pub(crate) fn for_a_person(policy: &Policy, change: &Change, record: &Record) -> Result<Vec<Gate>> {
    let paths = |matches: &dyn Fn(&RepoPath) -> bool| -> Vec<String> {
        let paths = change.files.iter().flat_map(|file| file.paths());
        paths.filter(|path| matches(path)).map(ToString::to_string).collect()
    };
    let is_protected = |path: &RepoPath| policy.escalate.paths.matches(&path.to_str_lossy());
    let imported = shepherd_code::instructions::imported(&change.base, &change.base.entries()?)?;
    let is_policy = |path: &RepoPath| {
        shepherd_guard::is_policy(path, policy)
            || shepherd_code::is_instructions(path)
            || imported.contains(path)
    };
    let unread = record.review.iter().flat_map(|review| &review.coverage).filter(|file| {
        let is_skipped =
            matches!(file.status, Coverage::Skipped(skip) if skip != Skip::NotebookOutputs);
        (is_skipped || file.abridged.is_some_and(|it| it.is_partial()))
            && !policy.ignore.matches(&file.path.to_str_lossy())
    });
    let is_aside = |path: &RepoPath| {
        shepherd_code::is_test(path)
            || shepherd_code::is_docs(path)
            || is_lockfile(&path.to_str_lossy())
    };
    let counted = change.files.iter().filter(|file| !file.paths().all(is_aside));
    let lines: usize = counted.clone().map(|file| file.additions() + file.deletions()).sum();
    let (files, max_lines, max_files) =
        (counted.count(), policy.stamp.max_lines.value, policy.stamp.max_files.value);
    let gaps = record.review.iter().flat_map(|review| &review.test_gaps);
    let survivors = gaps.flat_map(|gaps| &gaps.survivors).map(|it| (it.path.clone(), it.line));
    // One that an earlier review found counts until it has been tried again.
    let earlier = record.all_findings().filter(|it| it.is_test_gap() && it.is_unresolved());
    let earlier = earlier.filter(|it| record.is_about_the_change(&it.id));
    let gaps = survivors.chain(earlier.filter_map(|it| it.place).map(|it| (it.path, it.line)));
    let gaps = BTreeSet::from_iter(gaps.filter(|_| policy.test_gaps.gate.value));
    let concerns = [
        listing(paths(&is_protected), Concern::Protected),
        listing(paths(&is_policy), Concern::Policy),
        listing(paths(&shepherd_code::is_workflow), Concern::Workflow),
        listing(
            shepherd_code::weakened_tests(change)?.iter().map(ToString::to_string),
            Concern::Tests,
        ),
        listing(unread.map(|file| file.path.to_string()), Concern::Unread),
        listing(gaps.iter().map(|(path, line)| format!("{path}:{line}")), Concern::TestGaps),
        (credentials(record).any(|finding| finding.status == Status::Dismissed))
            .then_some(Concern::DismissedCredential),
        (lines as u64 > max_lines).then_some(Concern::Lines { changed: lines, limit: max_lines }),
        (files as u64 > max_files).then_some(Concern::Files { changed: files, limit: max_files }),
    ];
    Ok(concerns.into_iter().flatten().map(Gate::Person).collect())
}

fn credentials(record: &Record) -> impl Iterator<Item = Finding> {
    record.findings().into_iter().filter(|finding| finding.lens == scans::CREDENTIALS)
}

fn listing<T>(names: impl IntoIterator<Item = String>, gate: fn(Vec<String>) -> T) -> Option<T> {
    Some(Vec::from_iter(names)).filter(|names| !names.is_empty()).map(gate)
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Draft => f.write_str("the pull request is a draft"),
            Self::Conflict(paths) if paths.is_empty() => f.write_str("it conflicts with its base"),
            Self::Conflict(paths) => write!(f, "it conflicts with its base in {}", some_of(paths)),
            Self::ChangesRequested(logins) => write!(f, "{} requested changes", some_of(logins)),
            Self::Findings(number) => {
                let verb = if *number == 1 { "needs" } else { "need" };
                write!(
                    f,
                    "{} of medium or above {verb} a fix or your decision",
                    count(*number, "finding")
                )
            }
            Self::Unreviewed => f.write_str("this head has no complete review"),
            Self::Checks(names) => write!(f, "not every policy check passed: {}", some_of(names)),
            Self::Credential => f.write_str("the change holds a credential"),
            Self::Person(concern) => {
                write!(f, "needs approval by a person other than the author: {concern}")
            }
        }
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protected(paths) => write!(f, "it changes a protected path ({})", some_of(paths)),
            Self::Policy(paths) => {
                write!(f, "it changes the policy or instructions ({})", some_of(paths))
            }
            Self::Workflow(paths) => write!(f, "it changes a workflow ({})", some_of(paths)),
            Self::Tests(tests) => f.write_str(&some_of(tests)),
            Self::Unread(paths) => {
                write!(f, "nobody read {}, which `ignore` does not name", some_of(paths))
            }
            Self::TestGaps(lines) => write!(f, "no test would miss {}", some_of(lines)),
            Self::DismissedCredential => f.write_str("what looks like a credential was dismissed"),
            Self::Lines { changed, limit } => write!(f, "{changed} lines changed, over {limit}"),
            Self::Files { changed, limit } => write!(f, "{changed} files changed, over {limit}"),
        }
    }
}
