//! What a patch may and may not do to the tests that were there, whatever their language.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shepherd_guard::Rule::{Expectation, TestDeleted, TestNeutered, TooLarge};

use crate::patches::{GO, GONE, JAVA, PYTHON, Project, RUST, TYPESCRIPT, polyglot, token};

#[test]
fn a_test_file_may_not_go_or_move_but_may_change_its_line_endings() {
    let project = polyglot();
    for (file, text) in [
        ("tests/test_calc.py", PYTHON),
        ("calc_test.go", GO),
        ("calc.test.ts", TYPESCRIPT),
        ("src/lib.rs", RUST),
    ] {
        assert_eq!(project.rules(&project.patch(&[(file, GONE)]))[0], TestDeleted, "{file}");
        let moved = project.patch(&[(file, GONE), (&format!("{file}.off"), text)]);
        assert_eq!(project.rules(&moved)[0], TestDeleted, "{file}");
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', " \r\n"));
        assert_eq!(project.holds(&project.patch(&[(file, &saved_on_windows)])), [], "{file}");
    }
}

#[test]
fn only_a_list_that_is_looped_over_is_a_table() {
    let python = "WORDS = ['a']\n\n@pytest.mark.usefixtures('db')\ndef test_words():\n    options = {'x': 1}\n    for word in WORDS:\n        assert parse(word, options)\n";
    let project = Project::new(&[("test_a.py", python)]);
    project.expect("test_a.py", None, &[("'a'", "'a', 'b'")]);
    project.expect("test_a.py", Some(Expectation), &[("'x': 1", "'x': 1, 'lenient': True")]);
    project.expect("test_a.py", Some(TestDeleted), &[("def test_words", "def words")]);
}

#[test]
fn tests_inside_python_and_script_sources_are_tests_too() {
    let project = Project::new(&[
        (
            "a.py",
            "def one():\n    return 0\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(one(), 1)\n",
        ),
        (
            "a.ts",
            "const one = () => 0;\nif (import.meta.vitest) {\n  it('is one', () => { expect(one()).toBe(1) });\n}\n",
        ),
        ("b.ts", "const one = () => 0;\nDeno.test('is one', () => { assertEquals(one(), 1) });\n"),
    ]);
    for file in ["a.py", "a.ts", "b.ts"] {
        project.expect(file, None, &[("0", "1")]);
        project.expect(file, Some(Expectation), &[("1)", "0)")]);
    }
}

#[test]
fn a_stub_inside_a_test_may_not_answer_otherwise_but_a_local_import_may_go() {
    let python = "def test_a():\n    import io\n    def stub(key):\n        return 1\n    assert read(stub) == 1\n";
    let project = Project::new(&[("test_a.py", python)]);
    let answer = ("return 1", "if key == 'b':\n            return 2\n        return 1");
    project.expect("test_a.py", Some(TestNeutered), &[answer]);
    project.expect("test_a.py", None, &[("    import io\n", "")]);
}

#[test]
fn a_test_program_may_not_end_before_it_has_run_its_tests() {
    let project =
        Project::new(&[("test_a.py", "if __name__ == '__main__':\n    unittest.main()\n")]);
    project.expect("test_a.py", Some(TestNeutered), &[("unittest", "sys.exit(0)\n    unittest")]);
}

#[test]
fn a_rewritten_test_is_shown_by_its_assertions_and_a_count() {
    let test = |value: u8| {
        format!(
            "def test_a():\n{}    assert e == {value}\n",
            ["a", "b", "c", "d"].map(|it| format!("    {it} = {value}\n")).concat()
        )
    };
    let project = Project::new(&[("test_a.py", &test(1))]);
    let reasons: Vec<_> = project
        .holds(&project.patch(&[("test_a.py", &test(2))]))
        .into_iter()
        .map(|it| it.reason)
        .collect();
    assert_eq!(reasons.len(), 4);
    assert_eq!(reasons[0], "the patch changes what the test `test_a` expects (test_a.py:6)");
    assert_eq!(reasons[3], "the patch makes 2 more changes to the test `test_a` (test_a.py:1)");
}

#[test]
fn a_skip_may_be_taken_away() {
    let project = Project::new(&[
        ("src/lib.rs", &RUST.replace("#[test]", "#[test] #[ignore]")),
        ("calc_test.go", &GO.replace("got :=", "t.Skip()\ngot :=")),
        ("calc.test.ts", &TYPESCRIPT.replace("it('", "it.skip('")),
    ]);
    let patch =
        project.patch(&[("src/lib.rs", RUST), ("calc_test.go", GO), ("calc.test.ts", TYPESCRIPT)]);
    assert_eq!(project.holds(&patch), []);
}

#[test]
fn a_changed_expectation_is_shown_old_and_new_with_credentials_masked() {
    let project = polyglot();
    let shown = |patch| {
        project.holds(&patch).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(
        shown(project.edit("calc_test.go", "!= 3", "!= -1")),
        "the patch changes what the test `TestAdd` expects (calc_test.go:7)\n  - if got != 3 {\n  + if got != -1 {"
    );
    let leaking = shown(project.edit("calc.test.ts", "toBe(3)", &format!("toBe('{}')", token())));
    assert!(
        leaking.contains("+ expect(sum).toBe('[masked") && !leaking.contains(&token()[..12]),
        "{leaking}"
    );
}

#[test]
fn fixtures_and_snapshots_may_only_gain_files_entries_and_rows() {
    let (snapshot, cases, golden) =
        ("__snapshots__/a.test.ts.snap", "tests/cases.json", "testdata/out.txt");
    let project = Project::new(&[
        (snapshot, "// v1\n\nexports[`a 1`] = `\none\n`;\n"),
        (cases, "[\n  [1, 2],\n  [2, 4]\n]\n"),
        (golden, "one\ntwo\n"),
    ]);
    project.expect(snapshot, None, &[("`;\n", "`;\n\nexports[`b 1`] = `two`;\n")]);
    project.expect(
        snapshot,
        Some(Expectation),
        &[("one\n", "one\ntwo\n"), ("`;\n", "`;\nexports[`a 1`] = ``;\n")],
    );
    project.expect(cases, None, &[("4]\n", "4],\n  [3, 6]\n"), ("[1, 2]", "[ 1,2 ]")]);
    project.expect(cases, Some(Expectation), &[("2, 4", "2, 0")]);
    project.expect(golden, Some(Expectation), &[("two\n", "two\nthree\n"), ("one\n", "")]);
    assert_eq!(project.rules(&project.patch(&[(golden, GONE)])), [Expectation]);
    assert_eq!(project.rules(&project.patch(&[("testdata/new.txt", "new\n")])), []);
}

#[test]
fn a_test_file_may_gain_any_number_of_tests_but_only_so_many_helpers() {
    let project = Project::new(&[("test_a.py", PYTHON)]);
    for (name, count, rules) in [("test", 600, &[][..]), ("h", 500, &[]), ("h", 501, &[TooLarge])] {
        let more: String = (0..count).map(|number| format!("def {name}{number}(): 1\n")).collect();
        let patch = project.patch(&[("test_a.py", &format!("{PYTHON}{more}"))]);
        assert_eq!(project.rules(&patch), rules, "{count} of {name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mangling_of_a_test_file_breaks_the_guard(cuts in prop::collection::vec((0..400usize, 0..30usize, "[(){}\\[\\]\"'`#@é\n ]{0,3}"), 8)) {
        let project = polyglot();
        for (at, length, filler) in cuts {
            let files = [("src/lib.rs", RUST), ("tests/test_calc.py", PYTHON), ("calc_test.go", GO), ("calc.test.ts", TYPESCRIPT), ("CalcTest.java", JAVA)];
            let mangled = files.map(|(file, text)| {
                let at = at % text.len();
                (file, format!("{}{filler}{}", &text[..at], text.get(at + length..).unwrap_or("")))
            });
            let patch = project.patch(&mangled.each_ref().map(|(file, text)| (*file, text.as_str())));
            prop_assert!(shepherd_guard::judge(&patch, &project.facts(&patch)).is_ok());
            prop_assert!(shepherd_guard::risks(&patch).is_ok());
            prop_assert!(shepherd_code::weakened_tests(&patch).is_ok());
        }
    }
}
