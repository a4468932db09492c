//! Shorthands in `ladder` and `models`: a tier names a model, and a group names several roles.

use std::collections::BTreeMap;

use crate::{Role, Sourced};

pub(crate) type Named = BTreeMap<String, Sourced<String>>;

pub(crate) const GROUPS: [&str; 3] = ["reviewers", "fixers", "validators"];

fn group_of(role: &Role) -> Option<&'static str> {
    let [reviewers, fixers, validators] = GROUPS;
    match role {
        Role::Router | Role::Lens(_) => Some(reviewers),
        Role::Triage | Role::Simplify | Role::CiRepair | Role::Incident => Some(fixers),
        Role::Verifier | Role::Validator => Some(validators),
        Role::Stamp => None,
    }
}

/// A model for each of `roles` that `pins` names, by itself or else by its group.
pub(crate) fn by_role(pins: &Named, tiers: &Named, roles: &[Role]) -> Named {
    // A lens may have a group's name, and the pin is then the lens's.
    let is_group = |name: &&str| roles.iter().all(|role| role.name() != *name);
    let pin = |role: &Role| {
        let pin = pins.get(role.name()).or_else(|| pins.get(group_of(role).filter(is_group)?))?;
        Some((role.name().to_owned(), pin.clone().map(|name| model(name, tiers))))
    };
    roles.iter().filter_map(pin).collect()
}

pub(crate) fn rungs(ladder: Sourced<Vec<String>>, tiers: &Named) -> Sourced<Vec<String>> {
    ladder.map(|names| names.into_iter().map(|name| model(name, tiers)).collect())
}

fn model(name: String, tiers: &Named) -> String {
    tiers.get(&name).map_or(name, |tier| tier.value.clone())
}
