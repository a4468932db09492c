//! A change on its way through a recipe, and the place where it lives.

use shepherd_ledger::{Fix, Record, missing_from_review};
use shepherd_policy::Step;
use shepherd_repo::Snapshot;

use crate::base::Result;
use crate::run::{Run, Subject};
use crate::scratch::Author;
use crate::{review, test_gaps};

/// A change on its way through a recipe.
pub(crate) struct RunState {
    /// The change as it is now, with every fix that has landed.
    pub(crate) subject: Subject,
    pub(crate) record: Record,
    /// Rounds of this run, from 1.
    pub(crate) rounds: u32,
    /// How many fixes this run has landed.
    pub(crate) landed: usize,
    /// Steps that could not do their work, each with the reason.
    pub(crate) unfinished: Vec<String>,
    /// The loop gave up, and only a person can go on.
    pub(crate) handed_over: bool,
    pub(crate) review_cost: ReviewCost,
    /// A fixer tried to take back an earlier fix.
    pub(crate) in_circles: bool,
    /// No further fix can be made in this run.
    pub(crate) halted: bool,
    /// The tree that this run last reviewed.
    pub(crate) reviewed_tree: Option<String>,
}

/// What the review after a fix is expected to take.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ReviewCost {
    pub(crate) usd: f64,
    pub(crate) tokens: u64,
}

/// Where a change lives.
pub(crate) trait Target {
    /// A review has ended, and its result is in the ledger.
    fn reviewed(&mut self, run: &Run, state: &mut RunState) -> Result<Flow>;

    /// Why no further fix may land here, if that is so. Asked before a fixer starts.
    fn bar_to_fixing(&mut self, state: &RunState) -> Option<String>;

    /// Makes `fixed` the change's head. It differs from the present head by `fix` alone.
    fn land(&mut self, run: &Run, state: &RunState, fix: &Fix, fixed: &Snapshot)
    -> Result<Landing>;

    /// Triage or simplify has ended, and the ledger holds what it did.
    fn fixed(&mut self, run: &Run, state: &mut RunState) -> Result<Flow>;

    /// Runs ci-repair, stamp or incident.
    fn run_step(&mut self, step: Step, run: &Run, state: &mut RunState) -> Result<Flow>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(crate) enum Flow {
    Continue,
    /// No later step runs. The reason is in [`RunState::unfinished`].
    Stop,
}

pub(crate) enum Landing {
    /// The change with the fix in it.
    Landed(Subject),
    /// Nothing was changed, for this reason, and no later fix can land either.
    Refused(String),
}

impl RunState {
    pub(crate) fn new(subject: Subject, record: Record) -> Self {
        Self {
            subject,
            record,
            rounds: 1,
            landed: 0,
            unfinished: Vec::new(),
            handed_over: false,
            review_cost: ReviewCost::default(),
            in_circles: false,
            halted: false,
            reviewed_tree: None,
        }
    }

    pub(crate) fn tree(&self) -> &str {
        self.subject.change.head.tree().as_str()
    }

    /// Reviews the present tree, and seeks its test gaps meanwhile.
    pub(crate) fn review(&mut self, run: &Run) -> Result<()> {
        review::review(run, &self.subject, &mut self.record, test_gaps::in_a_review)
    }

    /// What keeps the present tree from counting as reviewed.
    pub(crate) fn missing(&self) -> Vec<String> {
        [missing_from_review(&self.record, self.tree()), self.unfinished.clone()].concat()
    }

    /// Ends this run's fixing. The reviews that are still to come go ahead.
    pub(crate) fn halt(&mut self, reason: String) {
        self.halted = true;
        self.unfinished.push(reason);
    }

    /// Whose work the present head holds.
    pub(crate) fn author(&self) -> Author {
        if self.landed == 0 { Author::Person } else { Author::Model }
    }
}
