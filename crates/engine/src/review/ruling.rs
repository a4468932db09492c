//! Who verifies a finding, and what their verdict comes to. No I/O.

use shepherd_ledger::{Anchor, Finding, Severity};
use shepherd_policy::{Ladder, Role};

use super::lens::{CORRECTNESS, ROUTER, SECURITY};
use super::verdict::{Verdict, Verified};

pub(super) fn needs_verifier(finding: &Finding) -> bool {
    let unanchored = finding.place.as_ref().is_some_and(|place| place.anchor == Anchor::Claimed);
    finding.severity >= Severity::Medium || finding.lens == ROUTER || unanchored
}

/// Whether it is the kind of claim that a failing test can show, and matters enough to try.
pub(super) fn deserves_a_test(finding: &Finding) -> bool {
    let mut lenses = std::iter::once(&finding.lens).chain(&finding.also_by);
    finding.is_open_at(Severity::High)
        && lenses.any(|lens| [CORRECTNESS, SECURITY, ROUTER].contains(&lens.as_str()))
}

/// The models to ask first, in order of fallback.
pub(super) fn first_verifiers(finding: &Finding, ladder: &Ladder) -> Vec<String> {
    if finding.disputed {
        return vec![ladder.top().to_owned()];
    }
    let role = if finding.lens == ROUTER { Role::Router } else { Role::Lens(finding.lens.clone()) };
    let seat = ladder.seat(&role).model;
    // The finder of a stored finding may have left the ladder since.
    let finder =
        finding.origin.model().filter(|model| ladder.rung_of(model).is_some()).unwrap_or(&seat);
    let above = ladder.climb(finder);
    let needs_stronger = finding.severity >= Severity::High
        || role == Role::Router
        || ladder.rung_of(finder).is_none();
    let pin = ladder.pins().get(Role::Verifier.name()).map(|pin| pin.value.as_str());
    let own_rung = Some(finder).filter(|_| !needs_stronger || above.is_empty());
    let mut models: Vec<String> = Vec::new();
    for model in pin.into_iter().chain(own_rung).chain(above.iter().map(String::as_str)) {
        if models.iter().all(|listed| listed != model) {
            models.push(model.to_owned());
        }
    }
    models
}

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Confirmed(Severity),
    Refuted,
    /// Ask the rung above, if there is one.
    Undecided,
    /// It would take a critical finding out of the way, which only the top rung may do.
    ForTheTop,
}

/// `has_evidence` is whether the verifier's quote is code that really stands in the repository.
pub(super) fn weigh(
    claimed: Severity,
    answer: &Verified,
    has_evidence: bool,
    is_top: bool,
) -> Ruling {
    let ruling = match (answer.verdict, answer.severity) {
        (Verdict::Refuted, _) if has_evidence => Ruling::Refuted,
        (Verdict::Refuted | Verdict::Unsure, _) => Ruling::Undecided,
        // Talking a finding down is half a refutation, and needs the same evidence.
        (Verdict::Confirmed, Some(severity)) if severity > claimed || has_evidence => {
            Ruling::Confirmed(severity)
        }
        (Verdict::Confirmed, _) => Ruling::Confirmed(claimed),
    };
    let unblocks = matches!(
        ruling,
        Ruling::Refuted | Ruling::Confirmed(Severity::Medium | Severity::Low | Severity::Nit)
    );
    if claimed == Severity::Critical && unblocks && !is_top { Ruling::ForTheTop } else { ruling }
}
