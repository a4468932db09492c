//! A syntax tree without what a formatter may change: comments, layout, separators, redundant
//! brackets and the choice of quotes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

use tree_sitter::TreeCursor;

use super::{Language, Parsed, line_number};

/// Anything nested deeper is one leaf, so that code which recurses over shapes needs little stack.
const DEEPEST: usize = 96;
/// With a single part, these mean what that part means.
const WRAPPERS: [&str; 5] =
    ["block", "statement_block", "expression_statement", "formal_parameters", "required_parameter"];

/// Clones are cheap.
#[derive(Clone, Debug)]
pub struct Shape<'a> {
    /// The grammar's name for it, except that every string is a `string` leaf, and that a Rust
    /// macro's input is a `token_tree`, `token_list` or `token_block` of `segment`s.
    pub kind: &'static str,
    /// Its role in its parent, or empty.
    pub field: &'static str,
    pub text: &'a str,
    /// Where `text` starts: the byte, and the line from 1.
    pub start: usize,
    pub line: u32,
    /// Equal for code that differs only in formatting.
    pub digest: u64,
    pub parts: Rc<[Shape<'a>]>,
}

impl<'a> Shape<'a> {
    /// A leaf whose white space does not matter.
    pub fn leaf(kind: &'static str, text: &'a str, start: usize, line: u32) -> Self {
        let digest = digest_of(text.chars().filter(|character| !character.is_whitespace()));
        Self { kind, field: "", text, start, line, digest, parts: Rc::default() }
    }

    /// The same range of source, made of other parts.
    pub fn with_parts(&self, kind: &'static str, parts: Vec<Self>) -> Self {
        let digest = match parts.as_slice() {
            [only] if WRAPPERS.contains(&kind) => only.digest,
            _ => digest_of([digest_of([kind])].into_iter().chain(parts.iter().map(|it| it.digest))),
        };
        Self { kind, digest, parts: parts.into(), ..*self }
    }

    /// One shape for a run of `parts` of `source`, unless there are none.
    pub fn spanning(kind: &'static str, parts: Vec<Self>, source: &'a str) -> Option<Self> {
        let (first, last) = (parts.first()?.clone(), parts.last()?);
        let text = source.get(first.start..last.range().end)?;
        Some(Self { text, field: "", ..first.with_parts(kind, parts) })
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The first part in the role `field`.
    pub fn get(&self, field: &str) -> Option<&Self> {
        self.parts.iter().find(|part| part.field == field)
    }

    /// Itself and everything in it, in source order.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        self.descend(|_| true)
    }

    /// As [`Self::all`], but only into the shapes that `enters` accepts.
    pub fn descend(&self, enters: impl Fn(&Self) -> bool) -> impl Iterator<Item = &Self> {
        let mut ahead = vec![self];
        std::iter::from_fn(move || {
            let shape = ahead.pop()?;
            if enters(shape) {
                ahead.extend(shape.parts.iter().rev());
            }
            Some(shape)
        })
    }

    /// The text without white space.
    pub fn compact(&self) -> String {
        self.text.split_whitespace().collect()
    }
}

impl<'a> Parsed<'a> {
    pub fn shape(&self) -> Shape<'a> {
        let shape = self.shape_at(&mut self.tree.walk(), 0);
        shape.unwrap_or_else(|| Shape::leaf("", "", 0, 1))
    }

    fn shape_at(&self, cursor: &mut TreeCursor, depth: usize) -> Option<Shape<'a>> {
        let (node, grammar) = (cursor.node(), lasting_grammar(self.language));
        let kind = grammar.node_kind_for_id(node.kind_id()).unwrap_or("ERROR");
        let text = self.text(node);
        if kind.ends_with("comment") || kind == "line_continuation" || text.trim().is_empty() {
            return None;
        }
        let field = cursor.field_id().and_then(|id| grammar.field_name_for_id(id.get()));
        let mut shape = Shape {
            field: field.unwrap_or_default(),
            text,
            ..Shape::leaf(kind, "", node.start_byte(), line_number(node.start_position().row))
        };
        if node.is_named() && is_string(kind) {
            return Some(Shape { kind: "string", digest: string_digest(text), ..shape });
        }
        if depth == DEEPEST || !cursor.goto_first_child() {
            shape.digest = digest_of(text.split_whitespace());
            return Some(shape);
        }
        let mut parts = Vec::new();
        loop {
            match self.shape_at(cursor, depth + 1) {
                Some(list) if list.kind == "statement_list" => parts.extend_from_slice(&list.parts),
                part => parts.extend(part),
            }
            if !cursor.goto_next_sibling() {
                break;
            }
        }
        cursor.goto_parent();
        if kind == "token_tree" {
            return Some(self.segmented(&shape, parts));
        }
        // In Rust, `[0; 3]` is not `[0, 3]`.
        parts.retain(|part| {
            !is_punctuation(part) || (part.kind == ";" && kind == "array_expression")
        });
        match (kind, parts.as_slice()) {
            ("parenthesized_expression", [inner]) => {
                Some(Shape { field: shape.field, ..inner.clone() })
            }
            ("expression_statement", [only]) if only.kind == "string" => None,
            ("expression_list", _) if self.language == Language::Python => {
                Some(shape.with_parts("tuple", parts))
            }
            ("pattern_list", _) => Some(shape.with_parts("tuple_pattern", parts)),
            _ => Some(shape.with_parts(kind, parts)),
        }
    }

    /// A macro's input is a flat row of tokens. Its arguments, rows and items are told apart here.
    fn segmented(&self, tree: &Shape<'a>, tokens: Vec<Shape<'a>>) -> Shape<'a> {
        let mut segments: Vec<Vec<Shape>> = vec![Vec::new()];
        let mut after_block = false;
        for token in tokens {
            if after_block && matches!(token.text, "#" | "fn") {
                segments.push(Vec::new());
            }
            after_block = token.kind == "token_block";
            let ends_segment = matches!(token.kind, "," | ";");
            if let Some(segment) = segments.last_mut()
                && (token.kind == ";" || !is_punctuation(&token))
            {
                segment.push(token);
            }
            if ends_segment {
                segments.push(Vec::new());
            }
        }
        let kind = match tree.text.bytes().next() {
            Some(b'[') => "token_list",
            Some(b'{') => "token_block",
            _ => "token_tree",
        };
        let segments = segments.into_iter();
        let segments = segments.filter_map(|run| Shape::spanning("segment", run, self.source));
        tree.with_parts(kind, segments.collect())
    }
}

/// The names of kinds and fields live as long as the grammar that they came from.
fn lasting_grammar(language: Language) -> &'static tree_sitter::Language {
    static GRAMMARS: [OnceLock<tree_sitter::Language>; 6] = [const { OnceLock::new() }; 6];
    GRAMMARS[language as usize].get_or_init(|| language.grammar())
}

fn is_string(kind: &str) -> bool {
    matches!(kind, "string" | "template_string") || kind.ends_with("string_literal")
}

fn is_punctuation(shape: &Shape) -> bool {
    matches!(shape.kind, "," | ";" | "(" | ")" | "[" | "]" | "{" | "}")
}

fn string_digest(literal: &str) -> u64 {
    let text = literal.replace("\\'", "'").replace("\\\"", "\"").replace("\r\n", "\n");
    let (prefix, quoted) = text.split_at(text.find(['"', '\'']).unwrap_or(0));
    let content = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote));
    digest_of(["string", prefix, content.unwrap_or(quoted)])
}

fn digest_of(items: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.into_iter().for_each(|item| item.hash(&mut hasher));
    hasher.finish()
}
