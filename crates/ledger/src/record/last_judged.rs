//! Findings for a reader who has the ledger and not the code.

use crate::{Finding, Id, Present, Record};

impl Record {
    /// Each claim as it stood when it was last judged. That says nothing of the code as it is now,
    /// so it serves for counting and never for a decision.
    pub fn as_last_judged(&self) -> Vec<Finding> {
        let ledger = &self.ledger;
        let scope = |id: &Id| Some((id.clone(), ledger.scopes(id).next_back()?.clone()));
        let ids = || ledger.claims().map(|(id, _)| id);
        let events = ids().flat_map(|id| ledger.events(id));
        let mut present = Present {
            scopes: ids().filter_map(scope).collect(),
            intact: events.flat_map(|event| event.rests_on.clone()).collect(),
            ..Present::default()
        };
        let findings = ledger.claims().filter_map(|(id, claim)| {
            let events = ledger.events(id);
            present.change = events.last().map(|it| it.change.clone()).unwrap_or_default();
            Some(Finding::new(id, claim, events, &ledger.status(id, &present)?, &present.change))
        });
        findings.collect()
    }
}
