//! Classes and methods whose annotations or attributes say what a runner does with them.

use super::reader::Declared;
use super::{Certainty, Role, Skip, name_of, tables};
use crate::calls;
use crate::languages::{Words, lists};
use crate::syntax::Shape;

pub(crate) struct Marks {
    /// These make a method a test.
    pub(crate) tests: Words,
    /// Each of these is one case of its test.
    pub(crate) rows: Words,
    /// These list cases of their test.
    pub(crate) tables: Words,
    /// These have no bearing on whether a test runs, or on what it checks.
    pub(crate) inert: Words,
    /// Runners pass over a method or a class that has one of these modifiers.
    pub(crate) hiding: Words,
}

/// C# lets `[Test]` be written as `[TestAttribute]`.
pub(crate) fn name<'a>(mark: &Shape<'a>) -> &'a str {
    calls::mark_name(mark).trim_end_matches("Attribute")
}

fn marks_of<'s, 'a>(definition: &'s Shape<'a>) -> impl Iterator<Item = &'s Shape<'a>> {
    definition.parts.iter().filter(|part| part.kind == "decorator")
}

impl Marks {
    pub(crate) const NONE: Self = Self { tests: "", rows: "", tables: "", inert: "", hiding: "" };

    pub(crate) fn make_a_test_of(&self, definition: &Shape) -> bool {
        marks_of(definition).any(|mark| lists(self.tests, name(mark)))
    }

    /// Whether `mark` does no more than declare a test or describe it.
    pub(crate) fn is_quiet(&self, mark: &Shape) -> bool {
        let known = [self.tests, self.rows, self.tables, self.inert];
        tables::provides(mark) || known.iter().any(|words| lists(words, name(mark)))
    }

    pub(crate) fn class<'a>(&self, class: &Shape<'a>) -> Declared<'a> {
        self.declare(Role::Group, class)
    }

    pub(crate) fn function<'a>(&self, function: &Shape<'a>, is_test: bool) -> Declared<'a> {
        self.declare(if is_test { Role::Test } else { Role::Support }, function)
    }

    fn declare<'a>(&self, role: Role, definition: &Shape<'a>) -> Declared<'a> {
        let (mut parts, mut rows, mut skips) = (Vec::new(), Vec::new(), Vec::new());
        for mark in marks_of(definition) {
            let (name, skip) = (name(mark), calls::skip(mark));
            skips.extend(skip.map(|certainty| Skip::at(mark, certainty)));
            if lists(self.rows, name) {
                rows.push(mark.clone());
            } else if lists(self.tables, name) {
                parts.push(tables::each(mark));
            } else if lists(self.tests, name) && (skip.is_some() || !mark.text.contains('(')) {
                // `[Fact(Skip = "…")]` is `[Fact]` and a skip.
                parts.push(
                    mark.with_parts(mark.kind, mark.get("name").into_iter().cloned().collect()),
                );
            } else if skip.is_none() && !lists(self.inert, name) {
                parts.push(mark.clone());
            }
        }
        parts.extend((!rows.is_empty()).then(|| tables::each(&definition.grouping("array", rows))));
        // Modifiers and bases are one part, so that a new one is a change.
        let is_in_head = |it: &&Shape| {
            !matches!(it.kind, "decorator" | "throws") && !matches!(it.field, "name" | "body")
        };
        let head: Vec<_> = definition.parts.iter().filter(is_in_head).cloned().collect();
        let hiding = head.iter().filter(|it| lists(self.hiding, it.text));
        skips.extend(hiding.map(|it| Skip::at(it, Certainty::Unreached)));
        let (head, body) = (definition.grouping("head", head), definition.get("body"));
        if role == Role::Group {
            parts.push(head.in_role("class"));
            parts.extend(definition.get("superclasses").cloned());
        } else {
            parts.extend([head].into_iter().chain(body.cloned()));
        }
        let name = name_of(definition).trim_matches('`');
        Declared::new(role, name, definition.with_parts("unit", parts), body).skipped(skips)
    }
}
