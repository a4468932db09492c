//! Ordinary projects under the defaults, with the toolchains on `PATH`.

use std::path::PathBuf;

use serde_json::{Value, json};
use shepherd_testkit::model::{ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd, column};
use crate::script::findings;

/// Reviews, and asserts that the checks left nothing for git to see.
fn review(repo: &TestRepo) -> Value {
    let before = repo.git(&["status", "--porcelain"]);
    let mut command = repo.shepherd_command(&["review", "--json"]);
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let in_home = || std::env::home_dir().unwrap().join(default);
        command.env(name, std::env::var_os(name).map_or_else(in_home, PathBuf::from));
    }
    let report = Ran::of(&mut command).json();
    assert_eq!(repo.git(&["status", "--porcelain"]), before);
    report
}

/// Asserts which checks failed, and that the open findings are at exactly these `path:line`s.
#[track_caller]
fn finds(repo: &TestRepo, checks: &[&str], spots: &[&str]) {
    let report = review(repo);
    let open = report["findings"].as_array().unwrap().iter().filter(|it| it["status"] == "open");
    let found = open.map(|it| format!("{}:{}", it["path"].as_str().unwrap_or(""), it["line"]));
    assert_eq!(found.collect::<Vec<_>>(), spots, "{report:#}");
    assert_eq!(column(&report, "checks", "name"), json!(checks), "{report:#}");
    assert_eq!(
        column(&report, "checks", "status"),
        json!(vec!["failed"; checks.len()]),
        "{report:#}"
    );
}

#[test]
#[ignore = "needs cargo"]
fn cargo_finds_the_caller_that_a_new_signature_breaks() {
    let repo = TestRepo::with_files(&[
        ("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "mod a;\npub fn one() -> u8 {\n    a::f(1)\n}\n"),
        ("src/a.rs", "pub fn f(x: u8) -> u8 {\n    x\n}\n"),
    ]);
    repo.write("src/a.rs", "pub fn f(x: u8, y: u8) -> u8 {\n    x + y\n}\n");
    finds(&repo, &["cargo-check"], &["src/lib.rs:3"]);
    repo.write("src/a.rs", "pub fn f(x: u8) -> u8 {\n    x + 1\n}\n");
    assert_eq!(column(&review(&repo), "checks", "status"), json!(["passed"]));
}

#[test]
#[ignore = "needs ruff and mypy"]
fn ruff_and_mypy_report_the_new_lines_and_not_the_old_debt() {
    let settings = "[tool.ruff]\nfix = true\nlint.select = ['F']\n[tool.mypy]\n";
    let old = "import os\nx: int = ''\n";
    let repo = TestRepo::with_files(&[("api/pyproject.toml", settings), ("api/a.py", old)]);
    repo.write("api/a.py", format!("y = 1\n{old}"));
    finds(&repo, &["ruff:api", "mypy:api"], &[]);
    repo.write("api/b.py", "import sys\nz: str = 1\n");
    finds(&repo, &["ruff:api", "mypy:api"], &["api/b.py:2", "api/b.py:1"]);
}

#[test]
#[ignore = "needs pytest"]
fn pytest_reports_only_the_test_that_the_change_broke() {
    let tests = "from a import f\ndef test_new():\n    assert f() == 1\n\
                 def test_old():\n    assert f() == 3\n";
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", "checks: {test: pytest}\n"),
        ("a.py", "def f():\n    return 1\n"),
        ("test_a.py", tests),
    ]);
    repo.write("a.py", "def f():\n    return 2\n");
    finds(&repo, &["test"], &["test_a.py:3"]);
}

#[test]
#[ignore = "needs go"]
fn go_vets_the_touched_package() {
    let repo =
        TestRepo::with_files(&[("go.mod", "module m\n\ngo 1.21\n"), ("q/q.go", "package q\n")]);
    repo.write("q/q.go", "package q\n\nfunc F(x int) {\n\tx = x\n}\n");
    finds(&repo, &["go-vet"], &["q/q.go:4"]);
}

#[test]
#[ignore = "needs npm, eslint and tsc"]
fn eslint_and_tsc_report_on_a_package_in_a_subfolder() {
    let repo = TestRepo::with_files(&[
        ("web/package.json", r#"{"scripts": {"lint": "eslint .", "typecheck": "tsc --noEmit"}}"#),
        ("web/eslint.config.js", "module.exports = [{ rules: { 'no-debugger': 'error' } }];\n"),
        ("web/tsconfig.json", r#"{"compilerOptions": {"incremental": true}}"#),
    ]);
    repo.write("web/a.js", "\ndebugger;\n").write("web/b.ts", "export const b: number = '';\n");
    finds(&repo, &["lint:web", "typecheck:web"], &["web/b.ts:1", "web/a.js:2"]);
}

#[test]
#[ignore = "needs pnpm and tsc"]
fn pnpm_runs_a_script_without_downloading_the_version_that_the_project_pins() {
    let manifest = r#"{"packageManager": "pnpm@10.1.0", "scripts": {"typecheck": "tsc --noEmit"}}"#;
    let repo = TestRepo::with_files(&[("package.json", manifest), ("tsconfig.json", "{}")]);
    repo.write("b.ts", "export const b: number = '';\n");
    finds(&repo, &["typecheck"], &["b.ts:1"]);
}

#[test]
#[ignore = "needs cargo, mypy, pytest and ruff"]
fn a_review_still_stands_after_its_checks_in_a_repository_that_ignores_nothing() {
    let policy = "checks: {a: cargo test --lib, b: pytest, c: ruff check --select F, d: mypy a.py}";
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", policy),
        ("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n"),
        ("src/lib.rs", ""),
        ("test_a.py", "import a\ndef test_a():\n    assert a.X\n"),
    ]);
    let server = ModelServer::start(|_| findings([]));
    repo.write("a.py", "X = 1\n").use_server(&server, Wire::Chat);
    assert_eq!(column(&review(&repo), "checks", "status"), json!(vec!["passed"; 4]));
    repo.shepherd(&["local", "status"]).exits(0);
}

#[test]
#[ignore = "needs npm"]
fn npm_runs_the_tests_behind_a_lint_script_that_was_broken_before() {
    let scripts =
        json!({"pretest": "node -e 'process.exit(1)'", "test": "true && node --test a.test.js"});
    let tests = "require('node:test')('one', () => require('assert').equal(require('./a.js'), 1));";
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", "checks: {test: npm test}\n"),
        ("package.json", &json!({"scripts": scripts}).to_string()),
        ("a.js", "module.exports = 1;\n"),
        ("a.test.js", tests),
    ]);
    repo.write("a.js", "module.exports = 1; // One.\n");
    finds(&repo, &["test"], &[]);
    repo.write("a.js", "module.exports = 2;\n");
    finds(&repo, &["test"], &["a.test.js:1"]);
}

#[test]
#[ignore = "needs make"]
fn make_goes_past_an_old_failure_only_in_a_scratch_tree() {
    let rules = "old:\n\tfalse\ncheck: old\n\ttouch ran; grep -q 1 a.py\n";
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", "checks: {test: make check}\n"),
        ("Makefile", rules),
        ("a.py", "x = 1\n"),
    ]);
    repo.write("a.py", "x = 1 # One.\n");
    finds(&repo, &["test"], &[]);
    repo.write("a.py", "x = 2\n");
    finds(&repo, &["test"], &[":null"]);
}
