//! The statements of a source file in any language, told from brackets and indentation alone.
//!
//! An outline keeps every token but comments and separators, so code with the same outline is the
//! same code. Its shapes are of these kinds:
//!
//! | Kind | Parts |
//! |---|---|
//! | `lines` | the `statement`s of a block |
//! | `unit` | `decorator`s, then the `statement` that they mark |
//! | `statement`, `item` | tokens, `lines`, `arguments` and `array`s |
//! | `arguments`, `array` | the `item`s in round brackets; in others |
//! | `identifier`, `number`, `string`, `token`, `directive` | none |
//! | `stray` | none: a bracket that has no partner |

#[cfg(test)]
mod fuzz;
mod lexis;
mod tokens;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use self::lexis::Lexis;
use self::tokens::Token;
use crate::syntax::Shape;

/// Deeper brackets count as stray, so that code which recurses over shapes needs little stack.
const DEEPEST: usize = 32;
/// After a block, these go on with the statement that opened it.
const SEQUELS: &str =
    "end fi done esac else elsif elseif elif except catch finally rescue ensure when until";

pub fn read<'a>(source: &'a str, lexis: Lexis) -> Shape<'a> {
    let mut reader =
        Reader { source, lexis, tokens: tokens::tokens(source, lexis), at: 0, depth: 0 };
    let mut statements = reader.statements(None);
    while let Some(closer) = reader.leaf() {
        statements.push(Shape { kind: "stray", ..closer });
        statements.extend(reader.statements(None));
    }
    Shape { text: source, ..Shape::leaf("lines", "", 0, 1) }.with_parts("lines", statements)
}

struct Reader<'a, 'e> {
    source: &'a str,
    lexis: Lexis<'e>,
    tokens: Vec<Token>,
    at: usize,
    depth: usize,
}

/// What a line is to the statement above it.
enum Line {
    Continuation,
    Body,
    /// The `end` of a block that holds nothing.
    EmptyBody,
    Next,
}

impl<'a> Reader<'a, '_> {
    fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| &self.source[token.bytes.clone()])
    }

    /// The next token, unless it closes a bracket.
    fn ahead(&self) -> Option<&Token> {
        self.tokens.get(self.at).filter(|_| !matches!(self.text(self.at), ")" | "]" | "}"))
    }

    fn leaf(&mut self) -> Option<Shape<'a>> {
        let (token, text) = (self.tokens.get(self.at)?, self.text(self.at));
        let mut hasher = DefaultHasher::new();
        text.lines().for_each(|line| line.hash(&mut hasher));
        self.at += 1;
        let leaf = Shape::leaf(token.kind, "", token.bytes.start, token.line);
        Some(Shape { text, digest: hasher.finish(), ..leaf })
    }

    /// One shape for the tokens from `first` to here.
    fn shape(&self, kind: &'static str, first: usize, parts: Vec<Shape<'a>>) -> Shape<'a> {
        let Some([first @ last] | [first, .., last]) = self.tokens.get(first..self.at) else {
            return Shape::leaf(kind, "", 0, 1);
        };
        let text = &self.source[first.bytes.start..last.bytes.end];
        Shape { text, ..Shape::leaf(kind, "", first.bytes.start, first.line) }
            .with_parts(kind, parts)
    }

    /// Up to a closing bracket, or a line that is indented no further than `outer`.
    fn statements(&mut self, outer: Option<usize>) -> Vec<Shape<'a>> {
        let mut statements = Vec::new();
        let is_inside =
            |it: &Token| !it.starts_line || it.kind == "directive" || Some(it.indent) > outer;
        while self.ahead().is_some_and(is_inside) {
            let first = self.at;
            let mut parts: Vec<_> = std::iter::from_fn(|| self.mark()).collect();
            // Kotlin's `@file:A` marks no statement.
            let is_alone = parts.last().is_some_and(|it| it.text.starts_with("@file:"));
            let statement = if is_alone { None } else { self.row("statement") };
            if parts.is_empty() {
                statements.extend(statement);
            } else {
                parts.extend(statement);
                statements.push(self.shape("unit", first, parts));
            }
        }
        statements
    }

    fn mark(&mut self) -> Option<Shape<'a>> {
        let first = self.at;
        if self.ahead()?.kind == "decorator" {
            return self.leaf();
        }
        self.lexis.starts_a_mark(self.text(first)).then_some(())?;
        let mut parts = vec![self.part(&[], false)?];
        while self
            .ahead()
            .is_some_and(|next| self.tokens[self.at - 1].bytes.end == next.bytes.start)
            && !parts.last().is_some_and(|it| matches!(it.kind, "arguments" | "array"))
        {
            parts.extend(self.part(&[], false));
        }
        Some(self.shape("decorator", first, parts))
    }

    /// A statement, or an item between commas. `None` for an empty one.
    fn row(&mut self, kind: &'static str) -> Option<Shape<'a>> {
        let (first, indent) = (self.at, self.ahead()?.indent);
        let (is_item, mut parts) = (kind == "item", Vec::<Shape>::new());
        while let Some(next) = self.ahead() {
            let is_directive = next.kind == "directive";
            if next.starts_line && !parts.is_empty() {
                match self.line(next, &parts, indent, is_item) {
                    Line::Body if self.depth < DEEPEST => {
                        let start = self.at;
                        self.depth += 1;
                        let body = self.statements(Some(indent));
                        self.depth -= 1;
                        parts.push(self.shape("lines", start, body));
                        continue;
                    }
                    Line::Next if !is_item => break,
                    Line::EmptyBody => parts.push(
                        Shape::leaf("lines", "", self.tokens[self.at - 1].bytes.end, 1)
                            .with_parts("lines", Vec::new()),
                    ),
                    _ => {}
                }
            }
            // In a shell, `if a; then` is one statement.
            let is_separator = self.text(self.at) == if is_item { "," } else { ";" };
            if is_separator
                && (is_item
                    || !matches!(self.text(self.at + 1), "then" | "do")
                    || !self.lexis.is_shell())
            {
                self.at += 1;
                break;
            }
            let part = self.part(&parts, is_item);
            parts.extend(part);
            if is_directive && parts.len() == 1 {
                break;
            }
        }
        (!parts.is_empty()).then(|| self.shape(kind, first, parts))
    }

    fn line(&self, next: &Token, parts: &[Shape], indent: usize, is_item: bool) -> Line {
        let (last, text) = (self.text(self.at - 1), self.text(self.at));
        let is_deeper = next.indent > indent;
        let follows_block = parts.last().is_some_and(|it| it.kind == "lines");
        let opens = matches!(last, "do" | "then" | "else" | ":" | "|");
        let is_sequel = SEQUELS.split(' ').any(|it| it == text) && next.indent == indent;
        // C's `static int` may have a line of its own.
        let is_type = parts.iter().all(|it| {
            it.kind == "identifier" && it.text.contains(char::is_lowercase) || it.text == "*"
        });
        match text {
            _ if next.kind == "directive" => Line::Next,

            _ if is_sequel && follows_block => Line::Continuation,
            _ if is_sequel && opens => Line::EmptyBody,
            "." | "->" | "?" => Line::Continuation,
            _ if follows_block => Line::Next,
            "{" => Line::Continuation,
            _ if matches!(last, "," | "\\" | ".") => Line::Continuation,
            _ if !is_deeper && is_type && self.lexis.needs_semicolons() => Line::Continuation,
            _ if !is_deeper => Line::Next,
            _ if opens && !(is_item && last == ":") => Line::Body,
            _ if self.lexis.needs_semicolons() || (is_item && last != ")") => Line::Continuation,
            _ if matches!(last, "+" | "&&" | "||") || matches!(text, "+" | "&&" | "||") => {
                Line::Continuation
            }
            _ => Line::Body,
        }
    }

    /// A token, or a pair of brackets with what they hold. `before` are the row's parts so far.
    fn part(&mut self, before: &[Shape], is_item: bool) -> Option<Shape<'a>> {
        let first = self.at;
        let opener = self.leaf()?;
        let (kind, closer) = match opener.text {
            "(" => ("arguments", ")"),
            "[" => ("array", "]"),
            "{" if self.opens_data(before, &opener, is_item) => ("array", "}"),
            "{" => ("lines", "}"),
            _ => return Some(opener),
        };
        let stray = Shape { kind: "stray", ..opener };
        if self.depth >= DEEPEST {
            return Some(stray);
        }
        self.depth += 1;
        let mut parts = if kind == "lines" { self.statements(None) } else { Vec::new() };
        while self.ahead().is_some() {
            parts.extend(self.row("item"));
        }
        self.depth -= 1;
        match self.text(self.at) == closer {
            true => self.at += 1,
            false => parts.push(stray),
        }
        Some(self.shape(kind, first, parts))
    }

    fn opens_data(&self, before: &[Shape], brace: &Shape, is_item: bool) -> bool {
        let Some(last) = before.last() else { return is_item && !self.lexis.is("kt groovy") };
        let has = |word: &str| before.iter().rev().take(12).any(|it| it.text == word);
        let is_called =
            last.kind == "arguments" || matches!(last.text, "else" | "try" | "do" | "finally");
        match last.text {
            "=" => !self.lexis.is("scala kt groovy"),
            "return" | ":" | "," => true,
            "=>" => self.lexis.is("rb cr pl pm t"),
            _ if self.lexis.is("cs") && has("new") => true,
            _ => {
                has("enum")
                    || last.kind == "array"
                    || (!is_called && last.range().end == brace.start)
            }
        }
    }
}
