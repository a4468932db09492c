//! Where a claim's code is after an edit, and whether it is still part of the change.

use shepherd_ledger::Severity::{High, Medium};
use shepherd_ledger::{Anchor, Claim, Id, Status, What};

use crate::cases::*;
use crate::files::{GONE, Work, edited};

const MEAN: &str = "def mean(xs):\n    total = sum(xs)\n    return total / len(xs)\n";
const OTHER: &str = "def other():\n    return 1\n";

fn with_docstring(function: &str) -> String {
    function.replacen(":\n", ":\n    'Text.'\n", 1)
}

fn rewritten() -> String {
    MEAN.replace("total / len(xs)", "total // max(len(xs), 1)")
}

/// A new file whose `mean` has a claim on its last line, with this verdict.
fn mean_with(verdict: shepherd_ledger::Event) -> (Work, Id) {
    let mut work = Work::new(&[("a.py", MEAN)]);
    let id = work.flag("a.py", 3);
    work.note(&id, [verdict]);
    (work, id)
}

#[test]
fn a_function_that_moves_within_its_file_keeps_its_verdict() {
    let (mut work, id) = mean_with(refuted("a"));
    work.edit(&[("a.py", &format!("{OTHER}{MEAN}"))]).shows(&id, "refuted a.py:5");
}

#[test]
fn any_edit_to_the_function_sends_the_claim_to_a_verifier_until_it_is_undone() {
    let (mut work, id) = mean_with(refuted("a"));
    work.edit(&[("a.py", &with_docstring(MEAN))]).shows(&id, "open a.py:4 due");
    work.edit(&[("a.py", &format!("{OTHER}{}", rewritten()))]).shows(&id, "open a.py:5 due lost");
    work.edit(&[("a.py", &MEAN.replace("mean", "average"))]).shows(&id, "open a.py:3 due");
    work.edit(&[("a.py", MEAN)]).shows(&id, "refuted a.py:3");
}

#[test]
fn a_verdict_on_an_edited_function_outlasts_edits_around_it() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    let what = What::Confirmed { severity: Medium, same_as: None, offset: Some(1) };
    work.edit(&[("a.py", &rewritten())]).note(&id, [event(what, model("a"))]);
    work.edit(&[("a.py", &format!("{OTHER}{}", rewritten()))]).shows(&id, "open a.py:4 lost");
    // The line that the verifier named is about those bytes alone.
    work.edit(&[("a.py", &rewritten().replace("1)", "2)"))]).shows(&id, "open a.py:3 due lost");
}

#[test]
fn a_verdict_lapses_when_the_code_that_it_quoted_is_edited() {
    let mut work = Work::new(&[("a.py", MEAN), ("b.py", OTHER)]);
    let id = work.flag("a.py", 3);
    let verdict = work.quoting(work.quoting(refuted("a"), "b.py", 2), "a.py", 2);
    work.note(&id, [verdict]).shows(&id, "refuted a.py:3");
    work.edit(&[("b.py", &with_docstring(OTHER))]).shows(&id, "open a.py:3 due");
    work.edit(&[("b.py", &format!("A = 1\n{OTHER}"))]).shows(&id, "refuted a.py:3");
    work.edit(&[("a.py", GONE), ("c.py", MEAN)]).shows(&id, "refuted c.py:3");
}

#[test]
fn a_claim_follows_its_file_to_a_new_name() {
    let text = |last: &str| format!("one\ntwo\nthree\nfour\n{last}\n");
    let mut work = Work::between(&[("a.txt", &text("five"))], &[("a.txt", &text("x"))]);
    let id = work.flag("a.txt", 5);
    work.note(&id, [refuted("a")]);
    work.edit(&[("a.txt", GONE), ("b.txt", &text("x"))]).shows(&id, "refuted b.txt:5");
}

#[test]
fn a_function_that_moves_to_another_file_unchanged_keeps_its_verdict() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    let (caller, moved) = ("from c import mean\n", format!("{OTHER}{MEAN}"));
    work.edit(&[("a.py", OTHER), ("b.py", caller), ("c.py", &moved)]).shows(&id, "open c.py:5");
}

#[test]
fn a_function_that_moves_with_edits_goes_to_a_verifier_whose_verdict_is_about_both_places() {
    let (mut work, id) = mean_with(refuted("a"));
    work.edit(&[("a.py", GONE), ("b.py", "from c import mean\n")]);
    work.edit(&[("c.py", &rewritten())]).shows(&id, "open c.py:3 due lost");
    work.edit(&[("c.py", &MEAN.replace("mean", "average"))]).shows(&id, "open c.py:3 due");

    work.note(&id, [refuted("a")]).shows(&id, "refuted c.py:3");
    work.edit(&[("a.py", OTHER)]).shows(&id, "open c.py:3 due");
    work.edit(&[("a.py", GONE), ("c.py", &with_docstring(MEAN))]).shows(&id, "open c.py:4 due");
}

#[test]
fn a_claim_stays_in_its_own_file_while_its_quote_is_there() {
    let (mut work, id) = mean_with(refuted("a"));
    work.edit(&[("a.py", &with_docstring(MEAN)), ("b.py", MEAN)]).shows(&id, "open a.py:4 due");
    let (renamed, copy) = (MEAN.replace("mean", "average"), with_docstring(MEAN));
    work.edit(&[("a.py", &renamed), ("b.py", &copy)]).shows(&id, "open a.py:3 due");
}

#[test]
fn a_wrapper_that_is_left_behind_does_not_hide_the_flagged_code() {
    let wrapper = "def mean(xs):\n    return b.mean(xs)\n";
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", wrapper)]).note(&id, [refuted("a")]).shows(&id, "fixed a.py:3 lost");
    work.edit(&[("b.py", &rewritten())]).shows(&id, "fixed a.py:3 lost");
    work.edit(&[("b.py", &with_docstring(MEAN))]).shows(&id, "open b.py:4 due");
    work.edit(&[("b.py", MEAN)]).shows(&id, "open b.py:3");
    let helper = MEAN.replace("mean", "helper");
    work.edit(&[("a.py", &format!("{wrapper}{helper}")), ("b.py", GONE)])
        .shows(&id, "open a.py:5 due");
}

#[test]
fn code_that_cannot_be_found_is_followed_to_where_a_verifier_saw_it() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    let unlike = |body| format!("{OTHER}def average(ys):\n    return {body}\n");
    work.edit(&[("a.py", "A = 1\n"), ("b.py", &unlike("sum(ys) / len(ys)"))]);
    let verdict = work.quoting(confirmed("a", Medium), "b.py", 4);
    work.note(&id, [verdict]).edit(&[]).shows(&id, "open b.py:3 due lost");
    work.edit(&[("b.py", &unlike("0"))]).note(&id, [refuted("a")]).shows(&id, "fixed a.py:3 lost");
    work.edit(&[("b.py", &unlike("1 / len(ys)"))]).shows(&id, "open b.py:1 due lost");
}

#[test]
fn a_revert_is_no_merge() {
    let mut work = Work::between(&[("a.py", &rewritten())], &[("a.py", MEAN)]);
    let id = work.flag("a.py", 3);
    work.edit(&[("a.py", &rewritten())]);
    let mut excerpt = work.record.excerpt(&[&id]);
    excerpt.note(&id, What::Refuted, model("a"), "");
    work.record.rejoin(excerpt);
    work.rebase(&[("c.py", OTHER)], &[("c.py", OTHER), ("a.py", &with_docstring(MEAN))]);
    work.shows(&id, "open a.py:4 due");
}

#[test]
fn a_claim_on_a_deleted_file_stays_open_until_a_verifier_has_looked() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", GONE), ("b.py", OTHER)]).shows(&id, "open a.py:1 due lost");
    assert_eq!(work.finding(&id).place.unwrap().quote, "    return total / len(xs)");
    work.note(&id, [refuted("a")]).shows(&id, "fixed a.py:3 lost");
    work.edit(&[("a.py", MEAN)]).shows(&id, "open a.py:3");
}

#[test]
fn a_copy_of_a_function_in_the_base_does_not_draw_the_claim() {
    let base = [("b.py", MEAN)];
    let mut work = Work::between(&base, &[("a.py", MEAN), ("b.py", &format!("{MEAN}{OTHER}"))]);
    let id = work.flag("a.py", 3);
    work.edit(&[("a.py", "A = 1\n")]).shows(&id, "open a.py:1 due lost");
}

#[test]
fn the_dismissal_of_a_function_does_not_pass_to_its_twin() {
    let class = |name| format!("class {name}:\n    def run(self):\n        bug()\n");
    let mut work = Work::new(&[("a.py", &(class("A") + &class("B")))]);
    let (first, second) = (work.flag("a.py", 3), work.flag("a.py", 6));
    work.note(&first, [dismissed()])
        .shows(&first, "dismissed a.py:3")
        .shows(&second, "open a.py:6 due");
    work.edit(&[("a.py", &class("B"))])
        .shows(&first, "open a.py:3 due")
        .shows(&second, "open a.py:3 due");
}

#[test]
fn identical_lines_of_one_function_keep_their_own_claims() {
    let twice = "def f():\n    bug()\n    a()\n    bug()\n";
    let mut work = Work::new(&[("a.py", twice)]);
    let (first, second) = (work.flag("a.py", 2), work.flag("a.py", 4));
    work.note(&first, [dismissed()]).edit(&[("a.py", &format!("{OTHER}{twice}"))]);
    work.shows(&first, "dismissed a.py:4").shows(&second, "open a.py:6 due");
}

#[test]
fn a_method_is_not_taken_for_another_of_the_same_name() {
    let classes = |a, b| {
        format!(
            "class A:\n    def run(self):\n        {a}\nclass B:\n    def run(self):\n        {b}\n"
        )
    };
    let mut work = Work::new(&[("a.py", &classes("fine()", "bug(1)"))]);
    let id = work.flag("a.py", 6);
    work.edit(&[("a.py", &classes("fine()", "bug(2)"))]).shows(&id, "open a.py:6 due lost");
    work.note(&id, [refuted("a")]).edit(&[("a.py", &classes("fine()", "bug(3)"))]);
    work.shows(&id, "open a.py:6 due lost");
}

#[test]
fn old_bytes_that_come_back_beside_the_fixed_ones_open_the_claim_again() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", &rewritten())]).note(&id, [fixed()]).shows(&id, "fixed a.py:3 lost");
    work.edit(&[("a.py", &(rewritten() + MEAN))]).shows(&id, "open a.py:6");
    work.note(&id, [refuted("a")]).edit(&[]).shows(&id, "fixed a.py:6");
}

#[test]
fn a_claim_about_removed_lines_is_about_the_function_that_they_left() {
    let guarded = MEAN.replace("    total =", "    check(xs)\n    total =");
    let mut work = Work::between(&[("a.py", &guarded)], &[("a.py", MEAN)]);
    let mut claim = work.claim_at(Medium, "a.py", 2, Anchor::Removed);
    claim.place.as_mut().unwrap().quote = "    check(xs)".to_owned();
    let id = work.add(claim.clone());
    work.note(&id, [confirmed("a", Medium)]);
    work.edit(&[("a.py", &format!("{OTHER}{MEAN}"))]).shows(&id, "open a.py:4");
    work.edit(&[("a.py", &format!("{MEAN}    check(xs)\n"))]).shows(&id, "open a.py:2 due lost");
    assert_eq!(work.finding(&id).place, claim.place);
}

#[test]
fn in_a_file_with_no_grammar_any_edit_sends_the_claim_to_a_verifier() {
    let mut work = Work::new(&[("a.conf", "a = 1\nb = 2\nc = 3\n")]);
    let id = work.flag("a.conf", 2);
    work.note(&id, [refuted("a")]).edit(&[("b.conf", "b = 2\n")]).shows(&id, "refuted a.conf:2");
    work.edit(&[("a.conf", "z = 0\na = 1\nb = 2\n")]).shows(&id, "open a.conf:3 due");
    work.edit(&[("a.conf", "b = 22\nc = 3\n")]).shows(&id, "open a.conf:2 due lost");
    assert_eq!(work.finding(&id).place.unwrap().anchor, Anchor::Claimed);
}

#[test]
fn a_claim_with_no_place_is_about_all_the_files_that_its_reviewer_read() {
    let mut work = Work::new(&[("a.py", MEAN), ("b.py", OTHER)]);
    let causes = vec![path("a.py"), path("b.py")];
    let mut claim = Claim { place: None, ..claim(Medium, "Bug") };
    claim.blame_on(causes, &work.sources.change.head).unwrap();
    let id = work.add(claim);
    work.note(&id, [refuted("a")]).edit(&[("c.py", OTHER)]).shows(&id, &format!("refuted {id}"));
    work.edit(&[("b.py", GONE)]).shows(&id, &format!("open {id} due"));
}

#[test]
fn a_scans_claim_is_where_it_was_detected_on_this_change_or_else_last() {
    let mut work = Work::new(&[("a.py", "key = 1\n")]);
    let detect = |work: &mut Work, line| {
        let claim = work.scan_claim("a.py", line);
        let (id, mut event) = (work.add(claim.clone()), detected(line));
        event.scope = claim.scope;
        work.record.append(&id, event);
        work.edit(&[]);
        id
    };
    let id = detect(&mut work, 1);
    work.note(&id, [dismissed()]).shows(&id, "dismissed a.py:1");
    detect(work.edit(&[("a.py", "key = 1\nkey = 1\n")]), 2);
    work.shows(&id, "open a.py:2 due").edit(&[("b.py", OTHER)]).shows(&id, "open a.py:2 due");
    work.edit(&[("a.py", "key = 1\n"), ("b.py", GONE)]).shows(&id, "dismissed a.py:1");
}

#[test]
fn what_was_decided_about_a_thread_outlasts_every_edit() {
    let mut work = Work::new(&[("a.py", MEAN)]);
    let id = work.add(Claim { origin: thread(), ..work.scan_claim("a.py", 3) });
    work.note(&id, [dismissed()])
        .edit(&[("a.py", &with_docstring(MEAN))])
        .shows(&id, "dismissed a.py:4");
}

#[test]
fn a_red_check_on_the_forge_is_about_the_heads_that_it_failed_on() {
    let mut work = Work::new(&[("a.py", MEAN)]);
    let id = work.add(Claim { place: None, ..claim_by(ci(), High) });
    assert!(work.note(&id, [deferred()]).record.is_about_the_change(&id));
    assert!(work.edit(&[]).record.is_about_the_change(&id));
    assert!(!work.edit(&[("b.py", OTHER)]).record.is_about_the_change(&id));
    work.record.append(&id, deferred().on("an older head"));
    assert!(!work.record.is_about_the_change(&id));
    assert!(work.note(&id, [deferred()]).record.is_about_the_change(&id));
}

#[test]
fn a_rebase_changes_nothing_for_a_claim_on_the_changes_own_code() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.rebase(&[("b.py", OTHER)], &[("b.py", OTHER)]).shows(&id, "open a.py:3");
}

#[test]
fn a_claim_whose_code_the_base_has_taken_in_is_set_aside_and_not_closed() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.rebase(&[("a.py", MEAN)], &[]).shows(&id, "dismissed a.py:3");
    assert_eq!(work.finding(&id).resolution.unwrap().reason, "it is no longer part of this change");
    assert_eq!(work.record.findings(), []);
    assert_eq!(work.record.all_findings().count(), 1);
    assert_eq!(work.record.finding_anywhere(&id).unwrap().status, Status::Open);
    work.note(&id, [questioned()]).shows(&id, "dismissed a.py:3 due");
    work.edit(&[("a.py", &with_docstring(MEAN))]).shows(&id, "dismissed a.py:4 due");
    work.rebase(&[("a.py", GONE)], &[]).shows(&id, "open a.py:4 due");
}

#[test]
fn a_claim_on_code_that_the_base_has_is_about_a_change_in_which_it_is_reported_again() {
    let (mut work, id) = mean_with(reported("style"));
    work.rebase(&[("a.py", MEAN)], &[]).shows(&id, "dismissed a.py:3 due");
    work.note(&id, [reported("style")]);
    work.record.locate(&id, &work.sources).unwrap();
    work.shows(&id, "open a.py:3 due");
}

#[test]
fn a_bug_that_comes_back_after_its_fix_was_merged_is_the_changes() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", &rewritten())]).note(&id, [fixed()]);
    work.rebase(&[("a.py", &rewritten())], &[]).shows(&id, "fixed a.py:3 lost");
    assert_eq!(work.record.findings(), []);
    work.edit(&[("a.py", MEAN)]).shows(&id, "open a.py:3");
}

#[test]
fn a_bug_that_moved_out_of_a_function_is_the_changes_though_the_base_has_that_function() {
    let mut work = Work::between(&[("a.py", &rewritten())], &[("a.py", MEAN)]);
    let id = work.flag("a.py", 3);
    work.edit(&[("a.py", &rewritten()), ("b.py", OTHER)]);
    let verdict = work.quoting(confirmed("a", Medium), "b.py", 2);
    work.note(&id, [verdict]).rebase(&[("c.py", OTHER)], &[("c.py", OTHER)]);
    work.shows(&id, "open a.py:3 lost");
}

#[test]
fn a_bug_that_moved_to_another_file_is_the_changes_though_the_base_lacks_its_first_file_too() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", GONE), ("b.py", &with_docstring(MEAN))])
        .note(&id, [confirmed("a", Medium)]);
    work.rebase(&[("c.py", OTHER)], &[("c.py", OTHER)]).shows(&id, "open b.py:4");
}

/// A claim on `mean`, which the base has, because of what the change does in `b.py`.
fn caused_by_another_file() -> (Work, Id) {
    let mut work = Work::between(&[("a.py", MEAN)], &[("b.py", OTHER)]);
    let mut claim = work.claim_at(Medium, "a.py", 3, Anchor::Quoted);
    claim.blame_on(vec![path("b.py")], &work.sources.change.head).unwrap();
    let id = work.add(claim);
    (work, id)
}

#[test]
fn a_claim_on_unchanged_code_is_the_changes_until_the_base_has_its_causes() {
    let (mut work, id) = caused_by_another_file();
    work.note(&id, [confirmed("a", Medium)]);
    work.rebase(&[("b.py", "A = 1\n")], &[("b.py", "A = 2\n")]).shows(&id, "open a.py:3");
    work.rebase(&[("b.py", GONE)], &[("b.py", GONE), ("c.py", OTHER)])
        .shows(&id, "open a.py:3 due");
    work.rebase(&[("b.py", OTHER)], &[("b.py", OTHER)]);
    assert!(work.record.is_merged(&id, &work.sources.change.base, &work.sources).unwrap());
}

#[test]
fn the_refutal_of_a_claim_on_unchanged_code_lapses_when_its_causes_change() {
    let (mut work, id) = caused_by_another_file();
    let mut excerpt = work.record.excerpt(&[&id]);
    excerpt.note(&id, What::Refuted, model("a"), "");
    work.record.rejoin(excerpt);
    work.edit(&[("c.py", OTHER)]).shows(&id, "refuted a.py:3");
    work.edit(&[("b.py", "A = 1\n")]).shows(&id, "open a.py:3 due");
}

#[test]
fn a_claim_is_merged_once_both_the_base_and_the_default_branch_have_its_code() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    let without = work.sources.change.base.clone();
    let with = edited(&without, &[("a.py", MEAN)]);
    let is_merged =
        |work: &Work, id, branch| work.record.is_merged(id, branch, &work.sources).unwrap();
    assert!(!is_merged(&work, &id, &with));
    work.rebase(&[("a.py", MEAN)], &[]);
    assert!(is_merged(&work, &id, &with) && !is_merged(&work, &id, &without));
    assert!(!is_merged(&work, &Id::default(), &with));
}

#[test]
fn a_scans_claim_is_merged_once_it_is_fixed_and_the_base_has_moved() {
    let mut work = Work::new(&[("a.py", MEAN)]);
    let (open, gone) = (work.add(work.scan_claim("a.py", 2)), work.add(work.scan_claim("a.py", 3)));
    work.note(&gone, [ours(What::CheckClean)]);
    let merged = |work: &Work| {
        [&open, &gone]
            .map(|id| work.record.is_merged(id, &work.sources.change.base, &work.sources).unwrap())
    };
    assert_eq!(merged(&work), [false, false]);
    assert_eq!(merged(work.rebase(&[("a.py", MEAN)], &[])), [false, true]);
    assert!(work.record.is_about_the_change(&open));
}

#[test]
fn a_claim_stays_with_its_function_though_a_verifier_quoted_another_file() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", &rewritten()), ("b.py", OTHER)]);
    let verdict = work.quoting(confirmed("a", Medium), "b.py", 2);
    work.note(&id, [verdict]).edit(&[("a.py", &with_docstring(&rewritten()))]);
    work.shows(&id, "open a.py:3 due lost");
}

#[test]
fn a_claim_whose_code_is_gone_is_not_followed_into_its_causes() {
    let (mut work, id) = caused_by_another_file();
    let verdict = work.quoting(confirmed("a", Medium), "b.py", 2);
    work.note(&id, [verdict]).edit(&[("a.py", "A = 1\n")]).shows(&id, "open a.py:1 due lost");
}

#[test]
fn a_claim_that_may_have_moved_is_the_changes_until_the_base_has_both_places() {
    let (mut work, id) = mean_with(confirmed("a", Medium));
    work.edit(&[("a.py", "A = 1\n"), ("b.py", &format!("{}B = mean([1])\n", rewritten()))]);
    work.note(&id, [confirmed("a", Medium)]);
    work.rebase(&[("b.py", &rewritten())], &[]).shows(&id, "open b.py:3 lost");
    work.rebase(&[("a.py", "A = 1\n")], &[]).shows(&id, "dismissed b.py:3 lost");
}

#[test]
fn a_claim_about_removed_lines_moves_with_their_function_to_another_file() {
    let mut work = Work::new(&[("a.py", MEAN)]);
    let id = work.add(work.claim_at(Medium, "a.py", 2, Anchor::Removed));
    work.edit(&[("a.py", "A = 1\n"), ("b.py", &format!("{OTHER}{MEAN}"))]);
    assert_eq!(work.shows(&id, "open b.py:4 due").finding(&id).place.unwrap().end_line, 4);
}

#[test]
fn a_claim_is_the_changes_until_the_base_has_the_code_that_its_verdict_quoted_too() {
    let mut work = Work::new(&[("a.py", MEAN), ("b.py", OTHER)]);
    let id = work.flag("a.py", 3);
    let verdict = work.quoting(confirmed("a", Medium), "b.py", 2);
    work.note(&id, [verdict]).rebase(&[("a.py", MEAN)], &[]).shows(&id, "open a.py:3");
    work.rebase(&[("b.py", OTHER)], &[]).shows(&id, "dismissed a.py:3");
}
