//! Splitting a shell script into the commands that it would run.
//!
//! Only a known subset of bash counts as understood. Commands are still collected from the
//! rest, so that a caller sees `rm` inside a loop or a substitution.

#[cfg(test)]
mod fuzz;
mod steps;
#[cfg(test)]
mod tests;
mod word_breaks;

use tree_sitter::{Node, Parser};

pub use self::steps::{Step, Steps};

/// Deeper syntax is not understood; this bounds recursion on any input.
const MAX_DEPTH: usize = 200;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// In the order that they are written.
    pub parts: Vec<Part>,
    /// The first construct whose effect cannot be read from its text.
    pub unclear: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Command(Command),
    /// `< file`
    Reads(String),
    /// `> file`
    Writes(String),
    /// `(` and `)`. A `cd` between them holds only there.
    SubshellStart,
    SubshellEnd,
    /// Around parts that may be skipped or run in another process. A `cd` between them may or may not hold.
    MaybeStart,
    MaybeEnd,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    /// `NAME=value` before the program.
    pub assignments: Vec<String>,
    /// The program and its arguments, unquoted. An expansion stays as it was written.
    pub words: Vec<String>,
}

impl Command {
    /// The assignments and words, joined by spaces.
    pub fn text(&self) -> String {
        [self.assignments.as_slice(), self.words.as_slice()].concat().join(" ")
    }
}

pub fn parse(source: &str) -> Script {
    let mut reader = Reader { source, script: Script::default() };
    let mut parser = Parser::new();
    let language = parser.set_language(&tree_sitter_bash::LANGUAGE.into());
    match language.ok().and_then(|()| parser.parse(source, None)) {
        Some(tree) => {
            if tree.root_node().has_error() {
                reader.give_up("syntax that does not parse");
            }
            reader.statement(tree.root_node(), 0);
            if !word_breaks::are_as_in_bash(tree.root_node(), source) {
                reader.give_up("an unclear break between words");
            }
        }
        None => reader.give_up("syntax that does not parse"),
    }
    // The grammar and bash disagree about where a word ends around these.
    let joins_words = |(at, _)| !source[..at].ends_with([' ', '\t']);
    if source.match_indices("\\\n").any(joins_words)
        || source.contains(['\r', '\0', '\x0b', '\x0c'])
    {
        reader.give_up("a control character inside a word");
    }
    reader.script
}

/// Cuts `text` at every character that could end a command, even inside quotes.
///
/// This is for a caller that must miss no command, in text that [`parse`] cannot see through: a
/// Makefile, or `concurrently "a && b"`. Some of the pieces will not be commands.
pub fn possible_commands(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).map(str::to_owned).collect()
}

struct Reader<'a> {
    source: &'a str,
    script: Script,
}

impl<'a> Reader<'a> {
    fn give_up(&mut self, construct: &str) {
        self.script.unclear.get_or_insert_with(|| construct.replace('_', " "));
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn statement(&mut self, node: Node<'_>, depth: usize) {
        if depth > MAX_DEPTH {
            return self.give_up("deep nesting");
        }
        match node.kind() {
            "comment" => {}
            "command" => self.command(node, &[], depth),
            "redirected_statement" => self.redirected(node, depth),
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                self.redirect(node, depth);
            }
            "program" | "compound_statement" | "negated_command" => self.children(node, depth),
            "list" => {
                let mut open = 0;
                self.list(node, &mut open, depth);
                self.end_maybes(open);
            }
            "pipeline" => self.pipeline(node, depth),
            "subshell" => {
                self.script.parts.push(Part::SubshellStart);
                self.children(node, depth);
                self.script.parts.push(Part::SubshellEnd);
            }
            other => {
                self.give_up(other);
                self.maybe(|reader| reader.children(node, depth));
            }
        }
    }

    fn children(&mut self, node: Node<'_>, depth: usize) {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        for (index, child) in children.iter().enumerate().filter(|(_, child)| child.is_named()) {
            if children.get(index + 1).is_some_and(|next| next.kind() == "&") {
                self.maybe(|reader| reader.statement(*child, depth + 1));
            } else {
                self.statement(*child, depth + 1);
            }
        }
    }

    /// A chain can stop at each `&&`, and goes on from any such stop at the next `||`.
    fn list(&mut self, node: Node<'_>, open: &mut usize, depth: usize) {
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                "list" if depth < MAX_DEPTH => self.list(child, open, depth + 1),
                operator @ ("&&" | "||") => {
                    if operator == "||" {
                        self.end_maybes(std::mem::take(open));
                    }
                    self.script.parts.push(Part::MaybeStart);
                    *open += 1;
                }
                _ => self.statement(child, depth + 1),
            }
        }
    }

    fn pipeline(&mut self, node: Node<'_>, depth: usize) {
        for child in node.named_children(&mut node.walk()) {
            // In `cd x && a 2>&1 | b` the grammar files the whole chain under the pipeline.
            let body = child.child_by_field_name("body");
            if body.is_some_and(|body| body.kind() == "list") {
                self.statement(child, depth + 1);
            } else {
                self.maybe(|reader| reader.statement(child, depth + 1));
            }
        }
    }

    fn maybe(&mut self, read: impl FnOnce(&mut Self)) {
        self.script.parts.push(Part::MaybeStart);
        read(self);
        self.end_maybes(1);
    }

    fn end_maybes(&mut self, count: usize) {
        self.script.parts.extend((0..count).map(|_| Part::MaybeEnd));
    }

    fn redirected(&mut self, node: Node<'_>, depth: usize) {
        let body = node.child_by_field_name("body");
        let redirects: Vec<_> =
            node.named_children(&mut node.walk()).filter(|child| Some(*child) != body).collect();
        // In `git push >log --force` the grammar files `--force` under the redirect.
        let trailing: Vec<_> = redirects.iter().flat_map(|node| stray_arguments(*node)).collect();
        let first = self.script.parts.len();
        match body {
            Some(body) if body.kind() == "command" => self.command(body, &trailing, depth + 1),
            Some(body) => {
                self.statement(body, depth + 1);
                let words: Vec<_> = trailing.iter().map(|word| self.word(*word, depth)).collect();
                let last = self.script.parts.iter_mut().skip(first).rev().find_map(|part| {
                    if let Part::Command(command) = part { Some(command) } else { None }
                });
                last.into_iter().for_each(|command| command.words.extend_from_slice(&words));
            }
            None if trailing.is_empty() => {}
            None => self.give_up("a redirect before the command"),
        }
        let end = self.script.parts.len();
        for redirect in redirects {
            self.statement(redirect, depth + 1);
        }
        // The file is opened before the body has changed folder. In a chain it is the last link's.
        if self.script.parts.len() > end
            && body.is_some_and(|body| !matches!(body.kind(), "list" | "pipeline"))
        {
            self.script.parts.insert(end, Part::MaybeEnd);
            self.script.parts.insert(first, Part::MaybeStart);
        }
    }

    fn command(&mut self, node: Node<'_>, trailing: &[Node<'_>], depth: usize) {
        let mut command = Command::default();
        for child in node.named_children(&mut node.walk()) {
            match child.kind() {
                "variable_assignment" => {
                    if child.child(1).is_some_and(|operator| operator.kind() == "+=") {
                        self.give_up("an addition to a variable");
                    }
                    let name = child.child_by_field_name("name").map(|name| self.word(name, depth));
                    let value = child.child_by_field_name("value").map(|v| self.word(v, depth));
                    let (name, value) = (name.unwrap_or_default(), value.unwrap_or_default());
                    command.assignments.push(format!("{name}={value}"));
                }
                "file_redirect" | "herestring_redirect" => {
                    self.redirect(child, depth + 1);
                    let stray = stray_arguments(child);
                    command.words.extend(stray.into_iter().map(|word| self.word(word, depth)));
                }
                _ => command.words.push(self.word(child, depth)),
            }
        }
        command.words.extend(trailing.iter().map(|word| self.word(*word, depth)));
        if command.words.first().is_some_and(|program| program.contains(['*', '?', '[', ' '])) {
            self.give_up("a pattern in place of a program");
        }
        self.script.parts.push(Part::Command(command));
    }

    fn redirect(&mut self, node: Node<'_>, depth: usize) {
        match node.kind() {
            "file_redirect" => self.file_redirect(node, depth),
            "heredoc_redirect" => self.heredoc(node, depth),
            _ => {
                for child in node.named_children(&mut node.walk()) {
                    self.word(child, depth);
                }
            }
        }
    }

    fn file_redirect(&mut self, node: Node<'_>, depth: usize) {
        let Some(target) = node.child_by_field_name("destination") else { return };
        let target = self.word(target, depth);
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named());
        let operator = operator.map_or("", |operator| operator.kind());
        let duplicates = operator.ends_with('&') && target.bytes().all(|b| b.is_ascii_digit());
        if duplicates || matches!(target.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr") {
            return;
        }
        if target.contains(['*', '?', '[']) {
            self.give_up("a pattern in a redirect");
        }
        let part = if operator == "<" { Part::Reads } else { Part::Writes };
        self.script.parts.push(part(target));
    }

    fn heredoc(&mut self, node: Node<'_>, depth: usize) {
        let stray = stray_arguments(node);
        let mut literal = false;
        for child in node.named_children(&mut node.walk()) {
            match child.kind() {
                "heredoc_start" => literal = self.text(child).contains(['\'', '"', '\\']),
                "heredoc_body" if !literal && self.text(child).contains(['$', '`']) => {
                    self.give_up("an expansion in a here-document");
                    self.children(child, depth);
                }
                "heredoc_body" | "heredoc_end" | "file_descriptor" => {}
                _ if stray.contains(&child) => {}
                _ => self.maybe(|reader| reader.statement(child, depth + 1)),
            }
        }
    }

    fn word(&mut self, node: Node<'_>, depth: usize) -> String {
        let text = self.text(node);
        match node.kind() {
            "word" | "number" | "variable_name" | "file_descriptor" => {
                if text.contains(['$', '`']) {
                    self.give_up("an expansion");
                }
                unescape(text, |_| true)
            }
            "raw_string" => between_quotes(text).to_owned(),
            "string" => {
                for child in node.named_children(&mut node.walk()) {
                    if child.kind() != "string_content" {
                        self.statement(child, depth + 1);
                    }
                }
                unescape(between_quotes(text), |escaped| "$`\"\\\n".contains(escaped))
            }
            "command_name" | "concatenation" if depth <= MAX_DEPTH => {
                let pieces: Vec<_> = node.children(&mut node.walk()).collect();
                let word: String = pieces.iter().map(|p| self.word(*p, depth + 1)).collect();
                let opens = pieces.iter().any(|piece| self.text(*piece) == "{");
                if opens && (word.contains(',') || word.contains("..")) && !word.contains("@{") {
                    self.give_up("a brace expansion");
                }
                word
            }
            _ => {
                self.statement(node, depth + 1);
                text.to_owned()
            }
        }
    }
}

/// Arguments of the command that were written after a redirect's target.
fn stray_arguments(redirect: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = redirect.walk();
    match redirect.kind() {
        "file_redirect" => {
            let closes = redirect.children(&mut cursor).any(|child| child.kind().ends_with("&-"));
            let words = redirect.children_by_field_name("destination", &mut cursor);
            words.skip(usize::from(!closes)).collect()
        }
        _ => redirect.children_by_field_name("argument", &mut cursor).collect(),
    }
}

fn between_quotes(text: &str) -> &str {
    text.get(1..text.len().saturating_sub(1)).unwrap_or_default()
}

fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match chars.next_if(|next| char == '\\' && is_escapable(*next)) {
            Some('\n') => {}
            Some(escaped) => plain.push(escaped),
            None => plain.push(char),
        }
    }
    plain
}
