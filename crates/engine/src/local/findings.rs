//! What the user does with single findings: shows, dismisses and reopens them. No model is asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_ledger::{Actor, Event, Finding, Fix, Id, Record, Status, What};
use shepherd_repo::{Change, Repository, Snapshot};
use shepherd_secrets::Masker;

use super::Store;
use crate::base::{Error, Folders, Result};
use crate::review::USER;

/// Every finding that this machine knows of in one repository.
pub struct Findings {
    store: Store,
    sources: Sources,
    /// For a claim that is known only from a pull request, that pull request's files.
    elsewhere: BTreeMap<Id, Arc<Sources>>,
    record: Record,
    /// The ids of this branch's findings, which win where a short id fits several.
    listed: Vec<Id>,
    masker: Arc<Masker>,
}

impl Findings {
    pub fn open(folders: &Folders, repository: &Repository, masker: Arc<Masker>) -> Result<Self> {
        let store = Store::open(folders, repository)?;
        let (files, _) = repository.working_snapshot()?;
        // The base may have been rebased away, and only renames depend on it.
        let base = store.last_base()?.and_then(|base| repository.snapshot(&base).ok());
        let change = Change::between(base.as_ref().unwrap_or(&files), &files)?;
        let sources = Sources::new(Arc::new(change), masker.clone());
        let (listing, mut claims) = store.branch(&sources)?.unwrap_or_default();
        claims.union(store.patches_at_hand(repository, &sources)?);
        claims.union(store.claims(|_| true)?);
        let old_receipt = store.receipt(&sources, None, false)?.unwrap_or_default().1;
        let mut elsewhere = BTreeMap::new();
        let pulls = store.pulls()?.into_iter().map(|pull| (pull.claims, pull.head.parse().ok()));
        for (mut copy, head) in [(old_receipt, None)].into_iter().chain(pulls) {
            copy.ledger = copy.ledger.select(|id, _| claims.ledger.claim(id).is_none());
            // No ref names the head, so git may have pruned it.
            if let Some(files) = head.and_then(|head| repository.snapshot(&head).ok()) {
                let change = Arc::new(Change::between(&files, &files)?);
                let sources = Arc::new(Sources::new(change, masker.clone()));
                elsewhere.extend(copy.ledger.claims().map(|(id, _)| (id.clone(), sources.clone())));
            }
            claims.union(copy);
        }
        claims.ledger.union(store.dismissals(&sources)?);
        let mut record = Record::of(claims.ledger);
        record.fixes = [claims.patches, listing.landed].concat();
        Ok(Self {
            store,
            sources,
            elsewhere,
            record,
            listed: listing.claims.into_keys().collect(),
            masker,
        })
    }

    /// The user's files, against which a patch or a test is shown.
    pub fn files(&self) -> &Snapshot {
        &self.sources.change.head
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    pub fn is_on_this_branch(&self, id: &Id) -> bool {
        self.listed.contains(id)
    }

    /// The finding whose id starts with `typed`, and its fixes.
    pub fn show(&mut self, typed: &str) -> Result<(Finding, Vec<Fix>)> {
        let finding = self.find(typed)?;
        let fixes = self.record.fixes.iter().filter(|fix| fix.id == finding.id);
        let fixes =
            fixes.filter(|it| it.has_landed() || finding.is_unresolved()).cloned().collect();
        Ok((finding, fixes))
    }

    /// Sets one claim aside until its code changes.
    pub fn dismiss(&mut self, typed: &str, reason: &str) -> Result<Finding> {
        let finding = self.find(typed)?;
        if matches!(finding.status, Status::Fixed | Status::Refuted) {
            let problem = format!("{} is already {}", finding.id, finding.status.name());
            return Err(Error::Refused { problem, hint: "there is nothing to dismiss".to_owned() });
        }
        let mut event = Event::new(
            What::Dismissed,
            Actor::Person(USER.to_owned()),
            &self.sources.masker().mask(reason),
        );
        // The user speaks of the code that was reviewed, which may have been edited since.
        event.scope = self.record.scope_on_show(&finding.id);
        self.save(&finding.id, event)?;
        Ok(finding)
    }

    /// Takes a dismissal back.
    pub fn reopen(&mut self, typed: &str) -> Result<Finding> {
        let finding = self.find(typed)?;
        if self.dismissal(&finding.id).is_none()
            && finding.reserved_for.as_deref() != Some(USER)
            && !finding.is_dismissed_by_a_person()
        {
            let problem = format!("you have not dismissed {}", finding.id);
            return Err(Error::Refused {
                problem,
                hint: "`shepherd dismiss --list` shows what you have".to_owned(),
            });
        }
        let mut event =
            Event::new(What::Reopened, Actor::Person(USER.to_owned()), "took the dismissal back");
        event.scope = self.record.scope_on_show(&finding.id);
        self.save(&finding.id, event)?;
        Ok(finding)
    }

    /// Notes that the fix for `id` is out of the files, and gives the finding if that opens one.
    pub fn fix_was_undone(&mut self, id: &str) -> Result<Option<Finding>> {
        let claim = self.record.ledger.claims().find(|(it, _)| it.as_str() == id);
        let Some(id) = claim.map(|(id, _)| id.clone()) else { return Ok(None) };
        let open = self.located(&id)?.filter(|_| self.dismissal(&id).is_none());
        let Some(finding) = open else { return Ok(None) };
        let user = Actor::Person(USER.to_owned());
        if finding.status == Status::Fixed && !finding.origin.is_detector() {
            // That verdict was given with the fix in place.
            self.record.note(&id, What::Questioned, user.clone(), "its fix was taken back");
        }
        self.record.note(&id, What::Reopened, user, "took the fix back");
        let mut own = Record::of(self.record.ledger.only(&id));
        own.fixes.extend(self.record.held_patch(&id).cloned());
        self.store.save_claims(&own)?;
        Ok(Some(finding))
    }

    /// The findings that the user has dismissed on any branch, each with their reason.
    pub fn dismissed(&mut self) -> Result<Vec<(Finding, String)>> {
        let reasons = self
            .record
            .ledger
            .claims()
            .filter_map(|(id, _)| Some((id.clone(), self.dismissal(id)?)));
        let mut dismissed = Vec::new();
        for (id, reason) in reasons.collect::<Vec<_>>() {
            dismissed.extend(self.located(&id)?.map(|finding| (finding, reason)));
        }
        dismissed.sort_by_cached_key(|(finding, _)| finding.rank());
        Ok(dismissed)
    }

    fn dismissal(&self, id: &Id) -> Option<String> {
        let event = self.record.judgement(id)?.dismissal?;
        (event.by == Actor::Person(USER.to_owned())).then(|| event.reason.clone())
    }

    fn save(&mut self, id: &Id, event: Event) -> Result<()> {
        self.record.append(id, event);
        self.store.save_dismissal(self.record.ledger.only(id))
    }

    fn find(&mut self, typed: &str) -> Result<Finding> {
        let own = Record::of(self.record.ledger.select(|id, _| self.listed.contains(id)));
        let id =
            own.find(typed).or_else(|_| self.record.find(typed)).map_err(Error::no_such(typed))?;
        self.located(&id)?.ok_or_else(|| Error::UnknownFinding(typed.to_owned()))
    }

    /// Looks for the code of this claim alone, and of those that it is the same bug as.
    fn located(&mut self, id: &Id) -> Result<Option<Finding>> {
        let (mut next, mut seen) = (Some(id.clone()), Vec::new());
        while let Some(id) = next.filter(|id| !seen.contains(id)) {
            self.record.locate(&id, self.elsewhere.get(&id).map_or(&self.sources, Arc::as_ref))?;
            next = self.record.judgement(&id).and_then(|it| it.same_as.cloned());
            seen.push(id);
        }
        Ok(self.record.finding_anywhere(id))
    }
}
