//! Tells a secret from the code, names and words that stand in the same places.

use crate::credential::{CredentialKind, is_interpolated, is_placeholder};
use crate::names::{Promise, words};

/// How a value is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// In quotes, or where no expression could stand: in XML, or after `NAME=` or `--flag`.
    Literal,
    /// It may be a variable or an expression.
    Bare,
}

/// What `value` is, given to `name`, if it may be a secret.
pub(crate) fn judge(
    value: &str,
    form: Form,
    name: &str,
    promise: Promise,
) -> Option<CredentialKind> {
    // A generated password may start with `$` too, but no variable has such a name.
    let is_variable = is_interpolated(value)
        && (value.contains(['{', '(', '[', '<', '%']) || !looks_random(value));
    if value.len() < 6 || is_variable || is_placeholder(value) || value.contains("://") {
        return None;
    }
    let is_random = looks_random(value) && !(form == Form::Bare && is_expression(value));
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    // `Password12!` is what a throwaway database is given.
    let has_every_class = has_every_class(value) && !value.to_ascii_lowercase().contains("pass");
    let is_chosen = || !is_structured(value) && !is_a_name(value, form, name);
    // A generator's alphabet has brackets too, and no pattern or format has so many kinds of symbol.
    let mut symbols: Vec<_> = value.bytes().filter(|it| b"!@#$%^&*+=".contains(it)).collect();
    symbols.sort_unstable();
    symbols.dedup();
    let is_generated = form == Form::Literal
        && !value.contains(['\\', '[', '{', '|'])
        && (has_every_class || (value.len() >= 20 && symbols.len() >= 4));
    let (is_likely, is_possible) = match promise {
        Promise::Password => {
            let is_chosen = is_chosen();
            (
                value.len() >= 10 && (is_random || (is_chosen && has_every_class)),
                is_random || is_chosen || is_generated,
            )
        }
        Promise::Key => {
            let is_chosen = form == Form::Literal && has(u8::is_ascii_digit) && is_chosen();
            (
                value.len() >= 16 && is_random,
                (value.len() >= 8 && is_random)
                    || (value.len() >= 12 && (is_chosen || is_generated)),
            )
        }
        Promise::Perhaps => (
            value.len() >= 32 && is_random && !is_structured(value),
            value.len() >= 16 && is_random,
        ),
        Promise::Hardly => (false, value.len() >= 20 && is_random && !is_structured(value)),
    };
    let kind = if is_likely { CredentialKind::Assignment } else { CredentialKind::Possible };
    (is_likely || is_possible).then_some(kind)
}

/// Whether a word is a secret on its looks alone, given only that one is spoken of nearby.
pub(crate) fn stands_out(word: &str) -> bool {
    let is_generated = word.len() >= 16 && !word.contains(['_', '-']) && looks_random(word);
    (is_generated || has_every_class(word))
        && !is_placeholder(word)
        && !is_interpolated(word)
        && !word.starts_with(['&', '*', '!', '#'])
}

fn has_every_class(value: &str) -> bool {
    let is_symbol = |byte: &u8| b"!@#$%^&*?".contains(byte);
    let classes = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase, is_symbol];
    classes.iter().all(|class| value.as_bytes().iter().any(class))
}

/// Words, names and paths stay within one class of character for long runs; random text does not.
pub(crate) fn looks_random(value: &str) -> bool {
    let letters_and_digits: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    // A capital followed by lower case is how words start, so it does not count as a switch.
    let is_switch = |pair: &&[u8]| {
        class(pair[0]) != class(pair[1])
            && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    let switches = letters_and_digits.windows(2).filter(is_switch).count();
    let has_digit = letters_and_digits.iter().any(u8::is_ascii_digit);
    // With no digit, it is told from `camelCase` by how many of its letters are capitals.
    let capitals = letters_and_digits.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_jumbled =
        letters_and_digits.len() == value.len() && value.len() >= 20 && capitals * 3 >= value.len();
    switches >= 4
        && (switches * 4 >= letters_and_digits.len() && has_digit
            || switches * 6 >= value.len() && is_jumbled)
}

fn is_expression(value: &str) -> bool {
    let is_short_path = value.contains(['.', '_'])
        && words(value).iter().any(|it| it.len() >= 4)
        && value.len() < 16;
    value.contains("::") || value.contains("->") || is_short_path
}

/// A path, a pattern, a version, a selector, a format or a list of rules.
fn is_structured(value: &str) -> bool {
    let is_version = value.trim_start_matches(['^', '~', '>', '=', 'v']).split('.').count() >= 3
        && value
            .trim_start_matches(['^', '~', '>', '=', 'v'])
            .starts_with(|c: char| c.is_ascii_digit());
    let is_path = value
        .split('/')
        .filter(|part| {
            part.len() >= 3
                && part.bytes().all(|it| it.is_ascii_lowercase() || b"-_.".contains(&it))
        })
        .count()
        >= 2;
    is_version
        || is_path
        || value.starts_with(['/', '.', '~', '^', '(', '-', ':', '\\', '&', '*'])
        || value.contains(['|', '\\', '[', '(', '<', '{'])
        || !value.bytes().any(|byte| byte.is_ascii_alphanumeric())
        || !value.is_ascii()
}

/// Whether it reads as the name of a variable, a field or a label, and not as what a person chose.
fn is_a_name(value: &str, form: Form, name: &str) -> bool {
    let (own, of_name) = (words(value), words(name));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-:# ".contains(c);
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let repeats_the_name = own.iter().any(|word| of_name.last() == Some(word));
    let is_qualified = value.contains(['.', '_', ':', '#']);
    if !value.chars().all(is_plain) {
        return form == Form::Bare && (!has_digit || value.contains(['+', '*', '/', '=', '>']));
    }
    match form {
        Form::Bare => {
            !has_digit
                || is_qualified
                || repeats_the_name
                || own.len() > 1 && !value.contains('-') && value.starts_with(char::is_lowercase)
        }
        Form::Literal if has_digit => {
            is_qualified && (repeats_the_name || !value.contains(char::is_lowercase))
        }
        Form::Literal => value.len() < 12 || is_qualified || (repeats_the_name && own.len() <= 3),
    }
}
