//! Which later edits undo a verdict that a claim, once shown to be true, has been answered.

use shepherd_ledger::Severity::{High, Low, Medium};
use shepherd_ledger::{Anchor, Event, Id, Status, Support};

use crate::cases::*;
use crate::files::Work;

const DIVIDE: &str = "def divide(a, b):\n    return a / b\n";
const CHECKED: &str = "def divide(a, b):\n    check(b)\n    return a / b\n";
const HELPER: &str = "def check(b):\n    assert b\n";
const CALLER: &str = "def run(b):\n    return divide(1, b)\n";
const CAREFUL_CALLER: &str = "def run(b):\n    check(b)\n    return divide(1, b)\n";

/// A claim on `divide` in `a.py`, which `b.py` calls. `c.py` has a helper.
fn flagged(events: impl IntoIterator<Item = Event>) -> (Work, Id) {
    let mut work = Work::new(&[("a.py", DIVIDE), ("b.py", CALLER), ("c.py", HELPER)]);
    let id = work.flag("a.py", 2);
    work.note(&id, events);
    (work, id)
}

/// Refutes the claim with a quote from the top of a file, and gives the other files that it rests on.
fn refute(work: &mut Work, id: &Id, quoted: Option<&str>) -> Vec<String> {
    let mut verdict = quoted.map_or(refuted("a"), |file| work.quoting(refuted("a"), file, 1));
    let edits =
        work.record.edits_that_answered(id, verdict.rests_on.first(), &work.sources).unwrap();
    verdict.rests_on.extend(edits.clone());
    work.note(id, [verdict]).edit(&[]);
    assert!(!work.finding(id).is_unresolved());
    edits.iter().map(|it| it.path.to_string()).collect()
}

/// Asks for a verifier because of the edits to `files`.
fn question(work: &mut Work, id: &Id, files: &[&str]) {
    let mut doubt = questioned();
    doubt.rests_on.extend(files.iter().map(|it| Support::file(&path(it), &work.sources).unwrap()));
    work.note(id, [doubt]);
}

#[test]
fn a_claim_that_was_never_shown_on_other_files_needs_no_edit_to_answer_it() {
    let (mut work, id) = flagged([]);
    assert!(refute(work.edit(&[("b.py", CAREFUL_CALLER)]), &id, Some("c.py")).is_empty());
    let (mut work, id) = flagged([confirmed("a", Medium)]);
    assert!(refute(&mut work, &id, Some("c.py")).is_empty());
    assert_eq!(work.record.edits_that_answered(&Id::default(), None, &work.sources).unwrap(), []);
}

#[test]
fn a_fix_in_other_files_holds_while_all_the_files_that_raised_the_question_do() {
    for shown in [confirmed("a", Medium), test_failed()] {
        let (mut work, id) = flagged([shown]);
        work.edit(&[("b.py", CAREFUL_CALLER), ("c.py", &HELPER.replace("t b", "t b != 0"))]);
        question(&mut work, &id, &["b.py", "c.py"]);
        assert_eq!(refute(&mut work, &id, Some("c.py")), ["b.py", "c.py"]);
        work.edit(&[("d.py", "A = 1\n")]).shows(&id, "fixed a.py:2");
        work.edit(&[("b.py", CALLER)]).shows(&id, "open a.py:2 due");
    }
}

#[test]
fn a_verdict_that_quotes_none_of_the_edits_holds_for_the_present_files_alone() {
    for quoted in [None, Some("a.py"), Some("c.py")] {
        let (mut work, id) = flagged([confirmed("a", Medium)]);
        work.edit(&[("a.py", &format!("{DIVIDE}A = 1\n")), ("b.py", CAREFUL_CALLER)]);
        question(&mut work, &id, &["a.py", "b.py"]);
        refute(&mut work, &id, quoted);
        work.edit(&[("d.py", "A = 1\n")]).shows(&id, "open a.py:2 due");
    }
}

#[test]
fn edits_from_before_the_claim_was_last_shown_did_not_answer_it() {
    let (mut work, id) = flagged([confirmed("a", Medium)]);
    question(work.edit(&[("d.py", "A = 1\n")]), &id, &["d.py"]);
    work.note(&id, [confirmed("a", Medium)]).edit(&[("b.py", CAREFUL_CALLER)]);
    question(&mut work, &id, &["b.py"]);
    assert_eq!(refute(&mut work, &id, Some("b.py")), ["b.py"]);
}

#[test]
fn a_first_vote_to_lower_a_claim_does_not_count_as_showing_it() {
    let (mut work, id) = flagged([confirmed("a", High)]);
    question(work.edit(&[("b.py", CAREFUL_CALLER)]), &id, &["b.py"]);
    work.note(&id, [confirmed("a", Low)]);
    let quoted = Support::file(&path("b.py"), &work.sources).unwrap();
    let edits = work.record.edits_that_answered(&id, Some(&quoted), &work.sources).unwrap();
    assert_eq!(edits, [quoted]);
}

#[test]
fn a_fix_that_is_quoted_from_the_flagged_function_needs_nothing_else() {
    for quoted in [None, Some("a.py")] {
        let (mut work, id) = flagged([confirmed("a", Medium)]);
        assert!(refute(work.edit(&[("a.py", CHECKED)]), &id, quoted).is_empty());
    }
}

#[test]
fn an_edited_function_that_is_cleared_by_other_code_is_open_once_any_caller_is_put_back() {
    // The second caller is in the base, and the line that it gains does not name the function.
    for base in [&[][..], &[("b.py", CALLER)]] {
        let mut work = Work::between(base, &[("a.py", DIVIDE), ("b.py", CALLER), ("c.py", HELPER)]);
        let id = work.flag("a.py", 2);
        let commented = DIVIDE.replace(":\n", ":\n    'Text.'\n");
        work.note(&id, [confirmed("a", Medium)]);
        work.edit(&[("a.py", &commented), ("b.py", CAREFUL_CALLER)]);
        refute(&mut work, &id, Some("c.py"));
        work.edit(&[("b.py", CALLER)]).shows(&id, "open a.py:3 due");
        work.edit(&[("b.py", CAREFUL_CALLER)]).shows(&id, "fixed a.py:3");
    }
}

#[test]
fn a_claim_on_unchanged_code_stays_lowered_only_while_its_causes_are_as_they_were() {
    let mut work = Work::between(&[("a.py", DIVIDE)], &[("b.py", CALLER)]);
    let mut claim = work.claim_at(Medium, "a.py", 2, Anchor::Quoted);
    claim.blame_on(vec![path("b.py")], &work.sources.change.head).unwrap();
    let (id, lower) = (work.add(claim), confirmed("a", Low));
    assert_eq!(work.note(&id, [lower]).edit(&[]).finding(&id).severity, Low);
    let finding = work.edit(&[("b.py", CAREFUL_CALLER)]).finding(&id);
    assert_eq!((finding.status, finding.severity), (Status::Open, Medium));
}

#[test]
fn a_verdict_names_each_piece_of_code_once() {
    let (mut work, id) = flagged([]);
    let files = ["b.py", "c.py", "b.py"];
    let verdict = files.iter().fold(refuted("a"), |verdict, file| work.quoting(verdict, file, 1));
    assert_eq!(work.note(&id, [verdict]).record.ledger.events(&id)[0].rests_on.len(), 2);
}

#[test]
fn the_file_with_the_edit_behind_a_finding_is_shown_before_the_others() {
    let edits = [("b.py", "A = 1\n"), ("c.py", HELPER), ("d.py", CALLER)];
    let mut work = Work::between(&[("a.py", DIVIDE)], &edits);
    let mut claim = work.claim_at(Medium, "a.py", 2, Anchor::Quoted);
    claim.blame_on(vec![path("c.py"), path("d.py")], &work.sources.change.head).unwrap();
    let id = work.add(claim);
    let files = work.finding(&id).likely_causes(&work.sources).unwrap();
    assert_eq!(
        Vec::from_iter(files.iter().map(|it| it.path.to_string())),
        ["d.py", "c.py", "b.py"]
    );
}
