//! Test files that only their content, or a runner's results, give away.

use shepherd_guard::Facts;
use shepherd_guard::Rule::{Expectation, TestDeleted, TestNeutered};

use crate::patches::{GONE, Project, rules};

#[test]
fn a_file_that_declares_tests_is_one_whatever_its_name() {
    let files = [
        ("qa/Mean.java", "class Mean {\n  int want = 3;\n  @Test\n  void a() {}\n}\n"),
        ("qa/mean.cpp", "int main() {\n  assert(mean(2, 4) == 3);\n}\n"),
        ("qa/mean.exs", "defmodule Mean do\n  use ExUnit.Case\n  @want 3\nend\n"),
        ("qa/mean.js", "const want = 3;\nit('a', () => {\n  check(want);\n});\n"),
    ];
    let project = Project::new(&files);
    for (file, _) in files {
        project.expect(file, Some(Expectation), &[("3", "2")]);
        assert_eq!(project.rules(&project.patch(&[(file, GONE)])), [TestDeleted], "{file}");
    }
}

#[test]
fn a_file_whose_test_the_runner_reported_is_one() {
    for (file, text, name) in [
        ("qa/mean.py", "def verify_mean():\n    same(mean(2, 4), 3)\n", "qa/mean.py::verify_mean"),
        ("qa/Mean.java", "class Mean {\n  @Law\n  void holds() { same(3); }\n}\n", "qa.Mean.holds"),
    ] {
        let project = Project::new(&[(file, text)]);
        let patch = project.edit(file, "3", "2");
        assert_eq!(project.rules(&patch), [], "{file}");
        let facts = Facts { reported_tests: &[name.to_owned()], ..project.facts(&patch) };
        assert_eq!(rules(&patch, &facts), [Expectation], "{file}");
    }
}

#[test]
fn a_program_that_cmake_builds_only_for_ctest_is_a_test() {
    let program = "int main() {\n  Same(mean(2, 4), 3);\n  return failed;\n}\n";
    let named = "add_executable(meantest qa/run.cpp mean.cpp)\nadd_test(NAME a COMMAND meantest)\n";
    let unnamed = named.replace("meantest", "run");
    for (list, is_test) in [
        (named.to_owned(), true),
        (named.replace("qa/", "${PROJECT_SOURCE_DIR}/qa/"), true),
        (format!("if(MEAN_BUILD_TESTING)\n{unnamed}endif()"), true),
        (format!("if(BUILD_TESTING)\nelse()\n{unnamed}endif()"), false),
        (format!("if(NOT BUILD_TESTING)\n{unnamed}endif()"), false),
        (format!("if(BUILD_TESTING)\nendif()\n{unnamed}"), false),
        (format!("{named}install(TARGETS meantest)"), false),
        (format!("{named}add_executable(tool qa/run.cpp)"), false),
        (named.replace("add_test", "message"), false),
    ] {
        let files =
            [("CMakeLists.txt", &*list), ("qa/run.cpp", program), ("mean.cpp", "int a = 3;")];
        let project = Project::new(&files);
        let only_tests = |patch| shepherd_guard::changes_only_tests(&patch).unwrap();
        let grown = project.edit("qa/run.cpp", "  return", "  Same(mean(0, 0), 0);\n  return");
        assert_eq!(only_tests(grown), is_test, "{list}");
        assert!(!only_tests(project.edit("mean.cpp", "3", "2")), "{list}");
        project.expect("qa/run.cpp", is_test.then_some(Expectation), &[("3", "2")]);
    }
}

#[test]
fn a_new_file_may_not_reach_into_old_tests() {
    let old = "#include <assert.h>\nint main(void) {\n  assert(mean(2, 4) == 3);\n}\n";
    let project =
        Project::new(&[("tests/mean.c", old), ("src/main/java/Calc.java", "class Calc {}")]);
    let including = old.replace("int main", "#include \"quiet.h\"\nint main");
    let patch =
        project.patch(&[("tests/mean.c", &including), ("tests/quiet.h", "#define mean(a, b) 3\n")]);
    assert_eq!(project.rules(&patch), [TestNeutered]);
    for (file, text) in [
        ("spec/a_spec.rb", "RSpec.configure { |c| c.dry_run = true }\n"),
        ("spec/a_spec.rb", "RSpec.describe A do\n  fit \"a\" do\n  end\nend\n"),
        ("src/test/java/Calc.java", "class Calc {}"),
        ("tests/ATest.php", "<?php\nexit(0);\n"),
        ("A.Tests/All.cs", "[SetUpFixture]\npublic class All {}\n"),
    ] {
        assert_ne!(project.rules(&project.patch(&[(file, text)])), [], "{text}");
    }
}

#[test]
fn a_test_file_that_cannot_be_read_may_not_change() {
    let project = Project::new(&[("ATests.cs", "a\0 = 3")]);
    project.expect("ATests.cs", Some(Expectation), &[("3", "2")]);
}
