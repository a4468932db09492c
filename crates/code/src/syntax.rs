//! Parses source files, to find the function around a line and to tell whether an edit still parses.

mod shape;

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::time::{Duration, Instant};

pub use tree_sitter;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

pub use self::shape::Shape;

/// Larger files are generated, and their trees would take tens of times this in memory.
const LARGEST_SOURCE: usize = 2 << 20;
/// Error recovery can take quadratic time on hostile input; honest files of the largest size need far less.
const PARSE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Rust,
    Python,
    Go,
    JavaScript,
    TypeScript,
    Tsx,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Some(match path.as_ref().extension()?.to_str()? {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            _ => return None,
        })
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        }
        .into()
    }

    /// Parses `source`, errors and all. `None` if it is too large or takes too long.
    pub fn parse(self, source: &str) -> Option<Parsed<'_>> {
        if source.len() > LARGEST_SOURCE {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&self.grammar()).ok()?;
        let started = Instant::now();
        let mut in_time = |_: &ParseState| {
            if started.elapsed() < PARSE_TIME {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut in_time)),
        )?;
        Some(Parsed { language: self, source, tree })
    }

    /// Whether `after` has no more syntax errors than `before`. `None` if either could not be parsed.
    ///
    /// Comparing forgives syntax that is newer than the grammar.
    pub fn parses_as_well(self, before: &str, after: &str) -> Option<bool> {
        let errors = self.parse(after)?.error_count();
        Some(errors == 0 || errors <= self.parse(before)?.error_count())
    }

    pub(crate) fn is_function(self, node: Node) -> bool {
        let kinds: &[&str] = match self {
            Self::Rust => &["function_item", "macro_definition"],
            Self::Python => &["function_definition"],
            Self::Go => &["function_declaration", "method_declaration", "func_literal"],
            Self::JavaScript | Self::TypeScript | Self::Tsx => &[
                "function_declaration",
                "function_expression",
                "generator_function",
                "generator_function_declaration",
                "arrow_function",
                "method_definition",
            ],
        };
        kinds.contains(&node.kind())
    }
}

/// A source file and its syntax tree.
pub struct Parsed<'a> {
    pub language: Language,
    pub source: &'a str,
    pub tree: Tree,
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
            let start = preamble
                .as_ref()
                .filter(|rows| rows.end() + 1 >= first)
                .map_or(first, |rows| *rows.start());
            if matches!(
                node.kind(),
                "comment" | "line_comment" | "block_comment" | "attribute_item" | "decorator"
            ) {
                preamble = (last_code_row != Some(first)).then_some(start..=last);
                return false;
            }
            if self.language.is_function(node) {
                let name = node
                    .child_by_field_name("name")
                    .or(assigned.filter(|(_, value)| *value == node).map(|(name, _)| name));
                let name = name.map(|name| self.text(name).to_owned());
                functions.push(Function { name, lines: line_number(start)..=line_number(last) });
            }
            assigned = assignment(node).or(assigned);
            if node.child_count() == 0 {
                last_code_row = Some(last);
            }
            true
        });
        functions
    }
}

/// The name and value of a JavaScript declaration, property or assignment.
fn assignment(node: Node) -> Option<(Node, Node)> {
    let (name, value) = match node.kind() {
        "variable_declarator" | "public_field_definition" => ("name", "value"),
        "field_definition" => ("property", "value"),
        "pair" => ("key", "value"),
        "assignment_expression" => ("left", "right"),
        _ => return None,
    };
    node.child_by_field_name(name).zip(node.child_by_field_name(value))
}

/// The last row that `node` has text on. Some comments end at the start of the next.
fn last_row(node: Node) -> usize {
    let end = node.end_position();
    if end.column == 0 { end.row.saturating_sub(1).max(node.start_position().row) } else { end.row }
}

fn line_number(row: usize) -> u32 {
    u32::try_from(row + 1).unwrap_or(u32::MAX)
}
