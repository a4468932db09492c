//! Whether each model on the ladder can be used.

use shepherd_model::{Budget, Cancel, Limits};
use shepherd_policy::Policy;

use super::report::Item;
use super::trial;
use crate::commands::policy::model_availability::ModelAvailability;
use crate::commands::policy::table::listed;
use crate::invocation::Invocation;
use crate::test_call::test_call;

/// How far to go in trying a model.
#[derive(Clone, Copy)]
pub(super) enum Depth<'a> {
    KeysOnly,
    Call(&'a Cancel),
}

/// A model with no key is a fault only if that leaves some role with none.
pub(super) fn examine(invocation: &Invocation, policy: &Policy, depth: Depth<'_>) -> Vec<Item> {
    let availability = match ModelAvailability::new(invocation, policy) {
        Ok(availability) => availability,
        Err(failure) => return vec![Item::fault(failure.message, failure.hint)],
    };
    let usd = invocation.models.flags.max_usd;
    let budget = Budget::new(Limits { usd, needs_prices: usd.is_some(), ..Limits::default() });
    let mut items = Vec::new();
    let mut untried = Vec::new();
    for (id, status) in availability.models.iter().filter(|(id, _)| availability.is_usable(id)) {
        match depth {
            Depth::Call(cancel) if status.harness.is_none() => {
                let providers = &invocation.models.providers;
                match test_call(providers, id, &budget, cancel)
                    .and_then(|()| Ok(providers.resolve(id)?))
                {
                    Ok(model) => items.extend(trial::examine(&model, &budget, cancel)),
                    Err(failure) => items.push(Item::fault(failure.message, failure.hint)),
                }
            }
            _ => untried.push(id),
        }
    }
    if !untried.is_empty() {
        let how = if matches!(depth, Depth::KeysOnly) { " (--call tries them)" } else { "" };
        items.push(Item::fine(format!("set up, and not called{how}: {}", listed(untried))));
    }
    let stranded =
        policy.roles().iter().any(|role| !availability.is_usable(&availability.seat(role).0));
    let item = if stranded { Item::fault } else { Item::warning };
    items.extend(availability.faults().into_iter().map(|(fault, ids)| {
        item(format!("{}, which rules out {}", fault.cause, listed(ids)), fault.hint.clone())
    }));
    items
}
