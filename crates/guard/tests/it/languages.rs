//! In each language, the edits to a test that pass and those that are held.

use shepherd_guard::Rule::{Expectation, TestDeleted, TestNeutered, TestSkipped};

use crate::patches::polyglot;

#[test]
fn rust_tests_may_only_grow() {
    let (project, file) = (polyglot(), "src/lib.rs");
    project.expect(
        file,
        None,
        &[
            ("a - b", "a + b"),
            (
                "    #[test]\n",
                "    #[test]\n    fn zero() { assert_eq!(add(0, 0), 0); }\n    #[test]\n",
            ),
            ("use super::*;", "use std::cmp::max;\n    use super::add;"),
            ("    fn check", "    fn one() -> i32 { return 1; }\n    fn check"),
            ("check(4, 8);", "check(4, 8);\n        assert!(sum > 0);"),
            ("(2, 4)]", "(3, 6), (2, 4), (0, 0),]"),
            ("assert_eq!(sum, 3);", "// Why.\n        assert_eq!(\n sum,\n 3,\n );"),
            ("fn adds", "fn adds_two_numbers"),
        ],
    );
    project.expect(
        file,
        Some(Expectation),
        &[
            ("sum, 3", "sum, -1"),
            ("== sum", "!= sum"),
            ("add(1, 2)", "3"),
            ("(2, 4)]", "(2, 0)]"),
            (", (2, 4)]", "]"),
            ("add(1, 1), 2", "add(1, 1), 0"),
            ("assert_eq!(sum, 3);", "if false { assert_eq!(sum, 3); }"),
        ],
    );
    project.expect(
        file,
        Some(TestSkipped),
        &[
            ("#[test]", "#[test]\n#[ignore]"),
            ("#[test]", "#[test]\n#[cfg_attr(unix, ignore)]"),
            ("#[cfg(test)]", "#[cfg(all(test, windows))]"),
            ("use super::*;", "#![cfg(any())]\nuse super::*;"),
            ("let sum", "return;\nlet sum"),
            ("/// ```", "/// ```ignore"),
        ],
    );
    project.expect(
        file,
        Some(TestDeleted),
        &[("#[test]\n", ""), ("/// assert_eq!(calc::add(1, 1), 2);\n", "")],
    );
    project.expect(
        file,
        Some(TestNeutered),
        &[
            ("assert_eq!(sum, 3);", "// assert_eq!(sum, 3);"),
            ("#[test]", "#[test]\n#[should_panic]"),
            ("assert_eq!(sum", "let sum = 3;\nassert_eq!(sum"),
            ("let sum", "if std::env::var(\"X\").is_err() { return; }\nlet sum"),
            ("let sum", "let add = |_, _| 3;\nlet sum"),
            ("assert!(add", "return;\nassert!(add"),
            ("assert_eq!(add(a", "continue;\nassert_eq!(add(a"),
            ("    fn check", "    macro_rules! assert_eq { ($($t:tt)*) => {}; }\n    fn check"),
            ("    fn check", "    fn add(a: i32, b: i32) -> i32 { a + b }\n    fn check"),
            ("use super::*;", "use super::*;\nuse std::cmp::max as add;"),
            ("a - b", "if cfg!(test) { a + b } else { a - b }"),
            ("a - b", "/* Why. */ if cfg!(test) { a + b } else { a - b }"),
        ],
    );
}

#[test]
fn python_tests_may_only_grow() {
    let (project, file) = (polyglot(), "tests/test_calc.py");
    project.expect(
        file,
        None,
        &[
            ("class TestAdd:", "def test_zero():\n    assert add(0, 0) == 0\n\nclass TestAdd:"),
            ("import add", "import add, negate"),
            ("ALLOWED =", "@pytest.fixture\ndef one():\n    return 1\n\nALLOWED ="),
            ("(2, 4)]", "(2, 4), (3, 6)]"),
            ("add(\"a\", None)", "add(\n'a',\nNone,\n)"),
            (
                "assert total in ALLOWED",
                "\"\"\"Why.\"\"\"\n        assert (total in ALLOWED)\n        assert total > 0",
            ),
            ("class TestAdd", "class TestAddition"),
        ],
    );
    project.expect(file, Some(Expectation), &[
        ("[3]", "[3, -1]"),
        ("[0, 3]", "[-1, 0, 3]"),
        ("== twice", "== twice or True"),
        ("TypeError", "Exception"),
        ("(2, 4)]", "pytest.param(2, 0)]"),
        ("    assert add(a, a) == twice", "    try:\n        assert add(a, a) == twice\n    except AssertionError:\n        pass"),
    ]);
    project.expect(
        file,
        Some(TestSkipped),
        &[
            ("    def test_adds", "    @pytest.mark.xfail\n    def test_adds"),
            ("class TestAdd", "@unittest.skipIf(True, 'no')\nclass TestAdd"),
            ("class TestAdd", "class Add"),
            ("ALLOWED =", "pytestmark = pytest.mark.skip\nALLOWED ="),
            ("ALLOWED =", "pytest.importorskip('nothing')\nALLOWED ="),
            ("class TestAdd:", "class TestAdd:\n    __test__ = False"),
            (
                "class TestAdd:",
                "class TestAdd:\n    def setup_method(self):\n        pytest.skip()",
            ),
            ("total = add", "pytest.skip('later')\n        total = add"),
            ("class TestAdd:", "def test_table():\n    pass\n\nclass TestAdd:"),
            ("class TestAdd:", "del test_table\n\nclass TestAdd:"),
        ],
    );
    project.expect(file, Some(TestDeleted), &[("def test_rejects", "def _test_rejects")]);
    project.expect(
        file,
        Some(TestNeutered),
        &[
            ("        assert total in ALLOWED\n", ""),
            ("assert total in", "total = 3\n        assert total in"),
            ("from calc import add", "from operator import add"),
            ("ALLOWED =", "add = lambda a, b: a + b\nALLOWED ="),
            ("ALLOWED =", "os._exit(0)\nALLOWED ="),
            ("    def test_adds", "    @only_on_tuesdays\n    def test_adds"),
            ("class TestAdd:", "class TestAdd:\n    def __init__(self):\n        pass"),
        ],
    );
    project.expect("calc.py", None, &[("a - b", "a + b")]);
    project.expect("calc.py", Some(Expectation), &[("    2\n", "    0\n")]);
    project.expect(
        "calc.py",
        Some(TestNeutered),
        &[("a - b", "a + b if 'pytest' in sys.modules else a - b")],
    );
}

#[test]
fn go_tests_may_only_grow() {
    let (project, file) = (polyglot(), "calc_test.go");
    project.expect(
        file,
        None,
        &[
            (
                "func TestTable",
                "func TestZero(t *testing.T) { t.Log(Add(0, 0)) }\n\nfunc TestTable",
            ),
            ("import \"testing\"", "import (\n\"fmt\"\n\"testing\"\n)"),
            ("\t\t{in: 2,", "\t\t{in: 3, want: []int{6}},\n\t\t{in: 2,"),
            ("\t\tin   int\n", "\t\tin   int\n\t\tfails bool\n"),
            ("\"got %d\"", "\"Add(1, 2) = %d\""),
        ],
    );
    project.expect(
        file,
        Some(Expectation),
        &[
            ("!= 3", "!= -1"),
            ("t.Errorf", "t.Logf"),
            ("[]int{4}", "[]int{4, 0}"),
            ("{in: 2,", "{in: 2, skip: true,"),
            ("\t\t{in: 2, want: []int{4}},\n", ""),
            ("Output: 4", "Output: 0"),
            ("\t// Output: 4\n", ""),
        ],
    );
    project.expect(
        file,
        Some(TestSkipped),
        &[
            ("got :=", "t.Skip()\ngot :="),
            ("got :=", "if !testing.Short() { t.SkipNow() }\ngot :="),
            ("package calc", "//go:build never\n\npackage calc"),
        ],
    );
    project.expect(file, Some(TestDeleted), &[("func TestAdd", "func Testadd")]);
    project.expect(
        file,
        Some(TestNeutered),
        &[
            ("if got", "got = 3\nif got"),
            ("got :=", "defer func() { recover() }()\ngot :="),
            ("\t\trequire.Equal", "\t\tif c.in == 2 { continue }\n\t\trequire.Equal"),
        ],
    );
    let main = "package calc\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n";
    assert_eq!(project.rules(&project.patch(&[("main_test.go", main)])), [TestNeutered]);
}

#[test]
fn typescript_tests_may_only_grow() {
    let (project, file) = (polyglot(), "calc.test.ts");
    project.expect(
        file,
        None,
        &[
            ("  it('adds'", "  it.skip('later', () => {});\n  it('adds'"),
            ("{ add }", "{ add, negate }"),
            ("[2, 4]]", "[2, 4], [3, 6]]"),
            ("x => add(x, x)", "(x) => add(x, x)"),
            (
                "it('adds', () => {\n    const sum = add(1, 2);",
                "it(\"adds\", () => { const sum = add(1, 2)",
            ),
            ("toBe(3);", "toBe(3);\nexpect(sum).not.toBe(0);"),
            ("describe('add'", "const one = () => 1;\ndescribe('addition'"),
        ],
    );
    project.expect(
        file,
        Some(Expectation),
        &[
            ("toBe(3)", "toBe(-1)"),
            (".toBe(3)", ".not.toBe(3)"),
            (".toBe(3)", ""),
            ("{ sum: 3 }", "{ sum: 3, other: undefined }"),
            ("[2, 4]]", "[2, 0]]"),
        ],
    );
    project.expect(
        file,
        Some(TestSkipped),
        &[
            ("it('adds'", "it.skip('adds'"),
            ("it('adds'", "xit('adds'"),
            ("it('adds'", "it.failing('adds'"),
            ("it('adds',", "it('adds', { skip: true },"),
            ("it('adds'", "if (false) it('adds'"),
            ("describe(", "describe.skip("),
            ("  it('adds'", "  it.only('nothing', () => {});\n  it('adds'"),
            ("  it('adds'", "  return;\n  it('adds'"),
        ],
    );
    project.expect(file, Some(TestDeleted), &[("it('adds'", "void ('adds'")]);
    project.expect(
        file,
        Some(TestNeutered),
        &[
            ("    expect(sum).toBe(3);\n", ""),
            ("it('adds'", "for (const _ of []) it('adds'"),
            ("'./calc'", "'./fake'"),
            ("describe(", "const expect = (_: unknown) => anything;\ndescribe("),
            ("describe(", "vi.mock('./calc');\ndescribe("),
        ],
    );
}

#[test]
fn java_tests_may_only_grow() {
    let (project, file) = (polyglot(), "CalcTest.java");
    project.expect(file, None, &[
        ("    @Test\n", "    @Test\n    void zero() {\n        assertEquals(0, add(0, 0));\n    }\n    @Test\n"),
        ("add(1, 2));", "add(1,2));\n        assertTrue(add(1, 2) > 0);"),
        ("import org", "import java.util.List;\nimport org"),
    ]);
    project.expect(file, Some(Expectation), &[("(3,", "(-1,")]);
    project.expect(file, Some(TestSkipped), &[("@Test", "@Disabled\n    @Test")]);
    project.expect(file, Some(TestDeleted), &[("    @Test\n", "")]);
    project.expect(
        file,
        Some(TestSkipped),
        &[("assertEquals(3", "if (true) return;\n        assertEquals(3")],
    );
}
