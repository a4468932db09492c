//! A syntax tree without what a formatter may change: comments, layout, separators, redundant
//! brackets and the choice of quotes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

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
    /// One of the [shared kinds](super::kinds), or else the grammar's name for it. A Rust macro's
    /// input is a `token_tree`, `token_list` or `token_block` of `segment`s.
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
    /// `None` for a line of text that no grammar has read.
    pub language: Option<&'static Language>,
}

impl<'a> Shape<'a> {
    /// A leaf whose white space does not matter.
    pub fn leaf(kind: &'static str, text: &'a str, start: usize, line: u32) -> Self {
        let digest = digest_of(text.chars().filter(|character| !character.is_whitespace()));
        Self { kind, field: "", text, start, line, digest, parts: Rc::default(), language: None }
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

    /// One shape for some of its `parts`, which are in source order.
    pub(crate) fn grouping(&self, kind: &'static str, parts: Vec<Self>) -> Self {
        let ends = parts.first().zip(parts.last());
        let range = ends.map_or(0..0, |(first, last)| first.start..last.range().end);
        let line = parts.first().map_or(self.line, |first| first.line);
        let within = range.start.saturating_sub(self.start)..range.end.saturating_sub(self.start);
        let (start, text) = (self.start + within.start, self.text.get(within).unwrap_or_default());
        Self { field: "", text, start, line, ..self.with_parts(kind, parts) }
    }

    /// A leaf for some `bytes` of its text, compared exactly.
    pub(crate) fn token(&self, kind: &'static str, bytes: Range<usize>) -> Self {
        let breaks = self.text.get(..bytes.start).unwrap_or_default().matches('\n').count();
        let line = self.line.saturating_add(u32::try_from(breaks).unwrap_or(u32::MAX));
        let (start, text) = (self.start + bytes.start, self.text.get(bytes).unwrap_or_default());
        let digest = digest_of([text]);
        Self { kind, field: "", text, start, line, digest, parts: Rc::default(), ..*self }
    }

    pub(crate) fn in_role(&self, field: &'static str) -> Self {
        Self { field, ..self.clone() }
    }

    /// The same, with each part of one of these kinds put in that role.
    pub(crate) fn with_roles(&self, roles: &[(&str, &'static str)]) -> Self {
        let part = |part: &Self| {
            let role = roles.iter().find(|(kind, _)| *kind == part.kind);
            part.in_role(role.map_or(part.field, |(_, field)| field))
        };
        self.with_parts(self.kind, self.parts.iter().map(part).collect())
    }

    /// The same without these keywords or tokens, which say nothing that its kind does not.
    pub(crate) fn without(&self, tokens: &[&str]) -> Self {
        let kept = self.parts.iter().filter(|it| it.kind != it.text || !tokens.contains(&it.text));
        self.with_parts(self.kind, kept.cloned().collect())
    }

    /// The same, with the part after the first `=` as its `value`.
    pub(crate) fn with_value(&self) -> Self {
        let mut parts = self.parts.to_vec();
        if let Some(value) = parts.iter_mut().skip_while(|it| it.kind != "=").nth(1) {
            value.field = "value";
        }
        self.with_parts(self.kind, parts)
    }

    /// The same, with its first name as its `name`.
    pub(crate) fn with_name(&self) -> Self {
        let mut parts = self.parts.to_vec();
        if let Some(name) = parts.iter_mut().find(|it| it.kind == "identifier") {
            name.field = "name";
        }
        self.with_parts(self.kind, parts)
    }

    /// Its only part in its place, if it has just one.
    pub(crate) fn unwrapped(self) -> Self {
        match &*self.parts {
            [only] => only.in_role(self.field),
            _ => self,
        }
    }

    /// Whether one of its own parts is this keyword.
    pub(crate) fn has(&self, keyword: &str) -> bool {
        self.parts.iter().any(|part| part.text == keyword && part.field != "name")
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

    pub(crate) fn is_punctuation(&self) -> bool {
        matches!(self.kind, "," | ";" | "(" | ")" | "[" | "]" | "{" | "}")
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
        let (node, syntax) = (cursor.node(), &self.language.syntax);
        let (kind, text) = (self.kind(node), self.text(node));
        if text.trim().is_empty() {
            return None;
        }
        let field = cursor.field_id().and_then(|id| self.grammar.inner.field_name_for_id(id.get()));
        let mut shape = Shape {
            field: field.unwrap_or_default(),
            text,
            language: Some(self.language),
            ..Shape::leaf(kind, "", node.start_byte(), line_number(node.start_position().row))
        };
        match kind {
            "string" if node.is_named() => {
                shape.digest = string_digest(text, syntax.quoted_differently);
            }
            "verbatim" | "opaque" | "macro" => shape.digest = digest_of(text.trim().lines()),
            "directive" if text.trim().contains('\n') => shape.digest = digest_of(text.lines()),
            "comment" | "identifier" | "directive" => {
                shape.digest = digest_of(text.split_whitespace());
            }
            _ if depth == DEEPEST || node.child_count() == 0 => {
                shape.digest = digest_of(text.split_whitespace());
            }
            _ => {
                let parts = self.parts_at(&shape, cursor, depth);
                if let ("parenthesized_expression", [inner]) = (kind, parts.as_slice()) {
                    return Some(inner.in_role(shape.field));
                }
                shape = shape.with_parts(kind, parts);
            }
        }
        Some((syntax.reshape)(shape)).filter(|shape| shape.kind != "comment")
    }

    fn parts_at(&self, whole: &Shape<'a>, cursor: &mut TreeCursor, depth: usize) -> Vec<Shape<'a>> {
        // A grammar may hide a token, such as Kotlin's `?`, and a change to it must still show.
        let hidden = |bytes: Range<usize>| {
            let is_layout = |c: char| c.is_whitespace() || matches!(c, ';' | '\\' | '\u{feff}');
            let text = whole.text.get(bytes.clone())?;
            let start = bytes.start + text.find(|c| !is_layout(c))?;
            Some(whole.token("token", start..start + text.trim_matches(is_layout).len()))
        };
        let (mut parts, mut end) = (Vec::new(), 0);
        let mut has_next = cursor.goto_first_child();
        while has_next {
            let node = cursor.node();
            parts.extend(hidden(end..node.start_byte().saturating_sub(whole.start)));
            end = node.end_byte().saturating_sub(whole.start);
            match self.shape_at(cursor, depth + 1) {
                Some(list) if list.kind == "spliced" && depth + 1 < DEEPEST => {
                    parts.extend_from_slice(&list.parts);
                }
                part => parts.extend(part),
            }
            has_next = cursor.goto_next_sibling();
        }
        cursor.goto_parent();
        parts.extend(hidden(end..whole.text.len()));
        parts.retain(|part| match whole.kind {
            // Nothing but their punctuation gives these a structure.
            "token_tree" | "ERROR" => true,
            // `[0; 3]` is not `[0, 3]`, and `for (a;;)` is not `for (;a;)`.
            "array_expression" | "for_statement" if part.kind == ";" => true,
            _ => !part.is_punctuation(),
        });
        parts
    }
}

fn string_digest(literal: &str, quoted_differently: &[char]) -> u64 {
    if literal.contains(quoted_differently) {
        return digest_of(literal.lines());
    }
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
