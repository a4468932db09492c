//! What people are told about a claim: its proof, who decided, and its history.

use shepherd_ledger::Severity::{High, Low, Medium};
use shepherd_ledger::{
    Actor, Anchor, Claim, Deferral, Event, Finding, Id, Origin, Proof, Repro, Suggestion,
    Verification, What,
};

use crate::cases::*;
use crate::files::Work;

const CODE: &str = "def f():\n    bug()\n";
const EDITED: &str = "def f():\n    bug()\n    more()\n";

/// Gives each case a claim of its own on one line.
struct Findings(Work);

impl Findings {
    fn new() -> Self {
        Self(Work::new(&[("a.py", CODE)]))
    }

    fn add(
        &mut self,
        edit: impl FnOnce(&mut Claim),
        events: impl IntoIterator<Item = Event>,
    ) -> Id {
        let mut claim = self.0.claim_at(Medium, "a.py", 2, Anchor::Quoted);
        claim.title = format!("Bug {}", self.0.record.ledger.claims().count());
        edit(&mut claim);
        let id = self.0.add(claim);
        self.0.note(&id, events);
        id
    }

    fn with(
        &mut self,
        edit: impl FnOnce(&mut Claim),
        events: impl IntoIterator<Item = Event>,
    ) -> Finding {
        let id = self.add(edit, events);
        self.0.record.finding_anywhere(&id).unwrap()
    }

    fn after(&mut self, events: impl IntoIterator<Item = Event>) -> Finding {
        self.with(|_| {}, events)
    }
}

fn judged(model: &str) -> Verification {
    Verification::Judged { model: model.to_owned() }
}

fn standing(finding: Finding) -> (Proof, Verification, String) {
    (finding.proof, finding.verification.clone(), finding.evidence())
}

#[test]
fn the_evidence_is_the_strongest_that_stands() {
    let mut all = Findings::new();
    let unsure = || ours(What::Undecided).because("nobody knows");
    let undecided = || Verification::Undecided { reason: "nobody knows".to_owned() };
    let proved = || ours(What::FixValidated { proved: true });
    let cases = [
        (vec![], Proof::None, Verification::Due, "unverified"),
        (vec![confirmed("a", Medium)], Proof::Confirmed, judged("a"), "confirmed by a"),
        (vec![unsure()], Proof::None, undecided(), "unverified: nobody knows"),
        (vec![test_failed()], Proof::Reproduced, Verification::Tested, "reproduced by a test"),
        (
            vec![confirmed("a", Medium), test_failed()],
            Proof::Reproduced,
            judged("a"),
            "reproduced by a test",
        ),
        (
            vec![confirmed("a", Medium), questioned()],
            Proof::None,
            Verification::Due,
            "confirmed earlier by a",
        ),
        (vec![confirmed("a", Medium), refuted("b")], Proof::None, judged("b"), "unverified"),
        (
            vec![confirmed("a", Medium), questioned(), test_failed()],
            Proof::Reproduced,
            Verification::Tested,
            "reproduced by a test",
        ),
        (vec![test_failed(), proved()], Proof::Proved, Verification::Tested, "proved by a test"),
    ];
    for (events, proof, verification, evidence) in cases {
        assert_eq!(standing(all.after(events)), (proof, verification, evidence.to_owned()));
    }
    assert_eq!(all.with(|it| it.severity = Low, []).verification, Verification::NotNeeded);
}

#[test]
fn a_tools_finding_names_the_tool_as_its_evidence() {
    let mut all = Findings::new();
    let cases = [
        (Origin::Scan, Proof::Confirmed, "found by a scan"),
        (check(), Proof::Reproduced, "check `lint` fails"),
        (ci(), Proof::Reproduced, "check `build` fails on the forge"),
        (thread(), Proof::None, "unverified"),
    ];
    for (origin, proof, evidence) in cases {
        let finding = all.with(|it| it.origin = origin, []);
        assert_eq!(standing(finding), (proof, Verification::NotNeeded, evidence.to_owned()));
    }
}

#[test]
fn a_fixed_finding_keeps_its_proof_and_names_whoever_changed_the_code() {
    let mut all = Findings::new();
    let id = all.add(|_| {}, [confirmed("a", Medium)]);
    let fix = fixed().with_editor("fixer".to_owned()).because("Guard it");
    let finding = all.0.edit(&[("a.py", EDITED)]).note(&id, [fix]).finding(&id);
    assert_eq!(finding.evidence(), "confirmed by a");
    let it = finding.resolution.unwrap();
    assert_eq!(
        (&*it.by, &*it.reason, it.actor, it.is_recent),
        ("fixer", "Guard it", model("validator"), true)
    );
    assert!(!all.0.edit(&[("b.py", CODE)]).finding(&id).resolution.unwrap().is_recent);
}

#[test]
fn a_refuted_or_deferred_finding_names_whoever_decided() {
    let mut all = Findings::new();
    let wrong = all.after([refuted("a").with_editor("ann".to_owned())]);
    assert_eq!((wrong.deferral(), wrong.was_closed), (None, true));
    assert_eq!(wrong.resolution.unwrap().by, "a");
    let waiting = all.after([deferred()]);
    assert_eq!((waiting.deferral(), waiting.was_closed), (Some(Deferral::Decision), false));
    assert_eq!(waiting.resolution.unwrap().by, "shepherd");
}

#[test]
fn a_finding_is_reserved_for_the_person_whose_dismissal_lapsed() {
    let mut all = Findings::new();
    let id = all.add(|_| {}, [dismissed()]);
    assert_eq!(all.0.finding(&id).reserved_for, None);
    let finding = all.0.edit(&[("a.py", EDITED)]).note(&id, [confirmed("a", Medium)]).finding(&id);
    assert_eq!(finding.reserved_for.as_deref(), Some("ann"));
    assert_eq!(finding.evidence(), "confirmed by a; ann dismissed it before its code changed");
}

#[test]
fn only_the_teams_unresolved_findings_block() {
    let mut all = Findings::new();
    assert!(all.with(|it| it.severity = High, [deferred()]).is_open_at(High));
    assert!(!all.with(|it| it.severity = High, [dismissed()]).is_open_at(High));
    assert!(!all.with(|it| (it.severity, it.origin) = (High, personal()), []).is_open_at(High));
    assert!(!all.after([]).is_open_at(High) && all.after([]).is_open_at(Medium));
}

#[test]
fn the_body_has_the_latest_output_and_what_people_asked_for() {
    let mut all = Findings::new();
    let runs = [detected(2).because("first"), detected(2).because("second"), detected(2)];
    assert_eq!(all.with(|it| it.origin = check(), runs).body, "second");
    let asked = || event(What::FixRequested, ann());
    let events = [asked(), refuted("a").because("No."), asked().because("return 0")];
    assert_eq!(all.after(events).body, "Why.\n\nann asks: return 0");
}

#[test]
fn other_lenses_that_made_the_claim_are_listed_once() {
    let lenses = ["security", "correctness", "style", "security"];
    assert_eq!(Findings::new().after(lenses.map(reported)).also_by, ["security", "style"]);
}

#[test]
fn a_test_stays_with_its_finding_until_a_verifier_has_had_to_judge_other_files() {
    let mut all = Findings::new();
    let id = all.add(|_| {}, [test_failed(), confirmed("a", Medium)]);
    let work = &mut all.0;
    let current = Some(Repro { is_current: true, ..repro() });
    assert_eq!(work.finding(&id).repro, current);
    let rerun = ours(What::TestFailed { test: None, suggestion_passes: false });
    assert_eq!(work.edit(&[("b.py", CODE)]).note(&id, [rerun]).finding(&id).repro, current);
    assert_eq!(work.edit(&[("a.py", EDITED)]).finding(&id).repro, Some(repro()));
    assert_eq!(work.note(&id, [confirmed("a", Medium)]).finding(&id).repro, None);
    assert_eq!(all.after([test_failed(), questioned(), refuted("a")]).repro, None);
}

#[test]
fn a_suggestion_is_exact_and_tested_only_on_the_files_that_it_was_made_for() {
    let mut all = Findings::new();
    let passes =
        || ours(What::TestFailed { test: Some(Box::new(repro())), suggestion_passes: true });
    let exact = |it: &mut Claim| it.suggestion = Some(Suggestion::Exact("    fine()".to_owned()));
    assert!(!all.after([passes()]).suggestion_is_tested());
    assert!(!all.with(exact, [test_failed()]).suggestion_is_tested());
    let id = all.add(exact, [passes()]);
    let work = &mut all.0;
    assert!(work.finding(&id).suggestion_is_tested());
    assert!(!work.edit(&[("a.py", EDITED)]).finding(&id).suggestion_is_tested());
    assert!(work.note(&id, [fixed()]).finding(&id).suggestion_is_tested());
    let indented = work.edit(&[("a.py", "def f():\n    if x:\n        bug()\n")]).finding(&id);
    assert_eq!(indented.suggestion, Some(Suggestion::Advice("    fine()".to_owned())));
}

#[test]
fn the_history_says_who_did_what_and_why() {
    let mut all = Findings::new();
    let lines = |finding: Finding| -> Vec<_> {
        finding
            .history
            .iter()
            .map(|it| format!("{} by {}: {}", it.what, it.by, it.reason))
            .collect()
    };
    let twin = claim(Low, "Twin").id();
    let events = [
        reported("style"),
        confirmed("a", Medium).because("It does."),
        confirmed("b", High).because("Worse."),
        same_as("a", High, &twin).because("The same."),
        event(What::Refuted, Actor::OnlyModel("a".to_owned())).because("No."),
        dismissed().because("Wanted."),
    ];
    let expected = [
        "reported by finder: as medium, through correctness",
        "reported by finder: again, through style",
        "confirmed by a: It does.",
        "confirmed by b: as high: Worse.",
        "confirmed by a: The same.",
        &format!("same_as by a: {twin}"),
        "refuted by a: No.",
        "dismissed by ann: Wanted.",
    ];
    assert_eq!(lines(all.after(events)), expected);
    assert_eq!(
        lines(all.with(|it| it.origin = check(), [detected(2).because("0.1s"), detected(3)])),
        ["reported by shepherd: as medium, through correctness", "detected by shepherd: "]
    );
    let by_a_bot = all.with(|it| (it.origin, it.lens) = (thread(), "bot".to_owned()), []);
    assert_eq!(lines(by_a_bot), ["reported by bot: as medium, through bot"]);
}
