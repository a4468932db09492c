//! What a person's dismissal means for later changes and for fixers.

use shepherd_code::sources::Sources;
use shepherd_repo::{RepoPath, Result};

use crate::{Actor, Claim, Contested, Finding, Id, Ledger, Place, Record, Status, What};

impl Record {
    /// If a person has dismissed the claim, enters a new one: that the edits to `causes` make their
    /// reason untrue. Verifiers judge that like any other, and the dismissal stands for its own.
    pub fn contest_dismissal(
        &mut self,
        id: &Id,
        causes: Vec<RepoPath>,
        sources: &Sources,
    ) -> Result<Option<Id>> {
        let judgement = self.judgement(id).filter(|it| it.status == Status::Dismissed);
        let (Some((dismissal, severity)), Some(claim), Some(location)) = (
            judgement.and_then(|it| Some((it.dismissal?, it.severity))),
            self.ledger.claim(id).filter(|claim| claim.origin.is_reviewer()),
            self.locations.get(id),
        ) else {
            return Ok(None);
        };
        // The person has seen these very files.
        if dismissal.change == self.present.change {
            return Ok(None);
        }
        let contests = Some(Contested { id: id.clone(), dismissed_by: dismissal.by.to_string() });
        let is_open = |id| self.finding(id).is_some_and(|it| it.is_unresolved());
        if let Some((id, _)) =
            self.ledger.claims().find(|it| it.1.contests == contests && is_open(it.0))
        {
            return Ok(Some(id.clone()));
        }
        let mut claim = Claim { severity, contests, suggestion: None, ..claim.clone() };
        claim.body += &format!(
            "\n\nThe claim is that a later edit makes this untrue, which {} gave as the reason to \
             dismiss {id}: {}",
            dismissal.by, dismissal.reason
        );
        if let Some(place) = location.place.clone() {
            claim.put_at(&*sources.head_or_empty(&place.path)?, place);
        }
        claim.blame_on(causes, &sources.change.head)?;
        let id = self.add(claim, sources)?;
        if self.ledger.events(&id).is_empty() {
            // However slight it is, only verifiers can go against a person.
            self.note(&id, What::Questioned, Actor::Shepherd, "it contests a dismissal");
        }
        Ok(Some(id))
    }

    /// The lines that no fixer may change unasked: those of findings that wait for a person, and of
    /// reviewers' findings that one has dismissed, here or among the user's other `dismissals`.
    pub fn places_left_to_a_person(
        &self,
        dismissals: &Ledger,
        sources: &Sources,
    ) -> Result<Vec<Place>> {
        // Like words or a like place may be the very thing that a person chose to keep.
        let is_kept = |finding: &Finding| {
            finding.origin.is_reviewer()
                && (finding.is_dismissed_by_a_person() || finding.reserved_for.is_some())
        };
        let mut others = Self::of(dismissals.select(|id, _| self.ledger.claim(id).is_none()));
        others.relocate(sources)?;
        let others = others.all_findings().filter(|it| it.is_as_quoted && is_kept(it));
        let own = self.all_findings().filter(|it| it.status == Status::Deferred || is_kept(it));
        Ok(own.chain(others).filter_map(|finding| finding.place).collect())
    }
}
