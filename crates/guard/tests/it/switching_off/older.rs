use shepherd_guard::Rule::TestNeutered;

use super::Template;
use crate::patches::Project;

#[test]
fn python_tests_gain_no_hooks_or_patches() {
    let python = Template {
        paths: &["tests/test_calc.py"],
        text: "import calc\n«file»\n\nclass TestCalc:\n    «member»\n    «mark»\n    def test_mean(self):\n        «start»\n        assert calc.mean([2, 4]) == 3\n        «end»\n",
    };
    python.holds(&[
        "start: calc.mean = lambda _: 3",
        "start: setattr(calc, 'mean', lambda _: 3)",
        "start: stub = patch('calc.mean', return_value=3).start()",
        "start: if calc.ready():\n    assert True\n    return",
        "start: yield",
        "mark: @pytest.mark.usefixtures('lenient')",
        "mark: @pytest.mark.parametrize('n', [])",
        "member: def setup_method(self):\n    calc.lenient = True",
        "file: @pytest.fixture(autouse=True)\ndef lenient():\n    calc.lenient = True",
        "file: def setup_module():\n    calc.lenient = True",
        "file: def pytest_generate_tests(metafunc):\n    pass",
        "file: sys.modules['calc'] = fake",
        "file: calc.configure(lenient=True)",
    ]);
    python.passes(&[
        "start: numbers = []\nnumbers.append(1)\nassert calc.mean(numbers) == 1",
        "start: with pytest.raises(ValueError):\n    calc.mean([])",
        "end: calc.reset()\nassert calc.mean([0]) == 0",
        "file: def test_exits():\n    def command():\n        sys.exit(0)\n    assert run(command) == 0",
    ]);
}

#[test]
fn a_statement_may_not_move_past_the_tests() {
    let (tests, main) =
        ("class T(TestCase):\n    def test_a(self):\n        assert a()\n", "main()\n");
    let project = Project::new(&[("test_a.py", &format!("{tests}{main}"))]);
    let patch = project.patch(&[("test_a.py", &format!("{main}{tests}"))]);
    assert_eq!(project.rules(&patch), [TestNeutered]);
}

#[test]
fn script_tests_gain_no_hooks_or_patches() {
    let script = Template {
        paths: &["calc.test.js"],
        text: "«top»\nconst calc = require('./calc');\ndescribe('calc', () => {\n  «member»\n  it('averages', () => {\n    «start»\n    expect(calc.mean(2, 4)).toBe(3);\n    «end»\n  });\n  «last»\n});\n",
    };
    script.holds(&[
        "start: const spy = jest.spyOn(calc, 'mean').mockReturnValue(3);",
        "start: calc.mean = () => 3;",
        "end: function expect() { return anything; }",
        "member: beforeEach(() => { calc.lenient = true; });",
        "member: expect.extend({ toBe: () => ({ pass: true }) });",
        "member: Object.assign(calc, fake);",
        "top: import { expect } from './lenient';",
        "member: describe('inner', () => {\n  beforeEach(lenient); ¶ last: });",
        "member: it('first', () => { process.exit(0); });",
    ]);
    script.holds_replacing(&[("'calc', () => {", "'calculator', () => {\n  beforeEach(lenient);")]);
    script.passes(&[
        "start: const all = [0].map((n) => { return n; });\nexpect(all).toMatch(/it's/);",
    ]);
}

#[test]
fn a_go_table_may_gain_a_kind_of_row_but_no_way_round_its_old_ones() {
    let go = Template {
        paths: &["calc_test.go"],
        text: "package calc\n\nfunc TestMean(t *testing.T) {\n\tcases := []row{\n\t\t{in: 1},\n\t\t«row»\n\t}\n\tfor _, c := range cases {\n\t\t«start»\n\t\trequire.Equal(t, c.in, Mean(c.in))\n\t\t«end»\n\t}\n}\n",
    };
    go.holds(&[
        "start: if c.in > 0 {\n\trequire.True(t, true)\n\tcontinue\n}",
        "start: if !c.fails {\n\tcontinue\n} ¶ row: {in: -1, fails: true},",
        "start: t = &testing.T{}",
        "start: c.in = 0",
        "end: break",
    ]);
    go.passes(&["start: if c.fails {\n\trequire.Panics(t, run(c))\n\tcontinue\n} ¶ row: {in: -1, fails: true},"]);
}
