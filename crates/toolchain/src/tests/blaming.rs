use shepherd_policy::{Check, Policy, Sourced};

use super::reading::CARGO_TEST;
use super::{Files, GONE, change, exited};
use crate::Execution;
use crate::blame::{self, Attribution};
use crate::plan::plan;

const FILES: Files<'_> = &[
    ("src/lib.rs", "one\ntwo\nthree\n"),
    ("web/app.ts", "one\ntwo\n"),
    ("api/app.ts", "one\n"),
    ("tests/it.rs", "one\n"),
    ("old.py", "a\nb\nc\nd\n"),
];
/// Line 3 of `src/lib.rs` and line 1 of `web/app.ts` are new, and `old.py` has moved.
const EDITS: Files<'_> = &[
    ("src/lib.rs", "one\ntwo\nnew\nthree\n"),
    ("web/app.ts", "new\none\ntwo\n"),
    ("old.py", GONE),
    ("new.py", "a\nb\nc\nd\n"),
];

/// The status, and where each fault is. With no `base`, the base must not be asked for.
#[track_caller]
fn judge(command: &str, head: Execution, base: Option<Execution>) -> (Attribution, Vec<String>) {
    let (_repo, change) = change(FILES, EDITS);
    let checks = [("check".to_owned(), Sourced::built_in(Check::new(command)))].into();
    let check = &plan(&Policy { checks, ..Policy::default() }, None, &change).unwrap()[0];
    let blame = blame::assign::<shepherd_repo::Error>(check, &change, &head, || {
        Ok(base.expect("the base was not needed"))
    })
    .unwrap();
    let faults = blame.faults.iter().map(|fault| {
        let spot = fault.spot.as_ref().map(|(path, line)| format!("{path}:{line}"));
        let level = if fault.is_fatal { "" } else { " (warning)" };
        spot.unwrap_or_else(|| fault.headline.clone()) + level
    });
    (blame.status, faults.collect())
}

fn failed(reason: &str, faults: &[&str]) -> (Attribution, Vec<String>) {
    (Attribution::Failed(reason.to_owned()), faults.iter().map(ToString::to_string).collect())
}

#[track_caller]
fn is_broken_before(head: &str, base: &str) -> bool {
    let (status, faults) = judge("x", exited(1, head), Some(exited(1, base)));
    assert_eq!(matches!(status, Attribution::BrokenBefore(_)), faults.is_empty(), "{status:?}");
    faults.is_empty()
}

#[test]
fn an_error_on_a_changed_line_needs_no_run_on_the_base() {
    let output =
        "src/lib.rs:3:1: error: new\nsrc/lib.rs:1:1: error: old\nweb/app.ts:1:1: warning: w";
    let expected = ["src/lib.rs:3", "web/app.ts:1 (warning)"];
    let reason = "1 error on changed lines, and 1 elsewhere";
    assert_eq!(judge("x", exited(1, output), None), failed(reason, &expected));
}

#[test]
fn a_check_that_passes_reports_only_its_warnings_on_changed_lines() {
    let output = "src/lib.rs:3:1: warning: new\nsrc/lib.rs:1:1: warning: old\nsrc/lib.rs:3: a log";
    let expected = (Attribution::Passed, vec!["src/lib.rs:3 (warning)".to_owned()]);
    assert_eq!(judge("x", exited(0, output), None), expected);
}

#[test]
fn a_path_is_read_from_the_commands_folder_and_is_never_guessed() {
    let error = |path| exited(2, &format!("{path}(1,1): error TS1: no"));
    let placed = failed("1 error on changed lines", &["web/app.ts:1"]);
    assert_eq!(judge("cd web && tsc", error("app.ts"), None), placed);
    assert_eq!(judge("cd api; tsc", error("../web/app.ts"), None), placed);
    assert_eq!(judge("make", exited(2, "lib.rs:3:1: error: no"), None).1, ["src/lib.rs:3"]);
    let unplaced = ["It exited with code 2. It passes on the merge base."];
    let ambiguous = judge("make", error("app.ts"), Some(exited(0, "")));
    assert_eq!(ambiguous, failed("exited with code 2", &unplaced));
}

#[test]
fn an_error_that_the_change_causes_elsewhere_is_told_from_the_old_ones() {
    let base = "web/app.ts:2:1: error: no\nold.py:2:1: E1 long";
    let shifted = "web/app.ts:3:1: error: no\nnew.py:2:1: E1 long";
    assert!(is_broken_before(shifted, base));
    let one_more = exited(1, &format!("web/app.ts:2:1: error: no\n{shifted}"));
    let expected = failed("1 new error", &["web/app.ts:2"]);
    assert_eq!(judge("x", one_more, Some(exited(1, base))), expected);
}

#[test]
fn a_test_that_failed_before_is_not_blamed_on_the_changed_line_in_its_trace() {
    assert!(is_broken_before(CARGO_TEST, &CARGO_TEST.replace("21466", "7")));
    let other = exited(1, &CARGO_TEST.replace("bad", "other"));
    let expected = failed("1 newly failing test", &["src/lib.rs:3"]);
    assert_eq!(judge("x", exited(1, CARGO_TEST), Some(other)), expected);
    assert!(!is_broken_before(&CARGO_TEST.replace("1 failed", "2 failed"), CARGO_TEST));
}

#[test]
fn a_new_failure_that_passes_through_no_changed_line_stands_at_its_test() {
    let output = CARGO_TEST.replace("src/lib.rs:3:19:", "src/lib.rs:1:1:\n  at tests/it.rs:1:1");
    assert_eq!(judge("x", exited(1, &output), Some(exited(0, ""))).1, ["tests/it.rs:1"]);
}

#[test]
fn other_output_is_the_same_failure_if_only_times_and_such_differ() {
    let log =
        |time, port| format!("{time} cannot connect to db:{port} after 0.{port}s (pid {port})");
    let base = format!("   Compiling a\n{}", log("10:00:01", 5432));
    assert!(is_broken_before(&format!("   Checking b\n{}", log("10:00:09", 6543)), &base));
    assert!(is_broken_before("", ""));
    assert!(!is_broken_before("bad: b.txt\nbad: a.txt", "bad: a.txt"));
    assert!(!is_broken_before("5 problems", "3 problems"));
}

#[test]
fn an_exit_code_does_not_tell_two_failures_apart() {
    let old = "api/app.ts(1,1): error TS2307: Cannot find module.";
    let (status, _) = judge("x", exited(1, old), Some(exited(2, old)));
    assert!(matches!(status, Attribution::BrokenBefore(_)));
}

#[test]
fn with_no_base_to_compare_the_failure_is_one_finding_that_says_so() {
    let head = exited(1, "src/lib.rs:1:1: error: a\nsrc/lib.rs:2:1: error: b");
    let said = "It exited with code 1. It could not run on the merge base: no space.";
    let judged = judge("x", head, Some(Execution::not_run("no space")));
    assert_eq!(judged, failed("exited with code 1", &[said]));
}

#[test]
fn a_failure_for_want_of_the_network_names_the_setting() {
    let offline = || exited(6, "curl: (6) Could not resolve host: example.test");
    let (status, _) = judge("x", offline(), Some(offline()));
    assert!(matches!(status, Attribution::BrokenBefore(why) if why.contains("`network: true`")));
}

#[test]
fn an_old_failure_is_known_again_in_a_renamed_file_or_on_a_shifted_row() {
    let failing = |file| format!("1..1\nnot ok 1 - {file}::test_a");
    assert!(is_broken_before(&failing("new.py"), &failing("old.py")));
    let row = |line| format!("web/app.ts\n  {line}:1  warning  no  rule\n1 problem");
    assert!(is_broken_before(&row(3), &row(2)));
}

#[test]
fn only_a_patch_for_a_check_may_trade_one_error_for_another() {
    let (_repo, patch) = change(FILES, EDITS);
    let check = crate::plan::Planned::named("lint", &Check::new("x"), true);
    let (old, new) = ("api/app.ts:1:1: error: old", "src/lib.rs:3:1: error: new");
    let added = |now: &str| {
        blame::added_error(&check, &patch, &exited(1, old), &exited(1, now), true).unwrap()
    };
    assert_eq!(
        [added(old), added(new), added(&format!("{old}\n{new}"))],
        [None, None, Some(new.to_owned())]
    );
    let traded = blame::added_error(&check, &patch, &exited(1, old), &exited(1, new), false);
    assert_eq!(traded.unwrap().as_deref(), Some(new));
}
