//! A record's findings as a list: their order, groups and ids, and the patches held for them.

use serde_json::json;
use shepherd_ledger::Severity::{Critical, High, Low, Medium};
use shepherd_ledger::{
    Actor, Anchor, CheckStatus, Claim, Fix, Id, NoSuchClaim, Record, Severity, Status, What,
};
use shepherd_repo::Change;

use crate::cases::*;
use crate::files::{Work, edited, review};

const CODE: &str = "def f():\n    a()\n    b()\n";

/// One claim of each severity, titled by its position.
fn claims<const N: usize>(severities: [Severity; N]) -> (Work, [Id; N]) {
    let mut work = Work::new(&[("a.py", CODE)]);
    let ids = std::array::from_fn(|at| {
        let claim = work.claim_at(severities[at], "a.py", 2, Anchor::Quoted);
        work.add(Claim { title: at.to_string(), ..claim })
    });
    (work, ids)
}

fn call_same(work: &mut Work, id: &Id, twin: &Id) {
    let severity = work.finding(id).severity;
    work.note(id, [same_as("a", severity, twin)]);
}

/// Each finding that is not a duplicate, as its title, severity and number of duplicates.
fn leads(work: &Work) -> Vec<String> {
    let leads = work.record.findings().into_iter().filter(|it| !it.is_duplicate);
    leads.map(|it| format!("{} {} +{}", it.title, it.severity, it.duplicates.len())).collect()
}

fn held_fix(work: &Work, id: &Id) -> Fix {
    landed_fix(id).held(vec!["it edits a test".to_owned()], &work.sources.change).unwrap()
}

#[test]
fn findings_come_worst_first_and_then_by_place() {
    let (mut work, _) = claims([Low, Medium, Critical]);
    work.flag("a.py", 1);
    assert_eq!(leads(&work), ["2 critical +0", "Bug medium +0", "1 medium +0", "0 low +0"]);
}

#[test]
fn the_findings_of_one_bug_show_under_the_first_at_the_worst_severity() {
    let (mut work, [first, second, third, _]) = claims([Low, High, Medium, Medium]);
    call_same(&mut work, &second, &first);
    call_same(&mut work, &third, &second);
    assert_eq!(leads(&work), ["0 high +2", "3 medium +0"]);
    assert_eq!(work.record.findings().iter().filter(|it| it.is_open_at(Severity::High)).count(), 3);
    assert_eq!(work.finding(&third).same_as, Some(second));
}

#[test]
fn a_duplicate_stands_alone_once_its_lead_is_closed() {
    let (mut work, [first, second]) = claims([Medium, High]);
    call_same(&mut work, &second, &first);
    work.note(&first, [refuted("a")]);
    assert_eq!(leads(&work), ["1 high +0", "0 medium +0"]);
}

#[test]
fn findings_that_name_each_other_in_a_ring_have_one_lead_from_the_ring() {
    let (mut work, mut ids) = claims([Medium; 4]);
    ids.sort();
    for (from, to) in [(0, 3), (1, 2), (2, 3), (3, 1)] {
        call_same(&mut work, &ids[from], &ids[to]);
    }
    assert_eq!(leads(&work), [format!("{} medium +3", work.finding(&ids[1]).title)]);
}

#[test]
fn a_personal_finding_never_joins_or_raises_one_of_the_teams() {
    let (mut work, [teams]) = claims([Low]);
    let own =
        work.add(Claim { origin: personal(), ..work.claim_at(High, "a.py", 2, Anchor::Quoted) });
    call_same(&mut work, &own, &teams);
    assert_eq!(leads(&work), ["Bug high +0", "0 low +0"]);
}

#[test]
fn an_id_is_found_by_any_start_that_is_its_alone() {
    let entry = json!({"claim": claim(High, "Bug"), "events": []});
    let names = ["abc1234aa", "abc1234bb", "abd0000"];
    let ids: [Id; 3] = serde_json::from_value(json!(names)).unwrap();
    let mut work = Work::new(&[]);
    work.record.ledger =
        serde_json::from_value(names.iter().map(|it| (*it, entry.clone())).collect()).unwrap();
    work.edit(&[("a.py", CODE)]);
    assert_eq!(work.record.find(" ABD "), Ok(ids[2].clone()));
    assert_eq!(work.record.find("b"), Err(NoSuchClaim::Unknown));
    assert_eq!(work.record.find(" "), Err(NoSuchClaim::Unknown));
    assert_eq!(work.record.find("abc1234"), Err(NoSuchClaim::Ambiguous(ids[..2].to_vec())));

    // Where people are shown no more than that, they mean the one that is unresolved.
    work.note(&ids[0], [dismissed()]).note(&ids[2], [dismissed()]);
    assert_eq!(work.record.find("abc1234"), Ok(ids[1].clone()));
    assert_eq!(work.record.find("ab"), Err(NoSuchClaim::Ambiguous(ids.to_vec())));
}

#[test]
fn verdicts_on_an_excerpt_count_once_it_has_rejoined() {
    let (mut work, [id, other]) = claims([Medium, Medium]);
    work.edit(&[("b.py", "A = 1\n")]);
    let mut excerpt = work.record.excerpt(&[&id]);
    assert_eq!(excerpt.findings(), [work.finding(&id)]);
    let mut verdict = work.quoting(refuted("a"), "b.py", 1);
    verdict.scope = work.finding(&id).scope;
    excerpt.append(&id, verdict);
    work.note(&other, [dismissed()]).shows(&id, "open a.py:2 due").record.rejoin(excerpt);
    work.shows(&id, "refuted a.py:2").shows(&other, "dismissed a.py:2");
    assert_eq!(work.record.excerpt(&[&id]).findings(), [work.finding(&id)]);
}

#[test]
fn a_stored_record_closes_nothing_until_its_code_has_been_found() {
    let (mut work, [id]) = claims([Medium]);
    work.record.note(&id, What::Refuted, Actor::Model("a".to_owned()), "No.");
    work.record = serde_json::from_value(serde_json::to_value(&work.record).unwrap()).unwrap();
    work.shows(&id, "open a.py:2 due lost").edit(&[]).shows(&id, "refuted a.py:2");
}

#[test]
fn a_person_speaks_of_the_code_that_was_last_judged_unless_the_present_code_was() {
    let (mut work, [id]) = claims([Medium]);
    let first = work.finding(&id).scope;
    let second =
        work.edit(&[("a.py", "def f():\n    a()\n")]).note(&id, [refuted("a")]).finding(&id).scope;
    let mut on_show = |text| {
        let record = &work.edit(&[("a.py", text)]).record;
        (record.has_known_scope(&id), record.scope_on_show(&id))
    };
    assert_eq!(on_show("def f():\n    c()\n"), (false, second));
    assert_eq!(on_show(CODE), (true, first));
}

#[test]
fn a_checks_finding_is_about_the_change_while_the_check_applies() {
    let (mut work, []) = claims([]);
    let id = work.add(claim_by(check(), High));
    let other =
        work.add(claim_by(shepherd_ledger::Origin::Check { name: "gone".to_owned() }, High));
    assert!(
        work.record.is_about_the_change(&id) && !work.record.is_about_the_change(&Id::default())
    );
    work.record.review = Some(review(false, CheckStatus::Skipped));
    assert!(work.record.is_about_the_change(&id) && !work.record.is_about_the_change(&other));
    work.record.review = Some(review(false, CheckStatus::NotApplicable));
    assert!(!work.record.is_about_the_change(&id));
}

#[test]
fn a_record_describes_a_tree_that_was_reviewed_and_that_the_loop_left() {
    let mut record = Record::default();
    record.review = Some(review(true, CheckStatus::Passed));
    record.progress.tree = "t2".to_owned();
    assert!(!record.describes("t1") && !record.describes("t2"));
    record.progress.tree = "t1".to_owned();
    assert!(record.describes("t1"));
}

#[test]
fn a_new_fix_replaces_the_patch_held_for_its_finding_and_nothing_else() {
    let (mut work, [one, other]) = claims([Medium, Medium]);
    let (held, others) = (held_fix(&work, &one), held_fix(&work, &other));
    for fix in [landed_fix(&one), others.clone(), held.clone(), held.clone()] {
        work.record.add_fix(fix);
    }
    assert_eq!(work.record.fixes, [landed_fix(&one), others.clone(), held.clone()]);
    assert_eq!(work.record.held_patch(&one), Some(&held));
    work.record.turn_down_patch(&one);
    assert_eq!(work.record.fixes, [landed_fix(&one), others]);
}

#[test]
fn a_held_patch_is_shown_while_its_finding_waits() {
    let (mut work, [waiting, open, closed]) = claims([Medium; 3]);
    let held = [&waiting, &open, &closed].map(|id| held_fix(&work, id));
    work.record.fixes = [&[landed_fix(&closed)], held.as_slice()].concat();
    work.note(&waiting, [deferred()]).note(&closed, [dismissed()]);
    assert_eq!(work.record.fixes_on_show(), work.record.fixes[..2]);
}

#[test]
fn a_fresh_start_asks_again_about_what_is_unresolved_and_keeps_what_is_decided() {
    let (mut work, [judged, given_up, held, closed, slight]) =
        claims([Medium, Medium, Medium, Medium, Low]);
    work.note(&judged, [confirmed("a", Medium)]).note(&closed, [refuted("a")]);
    work.note(&given_up, [deferred()]).note(&held, [deferred()]);
    work.record.add_fix(held_fix(&work, &held));
    work.record.review = Some(review(true, CheckStatus::Passed));
    work.record.start_afresh();
    work.shows(&judged, "open a.py:2 due").shows(&given_up, "open a.py:2 due");
    work.shows(&closed, "refuted a.py:2").shows(&slight, "open a.py:2");
    assert_eq!(work.finding(&held).status, Status::Deferred);
    assert_eq!(work.record.ledger.events(&slight), []);
    let inputs = review(true, CheckStatus::Passed).inputs;
    assert_eq!(work.record.review.unwrap().differences("t1", &inputs, true).len(), 1);
}

#[test]
fn a_finding_goes_back_to_triage_once_its_held_patch_no_longer_fits() {
    let (mut work, [fits, conflicts]) = claims([Medium; 2]);
    work.edit(&[("b.py", "A = 1\n"), ("c.py", "A = 1\n")]);
    for (id, file) in [(&fits, "b.py"), (&conflicts, "c.py")] {
        let head = &work.sources.change.head;
        let patch = Change::between(head, &edited(head, &[(file, "A = 2\n")])).unwrap();
        work.record.add_fix(landed_fix(id).held(Vec::new(), &patch).unwrap());
        work.note(id, [deferred()]);
    }
    work.edit(&[("c.py", "A = 3\n")]);
    work.record.reopen_where_patches_conflict(&work.sources.change.head);
    assert_eq!(
        [&fits, &conflicts].map(|id| work.finding(id).status),
        [Status::Deferred, Status::Open]
    );
}
