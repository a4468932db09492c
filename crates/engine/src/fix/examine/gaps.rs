//! What a check does where the change stands, and did not do on a patch.

use std::slice;

use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Comparison, Measured, compare};

/// The patch may not be at fault, but nothing shows that it keeps what was left out.
pub(super) struct Gap {
    pub(super) reason: String,
    pub(super) is_required: bool,
}

impl Gap {
    pub(super) fn between(check: &Planned, standing: Measured, patched: &Measured) -> Option<Self> {
        let is_flaky = |name| standing.flaky.contains(name) || patched.flaky.contains(name);
        let fails_by_chance = match &patched.execution.results {
            Some(results) => {
                results.red().next().is_some() && results.red().all(|(name, _)| is_flaky(name))
            }
            None => patched
                .execution
                .tests
                .is_some_and(|it| (1..=standing.flaky.len()).contains(&(it.failed as usize))),
        };
        match compare(slice::from_ref(&standing), slice::from_ref(patched)) {
            Comparison::Regressed(how) if !fails_by_chance => Some(Self {
                reason: format!(
                    "a check does less in a scratch tree than in place, so it has not fully tried the patch: {}",
                    how.join("; ")
                ),
                is_required: check.required,
            }),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use shepherd_policy::Policy;
    use shepherd_toolchain::{Execution, State, TestOutcome, TestResult, TestResults};

    use super::*;

    fn ran(state: State, outcome: TestOutcome) -> Measured {
        let test = TestResult { outcome, detail: String::new() };
        let results = Some(TestResults([("coin".to_owned(), test)].into()));
        Measured::new("test", Execution { state, results, ..Execution::not_run("") })
    }

    #[test]
    fn a_test_that_is_red_only_in_a_scratch_tree_is_a_gap_unless_it_is_flaky() {
        let check = Planned::running(&Policy::default(), "test", "true");
        let red = ran(State::Failed("exited with code 1".to_owned()), TestOutcome::Failed);
        assert!(Gap::between(&check, ran(State::Passed, TestOutcome::Passed), &red).is_some());
        let flaky = vec!["coin".to_owned()];
        let unsteady = Measured { flaky, ..ran(State::Passed, TestOutcome::Skipped) };
        assert!(Gap::between(&check, unsteady, &red).is_none());
    }
}
