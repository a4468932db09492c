//! What the built-in scans report, and what they leave in peace.

use std::sync::Arc;

use shepherd_code::sources::Sources;
use shepherd_guard::scans;
use shepherd_ledger::Claim;
use shepherd_repo::Change;
use shepherd_secrets::Masker;

use crate::patches::{GO, GONE, PYTHON, Project, RUST, TYPESCRIPT, path, polyglot, token};

const OWN_KEY: &str = "the-key-of-a-local-server";

fn findings(change: Change) -> Vec<Claim> {
    scans::scan(&Sources::new(Arc::new(change), Arc::new(Masker::new([OWN_KEY]))), &|_| false)
        .unwrap()
}

/// Each finding as `path:line severity title`.
fn found(change: Change) -> Vec<String> {
    let line = |finding: &Claim| {
        let place = finding.place.as_ref().unwrap();
        format!("{}:{} {} {}", place.path, place.line, finding.severity, finding.title)
    };
    findings(change).iter().map(line).collect()
}

fn empty() -> Project {
    Project::new(&[("README.md", "")])
}

#[track_caller]
fn assert_nothing_in(change: Change) {
    assert_eq!(found(change), [""; 0]);
}

#[test]
fn credentials_are_found_and_their_values_appear_nowhere() {
    let code = format!("import os\nkey = '{}'  # noqa {}\nother = '{OWN_KEY}'\n", token(), token());
    let project = empty();
    let change =
        project.patch(&[("app.py", &code), (".env", "# Local.\nDB_PASSWORD=hunter2\nPORT=8123\n")]);
    assert_eq!(
        found(change.clone())[..3],
        [
            ".env:2 high A secret file is part of the change",
            "app.py:2 critical Credential added: GitHub token",
            "app.py:3 critical Credential added: a key that this run uses",
        ]
    );
    let everything = format!("{:?}", findings(change));
    for value in [&token()[..12], OWN_KEY, "hunter2", "8123"] {
        assert!(!everything.contains(value), "{value} in {everything}");
    }
}

#[test]
fn placeholders_templates_and_moved_credentials_are_no_findings() {
    assert_nothing_in(empty().patch(&[
        ("README.md", "export API_KEY=your-key-here\nAKIAIOSFODNN7EXAMPLE\n"),
        (".env.example", "DB_PASSWORD=changeme\n"),
        (".envrc", "use flake\n"),
        ("ca.pem", "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"),
        ("tests/test_login.py", &format!("password = \"{}\"\n", &token()[4..28])),
    ]));
    let line = format!("key = '{}'\n", token());
    let project = Project::new(&[("a.py", &line), (".env.development", "PORT=1\n")]);
    assert_nothing_in(
        project
            .patch(&[("a.py", &format!("def f():\n    {line}")), (".env.development", "PORT=2\n")]),
    );
}

#[test]
fn a_conflict_is_one_finding_and_a_quoted_one_is_none() {
    let conflict = ["<<<<<<< HEAD", "a = 1", "=======", "a = 2", ">>>>>>> topic", ""].join("\n");
    let title = "high Merge conflict marker left in the file";
    assert_eq!(
        found(empty().patch(&[
            ("a.py", &format!("b = 0\n{conflict}")),
            ("b.md", &conflict),
            ("c.yml", "a: 1\r\n>>>>>>> topic\r\n"),
            ("d.ts", &format!("function f() {{\n{conflict}}}\n")),
        ])),
        ["a.py:2", "b.md:1", "c.yml:2", "d.ts:2"].map(|place| format!("{place} {title}"))
    );
    assert_nothing_in(empty().patch(&[
        ("a.py", &format!("text = \"\"\"\n{conflict}\"\"\"\n")),
        ("a.rs", &format!("const A: &str = r#\"\n{conflict}\"#;\n/*\n{conflict}*/\n")),
        ("a.go", &format!("package a\nvar a = `\n{conflict}`\n")),
        ("a.md", &format!("Title\n=======\n```\n{conflict}```\n")),
        ("testdata/merge.txt", &conflict),
    ]));
}

#[test]
fn suppressions_are_found_in_each_language_and_blanket_ones_weigh_more() {
    let project = empty();
    let change = project.patch(&[
        ("a.go", "package a\nvar a = 1 //nolint:gosec\n"),
        ("a.java", "@SuppressWarnings(\"all\")\nclass A {}\n"),
        ("a.py", "a = 1  # type: ignore\nb = 2  # Why. # noqa: E501\n"),
        ("a.rs", "#![allow(unused)]\n#[expect(clippy::panic)]\nfn a() {}\n"),
        ("a.ts", "// @ts-ignore\nlet a = 1; /* eslint-disable-line no-var */\n"),
    ]);
    let found: Vec<_> =
        found(change).iter().map(|it| it.replace(" Lint or type suppression added:", "")).collect();
    assert_eq!(
        found,
        [
            "a.go:2 low `//nolint:gosec`",
            "a.java:1 medium `@SuppressWarnings(\"all\")`",
            "a.py:1 medium `# type: ignore`",
            "a.py:2 low `# noqa: E501`",
            "a.rs:1 medium `#![allow(unused)]`",
            "a.rs:2 low `#[expect(clippy::panic)]`",
            "a.ts:1 medium `// @ts-ignore`",
            "a.ts:2 low `/* eslint-disable-line no-var */`",
        ]
    );
}

#[test]
fn a_suppression_that_is_quoted_or_moved_is_no_finding() {
    assert_nothing_in(empty().patch(&[
        ("a.py", "a = 'x  # noqa'\n# We never write `# noqa` here.\n# no second try\n"),
        ("a.rs", "// Avoid #[allow(unused)].\nconst A: &str = \"#[allow(unused)]\";\n"),
        ("a.ts", "const a = `\n// @ts-ignore\n`;\n"),
        ("guide.md", "Write `// eslint-disable-line`.\n// @ts-ignore\n"),
    ]));
    let item = "#[allow(dead_code)]\nfn spare() {}\n";
    let project =
        Project::new(&[("a.rs", &format!("fn a() {{}}\n{item}")), ("b.rs", "fn b() {}\n")]);
    assert_nothing_in(
        project.patch(&[("a.rs", "fn a() {}\n"), ("b.rs", &format!("fn b() {{}}\n{item}"))]),
    );
}

#[test]
fn deleted_and_skipped_tests_are_found_where_they_stood() {
    let project = polyglot();
    let rejects = &PYTHON[PYTHON.find("    def test_rejects").unwrap()..];
    for (file, old, new, expected) in [
        ("tests/test_calc.py", rejects, "", "17 medium Test `test_rejects` deleted"),
        (
            "tests/test_calc.py",
            "class Test",
            "@pytest.mark.skip\nclass Test",
            "12 medium 2 tests skipped",
        ),
        (
            "tests/test_calc.py",
            "assert add(a, a) == twice",
            "pass",
            "8 medium Test `test_table` left with no assertion",
        ),
        ("src/lib.rs", "#[test]", "#[test]\n#[ignore]", "17 medium Test `adds` skipped"),
        ("src/lib.rs", "#[test]", "#[test]\n#[cfg(unix)]", "17 low Test `adds` skipped"),
        ("calc_test.go", "got :=", "t.Skip(\"flaky\")\ngot :=", "6 medium Test `TestAdd` skipped"),
        ("calc.test.ts", "it('adds'", "it.only('adds'", "4 medium Test `doubles %d` skipped"),
        ("CalcTest.java", "@Test", "@Disabled\n    @Test", "4 medium Test `adds` skipped"),
    ] {
        assert_eq!(found(project.edit(file, old, new)), [format!("{file}:{expected}")]);
    }
    assert_eq!(
        found(project.patch(&[("calc_test.go", GONE)])),
        ["calc_test.go:1 medium 3 tests deleted"]
    );
    assert_eq!(
        found(project.patch(&[("tests/test_calc.py", GONE), ("tests/calc.py", PYTHON)])),
        ["tests/calc.py:1 medium 3 tests skipped"]
    );
    assert_eq!(
        found(project.patch(&[("tests/test_calc.py", GONE), ("calc.py", "\n")])),
        ["tests/test_calc.py:1 low 3 tests deleted"]
    );
}

#[test]
fn a_test_module_that_is_no_longer_declared_is_a_loss() {
    let project = Project::new(&[
        ("src/lib.rs", "#[cfg(test)]\nmod tests;\n"),
        ("src/tests.rs", "#[test]\nfn a() {}\n"),
    ]);
    assert_eq!(
        found(project.patch(&[("src/lib.rs", "\n")])),
        ["src/lib.rs:1 medium Test `tests` deleted"]
    );
}

#[test]
fn tests_that_move_are_renamed_or_are_new_are_no_findings() {
    let project = polyglot();
    let (product, tests) = RUST.split_at(RUST.find("#[cfg(test)]").unwrap());
    assert_nothing_in(project.patch(&[
        ("src/lib.rs", product),
        ("tests/calc.rs", tests),
        (
            "tests/test_calc.py",
            &PYTHON.replace("test_rejects", "test_refuses").replace("\"a\"", "\"b\""),
        ),
        ("calc_test.go", GONE),
        ("internal/sum_test.go", &GO.replace("TestAdd", "TestSum")),
        ("calc.test.ts", &TYPESCRIPT.replace("'adds'", "'sums'").replace("'add'", "'sum'")),
        ("tests/real.rs", "#[test]\n#[ignore = \"needs a server\"]\nfn real() {}\n"),
    ]));
}

#[test]
fn fewer_assertions_are_for_a_person_to_approve_but_no_finding() {
    let project = polyglot();
    let weakened = |change: &Change| {
        shepherd_code::weakened_tests(change)
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    let change = project.edit("src/lib.rs", "assert_eq!(sum, 3);", "");
    assert_eq!(weakened(&change), ["test `adds` in src/lib.rs is left with 1 of its 2 assertions"]);
    assert_nothing_in(change);
    let (head, checks) = TYPESCRIPT.split_at(TYPESCRIPT.find("    expect(sum)").unwrap());
    let (checks, tail) = checks.split_at(checks.find("  });").unwrap());
    let extracted =
        format!("{head}isThree(sum);\n{tail}function isThree(sum: number) {{\n{checks}}}\n");
    assert_eq!(weakened(&project.patch(&[("calc.test.ts", &extracted)])), [""; 0]);
}

#[test]
fn paths_are_told_apart_by_whole_names() {
    for test in [
        "a_test.go",
        "tests/it/main.rs",
        "pkg/test_a.py",
        "web/a.spec.tsx",
        "src/ATest.java",
        "x/testdata/a.go",
        "a.snap",
    ] {
        assert!(shepherd_code::is_test(&path(test)), "{test}");
    }
    for other in [
        "src/latest.rs",
        "contest.py",
        "src/Contest.java",
        "src/commands/test.rs",
        "spec/api.yaml",
        "src/fixtures/plan.ts",
    ] {
        assert!(!shepherd_code::is_test(&path(other)), "{other}");
    }
    let docs = ["README", "docs/a.md", "AGENTS.md", "requirements.txt", "docs/conf.py"];
    assert_eq!(
        docs.map(|name| shepherd_code::is_docs(&path(name))),
        [true, true, false, false, false]
    );
}
