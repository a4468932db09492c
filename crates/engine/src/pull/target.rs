//! One pass of a recipe over one pull request. Its methods are spread over the sibling modules.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use shepherd_code::sources::Sources;
use shepherd_forge::{Forge, PullState, Snapshot};
use shepherd_ledger::{Fix, Ledger, Status};
use shepherd_policy::{Recipe, Step};
use shepherd_repo::ObjectId;

use super::feedback::{Feedback, Heard, Wanted};
use super::history::History;
use super::state::{Loaded, State};
use super::{Setup, restoring, subject};
use crate::base::Result;
use crate::ci::Diagnosis;
use crate::fix::apply_held;
use crate::local::Store;
use crate::review::{self, undone};
use crate::run::{Run, Subject};
use crate::state::{Flow, Landing, RunState, Target};

/// A snapshot this old is read again before anything is decided on it.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(10);
const MAX_IGNORED_SHOWN: usize = 3;

pub(super) struct PullRequest<'a> {
    pub(super) run: &'a Run,
    pub(super) recipe: &'a Recipe,
    pub(super) setup: &'a Setup<'a>,
    /// The tip of the base branch.
    pub(super) base: ObjectId,

    pub(super) snapshot: Snapshot,
    /// When it was read, and how many model calls had been made by then.
    read_at: (Instant, usize),
    /// We have written to the forge since it was read.
    pub(super) wrote: bool,

    /// Its head is the last that we know the forge to have. Its ledger is in the [`RunState`].
    pub(super) state: State,
    /// The head is not the one that the stored state was about.
    pub(super) is_new_head: bool,
    /// Notes that belong in the summary even if the run did no work.
    pub(super) remarks: Vec<String>,
    /// Where this pass's part of the run's record begins, and how much of it is stored.
    pub(super) first_note: usize,
    pub(super) first_call: usize,
    pub(super) calls_saved: usize,

    pub(super) history: History,
    /// Rounds of fixing that earlier runs made since a person last pushed.
    pub(super) rounds_before: u32,
    /// How things stood before the first fix that the forge does not have.
    pub(super) unpushed: Option<Checkpoint>,
    /// Under `local`, the change's files that are not on disk as they are on the head.
    pub(super) edited_files: Vec<String>,
    /// Why fixing ended, if only a person can take it up again.
    pub(super) barred: Option<String>,
    /// Someone pushed before we could.
    pub(super) overtaken: bool,

    /// This pass takes no part of its review from the stored stored.
    pub(super) reads_whole_head: bool,
    /// The findings that the stored state calls dismissed, or that a person has dismissed since.
    pub(super) dismissed_outside: BTreeSet<String>,
    pub(super) stamp_failure: Option<String>,

    /// What ci-repair made of each red check in this pass.
    pub(super) diagnoses: Vec<Diagnosis>,
    /// Red checks that are being started again, and so count as unfinished.
    pub(super) rerunning: BTreeSet<String>,
    /// The review of a repair found something, and triage had already run.
    pub(super) left_for_triage: bool,
}

pub(super) struct Checkpoint {
    pub(super) subject: Subject,
    pub(super) ledger: Ledger,
    pub(super) landed: usize,
    pub(super) history: History,
}

impl State {
    /// Drops what held only for the earlier head, and reopens what the new one may have undone.
    fn move_to_head(
        &mut self,
        snapshot: &Snapshot,
        history: &History,
        sources: &Sources,
    ) -> Result<()> {
        self.head.clone_from(&snapshot.pull.head);
        self.waiting.clear();
        self.ignored.clear();
        if !history.head_is_ours() {
            self.repairs.start_afresh();
        }
        restoring::restore_reverted(&snapshot.threads, &mut self.ledger, sources)?;
        Ok(undone::reopen(&mut self.ledger, sources)?)
    }

    fn start_afresh(&mut self) {
        self.verdict = None;
        self.ledger.start_afresh();
        self.repairs.start_afresh();
    }
}

impl<'a> PullRequest<'a> {
    pub(super) fn open(
        run: &'a Run,
        recipe: &'a Recipe,
        setup: &'a Setup<'a>,
        mut snapshot: Snapshot,
        first_note: usize,
    ) -> Result<(Self, RunState)> {
        let (subject, base) = subject::fetch(run, setup, &mut snapshot)?;
        let history = History::read(&run.repository, &subject.change)?;
        let (mut stored, dropped) = match State::load(&snapshot.comments)? {
            Loaded::Intact(stored) => (*stored, None),
            Loaded::Nothing => (State::default(), None),
            Loaded::Dropped(reason) => (State::default(), Some(reason)),
        };
        let is_new_head = stored.head != snapshot.pull.head;
        let sources = Sources::new(subject.change.clone(), run.masker.clone());
        if is_new_head {
            stored.move_to_head(&snapshot, &history, &sources)?;
        }
        if setup.fresh {
            stored.start_afresh();
        }
        let mut ledger = std::mem::take(&mut stored.ledger);
        if !history.head_is_ours() {
            ledger.effort.rounds = 0;
        }
        let dismissed = ledger.findings.iter().filter(|it| it.status == Status::Dismissed);
        let calls = run.recorder.calls().len();
        let mut pull = Self {
            run,
            recipe,
            setup,
            base,
            snapshot,
            read_at: (Instant::now(), calls),
            wrote: false,
            state: stored,
            is_new_head,
            remarks: Vec::new(),
            first_note,
            first_call: calls,
            calls_saved: calls,
            rounds_before: history.rounds(),
            history,
            unpushed: None,
            edited_files: Vec::new(),
            barred: None,
            overtaken: false,
            reads_whole_head: false,
            dismissed_outside: dismissed.map(|finding| finding.id.clone()).collect(),
            stamp_failure: None,
            diagnoses: Vec::new(),
            rerunning: BTreeSet::new(),
            left_for_triage: false,
        };
        if let Some(reason) = dropped {
            pull.remark(format!(
                "the stored state {reason}, so it was dropped and the review starts afresh"
            ));
        }
        let terms = review::terms(run, &subject.change)?;
        if setup.fresh || ledger.review.as_ref().is_none_or(|review| review.terms != terms) {
            pull.distrust_stored_review(&mut ledger);
        }
        restoring::restore(&pull.snapshot.threads, &mut ledger, &sources)?;
        pull.check_working_tree(&subject.change)?;
        let state = RunState::new(subject, ledger);
        pull.withdraw_approvals(&state)?;
        Ok((pull, state))
    }

    /// The next review reads everything, and asks again about what was refuted.
    pub(super) fn distrust_stored_review(&mut self, ledger: &mut Ledger) {
        ledger.forget_coverage();
        ledger.findings.retain(|finding| finding.status != Status::Refuted);
        self.reads_whole_head = true;
    }

    pub(super) fn refresh(&mut self) -> Result<()> {
        self.snapshot = self.setup.forge.snapshot(self.snapshot.pull.number)?;
        (self.read_at, self.wrote) = ((Instant::now(), self.run.recorder.calls().len()), false);
        Ok(())
    }

    fn is_stale(&self) -> bool {
        let (time, calls) = self.read_at;
        self.wrote || time.elapsed() > SNAPSHOT_LIFE || self.run.recorder.calls().len() > calls
    }

    pub(super) fn refresh_if_stale(&mut self) -> Result<()> {
        if self.is_stale() { self.refresh() } else { Ok(()) }
    }

    /// Reads again all that the outcome rests on, however recently it was read.
    pub(super) fn confirm(&mut self) -> Result<()> {
        if self.is_stale() {
            return self.refresh();
        }
        self.snapshot = self.setup.forge.confirm(&self.snapshot)?;
        Ok(())
    }

    /// The forge, for a write.
    pub(super) fn writing(&mut self) -> &'a Forge {
        self.wrote = true;
        self.setup.forge
    }

    pub(super) fn may_post(&self) -> bool {
        self.setup.read_only.is_none() && self.snapshot.pull.state == PullState::Open
    }

    pub(super) fn head_moved(&self) -> bool {
        self.snapshot.pull.head != self.state.head
    }

    /// The change and its ledger without the fixes that the forge does not have.
    pub(super) fn on_head<'b>(&'b self, state: &'b RunState) -> (&'b Subject, &'b Ledger) {
        let before = self.unpushed.as_ref();
        before.map_or((&state.subject, &state.ledger), |it| (&it.subject, &it.ledger))
    }

    pub(super) fn remark(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.run.recorder.note(&text);
        if !self.remarks.contains(&text) {
            self.remarks.push(text);
        }
    }

    /// Takes in what was said on the pull request, and posts what the review found.
    pub(super) fn post_findings(&mut self, state: &mut RunState) -> Result<Heard> {
        self.refresh_if_stale()?;
        if !self.history.head_is_ours() {
            undone::leave_to_a_person(&mut state.ledger, &state.subject.change.head)?;
        }
        let feedback = Feedback {
            run: self.run,
            snapshot: &self.snapshot,
            sources: Sources::new(state.subject.change.clone(), self.run.masker.clone()),
            access: &|login| self.setup.forge.access(login),
            triages: self.recipe.steps().contains(&Step::Triage),
        };
        let known_commands = self.state.commands.len();
        let heard = feedback.hear(&mut state.ledger, &mut self.state.commands)?;
        self.dismissed_outside.extend(heard.dismissed.iter().cloned());
        heard.remarks.iter().for_each(|remark| self.run.recorder.note(remark));
        if self.state.commands.len() > known_commands {
            self.state.ignored =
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
        if let Some(reason) = self.bar(state) {
            self.remark(format!("the patch for {id} was not applied: {reason}"));
            return Ok(Flow::Continue);
        }
        self.state.commands.insert(command, true);
        match apply_held(self.run, state, self, &id, &by) {
            Err(crate::base::Error::Refused { problem, .. }) => {
                self.remark(format!("the patch for {id} was not applied: {problem}"));
                Ok(Flow::Continue)
            }
            applied => applied.and_then(|_| self.fixed(self.run, state)),
        }
    }
}

impl Target for PullRequest<'_> {
    fn reviewed(&mut self, run: &Run, state: &mut RunState) -> Result<Flow> {
        // It was a review of the working tree, whose receipt is for `shepherd local status`.
        if self.unpushed.is_some() {
            Store::open(&run.folders, &run.repository)?.save(&state.ledger)?;
            return Ok(Flow::Continue);
        }
        let heard = self.post_findings(state)?;
        if self.snapshot.pull.state != PullState::Open {
            return Ok(Flow::Stop);
        }
        if self.head_moved() {
            self.overtaken = true;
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
        self.barred = self.bar(state);
        self.barred.clone()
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
            None => self.land_here(state, fix, fixed),
        }
    }

    fn fixed(&mut self, _: &Run, state: &mut RunState) -> Result<Flow> {
        let flow = self.push(state)?;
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
