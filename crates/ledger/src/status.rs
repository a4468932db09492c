//! The whole state machine: what a claim's events come to on the present bytes.
//!
//! A claim is open unless an event closes it, and an event closes only the bytes that it judged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shepherd_text::Digest;

use crate::{Actor, Anchor, Claim, Event, Id, Ledger, Origin, Severity, Support, What};

/// The lens whose quick first pass is never taken on trust.
pub const ROUTER: &str = "router";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Open,
    Fixed,
    Dismissed,
    /// Left for a person.
    Deferred,
    Refuted,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_unresolved(self) -> bool {
        matches!(self, Self::Open | Self::Deferred)
    }
}

/// What the files hold now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Present {
    /// A digest of the base and the head.
    pub change: Digest,
    pub scopes: BTreeMap<Id, Digest>,
    /// Of all that events rest on, what is still there.
    pub intact: BTreeSet<Support>,
}

/// Where one claim stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement<'a> {
    pub status: Status,
    pub severity: Severity,
    /// The event that closed or deferred it.
    pub decided_by: Option<&'a Event>,
    /// What verifiers and tests have said of the present bytes, oldest first.
    pub verdicts: Vec<&'a Event>,
    /// A person's dismissal that nobody has lifted. If the claim is open all the same, its code
    /// has changed since, and it is still that person's to decide.
    pub dismissal: Option<&'a Event>,
    /// A person's dismissal of the claim that a verifier calls the same bug, even if it does not
    /// cover this one.
    pub(crate) twins_dismissal: Option<&'a Event>,
    /// Its severity when it was dismissed.
    dismissed_at: Severity,
    pub same_as: Option<&'a Id>,
    /// A verifier has to look at it before the review is complete.
    pub is_due: bool,
    /// Its reviewer and its verifiers agree that the change did not bring it, and no test says otherwise.
    pub is_older: bool,
}

impl Ledger {
    /// `None` if there is no such claim.
    pub fn status(&self, id: &Id, present: &Present) -> Option<Judgement<'_>> {
        self.judge(id, present, &[])
    }

    /// `askers` are the claims whose status waits for this one's, since `same_as` can form a ring.
    fn judge(&self, id: &Id, present: &Present, askers: &[&Id]) -> Option<Judgement<'_>> {
        let is_serious = self.worst_severity(id)?.is_serious();
        let mut tally = Tally::new(self.claim(id)?, is_serious, present, present.scopes.get(id));
        self.events(id).iter().for_each(|event| tally.count(event));
        let twin = tally
            .same_votes
            .last()
            .and_then(|vote| same_as(vote))
            .filter(|twin| !askers.contains(twin));
        let twin = twin.and_then(|twin| self.judge(twin, present, &[askers, &[id]].concat()));
        Some(tally.judgement(twin))
    }
}

/// One pass over a claim's events.
struct Tally<'a, 'p> {
    claim: &'a Claim,
    present: &'p Present,
    scope: Option<&'p Digest>,
    severity: Severity,
    /// The severity if no verdict had lowered it.
    worst_severity: Severity,
    /// At some point in its history it is high or critical, so no one model's word lets it pass.
    is_serious: bool,
    is_requested: bool,
    /// No verifier is needed until its code changes.
    is_taken_on_trust: bool,
    /// The latest change on which it was shown to be true.
    held_on: Option<&'a Digest>,
    was_refuted: bool,
    /// Its scan or check has run on the present change, so runs on others say nothing.
    is_observed: bool,
    test_fails: bool,
    /// Its test passes before the change.
    is_brought_by_the_change: bool,
    verdicts: Vec<&'a Event>,
    refutals: Vec<&'a Event>,
    upholdings: Vec<&'a Event>,
    /// Verdicts that it is less severe, or wrong.
    lower_votes: Vec<&'a Event>,
    same_votes: Vec<&'a Event>,
    same_as: Option<&'a Id>,
    closed: Option<(Status, &'a Event)>,
    dismissal: Option<(&'a Event, Severity)>,
    is_dismissed_here: bool,
    /// A person has asked for this very claim to be open, so no twin's dismissal covers it.
    is_taken_back: bool,
    deferral: Option<&'a Event>,
}

impl<'a, 'p> Tally<'a, 'p> {
    fn new(
        claim: &'a Claim,
        is_serious: bool,
        present: &'p Present,
        scope: Option<&'p Digest>,
    ) -> Self {
        Self {
            claim,
            present,
            scope,
            severity: claim.severity,
            worst_severity: claim.severity,
            is_serious,
            is_requested: false,
            is_taken_on_trust: !(claim.origin.is_reviewer()
                || claim.is_guess && claim.severity >= Severity::Medium)
                || is_slight(claim) && scope == Some(&claim.scope),
            held_on: None,
            was_refuted: false,
            is_observed: false,
            test_fails: false,
            is_brought_by_the_change: false,
            verdicts: Vec::new(),
            refutals: Vec::new(),
            upholdings: Vec::new(),
            lower_votes: Vec::new(),
            same_votes: Vec::new(),
            same_as: None,
            closed: None,
            dismissal: None,
            is_dismissed_here: false,
            is_taken_back: false,
            deferral: None,
        }
    }

    fn count(&mut self, event: &'a Event) {
        self.count_anywhere(event);
        if self.scope != Some(&event.scope) {
            return;
        }
        let is_intact = event.rests_on.iter().all(|it| self.present.intact.contains(it));
        let is_current = event.change == self.present.change;
        match &event.what {
            What::Dismissed if event.by.is_person() => self.is_dismissed_here = true,
            What::Deferred(_) => self.deferral = Some(event),
            // Any edit can make the change the cause of an old bug, as by adding a caller.
            What::Confirmed { severity, .. } => {
                self.confirm(event, *severity, is_intact && (is_current || !event.is_older))
            }
            What::Undecided => self.verdicts.push(event),
            What::Upheld if is_intact && self.dismissal.is_some() => {
                self.verdicts.push(event);
                self.upholdings.push(event);
            }
            What::Questioned if self.claim.origin.is_detector() => self.forget_verdicts(),
            What::Refuted if self.claim.is_guess && is_intact => {
                self.verdicts.push(event);
                self.refutals.push(event);
            }
            // Otherwise only the scan or check itself can say that the problem is gone.
            _ if self.claim.origin.is_detector() => {}
            What::Reported { .. } => {
                self.is_taken_on_trust |= is_slight(self.claim) && !self.was_refuted
            }
            What::TestFailed { .. } => {
                self.closed = None;
                self.test_fails |= is_current;
                self.verdicts.retain(|verdict| verdict.what != What::Refuted);
                self.verdicts.push(event);
                self.refutals.clear();
                self.lower_votes.retain(|vote| vote.what != What::Refuted);
            }
            What::Refuted if is_intact => self.refute(event),
            // Its verdict is void, and the other verdicts stand.
            What::Refuted => self.is_taken_on_trust = false,
            // A test that both fails and passes on the same files is flaky, and shows nothing.
            What::TestPassed if is_current && !self.test_fails => {
                self.closed = Some((Status::Fixed, event))
            }
            What::CheckClean if !self.claim.origin.is_reviewer() => {
                self.closed = Some((Status::Fixed, event));
            }
            What::FixValidated { .. } if is_intact => self.closed = Some((Status::Fixed, event)),
            What::Dismissed if !self.is_serious => self.closed = Some((Status::Dismissed, event)),
            What::Questioned => {
                self.test_fails = false;
                self.start_again();
            }
            // These were about other files, and what came before them is older still.
            What::TestPassed | What::FixValidated { .. } => self.start_again(),
            _ => {}
        }
    }

    /// The part of an event that holds whichever bytes it was about.
    fn count_anywhere(&mut self, event: &'a Event) {
        match &event.what {
            What::Confirmed { severity, same_as, .. } => {
                self.severity = self.severity.max(*severity);
                self.worst_severity = self.worst_severity.max(*severity);
                (self.same_as, self.held_on) = (same_as.as_ref(), Some(&event.change));
            }
            What::TestFailed { test, .. } => {
                self.held_on = Some(&event.change);
                self.is_brought_by_the_change |=
                    test.as_ref().is_some_and(|it| it.introduced == Some(true));
            }
            What::Dismissed if event.by.is_person() => {
                self.dismissal = Some((event, self.severity));
                if self.scope != Some(&event.scope) {
                    // What verifiers said of the present bytes was not about this person's reason.
                    self.verdicts.clear();
                    self.upholdings.clear();
                }
            }
            What::Reopened | What::FixRequested => {
                self.deferral = None;
                self.is_requested |= event.what == What::FixRequested;
                if event.by.is_person() {
                    self.lift_dismissal();
                    // They took its fix back, and no scan or check has looked since.
                    if event.what == What::Reopened && self.claim.origin.is_detector() {
                        self.observe(event, None);
                    }
                }
            }
            What::Detected { .. } => {
                // The scan now says something else, such as that other tests are gone.
                if self.claim.is_guess && !event.reason.is_empty() {
                    self.forget_verdicts();
                }
                self.observe(event, None);
            }
            What::CheckClean | What::FixValidated { .. } if self.claim.origin.is_detector() => {
                self.observe(event, Some((Status::Fixed, event)));
            }
            What::Refuted if event.scope == self.claim.scope => self.was_refuted = true,
            _ => {}
        }
    }

    fn observe(&mut self, event: &'a Event, closed: Option<(Status, &'a Event)>) {
        let is_current = event.change == self.present.change;
        if is_current || !self.is_observed {
            (self.closed, self.is_observed) = (closed, is_current);
        }
    }

    fn lift_dismissal(&mut self) {
        (self.dismissal, self.is_dismissed_here, self.is_taken_back) = (None, false, true);
        self.closed.take_if(|(status, _)| *status == Status::Dismissed);
        self.verdicts.retain(|verdict| verdict.what != What::Upheld);
        self.upholdings.clear();
    }

    fn start_again(&mut self) {
        (self.closed, self.is_taken_on_trust) = (None, false);
        self.forget_verdicts();
    }

    fn forget_verdicts(&mut self) {
        self.severity = self.worst_severity;
        let Self { verdicts, refutals, upholdings, lower_votes, same_votes, .. } = self;
        [verdicts, refutals, upholdings, lower_votes, same_votes].into_iter().for_each(Vec::clear);
    }

    fn confirm(&mut self, event: &'a Event, severity: Severity, is_intact: bool) {
        self.closed.take_if(|_| !self.claim.origin.is_detector());
        self.refutals.clear();
        self.upholdings.clear();
        self.same_votes.retain(|vote| is_intact && same_as(vote) == same_as(event));
        if !is_intact {
            self.verdicts.clear();
            self.lower_votes.clear();
            return;
        }
        self.verdicts.push(event);
        self.same_votes.extend(same_as(event).map(|_| event));
        if severity < self.severity && !self.claim.origin.is_detector() {
            self.vote_lower(event);
        } else {
            self.lower_votes.clear();
        }
    }

    fn refute(&mut self, event: &'a Event) {
        self.verdicts.push(event);
        // A failing test outweighs any verdict.
        if self.test_fails {
            return;
        }
        self.vote_lower(event);
        self.refutals.push(event);
        if self.agree(&self.refutals) {
            let was_true = match self.held_on {
                Some(change) => *change != event.change,
                None => !self.was_refuted,
            };
            self.closed = Some((if was_true { Status::Fixed } else { Status::Refuted }, event));
        }
    }

    fn vote_lower(&mut self, event: &'a Event) {
        self.lower_votes.push(event);
        let stated = self.lower_votes.iter().filter_map(|vote| vote.what.severity());
        if let Some(severity) = stated.max().filter(|_| self.agree(&self.lower_votes)) {
            self.severity = severity;
            self.lower_votes.clear();
        }
    }

    /// Whether these votes are enough to let the claim pass, or to lower it.
    fn agree(&self, votes: &[&Event]) -> bool {
        let [first, others @ ..] = votes else { return false };
        let is_second = |vote: &&Event| {
            vote.by.name() != first.by.name() || matches!(vote.by, Actor::OnlyModel(_))
        };
        !self.is_serious || others.iter().any(is_second)
    }

    /// `twin` is the claim that verifiers call the same bug.
    fn judgement(self, twin: Option<Judgement<'a>>) -> Judgement<'a> {
        let decided_by_a_person = twin.as_ref().and_then(|twin| twin.dismissal);
        // Whoever set a lesser problem aside has not decided about one that blocks.
        let twins_dismissal = twin
            .filter(|twin| twin.status == Status::Dismissed && !self.is_taken_back)
            .filter(|twin| twin.dismissed_at >= self.severity || !self.severity.is_serious())
            .and_then(|twin| {
                Some((twin.decided_by.filter(|it| it.by.is_person())?, twin.dismissed_at))
            });
        let own = self.dismissal.filter(|_| self.is_dismissed_here || self.agree(&self.upholdings));
        let dismissed = own.or(twins_dismissal.filter(|_| self.agree(&self.same_votes)));
        let wrong_guess = self.refutals.last().filter(|_| self.claim.is_guess && !self.is_serious);
        let closed = self.closed.or(wrong_guess.map(|event| (Status::Refuted, *event)));
        let (status, decided_by) = match (closed, dismissed, self.deferral) {
            (Some((status, event)), ..) => (status, Some(event)),
            (None, Some((event, _)), _) => (Status::Dismissed, Some(event)),
            (None, None, Some(event)) => (Status::Deferred, Some(event)),
            (None, None, None) => (Status::Open, None),
        };
        let confirmations = self.verdicts.iter().filter(|it| it.what.severity().is_some());
        let confirmations: Vec<_> = confirmations.copied().collect();
        let may_be_older = self.claim.is_older
            && !(self.is_requested || self.is_brought_by_the_change)
            && confirmations.iter().all(|it| it.is_older);
        let is_older =
            may_be_older && (self.severity < Severity::Medium || self.agree(&confirmations));
        let by_models =
            self.verdicts.iter().filter(|it| !matches!(it.what, What::TestFailed { .. }));
        let is_asked = match by_models.count() {
            0 => self.dismissal.is_some() || !self.is_taken_on_trust && self.verdicts.is_empty(),
            // One vote for letting it pass is worth a second opinion, and no more than one.
            1 => {
                !self.lower_votes.is_empty()
                    || !self.upholdings.is_empty() && self.dismissal.is_some()
                    || twins_dismissal.is_some()
                    || may_be_older && !is_older && !confirmations.is_empty()
            }
            _ => false,
        };
        let has_verifier = !matches!(
            self.claim.origin,
            Origin::Ci { .. } | Origin::Incident { .. } | Origin::TestGap
        );
        let least = if self.is_requested { Severity::Medium } else { Severity::Nit };
        Judgement {
            status,
            is_older,
            severity: self.severity.max(least),
            decided_by,
            verdicts: self.verdicts,
            dismissal: self.dismissal.map(|(event, _)| event),
            twins_dismissal: decided_by_a_person,
            dismissed_at: dismissed.map_or(Severity::Nit, |(_, severity)| severity),
            same_as: self.same_as,
            is_due: status.is_unresolved() && is_asked && has_verifier,
        }
    }
}

fn same_as(event: &Event) -> Option<&Id> {
    match &event.what {
        What::Confirmed { same_as, .. } => same_as.as_ref(),
        _ => None,
    }
}

/// Whether a reviewer's claim costs too little, if false, to be worth a verifier.
fn is_slight(claim: &Claim) -> bool {
    claim.severity < Severity::Medium
        && claim.lens != ROUTER
        && claim.place.as_ref().is_some_and(|place| place.anchor != Anchor::Claimed)
}
