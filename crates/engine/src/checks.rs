//! Machine checks: a project's own lint, type, compile and test commands, judged with no model.
//!
//! ```text
//! plan -> run -> complaints -> blame (against the merge base, if need be) -> findings
//! ```

mod acceptance;
mod blame;
mod complaints;
mod execution;
mod findings;
mod in_place;
mod infer;
mod locate;
mod plan;
mod repro;
mod test_count;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::time::Instant;
use std::time::SystemTime;

use regex::Regex;
use shepherd_repo::{Result, Snapshot};

pub use self::acceptance::{Comparison, Measured, compare};
use self::blame::Blame;
pub(crate) use self::execution::without_escapes;
pub use self::execution::{Execution, OUTPUT_LIMIT, State};
pub use self::in_place::InPlace;
pub use self::plan::{Planned, plan, plan_all, suggest};
pub use self::repro::{Repro, repro};
pub use self::test_count::TestCount;
use crate::sources::Sources;
use crate::workshop::{Author, Exact, Limits};
use crate::{CheckResult, CheckStatus, Event, Finding, Run, Standing, Subject, local};

/// Runs the checks that the change calls for, one after another, as they share builds and locks.
pub fn review(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
) -> Result<(Vec<CheckResult>, Vec<Finding>)> {
    let Subject { change, standing, .. } = subject;
    let checks = plan(&run.team.policy, run.default_branch.as_ref(), change)?;
    let mut head = Scratch::new(run, *standing, &change.head, Author::Person);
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
            let Blame { status, mut faults } = judge(run, subject, check, &mut head);
            // An inferred check may be unable to run, but one that failed is never a pass.
            required |= matches!(status, CheckStatus::CouldNotRun(_)) && !faults.is_empty();
            faults.retain(|fault| !reported.iter().any(|known| findings::is_repeat(known, fault)));
            found.extend(findings::from_faults(check, &faults, sources)?);
            reported.extend(faults.into_iter().take(findings::MOST_FINDINGS));
            status
        };
        let result = CheckResult { name, command, required, status };
        run.recorder.emit(Event::CheckEnded(result.clone()));
        results.push(result);
    }
    let was_started = |check: &CheckResult| {
        !matches!(check.status, CheckStatus::NotApplicable | CheckStatus::Skipped)
    };
    if *standing == Standing::WorkingTree && results.iter().any(was_started) {
        // This only spares the user a stale review, so a failure must not lose the checks' results.
        let _ = local::record_litter(run, change, began);
    }
    Ok((results, found))
}

/// Runs one check where the change stands, and decides what the change answers for.
fn judge(run: &Run, subject: &Subject, check: &Planned, head: &mut Scratch) -> Blame {
    let Subject { change, standing, .. } = subject;
    let base =
        LazyCell::new(|| Scratch::new(run, *standing, &change.base, Author::Person).run(check));
    let assign = |execution| blame::assign(check, change, &execution, || Execution::clone(&base));
    if *standing != Standing::WorkingTree {
        return assign(head.run(check));
    }
    let mut blame = assign(within_budget(run, check, |check| InPlace::of(run).run(check)));
    // The base ran in a scratch tree, so the place may be all that differs.
    if blame.rests_on_the_base()
        && matches!(
            assign(head.run(check)).status,
            CheckStatus::Passed | CheckStatus::BrokenBefore(_)
        )
    {
        blame.leave_undecided();
    }
    blame
}

/// Runs those of `checks` that apply on exactly `files`, for [`compare`].
pub fn measure(
    run: &Run,
    standing: Standing,
    checks: &[Planned],
    files: &Snapshot,
    author: Author,
) -> Vec<Measured> {
    let mut scratch = Scratch::new(run, standing, files, author);
    let due = checks.iter().filter(|check| check.applies && !run.skip_checks);
    let measured = due.map(|check| {
        let mut check = check.clone();
        // Go lists the tests that pass only when asked to.
        if format!(" {}", check.command).contains(" go test") {
            check.command.insert_str(0, "export GOFLAGS=\"$GOFLAGS -v\"; ");
        }
        Measured { execution: scratch.run(&check), name: check.name }
    });
    measured.collect()
}

/// Runs a command that a model wrote on exactly `files`, for [`repro`].
pub fn run_command(run: &Run, standing: Standing, files: &Snapshot, command: &str) -> Execution {
    let check = Planned::running(&run.team.policy, "repro_command", command);
    Scratch::new(run, standing, files, Author::Model).run(&check)
}

/// What `check` prints on the change, and whether the change answers for a failure.
pub(crate) fn blame(
    run: &Run,
    subject: &Subject,
    check: &Planned,
    author: Author,
) -> (String, CheckStatus) {
    let Subject { change, standing, .. } = subject;
    let execution = Scratch::new(run, *standing, &change.head, author).run(check);
    let on_base = || Scratch::new(run, *standing, &change.base, Author::Person).run(check);
    let status = blame::assign(check, change, &execution, on_base).status;
    (execution.output, status)
}

/// A scratch tree of one snapshot, opened when the first check needs it.
struct Scratch<'a> {
    run: &'a Run,
    standing: Standing,
    files: &'a Snapshot,
    author: Author,
    tree: Option<std::result::Result<Exact<'a>, String>>,
}

impl<'a> Scratch<'a> {
    fn new(run: &'a Run, standing: Standing, files: &'a Snapshot, author: Author) -> Self {
        Self { run, standing, files, author, tree: None }
    }

    fn run(&mut self, check: &Planned) -> Execution {
        let Self { run, standing, files, author, .. } = *self;
        within_budget(run, check, |check| {
            let open =
                || Exact::open(run, standing, files, author).map_err(|error| error.to_string());
            let limits = Limits {
                timeout: check.timeout,
                network: check.network,
                output_limit: OUTPUT_LIMIT,
            };
            match self.tree.get_or_insert_with(open) {
                Ok(tree) => match tree.run(&check.script(), limits) {
                    Ok(outcome) => Execution::of(&outcome, tree.root(), &run.masker),
                    Err(error) => Execution::not_run(run.masker.mask(&error.to_string())),
                },
                Err(reason) => Execution::not_run(run.masker.mask(reason)),
            }
        })
    }
}

/// Has `execute` run the check for no longer than the run has left.
fn within_budget(
    run: &Run,
    check: &Planned,
    execute: impl FnOnce(&Planned) -> Execution,
) -> Execution {
    const SPENT: &str =
        "the run's time limit has passed; `budget.minutes` in the policy allows more";
    let left =
        || run.budget.limits().deadline.map(|end| end.saturating_duration_since(Instant::now()));
    let is_spent = || left().is_some_and(|left| left.is_zero());
    if is_spent() {
        return Execution::not_run(SPENT);
    }
    let timeout = left().map_or(check.timeout, |left| left.min(check.timeout));
    let execution = execute(&Planned { timeout, ..check.clone() });
    for note in &execution.undone {
        run.recorder.note(format!("check `{}`: {note}", check.name));
    }
    match execution.state {
        State::CouldNotRun(_) if is_spent() => Execution::not_run(SPENT),
        _ => execution,
    }
}

/// Compiles a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "every pattern is a constant that the tests compile")]
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
