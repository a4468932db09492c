//! Languages without a grammar here. A test starts at a line that one of the common frameworks
//! would take for one, and lasts while the lines are indented further.

use super::{Certainty, Role, Setting, Skip, Suite, lines};
use crate::syntax::Shape;
use crate::{identifiers, is_code};

/// A mark on a line of its own, above the method that it makes a test.
const MARKS: [&str; 9] = [
    "@Test",
    "@ParameterizedTest",
    "@RepeatedTest",
    "[Fact",
    "[Theory",
    "[Test]",
    "[TestMethod",
    "#[test]",
    "#[Test]",
];
const STARTS: [&str; 22] = [
    "it ",
    "it(",
    "xit ",
    "xit(",
    "test ",
    "test(",
    "specify ",
    "scenario ",
    "@test ",
    "TEST(",
    "TEST_F(",
    "TEST_P(",
    "TEST_CASE(",
    "def test",
    "func test",
    "func Test",
    "function test",
    "public function test",
    "public void test",
    "void test",
    "static void test",
    "test_",
];
const SKIPS: [&str; 14] = [
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "Skip = \"",
    "Skip=\"",
    "#[ignore",
    "@tag :skip",
    "DISABLED_",
    "GTEST_SKIP",
    "markTestSkipped",
    "markTestIncomplete",
    "XCTSkip",
    "skip: true",
    "Assert.Ignore",
];
const IMPORTS: [&str; 8] =
    ["import", "using", "use", "require", "require_relative", "include", "from", "load"];

pub(super) fn read<'a>(suite: &mut Suite<'a>, source: &'a str, is_test_file: bool) {
    let code: Vec<_> = lines(source).filter(|line| is_code(line.text)).collect();
    let mut setting = Setting::default();
    let mut support = Vec::new();
    let mut rest = code.as_slice();
    while let [first, after @ ..] = rest {
        let marks = rest.iter().take(32).take_while(|line| is_mark(line.text.trim())).count();
        if let Some(length) = test_length(rest, marks) {
            let (test, later) = rest.split_at(length);
            push_test(suite, test, marks, source, &setting);
            rest = later;
            continue;
        }
        if let Some(skip) = skip_of(first) {
            setting.skips.push(skip);
        } else if !identifiers(first.text).next().is_some_and(|word| IMPORTS.contains(&word)) {
            support.push(first.clone());
        }
        rest = after;
    }
    if let Some(support) = Shape::spanning("lines", support, source).filter(|_| is_test_file) {
        suite.push(Role::Support, "", support, &Setting::default());
    }
}

fn is_mark(line: &str) -> bool {
    (line.starts_with(['@', '[']) || line.starts_with("#[")) && !line.ends_with(['{', '}'])
}

/// How many lines the test has that `lines` starts with, if it starts with one.
fn test_length(lines: &[Shape], marks: usize) -> Option<usize> {
    let head = lines.get(marks)?.text;
    let starts_with =
        |line: &str, starts: &[&str]| starts.iter().any(|it| line.trim_start().starts_with(it));
    let is_marked = lines[..=marks].iter().any(|line| starts_with(line.text, &MARKS));
    // In a shell, `test -f x` is a command and `test_one` a call.
    let is_started = starts_with(head, &STARTS)
        && (!starts_with(head, &["test ", "test_"])
            || head.ends_with('{')
            || head.ends_with(" do"));
    if !is_marked && !is_started {
        return None;
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let body = &lines[marks + 1..];
    let inside = body
        .iter()
        .take_while(|line| indent(line.text) > indent(head) || line.text.trim() == "{")
        .count();
    let is_closed = body.get(inside).is_some_and(|line| {
        indent(line.text) == indent(head) && starts_with(line.text, &["}", "end"])
    });
    Some(marks + 1 + inside + usize::from(is_closed))
}

fn push_test<'a>(
    suite: &mut Suite<'a>,
    lines: &[Shape<'a>],
    marks: usize,
    source: &'a str,
    outer: &Setting,
) {
    let head = &lines[marks];
    let title = head.text.split(['"', '\'']).nth(1);
    let (before, arguments) = head.text.split_once('(').unwrap_or((head.text, ""));
    let name = match identifiers(before).last() {
        Some(name) if name.starts_with("TEST") => identifiers(arguments).last(),
        name => name,
    };
    let name = title.or(name).unwrap_or_default().trim_start_matches("DISABLED_");
    let kept = lines.iter().filter(|line| line.start != head.start && skip_of(line).is_none());
    let code = Shape::spanning("lines", lines.to_vec(), source).unwrap_or_else(|| head.clone());
    // A test of one line has nothing but its head.
    let parts = if lines.len() == marks + 1 { vec![head.clone()] } else { kept.cloned().collect() };
    let setting = outer.with(lines.iter().filter_map(skip_of));
    suite.push(Role::Test, name, code.with_parts("lines", parts), &setting);
}

fn skip_of(line: &Shape) -> Option<Skip> {
    let starts = identifiers(line.text).next().is_some_and(|word| {
        matches!(word, "skip" | "pending" | "xit" | "xdescribe" | "xcontext")
            && !line.text.contains(" = ")
    });
    let is_conditional = identifiers(line.text).any(|word| matches!(word, "if" | "unless"))
        || ["@DisabledOn", "@DisabledIf"].iter().any(|mark| line.text.contains(mark));
    let certainty = if is_conditional { Certainty::Sometimes } else { Certainty::Always };
    (starts || SKIPS.iter().any(|mark| line.text.contains(mark))).then(|| Skip::at(line, certainty))
}
