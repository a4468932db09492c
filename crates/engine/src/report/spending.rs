//! Running totals of model calls, small enough to keep from one run to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Cost;
use crate::base::Call;

/// The roles that each model served, and what it cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spending(BTreeMap<String, (BTreeSet<String>, Cost)>);

impl Spending {
    pub(crate) fn add<'a>(&mut self, calls: impl IntoIterator<Item = &'a Call>) {
        for call in calls {
            let (roles, cost) = self.0.entry(call.model.clone()).or_default();
            roles.insert(call.role.clone());
            cost.add(call);
            // A short decimal comes back from JSON unchanged, so stored totals do not drift.
            cost.usd = (cost.usd * 1e8).round() / 1e8;
        }
    }

    pub(crate) fn by_model(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>, Cost)> {
        self.0.iter().map(|(model, (roles, cost))| (model.as_str(), roles, *cost))
    }

    /// The calls and their price. Tokens of different models do not add up.
    pub(crate) fn total(&self) -> Cost {
        self.by_model().fold(Cost::default(), |total, (_, _, cost)| Cost {
            calls: total.calls.saturating_add(cost.calls),
            usd: total.usd + cost.usd,
            unpriced_calls: total.unpriced_calls.saturating_add(cost.unpriced_calls),
            ..total
        })
    }
}
