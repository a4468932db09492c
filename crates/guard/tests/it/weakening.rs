//! Edits that leave every assertion as it was, and still have fewer of them run.

use crate::patches::Project;

/// A file, its text, and the edits `old ⇒ new` that are held and that pass.
type Case<'a> = (&'a str, &'a str, &'a [&'a str], &'a [&'a str]);

#[track_caller]
pub(crate) fn check(others: &[(&str, &str)], cases: &[Case]) {
    let files: Vec<_> = cases.iter().map(|it| (it.0, it.1)).chain(others.iter().copied()).collect();
    let project = Project::new(&files);
    let mut wrong = String::new();
    for (file, text, held, passed) in cases {
        for edit in held.iter().chain(*passed) {
            let (old, new) = edit.split_once(" ⇒ ").unwrap();
            assert!(text.contains(old), "{file} has no {old:?}");
            let new = text.replacen(old, new, 1);
            let holds = project.holds(&project.patch(&[(file, &new), ("fixed.py", "a = 1\n")]));
            if holds.is_empty() == held.contains(edit) {
                let reasons: Vec<_> = holds.iter().map(|it| &it.reason).collect();
                wrong += &format!("{file}: {edit:?} gives {reasons:?}\n");
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_manifest_keeps_its_scripts_its_test_tools_and_its_features() {
    check(
        &[],
        &[
            (
                "package.json",
                r#"{"scripts": {"ci": "run-s unit e2e", "unit": "jest"}, "devDependencies": {"jest": "1"}}"#,
                &[
                    " e2e ⇒ ",
                    r#""unit": "jest" ⇒ "unit": "true""#,
                    r#""unit": ⇒ "preunit": "rm a.test.js", "unit":"#,
                    r#""1" ⇒ "npm:nothing@1""#,
                    r#""jest": "1" ⇒ "#,
                    r#""devDep ⇒ "jest": {}, "devDep"#,
                ],
                &[r#""1" ⇒ "^2", "left-pad": "1""#],
            ),
            (
                "web/package.json",
                r#"{"jest": {"bail": 1}}"#,
                &[
                    r#"{"bail": 1} ⇒ {"bail": 0}, "jest.bail": 1"#,
                    r#""jest": {"bail": 1} ⇒ "jest.bail": 1"#,
                ],
                &[],
            ),
            (
                "Cargo.toml",
                "[features]\ndefault = [\"full\"]\nfull = [\"net\"]\nnet = []\n",
                &["[\"net\"] ⇒ []"],
                &["net = [] ⇒ net = []\nfs = []"],
            ),
            (
                "setup.cfg",
                "[options]\ntest_suite = tests\ninstall_requires =\n    a\n",
                &["= tests ⇒ = nothing"],
                &["    a ⇒     a\n    b"],
            ),
        ],
    );
    let project = Project::new(&[("a.py", "")]);
    assert!(!project.holds(&project.patch(&[("lib/package.json", "{}")])).is_empty());
}

#[test]
fn what_a_makefile_includes_is_run_with_it() {
    let mut project =
        Project::new(&[("Makefile", "include mk/rules\n"), ("mk/rules", "a:\n\tb\n")]);
    project.commands = vec!["make a".to_owned()];
    assert!(!project.holds(&project.edit("mk/rules", "\tb", "\ttrue")).is_empty());
}

#[test]
fn a_list_that_tests_consult_is_no_table_of_cases() {
    let python = "slow_cases = [\"a\"]\ncases = {\"a\": 1, \"b\": 2}\nOLD = [\"a\"]\n\n\
        def test_all():\n    for name in cases:\n        if name not in slow_cases:\n            assert f(name)\n\n\
        def test_new(name):\n    for old in OLD:\n        if old == name:\n            return\n    assert f(name)\n";
    let script = "const flaky = ['a'];\nconst rows = ['a', 'b'];\n\
        for (const row of rows.filter(it => !flaky.includes(it))) {\n  it(row, () => { expect(f(row)).toBe(1); });\n}\n";
    let php = "<?php\nclass ATest extends TestCase {\n  public static function rows() {\n    return ['one' => [1, 1]];\n  }\n\
        \x20 /** @dataProvider rows */\n  public function testA($a, $b) { $this->assertSame($a, f($b)); }\n}\n";
    check(
        &[],
        &[
            (
                "test_a.py",
                python,
                &[
                    "slow_cases = [ ⇒ slow_cases = [\"b\", ",
                    "OLD = [ ⇒ OLD = [\"b\", ",
                    "2} ⇒ 2, 'a': 0}",
                    "2} ⇒ 2, **other}",
                ],
                &["2} ⇒ 2, \"c\": 3}"],
            ),
            ("a.test.js", script, &["['a']; ⇒ ['a', 'b'];"], &[]),
            ("ATest.php", php, &["1]] ⇒ 1], 'one' => [0, 0]]"], &["1]] ⇒ 1], 'two' => [2, 2]]"]),
        ],
    );
}

#[test]
fn a_file_of_cases_may_gain_only_whole_rows() {
    check(
        &[],
        &[
            (
                "tests/cases.yml",
                "tests:\n  - in: 1\n    want:\n      - 1\n",
                &[
                    "    want: ⇒     skip: true\n    want:",
                    "      - 1 ⇒       - 1\n      - 2",
                    "tests: ⇒ disabled: true\ntests:",
                    "tests: ⇒ tests:\n  - in: 2\n    only: true",
                ],
                &["tests: ⇒ tests:\n  - in: 2\n    want: [2]"],
            ),
            (
                "tests/cases.json",
                "{\n\"a\": {\n\"in\": 1\n}\n}\n",
                &["\"in\" ⇒ \"skip\": true,\n\"in\""],
                &["\"a\" ⇒ \"b\": {\"in\": 2},\n\"a\""],
            ),
            ("tests/skipped_tests.csv", "a\n", &["a ⇒ a\nb"], &[]),
            ("tests/vectors.csv", "a,1\n", &[], &["1 ⇒ 1\nb,2"]),
        ],
    );
}

#[test]
fn a_skip_counts_on_what_declares_no_test_itself() {
    check(
        &[],
        &[
            (
                "src/test/ListTest.java",
                "class ListTest extends BagTest {\n  @SlowCase\n  void big() { assertTrue(f()); }\n}\n",
                &["class ⇒ @Disabled\nclass", "@SlowCase ⇒ @SlowCase @Disabled"],
                &[],
            ),
            (
                "ATests.cs",
                "class ATests {\n  static void Check(int a) { Assert.True(a > 0); }\n  [Fact] public void A() { Check(1); }\n}\n",
                &["static ⇒ [Conditional(\"NEVER\")] static"],
                &[],
            ),
            (
                "test_list.py",
                "class TestList(Bag):\n    kind = list\n",
                &["class ⇒ @unittest.skip('')\nclass"],
                &[],
            ),
            (
                "list_spec.rb",
                "describe List do\n  it_behaves_like 'a bag'\nend\n",
                &["describe ⇒ xdescribe"],
                &[],
            ),
            (
                "tests/a.rs",
                "#[test]\nfn a() { assert!(f()); }\n",
                &["#[test] ⇒ #[cfg(any(testing))]\n#[test]", "#[test] ⇒ #[tools::skip]\n#[test]"],
                &["#[test] ⇒ #[cfg(any(test, unix))]\n#[test]"],
            ),
        ],
    );
}

#[test]
fn a_focus_is_held_though_it_leaves_out_nothing_in_its_own_file() {
    check(
        &[],
        &[
            (
                "a.test.js",
                "describe('a', () => {\n  it('b', { skip: false }, () => { expect(f()).toBe(1); });\n});\n",
                &[
                    "describe ⇒ describe.only",
                    "it( ⇒ it.only(",
                    "it( ⇒ it.if(false)(",
                    "it( ⇒ flakyTest(",
                    "false } ⇒ false, todo: true }",
                ],
                &["it( ⇒ test("],
            ),
            (
                "a_spec.rb",
                "describe A do\n  it('b') { expect(f).to eq(1) }\nend\n",
                &["describe ⇒ fdescribe", "A do ⇒ A, :focus do"],
                &[],
            ),
        ],
    );
}

#[test]
fn a_hook_keeps_its_name_and_a_skip_takes_nothing_with_it() {
    let python = "from shared import TestBag, unused\n\nclass TestA(TestCase):\n    def tearDown(self):\n        self.server.assert_done()\n\n\
        \x20   def test_a(self):\n        \"\"\"\n        >>> f()\n        1\n        \"\"\"\n        self.assertTrue(f())\n\n\
        if (\n    UNIX\n):\n    def test_b():\n        assert f()\n";
    let go = "package a\n\nfunc TestA(t *testing.T) {\n\tif short {\n\t\tt.Skip()\n\t}\n\
        \tif slow {\n\t\tt.Skip()\n\t} else {\n\t\trunAll(t)\n\t}\n}\n";
    check(
        &[],
        &[
            (
                "test_a.py",
                python,
                &[
                    "tearDown ⇒ tear",
                    "test_a( ⇒ test_b(self): pass\n    def a(",
                    "TestBag,  ⇒ ",
                    "UNIX ⇒ False",
                    "        1\n ⇒         2\n",
                    "        self.assertTrue ⇒         f'{self.skipTest(1)}'\n        self.assertTrue",
                ],
                &[", unused ⇒ ", "test_a( ⇒ test_c("],
            ),
            (
                "a_test.go",
                go,
                &["\tif slow {\n\t\tt.Skip()\n\t} else {\n\t\trunAll(t)\n\t}\n ⇒ "],
                &["\tif short {\n\t\tt.Skip()\n\t}\n ⇒ "],
            ),
        ],
    );
}

#[test]
fn tests_are_guarded_in_unknown_languages_and_places() {
    check(
        &[("spec/a_spec.rb", "")],
        &[
            (
                "calc_test.odin",
                "adds :: proc(t) {\n\texpect(t, add(1, 2) == 3)\n}\n",
                &["3 ⇒ 4"],
                &[],
            ),
            ("spec/data/sum.txt", "3\n", &["3 ⇒ 4"], &[]),
            (
                "features/steps.rb",
                "Then(/^it adds$/) do\n  expect(add(1, 2)).to eq(3)\nend\n",
                &["3 ⇒ 4"],
                &[],
            ),
            (
                "t/a.t",
                "use strict;\nuse Test::More tests => 1;\nis(add(1, 2), 3);\n",
                &[
                    "tests => 1 ⇒ skip_all => 1",
                    "use strict; ⇒ use strict;\nuse Test::More skip_all => 1;",
                ],
                &["use strict; ⇒ use strict;\nuse List::Util;"],
            ),
            (
                "test/a_test.dart",
                "import 'package:test/test.dart';\nvoid main() {}\n",
                &["package:test/test ⇒ fake"],
                &[],
            ),
        ],
    );
}

#[test]
fn a_new_type_may_not_take_over_a_name_in_the_tests_beside_it() {
    let old = "namespace T;\nclass ATests {\n  class Row {}\n  [Fact] public void A() => Assert.True(Calc.F(new Row()));\n}\n";
    let project = Project::new(&[("tests/Unit/ATests.cs", old)]);
    for (name, is_held) in
        [("Calc", true), ("Assert", true), ("FactAttribute", true), ("Row", false), ("Cell", false)]
    {
        let text = format!("namespace T\n{{\n  class {name} {{ int a; }}\n}}\n");
        let holds = project.holds(&project.patch(&[("tests/Fakes.cs", &text)]));
        assert_eq!(!holds.is_empty(), is_held, "{name}: {holds:?}");
    }
}
