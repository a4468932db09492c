//! Tells which of a review's findings the ledger knows, and which a person's dismissal covers.
//!
//! The looser the likeness, the less it may do: a problem that is shown twice costs less than one
//! that is taken for a closed one.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use shepherd_repo::RepoPath;

use crate::merge::{keep_title, overlap, same_title, say_the_same};
use crate::{Finding, Ledger, Severity, Status, Verification};

/// How a new finding is like a known one on the same lines, closest first.
#[derive(Clone, Copy)]
enum Likeness {
    Title,
    Wording,
    /// The same lens on the very same lines.
    Place,
}

impl Likeness {
    fn holds(self, known: &Finding, new: &Finding) -> bool {
        match self {
            Self::Title => same_title(known, new),
            Self::Wording => say_the_same(known, new),
            Self::Place => known.lens == new.lens && known.place == new.place,
        }
    }

    /// Whether it is too little for `new` to share the fate of `known`, which was set aside.
    fn is_too_loose(self, known: &Finding, new: &Finding) -> bool {
        let newly_blocks = known.severity < Severity::High && new.severity >= Severity::High;
        match (self, known.status) {
            (_, Status::Open | Status::Fixed | Status::Refuted) => false,
            (Self::Place, Status::Dismissed) => new.severity >= Severity::High,
            (_, Status::Dismissed | Status::Deferred) => newly_blocks,
        }
    }
}

/// The findings that were entered only because they claim to block, beside a like one that was set
/// aside. With each id, the severity up to which it would have been taken for that one.
#[must_use]
pub struct Challengers(HashMap<String, Severity>);

impl Challengers {
    /// Drops those that a verifier has lowered, which are the known ones after all.
    pub fn settle(self, ledger: &mut Ledger) {
        ledger.findings.retain(|it| self.0.get(&it.id).is_none_or(|up_to| it.severity > *up_to));
    }
}

/// Enters reviewers' findings. One that the ledger knows keeps its id, and is verified again if it
/// had been found fixed or wrong. `edited` has the ids of those whose code has just changed.
pub fn enter(
    ledger: &mut Ledger,
    mut found: Vec<Finding>,
    edited: &HashSet<String>,
) -> Challengers {
    let mut unmatched: Vec<&mut Finding> =
        ledger.findings.iter_mut().filter(|known| known.origin.model().is_some()).collect();
    let is_beside = |known: &Finding, new: &Finding| {
        known.is_personal() == new.is_personal() && overlap(known, new)
    };
    // Closer likenesses go first, so that two findings on one line cannot swap identities.
    for likeness in [Likeness::Title, Likeness::Wording, Likeness::Place] {
        found.retain(|new| {
            let is_it = |known: &&mut Finding| {
                // After an edit, other words may well be about a bug that the edit made.
                let may_be_another = matches!(likeness, Likeness::Place)
                    && (new.severity > known.severity
                        || known.status == Status::Open && edited.contains(&known.id));
                is_beside(known, new)
                    && likeness.holds(known, new)
                    && !likeness.is_too_loose(known, new)
                    && !may_be_another
            };
            let known = unmatched.iter().position(is_it).map(|at| unmatched.remove(at));
            known.map(|known| update(known, new)).is_none()
        });
    }
    let known_up_to = |new: &Finding| {
        let limits = unmatched.iter().filter(|known| is_beside(known, new)).filter_map(|known| {
            let is_held_off = |it: Likeness| it.holds(known, new) && it.is_too_loose(known, new);
            let by_place =
                is_held_off(Likeness::Place).then(|| known.severity.min(Severity::Medium));
            is_held_off(Likeness::Wording).then_some(Severity::Medium).or(by_place)
        });
        limits.max()
    };
    let found: Vec<_> = found.into_iter().map(|new| (known_up_to(&new), new)).collect();
    let mut challengers = HashMap::new();
    for (up_to, new) in found {
        ledger.add(new);
        challengers.extend(ledger.findings.last().map(|it| it.id.clone()).zip(up_to));
    }
    Challengers(challengers)
}

fn update(known: &mut Finding, new: &Finding) {
    let is_worse = known.status == Status::Open && new.severity > known.severity;
    // What refuted it may have stood anywhere, and may be gone by now.
    if matches!(known.status, Status::Fixed | Status::Refuted) || is_worse {
        *known = Finding { id: known.id.clone(), verification: Verification::Due, ..new.clone() };
    } else if known.is_unresolved() {
        keep_title(known, new);
    }
}

/// A person's word on a finding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dismissal {
    #[serde(flatten)]
    pub finding: Finding,
    /// The titles of the other findings in its file, which the person left standing.
    #[serde(default)]
    neighbours: Vec<String>,
}

impl Dismissal {
    /// `dismissed` is one of `all`.
    pub fn of(dismissed: &Finding, all: &[Finding]) -> Self {
        let others = all.iter().filter(|it| it.id != dismissed.id && it.is_unresolved());
        let near = others.filter(|other| path(other) == path(dismissed));
        Self { finding: dismissed.clone(), neighbours: near.map(|it| it.title.clone()).collect() }
    }

    /// Whether it holds for `finding`, which is one of `all`.
    pub fn covers(&self, finding: &Finding, all: &[Finding]) -> bool {
        let dismissed = &self.finding;
        if dismissed.code != finding.code {
            return false;
        }
        if finding.origin.model().is_none() {
            return is_same_fact(dismissed, finding);
        }
        let has_same_id = dismissed.id == finding.id;
        if dismissed.origin.model().is_none() || !has_same_id && path(dismissed) != path(finding) {
            return false;
        }
        // A rewording on the very same lines would not have been entered beside it.
        let is_another = self.neighbours.contains(&finding.title)
            || all.iter().any(|other| same_title(dismissed, other) && overlap(other, finding));
        let likeness = if same_title(dismissed, finding) {
            Likeness::Title
        } else if is_another {
            return false;
        } else if say_the_same(dismissed, finding) {
            Likeness::Wording
        } else if has_same_id
            && dismissed.lens == finding.lens
            && finding.severity <= dismissed.severity
        {
            Likeness::Place
        } else {
            return false;
        };
        !likeness.is_too_loose(dismissed, finding)
    }
}

fn path(finding: &Finding) -> Option<&RepoPath> {
    finding.place.as_ref().map(|place| &place.path)
}

pub fn is_same_fact(one: &Finding, other: &Finding) -> bool {
    let spot = |finding: &Finding| {
        finding.place.as_ref().map(|place| (place.path.clone(), place.quote.trim().to_owned()))
    };
    one.origin == other.origin && one.title == other.title && spot(one) == spot(other)
}
