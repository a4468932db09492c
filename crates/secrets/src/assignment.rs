//! Random-looking literals given to names that promise a secret.

use std::ops::Range;

use crate::credential::{Credential, CredentialKind, is_interpolated, is_placeholder, run_length};
use crate::names::{Promise, promise_of};

const LONGEST_NAME: usize = 64;

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let mut found = Vec::new();
    let mut read_up_to = 0;
    for (at, byte) in text.bytes().enumerate() {
        if !matches!(byte, b'=' | b':') || at < read_up_to {
            continue;
        }
        let Some(value) = value_after(text, at) else { continue };
        let Some(promise) = promise_of(name_before(text, at)) else { continue };
        let range = value.range(text);
        read_up_to = range.end;
        if value.is_literal(text, &range) && looks_secret(&text[range.clone()], promise) {
            found.push(Credential { kind: CredentialKind::Assignment, range });
        }
    }
    found
}

/// The name that the operator at `at` assigns to, looking past closing quotes and a string type.
fn name_before(text: &str, at: usize) -> &str {
    let from = text.floor_char_boundary(at.saturating_sub(LONGEST_NAME));
    let target = text[from..at].trim_end_matches([' ', '\t']);
    let types = [": &str", ": &'static str", ": string", ": String", ": str", " string"];
    let target =
        types.iter().find_map(|annotation| target.strip_suffix(annotation)).unwrap_or(target);
    let target = target.trim_end_matches(['"', '\'', '\\', ']']);
    let is_name =
        |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    &target[target.trim_end_matches(is_name).len()..]
}

struct Value {
    start: usize,
    quoted: bool,
}

/// Where the value starts, if enough unbroken text follows the operator to be a secret.
fn value_after(text: &str, operator: usize) -> Option<Value> {
    let rest = &text[operator + 1..];
    let rest = rest.strip_prefix(['=', '>']).unwrap_or(rest).trim_start_matches([' ', '\t']);
    let unquoted = rest.strip_prefix("\\\"").or_else(|| rest.strip_prefix(['"', '\'', '`']));
    let value = unquoted.unwrap_or(rest);
    let value = ["Bearer ", "Basic ", "token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme))
        .unwrap_or(value);
    let is_long = value.as_bytes().get(..8)?.iter().all(u8::is_ascii_graphic);
    is_long.then_some(Value { start: text.len() - value.len(), quoted: unquoted.is_some() })
}

impl Value {
    fn range(&self, text: &str) -> Range<usize> {
        let ends: &[u8] = if self.quoted { b"\"'`\\" } else { b"\"'`\\&,;()[]{}<>" };
        let length = run_length(&text.as_bytes()[self.start..], |byte| {
            byte.is_ascii_graphic() && !ends.contains(&byte)
        });
        self.start..self.start + length
    }

    /// Unquoted text may be an expression, and quoted text may be the first word of a sentence.
    fn is_literal(&self, text: &str, range: &Range<usize>) -> bool {
        let (value, rest) = (&text[range.clone()], &text[range.end..]);
        if self.quoted {
            !rest.starts_with(' ')
        } else {
            !rest.starts_with(['(', '[', '{', '<'])
                && !value.contains("::")
                && !value.contains("->")
        }
    }
}

fn looks_secret(value: &str, promise: Promise) -> bool {
    let shortest = match promise {
        Promise::Password => 10,
        Promise::Key => 16,
    };
    value.len() >= shortest
        && !value.contains("://")
        && !is_interpolated(value)
        && !is_placeholder(value)
        && looks_random(value)
}

/// Words, names and paths stay within one class of character for long runs; random text does not.
fn looks_random(value: &str) -> bool {
    let letters_and_digits: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    // A capital followed by lower case is how words start, so it does not count as a switch.
    let is_switch = |pair: &&[u8]| {
        class(pair[0]) != class(pair[1])
            && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    let switches = letters_and_digits.windows(2).filter(is_switch).count();
    letters_and_digits.iter().any(u8::is_ascii_digit)
        && switches >= 4
        && switches * 4 >= letters_and_digits.len()
}
