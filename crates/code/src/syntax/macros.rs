//! Hides C's preprocessor from the grammar, which cannot tell `int CDECL main()` or
//! `TEST_CASE("a") {…}` from a syntax error.
//!
//! What is hidden keeps its length and its line breaks, and shapes take their text from the source.
//! So a wrong guess here may spoil a tree, and cannot hide an edit.

mod tokens;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use self::tokens::tokens;
use self::tokens::{Kind, Token};
use crate::identifiers;
use crate::languages::{Words, lists};

/// What `NAME(…)` before a block becomes, outside a function and inside one.
const HEADS: [&str; 2] = ["int f()", "for(;;)"];
const SPECIFIERS: Words = "static extern inline const volatile constexpr consteval virtual explicit \
    friend typedef mutable register unsigned signed struct class union enum typename template";
const TYPES: Words = "void char short int long float double bool auto";
const KEYWORDS: Words = "if else for while do switch case catch return throw new delete goto \
    sizeof operator using namespace decltype requires alignas noexcept override final";
/// An argument list is searched this far for its end.
const LONGEST_LIST: usize = 600;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    File,
    Class,
    /// A function's body, or a list of values.
    Code,
}

pub(crate) fn mask_directives(source: &str) -> Cow<'_, [u8]> {
    let mut masked = Masked(source.as_bytes().to_vec());
    without_directives(source, &mut masked);
    Cow::Owned(masked.0)
}

pub(crate) fn mask(source: &str) -> Cow<'_, [u8]> {
    let mut masked = Masked(source.as_bytes().to_vec());
    let code = without_directives(source, &mut masked);
    let (mut scopes, mut statement, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(ahead @ [token, ..]) = code.get(at..) {
        let scope = scopes.last().copied().unwrap_or(Scope::File);
        let found = Place { source, scope, before: &statement, ahead }.use_of_a_macro();
        at += found.map_or(1, |(_, length)| length);
        if let Some((role, length)) = found {
            let bytes = token.start..ahead.get(length - 1).unwrap_or(token).end();
            match role {
                Use::Ornament => masked.as_comment(bytes),
                Use::Syntax => {
                    masked.as_comment(ahead.get(1).unwrap_or(token).end()..bytes.end - 1)
                }
                Use::Type => masked.fill(bytes, b'_'),
                Use::Head => masked.write(bytes, HEADS[usize::from(scope == Scope::Code)]),
            }
            statement.extend((role != Use::Ornament).then_some(token.text));
            continue;
        }
        match token.text {
            "{" => scopes.push(scope_opened_by(&statement)),
            "}" => drop(scopes.pop()),
            ";" => {}
            ":" if matches!(statement[..], ["public" | "private" | "protected"]) => {}
            text => {
                statement.push(text);
                continue;
            }
        }
        statement.clear();
    }
    Cow::Owned(masked.0)
}

/// Whether the function or loop at `start` stands for a macro and its block.
pub(super) fn heads_a_block(source: &str, masked: &[u8], start: usize) -> bool {
    let (written, read) = (source.as_bytes().get(start..start + 4), masked.get(start..start + 4));
    written != read && HEADS.iter().any(|head| head.as_bytes().get(..4) == read)
}

fn scope_opened_by(statement: &[&str]) -> Scope {
    let has = |words| statement.iter().any(|it| lists(words, it));
    match statement {
        ["extern", language] if language.starts_with('"') => Scope::File,
        _ if has("namespace") => Scope::File,
        [.., "="] | [.., ")" | "const" | "override" | "noexcept"] => Scope::Code,
        _ if has("class struct union") && !has("enum") => Scope::Class,
        _ => Scope::Code,
    }
}

/// An `#if` that has not ended.
struct Branches {
    /// How many tokens of code came before it.
    start: usize,
    /// How many brackets were open there.
    depth: isize,
    /// Where the branches start that the grammar is spared.
    hidden_from: Option<usize>,
}

/// The tokens of the code. The grammar sees one branch of an `#if` after the other, unless they
/// are rival halves of a statement.
fn without_directives<'a>(source: &'a str, masked: &mut Masked) -> Vec<Token<'a>> {
    let (mut code, mut open) = (Vec::new(), Vec::<Branches>::new());
    let (mut depth, mut hidden_depth) = (0, 0_usize);
    for token in tokens(source) {
        let mut words = identifiers(token.text);
        let word = words.next().filter(|_| token.kind == Kind::Directive);
        if let Some(Branches { hidden_from: Some(from), .. }) = open.last_mut() {
            match word {
                Some(word) if word.starts_with("if") => hidden_depth += 1,
                Some("endif") if hidden_depth > 0 => hidden_depth -= 1,
                Some("endif") => {
                    masked.as_comment(*from..source[..token.start].trim_end().len());
                    masked.as_comment(token.start..token.end());
                    open.pop();
                }
                _ => {}
            }
            continue;
        }
        match word {
            None if token.kind != Kind::Directive => {
                depth += isize::from(matches!(token.text, "{" | "("))
                    - isize::from(matches!(token.text, "}" | ")"));
                code.push(token);
            }
            Some("include") => {}
            Some("define") => masked.definition(token),
            word => {
                masked.as_comment(token.start..token.end());
                match (word.unwrap_or_default(), open.last_mut()) {
                    ("endif", _) => drop(open.pop()),
                    (word, _) if word.starts_with("if") => {
                        open.push(Branches { start: code.len(), depth, hidden_from: None });
                    }
                    (word, Some(branches)) if word.starts_with("el") => {
                        let is_whole = depth == branches.depth
                            && are_whole_statements(&code[branches.start..]);
                        branches.hidden_from = (!is_whole).then_some(token.start);
                        branches.start = code.len();
                    }
                    _ => {}
                }
            }
        }
    }
    code
}

fn are_whole_statements(code: &[Token]) -> bool {
    code.last().is_none_or(|last| matches!(last.text, ";" | "}" | ","))
        && code.first().is_none_or(|first| first.text != "else")
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// The code around it is whole without it, as with `EXPORT` or `GUARDED_BY(lock)`.
    Ornament,
    /// Its arguments are no expressions, as in `va_arg(list, int)`.
    Syntax,
    /// `PUBLIC(int)` before a name.
    Type,
    /// `TEST(a, b)` or `for_each(a, b)` before a block.
    Head,
}

struct Place<'s, 'a> {
    source: &'a str,
    scope: Scope,
    /// The statement so far.
    before: &'s [&'a str],
    ahead: &'s [Token<'a>],
}

impl Place<'_, '_> {
    /// What the macro here is used as, and how many tokens it takes up.
    fn use_of_a_macro(&self) -> Option<(Use, usize)> {
        let name = self.ahead.first().filter(|it| it.text.len() >= 4 && is_name(it.text))?;
        let length = 1 + self.list_length();
        let after = |offset: usize| self.ahead.get(length + offset).map_or("", |it| it.text);
        let has_arguments = length > 1;
        if self.before.is_empty() && has_arguments && after(0) == "{" && self.scope != Scope::Class
        {
            return Some((Use::Head, length));
        }
        if self.scope == Scope::Code && self.has_odd_arguments(length) {
            return Some((Use::Syntax, length));
        }
        let is_text = |token: &str| token.ends_with('"');
        if self.before.last().is_some_and(|it| is_text(it))
            && self.before.first() != Some(&"extern")
        {
            return Some((Use::Ornament, length));
        }
        if name.text.contains(char::is_lowercase) && !name.text.starts_with("__") {
            return None;
        }
        let end = self.ahead.get(length - 1)?.end();
        let next = self.ahead.get(length).map_or(self.source.len(), |it| it.start);
        let ends_its_line = self.source.get(end..next)?.contains('\n');
        let is_template = self.before.first() == Some(&"template");
        let mut earlier =
            self.before.iter().rev().take(8).take_while(|it| !is_template || **it != ">");
        let is_first = earlier.all(|it| lists(SPECIFIERS, it));
        let starts_a_declaration =
            lists(SPECIFIERS, after(0)) || lists(TYPES, after(0)) || after(0) == "~";
        // How many tokens a name such as `std::string` has.
        let path = 1 + (0..8).take_while(|it| after(1 + 2 * it) == "::").count() * 2;
        let names_a_type =
            is_name(after(0)) && (is_word(after(path)) || matches!(after(path), "*" | "&" | "<"));
        let is_in_head =
            self.scope != Scope::Code && !self.before.iter().take(200).any(|it| *it == "=");
        let is_ornament = match self.before {
            [.., "class" | "struct"] => {
                is_name(after(0)) && matches!(after(1), "{" | ":" | "final")
            }
            _ if is_first && (starts_a_declaration || names_a_type) => true,
            _ if is_text(after(0)) && !has_arguments => true,
            [] if has_arguments && after(0) == ";" => self.scope != Scope::Code,
            [] if ends_its_line => {
                let is_return_type = self.scope != Scope::Code
                    && after(0).contains(char::is_lowercase)
                    && after(path) == "(";
                !is_return_type && (is_word(after(0)) || matches!(after(0), "}" | ""))
            }
            [.., "("] => !has_arguments && after(0) == "*" && [after(2), after(3)] == [")", "("],
            [.., last] if is_type(last) && !has_arguments && is_name(after(0)) => true,
            [.., ")" | "]"] | [.., ")", "const" | "override" | "noexcept"] => is_in_head,
            [.., kind, last] => {
                is_in_head
                    && (is_type(kind)
                        || (*kind == "const" && matches!(self.before, [.., "*", _, _])))
                    && is_name(last)
                    && matches!(after(0), ";" | "=")
            }
            _ => false,
        };
        let is_parameter = is_template && self.before.last() == Some(&",") && after(0) == ">";
        let is_type =
            has_arguments && (is_parameter || (is_first && !ends_its_line && is_name(after(0))));
        is_ornament.then_some((Use::Ornament, length)).or(is_type.then_some((Use::Type, length)))
    }

    /// Whether an argument among the next `length` tokens is a type, a statement or nothing.
    fn has_odd_arguments(&self, length: usize) -> bool {
        let mut depth = 0;
        self.ahead.windows(3).take(length.saturating_sub(2)).any(|tokens| {
            let [_, before, first] = [0, 1, 2].map(|at| tokens[at].text);
            depth += i32::from(matches!(before, "(" | "[" | "{"))
                - i32::from(matches!(before, ")" | "]" | "}"));
            depth == 1
                && match (before, first) {
                    ("," | "*", "," | ")") | (_, ";" | "throw") => true,
                    ("(" | ",", "const" | "struct" | "unsigned" | "signed") => true,
                    (kind, "," | ")" | "*") => lists(TYPES, kind),
                    _ => false,
                }
                || (first == ";" && self.ahead.get(2).is_some_and(|it| it.text == "{"))
        })
    }

    /// How many tokens follow the name as its `(…)`.
    fn list_length(&self) -> usize {
        let mut depth = 0_usize;
        for (index, token) in self.ahead.iter().skip(1).take(LONGEST_LIST).enumerate() {
            match token.text {
                "(" => depth += 1,
                ")" if depth == 1 => return index + 1,
                _ if depth == 0 => break,
                ")" => depth -= 1,
                _ => {}
            }
        }
        0
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && !text.contains(['"', '\''])
}

fn is_name(text: &str) -> bool {
    is_word(text) && ![SPECIFIERS, TYPES, KEYWORDS].iter().any(|words| lists(words, text))
}

/// Whether a type can end in this token.
fn is_type(text: &str) -> bool {
    is_name(text) || lists(TYPES, text) || matches!(text, "*" | "&" | ">")
}

struct Masked(Vec<u8>);

impl Masked {
    /// The bytes that are no line break.
    fn places(&mut self, bytes: Range<usize>) -> impl Iterator<Item = &mut u8> {
        self.0.get_mut(bytes).unwrap_or_default().iter_mut().filter(|it| **it != b'\n')
    }

    fn fill(&mut self, bytes: Range<usize>, filler: u8) {
        self.places(bytes).for_each(|byte| *byte = filler);
    }

    fn write(&mut self, bytes: Range<usize>, text: &str) {
        if self.places(bytes.clone()).count() >= text.len() {
            let padded = text.bytes().chain(std::iter::repeat(b' '));
            self.places(bytes).zip(padded).for_each(|(byte, new)| *byte = new);
        }
    }

    fn as_comment(&mut self, bytes: Range<usize>) {
        // The mark that ends a comment takes two bytes of one line.
        let end = bytes.end + usize::from(self.0.get(bytes.end.wrapping_sub(2)) == Some(&b'\n'));
        let last = end.saturating_sub(2)..end;
        if bytes.len() >= 4 && self.places(last.clone()).count() == 2 {
            self.write(bytes, "/*");
            self.write(last, "*/");
        }
    }

    /// A comment or a lone quote in the value of a `#define` would confuse the grammar.
    fn definition(&mut self, directive: Token) {
        let bytes = self.0.get_mut(directive.start..directive.end()).unwrap_or_default();
        bytes.iter_mut().filter(|it| b"/'\"".contains(it)).for_each(|byte| *byte = b'!');
    }
}
