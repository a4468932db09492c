//! What a verdict that closes or lowers a claim depends on, beyond the code that it quotes.

use std::collections::BTreeSet;

use shepherd_code::is_test;
use shepherd_code::sources::Sources;
use shepherd_repo::Result;

use crate::{Claim, Event, Id, Record, Support, What};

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
        let mut supports = Vec::from_iter(self.causes.get(id).cloned());
        let since = events.iter().rposition(shows_it).map_or(&[][..], |at| &events[at..]);
        let Some(shown) = since.first().filter(|it| it.change != self.present.change) else {
            return Ok(supports);
        };
        if Some(&shown.scope) != scope {
            if quoted.is_some_and(|it| Some(&it.scope) != scope) {
                supports.extend(changed_callers(claim, sources)?);
            }
            return Ok(supports);
        }
        let questions = since.iter().filter(|event| event.what == What::Questioned);
        let edited: BTreeSet<_> =
            questions.flat_map(|it| &it.rests_on).map(|it| &it.path).collect();
        if quoted.is_some_and(|it| Some(&it.scope) != scope && edited.contains(&it.path)) {
            for path in edited {
                supports.push(Support::file(path, sources)?);
            }
        } else if let Some(path) = claim.path().cloned() {
            // Nothing shows which edit it was, so the verdict holds for these files alone.
            supports.push(Support { path, scope: self.present.change.clone() });
        }
        Ok(supports)
    }
}

/// The scopes in which the change adds a line that names the claim's function.
fn changed_callers(claim: &Claim, sources: &Sources) -> Result<BTreeSet<Support>> {
    let mut callers = BTreeSet::new();
    let Some(name) = &claim.function else { return Ok(callers) };
    for file in sources.change.files.iter().filter(|file| !is_test(&file.path)) {
        for (line, _) in file.added_lines().filter(|(_, text)| text.contains(name.as_str())) {
            let source = sources.head_or_empty(&file.path)?;
            let scope = source.scopes().around(line..=line).digest.clone();
            callers.insert(Support { path: file.path.clone(), scope });
        }
    }
    Ok(callers)
}
