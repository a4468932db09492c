//! Whether the checks stand behind a patch, from how they did before it and after.

use shepherd_text::count;

use crate::{Execution, State};

/// How one check did on one snapshot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measured {
    pub name: String,
    pub execution: Execution,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Comparison {
    /// One sentence for each check that got worse.
    Regressed(Vec<String>),
    /// Nothing got worse, and some check passes. Such checks ran this many tests.
    Vouched { tests_ran: u32 },
    /// Nothing got worse, but nothing passes either.
    Unvouched,
}

pub fn compare(before: &[Measured], after: &[Measured]) -> Comparison {
    let find = |all: &'_ [Measured], name: &str| all.iter().position(|check| check.name == name);
    let lost = before.iter().filter(|was| find(after, &was.name).is_none());
    let lost = lost.filter(|was| !matches!(was.execution.state, State::CouldNotRun(_)));
    let lost = lost.map(|was| format!("`{}` no longer runs", was.name));
    let worse = after.iter().filter_map(|now| {
        let was = find(before, &now.name).map(|at| &before[at].execution)?;
        Some(format!("`{}` {}", now.name, regression(was, &now.execution)?))
    });
    let reasons: Vec<_> = lost.chain(worse).collect();
    if !reasons.is_empty() {
        return Comparison::Regressed(reasons);
    }
    let green = after.iter().filter(|now| now.execution.state == State::Passed);
    let tests_ran = green.map(|now| now.execution.tests_ran()).reduce(u32::saturating_add);
    tests_ran.map_or(Comparison::Unvouched, |tests_ran| Comparison::Vouched { tests_ran })
}

fn regression(was: &Execution, now: &Execution) -> Option<String> {
    match (&was.state, &now.state) {
        (State::CouldNotRun(_), _) => None,
        (_, State::CouldNotRun(reason)) => Some(format!("no longer runs: {reason}")),
        (State::Passed, State::Failed(how)) => Some(format!("passed, and now fails: it {how}")),
        _ => (now.tests_ran() < was.tests_ran()).then(|| {
            let ran = count(was.tests_ran() as usize, "test");
            format!("ran {ran}, and now runs {}", now.tests_ran())
        }),
    }
}
