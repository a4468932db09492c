//! Cuts source text into tokens. What is never closed lasts to the end of the text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::Lexis;

static CHARACTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^'(?:\\.[^'\n]{0,8}|[^'\\\n])'"));
static PATTERN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n])+/"));
static PERCENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^%[qQwWiIr]?[(\[{<|/!]"));
static HERE_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^<<(?:[<~-]\ ?["']?(\w+)|\ ?["'](\w+)|([A-Z]\w*))["']?"#));
/// Rust's `r#"`, C++'s `R"a(` and Lua's `[=[`.
static RAW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r##"^(?:b?r(#*)"|(?:u8|[uUL])?R"(\w{0,16})\(|(?:--)?\[(=*)\[)"##));
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"@[a-zA-Z]+[^\n*]*"));
/// PHPUnit obeys the other tags of a doc comment.
const PROSE_TAGS: &str = "param return var throws see link author copyright license package since \
    todo covers phpstan psalm inheritdoc deprecated internal";
const OPERATORS: [&str; 16] = [
    "===", "!==", "==", "!=", "<=", ">=", "=>", "->", ":=", "::", "&&", "||", "+=", "-=", "<-",
    "=~",
];

pub(super) struct Token {
    pub(super) kind: &'static str,
    pub(super) bytes: Range<usize>,
    pub(super) line: u32,
    /// That of the line on which it stands.
    pub(super) indent: usize,
    pub(super) starts_line: bool,
}

pub(super) fn tokens(source: &str, lexis: Lexis) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let (mut at, mut line, mut indent, mut line_start, mut starts_line) = (0, 1, 0, 0, true);
    // The words that end the here-documents which start on the next line.
    let mut documents: Vec<&str> = Vec::new();
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let previous = tokens.last().filter(|_| !starts_line).map(|it| &source[it.bytes.clone()]);
        let (kind, length) = if first == '\n' && !documents.is_empty() {
            ("string", document_length(rest, documents.remove(0)))
        } else if first.is_whitespace() {
            ("", first.len_utf8())
        } else if let Some(found) =
            lexis.has_here_documents().then(|| HERE_DOCUMENT.captures(rest)).flatten()
        {
            documents.extend(found.iter().skip(1).flatten().map(|it| it.as_str()));
            ("string", found[0].len())
        } else {
            token(&source[..at], rest, previous, lexis)
        };
        let text = &rest[..length];
        if starts_line {
            indent = at - line_start;
        }
        let mut push = |kind, bytes| tokens.push(Token { kind, bytes, line, indent, starts_line });
        match kind {
            "comment" if lexis.is("php") && text.starts_with("/**") => {
                let is_prose = |tag: &str| {
                    PROSE_TAGS.split(' ').any(|it| tag[1..].to_lowercase().starts_with(it))
                };
                let tags = TAG.find_iter(text).filter(|it| !is_prose(it.as_str()));
                tags.for_each(|it| {
                    push(
                        "decorator",
                        at + it.start()..at + it.start() + it.as_str().trim_end().len(),
                    )
                });
            }
            "" | "comment" => {}
            _ => {
                push(kind, at..at + length);
                starts_line = false;
            }
        }
        if let Some(last) = text.rfind('\n') {
            line += u32::try_from(text.matches('\n').count()).unwrap_or(0);
            line_start = at + last + 1;
            starts_line |= kind.is_empty();
        }
        at += length;
    }
    tokens
}

/// The kind and the length of the token that `rest` starts with. `previous` is on the same line.
fn token(before: &str, rest: &str, previous: Option<&str>, lexis: Lexis) -> (&'static str, usize) {
    let through = |end: &str, from: usize| {
        rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
    };
    if let Some(raw) = rest
        .starts_with(['r', 'b', 'R', 'u', 'U', 'L', '[', '-'])
        .then(|| RAW.captures(rest))
        .flatten()
    {
        let end = match [1, 2, 3].map(|group| raw.get(group).map(|it| it.as_str())) {
            [Some(marks), ..] if lexis.is("rs") => Some(format!("\"{marks}")),
            [_, Some(word), _] => Some(format!("){word}\"")),
            [.., Some(marks)] if lexis.is("lua") => Some(format!("]{marks}]")),
            _ => None,
        };
        if let Some(end) = end {
            return (
                if rest.starts_with('-') { "comment" } else { "string" },
                through(&end, raw[0].len()),
            );
        }
    }
    if let Some(length) = comment_length(before, rest, lexis) {
        return ("comment", length);
    }
    let is_operand =
        |it: &str| it.ends_with(|c: char| c.is_alphanumeric() || "_)]}\"'<".contains(c));
    // `a /b/` is a call, and `a / b` a division.
    let starts_value = !previous.is_some_and(is_operand)
        || before.ends_with(' ')
            && lexis.is("rb cr")
            && !rest.get(1..).is_some_and(|it| it.starts_with([' ', '=']));
    let matched = |pattern: &Regex| pattern.find(rest).map(|it| ("string", it.end()));
    let first = rest.chars().next().unwrap_or(' ');
    let found = match first {
        '#' if previous.is_none() && lexis.has_preprocessor() => {
            Some(("directive", line_length(rest, true)))
        }
        '"' | '\'' if rest.starts_with("\"\"\"") || rest.starts_with("'''") => {
            let end = through(&rest[..3], 3);
            Some(("string", rest.len() - rest[end..].trim_start_matches(first).len()))
        }
        '\'' if !lexis.has_single_quoted_strings() => matched(&CHARACTER),
        '"' | '\'' | '`' if !before.ends_with('$') || !lexis.is("rb pl pm t") => {
            let is_raw = before.ends_with('@') && lexis.is("cs fs")
                || first == '`' && lexis.is("go")
                || first == '\'' && lexis.is_shell();
            Some(("string", quoted_length(rest, first, is_raw, lexis.interpolation(first))))
        }
        '/' if lexis.has_patterns() && starts_value => matched(&PATTERN),
        '%' if lexis.is("rb cr") && starts_value => PERCENT.find(rest).map(|start| {
            let quoted = &rest[start.end() - 1..];
            (
                "string",
                start.end() - 1
                    + quoted_length(quoted, char::from(quoted.as_bytes()[0]), false, None),
            )
        }),
        _ if first.is_alphanumeric() || first == '_' => {
            let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            Some((if first.is_numeric() { "number" } else { "identifier" }, end))
        }
        _ => None,
    };
    let operator = || OPERATORS.iter().find(|it| rest.starts_with(**it));
    found.unwrap_or_else(|| ("token", operator().map_or(first.len_utf8(), |it| it.len())))
}

fn comment_length(before: &str, rest: &str, lexis: Lexis) -> Option<usize> {
    if let Some((open, close)) = lexis.block_comment().filter(|(open, _)| rest.starts_with(open)) {
        let (mut depth, mut at) = (1, open.len());
        while let (1.., Some(next)) = (depth, rest[at..].chars().next()) {
            let (change, length) = match &rest[at..] {
                ahead if ahead.starts_with(close) => (-1, close.len()),
                ahead if ahead.starts_with(open) && lexis.nests_comments() => (1, open.len()),
                _ => (0, next.len_utf8()),
            };
            (depth, at) = (depth + change, at + length);
        }
        return Some(at);
    }
    let is_prose = rest.strip_prefix('=').is_some_and(|it| it.starts_with(char::is_alphabetic));
    if is_prose && (before.is_empty() || before.ends_with('\n')) && lexis.is("rb pl pm t") {
        let end = if lexis.is("rb") { "\n=end" } else { "\n=cut" };
        return Some(
            rest.find(end).map_or(rest.len(), |at| at + 1 + line_length(&rest[at + 1..], false)),
        );
    }
    // `$#` and `${#a}` are values, and `#[A]` is an attribute.
    let is_code = rest.starts_with('#')
        && (before.ends_with('$')
            || before.ends_with("${")
            || lexis.is("php") && rest.starts_with("#["));
    let is_comment = !is_code && lexis.line_comments().iter().any(|mark| rest.starts_with(mark));
    is_comment.then(|| line_length(rest, false))
}

/// Up to the line's end, or with `continues` to that of the first line that does not end in `\`.
fn line_length(text: &str, continues: bool) -> usize {
    let mut ends = text.match_indices('\n').map(|(at, _)| at);
    ends.find(|&at| !continues || !text[..at].trim_end_matches('\r').ends_with('\\'))
        .unwrap_or(text.len())
}

/// `text` starts with a quote, or with a bracket that serves as one.
fn quoted_length(text: &str, open: char, is_raw: bool, interpolation: Option<&str>) -> usize {
    let close = "([{<".find(open).and_then(|at| ")]}>".chars().nth(at)).unwrap_or(open);
    let (mut characters, mut depth, mut braces) = (text.char_indices().skip(1), 1, 0);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' if !is_raw => drop(characters.next()),
            '{' if braces > 0 || interpolation.is_some_and(|it| text[..=at].ends_with(it)) => {
                braces += 1
            }
            '}' if braces > 0 => braces -= 1,
            _ if braces > 0 => {}
            _ if character == close && depth == 1 => return at + 1,
            _ => depth += i32::from(character == open) - i32::from(character == close),
        }
    }
    text.len()
}

/// `text` starts with the line break before the document.
fn document_length(text: &str, end: &str) -> usize {
    let starts =
        text.match_indices('\n').map(|(at, _)| text[at + 1..].trim_start_matches([' ', '\t']));
    let mut rests = starts.filter_map(|line| line.strip_prefix(end));
    let rest = rests.find(|it| it.is_empty() || it.starts_with(['\n', '\r', ';', ',', ')', ']']));
    text.len() - rest.map_or(0, str::len)
}
