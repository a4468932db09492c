//! One pass of a recipe over one pull request. Its methods are spread over the sibling modules.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use shepherd_forge::{Forge, PullState, Snapshot};
use shepherd_policy::{Recipe, Step};
use shepherd_repo::ObjectId;

use super::hearing::{Heard, Hearing, Wanted};
use super::history::History;
use super::state::{Loaded, State};
use super::{Setup, restoring, subject};
use crate::ci_repair::Diagnosis;
use crate::course::{Course, Flow, Landing, Venue};
use crate::fixing::apply_held;
use crate::local::Store;
use crate::sources::Sources;
use crate::{Fix, Ledger, Result, Run, Status, Subject, swarm, undone};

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

    /// Its head is the last that we know the forge to have. Its ledger is in the [`Course`].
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

    /// This pass takes no part of its review from the stored state.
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
    ) -> Result<(Self, Course)> {
        let (subject, base) = subject::fetch(run, setup, &mut snapshot)?;
        let history = History::read(&run.repository, &subject.change)?;
        let (mut state, dropped) = match State::load(&snapshot.comments)? {
            Loaded::Intact(state) => (*state, None),
            Loaded::Nothing => (State::default(), None),
            Loaded::Dropped(reason) => (State::default(), Some(reason)),
        };
        let is_new_head = state.head != snapshot.pull.head;
        let sources = Sources::new(subject.change.clone(), run.masker.clone());
        if is_new_head {
            state.move_to_head(&snapshot, &history, &sources)?;
        }
        if setup.fresh {
            state.start_afresh();
        }
        let mut ledger = std::mem::take(&mut state.ledger);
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
            state,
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
        let terms = swarm::terms(run, &subject.change)?;
        if setup.fresh || ledger.review.as_ref().is_none_or(|review| review.terms != terms) {
            pull.distrust_stored_review(&mut ledger);
        }
        restoring::restore(&pull.snapshot.threads, &mut ledger, &sources)?;
        pull.check_working_tree(&subject.change)?;
        let course = Course::new(subject, ledger);
        pull.withdraw_approvals(&course)?;
        Ok((pull, course))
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
    pub(super) fn on_head<'b>(&'b self, course: &'b Course) -> (&'b Subject, &'b Ledger) {
        let before = self.unpushed.as_ref();
        before.map_or((&course.subject, &course.ledger), |it| (&it.subject, &it.ledger))
    }

    pub(super) fn remark(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.run.recorder.note(&text);
        if !self.remarks.contains(&text) {
            self.remarks.push(text);
        }
    }

    /// Takes in what was said on the pull request, and posts what the review found.
    pub(super) fn post_findings(&mut self, course: &mut Course) -> Result<Heard> {
        self.refresh_if_stale()?;
        if !self.history.head_is_ours() {
            undone::leave_to_a_person(&mut course.ledger, &course.subject.change.head)?;
        }
        let hearing = Hearing {
            run: self.run,
            snapshot: &self.snapshot,
            sources: Sources::new(course.subject.change.clone(), self.run.masker.clone()),
            access: &|login| self.setup.forge.access(login),
            triages: self.recipe.steps().contains(&Step::Triage),
        };
        let known_commands = self.state.commands.len();
        let heard = hearing.hear(&mut course.ledger, &mut self.state.commands)?;
        self.dismissed_outside.extend(heard.dismissed.iter().cloned());
        heard.remarks.iter().for_each(|remark| self.run.recorder.note(remark));
        if self.state.commands.len() > known_commands {
            self.state.ignored =
                heard.remarks.iter().rev().take(MAX_IGNORED_SHOWN).cloned().collect();
        }
        if self.recipe.steps().len() > 1 {
            self.save_progress(course)?;
        }
        self.post_review(course)?;
        self.answer_threads(course)?;
        Ok(heard)
    }

    fn apply(&mut self, course: &mut Course, wanted: Wanted) -> Result<Flow> {
        let Wanted { fix: id, by, command } = wanted;
        if let Some(reason) = self.bar(course) {
            self.remark(format!("the patch for {id} was not applied: {reason}"));
            return Ok(Flow::Continue);
        }
        self.state.commands.insert(command, true);
        match apply_held(self.run, course, self, &id, &by) {
            Err(crate::Error::Refused { problem, .. }) => {
                self.remark(format!("the patch for {id} was not applied: {problem}"));
                Ok(Flow::Continue)
            }
            applied => applied.and_then(|_| self.fixed(self.run, course)),
        }
    }
}

impl Venue for PullRequest<'_> {
    fn reviewed(&mut self, run: &Run, course: &mut Course) -> Result<Flow> {
        // It was a review of the working tree, whose receipt is for `shepherd local status`.
        if self.unpushed.is_some() {
            Store::open(&run.folders.state, &run.repository)?.save(&course.ledger)?;
            return Ok(Flow::Continue);
        }
        let heard = self.post_findings(course)?;
        if self.snapshot.pull.state != PullState::Open {
            return Ok(Flow::Stop);
        }
        if self.head_moved() {
            self.overtaken = true;
            return Ok(Flow::Stop);
        }
        let landed = course.landed;
        for wanted in heard.to_apply {
            if self.apply(course, wanted)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        if course.landed == landed {
            return Ok(Flow::Continue);
        }
        swarm::review(run, &course.subject, &mut course.ledger)?;
        self.reviewed(run, course)
    }

    fn bar_to_fixing(&mut self, course: &Course) -> Option<String> {
        self.barred = self.bar(course);
        self.barred.clone()
    }

    fn land(
        &mut self,
        _: &Run,
        course: &Course,
        fix: &Fix,
        fixed: &shepherd_repo::Snapshot,
    ) -> Result<Landing> {
        match self.bar_to_fixing(course) {
            Some(reason) => Ok(Landing::Refused(reason)),
            None => self.land_here(course, fix, fixed),
        }
    }

    fn fixed(&mut self, _: &Run, course: &mut Course) -> Result<Flow> {
        let flow = self.push(course)?;
        // Stored first: our push may already have started the next run.
        self.save_progress(course)?;
        self.withdraw_approvals(course)?;
        self.answer_threads(course)?;
        Ok(flow)
    }

    fn run_step(&mut self, step: Step, _: &Run, course: &mut Course) -> Result<Flow> {
        match step {
            Step::Stamp => self.stamp(course)?,
            Step::CiRepair => return self.repair_ci(course),
            _ => course
                .unfinished
                .push(format!("{step} did not run: a pull request is not its subject")),
        }
        Ok(Flow::Continue)
    }
}
