//! Whether the checks stand behind a patch, from how they did before it and after.

use shepherd_text::count;

use crate::blame::steady;
use crate::measured::listed;
use crate::{Execution, Measured, State, TestCount, TestOutcome, TestResults};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Comparison {
    /// One sentence for each check that got worse.
    Regressed(Vec<String>),
    /// Nothing got worse, and some check vouches. Such checks ran this many tests.
    Vouched { tests_ran: u32 },
    /// Nothing got worse, but nothing vouches either.
    Unvouched,
}

pub fn compare(before: &[Measured], after: &[Measured]) -> Comparison {
    let find = |all: &'_ [Measured], name: &str| all.iter().position(|check| check.name == name);
    let lost = before.iter().filter(|was| find(after, &was.name).is_none());
    let lost = lost.filter(|was| !matches!(was.execution.state, State::CouldNotRun(_)));
    let lost = lost.map(|was| format!("`{}` no longer runs", was.name));
    let worse = after.iter().filter_map(|now| {
        let was = find(before, &now.name).map(|at| &before[at].execution)?;
        Some(format!("`{}` {}", now.name, regression(was, now)?))
    });
    let reasons: Vec<_> = lost.chain(worse).collect();
    if !reasons.is_empty() {
        return Comparison::Regressed(reasons);
    }
    let green = after.iter().filter(|now| now.vouches());
    let tests_ran = green.map(|now| now.execution.tests_ran()).reduce(u32::saturating_add);
    tests_ran.map_or(Comparison::Unvouched, |tests_ran| Comparison::Vouched { tests_ran })
}

/// Whether `old`, the fixed code with the tests as they were, fails where the patch itself does not.
pub fn fails_more(old: &Execution, patched: &Execution) -> bool {
    let failures = |run: &Execution| (run.state != State::Passed, run.tests_failed());
    failures(old) > failures(patched) || !old.red_tests().is_subset(&patched.red_tests())
}

/// Whether the check `name` prints the same failure after a patch as before it.
pub fn fails_as_before(name: &str, before: &[Measured], after: &[Measured]) -> bool {
    let [was, now] = [before, after].map(|all| {
        let run = &all.iter().find(|check| check.name == name)?.execution;
        matches!(run.state, State::Failed(_))
            .then(|| Vec::from_iter(run.output.lines().map(steady)))
    });
    was.is_some() && was == now
}

pub(crate) fn regression(was: &Execution, now: &Measured) -> Option<String> {
    let red = now.execution.red_tests();
    match (&was.state, &now.execution.state) {
        (State::CouldNotRun(_), _) => None,
        (_, State::CouldNotRun(reason)) => Some(format!("no longer runs: {reason}")),
        (State::Passed, State::Failed(how)) if red.is_empty() => {
            Some(format!("passed, and now fails: it {how}"))
        }
        (State::Passed, State::Failed(_)) => {
            Some(format!("passed, and now fails {}", listed(&red)))
        }
        _ => {
            let passed = |name: &&String| {
                was.results
                    .as_ref()?
                    .outcome(name)
                    .filter(|it| !it.is_red() && *it != TestOutcome::Flaky)
            };
            let broken: Vec<_> = red.iter().filter(|name| passed(name).is_some()).collect();
            if broken.is_empty() {
                shortfall(was, now)
            } else {
                Some(format!("now fails {}", listed(broken)))
            }
        }
    }
}

/// The tests that ran in `was` and not in `now`, in words.
pub(crate) fn shortfall(was: &Execution, now: &Measured) -> Option<String> {
    let fewer = |ran: u32, runs: u32| {
        (runs < ran).then(|| format!("ran {}, and now runs {runs}", count(ran as usize, "test")))
    };
    let (Some(earlier), Some(later)) = (&was.results, &now.execution.results) else {
        return fewer(was.tests_ran(), now.execution.tests_ran());
    };
    // What is `Broken` may be a file that did not load, whose name gives way to its tests' once it does.
    let has_new_tests = (later.0.iter()).any(|(name, test)| {
        test.outcome != TestOutcome::Skipped && earlier.outcome(name).is_none()
    });
    let lost = earlier.0.iter().filter(|(name, test)| match (test.outcome, later.outcome(name)) {
        (TestOutcome::Skipped, _) => false,
        (TestOutcome::Broken, None) => !has_new_tests,
        (_, now) => now.is_none_or(|it| it == TestOutcome::Skipped),
    });
    let lost: Vec<_> = lost.map(|(name, _)| name).collect();
    if !lost.is_empty() {
        return Some(format!("no longer runs {}", listed(lost)));
    }
    // A second runner in the same command may only have counted its tests.
    let unnamed = |run: &Execution, named: &TestResults| {
        let named = named.0.values().map(|test| TestCount::one(test.outcome));
        named.fold(run.tests.unwrap_or_default(), TestCount::less).ran()
    };
    fewer(unnamed(was, earlier), unnamed(&now.execution, later))
}
