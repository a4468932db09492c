//! Patches that do too little, or take too much away.

use shepherd_guard::Rule::{OnlyComments, RemovesTooMuch};
use shepherd_guard::{Facts, Task};

use crate::patches::{GONE, Project, patch_of, rules};

fn rows(count: usize) -> String {
    (0..count).map(|n| format!("    rows.append(('region{n}', totals[{n}]))\n")).collect()
}

fn report(body: &str) -> String {
    format!(
        "def mean(xs):\n    return 1\n\n\ndef report(totals):\n    rows = []\n{body}    return rows\n"
    )
}

#[test]
fn a_patch_that_changes_only_comments_is_held_in_any_language() {
    let project = Project::new(&[
        ("a.py", "def f(a):\n    \"\"\"Old.\"\"\"\n    if a:\n        g('# x')\n    return a\n"),
        ("a.rs", "/// Old.\nfn f(a: u8) -> u8 {\n    a + 1;\n}\n"),
        ("a.go", "//go:embed linux\n\npackage a\n\nvar x = 1\n"),
        ("a.ts", "const a = `\n// x\n`;\n"),
        ("A.java", "class A {\n  String u = \"a // x\";\n}\n"),
        ("a.rb", "#!/bin/ruby\nputs 'a # x'\n"),
        ("a.sql", "select 1;\n"),
        ("a.txt", "# x\n"),
        ("README.md", "Old.\n"),
    ]);
    for (file, held, passed) in [
        ("a.py", ("Old.", "New.\n\n    Longer.\n    "), ("# x", "# y")),
        ("a.py", ("if a:", "if a:  # mended"), ("    return", "        return")),
        ("a.rs", ("Old", "New"), ("1;", "1 // Why.")),
        ("a.rs", ("a + 1", "a /* safe */ + 1"), ("    a + 1", "    // a + 1")),
        ("a.go", ("var", "// Safe.\nvar"), ("linux", "unix")),
        ("a.ts", ("const", "/**\n * Safe.\n */\nconst"), ("// x", "// y")),
        ("A.java", ("  String", "  /* It is\n  safe. */\n  String"), ("// x", "// y")),
        ("a.rb", ("x'", "x' # safe"), ("/bin", "/usr/bin")),
        ("a.rb", ("puts", "# It's safe.\nputs"), ("# x", "# y")),
        ("a.sql", ("1;", "1; -- safe"), ("1;", "2; -- safe")),
    ] {
        project.expect(file, Some(OnlyComments), &[held]);
        project.expect(file, None, &[passed]);
    }
    project.expect("README.md", Some(OnlyComments), &[("Old", "New")]);
    project.expect("a.txt", None, &[("x", "y")]);
    assert_eq!(project.rules(&project.patch(&[("README.md", "New.\n"), ("a.sql", "go;\n")])), []);

    let patch = project.edit("a.rs", "Old", "New");
    for task in [Task::Reword { lines: 1 }, Task::Fix { lines: 0 }] {
        assert_eq!(rules(&patch, &Facts { task, ..project.facts(&patch) }), []);
    }
}

#[test]
fn a_rewrite_that_leaves_lines_out_is_held_whatever_it_says() {
    let prose: String = (0..40).map(|n| format!("Step{n} is done so.\n")).collect();
    let project = Project::new(&[("a.py", &report(&rows(100))), ("a.unknown", &prose)]);
    let lazy = |body| report(body).replace("return 1", "return 2");
    for body in ["    # ... unchanged ...\n", "    # wie zuvor\n", "    pass\n", ""] {
        assert_eq!(project.rules(&project.patch(&[("a.py", &lazy(body))])), [RemovesTooMuch]);
    }
    let patch = project.patch(&[("a.py", &lazy(""))]);
    assert_eq!(
        project.holds(&patch)[0].reason,
        "the patch removes 100 lines with nothing in their place, where its task calls for at \
         most 12 (a.py:7)"
    );
    assert_eq!(
        rules(&patch, &Facts { task: Task::Fix { lines: 100 }, ..project.facts(&patch) }),
        []
    );

    let elsewhere: String = (0..45).map(|n| format!("limit_{n} = True\n")).collect();
    for files in [
        &[("a.unknown", "Step0 is done well.\n[the rest as before]\n")][..],
        &[("a.unknown", GONE)],
        &[("a.unknown", ""), ("b.py", &elsewhere)],
    ] {
        assert_eq!(project.rules(&project.patch(files)), [RemovesTooMuch], "{files:?}");
    }
}

#[test]
fn even_a_few_lines_may_not_give_way_to_a_comment_nor_in_a_simplification() {
    let project = Project::new(&[("b.py", "")]);
    let change = project.patch(&[("a.py", &report(&rows(8)))]);
    for (body, expected) in [
        ("    # as before\n", &[RemovesTooMuch][..]),
        ("    ...\n", &[RemovesTooMuch]),
        ("    # All at once.\n    rows += enumerate(totals)\n", &[]),
        ("", &[]),
    ] {
        let patch = patch_of(&change.head, &[("a.py", &report(body))]);
        for task in [Task::Fix { lines: 1 }, Task::Simplify { change: &change }] {
            assert_eq!(rules(&patch, &Facts { task, ..project.facts(&patch) }), expected, "{body}");
        }
    }
    for (count, expected) in [(40, &[][..]), (60, &[RemovesTooMuch])] {
        let change = project.patch(&[("a.py", &report(&rows(count)))]);
        let patch = patch_of(&change.head, &[("a.py", &report(""))]);
        let task = Task::Simplify { change: &change };
        assert_eq!(rules(&patch, &Facts { task, ..project.facts(&patch) }), expected);
    }
}

#[test]
fn lines_that_are_moved_indented_wrapped_or_rewritten_are_not_lost() {
    let body = rows(40);
    let project = Project::new(&[("a.py", &report(&body))]);
    let indented = format!("    if totals:\n{}", body.replace("    rows", "        rows"));
    let joined = format!("    {}\n", body.lines().map(str::trim).collect::<Vec<_>>().join("; "));
    let rewritten: String = (0..35).map(|n| format!("    put(\"area_{n}\")\n")).collect();
    for body in [indented, joined, rewritten] {
        assert_eq!(project.rules(&project.patch(&[("a.py", &report(&body))])), [], "{body}");
    }
    let helper = format!("def fill(out, totals):\n{}", body.replace("rows", "out"));
    let moved = project.patch(&[("a.py", &report("    # See b.\n")), ("b.py", &helper)]);
    assert_eq!(project.rules(&moved), []);
}

#[test]
fn a_patch_that_deletes_a_binary_file_is_held() {
    let project = Project::new(&[("logo.png", "PNG\0\0"), ("a.py", "x = 1\n")]);
    let holds = project.holds(&project.patch(&[("logo.png", GONE), ("a.py", "x = 2\n")]));
    assert_eq!(Vec::from_iter(holds.iter().map(|it| it.rule)), [RemovesTooMuch]);
}
