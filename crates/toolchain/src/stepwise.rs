//! Judges a command step by step, where one that the base fails too may hide the others.

use std::time::Duration;

use shepherd_code::shell::Step;
use shepherd_exec::Ending;
use shepherd_repo::{Change, Result};
use shepherd_text::shorten;

use crate::blame::{self, Attribution, Blame};
use crate::plan::Planned;
use crate::{Execution, State};

/// What the change answers for in two runs of [`Planned::past_failures`], but for named tests.
/// `None` if each step that fails does so on the base too.
pub(crate) fn assign(
    check: &Planned,
    change: &Change,
    head: &Execution,
    base: &Execution,
) -> Result<Option<Blame>> {
    let has_named_failures = head.results.iter().any(|results| results.red().next().is_some());
    let mut earlier = Step::all_in(&base.output);
    let (mut reasons, mut faults, mut unknown) = (Vec::new(), Vec::new(), None);
    for step in Step::all_in(&head.output) {
        let twin = earlier.iter().position(|it| it.name == step.name).map(|at| earlier.remove(at));
        let may_have_stopped = step.may_have_stopped();
        let (name, now) = (shorten(&step.name, 80), execution(step));
        if may_have_stopped && now.state != State::Passed {
            let advice = "cannot be run past its first failure; give each step a check of its own";
            unknown = unknown.or(Some(format!("`{name}` {advice}")));
        }
        if now.state == State::Passed || has_named_failures && now.tests_failed() > 0 {
            continue;
        }
        // Make names only the targets that fail.
        let before = execution(twin.unwrap_or_default());
        let blame = blame::compare(check, change, &now, before)?;
        match blame.status {
            Attribution::Failed(reason) => {
                reasons.push(format!("`{name}`: {reason}"));
                faults.extend(blame.faults);
            }
            Attribution::CouldNotRun(reason) => unknown = unknown.or(Some(reason)),
            Attribution::Passed | Attribution::BrokenBefore(_) => {}
        }
    }
    Ok(match unknown {
        _ if !reasons.is_empty() => {
            Some(Blame::new(Attribution::Failed(reasons.join("; ")), faults))
        }
        unknown => unknown.map(|reason| Blame::undecided(reason, Vec::new())),
    })
}

pub(crate) fn shows_a_failure(run: &Execution) -> bool {
    run.tests_failed() > 0 || Step::all_in(&run.output).iter().any(|step| step.code != 0)
}

fn execution(step: Step) -> Execution {
    Execution::ended(&Ending::Exited(step.code), step.output, Duration::ZERO)
}
