//! Tells code from the comments and strings around it.

use shepherd_repo::RepoPath;

use crate::syntax::{Language, Parsed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surrounding {
    Code,
    Comment,
    String,
}

/// A parsed file that can be asked about one place at a time.
pub struct Surroundings<'a> {
    parsed: Parsed<'a>,
    line_starts: Vec<usize>,
}

impl<'a> Surroundings<'a> {
    /// `None` for a language without a grammar here.
    pub fn of(path: &RepoPath, text: &'a str) -> Option<Self> {
        let parsed = Language::of(path)?.parse(text)?;
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        Some(Self { parsed, line_starts: std::iter::once(0).chain(after_breaks).collect() })
    }

    /// What byte `column` of `line`, counted from 1, is part of.
    pub fn at(&self, line: u32, column: usize) -> Surrounding {
        let start = self.line_starts.get((line as usize).saturating_sub(1));
        let byte = start.map_or(self.parsed.source.len(), |start| start + column);
        let node = self.parsed.tree.root_node().descendant_for_byte_range(byte, byte + 1);
        // A string's content and a comment's marker are their direct children.
        let nodes = std::iter::successors(node, |node| node.parent()).take(2);
        let mut found = nodes.filter_map(|node| match self.parsed.kind(node) {
            "comment" => Some(Surrounding::Comment),
            "opaque" | "macro" | "directive" => {
                Some(self.by_text(start.map_or(byte, |it| *it), byte))
            }
            "verbatim" | "string" if node.is_named() => Some(Surrounding::String),
            "jsx_text" => Some(Surrounding::String),
            _ => None,
        });
        found.next().unwrap_or(Surrounding::Code)
    }

    /// For text that the grammar did not look into, such as the rest of a `#define`.
    fn by_text(&self, line_start: usize, byte: usize) -> Surrounding {
        let line = self.parsed.source.as_bytes().get(line_start..).unwrap_or_default();
        let mut pairs = line.windows(2).take(byte - line_start + 1);
        if pairs.any(|it| it == b"//" || it == b"/*") {
            Surrounding::Comment
        } else {
            Surrounding::Code
        }
    }
}
