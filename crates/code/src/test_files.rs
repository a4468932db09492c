//! Test files that their paths do not give away, told by their content or by a runner's results.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_repo::RepoPath;
use shepherd_text::pattern;

use crate::paths::{self, Lowered};
use crate::{identifiers, is_code};

/// How a line that declares a test or a group of tests starts. An import is no sign, since a
/// library for tests has those too.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx) ^[\ \t]* (?:
            @(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b
          | @test\ +["']
          | (?:\#\[|\[<?|<)(?:[\w.]+\.)?(?:Fact|Theory|Test|TestCase|TestCaseSource|TestMethod|DataTestMethod)\b[\](,>]
          | (?:TEST|TEST_F|TEST_P|TYPED_TEST|TEST_CASE|TEST_CASE_METHOD|SCENARIO|BOOST_AUTO_TEST_CASE|START_TEST|RUN_TEST|Test)\(\s*["\w]
          | (?:(?:final|public|internal)\ )*(?:class|object)\ .*(?:extends|<|:)\s*[\w.:\\]*(?:TestCase|Minitest::Test|Minitest::Spec|(?:Fun|String|Should|Describe|Behavior|Word|Free|Flat)Spec|FunSuite)\b
          | (?:RSpec\.)?describe[\ (].*\ do\s*$
          | (?:describe|it|test)\(\s*["'`].*(?:=>|function\b|\{\s*$)
          | @?(?:Given|When|Then)[\ (]\s*(?:[/"']|%r)
          | use\ (?:ExUnit\.Case|Test::More)\b
          | \(deftest\ | @testset\ | test_that\(
        )"#,
    )
});
/// A program is a test if at least one in this many of its lines asserts.
const LINES_PER_ASSERTION: usize = 5;

/// Whether the whole file is test code, by its path or by its `text`.
pub fn is_test_code(path: &RepoPath, text: &str) -> bool {
    paths::is_test_code(path) || (may_be_test_code(path) && declares_tests(path, text))
}

/// Whether content or results could show the file to be test code.
pub fn may_be_test_code(path: &RepoPath) -> bool {
    // Go goes by name alone.
    let has_own_rule = matches!(Lowered::of(path).extension(), "go" | "rs" | "zig");
    paths::is_source(path) && !paths::is_fixture(path) && !has_own_rule
}

fn declares_tests(path: &RepoPath, text: &str) -> bool {
    // Such tests stand beside the product's code, and are found there one by one.
    if ["import.meta.vitest", "node:test", "Deno.test"].iter().any(|it| text.contains(it)) {
        return false;
    }
    match Lowered::of(path).extension() {
        "py" | "pyi" => false,
        "c" | "cc" | "cpp" | "cxx" if is_asserting_program(text) => true,
        _ => DECLARATION.is_match(text),
    }
}

fn is_asserting_program(text: &str) -> bool {
    let lines = || text.lines().map(str::trim).filter(|it| is_code(it) && !it.starts_with('#'));
    lines().any(|line| line.starts_with("int main("))
        && lines().filter(|line| line.starts_with("assert(")).count() * LINES_PER_ASSERTION
            >= lines().filter(|line| line.contains(char::is_alphabetic)).count()
}

/// Whether the test that a runner reported as `name` is written in this file.
///
/// The name must lead to the file, by its path or its class, and end in something that the file
/// spells. So a linter's result for a whole file does not make a test of it.
pub fn holds_reported_test(path: &RepoPath, text: &str, name: &str) -> bool {
    let name = name.split(['(', '[']).next().unwrap_or(name).trim_end();
    let file_name = path.file_name();
    let (stem, extension) = file_name.rsplit_once('.').unwrap_or_default();
    let by_path = name.trim_start_matches("./").strip_prefix(&*path.to_str_lossy());
    if let Some(rest) = by_path.filter(|rest| rest.starts_with("::") || rest.starts_with(" > ")) {
        let title = rest.rsplit("::").next().and_then(|it| it.rsplit(" > ").next());
        // A doctest is named `calc.py::calc.add`.
        return title.is_some_and(|it| !it.starts_with(&format!("{stem}.")) && text.contains(it));
    }
    let mut words = identifiers(name.split(" with data set").next().unwrap_or(name));
    matches!(extension, "java" | "kt" | "scala" | "groovy" | "cs" | "fs" | "vb" | "php" | "swift")
        && words.any(|word| word == stem)
        && match words.collect::<Vec<_>>().as_slice() {
            [] => false,
            [.., method] => identifiers(text).any(|word| word == *method),
        }
}
