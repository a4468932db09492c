//! Machine checks: a project's own lint, type, compile and test commands, judged with no model.
//!
//! ```text
//! plan -> run -> complaints -> blame (against the merge base, if need be) -> findings
//! ```
//!
//! A command that gives an [`Execution`] tells something of the code or the machine, even if it
//! could not run. A [`Failure`] is shepherd's own, and may be gone in the next run, so nothing may be
//! concluded from it or remembered.

pub(crate) mod artifacts;
mod cache;
mod findings;
mod in_place;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::path::Path;
use std::time::{Instant, SystemTime};

use shepherd_code::sources::Sources;
use shepherd_ledger::{CheckResult, CheckStatus, Claim};
use shepherd_repo::{Change, Result, Snapshot};
use shepherd_toolchain::blame::{self, Attribution, Blame};
use shepherd_toolchain::plan::{Planned, plan};
use shepherd_toolchain::{Execution, Measured, OUTPUT_LIMIT, Recorder, State};

pub(crate) use self::cache::CheckCache;
pub use self::in_place::InPlace;
use crate::base::{Event, Folders, Trust};
use crate::run::{Run, Subject};
use crate::runner::Failure;
use crate::scratch::{self, Author, CleanTree, Limits};

/// Runs the checks that the change calls for, one after another, as they share builds and locks.
pub fn review(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
) -> Result<(Vec<CheckResult>, Vec<Claim>)> {
    let Subject { change, trust, .. } = subject;
    let checks = plan(&run.team.policy, run.default_branch.as_ref(), change)?;
    let mut head = Scratch::new(run, subject, &change.head, Author::Person);
    let (mut results, mut found, mut reported) = (Vec::new(), Vec::new(), Vec::new());
    let began = SystemTime::now();
    for check in &checks {
        let Planned { name, command, mut required, .. } = check.clone();
        let status = if !check.applies || change.files.is_empty() {
            CheckStatus::NotApplicable
        } else if run.skip_checks {
            CheckStatus::Skipped
        } else {
            run.recorder.emit(Event::CheckStarted { name: name.clone(), command: command.clone() });
            let Blame { status, mut faults, is_undecided } = judge(run, subject, check, &mut head)
                .unwrap_or_else(|failure| Blame::undecided(failure.to_string(), Vec::new()));
            required |= is_undecided;
            faults.retain(|fault| !reported.iter().any(|known| findings::is_repeat(known, fault)));
            found.extend(findings::from_faults(check, &faults, sources)?);
            reported.extend(faults);
            status_of(status)
        };
        let result = CheckResult { name, command, required, status };
        run.recorder.emit(Event::CheckEnded(result.clone()));
        results.push(result);
    }
    let was_started = |check: &CheckResult| {
        !matches!(check.status, CheckStatus::NotApplicable | CheckStatus::Skipped)
    };
    if *trust == Trust::WorkingTree && results.iter().any(was_started) {
        // This only spares the user a stale review, so a failure must not lose the checks' results.
        let _ = artifacts::record(run, change, began);
    }
    Ok((results, found))
}

/// Runs one check where the change stands, and decides what the change answers for.
fn judge(
    run: &Run,
    subject: &Subject,
    check: &Planned,
    head: &mut Scratch,
) -> Result<Blame, Failure> {
    let Subject { change, trust, .. } = subject;
    let base =
        LazyCell::new(|| Scratch::new(run, subject, &change.base, Author::Person).run(check));
    let assign = |execution| blame::assign(check, change, &execution, || Result::clone(&base));
    if *trust != Trust::WorkingTree {
        return assign(head.run(check)?);
    }
    let blame = assign(within_budget(run, check, |check| InPlace::of(run).run(check))?)?;
    // The base ran in a scratch tree, so the place may be all that differs.
    if blame.rests_on_the_base()
        && matches!(
            assign(head.run(check)?)?.status,
            Attribution::Passed | Attribution::BrokenBefore(_)
        )
    {
        return Ok(blame.contradicted_by_a_clean_copy());
    }
    Ok(blame)
}

/// Runs those of `checks` that apply on exactly `files`, for [`compare`].
pub fn measure(
    run: &Run,
    subject: &Subject,
    checks: &[Planned],
    files: &Snapshot,
    author: Author,
) -> Result<Vec<Measured>, Failure> {
    let mut scratch = Scratch::new(run, subject, files, author);
    let due = checks.iter().filter(|check| check.applies && !run.skip_checks);
    let measured =
        due.map(|check| Ok(Measured { execution: scratch.run(check)?, name: check.name.clone() }));
    measured.collect()
}

/// Runs a command that a model wrote on exactly `files`, for [`repro`].
pub fn run_command(
    run: &Run,
    subject: &Subject,
    files: &Snapshot,
    command: &str,
) -> Result<Execution, Failure> {
    let check = Planned::running(&run.team.policy, "repro_command", command);
    let check = scratch::conditions(run, subject, Some(command))?.applied_to(check);
    Scratch::new(run, subject, files, Author::Model).run(&check)
}

/// What `check` prints on the change, and whether the change answers for a failure.
pub(crate) fn blame(
    run: &Run,
    subject: &Subject,
    check: &Planned,
    author: Author,
) -> Result<(String, CheckStatus), Failure> {
    let change = &subject.change;
    let execution = Scratch::new(run, subject, &change.head, author).run(check)?;
    let on_base = || Scratch::new(run, subject, &change.base, Author::Person).run(check);
    let status = blame::assign(check, change, &execution, on_base)?.status;
    Ok((execution.output, status_of(status)))
}

/// A scratch tree of one snapshot, opened when the first check needs it.
struct Scratch<'a> {
    run: &'a Run,
    subject: &'a Subject,
    files: &'a Snapshot,
    author: Author,
    /// Or why this machine cannot make one of these files.
    tree: Option<Result<CleanTree<'a>, String>>,
}

impl<'a> Scratch<'a> {
    fn new(run: &'a Run, subject: &'a Subject, files: &'a Snapshot, author: Author) -> Self {
        Self { run, subject, files, author, tree: None }
    }

    fn run(&mut self, check: &Planned) -> Result<Execution, Failure> {
        let Self { run, subject, files, author, .. } = *self;
        let masked = |error: &scratch::Error| run.masker.mask(&error.to_string()).into_owned();
        within_budget(run, check, |check| {
            let opened = match self.tree.take() {
                Some(opened) => opened,
                None => match CleanTree::open(run, subject, files, author) {
                    Err(error) if error.is_our_own() => return Err(error.into()),
                    opened => opened.map_err(|error| masked(&error)),
                },
            };
            let tree = match self.tree.insert(opened) {
                Ok(tree) => tree,
                Err(reason) => return Ok(Execution::not_run(&*reason)),
            };
            let limits = Limits {
                timeout: check.timeout,
                network: check.network,
                output_limit: OUTPUT_LIMIT,
            };
            let recorder = recorder(check, tree.root(), &run.folders)?;
            let outcome = tree.run_recorded(&recorder, limits)?;
            Ok(recorder.finish(&outcome, &run.masker))
        })
    }
}

fn recorder<'a>(
    check: &'a Planned,
    root: &Path,
    folders: &Folders,
) -> Result<Recorder<'a>, Failure> {
    Recorder::new(check, root, &folders.cache).map_err(|error| {
        Failure::Unavailable(format!("cannot write in {}: {error}", folders.cache.display()))
    })
}

/// Has `execute` run the check for no longer than the run has left.
fn within_budget(
    run: &Run,
    check: &Planned,
    execute: impl FnOnce(&Planned) -> Result<Execution, Failure>,
) -> Result<Execution, Failure> {
    const SPENT: &str =
        "the run's time limit has passed; `budget.minutes` in the policy allows more";
    let left =
        || run.budget.limits().deadline.map(|end| end.saturating_duration_since(Instant::now()));
    let is_spent = || left().is_some_and(|left| left.is_zero());
    if is_spent() {
        return Err(Failure::BudgetSpent(SPENT.to_owned()));
    }
    let timeout = left().map_or(check.timeout, |left| left.min(check.timeout));
    let execution = execute(&Planned { timeout, ..check.clone() })?;
    for note in &execution.undone {
        run.recorder.note(format!("check `{}`: {note}", check.name));
    }
    match execution.state {
        State::CouldNotRun(_) if run.cancel.is_cancelled() => Err(Failure::Interrupted),
        State::CouldNotRun(_) if is_spent() => Err(Failure::BudgetSpent(SPENT.to_owned())),
        _ => Ok(execution),
    }
}

/// The checks that `change` calls for under the run's policy.
pub(crate) fn planned(run: &Run, change: &Change) -> Result<Vec<Planned>> {
    plan(&run.team.policy, run.default_branch.as_ref(), change)
}

fn status_of(attribution: Attribution) -> CheckStatus {
    match attribution {
        Attribution::Passed => CheckStatus::Passed,
        Attribution::Failed(reason) => CheckStatus::Failed(reason),
        Attribution::BrokenBefore(reason) => CheckStatus::BrokenBefore(reason),
        Attribution::CouldNotRun(reason) => CheckStatus::CouldNotRun(reason),
    }
}
