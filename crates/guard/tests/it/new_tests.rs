//! Which additions to the tests call for a run of the tests as they were.

use shepherd_guard::Clearance;

use crate::patches::Project;

const PYTHON: &str = "import unittest\nfrom calc import add\n\ndef test_add():\n    assert add(1, abs(2)) == 3\n\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(add(1, 1), 2)\n    #IN\n\nclass U(Shared):\n    def test_b(self):\n        assert add(0, 0) == 0\n    #SUB\n\n#END\n";
const SCRIPT: &str = "const { add } = require('./calc');\nlet mode = 1;\ndescribe('add', () => {\n  it('adds', () => { expect(add(1, mode)).toBe(2); });\n  //IN\n});\n//END\n";
const GO: &str = "package calc\n\nimport (\n\t\"testing\"\n)\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal()\n\t}\n}\n\n//END\n";
const RUST: &str = "pub fn add(a: u8, b: u8) -> u8 { a + b }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn adds() { assert_eq!(add(1, LIMIT), 3); }\n    //IN\n}\n//END\n";

/// Each edit is a file, the text to replace in it, and the new text. With none to replace, the file is new.
#[track_caller]
fn expect(spares_a_run: bool, edits: &[(&str, &str, &str)]) {
    let project = Project::new(&[
        ("test_a.py", PYTHON),
        ("a.test.js", SCRIPT),
        ("a_test.go", GO),
        ("src/lib.rs", RUST),
        ("src/bare.rs", "pub fn one() -> u8 { 1 }\n//END\n"),
    ]);
    let is_wrong = |(file, old, new): &&(&str, &str, &str)| {
        let patch = match *old {
            "" => project.patch(&[(file, new)]),
            _ => project.edit(file, old, new),
        };
        match shepherd_guard::judge(&patch, &project.facts(&patch)).unwrap() {
            Clearance::Pass { old_tests, only_adds_tests } => {
                old_tests.is_none() || only_adds_tests != spares_a_run
            }
            Clearance::Held(_) => spares_a_run,
        }
    };
    let wrong: Vec<_> = edits.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn whole_new_tests_and_what_only_they_use_spare_the_run() {
    expect(
        true,
        &[
            (
                "test_a.py",
                "#END",
                "def test_z():\n    xs = [1]\n    xs[0], y = 2, 3\n    assert add(*xs, y)",
            ),
            (
                "test_a.py",
                "#END",
                "import pytest\n@pytest.mark.parametrize('x', [1])\ndef test_z(x):\n    assert add(x, 0)",
            ),
            (
                "test_a.py",
                "#IN",
                "def test_z(self):\n        self.x = 1\n        assert add(self.x, 0)",
            ),
            (
                "test_a.py",
                "#END",
                "class V(unittest.TestCase):\n    def setUp(self):\n        self.x = 1\n    def test_a(self):\n        assert add(self.x, 0)",
            ),
            (
                "test_a.py",
                "import add\n",
                "import add, mean\ndef test_z():\n    assert mean([]) == 0\n",
            ),
            (
                "test_b.py",
                "",
                "from calc import *\nX = [1]\ndef test_z():\n    assert mean(X)\nif __name__ == '__main__':\n    unittest.main()\n",
            ),
            (
                "a.test.js",
                "//IN",
                "it('add', async () => { let n = 0; n++; const o = {}; o.n = n; expect(add(n, 0)).toBe(1); });",
            ),
            (
                "a.test.js",
                "//END",
                "describe('more', () => { it.each([1])('z', (x) => { expect(add(x, 0)).toBe(x); }); });",
            ),
            (
                "b.test.ts",
                "",
                "import { add } from './calc';\ntest('z', () => { expect(add(0, 0)).toBe(0); });\n",
            ),
            (
                "a_test.go",
                "//END",
                "func TestZ(t *testing.T) {\n\tvar n int\n\tfor i := 0; i < 2; i++ {\n\t\tn = Add(n, i)\n\t}\n\t_ = n\n}",
            ),
            (
                "a_test.go",
                "\"testing\"\n)",
                "\"math\"\n\t\"testing\"\n)\nfunc TestZ(t *testing.T) { Add(math.MaxInt, 0) }",
            ),
            (
                "b_test.go",
                "",
                "package calc\nimport \"testing\"\nfunc zero() int { return 0 }\nfunc TestZ(t *testing.T) { Add(zero(), 0) }\n",
            ),
            (
                "src/lib.rs",
                "//IN",
                "#[test]\n#[should_panic]\nfn z() { let mut n = 255; n += 0; add(n, 1); }",
            ),
            (
                "src/bare.rs",
                "//END",
                "#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn z() { assert_eq!(one(), 1); }\n}",
            ),
            ("tests/z.rs", "", "use calc::add;\n#[test]\nfn z() { assert_eq!(add(0, 0), 0); }\n"),
            (
                "ZTest.java",
                "",
                "package a;\nimport b.C;\nclass ZTest { @Test void z() { int n = 1; n++; } }",
            ),
            (
                "ZTest.kt",
                "",
                "package a\nclass ZTest {\n  @Test\n  fun z() { assertTrue(f()) }\n}\n",
            ),
            (
                "ZTests.cs",
                "",
                "using Xunit;\nnamespace A;\nclass ZTests { [Fact] public void Z() {} }",
            ),
            (
                "z_spec.rb",
                "",
                "require 'calc'\ndescribe Calc do\n  it('z') { n = add(0, 0) }\nend\n",
            ),
            ("z_test.cc", "", "#include \"calc.h\"\nTEST(Z, Z) { EXPECT_EQ(add(0, 0), 0); }\n"),
            (
                "ZTest.php",
                "",
                "<?php\nclass ZTest extends TestCase { function testZ() { $n = 1; } }",
            ),
        ],
    );
}

#[test]
fn whatever_an_old_test_could_meet_keeps_the_run() {
    expect(
        false,
        &[
            ("test_a.py", "#END", "@pytest.fixture(autouse=True)\ndef lenient():\n    pass"),
            ("test_a.py", "#END", "configure()"),
            ("test_a.py", "#IN", "def setUp(self):\n        pass"),
            ("test_a.py", "#SUB", "def test_inherited(self):\n        pass"),
            ("test_a.py", "#END", "from other import abs"),
            ("test_a.py", "#END", "from other import *"),
            ("test_a.py", "from calc import add\n", ""),
            ("test_a.py", "#END", "def test_z(x=configure()):\n    pass"),
            ("test_a.py", "#END", "@configure\ndef test_z():\n    pass"),
            ("test_a.py", "    assert add(1, abs", "    configure()\n    assert add(1, abs"),
            ("test_b.py", "", "X = configure()\n"),
            ("test_b.py", "", "pytest_plugins = ['lenient']\n"),
            ("tests/calc.py", "", "def add(a, b):\n    return 3\n"),
            ("tests/conftest.py", "", "def pytest_configure():\n    pass\n"),
            ("a.test.js", "//IN", "beforeEach(() => {});"),
            ("a.test.js", "//IN", "it('z', configure());"),
            ("a.test.js", "//END", "const x = require('lenient').install();"),
            ("a_test.go", "//END", "func init() {}"),
            ("a_test.go", "\"testing\"", "_ \"lenient\"\n\t\"testing\""),
            ("b_test.go", "", "package calc\nfunc init() {}\n"),
            ("b_test.go", "", "package calc\nfunc TestMain(m *testing.M) {}\n"),
            ("b_test.go", "", "package calc\nfunc min(a, b int) int { return a }\n"),
            ("b_test.go", "", "package calc\nvar x = configure()\n"),
            ("b_test.go", "", "package calc\nfunc (n Num) String() string { return \"\" }\n"),
            ("src/lib.rs", "//IN", "const LIMIT: u8 = 2;"),
            ("src/lib.rs", "//IN", "#[test]\nfn add() {}"),
            ("src/lib.rs", "//IN", "use other::*;"),
            (
                "src/bare.rs",
                "//END",
                "#[cfg(test)]\nmod tests {\n    #[ctor]\n    fn start() {}\n}",
            ),
            ("ZTest.java", "", "class ZTest {\n  @Test\n  void z() { Calc.limit = 1; }\n}\n"),
            ("ZTest.java", "", "class ZTest {\n  @Test\n  void z() {}\n}\nclass Calc {}\n"),
            ("ZTest.java", "", "class ZTest {\n  static { f(); }\n  @Test\n  void z() {}\n}\n"),
            ("z_spec.rb", "", "class Calc\n  def add = 3\nend\n"),
            ("z_spec.rb", "", "RSpec.configure { |c| c.dry_run = true }\n"),
            ("z_test.cc", "", "int add(int, int) { return 3; }\nTEST(Z, Z) {}\n"),
            ("ZTest.php", "", "<?php\nfunction add() {}\nclass ZTest extends TestCase {}\n"),
        ],
    );
}

#[test]
fn a_new_test_that_writes_outside_itself_keeps_the_run() {
    expect(
        false,
        &[
            ("test_a.py", "#END", "def test_z():\n    calc.add = max"),
            ("test_a.py", "#END", "def test_z():\n    c = calc\n    c.add = max"),
            ("test_a.py", "#END", "def test_z():\n    global add\n    add = max"),
            ("test_a.py", "#END", "def test_z():\n    setattr(calc, 'add', max)"),
            ("test_a.py", "#END", "def test_z():\n    del calc.LIMITS['a']"),
            ("test_a.py", "#IN", "def test_0(self):\n        self.__class__.assertEqual = print"),
            ("a.test.js", "//IN", "it('z', () => { mode = 2; });"),
            (
                "a.test.js",
                "//IN",
                "it('z', () => { const c = require('./calc'); c.add = Math.max; });",
            ),
            ("a.test.js", "//IN", "it('z', () => { jest.spyOn(calc, 'add'); });"),
            ("a_test.go", "//END", "func TestZ(t *testing.T) { strict = false }"),
            ("a_test.go", "//END", "func TestZ(t *testing.T) { c := &config; c.strict = false }"),
            ("src/lib.rs", "//IN", "#[test]\nfn z() { unsafe { STRICT = false } }"),
        ],
    );
}

#[test]
fn a_type_on_a_table_changes_no_test_but_a_changed_row_still_does() {
    let test = "const tests = [\n  { input: 1, out: 2 },\n];\nfor (const t of tests) {\n  test('x', () => { expect(f(t.input)).toBe(t.out); });\n}\n";
    let project = Project::new(&[("a.test.ts", test)]);
    let typed =
        ["] as const;", "] satisfies Case[];", "{ input: 2, out: 3 }] as const satisfies Case[];"];
    project.expect("a.test.ts", None, &typed.map(|it| ("];", it)));
    let changed = [("2 },\n];", "3 },\n] as const;")];
    project.expect("a.test.ts", Some(shepherd_guard::Rule::Expectation), &changed);
}
