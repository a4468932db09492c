//! One pass of a recipe over one pull request. Each step that needs several of its parts is in a
//! sibling module.

use shepherd_forge::{PullSnapshot, PullState};
use shepherd_ledger::{Fix, Ledger, missing_from_review};
use shepherd_policy::{Recipe, Step};
use shepherd_repo::ObjectId;

use super::conversation::Reply;
use super::feedback::{Feedback, Heard, Wanted};
use super::history::History;
use super::pushing::PushState;
use super::repairing::CiState;
use super::session::Session;
use super::stamping::StampState;
use super::stored::Stored;
use super::{Setup, replies, subject};
use crate::base::Result;
use crate::fix::apply_held;
use crate::fix::triage;
use crate::local::Store;
use crate::review;
use crate::run::Run;
use crate::state::{Flow, Landing, RunState, Target};

const MAX_IGNORED_SHOWN: usize = 3;

pub(super) struct PullRequest<'a> {
    pub(super) run: &'a Run,
    pub(super) recipe: &'a Recipe,
    /// The tip of the base branch.
    pub(super) base: ObjectId,
    /// The branch that the change was measured from.
    pub(super) base_branch: String,
    pub(super) session: Session<'a>,
    pub(super) stored: Stored<'a>,
    pub(super) pushes: PushState<'a>,
    pub(super) stamp: StampState,
    pub(super) ci: CiState,
    /// Replies to commands, which are yet to be posted.
    pub(super) owed: Vec<Reply>,
    has_read_issues: bool,
}

impl<'a> PullRequest<'a> {
    /// `earlier` is what this run had found before it started over.
    pub(super) fn open(
        run: &'a Run,
        recipe: &'a Recipe,
        setup: &'a Setup<'a>,
        mut snapshot: PullSnapshot,
        first_note: usize,
        earlier: Ledger,
    ) -> Result<(Self, RunState)> {
        let (mut subject, base) = subject::fetch(run, setup, &mut snapshot)?;
        let (history, sources) =
            (History::read(&run.repository, &subject.change)?, subject.sources(run));
        let base_branch = snapshot.pull.base_branch.clone();
        let session = Session::new(run, setup, snapshot);
        let (stored, record) =
            Stored::load(run, &session, &history, &sources, first_note, earlier)?;
        let inputs = review::inputs(run, &subject.change)?;
        let stamp = StampState::new(&record, &inputs);
        let tree = subject.change.head.tree().as_str();
        let is_reviewed = missing_from_review(&record, tree).is_empty()
            && record.review.as_ref().is_some_and(|it| it.inputs == inputs);
        let is_judged =
            stored.state.verdict.as_ref().is_some_and(|it| it.head == stored.state.head);
        // Nothing of a dry run is posted, so the user's own word can count in it.
        if setup.read_only.is_some() {
            subject.dismissals =
                Store::open(&run.folders, &run.repository)?.dismissals(&sources)?.into();
        }
        let mut pushes = PushState::new(run, recipe, history);
        pushes.check_working_tree(&session, &subject.change)?;

        let mut pull = Self {
            run,
            recipe,
            base,
            base_branch,
            session,
            stored,
            pushes,
            stamp,
            ci: CiState::default(),
            owed: Vec::new(),
            has_read_issues: false,
        };
        let mut state = RunState::new(subject, record);
        // A dismissal that is heard now saves a verifier, or gets the one that it needs.
        pull.listen(&mut state, true)?;
        pull.withdraw_approvals(&state)?;
        let takes = |step| recipe.steps().contains(&step);
        if !is_reviewed
            || takes(Step::Stamp) && !is_judged
            || takes(Step::Triage) && !triage::due(&state).is_empty()
        {
            pull.read_issues(&mut state)?;
        }
        Ok((pull, state))
    }

    /// The issues that it closes cost a call, so they are read only when a model will see them.
    pub(super) fn read_issues(&mut self, state: &mut RunState) -> Result<()> {
        if !std::mem::replace(&mut self.has_read_issues, true) {
            let (forge, pull) = (self.session.setup.forge, &self.session.snapshot.pull);
            state.subject.issues = subject::closed_issues(self.run, forge, pull)?;
        }
        Ok(())
    }

    /// Another base counts too: it makes the same head another change.
    pub(super) fn head_moved(&self) -> bool {
        let now = &self.session.snapshot.pull;
        now.head != self.stored.state.head || now.base_branch != self.base_branch
    }

    /// Takes in what other runs have stored or posted since this one last looked.
    pub(super) fn catch_up(&mut self, state: &mut RunState) -> Result<()> {
        let mut records = vec![(&state.subject, &mut state.record)];
        records.extend(self.pushes.unpushed.as_mut().map(|it| (&it.subject, &mut it.record)));
        let sources = state.subject.sources(self.run);
        if let Some(news) = self.stored.read_news(&self.session, &sources)? {
            for (subject, record) in records {
                self.stored.take_in(&news, record);
                record.relocate(&subject.sources(self.run))?;
            }
        }
        Ok(())
    }

    /// Takes in what was said on the pull request.
    fn listen(&mut self, state: &mut RunState, is_early: bool) -> Result<Heard> {
        let feedback = Feedback {
            run: self.run,
            snapshot: &self.session.snapshot,
            history: &self.pushes.history,
            sources: state.subject.sources(self.run),
            access: &|login| self.session.setup.forge.access(login),
            triages: self.recipe.steps().contains(&Step::Triage),
            is_early,
            scopes_on_show: &self.stored.scopes_on_show,
            unverified: self.stored.unverified.as_ref(),
            is_state_lost: self.stored.is_state_lost,
        };
        let known_commands = self.stored.state.commands.len();
        let mut heard = feedback.hear(&mut state.record, &mut self.stored.state)?;
        self.owed.append(&mut heard.replies);
        if self.stored.state.commands.len() > known_commands {
            self.stored.state.ignored =
                heard.remarks.iter().rev().take(MAX_IGNORED_SHOWN).cloned().collect();
        }
        Ok(heard)
    }

    /// Takes in what was said during the review, and posts what that found.
    pub(super) fn post_findings(&mut self, state: &mut RunState) -> Result<Heard> {
        self.session.refresh_if_stale()?;
        self.catch_up(state)?;
        let mut heard = self.listen(state, false)?;
        if self.converse(state)? {
            self.catch_up(state)?;
            heard = self.listen(state, false)?;
        }
        self.introduce(state)?;
        self.pushes.leave_undone_fixes_to_a_person(state)?;
        if self.recipe.steps().len() > 1 {
            self.save_progress(state)?;
        }
        self.post_review(state)?;
        self.answer_threads(state)?;
        Ok(heard)
    }

    fn apply(&mut self, state: &mut RunState, wanted: Wanted) -> Result<Flow> {
        let Wanted { fix: id, by, command, asked_in } = wanted;
        if let Some(reason) = self.pushes.bar(&self.session, state) {
            self.stored.notice(format!("the patch for {id} was not applied: {reason}"));
            return Ok(Flow::Continue);
        }
        self.stored.state.commands.insert(command, true);
        match apply_held(self.run, state, self, &id, &by) {
            Err(crate::base::Error::Refused { problem, .. }) => {
                self.run.recorder.note(format!("the patch for {id} was not applied: {problem}"));
                self.owed.push(Reply { to: asked_in, text: replies::no_effect(&problem) });
                self.converse(state)?;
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
            Store::open(&run.folders, &run.repository)?
                .save(&state.record, state.subject.change.head_commit.as_ref())?;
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
        state.review(run)?;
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
        if !state.subject.fixes_landed.is_empty() {
            self.read_issues(state)?;
        }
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
