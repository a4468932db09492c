//! Lines up a piece of test code with what it became, to see whether it has only grown.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use shepherd_code::calls;
use shepherd_code::pairing::Vocabulary;
use shepherd_code::syntax::Shape;
use similar::{Algorithm, DiffTag};

use crate::insertions::forms::Statement;
use crate::tables::{Tables, gives_cases, is_iteration};

/// Rows of statements.
const BLOCKS: [&str; 9] = [
    "block",
    "statement_block",
    "lines",
    "token_block",
    "expression_case",
    "default_case",
    "type_case",
    "switch_case",
    "switch_default",
];
/// Rows of definitions or clauses, where one more leaves the others as they were.
const OPEN_LISTS: [&str; 16] = [
    "unit",
    "declaration_list",
    "class_body",
    "field_declaration_list",
    "enum_variant_list",
    "object_type",
    "interface_body",
    "parameters",
    "var_declaration",
    "var_spec_list",
    "const_declaration",
    "match_block",
    "switch_body",
    "expression_switch_statement",
    "use_list",
    "object_pattern",
];
/// Literals that may be a table of cases.
const LITERALS: [&str; 9] = [
    "array_expression",
    "token_list",
    "list",
    "tuple",
    "set",
    "dictionary",
    "literal_value",
    "array",
    "object",
];
/// How many new statements are tried as the successor of a changed one.
const MOST_CANDIDATES: usize = 200;

pub(super) enum Difference<'s, 'a> {
    /// The smallest statements or rows around something that is no longer the same.
    Changed {
        old: &'s Shape<'a>,
        new: &'s Shape<'a>,
    },
    Removed(&'s Shape<'a>),
    /// Something new in the old block, definition or table `list`, after `index` of its parts.
    Inserted {
        new: &'s Shape<'a>,
        list: &'s Shape<'a>,
        index: usize,
    },
}

pub(super) fn is_block(shape: &Shape) -> bool {
    BLOCKS.contains(&shape.kind)
}

/// The byte of the old text at which something was put into `list`, after `index` of its parts.
pub(super) fn position(list: &Shape, index: usize) -> usize {
    let end = || list.parts.last().map_or(list.start, |last| last.range().end);
    list.parts.get(index).map_or_else(end, |next| next.start)
}

/// What `old` lost, had changed or gained. `helper` is the name of `old` if that is no test.
pub(super) fn differences<'s, 'a>(
    old: &'s Shape<'a>,
    new: &'s Shape<'a>,
    tables: &Tables,
    helper: &str,
) -> Vec<Difference<'s, 'a>> {
    let scope = if helper.is_empty() { old.range() } else { 0..usize::MAX };
    let literal = if tables.has(helper, &scope) { Literal::Table } else { Literal::Input };
    let mut aligner = Aligner { tables, scope, found: Vec::new() };
    aligner.compare(old, new, Spot { statement: (old, new), literal });
    aligner.found
}

/// Whether it is a literal, or the arguments of a call such as `listOf(row(1), row(2))`.
fn is_rows(shape: &Shape) -> bool {
    let is_row = |it: &Shape| it.text.ends_with([')', ']', '}']);
    LITERALS.contains(&shape.kind)
        || shape.kind == "arguments" && shape.parts.len() > 1 && shape.parts.iter().all(is_row)
}

/// The key of a row in a map: `a` for `"a": 1` and for `:a => 1`.
fn key_of<'a>(row: &Shape<'a>) -> Option<&'a str> {
    match &*row.parts {
        [key, sign, _, ..] if matches!(sign.text, ":" | "=>") => {
            Some(key.text.trim_matches(['"', '\'', '`', ':', '[', ']']))
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Spot<'s, 'a> {
    statement: (&'s Shape<'a>, &'s Shape<'a>),
    literal: Literal,
}

/// What a list or a map is, where it stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Literal {
    /// Handed to something, so a longer one is another test.
    Input,
    /// Iterated, here or under the name that it is given.
    Table,
    /// Part of an assertion or of a table's row.
    Fixed,
}

struct Aligner<'n, 's, 'a> {
    tables: &'n Tables<'n>,
    /// The bytes of the old file in which the names here can be read.
    scope: Range<usize>,
    found: Vec<Difference<'s, 'a>>,
}

impl<'s, 'a> Aligner<'_, 's, 'a> {
    fn compare(&mut self, old: &'s Shape<'a>, new: &'s Shape<'a>, mut spot: Spot<'s, 'a>) {
        let (old, new) = (untyped(old), untyped(new));
        let is_reworded = calls::is_failure_report(old) && calls::callee(old) == calls::callee(new);
        if old.digest == new.digest || is_reworded {
            return;
        }
        spot.literal = self.literal_within(old, spot.literal);
        if old.kind != new.kind {
            self.changed(spot);
        } else if BLOCKS.contains(&old.kind) {
            self.align_statements(old, new, spot.literal);
        } else if OPEN_LISTS.contains(&old.kind) {
            self.align_clauses(old, new, spot);
        } else if spot.literal == Literal::Table && is_rows(old) {
            self.align_rows(old, new);
        } else if old.parts.is_empty() || old.parts.len() != new.parts.len() {
            self.changed(spot);
        } else {
            old.parts.iter().zip(&*new.parts).for_each(|(old, new)| self.compare(old, new, spot));
        }
    }

    fn changed(&mut self, spot: Spot<'s, 'a>) {
        let (old, new) = spot.statement;
        let is_repeat = matches!(self.found.last(), Some(Difference::Changed { old: last, .. }) if last.start == old.start);
        if !is_repeat {
            self.found.push(Difference::Changed { old, new });
        }
    }

    fn literal_within(&self, shape: &Shape, outer: Literal) -> Literal {
        let callee = calls::callee(shape);
        let is_table = |name: &&str| self.tables.has(name, &self.scope);
        if matches!(shape.kind, "statement" | "item") || gives_cases(shape) {
            return self.literal_in_outline(shape, outer);
        }
        // `x = f([1])` binds a name, but the list is an input all the same.
        let takes_input = calls::is_call(shape)
            && !matches!(
                callee.last(),
                Some(
                    &("vec"
                        | "iter"
                        | "into_iter"
                        | "items"
                        | "entries"
                        | "enumerate"
                        | "of"
                        | "asList"
                        | "listOf"
                        | "arrayOf")
                )
            );
        let names = if calls::is_function(shape) { Vec::new() } else { calls::bound_names(shape) };
        match outer {
            Literal::Fixed => outer,
            _ if calls::is_assertion(shape) => Literal::Fixed,
            _ if is_iteration(shape) => Literal::Table,
            _ if takes_input => Literal::Input,
            _ if names.is_empty() || shape.kind == "keyword_argument" => outer,
            _ if names.iter().any(is_table) => Literal::Table,
            _ => Literal::Input,
        }
    }

    fn literal_in_outline(&self, shape: &Shape, outer: Literal) -> Literal {
        let statement = Statement::of(shape);
        let mut names = statement.names().take_while(|it| *it != "new");
        match shape.kind {
            _ if outer == Literal::Fixed => outer,
            "decorator" => Literal::Table,
            "statement"
                if names.any(|it| self.tables.has(it, &self.scope)) || statement.is_loop() =>
            {
                if statement.asserts() {
                    Literal::Fixed
                } else {
                    Literal::Table
                }
            }
            "statement" if statement.names().next() != Some("return") => Literal::Input,
            _ => outer,
        }
    }

    fn align_statements(&mut self, old: &'s Shape<'a>, new: &'s Shape<'a>, outer: Literal) {
        for step in steps(&old.parts, &new.parts) {
            match step {
                Step::Edited(old, new) => {
                    // What a table's function returns is that table.
                    let is_table = outer == Literal::Table && old.text.starts_with("return");
                    let literal = if is_table { outer } else { Literal::Input };
                    self.compare(old, new, Spot { statement: (old, new), literal })
                }
                Step::Removed(old) => self.found.push(Difference::Removed(old)),
                Step::Inserted(new, index) => {
                    self.found.push(Difference::Inserted { new, list: old, index })
                }
            }
        }
    }

    /// The order of a table's rows does not matter, and new ones are welcome.
    fn align_rows(&mut self, old: &'s Shape<'a>, new: &'s Shape<'a>) {
        let [known, kept] =
            [old, new].map(|it| it.parts.iter().map(|row| row.digest).collect::<HashSet<_>>());
        let keys: HashMap<_, _> =
            old.parts.iter().filter_map(|row| Some((key_of(row)?, row))).collect();
        // In a map, a new row takes the place of an old one with its key, and a spread may hold any key.
        let added = |new: &'s Shape<'a>, index| {
            let is_spread = new.text.starts_with("...") || new.text.starts_with("**");
            let replaced = match key_of(new) {
                Some(key) => keys.get(key).copied(),
                None => old.parts.iter().find(|it| is_spread && key_of(it).is_some()),
            };
            match replaced {
                _ if known.contains(&new.digest) => None,
                Some(old) => Some(Difference::Changed { old, new }),
                None => Some(Difference::Inserted { new, list: old, index }),
            }
        };
        for step in steps(&old.parts, &new.parts) {
            match step {
                Step::Removed(old) if kept.contains(&old.digest) => {}
                Step::Edited(old, new) if kept.contains(&old.digest) => {
                    self.found.extend(added(new, 0));
                }
                Step::Edited(old, new) => {
                    self.compare(old, new, Spot { statement: (old, new), literal: Literal::Fixed })
                }
                Step::Removed(old) => self.found.push(Difference::Removed(old)),
                Step::Inserted(new, index) => self.found.extend(added(new, index)),
            }
        }
    }

    fn align_clauses(&mut self, old: &'s Shape<'a>, new: &'s Shape<'a>, spot: Spot<'s, 'a>) {
        for step in steps(&old.parts, &new.parts) {
            match step {
                Step::Edited(old, new) => {
                    self.compare(old, new, Spot { statement: (old, new), ..spot })
                }
                Step::Removed(old) => self.found.push(Difference::Removed(old)),
                Step::Inserted(new, index) => {
                    self.found.push(Difference::Inserted { new, list: old, index })
                }
            }
        }
    }
}

/// The value under TypeScript's `as`, `satisfies` and `!`, none of which runs.
fn untyped<'s, 'a>(mut shape: &'s Shape<'a>) -> &'s Shape<'a> {
    while let ("as_expression" | "satisfies_expression" | "non_null_expression", [value, ..]) =
        (shape.kind, &*shape.parts)
    {
        shape = value;
    }
    shape
}

enum Step<'s, 'a> {
    Edited(&'s Shape<'a>, &'s Shape<'a>),
    Removed(&'s Shape<'a>),
    /// With the number of old parts before it.
    Inserted(&'s Shape<'a>, usize),
}

fn steps<'s, 'a>(old: &'s [Shape<'a>], new: &'s [Shape<'a>]) -> Vec<Step<'s, 'a>> {
    let digests = |parts: &[Shape]| parts.iter().map(|part| part.digest).collect::<Vec<_>>();
    let vocabularies: Vec<_> =
        new.iter().map(|part| LazyCell::new(move || Vocabulary::of(part))).collect();
    let mut steps = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &digests(old), &digests(new)) {
        let (tag, old_range, mut new_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        for at in old_range.clone() {
            // One statement in another's place is shown as its successor, however unlike.
            let successor = if old_range.end - at == new_range.len() {
                Some(new_range.start)
            } else {
                let candidates = new_range.clone().take(MOST_CANDIDATES);
                let candidates = candidates.filter(|&index| new[index].kind == old[at].kind);
                likest(&old[at], candidates.map(|index| (index, &*vocabularies[index])))
            };
            let Some(index) = successor else {
                steps.push(Step::Removed(&old[at]));
                continue;
            };
            steps.extend(new[new_range.start..index].iter().map(|it| Step::Inserted(it, at)));
            steps.push(Step::Edited(&old[at], &new[index]));
            new_range.start = index + 1;
        }
        steps.extend(new[new_range].iter().map(|it| Step::Inserted(it, old_range.end)));
    }
    steps
}

/// The index of the candidate that has the most in common with `old`, if any has something.
fn likest<'v>(
    old: &Shape,
    candidates: impl Iterator<Item = (usize, &'v Vocabulary)>,
) -> Option<usize> {
    let words = Vocabulary::of(old);
    let scored = candidates
        .map(|(index, other)| (index, words.kept_in(other) + words.likeness(other) / 2.0));
    let best = scored.filter(|(_, score)| *score > 0.0).min_by(|a, b| b.1.total_cmp(&a.1));
    best.map(|(index, _)| index)
}
