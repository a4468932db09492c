//! A record of a change between real git snapshots.

use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_ledger::{
    Anchor, CheckResult, CheckStatus, Claim, Event, Finding, Id, Origin, Place, Record, Review,
    ReviewInputs, Severity, Support,
};
use shepherd_repo::{Change, Edit, Repository, Snapshot};
use shepherd_testkit::repo::TestRepo;
use shepherd_text::Digest;

use crate::cases::{claim, claim_by, digest, path};

/// As a file's new text, this deletes it.
pub(crate) const GONE: &str = "\0";

pub(crate) struct Work {
    _repo: TestRepo,
    pub(crate) sources: Sources,
    pub(crate) record: Record,
}

impl Work {
    /// A change that adds `files`.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        Self::between(&[], files)
    }

    pub(crate) fn between(base: &[(&str, &str)], edits: &[(&str, &str)]) -> Self {
        let repo = TestRepo::new();
        let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
        let base = edited(&repository.empty_snapshot(), base);
        let sources = sources(&base, &edited(&base, edits));
        Self { _repo: repo, sources, record: Record::default() }
    }

    pub(crate) fn edit(&mut self, files: &[(&str, &str)]) -> &mut Self {
        self.rebase(&[], files)
    }

    /// Edits the base and the head, and looks for the claims' code again.
    pub(crate) fn rebase(&mut self, base: &[(&str, &str)], head: &[(&str, &str)]) -> &mut Self {
        let change = &self.sources.change;
        self.sources = sources(&edited(&change.base, base), &edited(&change.head, head));
        self.record.relocate(&self.sources).unwrap();
        self
    }

    pub(crate) fn claim_at(
        &self,
        severity: Severity,
        file: &str,
        line: u32,
        anchor: Anchor,
    ) -> Claim {
        let source = self.sources.head_or_empty(&path(file)).unwrap();
        let mut claim = claim(severity, "Bug");
        claim.put_at(&source, Place::of(&source, line..=line, anchor));
        claim
    }

    pub(crate) fn scan_claim(&self, file: &str, line: u32) -> Claim {
        let mut claim = claim_by(Origin::Scan, Severity::High);
        claim.put_on_line(&self.sources, &path(file), line).unwrap();
        claim
    }

    pub(crate) fn add(&mut self, claim: Claim) -> Id {
        self.record.add(claim, &self.sources).unwrap()
    }

    /// Enters a reviewer's claim of medium severity, which one verdict closes.
    pub(crate) fn flag(&mut self, file: &str, line: u32) -> Id {
        self.add(self.claim_at(Severity::Medium, file, line, Anchor::Quoted))
    }

    /// Records `events` about the claim's present bytes.
    pub(crate) fn note(&mut self, id: &Id, events: impl IntoIterator<Item = Event>) -> &mut Self {
        for mut event in events {
            event.scope = Digest::default();
            self.record.append(id, event);
        }
        self
    }

    /// `event`, resting on the code around a line.
    pub(crate) fn quoting(&self, mut event: Event, file: &str, line: u32) -> Event {
        let scope = self.claim_at(Severity::Low, file, line, Anchor::Quoted).scope;
        event.rests_on.push(Support { path: path(file), scope });
        event
    }

    pub(crate) fn finding(&self, id: &Id) -> Finding {
        self.record.finding(id).unwrap()
    }

    /// Asserts the status, the place, whether a verifier is due and whether the quote is lost:
    /// "open a.py:2 due lost".
    #[track_caller]
    pub(crate) fn shows(&mut self, id: &Id, expected: &str) -> &mut Self {
        let finding = self.finding(id);
        let due = if finding.awaits_verifier() { " due" } else { "" };
        let lost = if finding.is_as_quoted { "" } else { " lost" };
        assert_eq!(
            format!("{} {}{due}{lost}", finding.status.name(), finding.location()),
            expected
        );
        self
    }
}

pub(crate) fn edited(snapshot: &Snapshot, files: &[(&str, &str)]) -> Snapshot {
    let edits = files.iter().map(|&(name, text)| match text {
        GONE => Edit::Remove(path(name)),
        _ => Edit::Write(path(name), text.into()),
    });
    if files.is_empty() { snapshot.clone() } else { snapshot.edited(edits).unwrap() }
}

fn sources(base: &Snapshot, head: &Snapshot) -> Sources {
    Sources::new(Arc::new(Change::between(base, head).unwrap()), Arc::default())
}

/// A review of the tree `t1` that ran the check `lint`.
pub(crate) fn review(required: bool, status: CheckStatus) -> Review {
    let (name, command) = ("lint".to_owned(), "make lint".to_owned());
    Review {
        tree: "t1".to_owned(),
        inputs: ReviewInputs {
            base_tree: "t0".to_owned(),
            rules: digest("rules"),
            models: Vec::new(),
        },
        coverage: Vec::new(),
        checks: vec![CheckResult::new(name, command, required, status)],
        unapplied: Vec::new(),
        test_gaps: None,
    }
}
