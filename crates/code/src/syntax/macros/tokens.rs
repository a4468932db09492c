//! Splits C or C++ into words, literals, directives and single signs. Comments are left out.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Code,
    /// From `#` to the last token of its line, or of the lines that continue it.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) text: &'a str,
    pub(crate) start: usize,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub(crate) fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let (mut start, mut starts_line, mut in_directive) = (0, true, false);
    while let Some(rest) = source.get(start..).filter(|rest| !rest.is_empty()) {
        if let Some(length) = blank_length(rest) {
            if rest.starts_with('\n') {
                (starts_line, in_directive) = (true, false);
            }
            start += length;
            continue;
        }
        let end = start + token_length(rest);
        match tokens.last_mut().filter(|_| in_directive) {
            Some(directive) => directive.text = &source[directive.start..end],
            None => {
                in_directive = starts_line && rest.starts_with('#');
                let kind = if in_directive { Kind::Directive } else { Kind::Code };
                tokens.push(Token { kind, text: &source[start..end], start });
            }
        }
        (start, starts_line) = (end, false);
    }
    tokens
}

/// Of the white space, comment or escaped line break that `text` starts with.
fn blank_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'/', b'/', ..] => Some(text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => Some(text[2..].find("*/").map_or(text.len(), |at| at + 4)),
        [b'\\', b'\n', ..] => Some(2),
        [b'\\', b'\r', b'\n', ..] => Some(3),
        _ => text
            .chars()
            .next()
            .filter(|c| c.is_whitespace() || *c == '\u{feff}')
            .map(char::len_utf8),
    }
}

fn token_length(text: &str) -> usize {
    // `1'000` is one number.
    let is_number = text.starts_with(|c: char| c.is_ascii_digit());
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || (is_number && c == '\'');
    let word = text.find(|c| !is_part(c)).unwrap_or(text.len());
    match (&text[..word], &text[word..]) {
        ("R" | "LR" | "uR" | "UR" | "u8R", rest) if rest.starts_with('"') => {
            word + raw_length(rest)
        }
        ("", rest) if rest.starts_with(['"', '\'']) => quoted_length(rest),
        ("", rest) if rest.starts_with("::") => 2,
        ("", rest) => rest.chars().next().map_or(1, char::len_utf8),
        _ => word,
    }
}

/// A literal that is not closed ends with its line.
fn quoted_length(text: &str) -> usize {
    let mut characters = text.char_indices();
    let quote = characters.next().map(|(_, quote)| quote);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if Some(character) == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// Of `"tag(…)tag"`.
fn raw_length(text: &str) -> usize {
    let Some((tag, _)) = text[1..].split_once('(') else { return text.len() };
    let end = format!("){tag}\"");
    text.find(&end).map_or(text.len(), |at| at + end.len())
}
