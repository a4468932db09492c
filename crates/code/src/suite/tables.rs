//! The cases that a runner hands to a test one at a time. They are put in a shape of the kind
//! `each`, in which a new row is one more test and no change to an old one.

use std::collections::HashSet;

use super::name_of;
use crate::languages::{Words, lists};
use crate::syntax::Shape;
use crate::{calls, identifiers};

/// Marks that name the helper which holds a test's cases, or that stand on that helper.
const PROVIDING_MARKS: Words = "MethodSource FieldSource DataProvider dataProvider Parameters \
    MemberData TestCaseSource DynamicData";
const LIST_MAKERS: Words = "of asList listOf arrayOf";

pub(crate) fn each<'a>(table: &Shape<'a>) -> Shape<'a> {
    table.with_parts("each", vec![as_literal(table)])
}

/// `Stream.of(a, b)` is as much a list as `[a, b]`.
fn as_literal<'a>(value: &Shape<'a>) -> Shape<'a> {
    let makes_a_list = calls::callee(value).last().is_some_and(|it| lists(LIST_MAKERS, it));
    let (true, [maker, arguments]) = (makes_a_list, &*value.parts) else { return value.clone() };
    let rows = match &*arguments.parts {
        [only] if only.kind == "array_creation_expression" => only.clone(),
        rows => arguments.with_parts("array", rows.to_vec()),
    };
    value.with_parts("table", vec![maker.clone(), rows])
}

pub(super) fn provides(mark: &Shape) -> bool {
    mark.kind == "decorator" && lists(PROVIDING_MARKS, calls::mark_name(mark))
}

/// The names of the helpers that hold cases.
pub(super) fn providers<'a>(root: &Shape<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for definition in root.all() {
        for mark in definition.parts.iter().filter(|it| provides(it)) {
            names.extend(identifiers(mark.text).chain([name_of(definition)]));
        }
    }
    names.remove("");
    names
}

/// A provider's code, with what it returns as a table.
pub(super) fn provided<'a>(code: &Shape<'a>) -> Shape<'a> {
    let parts = match (code.kind, &*code.parts) {
        ("return_statement" | "arrow_expression_clause" | "function_body", [word, value]) => {
            vec![word.clone(), each(value)]
        }
        (_, []) | ("lambda", _) => return code.clone(),
        (_, parts) => parts.iter().map(provided).collect(),
    };
    code.with_parts(code.kind, parts)
}
