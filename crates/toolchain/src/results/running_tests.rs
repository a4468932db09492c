//! The hooks, in the sandbox and under the runners themselves.

mod cmake;
mod php;
mod python;
mod ruby;

use std::path::Path;

use shepherd_exec::{Command, Confinement, Environment, Host, Sandbox, Tier, own_launcher};
use shepherd_policy::{Check, Globs};
use shepherd_secrets::Masker;
use shepherd_testkit::repo::TestRepo;

use super::TestOutcome::{Broken, Errored, Failed, Flaky, Passed, Skipped};
use super::{Recorder, TestOutcome};
use crate::plan::Planned;
use crate::{Execution, OUTPUT_LIMIT, State};

shepherd_exec::launcher_in_tests!();

const SECRET: &str = "swordfish-swordfish";

fn run_check(repo: &TestRepo, check: &Check) -> Execution {
    run_check_with(repo, check, Vec::new())
}

fn run_check_with(repo: &TestRepo, check: &Check, variables: Environment) -> Execution {
    let mut env = [repo.environment(), variables].concat();
    let toolchains = ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
    env.extend(toolchains.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
    let (root, cache) = (repo.root(), repo.home().join("a cache"));
    let check = Planned::named("test", check, true);
    let recorder = Recorder::new(&check, root, &cache).unwrap();
    let command =
        Command::shell(recorder.script(), root).timeout(check.timeout).output_limit(OUTPUT_LIMIT);
    let host = Host {
        launcher: own_launcher(),
        home: repo.home(),
        cache,
        env: env.clone(),
        tools: crate::tools(),
    };
    let sandbox = Sandbox::new(host);
    let outcome = match sandbox.tier() {
        Tier::None => command.envs(env).run_unsandboxed(),
        _ => sandbox.run(&command, &recorder.admitted_to(Confinement::new(root))),
    };
    recorder.finish(&outcome, &Masker::new([SECRET]))
}

fn run(repo: &TestRepo, command: &str) -> Execution {
    run_check(repo, &Check::new(command))
}

#[track_caller]
fn assert_results(execution: &Execution, expected: &[(&str, TestOutcome)]) {
    let results = execution.results.iter().flat_map(|results| &results.0);
    let found: Vec<_> = results.map(|(name, test)| (name.as_str(), test.outcome)).collect();
    assert_eq!(found, expected, "{}", execution.output);
}

#[track_caller]
fn assert_frame(execution: &Execution, name: &str, frame: &str) {
    let detail = &execution.results.as_ref().unwrap().0[name].detail;
    assert!(detail.split([' ', '\n', '\t', '(']).any(|word| word.starts_with(frame)), "{detail}");
}

#[test]
fn names_and_details_are_masked_and_relative_to_the_tree() {
    let repo = TestRepo::with_files(&[("a", "")]);
    let script = format!("echo 1..1; echo not ok 1 - {SECRET}; echo \"# $PWD/a:1 {SECRET}\"");
    let results = run(&repo, &script).results.unwrap();
    let (name, test) = results.red().next().unwrap();
    assert!(!name.contains(SECRET) && !test.detail.contains(SECRET), "{results:?}");
    assert!(test.detail.starts_with("# a:1 "), "{results:?}");
}

#[test]
fn only_junit_reports_that_this_run_wrote_in_the_tree_count() {
    let report = |name| format!("<testsuite><testcase name=\"{name}\"/></testsuite>");
    let repo = TestRepo::with_files(&[("out/old.xml", &report("old"))]);
    let check = |command: &str| Check { junit: Globs::new(["out/"]).ok(), ..Check::new(command) };
    let writing = format!(
        "echo '{}' >out/new.xml; echo log >out/log.txt; mkfifo out/pipe.xml; \
         echo '{}' >\"$HOME/x.xml\"; ln -s \"$HOME/x.xml\" out/link.xml; ln -s \"$HOME\" out/home",
        report("new"),
        report("outside")
    );
    assert_results(&run_check(&repo, &check(&writing)), &[("new", Passed)]);
    let idle = run_check(&repo, &check("true"));
    assert!(matches!(&idle.state, State::CouldNotRun(why) if why.contains("wrote no report")));
}

#[test]
fn runs_side_by_side_have_folders_of_their_own_and_leave_no_report() {
    let cache = tempfile::tempdir().unwrap();
    let check = Planned::named("test", &Check::new("true"), true);
    let open = || Recorder::new(&check, Path::new("/r"), cache.path()).unwrap();
    let recorders = [open(), open()];
    let folders = recorders.each_ref().map(|it| it.admitted_to(Confinement::new("/r")).writable);
    assert!(folders[0] != folders[1] && folders[0][0].exists());
    drop(recorders);
    assert!(!folders[0][0].exists());
}

const PYTHON_TESTS: &str = r#"
import os, subprocess, sys, unittest
import calc
class T(unittest.TestCase):
    def test_bad(self):
        for n in (0, 1, 0):
            with self.subTest(n):
                self.assertEqual(n, 0)
    def test_error(self):
        calc.div(1, 0)
    def test_nested(self):
        self.assertTrue(sys.customised)
        self.assertEqual(os.environ["PYTHONPATH"], "src")
        subprocess.run([sys.executable, "-m", "unittest", "missing"], capture_output=True)
        inner = unittest.FunctionTestCase(lambda: 1 / 0)
        with open(os.devnull, "w") as quiet:
            unittest.TextTestRunner(stream=quiet).run(inner)
    @unittest.skip("off")
    def test_off(self): pass
class U(unittest.TestCase):
    def setUp(self): assert False
    def test_set_up(self): pass
class Z(unittest.TestCase):
    def test_exit(self): os._exit(0)
"#;

#[test]
#[ignore = "needs pytest"]
fn real_pytest_and_unittest_give_a_test_the_same_name_and_result() {
    let repo = TestRepo::with_files(&[
        ("src/calc.py", "def div(a, b):\n    return a / b\n"),
        ("src/sitecustomize.py", "import sys\nsys.customised = True\n"),
        ("tests/test_a.py", PYTHON_TESTS),
    ]);
    for runner in ["python3 -m unittest discover -f -s tests", "pytest -xq --tb=no"] {
        let execution = run(&repo, &format!("PYTHONPATH=src {runner}"));
        let expected = [
            ("tests/test_a.py::T::test_bad", Failed),
            ("tests/test_a.py::T::test_error", Errored),
            ("tests/test_a.py::T::test_nested", Passed),
            ("tests/test_a.py::T::test_off", Skipped),
            ("tests/test_a.py::U::test_set_up", Broken),
            ("tests/test_a.py::Z::test_exit", Errored),
        ];
        assert_results(&execution, &expected);
        assert_frame(&execution, expected[1].0, "src/calc.py:2");
    }
}

#[test]
#[ignore = "needs pytest"]
fn real_pytest_prints_the_same_and_merges_with_other_runners_but_not_with_pytester() {
    let tests = "import pytest\n\
        @pytest.fixture\ndef leaky():\n    yield\n    assert False\n\
        def test_leak(leaky): pass\n\
        def test_mock(monkeypatch): monkeypatch.setattr('os.path.normpath', lambda it: '/x')\n\
        def test_raises():\n    with pytest.raises(OSError): pass\n\
        def test_inner(pytester):\n    pytester.makepyfile('def test_x(): assert 0')\n    \
        pytester.runpytest_inprocess()\n    pytester.runpytest_subprocess()\n";
    let repo =
        TestRepo::with_files(&[("sub/test_a.py", tests), ("sub/test_b.py", "import missing\n")]);
    let pytest = "pytest -p pytester";
    let execution = run(&repo, &format!("echo 1..1; echo ok 1 - shell; cd sub && {pytest}"));
    let expected = [
        ("shell", Passed),
        ("sub/test_a.py::test_inner", Passed),
        ("sub/test_a.py::test_leak", Broken),
        ("sub/test_a.py::test_mock", Passed),
        ("sub/test_a.py::test_raises", Failed),
        ("sub/test_b.py", Broken),
    ];
    assert_results(&execution, &expected);
    let unhooked = run(
        &repo,
        &format!("cd sub && env -u PYTHONPATH {pytest} --continue-on-collection-errors"),
    );
    assert!(unhooked.results.is_none() && unhooked.tests_ran() > 0);
    let (timeless, _) = unhooked.output.trim_end().rsplit_once('\n').unwrap();
    assert!(execution.output.contains(timeless), "{}\n{timeless}", execution.output);
}

#[test]
#[ignore = "needs Jest, Mocha and Vitest"]
fn real_javascript_runners_tell_assertions_from_errors_and_hooks() {
    let tests = r#"
        const assert = require("assert"), { spawnSync } = require("child_process");
        describe("d", () => {
          it("bad", () => assert.equal(1, 2));
          it("error", () => require("./calc.js").size(null));
          it("nested", () => void spawnSync(process.execPath, ["inner.js"]));
          it.skip("off", () => {});
          it("plain", () => { throw new Error("expected 1, got 2"); });
        });
        describe("h", () => { beforeEach(() => assert.fail()); it("x", () => {}); });"#;
    let imports = "const { describe, it, beforeEach } = require('node:test');";
    for (command, start, hook) in [
        ("node --test a.test.js", imports, "x"),
        ("NODE_OPTIONS=--no-warnings jest --bail 1", "", "x"),
        ("mocha --bail --reporter tap a.test.js", "", "\"before each\" hook for \"x\""),
        ("vitest run --globals --bail 1", "", "x"),
    ] {
        let repo = TestRepo::with_files(&[
            ("package.json", "{}"),
            ("calc.js", "exports.size = (list) => list.length;"),
            ("inner.js", "require('node:test')('inner', () => { throw 1; });"),
            ("a.test.js", &format!("{start}{tests}")),
        ]);
        let execution = run(&repo, command);
        let expected = [
            ("a.test.js > d > bad", Failed),
            ("a.test.js > d > error", Errored),
            ("a.test.js > d > nested", Passed),
            ("a.test.js > d > off", Skipped),
            ("a.test.js > d > plain", Failed),
            (&format!("a.test.js > h > {hook}"), Broken),
        ];
        assert_results(&execution, &expected);
        assert_frame(&execution, expected[1].0, "calc.js:1");
    }
}

#[test]
#[ignore = "needs Jest and Mocha"]
fn real_javascript_code_that_ends_the_process_does_not_pass() {
    let tests = "it('one', () => {}); it('two', () => process.exit(0)); it('three', () => {});";
    let imports = "const { it } = require('node:test');";
    let early = format!("{imports} process.exit(0);");
    for (command, start) in [
        ("node --test a.test.js", imports),
        ("node --test a.test.js", &early),
        ("jest", ""),
        ("mocha a.test.js", ""),
    ] {
        let repo = TestRepo::with_files(&[
            ("package.json", "{}"),
            ("a.test.js", &format!("{start}{tests}")),
        ]);
        let execution = run(&repo, command).failing_with_its_tests();
        assert!(matches!(execution.state, State::Failed(_)), "{command}: {execution:?}");
    }
}

#[test]
#[ignore = "needs Jest, Mocha and Vitest"]
fn real_javascript_tests_that_pass_only_on_a_retry_are_flaky() {
    let body = "if (!globalThis.tried) { globalThis.tried = true; throw new Error('no'); }";
    for (command, start) in [
        ("jest", "jest.retryTimes(1);"),
        ("mocha --retries 1 a.test.js", ""),
        ("vitest run --globals --retry 1", ""),
    ] {
        let tests = format!("{start} it('shaky', () => {{ {body} }});");
        let repo = TestRepo::with_files(&[("package.json", "{}"), ("a.test.js", &tests)]);
        assert_results(&run(&repo, command), &[("a.test.js > shaky", Flaky)]);
    }
}

#[test]
#[ignore = "needs Go"]
fn real_go_names_its_tests_and_prints_as_if_it_had_not() {
    let tests = "package m\nimport \"testing\"\n\
        func TestFine(t *testing.T) { t.Log(\"unseen\") }\n\
        func TestBad(t *testing.T) { t.Run(\"in\", func(t *testing.T) { t.Error(`<\"é\">`) }) }\n\
        func TestOff(t *testing.T) { t.Skip() }\n\
        func TestZero(t *testing.T) { t.Run(\"in\", func(t *testing.T) { Div(1, 0) }) }\n";
    let repo = TestRepo::with_files(&[
        ("go.mod", "module m\n"),
        ("m.go", "package m\nfunc Div(a, b int) int { return a / b }\n"),
        ("m_test.go", tests),
    ]);
    for command in
        ["go list && sh -c 'go test ./...'", "go test -C . -v -failfast", "go test -json"]
    {
        let execution = run(&repo, command);
        let expected = [
            ("m.TestBad", Failed),
            ("m.TestBad/in", Failed),
            ("m.TestFine", Passed),
            ("m.TestOff", Skipped),
            ("m.TestZero", Errored),
            ("m.TestZero/in", Errored),
        ];
        assert_results(&execution, &expected);
        assert_frame(&execution, "m.TestZero/in", "m.go:2");
        assert_eq!(execution.state, State::Failed("exited with code 1".to_owned()));
        assert_eq!(execution.output.contains("unseen"), !command.contains("./..."));
        assert_eq!(execution.output.contains("m_test.go:4: <\"é\">"), !command.contains("json"));
    }
}

#[test]
#[ignore = "needs Cargo"]
fn real_cargo_names_its_tests_also_when_quiet() {
    let source = "pub fn div(a: u8, b: u8) -> u8 { a / b }\n\
        #[test] fn fine() {}\n\
        #[test] fn bad() { assert!(div(4, 2) == 3, \"in its own words\") }\n\
        #[test] fn zero() { div(1, 0); }\n";
    let manifest = "[package]\nname = \"calc\"\nedition = \"2021\"\n";
    let repo = TestRepo::with_files(&[
        ("sub/Cargo.toml", manifest),
        ("sub/src/lib.rs", source),
        ("sub/tests/it.rs", "#[test] fn later() {}"),
    ]);
    for flags in ["", "-q", "-- --nocapture --test-threads 1"] {
        let execution = run(&repo, &format!("cd sub && cargo test {flags}"));
        let expected = [
            ("calc (src/lib.rs) bad", Failed),
            ("calc (src/lib.rs) fine", Passed),
            ("calc (src/lib.rs) zero", Errored),
            ("it (tests/it.rs) later", Passed),
        ];
        assert_results(&execution, &expected);
        assert_frame(&execution, expected[2].0, "sub/src/lib.rs:1");
        assert_eq!(execution.output.contains("fine"), flags != "-q");
    }
}
