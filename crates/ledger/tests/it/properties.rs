//! Random histories over several stores of one ledger.
//!
//! The oracle does not compute a status. It lists what must be in the history of a blocking claim
//! that does not block.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use shepherd_ledger::{
    Actor, Claim, Event, Id, Judgement, Ledger, Origin, Present, Severity, Status, What,
};

use crate::cases::*;

const SEEDS: u64 = 100;
const STEPS: usize = 80;
const STORES: usize = 3;
const FUNCTIONS: usize = 2;
const MODELS: [&str; 3] = ["a", "b", "c"];

/// The version of each thing. There are few, so that old bytes often come back.
#[derive(Debug, Clone, Copy, Default)]
struct Files {
    functions: [u8; FUNCTIONS],
    caller: u8,
    base: u8,
}

impl Files {
    fn function(self, at: u32) -> String {
        format!("function {at}, version {}", self.functions[at as usize])
    }

    fn caller(self) -> String {
        format!("caller, version {}", self.caller)
    }

    /// A claim's `offset` is the number of its function.
    fn present(self, ledger: &Ledger) -> Present {
        let scopes =
            ledger.claims().map(|(id, it)| (id.clone(), digest(&self.function(it.offset))));
        Present {
            change: digest(&format!("{self:?}")),
            scopes: scopes.collect(),
            intact: [support(&self.caller())].into(),
        }
    }
}

struct World {
    rng: Rng,
    files: Files,
    stores: [Ledger; STORES],
    /// The store that this step works on.
    at: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            files: Files::default(),
            stores: Default::default(),
            at: 0,
        }
    }

    fn ledger(&self) -> &Ledger {
        &self.stores[self.at]
    }

    fn judgement(&self, id: &Id) -> Judgement<'_> {
        self.ledger().status(id, &self.files.present(self.ledger())).unwrap()
    }

    fn any_claim(&mut self) -> Option<Id> {
        let ids: Vec<_> = self.ledger().claims().map(|(id, _)| id.clone()).collect();
        self.rng.choice(ids)
    }

    /// One that is dismissed, if there is one.
    fn any_twin(&mut self, id: &Id) -> Option<Id> {
        let is_dismissed = |it: &&Id| *it != id && self.judgement(it).status == Status::Dismissed;
        let dismissed = self.ledger().claims().map(|(id, _)| id).find(is_dismissed);
        dismissed.cloned().or_else(|| self.any_claim())
    }

    fn any_model(&mut self) -> Actor {
        let name = self.rng.choice(MODELS).unwrap().to_owned();
        if self.rng.u8(..10) == 0 { Actor::OnlyModel(name) } else { Actor::Model(name) }
    }

    fn step(&mut self) {
        self.at = self.rng.usize(..STORES);
        match (self.rng.u8(..21), self.any_claim()) {
            (_, None) | (0 | 20, _) => self.report(),
            (1..=2, _) => self.files.functions[self.rng.usize(..FUNCTIONS)] = self.rng.u8(..3),
            (3, _) => self.files.caller = self.rng.u8(..2),
            (4, _) => self.files.base = self.rng.u8(..2),
            (5..=8, _) => {
                let other = self.stores[self.rng.usize(..STORES)].clone();
                self.stores[self.at].union(other);
            }
            (9..=13, Some(id)) => self.verify(&id),
            (_, Some(id)) => self.anything_else(&id),
        }
    }

    fn report(&mut self) {
        let severities = [Severity::Low, Severity::Medium, Severity::High, Severity::Critical];
        let mut claim = claim(self.rng.choice(severities).unwrap(), "Bug");
        claim.offset = self.rng.u32(..FUNCTIONS as u32);
        claim.scope = digest(&self.files.function(claim.offset));
        claim.lens = self.rng.choice(["correctness", "security"]).unwrap().to_owned();
        match self.rng.u8(..8) {
            0 => claim.origin = Origin::Scan,
            1 => claim.origin = thread(),
            _ => {}
        }
        self.stores[self.at].add(claim);
    }

    /// Verifiers who mostly agree with each other, whatever the truth is. Some are not asked for.
    fn verify(&mut self, id: &Id) {
        let mut what = self.any_verdict(id);
        for answers in 1.. {
            self.append(id, what.clone(), None);
            if !self.judgement(id).is_due || self.rng.u8(..8) == 0 {
                return;
            }
            assert!(answers < 2, "a third verifier is asked: {:#?}", self.ledger().events(id));
            if self.rng.u8(..4) == 0 {
                what = self.any_verdict(id);
            }
        }
    }

    fn any_verdict(&mut self, id: &Id) -> What {
        let (severity, is_reserved) =
            (self.judgement(id).severity, self.judgement(id).dismissal.is_some());
        let is_reviewers = self.ledger().claim(id).unwrap().origin.is_reviewer();
        let confirmed = |severity, same_as| What::Confirmed { severity, same_as, offset: None };
        match self.rng.u8(..10) {
            0 => What::Undecided,
            1 => confirmed(severity, None),
            2..=3 => confirmed(self.rng.choice(Severity::WORST_FIRST).unwrap(), None),
            4..=6 if is_reviewers => confirmed(severity, self.any_twin(id)),
            _ if is_reserved => What::Upheld,
            _ => What::Refuted,
        }
    }

    fn anything_else(&mut self, id: &Id) {
        let events = [
            dismissed(),
            dismissed(),
            dismissed(),
            reopened(),
            event(What::FixRequested, ann()),
            event(What::Dismissed, model("a")),
            ours(What::Reopened),
            deferred(),
            questioned(),
            reported("style"),
            test_failed(),
            ours(What::TestPassed),
            detected(2),
            ours(What::CheckClean),
            fixed(),
        ];
        let Event { what, by, .. } = self.rng.choice(events).unwrap();
        self.append(id, what, Some(by));
    }

    fn append(&mut self, id: &Id, what: What, by: Option<Actor>) {
        let may_quote = by.is_none() || what == fixed().what;
        let function = self.files.function(self.ledger().claim(id).unwrap().offset);
        let mut event = event(what, by.unwrap_or_else(|| self.any_model()))
            .on(&function)
            .during(&format!("{:?}", self.files))
            .because("Why.");
        if may_quote && self.rng.bool() {
            event = event.resting_on(&self.files.caller());
        }
        self.stores[self.at].append(id, event);
    }
}

/// Reads the history of one claim.
struct Oracle<'a> {
    ledger: &'a Ledger,
    present: &'a Present,
    id: &'a Id,
}

impl<'a> Oracle<'a> {
    fn claim(&self) -> &'a Claim {
        self.ledger.claim(self.id).unwrap()
    }

    fn was_ever_blocking(&self) -> bool {
        self.claim().severity.is_serious()
            || self.ledger.events(self.id).iter().any(confirms_blocking)
    }

    fn is_here(&self, event: &Event) -> bool {
        event.scope == self.present.scopes[self.id]
    }

    fn is_now(&self, event: &Event) -> bool {
        event.change == self.present.change
    }

    /// The events after the last one that `ends` what came before.
    fn since(&self, ends: impl Fn(&Event) -> bool) -> &'a [Event] {
        self.ledger.events(self.id).rsplit(ends).next().unwrap()
    }

    /// The events on the present bytes, with all that they rest on, that nothing has overtaken.
    fn standing(&self, overtakes: impl Fn(&Event) -> bool) -> Vec<&'a Event> {
        let events =
            self.since(|it| self.is_here(it) && (it.what == What::Questioned || overtakes(it)));
        let is_intact = |it: &Event| it.rests_on.iter().all(|it| self.present.intact.contains(it));
        events.iter().filter(|it| self.is_here(it) && is_intact(it)).collect()
    }

    fn why_closed(&self) -> Option<&'static str> {
        let is_fix = |it: &Event| matches!(it.what, What::FixValidated { .. });
        let is_failure = |it: &Event| matches!(it.what, What::TestFailed { .. });
        if self.claim().origin.is_detector() {
            let is_detection = |it: &Event| matches!(it.what, What::Detected { .. });
            let runs = self.ledger.events(self.id).iter();
            let runs =
                runs.filter(|it| is_detection(it) || is_fix(it) || it.what == What::CheckClean);
            let last = runs.clone().rfind(|it| self.is_now(it)).or(runs.clone().next_back())?;
            return (!is_detection(last)).then_some("a clean scan");
        }
        let standing =
            self.standing(|it| is_failure(it) || matches!(it.what, What::Confirmed { .. }));
        let fails_now = self.standing(|_| false).iter().any(|it| is_failure(it) && self.is_now(it));
        let passes_now = standing.iter().any(|it| it.what == What::TestPassed && self.is_now(it));
        let is_clean = standing.iter().any(|it| it.what == What::CheckClean);
        first_of([
            (standing.iter().any(|it| is_fix(it)), "a validated fix"),
            (passes_now && !fails_now, "a passing test"),
            (is_clean && !self.claim().origin.is_reviewer(), "a clean check"),
            (two_agree(&standing, |it| it.what == What::Refuted) && !fails_now, "two refutals"),
        ])
    }

    fn is_lowered(&self) -> bool {
        let is_lower = |it: &Event| matches!(it.what, What::Refuted | What::Confirmed { .. });
        !self.claim().origin.is_detector() && two_agree(&self.standing(confirms_blocking), is_lower)
    }

    /// `twins_left` ends the search in a ring of twins.
    fn why_dismissed(&self, twins_left: usize) -> Option<&'static str> {
        let is_undo = |it: &Event| it.by.is_person() && it.what != What::Dismissed;
        let is_dismissal = |it: &Event| it.by.is_person() && it.what == What::Dismissed;
        let unlifted = self.since(is_undo);
        let dismissals: Vec<_> = unlifted.iter().filter(|it| is_dismissal(it)).collect();
        let after = |events: &'a [Event], mut votes: Vec<&'a Event>| {
            votes.retain(|vote| events.iter().any(|it| std::ptr::eq(it, *vote)));
            votes
        };
        let unopposed = self.standing(|it| matches!(it.what, What::Confirmed { .. }));
        let is_upheld =
            two_agree(&after(self.since(is_dismissal), unopposed), |it| it.what == What::Upheld);
        let is_covered_by = |twin: &Id| {
            let names_it = |it: &Event| matches!(&it.what, What::Confirmed { same_as: Some(id), .. } if id == twin);
            let votes =
                self.standing(|it| matches!(it.what, What::Confirmed { .. }) && !names_it(it));
            let twin = Oracle { id: twin, ..*self };
            two_agree(&after(unlifted, votes), names_it)
                && if twin.was_ever_blocking() {
                    twin.why_dismissed(twins_left - 1).is_some()
                } else {
                    self.is_lowered()
                }
        };
        first_of([
            (dismissals.iter().any(|it| self.is_here(it)), "a person's dismissal"),
            (!dismissals.is_empty() && is_upheld, "an upheld dismissal"),
            (
                twins_left > 0 && self.ledger.claims().any(|(id, _)| is_covered_by(id)),
                "a twin's dismissal",
            ),
        ])
    }
}

fn confirms_blocking(event: &Event) -> bool {
    matches!(event.what, What::Confirmed { severity, .. } if severity.is_serious())
}

fn two_agree(events: &[&Event], is_vote: impl Fn(&Event) -> bool) -> bool {
    let voters: Vec<_> = events.iter().filter(|it| is_vote(it)).map(|it| &it.by).collect();
    let names: BTreeSet<_> = voters.iter().map(|it| it.name()).collect();
    names.len() > 1 || voters.iter().skip(1).any(|it| matches!(it, Actor::OnlyModel(_)))
}

fn first_of<const N: usize>(reasons: [(bool, &'static str); N]) -> Option<&'static str> {
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

/// The world at the end of each of some histories.
fn worlds() -> impl Iterator<Item = (u64, World)> {
    (0..SEEDS / 5).map(|seed| {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        (seed, world)
    })
}

fn union(one: &Ledger, other: &Ledger) -> Ledger {
    let mut both = one.clone();
    both.union(other.clone());
    both
}

#[test]
fn a_blocking_claim_blocks_unless_an_event_closes_that_very_claim_on_the_present_bytes() {
    let mut reached: BTreeMap<_, usize> = BTreeMap::new();
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for step in 0..STEPS {
            world.step();
            let (ledger, present) = (world.ledger(), &world.files.present(world.ledger()));
            let oracles = ledger.claims().map(|(id, _)| Oracle { ledger, present, id });
            for oracle in oracles.filter(Oracle::was_ever_blocking) {
                let Judgement { status, severity, .. } = ledger.status(oracle.id, present).unwrap();
                let reason = match status {
                    Status::Open | Status::Deferred if severity.is_serious() => Some("blocks"),
                    Status::Open | Status::Deferred => oracle.is_lowered().then_some("lowered"),
                    Status::Fixed | Status::Refuted => oracle.why_closed(),
                    Status::Dismissed => oracle.why_dismissed(ledger.claims().count()),
                };
                let Some(reason) = reason else {
                    panic!(
                        "seed {seed}, step {step}: {} is {status:?}, {severity}\n{present:#?}\n{ledger:#?}",
                        oracle.id
                    );
                };
                *reached.entry(format!("{}: {reason}", status.name())).or_default() += 1;
            }
        }
    }
    reached.retain(|_, times| *times >= 10);
    let expected = [
        "deferred: blocks",
        "dismissed: a person's dismissal",
        "dismissed: a twin's dismissal",
        "dismissed: an upheld dismissal",
        "fixed: a clean check",
        "fixed: a clean scan",
        "fixed: a passing test",
        "fixed: a validated fix",
        "fixed: two refutals",
        "open: blocks",
        "open: lowered",
        "refuted: two refutals",
    ];
    assert!(expected.iter().all(|it| reached.contains_key(*it)), "{reached:#?}");
}

#[test]
fn a_rebase_changes_no_status_that_no_test_or_scan_decided() {
    let mut compared = 0;
    for (seed, world) in worlds() {
        let (ledger, before) = (world.ledger(), world.files.present(world.ledger()));
        let after = Present { change: digest("rebased"), ..before.clone() };
        let is_test = |it: &Event| matches!(it.what, What::TestFailed { .. } | What::TestPassed);
        let is_run = |(id, claim): (&Id, &Claim)| {
            claim.origin.is_detector() || ledger.events(id).iter().any(is_test)
        };
        for (id, _) in ledger.claims().filter(|it| !is_run(*it)) {
            if ledger.status(id, &before).unwrap().same_as.is_none() {
                assert_eq!(ledger.status(id, &before), ledger.status(id, &after), "seed {seed}");
                compared += 1;
            }
        }
    }
    assert!(compared > 20, "{compared}");
}

#[test]
fn union_is_commutative_associative_and_idempotent_and_drops_nothing() {
    for (seed, World { stores: [a, b, c], .. }) in worlds() {
        let both = union(&a, &b);
        assert_eq!(both, union(&b, &a), "seed {seed}");
        assert_eq!(union(&both, &c), union(&a, &union(&b, &c)), "seed {seed}");
        assert_eq!((&union(&a, &a), &union(&both, &a)), (&a, &both), "seed {seed}");
        for (id, claim) in a.claims() {
            assert!(both.claim(id).unwrap().severity >= claim.severity, "seed {seed}");
            let mut merged = both.events(id).iter();
            assert!(a.events(id).iter().all(|event| merged.any(|it| it == event)), "seed {seed}");
        }
    }
}

#[test]
fn an_abridged_ledger_that_was_stored_has_the_same_statuses_and_takes_nothing_away() {
    for (seed, world) in worlds() {
        let (whole, present) = (world.ledger(), world.files.present(world.ledger()));
        let abridged: Ledger =
            serde_json::from_str(&serde_json::to_string(&whole.abridged()).unwrap()).unwrap();
        assert_eq!(union(&abridged, whole), *whole, "seed {seed}");
        for (id, _) in whole.claims() {
            let state =
                |it: &Ledger| it.status(id, &present).map(|it| (it.status, it.severity, it.is_due));
            assert_eq!(state(&abridged), state(whole), "seed {seed}");
        }
    }
}

#[test]
fn objections_never_close_or_lower_anything() {
    let (mut new_claims, mut changed) = (0, 0);
    // Ids follow from content, so an unrelated history serves as a forgery of this one.
    for ((seed, world), (_, unrelated)) in worlds().zip(worlds().skip(1)) {
        for unverified in world.stores.iter().chain(&unrelated.stores) {
            let (before, mut after) = (world.ledger(), world.ledger().clone());
            after.take_objections(unverified);
            let present = world.files.present(&after);
            for (id, claim) in after.claims() {
                let now = after.status(id, &present).unwrap();
                let old = before.status(id, &present);
                let (was_unresolved, severity) = old
                    .as_ref()
                    .map_or((true, claim.severity), |it| (it.status.is_unresolved(), it.severity));
                assert!(
                    now.status.is_unresolved() || !was_unresolved,
                    "seed {seed}: {id} is closed"
                );
                assert!(now.severity >= severity, "seed {seed}: {id} is lowered");
                new_claims += usize::from(old.is_none());
                changed += usize::from(now.status.is_unresolved() != was_unresolved);
            }
        }
    }
    assert!(new_claims > 0 && changed > 0, "{new_claims} new, {changed} reopened");
}
