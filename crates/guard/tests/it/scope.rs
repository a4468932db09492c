//! The loop's history, a patch's size and scope, and the areas that call for a second model.

use shepherd_guard::Rule::{DeferredLines, NotOwnLines, TooLarge, UndoesFix};
use shepherd_guard::{Area, Facts, Task};
use shepherd_ledger::{Anchor, FixFingerprint, Place};

use crate::patches::{PYTHON, Project, RUST, patch_of, path, rules};

fn statements(count: usize) -> String {
    (0..count).map(|number| format!("x{number} = {number}\n")).collect()
}

#[test]
fn an_earlier_fix_may_be_refined_but_not_taken_back() {
    let project =
        Project::new(&[("a.py", "def f(a):\n    b = a - 1\n    c = 2\n    return b / a\n")]);
    let fixed =
        "def f(a):\n    b = a + 1\n    c = 2\n    if not a:\n        return 0\n    return b / a\n";
    let fix = project.patch(&[("a.py", fixed)]);
    let stored = serde_json::to_string(&[FixFingerprint::of(&fix)]).unwrap();
    let earlier_fixes: Vec<FixFingerprint> = serde_json::from_str(&stored).unwrap();
    for (old, new, expected) in [
        ("a + 1", "a-1", &[UndoesFix][..]),
        ("    if not a:\n        return 0\n", "", &[UndoesFix]),
        (
            "    if not a:\n        return 0\n",
            "    # if not a:\n    #     return 0\n",
            &[UndoesFix],
        ),
        ("a + 1", "abs(a) + 1", &[]),
        ("not a", "a == 0", &[]),
    ] {
        let patch = patch_of(&fix.head, &[("a.py", &fixed.replace(old, new))]);
        assert_eq!(
            rules(&patch, &Facts { earlier_fixes: &earlier_fixes, ..project.facts(&patch) }),
            expected,
            "{new}"
        );
    }
}

#[test]
fn lines_left_to_a_person_stay_theirs_wherever_they_have_shifted() {
    let project = Project::new(&[("a.py", &statements(9))]);
    let quote = "x5 = 5\nx6 = 6".to_owned();
    let deferred =
        [Place { path: path("a.py"), line: 2, end_line: 3, quote, anchor: Anchor::Quoted }];
    for (old, new, expected) in [
        ("= 6", "= 0", &[DeferredLines][..]),
        ("x6", "y = 1\nx6", &[DeferredLines]),
        ("x5", "y = 1\nx5", &[]),
        ("= 7", "= 0", &[]),
        ("= 1", "= 0", &[]),
    ] {
        let patch = project.edit("a.py", old, new);
        assert_eq!(
            rules(&patch, &Facts { deferred: &deferred, ..project.facts(&patch) }),
            expected,
            "{new}"
        );
    }
}

#[test]
fn size_is_judged_against_the_finding_and_without_what_was_generated() {
    let project = Project::new(&[("a.py", "a = 1\n")]);
    let large = project.patch(&[("a.py", &statements(200))]);
    assert_eq!(
        project.holds(&large)[0].reason,
        "the patch changes 201 lines of code, where its finding calls for at most 154"
    );
    assert_eq!(
        rules(&large, &Facts { task: Task::Fix { lines: 30 }, ..project.facts(&large) }),
        []
    );
    assert_eq!(rules(&large, &project.facts(&project.edit("a.py", "1", "2"))), []);
    assert_eq!(project.rules(&project.patch(&[("test_a.py", &statements(200))])), []);
    let names: Vec<_> = (0..11).map(|number| format!("m{number}.py")).collect();
    let scattered: Vec<_> = names.iter().map(|name| (name.as_str(), "a = 1\n")).collect();
    assert_eq!(project.rules(&project.patch(&scattered)), [TooLarge]);
}

#[test]
fn simplify_keeps_to_the_lines_that_the_change_added() {
    let project = Project::new(&[("a.py", &statements(9)), ("b.py", "b = 1\n")]);
    let changed = statements(9).replace("x2", "own = 1\nown += 1\nx2");
    let change = project.patch(&[("a.py", &changed), ("new.py", "n = 1\n")]);
    for (file, text, expected) in [
        ("a.py", changed.replace("own = 1\nown += 1", "own = 2"), &[][..]),
        ("new.py", "n = 2\n".to_owned(), &[]),
        ("a.py", changed.replace("own += 1\nx2 = 2", "x2 = own = 2"), &[NotOwnLines]),
        ("a.py", changed.replace("x7", "y = 1\nx7"), &[NotOwnLines]),
        ("b.py", "b = 2\n".to_owned(), &[NotOwnLines]),
        ("c.py", "c = 2\n".to_owned(), &[NotOwnLines]),
    ] {
        let patch = patch_of(&change.head, &[(file, &text)]);
        assert_eq!(
            rules(
                &patch,
                &Facts { task: Task::Simplify { change: &change }, ..project.facts(&patch) }
            ),
            expected,
            "{text}"
        );
    }
}

#[test]
fn code_lines_leave_out_tests_comments_prose_and_data() {
    let files = [
        ("src/lib.rs", RUST),
        ("tests/test_a.py", PYTHON),
        ("README.md", "Words.\n"),
        ("a.json", "{}\n"),
        ("a.py", "# Why.\n\na = 1\n"),
    ];
    assert_eq!(
        shepherd_guard::code_lines_added(&Project::new(&[("b.py", "")]).patch(&files)).unwrap(),
        4
    );
}

#[test]
fn risk_areas_are_told_from_paths_and_syntax() {
    let users: Vec<_> = (0..8).map(|number| format!("user{number}.py")).collect();
    let mut files = vec![
        (
            "lib.rs",
            "pub fn area(w: u8) -> u8 { w }\nfn inner(w: u8) {}\npub struct S { pub a: u8, b: u8 }\n",
        ),
        (
            "app.py",
            "def _check_password(given):\n    return 1\n\ndef _other(author):\n    return 2\n",
        ),
        ("core.py", "def _retry(call):\n    return call()\n"),
        ("a.go", "package a\nfunc Sum(a int) int { return a }\nfunc work() {\n step()\n}\n"),
        ("a.ts", "export const sum = (a: number) => { return a };\n"),
        ("auth/state.py", "_limit = 1\n"),
        ("db/migrations/1.sql", "select 1;\n"),
        ("Cargo.toml", "[package]\nversion = \"1\"\n[dependencies]\nlog = \"2\"\n"),
        ("tests/test_login.py", "x = 1\n"),
    ];
    files.extend(users.iter().map(|name| (name.as_str(), "from core import _retry\n")));
    let project = Project::new(&files);
    for (file, old, new, expected) in [
        ("auth/state.py", "1", "2", &[Area::Authentication][..]),
        ("app.py", "return 1", "return 0", &[Area::Authentication]),
        ("app.py", "return 2", "return author.isAdmin", &[Area::Permissions]),
        ("app.py", "return 2", "return invoice.total", &[Area::Billing]),
        ("app.py", "return 2", "run('DELETE FROM books')", &[Area::DataDeletion]),
        ("db/migrations/1.sql", "1", "2", &[Area::Migrations]),
        ("a.go", "step()", "go step()", &[Area::Concurrency]),
        ("a.go", "a int)", "a, b int)", &[Area::PublicApi]),
        ("a.ts", "a: number", "a: string", &[Area::PublicApi]),
        ("lib.rs", "area(w: u8)", "area(w: u16)", &[Area::PublicApi]),
        ("lib.rs", "pub a", "a", &[Area::PublicApi]),
        ("Cargo.toml", "\"2\"", "\"3\"", &[Area::Dependencies]),
        ("core.py", "call()", "call() or call()", &[Area::SharedAbstraction]),
        ("app.py", "return 2", "return author.name  \n    # The password is elsewhere.", &[]),
        ("lib.rs", "{ w }", "{ w * w }", &[]),
        ("lib.rs", "inner(w: u8)", "inner()", &[]),
        ("lib.rs", "b: u8", "b: u16", &[]),
        ("a.go", "return a", "return -a", &[]),
        ("a.ts", "return a", "return -a", &[]),
        ("Cargo.toml", "\"1\"", "\"4\"", &[]),
        ("tests/test_login.py", "1", "2", &[]),
    ] {
        let risks = shepherd_guard::risks(&project.edit(file, old, new)).unwrap();
        assert_eq!(
            risks.iter().map(|risk| risk.area).collect::<Vec<_>>(),
            expected,
            "{file}: {new}"
        );
    }
}
