//! All that is known of one change: its ledger, its last review and its fixes.

mod dismissals;
mod last_judged;
mod supports;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shepherd_code::sources::Sources;
use shepherd_repo::{Merged, Result, Snapshot};
use shepherd_text::Digest;

use crate::relocate::{Location, Locator, change_digest, is_intact};
use crate::{
    Actor, CheckStatus, Claim, Event, Finding, Fix, FixState, Id, Judgement, Ledger, LoopProgress,
    Origin, Place, Present, Proof, Resolution, Review, Status, Suggestion, Support, What,
};

/// The version of every stored form of a [`Record`].
pub const RECORD_VERSION: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub ledger: Ledger,
    pub review: Option<Review>,
    pub fixes: Vec<Fix>,
    pub progress: LoopProgress,
    #[serde(skip)]
    present: Present,
    #[serde(skip)]
    locations: BTreeMap<Id, Location>,
    /// The claims whose code is not part of the change, because the base has it.
    #[serde(skip)]
    outside: BTreeSet<Id>,
    /// Those whose code is again as the base has it.
    #[serde(skip)]
    reverted: BTreeSet<Id>,
    /// For a claim whose own code is not in the change, the present state of the files that cause it.
    #[serde(skip)]
    causes: BTreeMap<Id, Support>,
}

/// Why an id as somebody typed it names no one claim.
#[derive(Debug, PartialEq, Eq)]
pub enum NoSuchClaim {
    Unknown,
    Ambiguous(Vec<Id>),
}

impl Record {
    pub fn of(ledger: Ledger) -> Self {
        Self { ledger, ..Self::default() }
    }

    /// Looks for every claim's code in the change. Until then each claim is open.
    pub fn relocate(&mut self, sources: &Sources) -> Result<()> {
        (self.present, self.locations, self.outside) = Default::default();
        self.present.change = change_digest(&sources.change);
        let ids: Vec<_> = self.ledger.claims().map(|(id, _)| id.clone()).collect();
        ids.iter().try_for_each(|id| self.locate(id, sources))
    }

    /// As [`Self::relocate`], for one claim.
    pub fn locate(&mut self, id: &Id, sources: &Sources) -> Result<()> {
        let Some(claim) = self.ledger.claim(id) else { return Ok(()) };
        let events = self.ledger.events(id);
        self.present.change = change_digest(&sources.change);
        for support in events.iter().flat_map(|event| &event.rests_on).collect::<BTreeSet<_>>() {
            if is_intact(support, sources)? {
                self.present.intact.insert(support.clone());
            }
        }
        let (change, locator) =
            (&sources.change, Locator { ledger: &self.ledger, sources, id, claim });
        let causes = locator.causes()?;
        self.present.intact.extend(causes.clone());
        self.causes.extend(causes.map(|causes| (id.clone(), causes)));
        let location = locator.locate(&self.present)?;
        if claim.origin.is_reviewer()
            && location.scope != claim.scope
            && locator.are_in(&change.base, &location.parts)?
        {
            self.reverted.insert(id.clone());
        } else {
            self.reverted.remove(id);
        }
        let is_reported_now = events.iter().any(|event| {
            matches!(event.what, What::Reported { .. }) && event.change == self.present.change
        });
        let is_outside = match claim.origin {
            Origin::Ci { .. } | Origin::Incident { .. } => {
                events.iter().all(|event| event.scope != location.scope)
            }
            Origin::Scan | Origin::Check { .. } | Origin::TestGap | Origin::Thread { .. } => false,
            _ if claim.base == change.base.tree().as_str() || is_reported_now => false,
            // Dismissed code may have been merged with its fault, and this change edits it.
            _ if events.iter().any(|it| it.what == What::Dismissed && it.by.is_person())
                && !locator.are_in(&change.base, &location.parts)? =>
            {
                false
            }
            _ => locator.is_in(&change.base, &location)?,
        };
        if is_outside {
            self.outside.insert(id.clone())
        } else {
            self.outside.remove(id)
        };
        self.present.scopes.insert(id.clone(), location.scope.clone());
        self.locations.insert(id.clone(), location);
        Ok(())
    }

    /// Whether the claim was about a change that `default_branch` has since taken in.
    pub fn is_merged(&self, id: &Id, default_branch: &Snapshot, sources: &Sources) -> Result<bool> {
        let (Some(claim), Some(location)) = (self.ledger.claim(id), self.locations.get(id)) else {
            return Ok(false);
        };
        if claim.origin.is_detector() {
            let is_fixed = self.judgement(id).is_some_and(|it| it.status == Status::Fixed);
            return Ok(is_fixed && claim.base != sources.change.base.tree().as_str());
        }
        Ok(self.outside.contains(id)
            && Locator { ledger: &self.ledger, sources, id, claim }
                .is_in(default_branch, location)?)
    }

    /// Enters a claim about the change as it is now.
    pub fn add(&mut self, claim: Claim, sources: &Sources) -> Result<Id> {
        let base = sources.change.base.tree().to_string();
        let id = self.ledger.add(Claim { base, ..claim });
        self.locate(&id, sources)?;
        Ok(id)
    }

    /// Records an event about the claim's present bytes, unless it names others. Whatever it rests
    /// on must be in the present files.
    pub fn append(&mut self, id: &Id, mut event: Event) {
        if event.scope == Digest::default() {
            event.scope = self.present.scopes.get(id).cloned().unwrap_or_default();
        }
        event.change = self.present.change.clone();
        event.is_base_code =
            self.reverted.contains(id) && self.present.scopes.get(id) == Some(&event.scope);
        // A verifier who finds less fault in unchanged code has judged what the change does to it.
        let lowers = |to| self.judgement(id).is_some_and(|it| to < it.severity);
        if matches!(event.what, What::Refuted | What::Upheld)
            || event.what.severity().is_some_and(lowers)
        {
            event.rests_on.extend(self.causes.get(id).cloned());
        }
        event.rests_on.sort();
        event.rests_on.dedup();
        event.rests_on.retain(|support| support.scope != event.scope);
        self.present.intact.extend(event.rests_on.iter().cloned());
        if self.present.scopes.get(id) == Some(&event.scope)
            && self.ledger.claim(id).is_some_and(|it| !it.origin.is_reviewer())
        {
            self.outside.remove(id);
        }
        self.ledger.append(id, event);
    }

    /// As [`Self::append`], for an event that rests on nothing else.
    pub fn note(&mut self, id: &Id, what: What, by: Actor, reason: &str) {
        self.append(id, Event::new(what, by, reason));
    }

    pub fn judgement(&self, id: &Id) -> Option<Judgement<'_>> {
        self.ledger.status(id, &self.present)
    }

    /// A record of the one claim and those that it could be the same as, for a verifier to add to.
    pub fn excerpt(&self, ids: &[&Id]) -> Self {
        let mut excerpt = Self::default();
        (excerpt.present.change, excerpt.present.intact) =
            (self.present.change.clone(), self.present.intact.clone());
        for &id in ids {
            excerpt.ledger.union(self.ledger.only(id));
            excerpt
                .present
                .scopes
                .extend(self.present.scopes.get(id).map(|it| (id.clone(), it.clone())));
            excerpt.reverted.extend(self.reverted.get(id).cloned());
            excerpt.causes.extend(self.causes.get(id).map(|it| (id.clone(), it.clone())));
            excerpt.locations.extend(self.locations.get(id).map(|it| (id.clone(), it.clone())));
        }
        excerpt
    }

    /// Takes in the events that were added to an [`Self::excerpt`] of it.
    pub fn rejoin(&mut self, excerpt: Self) {
        self.ledger.union(excerpt.ledger);
        self.present.intact.extend(excerpt.present.intact);
    }

    /// Whether the claim is about something that this change does.
    pub fn is_about_the_change(&self, id: &Id) -> bool {
        let applies = |name: &str| {
            let checks = self.review.as_ref().map(|review| &review.checks);
            checks.is_none_or(|all| {
                all.iter().any(|it| it.name == name && it.status != CheckStatus::NotApplicable)
            })
        };
        match self.ledger.claim(id).map(|claim| &claim.origin) {
            Some(Origin::Check { name }) => applies(name),
            origin => origin.is_some() && !self.outside.contains(id),
        }
    }

    /// One claim by itself, whichever change it is about.
    pub fn finding_anywhere(&self, id: &Id) -> Option<Finding> {
        let (claim, judgement) = (self.ledger.claim(id)?, self.judgement(id)?);
        let mut finding =
            Finding::new(id, claim, self.ledger.events(id), &judgement, &self.present.change);
        if let Some(Location { scope, place, is_as_quoted, .. }) = self.locations.get(id).cloned() {
            let quote = |place: &Option<Place>| place.as_ref().map(|it| it.quote.clone());
            if let Some(Suggestion::Exact(text)) = &claim.suggestion
                && quote(&place) != quote(&claim.place)
            {
                finding.suggestion = Some(Suggestion::Advice(text.clone()));
            }
            // Once it is fixed, what it was about says more than whatever stands there now.
            let place = if is_as_quoted || finding.status != Status::Fixed {
                place
            } else {
                claim.place.clone()
            };
            (finding.scope, finding.place, finding.is_as_quoted) = (scope, place, is_as_quoted);
        }
        Some(finding)
    }

    /// One claim by itself. If it is not about the change, it reads as dismissed for that reason.
    pub fn finding(&self, id: &Id) -> Option<Finding> {
        let mut finding = self.finding_anywhere(id)?;
        // The experiment was made, whether or not a person takes the patch.
        let waits = finding.status == Status::Deferred && finding.proof == Proof::Reproduced;
        if waits && self.held_patch(id).is_some_and(|fix| fix.proof == Proof::Proved) {
            finding.proof = Proof::Proved;
        }
        if finding.is_unresolved() && !self.is_about_the_change(id) {
            finding.status = Status::Dismissed;
            finding.resolution = Some(Resolution {
                by: Actor::Shepherd.to_string(),
                reason: "it is no longer part of this change".to_owned(),
                actor: Actor::Shepherd,
                deferral: None,
                is_recent: true,
            });
        }
        Some(finding)
    }

    /// The findings about the change, worst first.
    pub fn findings(&self) -> Vec<Finding> {
        let ids = self.ledger.claims().map(|(id, _)| id).filter(|id| self.is_about_the_change(id));
        let mut findings: Vec<_> = ids.filter_map(|id| self.finding(id)).collect();
        group(&mut findings);
        findings.sort_by_cached_key(Finding::rank);
        findings
    }

    /// The claim whose id starts with `typed`. Of several, the one that is unresolved.
    pub fn find(&self, typed: &str) -> std::result::Result<Id, NoSuchClaim> {
        let typed = typed.trim().to_ascii_lowercase();
        let ids = self.ledger.claims().map(|(id, _)| id);
        let all: Vec<_> = ids
            .filter(|id| !typed.is_empty() && id.as_str().starts_with(&typed))
            .cloned()
            .collect();
        let is_unresolved = |id: &&Id| self.finding(id).is_some_and(|it| it.is_unresolved());
        let unresolved: Vec<_> = all.iter().filter(is_unresolved).collect();
        match (all.as_slice(), unresolved.as_slice()) {
            ([], _) => Err(NoSuchClaim::Unknown),
            ([id], _) => Ok(id.clone()),
            // Ids from an older format can be alike in all that is shown of them.
            (_, [id]) if all.iter().all(|it| it.to_string() == id.to_string()) => Ok((*id).clone()),
            _ => Err(NoSuchClaim::Ambiguous(all)),
        }
    }

    /// Whether the claim's code is now in a state that has been claimed or judged before.
    pub fn has_known_scope(&self, id: &Id) -> bool {
        self.ledger.scopes(id).any(|scope| Some(scope) == self.present.scopes.get(id))
    }

    /// The code that a person who speaks of the claim has in mind: the present code if it has been
    /// judged, and otherwise the last that was.
    pub fn scope_on_show(&self, id: &Id) -> Digest {
        let present = self.present.scopes.get(id).filter(|_| self.has_known_scope(id));
        present.or(self.ledger.scopes(id).next_back()).cloned().unwrap_or_default()
    }

    /// Whether `tree` was reviewed, and no fix has landed since.
    pub fn describes(&self, tree: &str) -> bool {
        self.progress.tree == tree && self.review.as_ref().is_some_and(|review| review.tree == tree)
    }

    /// Adds a fix, in place of any patch that was held for the same finding.
    pub fn add_fix(&mut self, fix: Fix) {
        self.turn_down_patch(&fix.id);
        self.fixes.push(fix);
    }

    pub fn held_patch(&self, id: &Id) -> Option<&Fix> {
        self.fixes.iter().find(|fix| fix.id == *id && !fix.has_landed())
    }

    /// Hands back to triage each finding that waits on a patch which no longer fits `head`, as
    /// one from another branch may not.
    pub fn reopen_where_patches_conflict(&mut self, head: &Snapshot) {
        for fix in self.fixes_on_show() {
            if let FixState::Held { patch, .. } = &fix.state
                && matches!(patch.apply_to(head), Ok(Merged::Conflicts(_)))
            {
                self.note(&fix.id, What::Reopened, Actor::Shepherd, "its patch no longer fits");
            }
        }
    }

    pub fn turn_down_patch(&mut self, id: &Id) {
        self.fixes.retain(|fix| fix.id != *id || fix.has_landed());
    }

    /// The fixes that landed, and the patches that wait for a person on the present files.
    pub fn fixes_on_show(&self) -> Vec<Fix> {
        let waits =
            |fix: &Fix| self.finding(&fix.id).is_some_and(|it| it.status == Status::Deferred);
        self.fixes.iter().filter(|fix| fix.has_landed() || waits(fix)).cloned().collect()
    }

    /// The findings of all claims, whether or not they are about the change.
    pub fn all_findings(&self) -> impl Iterator<Item = Finding> {
        self.ledger.claims().filter_map(|(id, _)| self.finding(id))
    }

    /// Makes the next review read the whole change and verify what is open, and triage try again
    /// where it gave up.
    pub fn start_afresh(&mut self) {
        for finding in self.findings() {
            if finding.status == Status::Deferred && self.held_patch(&finding.id).is_none() {
                self.note(&finding.id, What::Reopened, Actor::Shepherd, "--fresh");
            }
            if finding.is_unresolved()
                && self.judgement(&finding.id).is_some_and(|it| !it.verdicts.is_empty())
            {
                self.note(&finding.id, What::Questioned, Actor::Shepherd, "--fresh");
            }
        }
        self.forget_coverage();
    }

    /// Makes the next review read the whole change.
    pub fn forget_coverage(&mut self) {
        if let Some(review) = &mut self.review {
            review.inputs.rules = Digest::default();
        }
    }
}

/// Puts the unresolved findings of one bug under the first of them, at the severity of the worst.
fn group(findings: &mut [Finding]) {
    let unresolved = findings.iter().enumerate().filter(|(_, finding)| finding.is_unresolved());
    let index: BTreeMap<&Id, usize> = unresolved.map(|(at, finding)| (&finding.id, at)).collect();
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for &member in index.values() {
        let mut chain = vec![member];
        let lead = loop {
            let last = chain[chain.len() - 1];
            // Under one of the team's, a personal finding would be posted, and could make it block.
            let next = (findings[last].same_as.as_ref().and_then(|id| index.get(id)))
                .filter(|next| findings[**next].is_personal() == findings[last].is_personal());
            let Some(&next) = next else { break last };
            if let Some(ring) = chain.iter().position(|at| *at == next) {
                break chain[ring..].iter().copied().fold(next, usize::min);
            }
            chain.push(next);
        };
        groups.entry(lead).or_default().extend((lead != member).then_some(member));
    }
    for (lead, members) in groups {
        let worst =
            members.iter().map(|at| findings[*at].severity).fold(findings[lead].severity, Ord::max);
        let is_older = members.iter().chain([&lead]).all(|at| findings[*at].is_older);
        (findings[lead].severity, findings[lead].is_older) = (worst, is_older);
        for at in members {
            (findings[at].severity, findings[at].is_duplicate) = (worst, true);
            findings[at].is_older = is_older;
            let member = findings[at].clone();
            findings[lead].duplicates.push(member);
        }
    }
}
