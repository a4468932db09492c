//! Runs a recipe's steps in order. The same steps serve a working tree and a pull request: what
//! differs between them is behind [`Target`].

use shepherd_ledger::{Actor, Deferral, Status, What};
use shepherd_policy::{ROUND_CAP, ROUND_CAP_WITH_NOTHING_CHEAPER, Recipe, Step};
use shepherd_text::count;

use crate::base::{Call, Result};
use crate::fix::{simplify, triage};
use crate::run::Run;
use crate::state::{Flow, ReviewCost, RunState, Target};

/// A follow-up review reads one part: a router, two lenses and a verifier, with a tool step or two.
const CALLS_IN_A_FOLLOW_UP: usize = 6;
/// With no review in this run to go by, this share of the budget is kept for one.
const SHARE_FOR_A_REVIEW: u32 = 20;

pub(crate) fn drive(
    run: &Run,
    recipe: &Recipe,
    state: &mut RunState,
    target: &mut dyn Target,
) -> Result<()> {
    state.subject.change.ensure_within_limit()?;
    run.dispatcher.declare(state.subject.trust);
    if state.record.progress.tree != state.tree() {
        (state.record.progress.tree, state.record.progress.rounds) = (state.tree().to_owned(), 0);
    }
    let mut driver = Driver { run, state, target, round_changed_code: false };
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
    state: &'a mut RunState,
    target: &'a mut dyn Target,
    round_changed_code: bool,
}

impl Driver<'_> {
    /// Runs some fixing steps. With a `review` after them, they repeat until a round changes nothing.
    fn rounds(&mut self, fixers: &[Step], review: &[Step]) -> Result<Flow> {
        loop {
            let cap = round_cap(self.run);
            if self.state.record.progress.rounds >= cap {
                let why = format!("the loop stopped at its cap of {cap} rounds");
                return self.hand_over(&why, review);
            }
            self.round_changed_code = false;
            if self.steps(fixers)? == Flow::Stop || self.steps(review)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
            if self.state.in_circles {
                return self
                    .hand_over("the loop stopped because its fixes were undoing each other", &[]);
            }
            if !self.round_changed_code || review.is_empty() || self.state.halted {
                return Ok(Flow::Continue);
            }
            if self.state.record.progress.rounds < round_cap(self.run) {
                self.state.rounds += 1;
            }
        }
    }

    /// Leaves what is still open to a person.
    fn hand_over(&mut self, why: &str, review: &[Step]) -> Result<Flow> {
        let left = triage::due(self.state);
        for id in &left {
            self.state.record.note(id, What::Deferred(Deferral::Decision), Actor::Shepherd, why);
        }
        if !left.is_empty() || self.state.in_circles {
            let findings = self.state.record.findings();
            let deferred = findings.iter().filter(|finding| finding.status == Status::Deferred);
            let deferred = count(deferred.count(), "finding");
            self.state.handed_over = true;
            self.state.halt(format!("triage left {deferred} to a person: {why}"));
        }
        match self.target.fixed(self.run, self.state)? {
            Flow::Continue => self.steps(review),
            Flow::Stop => Ok(Flow::Stop),
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Result<Flow> {
        for &step in steps {
            if self.run.cancel.is_cancelled() {
                self.state.unfinished.push(format!("{step} did not run: interrupted"));
                return Ok(Flow::Stop);
            }
            if self.step(step)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Continue)
    }

    fn step(&mut self, step: Step) -> Result<Flow> {
        let Self { run, state, target, round_changed_code } = self;
        let landed = state.landed;
        match step {
            Step::Swarm => return self.review(),
            Step::Triage | Step::Simplify if state.halted => return Ok(Flow::Continue),
            Step::Triage => triage::run(run, state, *target)?,
            Step::Simplify => simplify::run(run, state, *target)?,
            Step::CiRepair | Step::Stamp | Step::Incident => {
                return target.run_step(step, run, state);
            }
        }
        if state.landed > landed && !std::mem::replace(round_changed_code, true) {
            state.record.progress.rounds += 1;
        }
        target.fixed(run, state)
    }

    fn review(&mut self) -> Result<Flow> {
        let Self { run, state, target, .. } = self;
        if state.reviewed_tree.as_deref() == Some(state.tree()) {
            return Ok(Flow::Continue);
        }
        let earlier_calls = run.recorder.calls().len();
        state.review(run)?;
        state.reviewed_tree = Some(state.tree().to_owned());
        state.review_cost = review_cost(run, run.recorder.calls().split_off(earlier_calls));
        target.reviewed(run, state)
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

/// Goes by the dearest calls of the review that has just ended.
fn review_cost(run: &Run, mut calls: Vec<Call>) -> ReviewCost {
    if calls.is_empty() {
        let limits = run.budget.limits();
        return ReviewCost {
            usd: limits.usd.unwrap_or_default() / f64::from(SHARE_FOR_A_REVIEW),
            tokens: limits.tokens.unwrap_or_default() / u64::from(SHARE_FOR_A_REVIEW),
        };
    }
    let tokens = |call: &Call| {
        call.input_tokens.saturating_sub(call.cached_tokens).saturating_add(call.output_tokens)
    };
    calls.sort_by_key(|call| std::cmp::Reverse(tokens(call)));
    calls.truncate(CALLS_IN_A_FOLLOW_UP);
    ReviewCost {
        usd: calls.iter().filter_map(|call| call.usd).sum(),
        tokens: calls.iter().map(tokens).fold(0, u64::saturating_add),
    }
}
