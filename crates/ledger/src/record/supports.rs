//! What a verdict that closes or lowers a claim depends on, beyond the code that it quotes.

use std::collections::BTreeSet;

use shepherd_code::sources::Sources;
use shepherd_repo::Result;

use crate::{Event, Id, Record, Support, What};

impl Record {
    /// If the claim was shown to be true on other files, some edit has answered it, and that is not
    /// always in the `quoted` code: a verifier may quote a helper that a caller has begun to use.
    pub fn edits_that_answered(
        &self,
        id: &Id,
        quoted: Option<&Support>,
        sources: &Sources,
    ) -> Result<Vec<Support>> {
        let (Some(claim), Some(judgement)) = (self.ledger.claim(id), self.judgement(id)) else {
            return Ok(Vec::new());
        };
        let (events, scope) = (self.ledger.events(id), self.present.scopes.get(id));
        let shows_it = |event: &Event| {
            matches!(event.what, What::TestFailed { .. })
                || event.what.severity() >= Some(judgement.severity)
        };
        let since = events.iter().rposition(shows_it).map_or(&[][..], |at| &events[at..]);
        let Some(shown) = since.first().filter(|it| it.change != self.present.change) else {
            return Ok(Vec::new());
        };
        let elsewhere = quoted.filter(|it| Some(&it.scope) != scope);
        let is_edited = Some(&shown.scope) != scope;
        if is_edited && elsewhere.is_none() {
            return Ok(Vec::new());
        }
        let questions = since.iter().filter(|event| event.what == What::Questioned);
        let edited: BTreeSet<_> =
            questions.flat_map(|it| &it.rests_on).map(|it| &it.path).collect();
        if !is_edited && elsewhere.is_some_and(|it| edited.contains(&it.path)) {
            return edited.into_iter().map(|path| Support::file(path, sources)).collect();
        }
        // Nothing shows which edit it was, so the verdict holds for these files alone.
        let path = claim.path().cloned();
        Ok(Vec::from_iter(path.map(|path| Support { path, scope: self.present.change.clone() })))
    }
}
