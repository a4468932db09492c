//! The state that we store on the pull request, and what this pass has to add to it.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::sources::Sources;
use shepherd_forge::PullSnapshot;
use shepherd_ledger::{Id, Ledger, Record};
use shepherd_policy::Scope;
use shepherd_text::Digest;

use super::history::History;
use super::restoring;
use super::session::Session;
use super::state::{Loaded, State, stored_mark};
use crate::approve::StampVerdict;
use crate::base::Result;
use crate::review;
use crate::run::Run;
use crate::state::RunState;

/// A note with these words is advice to whoever ran shepherd, and not to the pull request's readers.
const FOR_THE_USER_ALONE: &str = "in your config";

pub(super) struct Stored<'a> {
    run: &'a Run,
    /// Its head is the last that we know the forge to have. Its record is in the [`RunState`].
    pub(super) state: State,
    /// What was stored, if it vouches for nothing.
    pub(super) unverified: Option<State>,
    /// For each claim that the pull request showed when this pass began, the code that it showed.
    pub(super) scopes_on_show: BTreeMap<Id, Digest>,
    /// The mark of the stored state that our ledger includes.
    pub(super) last_mark: Option<String>,
    /// A run on a newer head has stored its state, and knows better.
    pub(super) is_superseded: bool,
    threads_read: BTreeSet<String>,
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
    /// Reads the state and the threads' claims from our comments, and brings them up to the present head.
    pub(super) fn load(
        run: &'a Run,
        session: &Session,
        history: &History,
        sources: &Sources,
        first_note: usize,
    ) -> Result<(Self, Record)> {
        let snapshot = &session.snapshot;
        let (mut state, unverified, problem) =
            match State::load(snapshot, session.setup.forge, sources)? {
                Loaded::Intact(state) => (*state, None, None),
                Loaded::Nothing => (State::default(), None, None),
                Loaded::Unverified(state, reason) => {
                    let problem = format!("{reason}, so only its findings were kept");
                    (
                        State { spending: state.spending.clone(), ..State::default() },
                        Some(*state),
                        Some(problem),
                    )
                }
                Loaded::Unreadable(reason) => {
                    (State::default(), None, Some(format!("{reason}, so it was dropped")))
                }
            };
        let is_new_head = state.head != snapshot.pull.head;
        if is_new_head {
            state.move_to_head(snapshot, history);
        }
        let mut record = std::mem::take(&mut state.record);
        unverified.iter().for_each(|it| record.ledger.take_objections(&it.record.ledger));
        if !history.head_is_ours() {
            record.progress.rounds = 0;
        }
        let calls = run.recorder.calls().len();
        let mut stored = Self {
            run,
            state,
            unverified,
            scopes_on_show: BTreeMap::new(),
            last_mark: stored_mark(&snapshot.comments).map(str::to_owned),
            is_superseded: false,
            threads_read: BTreeSet::new(),
            is_new_head,
            remarks: Vec::new(),
            first_note,
            first_call: calls,
            calls_saved: calls,
        };
        stored.take_in_others(session, &mut [&mut record.ledger], sources)?;
        record.relocate(sources)?;
        stored.scopes_on_show =
            record.ledger.claims().map(|(id, _)| (id.clone(), record.scope_on_show(id))).collect();
        if session.setup.fresh {
            stored.state.verdict = None;
            stored.state.repairs.start_afresh();
            record.start_afresh();
        }
        if let Some(problem) = problem {
            stored.remark(format!("the stored state {problem} and the review starts afresh"));
        }
        Ok((stored, record))
    }

    /// Whether another run has stored its state since we last read or wrote it.
    pub(super) fn is_overtaken(&self, snapshot: &PullSnapshot) -> bool {
        stored_mark(&snapshot.comments) != self.last_mark.as_deref()
    }

    /// Adds to `ledgers` what other runs have stored or posted since we last looked. Says whether
    /// there was any such thing.
    pub(super) fn take_in_others(
        &mut self,
        session: &Session,
        ledgers: &mut [&mut Ledger],
        sources: &Sources,
    ) -> Result<bool> {
        let snapshot = &session.snapshot;
        let (mut trusted, mut objections) = (Ledger::default(), Vec::new());
        if self.is_overtaken(snapshot) {
            match State::load(snapshot, session.setup.forge, sources)? {
                Loaded::Intact(other) => {
                    self.is_superseded =
                        other.head != self.state.head && other.head == snapshot.pull.head;
                    self.state.commands.extend(other.commands);
                    self.state.dismissed_scopes.extend(other.dismissed_scopes);
                    trusted = other.record.ledger;
                }
                Loaded::Unverified(other, _) => objections.push(other.record.ledger),
                Loaded::Nothing | Loaded::Unreadable(_) => {}
            }
            self.last_mark = stored_mark(&snapshot.comments).map(str::to_owned);
        }
        for thread in snapshot.threads.iter().filter(|thread| thread.first.text.ours) {
            if self.threads_read.insert(thread.id.clone()) {
                objections.push(restoring::claims_in(thread, sources)?);
            }
        }
        for ledger in ledgers {
            ledger.union(trusted.clone());
            objections.iter().for_each(|it| ledger.take_objections(it));
        }
        Ok(trusted != Ledger::default() || !objections.is_empty())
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
    pub(super) fn verdict(&self, state: &RunState) -> Result<Option<&StampVerdict>> {
        let inputs = review::inputs(self.run, &state.subject.change)?;
        Ok(self
            .state
            .verdict
            .as_ref()
            .filter(|it| it.head == self.state.head && it.inputs == inputs))
    }

    /// `record` must be fit for the public.
    pub(super) fn state_to_store(&self, record: Record) -> State {
        let team = &self.run.team;
        let personal = || team.lenses.iter().filter(|lens| lens.scope == Scope::Personal);
        let mut calls = self.run.recorder.calls().split_off(self.first_call);
        let did_work = !calls.is_empty() || self.is_new_head;
        calls.retain(|call| personal().all(|lens| lens.name != call.role));

        let mut stored = State { record, ..self.state.clone() };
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
    /// Drops what held only for the earlier head.
    fn move_to_head(&mut self, snapshot: &PullSnapshot, history: &History) {
        self.head.clone_from(&snapshot.pull.head);
        self.waiting.clear();
        self.ignored.clear();
        if !history.head_is_ours() {
            self.repairs.start_afresh();
        }
    }
}
