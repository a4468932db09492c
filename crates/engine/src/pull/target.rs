//! One pass of a recipe over one pull request. Each step that needs several of its parts is in a
//! sibling module.

use shepherd_code::sources::Sources;
use shepherd_forge::{PullSnapshot, PullState};
use shepherd_ledger::Fix;
use shepherd_policy::{Recipe, Step};
use shepherd_repo::ObjectId;

use super::feedback::{Feedback, Heard, Wanted};
use super::history::History;
use super::pushing::PushState;
use super::repairing::CiState;
use super::session::Session;
use super::stamping::StampState;
use super::stored::Stored;
use super::{Setup, restoring, subject};
use crate::base::Result;
use crate::fix::apply_held;
use crate::local::Store;
use crate::review::{self, undone};
use crate::run::Run;
use crate::state::{Flow, Landing, RunState, Target};

const MAX_IGNORED_SHOWN: usize = 3;

pub(super) struct PullRequest<'a> {
    pub(super) run: &'a Run,
    pub(super) recipe: &'a Recipe,
    /// The tip of the base branch.
    pub(super) base: ObjectId,
    pub(super) session: Session<'a>,
    pub(super) stored: Stored<'a>,
    pub(super) pushes: PushState<'a>,
    pub(super) stamp: StampState,
    pub(super) ci: CiState,
}

impl<'a> PullRequest<'a> {
    pub(super) fn open(
        run: &'a Run,
        recipe: &'a Recipe,
        setup: &'a Setup<'a>,
        mut snapshot: PullSnapshot,
        first_note: usize,
    ) -> Result<(Self, RunState)> {
        let (subject, base) = subject::fetch(run, setup, &mut snapshot)?;
        let history = History::read(&run.repository, &subject.change)?;
        let sources = Sources::new(subject.change.clone(), run.masker.clone());
        let session = Session::new(run, setup, snapshot);
        let (stored, mut ledger) = Stored::load(run, &session, &history, &sources, first_note)?;
        let mut stamp = StampState::new(&ledger);
        let terms = review::terms(run, &subject.change)?;
        if setup.fresh || ledger.review.as_ref().is_none_or(|review| review.terms != terms) {
            stamp.distrust_stored_review(&mut ledger);
        }
        restoring::restore(&session.snapshot.threads, &mut ledger, &sources)?;
        let mut pushes = PushState::new(run, recipe, history);
        pushes.check_working_tree(&session, &subject.change)?;

        let mut pull =
            Self { run, recipe, base, session, stored, pushes, stamp, ci: CiState::default() };
        let state = RunState::new(subject, ledger);
        pull.withdraw_approvals(&state)?;
        Ok((pull, state))
    }

    pub(super) fn head_moved(&self) -> bool {
        self.session.snapshot.pull.head != self.stored.state.head
    }

    /// Takes in what was said on the pull request, and posts what the review found.
    pub(super) fn post_findings(&mut self, state: &mut RunState) -> Result<Heard> {
        self.session.refresh_if_stale()?;
        if !self.pushes.history.head_is_ours() {
            undone::leave_to_a_person(&mut state.ledger, &state.subject.change.head)?;
        }
        let feedback = Feedback {
            run: self.run,
            snapshot: &self.session.snapshot,
            sources: Sources::new(state.subject.change.clone(), self.run.masker.clone()),
            access: &|login| self.session.setup.forge.access(login),
            triages: self.recipe.steps().contains(&Step::Triage),
        };
        let known_commands = self.stored.state.commands.len();
        let heard = feedback.hear(&mut state.ledger, &mut self.stored.state.commands)?;
        self.stamp.dismissed_outside.extend(heard.dismissed.iter().cloned());
        heard.remarks.iter().for_each(|remark| self.run.recorder.note(remark));
        if self.stored.state.commands.len() > known_commands {
            self.stored.state.ignored =
                heard.remarks.iter().rev().take(MAX_IGNORED_SHOWN).cloned().collect();
        }
        if self.recipe.steps().len() > 1 {
            self.save_progress(state)?;
        }
        self.post_review(state)?;
        self.answer_threads(state)?;
        Ok(heard)
    }

    fn apply(&mut self, state: &mut RunState, wanted: Wanted) -> Result<Flow> {
        let Wanted { fix: id, by, command } = wanted;
        if let Some(reason) = self.pushes.bar(&self.session, state) {
            self.stored.remark(format!("the patch for {id} was not applied: {reason}"));
            return Ok(Flow::Continue);
        }
        self.stored.state.commands.insert(command, true);
        match apply_held(self.run, state, self, &id, &by) {
            Err(crate::base::Error::Refused { problem, .. }) => {
                self.stored.remark(format!("the patch for {id} was not applied: {problem}"));
                Ok(Flow::Continue)
            }
            applied => applied.and_then(|_| self.fixed(self.run, state)),
        }
    }
}

impl Target for PullRequest<'_> {
    fn reviewed(&mut self, run: &Run, state: &mut RunState) -> Result<Flow> {
        // It was a review of the working tree, whose receipt is for `shepherd local status`.
        if self.pushes.unpushed.is_some() {
            Store::open(&run.folders, &run.repository)?.save(&state.ledger)?;
            return Ok(Flow::Continue);
        }
        let heard = self.post_findings(state)?;
        if self.session.snapshot.pull.state != PullState::Open {
            return Ok(Flow::Stop);
        }
        if self.head_moved() {
            self.pushes.overtaken = true;
            return Ok(Flow::Stop);
        }
        let landed = state.landed;
        for wanted in heard.to_apply {
            if self.apply(state, wanted)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        if state.landed == landed {
            return Ok(Flow::Continue);
        }
        review::review(run, &state.subject, &mut state.ledger)?;
        self.reviewed(run, state)
    }

    fn bar_to_fixing(&mut self, state: &RunState) -> Option<String> {
        self.pushes.barred = self.pushes.bar(&self.session, state);
        self.pushes.barred.clone()
    }

    fn land(
        &mut self,
        _: &Run,
        state: &RunState,
        fix: &Fix,
        fixed: &shepherd_repo::Snapshot,
    ) -> Result<Landing> {
        match self.bar_to_fixing(state) {
            Some(reason) => Ok(Landing::Refused(reason)),
            None => self.pushes.land_here(state, fix, fixed),
        }
    }

    fn fixed(&mut self, _: &Run, state: &mut RunState) -> Result<Flow> {
        let flow = self.pushes.push(&mut self.session, &mut self.stored, state)?;
        // Stored first: our push may already have started the next run.
        self.save_progress(state)?;
        self.withdraw_approvals(state)?;
        self.answer_threads(state)?;
        Ok(flow)
    }

    fn run_step(&mut self, step: Step, _: &Run, state: &mut RunState) -> Result<Flow> {
        match step {
            Step::Stamp => self.stamp(state)?,
            Step::CiRepair => return self.repair_ci(state),
            _ => state
                .unfinished
                .push(format!("{step} did not run: a pull request is not its subject")),
        }
        Ok(Flow::Continue)
    }
}
