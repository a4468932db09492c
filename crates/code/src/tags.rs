//! Where a file defines and uses names, told from its syntax tree.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use shepherd_repo::RepoPath;
use tree_sitter::Node;

use crate::identifiers;
use crate::syntax::{Language, Parsed, last_row, line_number};

/// How the grammars end the names of nodes that define something.
const DEFINING: [&str; 16] = [
    "declaration",
    "declarator",
    "definition",
    "signature",
    "specifier",
    "enumerator",
    "variant",
    "constant",
    "entry",
    "element",
    "class",
    "module",
    "item",
    "spec",
    "elem",
    "def",
];

/// A function, type, field or constant that is not local to a function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub lines: RangeInclusive<u32>,
    /// Its text up to its body.
    pub head: &'a str,
    pub is_function: bool,
}

/// What a line that holds a name does with it. The most telling comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tag {
    Use,
    Definition,
    /// It is in a comment or a string, or in a file that has no grammar.
    Mention,
}

impl<'a> Parsed<'a> {
    /// In source order, outer before inner.
    pub fn definitions(&self) -> Vec<Definition<'a>> {
        let mut found: Vec<Definition> = Vec::new();
        self.visit(|node| {
            let value = self.assignment(node).map(|(_, value)| value);
            let function = value.into_iter().chain([node]).find(|it| self.is_function(*it));
            if let Some(name) = self.defined_name(node, function.is_some()) {
                let body = function.unwrap_or(node).child_by_field_name("body");
                let head = node.start_byte()..body.map_or(node.end_byte(), |it| it.start_byte());
                let lines = line_number(node.start_position().row)..=line_number(last_row(node));
                // C has a declarator within each declaration.
                if found.last().is_none_or(|it| it.name != name || it.lines.end() < lines.end()) {
                    let head = self.source.get(head).unwrap_or_default();
                    found.push(Definition { name, lines, head, is_function: function.is_some() });
                }
            }
            function.is_none() && !node.kind().contains("parameter")
        });
        found
    }

    fn defined_name(&self, node: Node, is_function: bool) -> Option<&'a str> {
        let kind = node.kind();
        let is_defining = !kind.starts_with("jsx") && DEFINING.iter().any(|it| kind.rsplit('_').next() == Some(it))
            && !kind.contains("parameter")
            // `struct a` alone is a use, and so is a name in an import.
            && (!kind.ends_with("specifier") || node.child_by_field_name("body").is_some());
        let text = match self.assignment(node) {
            Some((name, _)) if is_function => self.text(name),
            _ if is_function || is_defining => self.name(node)?,
            _ if kind == "assignment" => {
                self.text(node.child_by_field_name("left").filter(|it| it.child_count() == 0)?)
            }
            _ => return None,
        };
        // The last word of `A::b` and `exports.b`. A pattern or a test's title defines nothing.
        identifiers(text).last().filter(|_| !text.contains([' ', ',', '{', '[', '(']))
    }
}

/// For each of `names`, the lines of `text` that hold it as a whole word.
pub fn tags(path: &RepoPath, text: &str, names: &[&str]) -> Vec<Vec<(u32, Tag)>> {
    let parsed = Language::of(path).and_then(|language| language.parse(text));
    let definitions = parsed.as_ref().map(Parsed::definitions).unwrap_or_default();
    let in_code: HashSet<_> = (parsed.iter().flat_map(Parsed::references))
        .filter_map(|(text, line)| Some((identifiers(text).last()?, line)))
        .filter(|(name, _)| names.contains(name))
        .collect();
    let tags_of = |name: &&str| {
        let lines = (1..).zip(text.lines());
        let lines = lines.filter(|(_, line)| has_name(line, name));
        let mut tags: Vec<_> = lines
            .map(|(line, _)| {
                (line, if in_code.contains(&(*name, line)) { Tag::Use } else { Tag::Mention })
            })
            .collect();
        for definition in definitions.iter().filter(|it| it.name == *name) {
            let first = tags.iter_mut().find(|(line, _)| definition.lines.contains(line));
            first.into_iter().for_each(|(_, tag)| *tag = Tag::Definition);
        }
        tags
    };
    names.iter().map(tags_of).collect()
}

pub fn has_name(text: &str, name: &str) -> bool {
    text.contains(name) && identifiers(text).any(|word| word == name)
}
