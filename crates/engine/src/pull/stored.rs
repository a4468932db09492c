//! The state that we store on the pull request, and what this pass has to add to it.

use shepherd_code::sources::Sources;
use shepherd_forge::PullSnapshot;
use shepherd_ledger::Ledger;
use shepherd_policy::Scope;

use super::history::History;
use super::restoring;
use super::session::Session;
use super::state::{Loaded, State};
use crate::approve::Verdict;
use crate::base::Result;
use crate::review::{self, undone};
use crate::run::Run;
use crate::state::RunState;

/// A note with these words is advice to whoever ran shepherd, and not to the pull request's readers.
const FOR_THE_USER_ALONE: &str = "in your config";

pub(super) struct Stored<'a> {
    run: &'a Run,
    /// Its head is the last that we know the forge to have. Its ledger is in the [`RunState`].
    pub(super) state: State,
    /// The head is not the one that the loaded state was about.
    is_new_head: bool,
    /// Notes that belong in the summary even if the run did no work.
    remarks: Vec<String>,
    /// Where this pass's notes and model calls begin in the run's record.
    first_note: usize,
    first_call: usize,
    /// How many of the run's model calls had been made when progress was last saved.
    calls_saved: usize,
}

impl<'a> Stored<'a> {
    /// Reads the state from our comments, and brings it up to the present head.
    pub(super) fn load(
        run: &'a Run,
        session: &Session,
        history: &History,
        sources: &Sources,
        first_note: usize,
    ) -> Result<(Self, Ledger)> {
        let snapshot = &session.snapshot;
        let (mut state, dropped) = match State::load(&snapshot.comments)? {
            Loaded::Intact(state) => (*state, None),
            Loaded::Nothing => (State::default(), None),
            Loaded::Dropped(reason) => (State::default(), Some(reason)),
        };
        let is_new_head = state.head != snapshot.pull.head;
        if is_new_head {
            state.move_to_head(snapshot, history, sources)?;
        }
        if session.setup.fresh {
            state.start_afresh();
        }
        let mut ledger = std::mem::take(&mut state.ledger);
        if !history.head_is_ours() {
            ledger.effort.rounds = 0;
        }
        let calls = run.recorder.calls().len();
        let mut stored = Self {
            run,
            state,
            is_new_head,
            remarks: Vec::new(),
            first_note,
            first_call: calls,
            calls_saved: calls,
        };
        if let Some(reason) = dropped {
            stored.remark(format!(
                "the stored state {reason}, so it was dropped and the review starts afresh"
            ));
        }
        Ok((stored, ledger))
    }

    /// Follows our own push.
    pub(super) fn pushed(&mut self, head: String) {
        self.is_new_head = true;
        self.state.head = head;
        self.state.waiting.clear();
    }

    /// Counts the model calls so far as saved, and says whether any of them was not yet.
    pub(super) fn mark_calls_saved(&mut self) -> bool {
        let calls = self.run.recorder.calls().len();
        std::mem::replace(&mut self.calls_saved, calls) != calls
    }

    pub(super) fn remark(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.run.recorder.note(&text);
        if !self.remarks.contains(&text) {
            self.remarks.push(text);
        }
    }

    /// Stamp's verdict, if it is about this head under the present policy.
    pub(super) fn verdict(&self, state: &RunState) -> Result<Option<&Verdict>> {
        let terms = review::terms(self.run, &state.subject.change)?;
        Ok(self.state.verdict.as_ref().filter(|it| it.head == self.state.head && it.terms == terms))
    }

    /// `ledger` must be fit for the public.
    pub(super) fn state_to_store(&self, ledger: Ledger) -> State {
        let team = &self.run.team;
        let personal = || team.lenses.iter().filter(|lens| lens.scope == Scope::Personal);
        let mut calls = self.run.recorder.calls().split_off(self.first_call);
        let did_work = !calls.is_empty() || self.is_new_head;
        calls.retain(|call| personal().all(|lens| lens.name != call.role));

        let mut stored = State { ledger, ..self.state.clone() };
        stored.spending.add(&calls);
        let mut notes = self.remarks.clone();
        if did_work {
            stored.notes.clear();
            notes = self.run.recorder.notes().split_off(self.first_note);
            notes.retain(|note| personal().all(|lens| !note.contains(&lens.name)));
            notes.retain(|note| !note.contains(FOR_THE_USER_ALONE));
        }
        notes.retain(|note| !stored.notes.contains(note));
        stored.notes.extend(notes.iter().map(|note| self.run.masker.mask(note).into_owned()));
        stored
    }
}

impl State {
    /// Drops what held only for the earlier head, and reopens what the new one may have undone.
    fn move_to_head(
        &mut self,
        snapshot: &PullSnapshot,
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
