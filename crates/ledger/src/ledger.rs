//! Claims and their events. Nothing here removes or rewrites either.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shepherd_text::Digest;

use crate::{Actor, Claim, Event, Id, Severity, What};

/// Events that are migrated from an older format are numbered below this, and so come first.
const FIRST_ORDER: u32 = 10;
/// A forged event that is numbered higher could leave no numbers for the events after it.
const MAX_UNVERIFIED_ORDER: u32 = 1_000_000;
/// An abridged history keeps the reasons of this many of its last events.
const LAST_REASONS: usize = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ledger(BTreeMap<Id, Entry>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    claim: Claim,
    /// In the order of [`Event::sequence`].
    events: Vec<Event>,
}

impl Ledger {
    pub(crate) fn of(id: Id, claim: Claim, events: Vec<Event>) -> Self {
        Self(BTreeMap::from([(id, Entry { claim, events })]))
    }

    pub fn claims(&self) -> impl Iterator<Item = (&Id, &Claim)> {
        self.0.iter().map(|(id, entry)| (id, &entry.claim))
    }

    pub fn claim(&self, id: &Id) -> Option<&Claim> {
        self.0.get(id).map(|entry| &entry.claim)
    }

    /// Oldest first.
    pub fn events(&self, id: &Id) -> &[Event] {
        self.0.get(id).map_or(&[], |entry| &entry.events)
    }

    /// Every scope that the claim has had, oldest first, with repeats.
    pub fn scopes(&self, id: &Id) -> impl DoubleEndedIterator<Item = &Digest> {
        let first = self.claim(id).map(|claim| &claim.scope);
        let later = self.events(id).iter().map(|event| &event.scope);
        first.into_iter().chain(later.filter(|scope| **scope != Digest::default()))
    }

    /// The highest severity that the claim or any verdict on it has stated.
    pub fn worst_severity(&self, id: &Id) -> Option<Severity> {
        let confirmed = self.events(id).iter().filter_map(|event| event.what.severity());
        Some(confirmed.fold(self.claim(id)?.severity, Ord::max))
    }

    /// Enters a claim, unless it is there already.
    pub fn add(&mut self, claim: Claim) -> Id {
        let mut id = claim.id();
        // Another claim can hold the id only if a store was forged, and must not stand in for this one.
        while self.claim(&id).is_some_and(|known| known.id() != claim.id()) {
            id = Digest::of([id.as_str()]).into();
        }
        self.0.entry(id.clone()).or_insert(Entry { claim, events: Vec::new() });
        id
    }

    /// Adds `event` to the history of the claim `id`, if there is one.
    pub fn append(&mut self, id: &Id, event: Event) {
        self.push(id, Event { order: FIRST_ORDER, ..event });
    }

    /// Puts `event` last, with its own number if that is high enough.
    fn push(&mut self, id: &Id, event: Event) {
        if let Some(Entry { events, .. }) = self.0.get_mut(id) {
            let next = events.last().map_or(0, |last| last.order.saturating_add(1));
            events.push(Event { order: next.max(event.order), ..event });
        }
    }

    /// Takes in all that `other` knows. The result is the same whichever takes in which.
    pub fn union(&mut self, other: Self) {
        for (id, Entry { claim, events }) in other.0 {
            let own =
                self.0.entry(id).or_insert(Entry { claim: claim.clone(), events: Vec::new() });
            // Two runs can make one claim through different lenses, or with it on different lines.
            let weight = |claim: &Claim| {
                let json = serde_json::to_string(claim).unwrap_or_default();
                (claim.severity, json.len(), json)
            };
            if own.claim != claim {
                own.claim = std::cmp::max_by_key(own.claim.clone(), claim, weight);
            }
            if own.events != events {
                own.events.extend(events);
                own.events
                    .sort_by(|one, other| one.sequence(other).then(other.reason.cmp(&one.reason)));
                own.events.dedup_by(|one, other| one.sequence(other).is_eq());
            }
        }
    }

    /// A copy of the claims that `keep` chooses, each with all of its events.
    pub fn select(&self, keep: impl Fn(&Id, &Claim) -> bool) -> Self {
        let kept = self.0.iter().filter(|(id, entry)| keep(id, &entry.claim));
        Self(kept.map(|(id, entry)| (id.clone(), entry.clone())).collect())
    }

    /// The one claim `id`, with its events.
    pub fn only(&self, id: &Id) -> Self {
        Self(self.0.get(id).map(|entry| (id.clone(), entry.clone())).into_iter().collect())
    }

    /// Takes from a store that anyone could have written its new claims, and the events that speak
    /// against the change. Nothing that is taken closes, lowers, or has code or a command in it.
    /// A verdict that the store itself goes back on is left for a verifier.
    pub fn take_objections(&mut self, unverified: &Self) {
        for (id, Entry { claim, events }) in &unverified.0 {
            let (mut all, known) = (events.clone(), self.events(id).len());
            all.retain(|event| event.order < MAX_UNVERIFIED_ORDER);
            all.sort_by(Event::sequence);
            let mut events = all.clone();
            events.retain(|event| event.what.is_objection());
            events.iter_mut().for_each(|it| (it.is_older, it.correction) = (false, None));
            if self.0.contains_key(id) {
                self.take_worst_verdict(id, events);
            } else if !claim.origin.is_personal() {
                // A lower verdict after a higher one would count towards lowering it.
                let mut worst = claim.severity;
                events.retain(|event| {
                    let Some(severity) = event.what.severity() else { return true };
                    worst = worst.max(severity);
                    severity == worst
                });
                let claim =
                    Claim { suggestion: None, is_older: false, is_guess: false, ..claim.clone() };
                self.union(Self::of(id.clone(), claim, events));
            }
            self.question_what_was_overturned(id, known, &all);
        }
    }

    /// Questions each verdict after the first `known` events that has not the last word on its
    /// bytes in `unverified`. Without the word that followed, it would stand for good.
    fn question_what_was_overturned(&mut self, id: &Id, known: usize, unverified: &[Event]) {
        let taken = self.events(id).iter().skip(known);
        let verdicts: BTreeMap<_, _> =
            taken.filter_map(|it| Some((it.scope.clone(), it.what.severity()?))).collect();
        for (scope, severity) in verdicts {
            let is_verdict = |what: &What| {
                what.may_close() || *what == What::Questioned || what.severity().is_some()
            };
            let last = unverified.iter().rfind(|it| it.scope == scope && is_verdict(&it.what));
            if let Some(last) = last.filter(|it| it.what.severity() < Some(severity)) {
                let reason = "a store that vouches for nothing had it closed or lowered";
                let doubt = Event::new(What::Questioned, Actor::Shepherd, reason);
                self.push(id, Event { order: last.order, scope, ..doubt });
            }
        }
    }

    /// Adds the worst of `events` to a known claim, if it is worse or newer than all that we know.
    /// It goes last, because in the past it would change what a person was deciding about.
    fn take_worst_verdict(&mut self, id: &Id, events: Vec<Event>) {
        let rank = |event: &Event| (event.what.severity(), event.order);
        let known = (self.worst_severity(id), self.events(id).last().map_or(0, |last| last.order));
        let Some(mut event) = events.into_iter().max_by_key(rank).filter(|it| rank(it) > known)
        else {
            return;
        };
        // A scope of the writer's choosing would lead the claim away to other code.
        if self.scopes(id).all(|scope| *scope != event.scope) {
            event.scope = Digest::default();
        }
        self.push(id, event);
    }

    /// A smaller copy with the same statuses: it lacks the models' reasons for all but the latest events.
    pub fn abridged(&self) -> Self {
        let mut abridged = self.clone();
        let older =
            abridged.0.values_mut().flat_map(|it| it.events.iter_mut().rev().skip(LAST_REASONS));
        // What a scan said is part of its claim's status.
        let is_spare = |event: &&mut Event| {
            !event.by.is_person() && !matches!(event.what, What::Detected { .. })
        };
        older.filter(is_spare).for_each(|event| event.reason.clear());
        abridged
    }
}
