//! Claims and their events. Nothing here removes or rewrites either.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shepherd_text::Digest;

use crate::{Claim, Event, Id, What};

/// Events that are migrated from an older format are numbered below this, and so come first.
pub(crate) const FIRST_ORDER: u32 = 10;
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
        first.into_iter().chain(self.events(id).iter().map(|event| &event.scope))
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
        if let Some(Entry { events, .. }) = self.0.get_mut(id) {
            let next = events.last().map_or(0, |last| last.order.saturating_add(1));
            events.push(Event { order: next.max(FIRST_ORDER), ..event });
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
    pub fn take_objections(&mut self, unverified: &Self) {
        let mut objections = unverified.select(|_, claim| !claim.origin.is_personal());
        for (id, Entry { claim, events }) in &mut objections.0 {
            *claim = self.claim(id).cloned().unwrap_or(Claim { suggestion: None, ..claim.clone() });
            events.retain(|event| match &event.what {
                What::Confirmed { same_as, .. } => same_as.is_none(),
                what => matches!(what, What::Reported { .. } | What::Detected { .. }),
            });
            // A lower one after a higher one would count towards lowering it.
            let confirmed = self.events(id).iter().filter_map(|event| match event.what {
                What::Confirmed { severity, .. } => Some(severity),
                _ => None,
            });
            let mut worst = confirmed.fold(claim.severity, Ord::max);
            events.retain(|event| {
                let What::Confirmed { severity, .. } = event.what else { return true };
                worst = worst.max(severity);
                severity == worst
            });
        }
        self.union(objections);
    }

    /// A smaller copy with the same statuses: it lacks the models' reasons for all but the latest events.
    pub fn abridged(&self) -> Self {
        let mut abridged = self.clone();
        let older =
            abridged.0.values_mut().flat_map(|it| it.events.iter_mut().rev().skip(LAST_REASONS));
        older.filter(|event| !event.by.is_person()).for_each(|event| event.reason.clear());
        abridged
    }
}
