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
        let kinds = std::iter::successors(node, |node| node.parent()).take(2).map(|it| it.kind());
        let mut found = kinds.filter_map(|kind| match kind {
            _ if kind.contains("comment") => Some(Surrounding::Comment),
            "regex_pattern" | "jsx_text" => Some(Surrounding::String),
            _ => kind.contains("string").then_some(Surrounding::String),
        });
        found.next().unwrap_or(Surrounding::Code)
    }
}
