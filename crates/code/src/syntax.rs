//! Parses source files, to find the function around a line and to tell whether an edit still parses.

pub mod kinds;
pub(crate) mod macros;
mod shape;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range, RangeInclusive};
use std::time::{Duration, Instant};

pub use tree_sitter;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use self::kinds::Grammar;
pub use self::shape::Shape;
pub use crate::languages::Language;

/// Larger files are generated, and their trees would take tens of times this in memory.
const LARGEST_SOURCE: usize = 2 << 20;
/// Error recovery can take quadratic time on hostile input; honest files of the largest size need far less.
const PARSE_TIME: Duration = Duration::from_secs(3);

impl Language {
    /// Parses `source`, errors and all. `None` if it is too large or takes too long.
    pub fn parse<'a>(&'static self, source: &'a str) -> Option<Parsed<'a>> {
        if source.len() > LARGEST_SOURCE {
            return None;
        }
        let (grammar, masked) = (Grammar::of(self)?, (self.syntax.mask)(source));
        let mut parser = Parser::new();
        parser.set_language(grammar.inner).ok()?;
        let started = Instant::now();
        let mut in_time = |_: &ParseState| {
            if started.elapsed() < PARSE_TIME {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut read = |offset: usize, _| masked.get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut in_time)),
        )?;
        Some(Parsed { language: self, source, tree, grammar, masked })
    }

    /// Whether `after` has no more syntax errors than `before`. `None` if either could not be parsed.
    ///
    /// Comparing forgives syntax that is newer than the grammar.
    pub fn parses_as_well(&'static self, before: &str, after: &str) -> Option<bool> {
        let errors = self.parse(after)?.error_count();
        Some(errors == 0 || errors <= self.parse(before)?.error_count())
    }
}

/// A source file and its syntax tree.
pub struct Parsed<'a> {
    pub language: &'static Language,
    pub source: &'a str,
    pub tree: Tree,
    grammar: &'static Grammar,
    /// What the grammar read in place of `source`.
    masked: Cow<'a, [u8]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its own name or the one it is assigned to. A callback has none.
    pub name: Option<String>,
    /// From 1, with the attributes, decorators and comments directly above.
    pub lines: RangeInclusive<u32>,
}

impl<'a> Parsed<'a> {
    /// The source text of `node`.
    pub fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// Calls `enter` on each node in source order, and on its children if that returns true. Depth costs no stack.
    pub fn visit<'t>(&'t self, mut enter: impl FnMut(Node<'t>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            if enter(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    /// Whether the grammar failed on some of it. Nothing may then pass on the strength of the tree.
    pub fn is_broken(&self) -> bool {
        self.tree.root_node().has_error()
    }

    /// The [shared kind](kinds) of `node`, or else the grammar's own.
    pub fn kind(&self, node: Node) -> &'static str {
        match self.grammar.kind(node).name {
            "comment" if self.is_masked(node) && self.text(node).starts_with('#') => "directive",
            "comment" if self.is_masked(node) => "macro",
            "function_definition" | "for_statement"
                if macros::heads_a_block(self.source, &self.masked, node.start_byte()) =>
            {
                "macro_block"
            }
            kind => kind,
        }
    }

    fn is_masked(&self, node: Node) -> bool {
        self.masked.get(node.byte_range()) != self.source.as_bytes().get(node.byte_range())
    }

    /// The bytes of each comment and docstring, in order.
    pub fn comments(&self) -> Vec<Range<usize>> {
        let mut comments = Vec::new();
        self.visit(|node| {
            let is_comment =
                self.kind(node) == "comment" || (self.language.comments.is_docstring)(node);
            comments.extend(is_comment.then(|| node.byte_range()));
            !is_comment
        });
        comments
    }

    /// Each name in the code, with its line. What a comment or a string says is left out.
    pub fn references(&self) -> Vec<(&'a str, u32)> {
        let mut references = Vec::new();
        self.visit(|node| {
            let (text, line) = (self.text(node), line_number(node.start_position().row));
            match self.kind(node) {
                "macro" | "opaque" => {
                    references.extend(crate::identifiers(text).zip([line].into_iter().cycle()))
                }
                kind if kind.contains("identifier") && node.child_count() == 0 => {
                    references.push((text, line));
                }
                _ => {}
            }
            true
        });
        references
    }

    /// Whether `node` is a function whose end is known. Error recovery may have had it swallow the
    /// next function, or lose its own last lines.
    pub(crate) fn is_function(&self, node: Node) -> bool {
        self.grammar.kind(node).is_function && (!node.has_error() || is_closed(node))
    }

    pub(crate) fn is_mark(&self, node: Node) -> bool {
        self.grammar.kind(node).is_mark
    }

    pub(crate) fn name(&self, node: Node) -> Option<&'a str> {
        (self.language.syntax.name)(self, node)
    }

    fn error_count(&self) -> usize {
        let mut errors = 0;
        self.visit(|node| {
            errors += usize::from(node.is_error() || node.is_missing());
            node.has_error()
        });
        // A missing token that the grammar hides has no node of its own.
        errors.max(usize::from(self.tree.root_node().has_error()))
    }

    /// The functions that `ranges` of lines touch, in order and without repeats.
    ///
    /// A line belongs to the innermost named function around it, or failing that to the innermost callback.
    pub fn enclosing_functions(&self, ranges: &[RangeInclusive<u32>]) -> Vec<Function> {
        let functions = self.functions();
        let mut by_start = ranges.to_vec();
        by_start.sort_by_key(|range| *range.start());

        let mut touched = vec![false; functions.len()];
        let mut upcoming = functions.iter().enumerate().peekable();
        // The functions around the current line, outermost first, each with the one that owns its lines.
        let mut open: Vec<(&Function, usize)> = Vec::new();
        let last_line = line_number(self.tree.root_node().end_position().row);
        let mut next_line = 0;
        for range in by_start {
            for line in next_line.max(*range.start())..=last_line.min(*range.end()) {
                while let Some((index, function)) =
                    upcoming.next_if(|(_, function)| *function.lines.start() <= line)
                {
                    while open
                        .pop_if(|(outer, _)| outer.lines.end() < function.lines.end())
                        .is_some()
                    {}
                    let named_outer = open
                        .last()
                        .map(|&(_, owner)| owner)
                        .filter(|&owner| functions[owner].name.is_some());
                    open.push((
                        function,
                        named_outer.filter(|_| function.name.is_none()).unwrap_or(index),
                    ));
                }
                while open.pop_if(|(function, _)| *function.lines.end() < line).is_some() {}
                if let Some(&(_, owner)) = open.last() {
                    touched[owner] = true;
                }
                next_line = line + 1;
            }
        }
        functions
            .iter()
            .zip(touched)
            .filter(|(_, touched)| *touched)
            .map(|(function, _)| function.clone())
            .collect()
    }

    /// Every function, in source order, outer before inner.
    pub fn functions(&self) -> Vec<Function> {
        let mut functions = Vec::new();
        // Looking up a node's parent or sibling costs a walk from the root, so both are noted on the way down.
        let mut assigned: Option<(Node, Node)> = None;
        let mut preamble: Option<RangeInclusive<usize>> = None;
        let mut last_code_row = None;
        self.visit(|node| {
            let (first, last) = (node.start_position().row, last_row(node));
            let is_above = |rows: &&RangeInclusive<usize>| {
                rows.end() + 1 >= first
                    && last_code_row.is_none_or(|row| row == first || row < *rows.start())
            };
            let start = preamble.as_ref().filter(is_above).map_or(first, |rows| *rows.start());
            if self.is_mark(node) || matches!(self.kind(node), "comment" | "macro") {
                preamble = (last_code_row != Some(first)).then_some(start..=last);
                return false;
            }
            if self.is_function(node) {
                let given = assigned.filter(|(_, value)| *value == node);
                let name = self.name(node).or(given.map(|(name, _)| self.text(name)));
                let lines = line_number(start)..=line_number(last);
                functions.push(Function { name: name.map(str::to_owned), lines });
            }
            assigned = self.assignment(node).or(assigned);
            if node.child_count() == 0 {
                last_code_row = Some(last);
            }
            true
        });
        functions
    }

    /// The name and value of a declaration, property or assignment.
    pub(crate) fn assignment<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
        let mut assignments = self.language.syntax.assignments.iter();
        let [_, name, value] = assignments.find(|[kind, ..]| *kind == node.kind())?;
        node.child_by_field_name(name).zip(node.child_by_field_name(value))
    }
}

/// Whether the braces of `function` pair up, and its last token was really there.
fn is_closed(function: Node) -> bool {
    /// Error recovery nests functions without limit, and each would be walked in full.
    const MOST_NODES: usize = 20_000;
    if function.descendant_count() > MOST_NODES {
        return false;
    }
    let (mut cursor, mut depth) = (function.walk(), 0_isize);
    loop {
        while cursor.goto_first_child() {}
        let token = cursor.node();
        match token.kind() {
            "{" | "}" | "end" if token.is_missing() => return false,
            "{" | "${" | "#{" => depth += 1,
            "}" => depth -= 1,
            _ => {}
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return depth == 0;
            }
        }
    }
}

/// The last row that `node` has text on. Some comments end at the start of the next.
pub(crate) fn last_row(node: Node) -> usize {
    let end = node.end_position();
    if end.column == 0 { end.row.saturating_sub(1).max(node.start_position().row) } else { end.row }
}

pub(crate) fn line_number(row: usize) -> u32 {
    u32::try_from(row + 1).unwrap_or(u32::MAX)
}
