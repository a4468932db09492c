//! How a check did on one snapshot, told by its tests, over one run or two.

use std::collections::BTreeSet;

use shepherd_text::{count, shorten, some_of};

use crate::complaints::{self, Kind};
use crate::{Execution, State, TestCount, TestOutcome};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measured {
    pub name: String,
    pub execution: Execution,
    /// The tests that both failed and passed on these files.
    pub flaky: Vec<String>,
    /// Why even a pass says nothing for a patch.
    pub doubt: Option<String>,
    /// See [`Planned::is_unhooked`](crate::plan::Planned::is_unhooked).
    pub is_unhooked: bool,
    /// A file of the patch under trial that the check wrote over, and so did not try.
    pub rewrote: Option<String>,
}

impl Measured {
    pub fn new(name: &str, execution: Execution) -> Self {
        let tests = execution.results.iter().flat_map(|results| &results.0);
        let flaky = tests.filter(|(_, test)| test.outcome == TestOutcome::Flaky);
        let flaky: Vec<_> = flaky.map(|(name, _)| name.clone()).collect();
        let doubt = (!flaky.is_empty()).then(|| as_flaky(&flaky));
        Self { name: name.to_owned(), execution, flaky, doubt, is_unhooked: false, rewrote: None }
    }

    pub fn vouches(&self) -> bool {
        self.execution.state == State::Passed && self.doubt.is_none() && self.rewrote.is_none()
    }

    /// Takes in a second run on the same files. A test on which the two disagree is flaky.
    pub(crate) fn and_again(self, second: Execution) -> Self {
        let first = &self.execution;
        let (red_first, red_second) = (first.red_tests(), second.red_tests());
        let recovered = red_first.iter().filter(|name| second.shows_a_pass(name, first));
        let relapsed = red_second.iter().filter(|name| first.shows_a_pass(name, &second));
        let flaky: BTreeSet<_> = recovered.chain(relapsed).cloned().collect();
        if flaky.is_empty() {
            return self;
        }
        // A failure that the second run did not get to still stands.
        let is_complete = red_first.iter().all(|it| flaky.contains(it) || red_second.contains(it));
        let (mut execution, red) =
            if is_complete { (second, red_second) } else { (self.execution, red_first) };
        let tests = execution.results.iter_mut().flat_map(|results| &mut results.0);
        for (_, test) in tests.filter(|(name, _)| flaky.contains(*name)) {
            let was = TestCount::one(std::mem::replace(&mut test.outcome, TestOutcome::Flaky));
            execution.tests =
                execution.tests.map(|it| it.less(was).plus(TestCount::one(test.outcome)));
        }
        let doubt = as_flaky(&flaky);
        // Whatever the command would have run after those tests has not been seen to pass.
        if !red.is_empty() && red.is_subset(&flaky) {
            execution.state = State::CouldNotRun(format!("it failed twice, and {doubt}"));
        }
        let flaky = BTreeSet::from_iter(flaky.into_iter().chain(self.flaky));
        Self { execution, flaky: Vec::from_iter(flaky), doubt: Some(doubt), ..self }
    }
}

fn as_flaky<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    format!("is flaky: {} both failed and passed on the same files", listed(names))
}

impl Execution {
    /// A failed test fails the command, whatever a pipe or a later line made of its exit status.
    #[must_use]
    pub fn failing_with_its_tests(mut self) -> Self {
        let failed = self.tests_failed();
        if self.state == State::Passed && failed > 0 {
            let failed = count(failed as usize, "failed test");
            self.state = State::Failed(format!("exited with code 0 after {failed}"));
        }
        self
    }

    pub(crate) fn tests_failed(&self) -> u32 {
        self.tests.map_or(0, |tests| tests.failed)
    }

    /// The failed tests, as the runner named them or else as its output shows them.
    pub(crate) fn red_tests(&self) -> BTreeSet<String> {
        match (&self.results, &self.state) {
            (Some(results), _) => results.red().map(|(name, _)| name.clone()).collect(),
            (None, State::Failed(_)) => {
                let complaints = complaints::read(&self.output).into_iter();
                complaints.filter(|it| it.kind == Kind::Test).map(|it| it.headline).collect()
            }
            (None, _) => BTreeSet::new(),
        }
    }

    /// Whether the test `name`, which failed in `other`, passed here.
    fn shows_a_pass(&self, name: &str, other: &Self) -> bool {
        match &self.results {
            Some(results) => {
                matches!(results.outcome(name), Some(TestOutcome::Passed | TestOutcome::Flaky))
            }
            None => self.state == State::Passed && self.tests_ran() >= other.tests_ran().max(1),
        }
    }
}

pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    some_of(&Vec::from_iter(names.into_iter().map(|name| format!("`{}`", shorten(name, 120)))))
}
