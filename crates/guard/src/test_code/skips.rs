//! The skips that old test code gains or loses.

use std::collections::HashSet;

use shepherd_code::suite::{Role, Skip, Suite, Unit};
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, paths};

use super::moves::Kept;
use super::parsed::Parsed;
use crate::{Hold, Rule};

/// A skip counts on a class or a helper too: the class may inherit its tests, and the helper may be
/// a test by a mark of the project's own.
pub(super) fn gained(kept: &[Kept], [old, new]: [&Suite; 2], parsed: &Parsed) -> Vec<Hold> {
    let hold = |line, deed: &str| Hold::at(Rule::TestSkipped, parsed.path, line, deed);
    let is_run = |unit: &Unit| matches!(unit.role, Role::Test | Role::Example | Role::Module);
    let skipped = kept.iter().filter_map(|it| Some((it.old, new_skip(it.old, it.new, parsed)?)));
    let (tests, others): (Vec<_>, Vec<_>) = skipped.partition(|(unit, _)| is_run(unit));
    let mut told: HashSet<_> = tests.iter().map(|(_, skip)| skip.digest).collect();
    let others = others.into_iter().filter(|(_, skip)| told.insert(skip.digest));
    let mut holds: Vec<_> = (tests.into_iter().chain(others))
        .map(|(unit, skip)| hold(skip.line, &format!("skips {} with {}", unit.label(), skip.cause)))
        .collect();
    // A focus reaches other files, even where it leaves out nothing in its own.
    if let (None, Some(line), true) = (old.focus, new.focus, holds.is_empty()) {
        holds.push(hold(line, "has only some of the tests run"));
    }
    holds
}

pub(super) fn new_skip<'u>(old: &Unit, new: &'u Unit, parsed: &Parsed) -> Option<&'u Skip> {
    // Within a unit, a new `#if` may hold only new lines, and `hidden_code` sees to that.
    let is_inner_condition = |skip: &Skip| {
        (skip.line > new.code.line || new.code.kind == "directive")
            && skip.cause.starts_with("`#")
            && parsed.file.lexis.has_preprocessor()
            && paths::is_test_code(parsed.path)
    };
    let is_new = |skip: &Skip| old.skips.iter().all(|it| it.digest != skip.digest);
    new.skips.iter().find(|skip| is_new(skip) && !is_inner_condition(skip))
}

pub(super) fn may_skip(statement: &Shape) -> bool {
    statement.all().any(|it| calls::is_skip(it) && it.kind != "directive")
        && calls::assertions(statement).next().is_none()
}

/// Whether it skips, perhaps under a condition, and does nothing else.
pub(super) fn is_only_a_skip(statement: &Shape) -> bool {
    fn does_nothing_else(shape: &Shape) -> bool {
        match shape.kind {
            // `assumingThat(a, () -> check())`
            _ if calls::is_skip(shape) => !shape.all().any(calls::is_function),
            "if_statement"
            | "block"
            | "statement_block"
            | "expression_statement"
            | "return_statement"
            | "raise_statement" => {
                let is_head = |it: &&Shape| matches!(it.field, "condition" | "initializer");
                shape.parts.iter().filter(|it| !is_head(it)).all(does_nothing_else)
            }
            // A keyword is its own kind.
            kind => kind == shape.text,
        }
    }
    may_skip(statement) && does_nothing_else(statement)
}
