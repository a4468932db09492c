use super::{change, exited};
use crate::TestOutcome::{self, *};
use crate::{
    Execution, Noticed, Repro, State, TestResult, TestResults, is_mechanical, noticed_a_crash,
    repro,
};

fn ran(tests: &[(&str, TestOutcome, &str)]) -> Execution {
    let results = tests.iter().map(|&(name, outcome, detail)| {
        (name.to_owned(), TestResult { outcome, detail: detail.to_owned() })
    });
    Execution {
        state: State::Failed("exited with code 1".to_owned()),
        results: (!tests.is_empty()).then(|| TestResults(results.collect())),
        ..Execution::not_run("")
    }
}

/// The tests that failed, or "passed", or "nothing".
fn shows(tests: &[(&str, TestOutcome, &str)], wanted: &[&str]) -> String {
    let (_repo, change) = change(&[("calc.py", "")], &[("tests/test_calc.py", "")]);
    let wanted: Vec<_> = wanted.iter().map(ToString::to_string).collect();
    match repro(&ran(tests), &wanted, &change.head).unwrap() {
        Repro::Passed => "passed".to_owned(),
        Repro::Failed(names) => names.join(" "),
        Repro::Inconclusive(_) => "nothing".to_owned(),
    }
}

const IN_THE_TEST: &str = "File \"tests/test_calc.py\", line 4\nFile \"/usr/lib/calc.py\", line 9";
const IN_THE_CODE: &str = "tests/test_calc.py:4: in test_a\ncalc.py:2: ZeroDivisionError";

#[test]
fn only_an_assertion_or_an_error_through_the_projects_code_shows_a_bug() {
    for (outcome, detail, shown) in [
        (Failed, IN_THE_TEST, "a"),
        (Errored, IN_THE_CODE, "a"),
        (Errored, IN_THE_TEST, "nothing"),
        (Broken, IN_THE_CODE, "nothing"),
        (Errored, "calc.py:2: ConnectionError: Connection refused", "nothing"),
        (Skipped, "", "nothing"),
        (Passed, "", "passed"),
    ] {
        assert_eq!(shows(&[("a", outcome, detail)], &[]), shown, "{outcome:?} {detail}");
    }
    assert_eq!(shows(&[], &[]), "nothing");
}

#[test]
fn a_known_test_is_judged_by_its_name_whatever_the_others_do() {
    let tests = [("a", Passed, ""), ("b", Failed, ""), ("c", Skipped, ""), ("d", Broken, "")];
    let shown =
        [&["a"][..], &["a", "b"], &["a", "c"], &["a", "gone"], &[]].map(|it| shows(&tests, it));
    assert_eq!(shown, ["passed", "b", "nothing", "nothing", "b"]);
}

#[test]
fn a_crash_is_noticed_by_a_failing_test_or_its_message_and_not_by_a_failed_build() {
    let noticed = |outcome, output: &str| {
        let execution = Execution { output: output.to_owned(), ..ran(&[("a", outcome, "")]) };
        noticed_a_crash(&execution, &["a".to_owned()])
    };
    let message = shepherd_code::crash::MESSAGE;
    assert_eq!([noticed(Broken, message), noticed(Passed, message)], [Noticed::Yes; 2]);
    assert_eq!([noticed(Failed, ""), noticed(Errored, "")], [Noticed::Something; 2]);
    assert_eq!([noticed(Broken, "error: expected `;`"), noticed(Passed, "")], [Noticed::No; 2]);
    let wanted = ["a".to_owned()];
    assert_eq!(noticed_a_crash(&ran(&[("a", Errored, message)]), &wanted), Noticed::Yes);
    let fell = ran(&[("a", Passed, ""), ("b", Failed, "")]);
    assert_eq!(
        noticed_a_crash(&Execution { output: message.to_owned(), ..fell }, &wanted),
        Noticed::No
    );
}

#[test]
fn only_a_check_with_diagnostics_or_a_patch_of_layout_is_taken_for_a_lint_or_a_formatter() {
    for (output, fixed, is_it) in [
        ("a.py:1: error: unused", "_x = 2\n", true),
        ("check.py:3: mean is wrong", "_x = 2\n", false),
        ("Would reformat: a.py", "_x = 1\n", true),
        ("expected 2, got 1", "_x = 2\n", false),
        ("a.py:1: error: wrong\n1 failed in 0.1s", "_x = 2\n", false),
    ] {
        let (_repo, patch) = change(&[("a.py", "_x=1\n")], &[("a.py", fixed)]);
        let lint = check("lint", "./run");
        let turns =
            |code| is_mechanical(&lint, &exited(1, output), &exited(code, ""), &patch).unwrap();
        assert_eq!((turns(0), turns(1)), (is_it, false), "{output}");
    }
}

fn check(name: &str, command: &str) -> crate::plan::Planned {
    crate::plan::Planned::named(name, &shepherd_policy::Check::new(command), true)
}

#[test]
fn diagnostics_spare_a_validator_only_if_the_check_says_that_it_runs_no_code() {
    let (_repo, patch) = change(&[("a.py", "_x=1\n")], &[("a.py", "_x = 2\n")]);
    for (name, command, is_it) in [
        ("types:web", "./run", true),
        ("py", "cd src && python3 -m py_compile a.py && ruff check .", true),
        ("rust", "cargo check --locked", true),
        ("ci", "python3 selfcheck.py", false),
        ("ci", "ruff check . && ./examples.sh", false),
        ("lint-and-test", "./run", false),
    ] {
        let (before, after) = (exited(1, "a.py:1: error: x is wrong"), exited(0, ""));
        let judged = is_mechanical(&check(name, command), &before, &after, &patch).unwrap();
        assert_eq!(judged, is_it, "{name}: {command}");
    }
}

#[test]
fn a_test_that_fails_in_place_is_not_excused_by_a_failure_that_only_scratch_trees_have() {
    use crate::judging::{Site, Venue, judge};
    let venue = Venue { is_in_place: true, is_sandboxed: true, has_setup: false };
    let (_repo, change) = change(&[("calc.py", "")], &[("calc.py", "_x = 1\n")]);
    let here = (Failed, "3 != 4");
    for (copy, base, is_undecided) in [
        (here, here, false),
        (here, (Errored, "no such name"), false),
        ((Failed, "k != 4"), (Failed, "j != 4"), false),
        ((Errored, "no file"), (Errored, "no file"), true),
        ((Failed, "no file"), (Failed, "no file"), true),
        ((Passed, ""), (Failed, "2 != 4"), true),
    ] {
        let run = |_: &_, site| {
            let (outcome, detail) = match site {
                Site::Head | Site::HeadAgain => here,
                Site::CleanCopy | Site::CleanCopyAgain => copy,
                Site::Base | Site::BaseAgain => base,
            };
            Ok::<_, std::sync::Arc<shepherd_repo::Error>>(ran(&[("a", outcome, detail)]))
        };
        let (blame, _) = judge(&check("test", "pytest"), &change, venue, run).unwrap();
        assert_eq!(blame.is_undecided, is_undecided, "{copy:?} {base:?}");
    }
}

#[test]
fn a_failing_test_is_the_models_only_if_it_passed_before_or_is_in_what_the_model_wrote() {
    let (_repo, test) = change(&[("a", "")], &[("new_test.go", "func TestNew() {}\n")]);
    let without = ran(&[("m.TestRed", Failed, ""), ("m.TestGreen", Passed, "")]);
    let failing =
        ["m.TestRed", "m.TestGreen", "m.TestNew/case", "m.TestUnreached"].map(str::to_owned);
    assert_eq!(
        crate::brought_by(&test, &without, failing.into()),
        ["m.TestGreen", "m.TestNew/case"]
    );
    let added = |name| crate::red_test_added(&test, &without, &ran(&[(name, Failed, "")]));
    assert_eq!(
        ["m.TestNew", "m.TestUnreached", "m.TestRed"].map(added),
        [Some("m.TestNew".to_owned()), None, None]
    );
}

#[test]
fn a_new_test_is_the_models_whatever_case_ends_its_name() {
    let (_repo, test) = change(&[("t.py", "")], &[("t.py", "def fresh(): pass\n")]);
    let stopped = ran(&[("other", Failed, "")]);
    for case in ["[pkg._fast]", "(String)[1]", " with data set \"b\"", " [2]", "/0"] {
        let [new, old] = ["fresh", "older"].map(|name| format!("t.py::{name}{case}"));
        assert_eq!(crate::brought_by(&test, &stopped, vec![new.clone(), old]), [new]);
    }
}

#[test]
fn a_patch_that_alters_an_exported_signature_is_never_mechanical() {
    let old = "package p\n\nfunc F(a int) int {\n\treturn 1\n}\n";
    for (from, to, is_it) in [("return 1", "return a", true), ("a int", "", false)] {
        let path = "internal/p/p.go";
        let (_repo, patch) = change(&[(path, old)], &[(path, &old.replace(from, to))]);
        let before = exited(1, "internal/p/p.go:3:8: unused parameter a");
        let judged = is_mechanical(&check("vet", "./run"), &before, &exited(0, ""), &patch);
        assert_eq!(judged.unwrap(), is_it, "{to}");
    }
}
