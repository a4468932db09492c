//! Which lists in a test file are tables of cases, where one more row is one more test.
//!
//! A list that the tests consult is no such table, whatever its name: a longer one may be a longer
//! list of cases to leave out.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use shepherd_code::outline::Lexis;
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word, identifiers};

use crate::build_files::names_an_exclusion;
use crate::insertions::forms::{Statement, lists};
use crate::insertions::leaves_or_skips;

const EXPECTING_WORDS: [&str; 7] =
    ["expected", "expect", "exp", "want", "wanted", "golden", "output"];
const TABLE_WORDS: [&str; 6] = ["cases", "testcases", "tests", "table", "provider", "provide"];
/// A mark with one of these in its name gives a test its cases, or says where they are.
const SOURCE_WORDS: [&str; 4] = ["source", "provider", "parameters", "member"];
/// What follows one of these in a statement decides whether something runs.
const CONDITIONS: &str = "if unless elif elsif not - filter reject select Where Except difference";
/// The members that go through a whole list, count it or add to it.
const WALKS: &str = "each each_pair each_with_index each_key each_value forEach for_each iter \
    into_iter items entries values keys map stream length len size Length Count append push add Add";

#[derive(Default)]
pub(super) struct Tables<'a> {
    /// Looped over, or handed to the framework.
    walked: HashSet<&'a str>,
    /// The bytes at which each name is read in any other way.
    consulted: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Tables<'a> {
    /// Reads the `outline` of a file. Its loops count only if the whole file `is_test_code`.
    pub(super) fn of(outline: &Shape<'a>, lexis: Lexis, is_test_code: bool) -> Self {
        let mut tables = Self::default();
        tables.walked.extend(providers(outline).filter(|_| is_test_code));
        for statement in Statement::all(outline) {
            let is_loop = statement.is_loop() && !statement.asserts();
            if is_loop && is_test_code {
                let head = statement.head().iter().flat_map(tokens);
                tables.walked.extend(head.filter(|it| it.kind == "identifier").map(|it| it.text));
            }
            // A loop that checks nothing, and may end its test, looks something up.
            let checks = || {
                identifiers(statement.whole.text).any(|it| {
                    calls::asserts(it)
                        || has_word(it, &["error", "errorf", "fatal", "fatalf", "stderr"])
                })
            };
            let is_search = is_loop && !checks() && leaves_or_skips(statement.whole, lexis);
            let row: Vec<_> = tokens(statement.whole).collect();
            let condition = row.iter().position(|it| lists(CONDITIONS, it.text));
            for (at, name) in row.iter().enumerate().filter(|(_, it)| it.kind == "identifier") {
                let is_decisive = condition.is_some_and(|start| start < at);
                let is_consulted = match row[at + 1..] {
                    [dot, member, ..] if dot.text == "." => {
                        is_decisive || !lists(WALKS, member.text)
                    }
                    // `cases[i]`
                    [index, ..] if index.kind == "identifier" && index.text.len() == 1 => false,
                    _ => is_decisive,
                };
                if is_consulted || is_search {
                    tables.consulted.entry(name.text).or_default().push(name.start);
                }
            }
        }
        tables
    }

    pub(super) fn extend(&mut self, walked: impl IntoIterator<Item = &'a str>) {
        self.walked.extend(walked);
    }

    /// Whether `name`, which can be read in the bytes `scope`, is that of a table.
    pub(super) fn has(&self, name: &str, scope: &Range<usize>) -> bool {
        let places = identifiers(name).last().and_then(|it| self.consulted.get(it));
        (self.walked.contains(name) || has_word(name, &TABLE_WORDS))
            && !has_word(name, &EXPECTING_WORDS)
            && !names_an_exclusion(name)
            && !places.into_iter().flatten().any(|at| scope.contains(at))
    }
}

/// Those of a statement, outside its blocks.
fn tokens<'s, 'a>(shape: &'s Shape<'a>) -> impl Iterator<Item = &'s Shape<'a>> {
    shape.descend(|it| it.kind != "lines").filter(|it| it.parts.is_empty())
}

/// The helpers from which the marks in `outline` take cases.
pub(super) fn providers<'s, 'a>(
    outline: &'s Shape<'a>,
) -> impl Iterator<Item = &'a str> + use<'s, 'a> {
    Statement::all(outline).flat_map(|statement| {
        let marks = statement.marks.iter().filter(|it| gives_cases(it));
        marks.flat_map(move |it| identifiers(it.text).chain(statement.names().next_back()))
    })
}

pub(super) fn gives_cases(mark: &Shape) -> bool {
    mark.kind == "decorator"
        && has_word(mark.text.split('(').next().unwrap_or_default(), &SOURCE_WORDS)
}

/// The names that `code` loops over, outside its assertions.
pub(super) fn iterated_names<'s, 'a>(
    code: &'s Shape<'a>,
) -> impl Iterator<Item = &'a str> + use<'s, 'a> {
    let loops = code.descend(|it| !calls::is_assertion(it)).filter(|it| is_iteration(it));
    let heads = loops.flat_map(|it| it.descend(|it| it.field != "body" && !calls::is_function(it)));
    heads.filter(|it| it.kind == "identifier" && it.field != "body").map(|it| it.text)
}

pub(super) fn is_iteration(shape: &Shape) -> bool {
    const RUNNERS: [&str; 5] = ["parametrize", "forEach", "for_each", "fixture", "expand"];
    shape.kind.starts_with("for_")
        || shape.kind == "each"
        || calls::callee(shape).last().is_some_and(|name| RUNNERS.contains(name))
}
