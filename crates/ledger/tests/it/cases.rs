//! Claims and events over named bytes, with no files behind them.
//!
//! Unless a case says otherwise, all of it is about the scope `v1` in the change `c1`, and of the
//! code that an event can rest on, only `caller` is still there.

use shepherd_ledger::{
    Actor, Anchor, Claim, Deferral, Event, Fix, FixFingerprint, FixState, Id, Judgement, Ledger,
    Origin, Place, Present, Proof, Repro, Severity, Support, What,
};
use shepherd_repo::RepoPath;
use shepherd_text::Digest;

pub(crate) fn digest(name: &str) -> Digest {
    Digest::of([name])
}

pub(crate) fn path(name: &str) -> RepoPath {
    RepoPath::parse(name).unwrap()
}

pub(crate) fn support(name: &str) -> Support {
    Support { path: path("other.py"), scope: digest(name) }
}

pub(crate) fn place(name: &str, line: u32, end_line: u32) -> Place {
    Place { path: path(name), line, end_line, quote: "bug()".to_owned(), anchor: Anchor::Quoted }
}

pub(crate) fn claim(severity: Severity, title: &str) -> Claim {
    let origin = Origin::Reviewer { model: "finder".to_owned() };
    Claim {
        place: Some(place("a.py", 2, 2)),
        scope: digest("v1"),
        ..Claim::new(origin, "correctness", severity, title.to_owned(), "Why.".to_owned())
    }
}

pub(crate) fn claim_by(origin: Origin, severity: Severity) -> Claim {
    Claim { origin, ..claim(severity, "Bug") }
}

pub(crate) fn personal() -> Origin {
    Origin::Personal { model: "finder".to_owned() }
}

pub(crate) fn check() -> Origin {
    Origin::Check { name: "lint".to_owned() }
}

pub(crate) fn thread() -> Origin {
    Origin::Thread { id: "17".to_owned() }
}

pub(crate) fn ci() -> Origin {
    Origin::Ci { check: "build".to_owned(), command: "make".to_owned() }
}

pub(crate) fn incident() -> Origin {
    Origin::Incident { model: "finder".to_owned(), fingerprint: digest("crash") }
}

pub(crate) fn model(name: &str) -> Actor {
    Actor::Model(name.to_owned())
}

pub(crate) fn ann() -> Actor {
    Actor::Person("ann".to_owned())
}

pub(crate) fn event(what: What, by: Actor) -> Event {
    Event::new(what, by, "").on("v1").during("c1")
}

pub(crate) fn ours(what: What) -> Event {
    event(what, Actor::Shepherd)
}

pub(crate) fn confirmed(by: &str, severity: Severity) -> Event {
    event(What::Confirmed { severity, same_as: None, offset: None }, model(by))
}

pub(crate) fn same_as(by: &str, severity: Severity, twin: &Id) -> Event {
    event(What::Confirmed { severity, same_as: Some(twin.clone()), offset: None }, model(by))
}

pub(crate) fn refuted(by: &str) -> Event {
    event(What::Refuted, model(by))
}

pub(crate) fn upheld(by: &str) -> Event {
    event(What::Upheld, model(by))
}

pub(crate) fn reported(lens: &str) -> Event {
    event(What::Reported { lens: lens.to_owned() }, model("finder"))
}

pub(crate) fn detected(line: u32) -> Event {
    ours(What::Detected { line })
}

pub(crate) fn dismissed() -> Event {
    event(What::Dismissed, ann())
}

pub(crate) fn reopened() -> Event {
    event(What::Reopened, ann())
}

pub(crate) fn deferred() -> Event {
    ours(What::Deferred(Deferral::Decision))
}

pub(crate) fn questioned() -> Event {
    ours(What::Questioned)
}

pub(crate) fn fixed() -> Event {
    event(What::FixValidated { proved: false }, model("validator"))
}

pub(crate) fn repro() -> Repro {
    let (command, output) = ("sh test.sh".to_owned(), "boom".to_owned());
    Repro { command, output, ..Repro::default() }
}

pub(crate) fn test_failed() -> Event {
    ours(What::TestFailed { test: Some(Box::new(repro())), suggestion_passes: false })
}

pub(crate) fn landed_fix(id: &Id) -> Fix {
    Fix {
        id: id.clone(),
        step: "triage".to_owned(),
        summary: "Guard it".to_owned(),
        paths: vec![path("a.py")],
        size: None,
        proof: Proof::None,
        checks: Vec::new(),
        written_by: "fixer".to_owned(),
        validated_by: None,
        fingerprint: FixFingerprint::default(),
        state: FixState::Landed,
        is_suggestion: false,
        proved_by: None,
        tried_on: None,
    }
}

pub(crate) trait EventExt {
    fn on(self, scope: &str) -> Self;
    fn during(self, change: &str) -> Self;
    fn resting_on(self, code: &str) -> Self;
    fn because(self, reason: &str) -> Self;
}

impl EventExt for Event {
    fn on(mut self, scope: &str) -> Self {
        self.scope = digest(scope);
        self
    }

    fn during(mut self, change: &str) -> Self {
        self.change = digest(change);
        self
    }

    fn resting_on(mut self, code: &str) -> Self {
        self.rests_on.push(support(code));
        self
    }

    fn because(mut self, reason: &str) -> Self {
        self.reason = reason.to_owned();
        self
    }
}

/// A ledger, and the claim in it that the test is about.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) ledger: Ledger,
    pub(crate) id: Id,
    pub(crate) present: Present,
}

impl Case {
    pub(crate) fn new(claim: Claim) -> Self {
        let present = Present {
            change: digest("c1"),
            intact: [support("caller")].into(),
            ..Present::default()
        };
        Self { ledger: Ledger::default(), id: Id::default(), present }.and(claim)
    }

    /// Adds another claim, which the case is about from here on.
    pub(crate) fn and(mut self, claim: Claim) -> Self {
        self.id = self.ledger.add(claim);
        self.at("v1")
    }

    pub(crate) fn then(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        events.into_iter().for_each(|event| self.ledger.append(&self.id, event));
        self
    }

    /// The claim's code is now `scope`.
    pub(crate) fn at(mut self, scope: &str) -> Self {
        self.present.scopes.insert(self.id.clone(), digest(scope));
        self
    }

    pub(crate) fn during(mut self, change: &str) -> Self {
        self.present.change = digest(change);
        self
    }

    pub(crate) fn judgement(&self) -> Judgement<'_> {
        self.ledger.status(&self.id, &self.present).unwrap()
    }

    pub(crate) fn events(&self) -> &[Event] {
        self.ledger.events(&self.id)
    }

    /// Asserts the status, the severity, and whether a verifier is due: "open high due".
    #[track_caller]
    pub(crate) fn is(self, expected: &str) -> Self {
        let Judgement { status, severity, is_due, .. } = self.judgement();
        let due = if is_due { " due" } else { "" };
        assert_eq!(format!("{} {severity}{due}", status.name()), expected);
        self
    }
}

pub(crate) fn case(severity: Severity, events: impl IntoIterator<Item = Event>) -> Case {
    Case::new(claim(severity, "Bug")).then(events)
}
