//! Which tests prove a fix: those that run the code, wherever it is and whatever they expect of it.

use std::path::PathBuf;

use serde_json::json;

use super::{CHECKED, server};
use crate::fixture::{Ran, Shepherd};
use crate::script::{buggy_change, claim, findings, role, tap_test, working};

const MISSES: &str = "passes even if the fixed code crashes";
const READS: &str = "reads the source";
const ELSEWHERE: &str = "its test is not seen to run that code";
const UNTRIED: &str = "can be made to crash";

/// A file, and what a fix replaces in it.
#[derive(Clone, Copy)]
struct Mend {
    path: &'static str,
    code: &'static str,
    swap: [&'static str; 2],
}

/// A fixer mends a file and brings a test. With no `doubt` that is proved, and else the validator
/// is told it.
#[track_caller]
fn ends(doubt: Option<&'static str>, mend: Mend, others: &[(&str, &str)], test: [&str; 3]) {
    let [test_path, test, command] = test.map(str::to_owned);
    let fixed = mend.code.replace(mend.swap[0], mend.swap[1]);
    let case = format!("{}: {test}", mend.path);
    let server = server("medium", move |role, request| {
        let calls = [
            ("read_file", json!({"path": mend.path})),
            ("write_file", json!({"path": mend.path, "content": fixed})),
            ("write_file", json!({"path": test_path, "content": test})),
        ];
        let done = json!({"action": "fixed", "summary": "Mend", "repro_command": command});
        let (line, quote) = (1..).zip(mend.code.lines()).find(|it| it.1.contains(mend.swap[0]))?;
        let mut claim = claim("medium");
        (claim["path"], claim["line"], claim["quote"]) =
            (mend.path.into(), line.into(), quote.into());
        match role {
            "correctness" if doubt != Some(ELSEWHERE) && !request.contains(&fixed) => {
                Some(findings([claim]))
            }
            "triage" => Some(working(request, &calls, done)),
            _ => None,
        }
    });
    let repo = buggy_change(&server, &format!("{CHECKED}test_gaps: {{seconds: 0}}\n"));
    for (path, content) in others.iter().chain([&(mend.path, mend.code)]) {
        repo.write(path, content);
    }
    let mut command = repo.shepherd_command(&["run", "--json"]);
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let in_home = || std::env::home_dir().unwrap().join(default);
        command.env(name, std::env::var_os(name).map_or_else(in_home, PathBuf::from));
    }
    let report = Ran::of(&mut command).json();
    let proof = if doubt.is_some() { "none" } else { "proved" };
    assert_eq!(report["fixes"][0]["proof"], proof, "{case}\n{report:#}");
    let asked = server.requests().into_iter().find(|it| role(it) == "validator").unwrap();
    assert!(asked.contains(doubt.unwrap_or("fails without the patch")), "{case}\n{report:#}");
}

#[track_caller]
fn in_shell(doubt: Option<&'static str>, mend: Mend, condition: &str) {
    ends(doubt, mend, &[], ["tests/new.sh", &tap_test(condition, "wrong"), "sh tests/new.sh"]);
}

const fn limit(path: &'static str, code: &'static str) -> Mend {
    Mend { path, code, swap: ["11", "22"] }
}

#[test]
fn a_search_of_the_source_proves_nothing_outside_a_function_or_without_a_grammar() {
    for (doubt, mend) in [
        (READS, limit("limit.py", "LIMIT = 11\n")),
        (READS, limit("limit.rs", "const LIMIT: u8 = 11;\n")),
        (READS, limit("limit.yml", "limit: 11\n")),
        (READS, limit("Limit.java", "class Limit { int most = 11; }\n")),
        (UNTRIED, limit("limit.unheard", "limit 11\n")),
        ("does not parse", limit("limit.json", "{\"limit\": 11}\n")),
    ] {
        in_shell(Some(doubt), mend, &format!("grep -q 22 {}", mend.path));
    }
    in_shell(Some(MISSES), limit("limit.py", "LIMIT = 11\n"), "! grep -q 11 limit.py");
}

#[test]
fn a_test_that_runs_the_code_and_judges_its_text_proves_nothing() {
    for (doubt, condition) in [
        (None, "[ $limit = 22 ]"),
        (Some(READS), "grep -qx limit=22 limit.sh"),
        (Some(READS), "! grep -q 11 limit.sh"),
        (Some(ELSEWHERE), "[ $limit = 22 ]"),
        (Some("does not fail with the fix taken out"), "true"),
    ] {
        in_shell(doubt, limit("limit.sh", "limit=11\n"), &format!(". ./limit.sh; {condition}"));
    }
}

#[test]
fn a_test_that_fails_only_because_the_crash_moved_a_line_proves_nothing() {
    let second_line = "[ \"$(grep -v '#' limit.py | sed -n 2p)\" = '    return 22' ]";
    in_shell(Some(READS), limit("limit.py", "def f():\n    return 11\n"), second_line);
}

#[test]
fn an_older_red_test_neither_proves_a_fix_nor_refuses_it() {
    let old = "echo 1..1; . ./limit.sh; [ $limit = 33 ] && echo ok 1 - old || echo not ok 1 - old";
    let both = "sh tests/old.sh; sh tests/new.sh";
    for (doubt, condition) in [(None, "[ $limit = 22 ]"), (Some("only older tests fail"), "true")] {
        let test = tap_test(&format!(". ./limit.sh; {condition}"), "wrong");
        let mend = limit("limit.sh", "limit=11\n");
        ends(doubt, mend, &[("tests/old.sh", old)], ["tests/new.sh", &test, both]);
    }
}

#[test]
fn a_setting_is_proved_through_the_code_that_reads_it() {
    let test = tap_test("[ $(sh limit.sh) = 22 ]", "wrong");
    let reader = [("limit.sh", ". ./limit.conf; echo $limit\n")];
    ends(None, limit("limit.conf", "limit=11\n"), &reader, ["tests/a.sh", &test, "sh tests/a.sh"]);
}

#[test]
#[ignore = "needs Python and pytest"]
fn real_python_proves_constants_data_and_expected_errors_and_no_reading_of_source() {
    let constant = limit("m.py", "N = 11\n");
    let function = limit("m.py", "def f(x):\n    if x == 11:\n        raise ValueError\n");
    let reader = [("m.py", "import json\nN = json.load(open('m.json'))['n']\n")];
    for (doubt, mend, others, body) in [
        (None, constant, &[][..], "assert m.N == 22"),
        (Some(READS), constant, &[], "assert 'N = 22' in open('m.py').read()"),
        (None, limit("m.json", "{\"n\": 11}\n"), &reader, "assert m.N == 22"),
        (None, function, &[], "with pytest.raises(BaseException): m.f(22)"),
        (Some(READS), function, &[], "m.f(0); assert '22' in inspect.getsource(m.f)"),
    ] {
        let test = format!("import inspect, pytest, m\n\ndef test_it():\n    {body}\n");
        ends(doubt, mend, others, ["test_m.py", &test, "pytest -q test_m.py"]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn real_node_proves_constants_and_expected_throws_and_no_reading_of_source() {
    let function = limit("m.js", "exports.f = (x) => {\n  if (x == 11) throw new Error();\n};\n");
    for (doubt, mend, body) in [
        (None, limit("m.js", "exports.n = 11;\n"), "assert.equal(m.n, 22)"),
        (None, function, "assert.throws(() => m.f(22))"),
        (Some(READS), function, "m.f(0); assert.match(String(m.f), /22/)"),
    ] {
        let test = format!(
            "const assert = require('assert'), m = require('./m');\n\
             require('node:test')('it', () => {{ {body} }});\n"
        );
        ends(doubt, mend, &[], ["m.test.js", &test, "node --test m.test.js"]);
    }
}

#[test]
#[ignore = "needs Cargo"]
fn real_rust_proves_constants_and_expected_panics() {
    let manifest = [("Cargo.toml", "[package]\nname = \"m\"\nedition = \"2021\"\n")];
    let constant = limit("src/lib.rs", "const N: u8 = 11;\n\npub fn f() -> u8 {\n    N\n}\n");
    let bare =
        limit("src/lib.rs", "#![no_std]\npub const fn f(x: u8) {\n    assert!(x != 11);\n}\n");
    for (doubt, mend, test) in [
        (None, constant, "fn it() { assert_eq!(m::f(), 22); }"),
        (
            Some(MISSES),
            constant,
            "fn it() { assert!(!include_str!(\"../src/lib.rs\").contains(\"11\")); }",
        ),
        (None, bare, "#[should_panic] fn it() { m::f(22); }"),
        (None, bare, "fn it() { assert!(std::panic::catch_unwind(|| m::f(22)).is_err()); }"),
    ] {
        let test = format!("#[test]\n{test}\n");
        ends(doubt, mend, &manifest, ["tests/it.rs", &test, "cargo test --test it"]);
    }
}

#[test]
#[ignore = "needs Go"]
fn real_go_proves_a_constant_from_a_warm_cache_that_no_test_adds_to() {
    let user = ("f.go", "package m\n\nfunc F() int {\n\treturn n\n}\n");
    let test = "package m\n\nimport \"testing\"\n\nfunc TestF(t *testing.T) {\n\tif F() != 22 {\n\t\tt.Fail()\n\t}\n}\n";
    let command = "cache=$(go env GOCACHE); test ! -e $cache/left; touch $cache/left; \
        test $(go list -f '{{.Stale}}' testing) = false; go test .";
    let others = [("go.mod", "module m\n"), user];
    ends(None, limit("n.go", "package m\n\nconst n = 11\n"), &others, ["f_test.go", test, command]);
}

#[test]
#[ignore = "needs Cargo"]
fn real_rust_starts_each_run_of_a_test_from_a_build_of_the_change() {
    let manifest = [("Cargo.toml", "[package]\nname = \"m\"\nedition = \"2021\"\n")];
    let mend = limit("src/lib.rs", "pub fn f() -> u8 {\n    11\n}\n");
    let test = "#[test]\nfn it() { assert_eq!(m::f(), 22); }\n";
    let command = "ls \"${CARGO_TARGET_DIR:-target}\"/debug/deps/m-* && cargo test --test it";
    ends(None, mend, &manifest, ["tests/it.rs", test, command]);
}
