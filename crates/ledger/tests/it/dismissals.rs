//! What a person's dismissal means for later edits, for like claims and for fixers.

use shepherd_ledger::Severity::{High, Low, Medium};
use shepherd_ledger::{Anchor, Claim, Id, Ledger, Origin, Suggestion, What};

use crate::cases::*;
use crate::files::Work;

const CODE: &str = "def f():\n    bug()\ndef g():\n    bug()\n";
const EDITED: &str = "def f():\n    more()\n    bug()\ndef g():\n    bug()\n";

fn dismissed_in_f() -> (Work, Id) {
    let mut work = Work::new(&[("a.py", CODE)]);
    let id = work.flag("a.py", 2);
    work.note(&id, [dismissed().because("Nothing calls it.")]);
    (work, id)
}

/// Writes `caller` to `b.py`, and says that this makes the dismissal untrue.
fn contest(work: &mut Work, id: &Id, caller: &str) -> Option<Id> {
    work.edit(&[("b.py", caller)]);
    work.record.contest_dismissal(id, vec![path("b.py")], &work.sources).unwrap()
}

fn reserved_for(work: &Work, id: &Id) -> Option<String> {
    work.finding(id).reserved_for
}

fn lines_left(work: &Work, others: &Ledger) -> Vec<u32> {
    let places = work.record.places_left_to_a_person(others, &work.sources).unwrap();
    places.iter().map(|place| place.line).collect()
}

#[test]
fn a_contest_is_a_claim_of_its_own_against_the_persons_reason() {
    let mut work = Work::new(&[("a.py", CODE)]);
    let suggestion = Some(Suggestion::Advice("Guard it.".to_owned()));
    let id = work.add(Claim { suggestion, ..work.claim_at(Medium, "a.py", 2, Anchor::Quoted) });
    work.note(&id, [confirmed("a", High), dismissed().because("Nothing calls it.")]);
    work.edit(&[("a.py", &format!("A = 1\n{CODE}"))]);
    let new = contest(&mut work, &id, "f()\n").unwrap();
    work.shows(&id, "dismissed a.py:3").shows(&new, "open a.py:3 due");
    let claim = work.record.ledger.claim(&new).unwrap();
    assert_eq!((claim.severity, &claim.suggestion), (High, &None));
    assert_eq!((claim.place.as_ref().unwrap().line, &claim.causes), (3, &vec![path("b.py")]));
    let reason = format!("ann gave as the reason to dismiss {id}: Nothing calls it.");
    assert!(claim.body.starts_with("Why.\n\n") && claim.body.ends_with(&reason), "{}", claim.body);
}

#[test]
fn even_a_slight_contest_goes_to_a_verifier() {
    let mut work = Work::new(&[("a.py", CODE)]);
    let id = work.add(work.claim_at(Low, "a.py", 2, Anchor::Quoted));
    work.shows(&id, "open a.py:2").note(&id, [dismissed()]);
    let new = contest(&mut work, &id, "f()\n").unwrap();
    work.shows(&new, "open a.py:2 due");
}

#[test]
fn only_a_persons_standing_dismissal_of_a_reviewers_claim_is_contested() {
    let (mut work, lapsed) = dismissed_in_f();
    let by_a_model = work.flag("a.py", 4);
    let scans = work.add(work.scan_claim("a.py", 3));
    let open = work.flag("a.py", 3);
    work.note(&by_a_model, [event(What::Dismissed, model("a"))]).note(&scans, [dismissed()]);
    work.edit(&[("a.py", EDITED)]);
    work.shows(&by_a_model, "dismissed a.py:5").shows(&scans, "dismissed a.py:4");
    for id in [lapsed, by_a_model, scans, open, Id::default()] {
        assert_eq!(contest(&mut work, &id, "f()\n"), None);
    }
}

#[test]
fn a_dismissal_is_not_contested_on_the_files_that_the_person_saw() {
    let (mut work, id) = dismissed_in_f();
    work.edit(&[("b.py", "f()\n")]).note(&id, [dismissed()]);
    assert_eq!(contest(&mut work, &id, "f()\n"), None);
}

#[test]
fn each_dismissal_has_one_open_contest_at_a_time() {
    let (mut work, id) = dismissed_in_f();
    let other = work.flag("a.py", 4);
    work.note(&other, [dismissed()]);
    let first = contest(&mut work, &id, "f()\n").unwrap();
    assert_eq!(contest(&mut work, &id, "f(1)\n"), Some(first));
    let others = contest(&mut work, &other, "g()\n").unwrap();
    work.shows(&others, "open a.py:4 due");
}

#[test]
fn a_refuted_contest_stays_refuted_until_its_causes_are_edited() {
    let (mut work, id) = dismissed_in_f();
    let first = contest(&mut work, &id, "f()\n").unwrap();
    work.note(&first, [refuted("a")]);
    assert_eq!(contest(&mut work, &id, "f()\n").as_ref(), Some(&first));
    work.shows(&first, "refuted a.py:2");
    let again = contest(&mut work, &id, "f(1)\n").unwrap();
    work.shows(&again, "open a.py:2 due");
}

#[test]
fn a_contest_is_reserved_for_the_person_until_one_hands_it_over() {
    for handing_over in [reopened(), event(What::FixRequested, ann())] {
        let (mut work, id) = dismissed_in_f();
        let new = contest(&mut work, &id, "f()\n").unwrap();
        let waits = event(deferred().what, ann());
        work.note(&new, [confirmed("a", Medium), waits, ours(What::Reopened)]);
        assert_eq!(reserved_for(&work, &new).as_deref(), Some("ann"));
        assert_eq!(reserved_for(work.note(&new, [handing_over]), &new), None);
    }
}

#[test]
fn a_worse_twin_of_a_dismissed_finding_blocks_and_is_reserved_for_the_person() {
    let (mut work, id) = dismissed_in_f();
    let twin = work.add(work.claim_at(High, "a.py", 2, Anchor::Quoted));
    assert_eq!(reserved_for(&work, &twin), None);
    let finding = work.note(&twin, ["a", "b"].map(|by| same_as(by, High, &id))).finding(&twin);
    assert!(finding.is_open_at(High));
    assert_eq!(finding.evidence(), "confirmed by b; ann dismissed a finding about the same bug");
    assert_eq!(reserved_for(work.note(&id, [reopened()]), &twin), None);
}

#[test]
fn dismissed_code_that_was_merged_is_the_changes_again_once_it_edits_it() {
    let (mut work, id) = dismissed_in_f();
    assert!(!work.rebase(&[("a.py", CODE)], &[]).record.is_about_the_change(&id));
    work.edit(&[("a.py", EDITED)]).shows(&id, "open a.py:3 due");
}

#[test]
fn merged_code_that_no_person_dismissed_stays_set_aside_when_it_is_edited() {
    for last in [event(What::Dismissed, model("a")), reopened()] {
        let mut work = Work::new(&[("a.py", CODE)]);
        let id = work.flag("a.py", 2);
        work.note(&id, [last]).rebase(&[("a.py", CODE)], &[("a.py", EDITED)]);
        assert!(!work.record.is_about_the_change(&id));
    }
}

#[test]
fn fixers_keep_off_what_waits_for_a_person_and_what_one_dismissed_of_a_reviewers() {
    let reviewer = || claim(Medium, "Bug").origin;
    for (origin, last, is_left) in [
        (reviewer(), dismissed(), true),
        (reviewer(), deferred(), true),
        (Origin::Scan, deferred(), true),
        (Origin::Scan, dismissed(), false),
        (reviewer(), confirmed("a", Medium), false),
        (reviewer(), event(What::Dismissed, model("a")), false),
        (reviewer(), event(fixed().what, ann()), false),
    ] {
        let mut work = Work::new(&[("a.py", CODE)]);
        let id = work.add(Claim { origin, ..work.claim_at(Medium, "a.py", 2, Anchor::Quoted) });
        let lines = lines_left(work.note(&id, [last.clone()]), &Ledger::default());
        assert_eq!(lines, Vec::from_iter(is_left.then_some(2)), "{last:?}");
    }
}

#[test]
fn fixers_keep_off_dismissed_code_that_has_been_edited_since() {
    let (mut work, _) = dismissed_in_f();
    assert_eq!(lines_left(work.edit(&[("a.py", EDITED)]), &Ledger::default()), [3]);
}

#[test]
fn fixers_keep_off_what_was_dismissed_in_another_change_while_its_quote_is_there() {
    let (mut elsewhere, _) = dismissed_in_f();
    elsewhere.flag("a.py", 4);
    let (others, mut work) = (elsewhere.record.ledger, Work::new(&[("a.py", EDITED)]));
    assert_eq!(lines_left(&work, &others), [3]);
    assert!(lines_left(work.edit(&[("a.py", "def f():\n    fine()\n")]), &others).is_empty());
}

#[test]
fn a_dismissal_that_was_taken_back_here_keeps_no_fixer_off() {
    let (mut work, id) = dismissed_in_f();
    let others = work.record.ledger.clone();
    assert!(lines_left(work.note(&id, [reopened()]), &others).is_empty());
}
