//! A claim as people see it: where its code is now, and what its events come to.

mod causes;

use serde::{Deserialize, Serialize};
use shepherd_text::Digest;

use crate::{
    Actor, Claim, Deferral, Event, Id, Judgement, Origin, Place, Repro, Severity, Status,
    Suggestion, What, Wording,
};

/// How much stands behind a finding, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    None,
    /// A second model, or a scan, agrees.
    Confirmed,
    /// A command fails on the change.
    Reproduced,
    /// That command passes with the fix.
    Proved,
}

/// Where a finding stands with the verifiers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verification {
    NotNeeded,
    Due,
    Judged {
        model: String,
    },
    /// Its own test has judged it.
    Tested,
    /// Every verifier that was asked left it undecided.
    Undecided {
        reason: String,
    },
}

/// Who closed or deferred a finding, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Resolution {
    /// For a fixed finding, whoever changed the code.
    pub by: String,
    pub reason: String,
    #[serde(skip)]
    pub actor: Actor,
    #[serde(skip)]
    pub deferral: Option<Deferral>,
    /// It was decided on the present files, and so is news.
    #[serde(skip)]
    pub is_recent: bool,
}

/// One line of a finding's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Happening {
    pub what: &'static str,
    pub by: String,
    pub reason: String,
}

/// Computed by a [`crate::Record`]. Changing one changes nothing else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub id: Id,
    pub origin: Origin,
    pub lens: String,
    pub title: String,
    pub body: String,
    /// The claim's own words, if those are a verifier's. Whoever judges or fixes it reads these too.
    pub first_wording: Option<Wording>,
    pub suggestion: Option<Suggestion>,
    /// Where it is now, which is a guess if its code has changed.
    pub place: Option<Place>,
    /// The changed files that cause it, if its own code is not part of the change.
    pub causes: Vec<shepherd_repo::RepoPath>,
    /// Whether the lines that it quoted still stand at that place.
    pub is_as_quoted: bool,
    /// The bytes that its status is about.
    pub scope: Digest,
    /// For the findings of one bug, that of the worst.
    pub severity: Severity,
    pub status: Status,
    pub proof: Proof,
    pub repro: Option<Repro>,
    /// The last test that showed it, even if a verifier has had to judge it since.
    pub test: Option<Repro>,
    pub verification: Verification,
    /// The last verifier that confirmed it, on whichever bytes.
    pub confirmed_by: Option<String>,
    /// Its last verdict was given on other files than the present ones, though on the same scope.
    pub is_verdict_older: bool,
    pub resolution: Option<Resolution>,
    /// Other lenses that made the very same claim.
    pub also_by: Vec<String>,
    /// The finding that a verifier calls the same bug.
    pub same_as: Option<Id>,
    /// The unresolved findings of the same bug, which are shown and fixed under this one.
    pub duplicates: Vec<Finding>,
    /// It is among another finding's `duplicates`.
    pub is_duplicate: bool,
    /// The person who dismissed it on other code, or dismissed the same bug. No fixer touches it unasked.
    pub reserved_for: Option<String>,
    /// It has been closed or set aside before, on these bytes or on others.
    pub was_closed: bool,
    /// The change did not bring it, so it never blocks and is fixed only on request.
    pub is_older: bool,
    pub history: Vec<Happening>,
}

impl Finding {
    /// With the place and the suggestion as they were claimed.
    pub(crate) fn new(
        id: &Id,
        claim: &Claim,
        events: &[Event],
        judgement: &Judgement,
        change: &Digest,
    ) -> Self {
        let mut also_by: Vec<String> = Vec::new();
        // A verifier who was overruled, or judged other code, does not get to word it.
        let last = judgement.verdicts.iter().rfind(|it| it.what.severity().is_some()).copied();
        let last = last.or(events
            .iter()
            .rfind(|it| it.what.severity().is_some())
            .filter(|_| !judgement.status.is_unresolved()));
        let standing = last.filter(|it| it.what.severity() >= Some(judgement.severity));
        let correction = standing.and_then(|it| it.correction.as_deref());
        let own = Wording { title: claim.title.clone(), body: claim.body.clone() };
        let Wording { title, body } = correction.unwrap_or(&own);
        let mut body = body;
        for event in events {
            match &event.what {
                What::Reported { lens } if *lens != claim.lens && !also_by.contains(lens) => {
                    also_by.push(lens.clone());
                }
                // What the check printed that time, if it differed.
                What::Detected { .. } if !event.reason.is_empty() => body = &event.reason,
                _ => {}
            }
        }
        let requests =
            events.iter().filter(|it| it.what == What::FixRequested && !it.reason.is_empty());
        let requests = requests.map(|it| format!("\n\n{} asks: {}", it.by, it.reason));
        let repro = repro(events, judgement, change);
        Self {
            id: id.clone(),
            origin: claim.origin.clone(),
            lens: claim.lens.clone(),
            title: title.clone(),
            body: body.clone() + &requests.collect::<String>(),
            first_wording: correction.map(|_| own.clone()),
            suggestion: claim.suggestion.clone(),
            place: claim.place.clone(),
            causes: claim.causes.clone(),
            is_as_quoted: false,
            scope: claim.scope.clone(),
            severity: judgement.severity,
            status: judgement.status,
            proof: proof(claim, events, judgement),
            repro,
            test: last_test(events).cloned(),
            verification: verification(events, judgement),
            confirmed_by: (events.iter().rfind(|it| it.what.severity().is_some()))
                .map(|event| event.by.to_string()),
            is_verdict_older: judgement.verdicts.last().is_some_and(|it| it.change != *change),
            resolution: judgement
                .decided_by
                .map(|event| resolution(event, judgement.status, change)),
            also_by,
            same_as: judgement.same_as.cloned(),
            duplicates: Vec::new(),
            is_duplicate: false,
            reserved_for: reserved_for(claim, events, judgement),
            was_closed: events.iter().any(|event| event.what.may_close()),
            is_older: judgement.is_older,
            history: history(claim, events),
        }
    }

    pub fn is_personal(&self) -> bool {
        self.origin.is_personal()
    }

    pub fn is_unresolved(&self) -> bool {
        self.status.is_unresolved()
    }

    pub fn is_dismissed_by_a_person(&self) -> bool {
        self.status == Status::Dismissed
            && self.resolution.as_ref().is_some_and(|it| it.actor.is_person())
    }

    /// Whether it is the team's, about this change's own work, unresolved, and at least this severe.
    pub fn is_open_at(&self, severity: Severity) -> bool {
        self.is_unresolved() && !self.is_personal() && !self.is_older && self.severity >= severity
    }

    /// `None` if nothing shows whether the change brought it.
    pub fn is_introduced(&self) -> Option<bool> {
        let by_test = self.repro.as_ref().and_then(|repro| repro.introduced);
        by_test.or(self.is_older.then_some(false))
    }

    pub fn awaits_verifier(&self) -> bool {
        self.verification == Verification::Due
    }

    pub fn deferral(&self) -> Option<Deferral> {
        self.resolution.as_ref()?.deferral
    }

    /// Where it is, in a few words.
    pub fn location(&self) -> String {
        let place = self.place.as_ref();
        place.map_or_else(|| self.id.to_string(), |place| format!("{}:{}", place.path, place.line))
    }

    /// Whether its exact suggestion turned its test green.
    pub fn suggestion_is_tested(&self) -> bool {
        matches!(self.suggestion, Some(Suggestion::Exact(_)))
            && self.repro.as_ref().is_some_and(|repro| repro.suggestion_passes)
    }

    pub fn is_test_gap(&self) -> bool {
        self.origin == Origin::TestGap
    }

    /// What stands behind it, in a few words.
    pub fn evidence(&self) -> String {
        let evidence = match (&self.origin, &self.verification, self.proof) {
            (Origin::Check { name }, ..) => format!("check `{name}` fails"),
            (Origin::Ci { check, .. }, ..) => format!("check `{check}` fails on the forge"),
            (Origin::TestGap, ..) => "every test passes with this edit".to_owned(),
            (Origin::Scan, _, Proof::None) => "guessed by a scan".to_owned(),
            (Origin::Scan, ..) => "found by a scan".to_owned(),
            (_, _, Proof::Proved) => "proved by a test".to_owned(),
            (_, _, Proof::Reproduced) => match self.repro.as_ref().and_then(|it| it.introduced) {
                Some(true) => "reproduced by a test (before: passes; now: fails)".to_owned(),
                Some(false) => {
                    "reproduced by a test, which fails before this change too".to_owned()
                }
                None => "reproduced by a test".to_owned(),
            },
            (_, Verification::Judged { model }, Proof::Confirmed) => {
                format!("confirmed by {}", self.confirmed_by.as_ref().unwrap_or(model))
            }
            (_, Verification::Due, _) if let Some(model) = &self.confirmed_by => {
                format!("confirmed earlier by {model}")
            }
            (_, Verification::Undecided { reason }, _) => format!("unverified: {reason}"),
            _ => "unverified".to_owned(),
        };
        match &self.reserved_for {
            None if self.is_older => {
                format!("{evidence}; older than this change, so it never blocks")
            }
            Some(person) if self.history.iter().all(|it| it.what != "dismissed") => {
                format!("{evidence}; {person} dismissed a finding about the same bug")
            }
            Some(person) => format!("{evidence}; {person} dismissed it before its code changed"),
            None => evidence,
        }
    }

    /// Sorts worst first, then by place.
    pub fn rank(&self) -> impl Ord + use<> {
        let place = self.place.as_ref().map(|place| (place.path.clone(), place.line));
        (std::cmp::Reverse(self.severity), place, self.lens.clone(), self.title.clone())
    }
}

fn reserved_for(claim: &Claim, events: &[Event], judgement: &Judgement) -> Option<String> {
    let is_handed_over = (events.iter())
        .any(|it| it.by.is_person() && matches!(it.what, What::Reopened | What::FixRequested));
    let contested = claim.contests.as_ref().map(|it| it.dismissed_by.as_str());
    let of_another = contested.or(judgement.twins_dismissal.map(|event| event.by.name()));
    let own = judgement.dismissal.map(|event| event.by.name());
    let person = own.or(of_another.filter(|_| !is_handed_over));
    person.filter(|_| judgement.status.is_unresolved()).map(str::to_owned)
}

fn last_test(events: &[Event]) -> Option<&Repro> {
    events.iter().rev().find_map(|event| match &event.what {
        What::TestFailed { test, .. } => test.as_deref(),
        _ => None,
    })
}

/// Its test, unless a verifier has had to judge it since.
fn repro(events: &[Event], judgement: &Judgement, change: &Digest) -> Option<Repro> {
    let failed = events.iter().rposition(|event| matches!(event.what, What::TestFailed { .. }))?;
    let test = last_test(events)?;
    let What::TestFailed { suggestion_passes, .. } = events[failed].what else { return None };
    let is_current = events[failed].change == *change;
    // The verdict of the verifier who wrote the test follows it, and is about the same files.
    let mut later = events[failed..].iter().filter(|it| it.change != events[failed].change);
    let is_superseded =
        !is_current && later.any(|it| matches!(it.what, What::Confirmed { .. } | What::Refuted));
    (!is_superseded && judgement.status != Status::Refuted).then(|| Repro {
        suggestion_passes: suggestion_passes && (is_current || judgement.status == Status::Fixed),
        is_current,
        ..test.clone()
    })
}

fn proof(claim: &Claim, events: &[Event], judgement: &Judgement) -> Proof {
    let shown = |event: &Event| match event.what {
        What::Confirmed { .. } => Proof::Confirmed,
        What::TestFailed { .. } => Proof::Reproduced,
        _ => Proof::None,
    };
    let shown = match (&claim.origin, judgement.status) {
        (Origin::Scan, _) if !claim.is_guess => Proof::Confirmed,
        (
            Origin::Check { .. } | Origin::TestGap | Origin::Ci { .. } | Origin::Incident { .. },
            _,
        ) => Proof::Reproduced,
        (_, Status::Refuted) => Proof::None,
        (_, Status::Fixed | Status::Dismissed) => {
            events.iter().map(shown).fold(Proof::None, Ord::max)
        }
        _ => judgement.verdicts.iter().copied().map(shown).fold(Proof::None, Ord::max),
    };
    let is_proved =
        judgement.decided_by.is_some_and(|it| it.what == What::FixValidated { proved: true });
    if is_proved { Proof::Proved } else { shown }
}

fn verification(events: &[Event], judgement: &Judgement) -> Verification {
    if judgement.is_due {
        return Verification::Due;
    }
    let is_verdict = |event: &&Event| {
        matches!(event.what, What::Confirmed { .. } | What::Refuted | What::Upheld)
    };
    let earlier = events.iter().rfind(is_verdict).filter(|_| !judgement.status.is_unresolved());
    let last = judgement.verdicts.last().copied();
    match (last, judgement.verdicts.iter().copied().rfind(is_verdict).or(earlier)) {
        (Some(Event { what: What::Undecided, reason, .. }), _) => {
            Verification::Undecided { reason: reason.clone() }
        }
        (_, Some(verdict)) => Verification::Judged { model: verdict.by.to_string() },
        (Some(_), None) => Verification::Tested,
        (None, None) => Verification::NotNeeded,
    }
}

fn resolution(event: &Event, status: Status, change: &Digest) -> Resolution {
    let editor = event.edited_by.clone().filter(|_| status == Status::Fixed);
    Resolution {
        by: editor.unwrap_or_else(|| event.by.to_string()),
        reason: event.reason.clone(),
        actor: event.by.clone(),
        deferral: if let What::Deferred(deferral) = event.what { Some(deferral) } else { None },
        is_recent: event.change == *change,
    }
}

fn history(claim: &Claim, events: &[Event]) -> Vec<Happening> {
    let by = match &claim.origin {
        Origin::Thread { .. } => &claim.lens,
        origin => origin.model().unwrap_or(Actor::Shepherd.name()),
    };
    let reason = format!("as {}, through {}", claim.severity, claim.lens);
    let mut history = vec![Happening { what: "reported", by: by.to_owned(), reason }];
    let mut severity_before = claim.severity;
    for event in events {
        let line = |what, reason| Happening { what, by: event.by.to_string(), reason };
        let reason = match &event.what {
            What::Reported { lens } => format!("again, through {lens}"),
            What::Detected { .. } => String::new(),
            What::Confirmed { severity, .. }
                if std::mem::replace(&mut severity_before, *severity) != *severity =>
            {
                format!("as {severity}: {}", event.reason)
            }
            What::Refuted if let Some(editor) = &event.edited_by => {
                format!("after an edit by {editor}: {}", event.reason)
            }
            _ => event.reason.clone(),
        };
        if let What::FixValidated { .. } = event.what {
            // The words are the fixer's. The actor only let the patch land.
            let by = event.edited_by.clone().unwrap_or_else(|| event.by.to_string());
            history.push(Happening { what: "fixed", by, reason });
            let has_voucher = event.edited_by.is_some() && event.by != Actor::Shepherd;
            history.extend(has_voucher.then(|| line("accepted", String::new())));
        } else {
            history.push(line((&event.what).into(), reason));
        }
        if event.correction.is_some() {
            let first = format!("it first read: {}\n{}", claim.title, claim.body);
            history.push(line("corrected", first));
        }
        if let What::Confirmed { same_as: Some(twin), .. } = &event.what {
            history.push(line("same_as", twin.to_string()));
        }
    }
    // A scan that finds the same thing in every review is not news each time.
    history.dedup();
    history
}
