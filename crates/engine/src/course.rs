//! Runs a recipe's steps in order. The same steps serve a working tree and a pull request: what
//! differs between them is behind [`Venue`].

use shepherd_policy::{ROUND_CAP, ROUND_CAP_WITH_NOTHING_CHEAPER, Recipe, Step};
use shepherd_repo::Snapshot;

use crate::fixing::{Yardstick, simplify, triage};
use crate::text::count;
use crate::workshop::Author;
use crate::{Call, Fix, Ledger, Result, Run, Status, Subject, missing_from_review, swarm};

/// A follow-up review reads one part: a router, two lenses and a verifier, with a tool step or two.
const CALLS_IN_A_FOLLOW_UP: usize = 6;
/// With no review in this run to go by, this share of the budget is kept for one.
const SHARE_FOR_A_REVIEW: u32 = 20;

/// A change on its way through a recipe.
pub struct Course {
    /// The change as it is now, with every fix that has landed.
    pub subject: Subject,
    pub ledger: Ledger,
    /// Rounds of this run, from 1.
    pub rounds: u32,
    /// How many fixes this run has landed.
    pub landed: usize,
    /// Steps that could not do their work, each with the reason.
    pub unfinished: Vec<String>,
    /// The loop gave up, and only a person can go on.
    pub handed_over: bool,
    pub(crate) yardstick: Yardstick,
    pub(crate) review_cost: ReviewCost,
    /// A fixer tried to take back an earlier fix.
    pub(crate) in_circles: bool,
    /// No further fix can be made in this run.
    halted: bool,
    /// The tree that this run last reviewed.
    reviewed_tree: Option<String>,
}

/// What the review after a fix is expected to take.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ReviewCost {
    pub(crate) usd: f64,
    pub(crate) tokens: u64,
}

/// Where a change lives.
pub trait Venue {
    /// A review has ended, and its result is in the ledger.
    fn reviewed(&mut self, run: &Run, course: &mut Course) -> Result<Flow>;

    /// Why no further fix may land here, if that is so. Asked before a fixer starts.
    fn bar_to_fixing(&mut self, course: &Course) -> Option<String>;

    /// Makes `fixed` the change's head. It differs from the present head by `fix` alone.
    fn land(&mut self, run: &Run, course: &Course, fix: &Fix, fixed: &Snapshot) -> Result<Landing>;

    /// Triage or simplify has ended, and the ledger holds what it did.
    fn fixed(&mut self, run: &Run, course: &mut Course) -> Result<Flow>;

    /// Runs ci-repair, stamp or incident.
    fn run_step(&mut self, step: Step, run: &Run, course: &mut Course) -> Result<Flow>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Flow {
    Continue,
    /// No later step runs. The reason is in [`Course::unfinished`].
    Stop,
}

pub enum Landing {
    /// The change with the fix in it.
    Landed(Subject),
    /// Nothing was changed, for this reason, and no later fix can land either.
    Refused(String),
}

impl Course {
    pub fn new(subject: Subject, ledger: Ledger) -> Self {
        Self {
            subject,
            ledger,
            rounds: 1,
            landed: 0,
            unfinished: Vec::new(),
            handed_over: false,
            yardstick: Yardstick::default(),
            review_cost: ReviewCost::default(),
            in_circles: false,
            halted: false,
            reviewed_tree: None,
        }
    }

    pub fn tree(&self) -> &str {
        self.subject.change.head.tree().as_str()
    }

    /// What keeps the present tree from counting as reviewed.
    pub fn missing(&self) -> Vec<String> {
        [missing_from_review(&self.ledger, self.tree()), self.unfinished.clone()].concat()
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

pub fn drive(run: &Run, recipe: &Recipe, course: &mut Course, venue: &mut dyn Venue) -> Result<()> {
    course.subject.change.ensure_within_limit()?;
    run.dispatcher.declare(course.subject.standing);
    if course.ledger.effort.tree != course.tree() {
        (course.ledger.effort.tree, course.ledger.effort.rounds) = (course.tree().to_owned(), 0);
    }
    let mut driver = Driver { run, course, venue, round_changed_code: false };
    let mut rest = recipe.steps();
    while !rest.is_empty() {
        let is_fixing = |step: &&Step| matches!(step, Step::Triage | Step::Simplify);
        let (fixers, later) = rest.split_at(rest.iter().take_while(is_fixing).count());
        let (flow, later) = match (fixers, later) {
            ([], _) => (driver.steps(&later[..1])?, &later[1..]),
            (_, [Step::Swarm, later @ ..]) => (driver.rounds(fixers, &[Step::Swarm])?, later),
            _ => (driver.rounds(fixers, &[])?, later),
        };
        rest = if flow == Flow::Stop { &[] } else { later };
    }
    Ok(())
}

struct Driver<'a> {
    run: &'a Run,
    course: &'a mut Course,
    venue: &'a mut dyn Venue,
    round_changed_code: bool,
}

impl Driver<'_> {
    /// Runs some fixing steps. With a `review` after them, they repeat until a round changes nothing.
    fn rounds(&mut self, fixers: &[Step], review: &[Step]) -> Result<Flow> {
        loop {
            let cap = round_cap(self.run);
            if self.course.ledger.effort.rounds >= cap {
                let why = format!("the loop stopped at its cap of {cap} rounds");
                return self.hand_over(&why, review);
            }
            self.round_changed_code = false;
            if self.steps(fixers)? == Flow::Stop || self.steps(review)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
            if self.course.in_circles {
                return self
                    .hand_over("the loop stopped because its fixes were undoing each other", &[]);
            }
            if !self.round_changed_code || review.is_empty() || self.course.halted {
                return Ok(Flow::Continue);
            }
            if self.course.ledger.effort.rounds < round_cap(self.run) {
                self.course.rounds += 1;
            }
        }
    }

    /// Leaves what is still open to a person.
    fn hand_over(&mut self, why: &str, review: &[Step]) -> Result<Flow> {
        let left = triage::due(self.course);
        let findings = &mut self.course.ledger.findings;
        for finding in findings.iter_mut().filter(|finding| left.contains(&finding.id)) {
            finding.resolve(Status::Deferred, "shepherd", why);
        }
        if !left.is_empty() || self.course.in_circles {
            let deferred = findings.iter().filter(|finding| finding.status == Status::Deferred);
            let deferred = count(deferred.count(), "finding");
            self.course.handed_over = true;
            self.course.halt(format!("triage left {deferred} to a person: {why}"));
        }
        match self.venue.fixed(self.run, self.course)? {
            Flow::Continue => self.steps(review),
            Flow::Stop => Ok(Flow::Stop),
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Result<Flow> {
        for &step in steps {
            if self.run.cancel.is_cancelled() {
                self.course.unfinished.push(format!("{step} did not run: interrupted"));
                return Ok(Flow::Stop);
            }
            if self.step(step)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Continue)
    }

    fn step(&mut self, step: Step) -> Result<Flow> {
        let Self { run, course, venue, round_changed_code } = self;
        let landed = course.landed;
        match step {
            Step::Swarm => return self.review(),
            Step::Triage | Step::Simplify if course.halted => return Ok(Flow::Continue),
            Step::Triage => triage::run(run, course, *venue)?,
            Step::Simplify => simplify::run(run, course, *venue)?,
            Step::CiRepair | Step::Stamp | Step::Incident => {
                return venue.run_step(step, run, course);
            }
        }
        if course.landed > landed && !std::mem::replace(round_changed_code, true) {
            course.ledger.effort.rounds += 1;
        }
        venue.fixed(run, course)
    }

    fn review(&mut self) -> Result<Flow> {
        let Self { run, course, venue, .. } = self;
        if course.reviewed_tree.as_deref() == Some(course.tree()) {
            return Ok(Flow::Continue);
        }
        let earlier_calls = run.recorder.calls().len();
        swarm::review(run, &course.subject, &mut course.ledger)?;
        course.reviewed_tree = Some(course.tree().to_owned());
        course.review_cost = ReviewCost::after(run, run.recorder.calls().split_off(earlier_calls));
        venue.reviewed(run, course)
    }
}

impl ReviewCost {
    /// Goes by the dearest calls of the review that has just ended.
    fn after(run: &Run, mut calls: Vec<Call>) -> Self {
        if calls.is_empty() {
            let limits = run.budget.limits();
            return Self {
                usd: limits.usd.unwrap_or_default() / f64::from(SHARE_FOR_A_REVIEW),
                tokens: limits.tokens.unwrap_or_default() / u64::from(SHARE_FOR_A_REVIEW),
            };
        }
        let tokens = |call: &Call| {
            call.input_tokens.saturating_sub(call.cached_tokens).saturating_add(call.output_tokens)
        };
        calls.sort_by_key(|call| std::cmp::Reverse(tokens(call)));
        calls.truncate(CALLS_IN_A_FOLLOW_UP);
        Self {
            usd: calls.iter().filter_map(|call| call.usd).sum(),
            tokens: calls.iter().map(tokens).fold(0, u64::saturating_add),
        }
    }
}

/// Fewer rounds are allowed when every runner costs what the user's own model does. The report says so.
fn round_cap(run: &Run) -> u32 {
    let usable = |model: &str| run.dispatcher.context_window(model).is_ok();
    let is_dear = run.ladder.as_ref().is_some_and(|ladder| {
        ladder.rungs().iter().any(|rung| usable(rung))
            && ladder.nothing_cheaper(run.chosen_model.as_deref(), usable)
    });
    if !is_dear {
        return ROUND_CAP;
    }
    run.recorder.note(format!(
        "fixing stops after {ROUND_CAP_WITH_NOTHING_CHEAPER} rounds, because there is nothing cheaper than your chosen model to fix with"
    ));
    ROUND_CAP_WITH_NOTHING_CHEAPER
}
