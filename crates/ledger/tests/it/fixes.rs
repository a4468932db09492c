//! What is said of a fix, and whether it is still in the files.

use shepherd_ledger::{Fix, FixFingerprint, Id, Proof};
use shepherd_repo::Change;

use crate::cases::{landed_fix, repro};
use crate::files::{GONE, Work, edited};

/// A fix that turns one text of a file into another.
struct Landed(Work, FixFingerprint);

impl Landed {
    fn new(before: &str, after: &str) -> Self {
        let work = Work::between(&[("a.py", before)], &[("a.py", after)]);
        let fingerprint = FixFingerprint::of(&work.sources.change);
        Self(work, fingerprint)
    }

    fn stands_in(&self, text: &str) -> bool {
        self.1.stands_in(&edited(&self.0.sources.change.head, &[("a.py", text)])).unwrap()
    }

    fn is_undone_by(&self, text: &str) -> bool {
        let head = &self.0.sources.change.head;
        let later = Change::between(head, &edited(head, &[("a.py", text)])).unwrap();
        FixFingerprint::any_undone_by(std::slice::from_ref(&self.1), &later.files[0])
    }
}

#[test]
fn a_fix_stands_while_its_new_lines_are_there_and_its_old_ones_are_not() {
    let fix = Landed::new("a()\nold(1)\n", "a()\nnew(1, 2)\n");
    assert!(fix.stands_in("b()\n    new(1,2)\n"));
    assert!(
        !fix.stands_in("a()\n") && !fix.stands_in("new(1, 2)\nold(1)\n") && !fix.stands_in(GONE)
    );
}

#[test]
fn comments_brackets_and_moved_lines_are_no_part_of_a_fix() {
    let fix = Landed::new("moved()\na()\nb()\n", "a()\nb()\n# why\n)\nmoved()\nnew()\n");
    assert!(fix.stands_in("new()\n") && fix.stands_in("new()\nmoved()\n"));
    assert!(!fix.is_undone_by("moved()\na()\nb()\nnew()\n"));
}

#[test]
fn a_fix_is_undone_when_the_old_lines_take_the_place_of_the_new() {
    let fix = Landed::new("a()\nold()\n", "a()\nnew()\n");
    assert!(fix.is_undone_by("a()\nold()\n") && fix.is_undone_by("a()\nold()\nmore()\n"));
    assert!(!fix.is_undone_by("a()\nbetter()\n") && !fix.is_undone_by("a()\nnew()\nold()\n"));
}

#[test]
fn a_fix_that_only_added_lines_is_undone_when_they_go_with_nothing_in_their_place() {
    let fix = Landed::new("a()\n", "check()\nguard()\na()\n");
    assert!(fix.is_undone_by("a()\n"));
    assert!(!fix.is_undone_by("better()\na()\n"));
    assert!(!fix.is_undone_by("check()\na()\n") && !fix.is_undone_by("guard()\na()\n"));
}

#[test]
fn a_fix_says_what_stands_behind_it() {
    let plain = landed_fix(&Id::default());
    assert_eq!(plain.evidence(), "written by fixer");
    let checks = vec!["lint".to_owned(), "test".to_owned()];
    let full = Fix { proof: Proof::Proved, checks, validated_by: Some("b".to_owned()), ..plain };
    assert_eq!(
        full.evidence(),
        "proved by a test that fails without it; passes checks lint, test; written by fixer; validated by b"
    );
}

#[test]
fn a_fixer_is_told_the_failing_command_and_its_output() {
    let task = repro().as_task();
    let (command, output) = task.split_once("It prints:").unwrap();
    assert!(command.contains("sh test.sh") && output.contains("boom"), "{task}");
}
