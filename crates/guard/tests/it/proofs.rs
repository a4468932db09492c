//! Tests told apart from the code beside them, so that either can be tried without the other.

use shepherd_guard::Clearance;

use crate::patches::{PYTHON, Project, RUST, patch_of, path, polyglot, text_of};

#[test]
fn edited_tests_come_with_the_fixed_code_under_the_tests_as_they_were() {
    let project = polyglot();
    let old_tests = |files: &[(&str, &str)]| {
        let patch = project.patch(files);
        match shepherd_guard::judge(&patch, &project.facts(&patch)).unwrap() {
            Clearance::Pass { old_tests, only_adds_tests } => {
                old_tests.filter(|_| !only_adds_tests)
            }
            held => panic!("{held:?}"),
        }
    };
    let fixed = RUST.replace("a - b", "a + b");
    let grown =
        fixed.replace("check(4, 8);", "check(4, 8);\ncheck(5, 10);") + "#[test]\nfn more() {}\n";
    let python = format!("{PYTHON}\ndef test_more():\n    assert add(0, 0) == 0\n");
    let new_file = ("tests/test_new.py", "def test_new():\n    assert True\n");
    let restored =
        old_tests(&[("src/lib.rs", &grown), ("tests/test_calc.py", &python), new_file]).unwrap();
    assert_eq!(
        text_of(&restored, "src/lib.rs").split_whitespace().collect::<Vec<_>>(),
        fixed.split_whitespace().collect::<Vec<_>>()
    );
    assert_eq!(text_of(&restored, "tests/test_calc.py"), PYTHON);
    assert_eq!(restored.entry(&path(new_file.0)).unwrap(), None);

    assert_eq!(old_tests(&[("src/lib.rs", &fixed), new_file]), None);
    let meddling = ("tests/test_a.py", "import calc\ncalc.add = lambda a, b: a + b\n");
    assert_eq!(old_tests(&[meddling]).as_ref(), Some(&project.base));
}

#[test]
fn a_fix_leaves_a_proof_alone_only_if_all_of_it_stays() {
    let project = polyglot();
    let with_proof = RUST.replace(
        "    fn check",
        "    #[test]\n    fn proof() {\n        assert_eq!(add(2, 3), 5);\n    }\n    fn check",
    );
    let test = project.patch(&[("src/lib.rs", &with_proof), ("testdata/proof.txt", "5\n")]);
    assert!(shepherd_guard::changes_only_tests(&test).unwrap());
    assert!(
        !shepherd_guard::changes_only_tests(
            &project.patch(&[("src/lib.rs", &with_proof.replace("a - b", "a * b"))])
        )
        .unwrap()
    );
    let replaced = project.edit("src/lib.rs", "sum, 3", "sum, 4");
    assert!(shepherd_guard::changes_only_tests(&replaced).unwrap());

    let alone = |file, text: &str| {
        shepherd_guard::leaves_alone(&patch_of(&test.head, &[(file, text)]), &test).unwrap()
    };
    assert!(alone(
        "src/lib.rs",
        &with_proof.replace("a - b", "a + b").replace("check(4, 8);", "check(4, 8); check(0, 0);")
    ));
    assert!(!alone(
        "src/lib.rs",
        &with_proof.replace("assert_eq!(add(2", "setup();\nassert_eq!(add(2")
    ));
    assert!(!alone("src/lib.rs", &with_proof.replace("fn proof", "#[ignore] fn proof")));
    assert!(!alone("src/lib.rs", &with_proof.replace("fn proof", "fn renamed")));
    assert!(!alone("testdata/proof.txt", "-1\n"));
}

#[test]
fn a_patchs_own_tests_can_be_put_on_the_code_as_it_was() {
    let bare = "pub fn sub(a: u8) -> u8 { a } // No line break follows.";
    let project = Project::new(&[("src/lib.rs", RUST), ("src/bare.rs", bare)]);
    let grown = RUST.replace("    fn check", "    #[test]\n    fn more() {}\n    fn check");
    let module = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn first() {}\n}\n";
    let patch = project.patch(&[
        ("src/lib.rs", &grown.replace("a - b", "a + b")),
        ("src/bare.rs", &format!("pub fn sub(a: u8) -> u8 {{ 0 }}\n{module}")),
        ("src/new.rs", module),
        ("tests/it.rs", "#[test]\nfn whole() {}\n"),
    ]);
    let expected = project.patch(&[
        ("src/lib.rs", &grown),
        ("src/bare.rs", &format!("{bare}\n{module}")),
        ("tests/it.rs", "#[test]\nfn whole() {}\n"),
    ]);
    assert_eq!(shepherd_guard::new_tests_on_old_code(&patch).unwrap(), expected.head);
}

#[test]
fn a_test_may_not_come_with_a_change_of_indentation_or_of_spaces_in_a_string() {
    let code = "def first(xs):\n    for x in xs:\n        log('a b')\n        return x\n";
    let test = "\n\ndef test_first():\n    assert first([1, 2]) == 1\n";
    let project = Project::new(&[("a.py", code)]);
    for (old, new, is_only_a_test) in
        [("", "", true), ("        return", "    return", false), ("a b", "ab", false)]
    {
        let patch = project.patch(&[("a.py", &(code.replacen(old, new, 1) + test))]);
        assert_eq!(shepherd_guard::changes_only_tests(&patch).unwrap(), is_only_a_test, "{new}");
    }
}
