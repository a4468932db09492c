//! Who verifies a finding. No I/O.

use shepherd_ledger::{Finding, Severity};
use shepherd_policy::{Ladder, Role};

use super::lens::{CORRECTNESS, ROUTER, SECURITY};

/// Whether it is the kind of claim that a failing test can show, and matters enough to try.
pub(super) fn deserves_a_test(finding: &Finding) -> bool {
    let mut lenses = std::iter::once(&finding.lens).chain(&finding.also_by);
    finding.is_open_at(Severity::High)
        && lenses.any(|lens| [CORRECTNESS, SECURITY, ROUTER].contains(&lens.as_str()))
}

/// The models to ask first, in order of fallback.
pub(super) fn first_verifiers(finding: &Finding, ladder: &Ladder) -> Vec<String> {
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

/// The models to ask after `first` has spoken for the change, in order of fallback. `usable` is
/// whether a model is set up. Empty if no other model is.
pub(super) fn second_verifiers(
    first: &str,
    severity: Severity,
    ladder: &Ladder,
    usable: impl Fn(&str) -> bool,
) -> Vec<String> {
    let pins = [Role::Verifier, Role::Validator].map(|role| ladder.pins().get(role.name()));
    let downwards =
        ladder.rungs().iter().rev().chain(pins.into_iter().flatten().map(|pin| &pin.value));
    let top = ladder.rungs().iter().rfind(|rung| usable(rung));
    // The top rung has a say in whatever happens to a critical finding.
    if let Some(top) = top.filter(|top| severity == Severity::Critical && *top != first) {
        return vec![top.clone()];
    }
    let mut models: Vec<String> = Vec::new();
    for model in ladder.climb(first).iter().chain(downwards) {
        if model != first && usable(model) && !models.contains(model) {
            models.push(model.clone());
        }
    }
    models
}
