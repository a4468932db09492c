//! The state that we store on the pull request, and what this pass has to add to it.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::sources::Sources;
use shepherd_forge::PullSnapshot;
use shepherd_ledger::{Fix, Id, Ledger, Record};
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

/// What other runs have stored or posted.
#[derive(Default)]
pub(super) struct News {
    trusted: Ledger,
    fixes: Vec<Fix>,
    /// From places that anyone with write access could have written to.
    objections: Vec<Ledger>,
}

pub(super) struct Stored<'a> {
    run: &'a Run,
    /// Its head is the last that we know the forge to have. Its record is in the [`RunState`].
    pub(super) state: State,
    /// What was stored, if it vouches for nothing.
    pub(super) unverified: Option<State>,
    /// This pass began with no state that it could believe.
    pub(super) is_state_lost: bool,
    /// For each claim that the pull request showed when this pass began, the code that it showed.
    pub(super) scopes_on_show: BTreeMap<Id, Digest>,
    /// The mark of the stored state that our ledger includes.
    pub(super) last_mark: Option<String>,
    /// A run on a newer head has stored its state, and knows better.
    pub(super) is_superseded: bool,
    threads_read: BTreeSet<String>,
    /// The claims that other runs have made since this pass began.
    racing_claims: BTreeSet<Id>,
    /// Every fix that has been in a stored state, so that one that we dropped is not taken in again.
    fixes_seen: Vec<Fix>,
    /// The head is not the one that the loaded state was about.
    is_new_head: bool,
    /// Notes that belong in the summary even if the run did no work.
    remarks: Vec<String>,
    /// What holds in this run. These are not stored, so each goes when no run finds it true.
    pub(super) notices: BTreeSet<String>,
    /// Where this pass's public notes and model calls begin in the run's record.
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
        earlier: Ledger,
    ) -> Result<(Self, Record)> {
        let snapshot = &session.snapshot;
        let loaded = State::load(snapshot, session.setup.forge, sources)?;
        let is_state_lost = !matches!(loaded, Loaded::Intact(_));
        let (mut state, unverified, problem) = match loaded {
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
        record.ledger.union(earlier);
        unverified.iter().for_each(|it| record.ledger.take_objections(&it.record.ledger));
        if !history.head_is_ours() {
            record.progress.rounds = 0;
        }
        let calls = run.recorder.calls().len();
        let mut stored = Self {
            run,
            state,
            unverified,
            is_state_lost,
            scopes_on_show: BTreeMap::new(),
            last_mark: stored_mark(&snapshot.comments).map(str::to_owned),
            is_superseded: false,
            threads_read: BTreeSet::new(),
            racing_claims: BTreeSet::new(),
            fixes_seen: record.fixes.clone(),
            is_new_head,
            remarks: Vec::new(),
            notices: BTreeSet::new(),
            first_note,
            first_call: calls,
            calls_saved: calls,
        };
        if let Some(news) = stored.read_news(session, sources)? {
            news.add_to(&mut record);
        }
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
            || snapshot.comments.iter().any(|comment| comment.text.from_newer_release)
    }

    /// What other runs have stored or posted since we last looked, if anything.
    pub(super) fn read_news(
        &mut self,
        session: &Session,
        sources: &Sources,
    ) -> Result<Option<News>> {
        let (snapshot, mut news) = (&session.snapshot, News::default());
        let is_overtaken = self.is_overtaken(snapshot);
        if is_overtaken {
            match State::load(snapshot, session.setup.forge, sources)? {
                Loaded::Intact(other) => {
                    let State {
                        head, record, commands, dismissed_scopes, posted, answered, ..
                    } = *other;
                    self.state.answered.extend(answered);
                    self.is_superseded = head != self.state.head && head == snapshot.pull.head;
                    self.state.commands.extend(commands);
                    self.state.dismissed_scopes.extend(dismissed_scopes);
                    self.state.posted.extend(posted);
                    (news.trusted, news.fixes) = (record.ledger, record.fixes);
                    news.fixes.retain(|fix| !self.fixes_seen.contains(fix));
                    self.fixes_seen.extend(news.fixes.iter().cloned());
                }
                Loaded::Unverified(other, _) => news.objections.push(other.record.ledger),
                Loaded::Nothing | Loaded::Unreadable(_) => {}
            }
            self.last_mark = stored_mark(&snapshot.comments).map(str::to_owned);
        }
        for thread in snapshot.threads.iter().filter(|thread| thread.first.text.ours) {
            if self.threads_read.insert(thread.id.clone()) {
                news.objections.push(restoring::claims_in(thread, sources)?);
            }
        }
        Ok((is_overtaken || !news.objections.is_empty()).then_some(news))
    }

    /// Adds to `record` what other runs have done while this pass was at work.
    pub(super) fn take_in(&mut self, news: &News, record: &mut Record) {
        let claims = news.objections.iter().chain([&news.trusted]).flat_map(Ledger::claims);
        let new = claims.map(|(id, _)| id).filter(|id| record.ledger.claim(id).is_none());
        self.racing_claims.extend(new.cloned());
        news.add_to(record);
    }

    pub(super) fn is_from_a_racing_run(&self, id: &Id) -> bool {
        self.racing_claims.contains(id)
    }

    /// Follows our own save of `record`.
    pub(super) fn saved(&mut self, mark: &str, record: &Record) {
        self.last_mark = Some(mark.to_owned());
        self.fixes_seen.extend(record.fixes.iter().cloned());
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

    pub(super) fn notice(&mut self, text: impl Into<String>) {
        let text = self.run.masker.mask(&text.into()).into_owned();
        self.run.recorder.private_note(text.clone());
        self.notices.insert(text);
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
        let lenses = &self.run.team.lenses;
        let is_personal = |role: &str| {
            lenses.iter().any(|lens| lens.scope == Scope::Personal && lens.name == role)
        };
        let mut calls = self.run.recorder.calls().split_off(self.first_call);
        let did_work = !calls.is_empty() || self.is_new_head;
        calls.retain(|call| !is_personal(&call.role));

        let mut stored = State { record, ..self.state.clone() };
        stored.spending.add(&calls);
        // One that was closed after this run's last review needs a new thread if it comes back.
        let findings = stored.record.findings();
        stored
            .posted
            .retain(|id| findings.iter().any(|it| it.is_unresolved() && it.id.to_string() == *id));
        let mut notes = self.remarks.clone();
        if did_work {
            stored.notes.clear();
            let all = self.run.recorder.public_notes().into_iter().skip(self.first_note);
            let of_the_team = all.filter(|note| !note.role.as_deref().is_some_and(is_personal));
            notes = of_the_team.map(|note| note.text).collect();
        }
        for note in notes.iter().map(|note| self.run.masker.mask(note).into_owned()) {
            if !stored.notes.contains(&note) {
                stored.notes.push(note);
            }
        }
        stored
    }
}

impl News {
    fn add_to(&self, record: &mut Record) {
        record.ledger.union(self.trusted.clone());
        self.objections.iter().for_each(|it| record.ledger.take_objections(it));
        for fix in &self.fixes {
            if !record.fixes.contains(fix) {
                record.add_fix(fix.clone());
            }
        }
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
            self.overview.clear();
        }
    }
}
