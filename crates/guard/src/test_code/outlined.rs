//! Test files that no grammar reads whole, compared as outlines.

use shepherd_code::identifiers;
use shepherd_code::outline::Lexis;
use shepherd_code::syntax::Shape;
use shepherd_repo::RepoPath;

use crate::alignment::{self, Difference};
use crate::insertions::forms::{Form, Statement, is_test_mark};
use crate::insertions::{self, Harm, Place, Site, TestFile};
use crate::tables::Tables;
use crate::{Hold, Rule};

use super::{MOST_INSERTIONS, too_many_insertions};

pub(super) fn holds<'s>(
    [old, new]: [&Shape<'s>; 2],
    file: TestFile<'s>,
    tables: &Tables,
    path: &RepoPath,
) -> Vec<Hold> {
    let is_test =
        |it: &Shape| matches!(Statement::of(it).form(file.lexis), Form::Test(_) | Form::Group);
    let differences = alignment::differences(old, new, tables, "");
    let is_insertion =
        |it: &&Difference| matches!(it, Difference::Inserted { new, .. } if !is_test(new));
    if !old.parts.is_empty() && differences.iter().filter(is_insertion).count() > MOST_INSERTIONS {
        return vec![too_many_insertions(path)];
    }
    let inserted = |added: &Shape, list: &Shape<'s>, index| {
        let harm = harm_of_insertion(added, list, index, [old, new], file)?;
        Some(Hold::at(harm.rule(), path, added.line, &harm.to_string()).showing("", added.text))
    };
    let hold = |difference: &Difference<'_, 's>| match *difference {
        Difference::Inserted { new, list, index } => inserted(new, list, index),
        Difference::Removed(old) if only_names(old, file.lexis) => None,
        Difference::Removed(old) => {
            let statement = Statement::of(old);
            let (rule, deed) = match statement.form(file.lexis) {
                Form::Test(_) | Form::Group => (Rule::TestDeleted, "deletes a test"),
                _ if old.kind == "decorator" && is_test_mark(old) => {
                    (Rule::TestDeleted, "deletes a test")
                }
                Form::Assertion => (Rule::TestNeutered, "takes an assertion out of a test"),
                _ => (Rule::Expectation, "takes out test code"),
            };
            Some(Hold::at(rule, path, old.line, deed).showing(old.text, ""))
        }
        Difference::Changed { old, new } => {
            let lists_all_of = |a: &Shape, b: &Shape| {
                let mut words = identifiers(a.text);
                identifiers(b.text).all(|word| words.any(|it| it == word))
            };
            if [old, new].iter().all(|it| only_names(it, file.lexis))
                && (lists_all_of(old, new) || lists_all_of(new, old))
            {
                return None;
            }
            let (rule, deed) = match [old, new].map(|it| Statement::of(it).form(file.lexis)) {
                [Form::Test(_), Form::Function(_)] => {
                    (Rule::TestDeleted, "makes a test no longer one")
                }
                [Form::Assertion, _] => (Rule::Expectation, "changes what a test expects"),
                _ => (Rule::Expectation, "changes test code"),
            };
            Some(Hold::at(rule, path, new.line, deed).showing(old.text, new.text))
        }
    };
    differences.iter().filter_map(hold).collect()
}

/// Whether it is an import that runs nothing. In Perl and Elixir, `use` sets up the tests.
fn only_names(statement: &Shape, lexis: Lexis) -> bool {
    statement.kind == "statement"
        && Statement::of(statement).form(lexis) == Form::Import
        && !(statement.text.starts_with("use") && lexis.runs_imports())
}

fn harm_of_insertion<'s>(
    added: &Shape,
    list: &Shape<'s>,
    index: usize,
    [old, new]: [&Shape<'s>; 2],
    file: TestFile<'s>,
) -> Option<Harm> {
    let site = match function_around(old, list, file.lexis) {
        Some(function) => {
            let is_test = matches!(function.form(file.lexis), Form::Test(_));
            let became = function_around(new, added, file.lexis).map_or(added, |it| it.whole);
            Site::within(file, function.whole, alignment::position(list, index), became, is_test)
        }
        None => {
            let has_tests =
                Statement::all(list).any(|it| matches!(it.form(file.lexis), Form::Test(_)));
            let is_class = around(old, list)
                .last()
                .is_some_and(|it| matches!(it.form(file.lexis), Form::Type(_) | Form::Group));
            let place = if has_tests && is_class { Place::InTestClass } else { Place::Beside };
            Site::beside(file, place, insertions::free_names(list).collect())
        }
    };
    let part = match added.kind {
        "decorator" => added.with_parts("unit", vec![added.clone()]),
        _ => added.clone(),
    };
    let code = added.with_parts("lines", vec![part]);
    if alignment::is_block(list) { site.harm(&code) } else { site.harm_of_clause(&code, list.kind) }
}

/// The statements that hold `inner`, outermost first.
fn around<'s, 'a>(root: &'s Shape<'a>, inner: &Shape) -> Vec<Statement<'s, 'a>> {
    let range = inner.range();
    let holds = |it: &Shape| it.start <= range.start && range.end <= it.range().end;
    let blocks = root.descend(holds).filter(|it| it.kind == "lines" && holds(it));
    let statements =
        blocks.flat_map(|it| it.parts.iter()).filter(|it| holds(it) && it.range() != range);
    statements.map(Statement::of).collect()
}

/// The outermost test, helper or hook that holds `inner`.
fn function_around<'s, 'a>(
    root: &'s Shape<'a>,
    inner: &Shape,
    lexis: Lexis,
) -> Option<Statement<'s, 'a>> {
    around(root, inner).into_iter().find(|statement| match statement.form(lexis) {
        Form::Test(_) | Form::Function(_) => true,
        Form::Group | Form::Type(_) => false,
        _ => {
            let mut members = statement.blocks().flat_map(Statement::all).map(|it| it.form(lexis));
            !members.any(|it| matches!(it, Form::Test(_))) && !statement.is_section()
        }
    })
}
