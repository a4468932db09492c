use shepherd_policy::Check;

use super::{change, exited};
use crate::blame::Attribution;
use crate::judging::{Side, Site, Venue, judge, try_patch};
use crate::plan::Planned;
use crate::{
    Comparison, Execution, Measured, TestCount, TestOutcome, TestResult, TestResults, compare,
    fails_more,
};

/// A run of the tests in `names`, where `!a` fails, `~a` is skipped and `?a` did not load.
fn suite(names: &str) -> Execution {
    let test = |word: &str| {
        let outcome = match &word[..1] {
            "!" => TestOutcome::Failed,
            "~" => TestOutcome::Skipped,
            "?" => TestOutcome::Broken,
            _ => TestOutcome::Passed,
        };
        (word.replace(['!', '~', '?'], ""), TestResult { outcome, detail: String::new() })
    };
    let results = TestResults(names.split(' ').map(test).collect());
    let tests = results.0.values().map(|test| TestCount::one(test.outcome)).reduce(TestCount::plus);
    Execution { results: Some(results), tests, ..exited(0, names) }.failing_with_its_tests()
}

/// Exactly these `runs` must be asked for, in this order.
#[track_caller]
fn review(is_in_place: bool, runs: &[(Site, &str)]) -> (Attribution, Vec<String>) {
    let (_repo, change) = change(&[("a", "1")], &[("a", "2")]);
    let mut runs = runs.iter();
    let check = Planned::named("test", &Check::new("x"), true);
    let (blame, measured) = judge::<Failure>(
        &check,
        &change,
        Venue { is_in_place, is_sandboxed: true, has_setup: false },
        |_, site| Ok(suite(runs.next().filter(|run| run.0 == site).expect("a run too many").1)),
    )
    .unwrap();
    assert_eq!(runs.next(), None);
    (blame.status, measured.flaky)
}

#[derive(Debug, Clone)]
struct Failure(String);

impl From<shepherd_repo::Error> for Failure {
    fn from(error: shepherd_repo::Error) -> Self {
        Self(error.to_string())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[track_caller]
fn trial(in_place: &str, runs: &[(Side, &str)]) -> Comparison {
    let mut runs = runs.iter();
    let (before, after) = try_patch::<()>(Measured::new("test", suite(in_place)), |side| {
        Ok(suite(runs.next().filter(|run| run.0 == side).expect("a run too many").1))
    })
    .unwrap();
    assert_eq!(runs.next(), None);
    compare(&[before], &[after])
}

fn regressed(how: &str) -> Comparison {
    Comparison::Regressed(vec![format!("`test` {how}")])
}

#[test]
fn a_failure_that_the_base_shares_test_by_test_is_the_bases_unless_it_is_flaky_there() {
    let runs = [
        (Site::Head, "!a b new"),
        (Site::Base, "!a !b"),
        (Site::BaseAgain, "!a !b"),
        (Site::Base, "!a"),
    ];
    assert_eq!(review(true, &runs).0, Attribution::BrokenBefore("`a` fails".to_owned()));
    let runs =
        [(Site::Head, "!a"), (Site::Base, "!a"), (Site::BaseAgain, "a"), (Site::CleanCopy, "!a")];
    assert_eq!(review(true, &runs).0, Attribution::Failed("1 newly failing test".to_owned()));
}

#[test]
fn a_newly_failing_test_blocks_once_it_has_failed_twice() {
    for (is_in_place, second) in [(true, Site::CleanCopy), (false, Site::HeadAgain)] {
        let runs =
            [(Site::Head, "a !b"), (Site::Base, "!a b"), (second, "a !b"), (Site::Base, "!a b")];
        let failed = Attribution::Failed("1 newly failing test".to_owned());
        assert_eq!(review(is_in_place, &runs), (failed, Vec::new()));
    }
}

#[test]
fn only_a_pass_of_that_very_test_makes_it_flaky() {
    let then = |second| {
        review(false, &[(Site::Head, "!a b"), (Site::Base, "a b"), (Site::HeadAgain, second)])
    };
    assert_eq!(then("a b"), (Attribution::Passed, vec!["a".to_owned()]));
    for second in ["b", "~a b", "!a !b"] {
        assert!(matches!(then(second).0, Attribution::Failed(_)), "{second}");
    }
    assert!(matches!(then("a !b").0, Attribution::CouldNotRun(_)));
}

#[test]
fn a_patch_that_does_as_well_as_the_files_in_place_takes_one_run() {
    assert_eq!(trial("a ~b", &[(Side::Patched, "a c")]), Comparison::Vouched { tests_ran: 2 });
    assert_eq!(trial("a ?file", &[(Side::Patched, "a b")]), Comparison::Vouched { tests_ran: 2 });
    assert_eq!(trial("a !old", &[(Side::Patched, "a !old")]), Comparison::Unvouched);
}

#[test]
fn a_patch_regresses_if_a_test_that_passed_fails_or_is_gone_whatever_the_counts() {
    for swapped in ["a c", "a ~b c"] {
        let runs = [(Side::Patched, swapped), (Side::Unpatched, "a b")];
        assert_eq!(trial("a b", &runs), regressed("no longer runs `b`"));
    }
    let runs = [(Side::Patched, "a !b"), (Side::Unpatched, "!a b"), (Side::PatchedAgain, "a !b")];
    assert_eq!(trial("!a b", &runs), regressed("now fails `b`"));
    assert!(
        fails_more(&suite("a !b"), &suite("!a b")) && !fails_more(&suite("!a b"), &suite("!a"))
    );
}

#[test]
fn a_flaky_test_may_not_be_skipped_or_vanish() {
    let before = [Measured::new("test", suite("a !b")).and_again(suite("a b"))];
    for after in ["a ~b", "a"] {
        let after = [Measured::new("test", suite(after))];
        assert_eq!(compare(&before, &after), regressed("no longer runs `b`"));
    }
}

#[test]
fn a_test_whose_set_up_failed_may_not_be_skipped_or_vanish() {
    for after in ["a ~b", "a"] {
        let runs = [(Side::Patched, after), (Side::Unpatched, "a ?b")];
        assert_eq!(trial("a ?b", &runs), regressed("no longer runs `b`"));
    }
}

#[test]
fn a_check_that_is_flaky_or_runs_less_than_in_place_neither_refuses_nor_vouches() {
    let runs = [(Side::Patched, "a ~c new"), (Side::Unpatched, "a ~c")];
    assert_eq!(trial("a c", &runs), Comparison::Unvouched);
    let runs = [(Side::Patched, "a !b"), (Side::Unpatched, "a b"), (Side::PatchedAgain, "a b")];
    assert_eq!(trial("a b", &runs), Comparison::Unvouched);
}
