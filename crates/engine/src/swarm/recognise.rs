//! Tells which of a review's findings the ledger knows, and which a person's dismissal covers.
//!
//! The looser the likeness, the less it may do: a problem that is shown twice costs less than one
//! that is taken for a closed one.

use std::collections::HashSet;

use super::carry::is_same_fact;
use super::merge::{keep_title, overlap, same_title, say_the_same};
use crate::{Finding, Ledger, Origin, Proof, Severity, Status, Verification};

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
            (Self::Title, _) | (_, Status::Open | Status::Fixed | Status::Refuted) => false,
            (Self::Place, Status::Dismissed) => new.severity >= Severity::High,
            (Self::Place | Self::Wording, _) => newly_blocks,
        }
    }
}

/// The ids of findings that were entered only because they claim to block, beside a like one that
/// was set aside.
#[must_use]
pub(super) struct Challengers(Vec<String>);

impl Challengers {
    /// Drops those that a verifier has lowered, which are the known ones after all.
    pub(super) fn settle(self, ledger: &mut Ledger) {
        ledger.findings.retain(|it| it.severity >= Severity::High || !self.0.contains(&it.id));
    }
}

/// Enters reviewers' findings. One that the ledger knows keeps its id, and is verified again if it
/// had been found fixed or wrong. `edited` has the ids of those whose code has just changed.
pub(super) fn enter(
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
    let challenges = |new: &Finding| {
        unmatched.iter().any(|known| {
            let is_held_off = |it: Likeness| it.holds(known, new) && it.is_too_loose(known, new);
            is_beside(known, new)
                && (is_held_off(Likeness::Wording) || is_held_off(Likeness::Place))
        })
    };
    let found: Vec<_> = found.into_iter().map(|new| (challenges(&new), new)).collect();
    let mut challengers = Vec::new();
    for (is_challenger, new) in found {
        ledger.add(new);
        challengers
            .extend(ledger.findings.last().filter(|_| is_challenger).map(|it| it.id.clone()));
    }
    Challengers(challengers)
}

fn update(known: &mut Finding, new: &Finding) {
    let is_worse = known.status == Status::Open && new.severity > known.severity;
    // What refuted it may have stood anywhere, and may be gone by now.
    if matches!(known.status, Status::Fixed | Status::Refuted) || is_worse {
        *known = Finding { id: known.id.clone(), verification: Verification::Due, ..new.clone() };
    } else if known.is_unresolved() && keep_title(known, new) && known.awaits_verifier() {
        // Its test was written for the old words, and must not close the new ones.
        (known.repro, known.proof) = (None, known.proof.min(Proof::Confirmed));
    }
}

/// Whether the word that a person gave on `dismissed` holds for `finding`, which is one of `all`.
pub(crate) fn covers(dismissed: &Finding, finding: &Finding, all: &[Finding]) -> bool {
    let path = |finding: &'_ Finding| finding.place.as_ref().map(|place| place.path.clone());
    let is_beside = |other: &Finding| {
        dismissed.code == other.code && (dismissed.id == other.id || path(dismissed) == path(other))
    };
    match finding.origin {
        Origin::Scan | Origin::Check { .. } | Origin::Thread { .. } => {
            is_same_fact(dismissed, finding) && dismissed.code == finding.code
        }
        _ if dismissed.origin.model().is_none() || !is_beside(finding) => false,
        _ if same_title(dismissed, finding) => true,
        // The person chose among these, so the others are no rewording of it.
        _ if all.iter().any(|other| is_beside(other) && same_title(dismissed, other)) => false,
        _ if say_the_same(dismissed, finding) => {
            !Likeness::Wording.is_too_loose(dismissed, finding)
        }
        _ => {
            (&dismissed.id, &dismissed.lens) == (&finding.id, &finding.lens)
                && finding.severity <= dismissed.severity
                && !Likeness::Place.is_too_loose(dismissed, finding)
        }
    }
}
