//! What makes two claims one, and what they are tied to.

use shepherd_ledger::Severity::{High, Low};
use shepherd_ledger::{Anchor, Claim, Id, Origin, Place, Repro, Severity, Status, Suggestion};

use crate::cases::*;
use crate::files::Work;

#[test]
fn a_reviewers_claim_is_another_as_soon_as_its_words_or_its_code_differ() {
    let first = || claim(High, "Bug");
    let other_quote = Place { quote: "other()".to_owned(), ..place("a.py", 2, 2) };
    let others = [
        claim(Low, "Bug"),
        claim(High, "bug"),
        claim_by(personal(), High),
        Claim { body: "Why not.".to_owned(), ..first() },
        Claim { scope: digest("v2"), ..first() },
        Claim { offset: 1, ..first() },
        Claim { place: Some(place("b.py", 2, 2)), ..first() },
        Claim { place: Some(other_quote), ..first() },
        Claim { place: None, ..first() },
    ];
    others.iter().for_each(|other| assert_ne!(other.id(), first().id(), "{other:?}"));
    let origin = Origin::Reviewer { model: "another".to_owned() };
    let moved =
        Claim { origin, lens: "style".to_owned(), place: Some(place("a.py", 9, 9)), ..first() };
    assert_eq!(moved.id(), first().id());
}

#[test]
fn a_tools_claim_keeps_its_id_when_its_output_or_its_function_changes() {
    for origin in [Origin::Scan, check(), thread(), ci(), incident()] {
        let first = claim_by(origin, High);
        assert_eq!(
            Claim { body: "0.2s".to_owned(), scope: digest("v2"), ..first.clone() }.id(),
            first.id()
        );
    }
    let by_types = claim_by(Origin::Check { name: "types".to_owned() }, High);
    assert_ne!(by_types.id(), claim_by(check(), High).id());
    assert_eq!(claim_by(ci(), High).id(), Id::of_repair("make"));
    assert_ne!(Id::of_repair("make test"), Id::of_repair("make"));
}

#[test]
fn people_see_the_first_seven_characters_of_an_id() {
    let id = claim(High, "Bug").id();
    assert_eq!((id.as_str().len(), id.to_string().as_str()), (24, &id.as_str()[..7]));
}

#[test]
fn only_high_and_critical_block() {
    let blocking = Severity::WORST_FIRST.into_iter().filter(|it| it.is_serious());
    assert_eq!(Vec::from_iter(blocking.map(Severity::name)), ["critical", "high"]);
    assert!(Status::Deferred.is_unresolved() && !Status::Dismissed.is_unresolved());
}

#[test]
fn places_overlap_if_they_share_a_line_of_one_file() {
    let overlaps = |name, first, last| place("a.py", 3, 5).overlaps(&place(name, first, last));
    assert!(overlaps("a.py", 1, 3) && overlaps("a.py", 5, 9));
    assert!(!overlaps("a.py", 1, 2) && !overlaps("a.py", 6, 9) && !overlaps("b.py", 3, 5));
}

#[test]
fn a_suggestion_of_either_kind_has_its_text() {
    assert_eq!(Suggestion::Exact("x".to_owned()).text(), Suggestion::Advice("x".to_owned()).text());
    assert_eq!(Suggestion::Exact("x".to_owned()).text(), "x");
}

#[test]
fn a_claim_is_about_its_function_unless_its_line_is_a_guess() {
    let work = Work::new(&[("a.py", "A = 1\ndef f():\n    a()\n    b()\n")]);
    let tied = |line, anchor| {
        let Claim { function, offset, .. } = work.claim_at(High, "a.py", line, anchor);
        (function, offset)
    };
    assert_eq!(tied(4, Anchor::Quoted), (Some("f".to_owned()), 2));
    assert_eq!(tied(4, Anchor::Claimed), (None, 3));
    // What stood above the function's first line was no part of it.
    assert_eq!(tied(2, Anchor::Removed), (None, 1));
    assert_eq!(tied(3, Anchor::Removed), (Some("f".to_owned()), 1));
}

#[test]
fn a_scans_claim_is_about_its_function_or_else_its_line_and_the_lines_like_it() {
    let mut work = Work::new(&[]);
    let mut scope_in = |text, line| work.edit(&[("a.py", text)]).scan_claim("a.py", line).scope;
    let alone = scope_in("import os\n", 1);
    assert_eq!(scope_in("A = 1\nimport os\n", 2), alone);
    assert_ne!(scope_in("import os\nimport os\n", 1), alone);
    assert_ne!(scope_in("import re\n", 1), alone);
    assert_ne!(scope_in("def f():\n    a()\n", 2), scope_in("def f(x):\n    a()\n", 2));
    let anchor = |line| work.scan_claim("a.py", line).place.map(|it| (it.line, it.anchor));
    assert_eq!([anchor(2), anchor(9)], [Some((2, Anchor::Quoted)), Some((2, Anchor::Removed))]);
}

#[test]
fn incidents_are_one_only_if_report_command_test_and_title_are() {
    let id = |report, repro, title: &str| {
        let origin = Origin::incident("finder".to_owned(), report, &repro);
        Claim { origin, ..claim(High, title) }.id()
    };
    let test = Some(Work::new(&[("test.sh", "false\n")]).sources.change.to_patch().unwrap());
    let first = id("crash", repro(), "Bug");
    assert_eq!(id("crash", Repro { output: "0.2s".to_owned(), ..repro() }, "Bug"), first);
    assert_ne!(id("crash 2", repro(), "Bug"), first);
    assert_ne!(id("crash", Repro { command: "make".to_owned(), ..repro() }, "Bug"), first);
    assert_ne!(id("crash", Repro { test, ..repro() }, "Bug"), first);
    assert_ne!(id("crash", repro(), "Other"), first);
}

#[test]
fn the_same_words_about_other_causes_are_another_claim() {
    let mut work = Work::new(&[]);
    let mut blamed = |text, causes: &[&str]| {
        let (head, mut claim) =
            (&work.edit(&[("b.py", text)]).sources.change.head, claim(High, "Bug"));
        claim.blame_on(causes.iter().map(|it| path(it)).collect(), head).unwrap();
        claim
    };
    let first = blamed("A = 1\n", &["b.py"]);
    assert_ne!(blamed("A = 2\n", &["b.py"]).id(), first.id());
    assert_eq!(blamed("A = 1\n", &["b.py"]).id(), first.id());
    assert_eq!(first.scope, digest("v1"));
    assert_eq!(blamed("A = 1\n", &[]), claim(High, "Bug"));
}

#[test]
fn files_have_a_claims_causes_only_if_each_is_as_it_was() {
    let mut work = Work::new(&[("b.py", "A = 1\n"), ("c.py", "A = 1\n")]);
    let mut blamed = claim(High, "Bug");
    assert!(!blamed.has_causes_in(&work.sources.change.head).unwrap());
    blamed.blame_on(vec![path("b.py"), path("c.py")], &work.sources.change.head).unwrap();
    let mut after_editing =
        |file| blamed.has_causes_in(&work.edit(&[(file, "A = 2\n")]).sources.change.head).unwrap();
    assert!(after_editing("a.py") && !after_editing("c.py"));
}

#[test]
fn one_claim_stands_for_all_that_a_check_reports_beyond_the_list() {
    let complaint = |at| Claim {
        title: format!("E{at}"),
        ..claim_by(check(), if at == 0 { High } else { Low })
    };
    let mut unlisted: Vec<_> = (0..12).map(complaint).collect();
    let rest = Claim::for_the_rest("lint", &unlisted).unwrap();
    assert_eq!((&rest.origin, rest.severity, &rest.place), (&check(), High, &None));
    assert_eq!(rest.title, "lint reports more than is listed");
    assert!(
        rest.body.starts_with("12 more, starting with:\n- E0\n") && rest.body.ends_with("- E9")
    );
    assert_eq!(Claim::for_the_rest("lint", &[]), None);

    // To dismiss it must not cover a later complaint, even one that it does not name.
    unlisted[11] = complaint(12);
    let later = Claim::for_the_rest("lint", &unlisted).unwrap();
    assert!(later.id() == rest.id() && later.scope != rest.scope);
}
