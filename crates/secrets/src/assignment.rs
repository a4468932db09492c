//! Values given to a name that promises a secret, in whatever syntax.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::credential::{Credential, CredentialKind, run_length};
use crate::mask::MASK;
use crate::names::{Promise, promise_of};
use crate::values::{Form, judge};

const LONGEST_NAME: usize = 64;
/// How much may stand between a name and its value.
const LONGEST_GAP: usize = 200;
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "apikey "];

/// Every name that promises anything holds one of these.
static STEMS: LazyLock<Regex> = LazyLock::new(|| {
    bytes(r"(?i)pass|pwd?\b|secret|token|key|auth|credential|bearer|pat\b|sig=|salt")
});

/// What leads from the end of a name to its value. The group that matches is the [`Link`].
static LINKS: LazyLock<Regex> = LazyLock::new(|| {
    bytes(concat!(
        // `"name": "X", "value": …` in JSON, YAML, XML and HCL.
        r#"^(?:((?:["']|</\w+>)?,?\s+(?:\{[^{}]*?\s)?(?i:["']?(?:value|default)["']?[ \t]*[:=]|<(?:value|string)>)[ \t]*"#,
        r#"|(?:",|</\w+>)(?:"value":|<(?:value|string)>))"#,
        // `<password>…`
        r#"|((?:["']?(?: [\w:]+="[^"]*")*)>\s*(?:<!\[CDATA\[)?)"#,
        // `getenv("X") || …`
        r#"|(["']?[)\]]?[ \t]*(?:\|\||\?\?|\?:|:-|or\b)[ \t]*)"#,
        // `x = …`, with a type or without, and YAML's value on the next line.
        r#"|(\\?["']?\]?(?:\[\d*\]|\??: ?[&'\w\[\] ]{3,16}?| string)?[ \t]*(?:[:?!=]?==?>?|<-)[ \t]*(?:\r?\n[ \t]+)?"#,
        r#"|\\?["']?[ \t]*:[ \t]*(?:[|>][-+]?[ \t]*\r?\n[ \t]+|\r?\n[ \t]*(?:- |[ \t]))?)"#,
        // `define('X', …)` and `setPassword(…)`
        r#"|(["'][ \t]*,\s*(?:default ?= ?)?|\(\s*)"#,
        // `ENV X …` and `--password …`
        r#"|("?[ \t]+))"#,
    ))
});

/// From the end of one item of a YAML list, the next one.
static NEXT_ITEM: LazyLock<Regex> =
    LazyLock::new(|| bytes(r#"^["']?[ \t]*\r?\n[ \t]*- ["']?([[:graph:]&&[^"']]{8,})"#));

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Pair,
    Element,
    Fallback,
    Operator,
    Argument,
    Space,
}

impl Link {
    const ALL: [Self; 6] =
        [Self::Pair, Self::Element, Self::Fallback, Self::Operator, Self::Argument, Self::Space];
}

#[expect(clippy::expect_used, reason = "every pattern is a constant that the tests compile")]
pub(crate) fn bytes(source: &str) -> Regex {
    regex::bytes::RegexBuilder::new(source).unicode(false).build().expect("a valid pattern")
}

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(stem) = STEMS.find_at(text.as_bytes(), from) {
        let before = text.as_bytes()[from..stem.start()].iter().rev();
        let start = stem.start() - before.take_while(|byte| is_name(**byte)).count();
        let end = stem.start() + run_length(&text.as_bytes()[stem.start()..], is_name);
        let is_our_mask = text[..end].ends_with(MASK.trim_end_matches(']'));
        let named =
            (end - start <= LONGEST_NAME && !is_our_mask).then(|| given_to(text, start..end));
        let credential = named.flatten();
        from = credential.as_ref().map_or(end, |it| it.range.end);
        let is_listed = credential
            .as_ref()
            .is_some_and(|it| text[..it.range.start].trim_end_matches(['"', '\'']).ends_with("- "));
        found.extend(credential);
        while let Some(item) = NEXT_ITEM.captures(&text.as_bytes()[from..]).filter(|_| is_listed) {
            let range = item.get(1).map_or(0..0, |it| from + it.start()..from + it.end());
            if !crate::values::looks_random(&text[range.clone()]) {
                break;
            }
            from = range.end;
            found.push(Credential { kind: CredentialKind::Possible, range });
        }
    }
    found
}

fn given_to(text: &str, at: Range<usize>) -> Option<Credential> {
    let (before, name) = (&text[..at.start], &text[at.clone()]);
    let promise = if name == "Bearer" { Promise::Key } else { promise_of(name)? };
    // In an address, `key` is no key of a cache or a map.
    let promise = if promise == Promise::Hardly && before.ends_with(['?', '&']) {
        Promise::Perhaps
    } else {
        promise
    };
    let gap = &text.as_bytes()[at.end..text.len().min(at.end + LONGEST_GAP)];
    let groups = LINKS.captures(gap)?;
    let (link, written) = Link::ALL
        .into_iter()
        .zip(groups.iter().skip(1))
        .find_map(|(link, it)| Some((link, it?)))?;
    let start = at.end + written.end();
    if let Some(range) = phrase_at(text, start, name)
        .filter(|_| promise == Promise::Password && link == Link::Operator)
    {
        return Some(Credential { kind: CredentialKind::Possible, range });
    }
    let (mut range, is_quoted) = value_at(text, start, link)?;
    // A setting on a line of its own runs to the line's end, whatever punctuation it holds.
    let near = &text.as_bytes()[range.end..text.len().min(range.end + LONGEST_GAP)];
    let tail = &text[range.end..][..run_length(near, |it| it.is_ascii_graphic())];
    let starts_line = before
        .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "._".contains(c))
        .trim_end_matches([' ', '\t', '-']);
    let starts_line = starts_line.is_empty() || starts_line.ends_with('\n');
    if !is_quoted
        && starts_line
        && tail.len() > 2
        && !tail.ends_with([';', ',', ')', '{'])
        && !tail.contains(['=', '"', '\''])
    {
        range.end += tail.len();
    }
    let (value, rest) = (&text[range.clone()], &text[range.end..]);

    let is_tight = written.as_bytes() == b"=";
    let is_constant = !name.contains(|c: char| c.is_ascii_lowercase());
    let ends_line =
        rest.trim_start_matches([' ', '\t']).starts_with(['\n', '\r', '#']) || rest.is_empty();
    // No expression follows a flag, or `NAME=` in a script, a connection string or an address.
    let is_flag = name.starts_with('-') || before.trim_end_matches([' ', '\t']).ends_with("ENV");
    let is_setting = is_tight
        && (before.ends_with([';', '?', '&', '.', ':']) && !before.ends_with("self.")
            || is_constant);
    // After a colon, the next line may as well be a nested key or a block of code.
    let is_wrapped = written.as_bytes().contains(&b'\n')
        && link == Link::Operator
        && !written.as_bytes().iter().any(|it| b"=|><".contains(it));
    let ends_item =
        ends_line || (is_quoted && rest.get(1..).is_some_and(|it| !it.starts_with(':')));
    if is_wrapped && !(ends_item && crate::values::looks_random(value)) {
        return None;
    }
    let ends_in_a_year = value.bytes().rev().take_while(u8::is_ascii_digit).count() >= 4;
    let is_yaml_word = written.as_bytes() == b": "
        && ends_line
        && (ends_in_a_year || value.bytes().all(|it| it.is_ascii_lowercase() || it == b'-'));
    let is_text =
        is_yaml_word || link == Link::Element || (link == Link::Pair && rest.starts_with("</"));
    let form = if is_quoted || is_flag || is_setting || is_text || written.as_bytes() == b":-" {
        Form::Literal
    } else {
        Form::Bare
    };
    let kind = judge(value, form, name, promise)?;
    let is_sure_place = match link {
        Link::Element if !rest.trim_start().starts_with(['<', ']']) || before.ends_with("</") => {
            return None;
        }
        Link::Argument | Link::Fallback if !is_quoted && written.as_bytes() != b":-" => {
            return None;
        }
        // The next of a list of names, or the next word of a sentence.
        Link::Argument | Link::Space
            if !is_flag
                && !value.contains(|c: char| c.is_ascii_digit())
                && kind == CredentialKind::Possible =>
        {
            return None;
        }
        Link::Argument if value.contains('_') && kind == CredentialKind::Possible => return None,
        Link::Space if form == Form::Bare && !ends_line && kind == CredentialKind::Possible => {
            return None;
        }
        Link::Space => form == Form::Literal,
        _ => true,
    };
    let is_code = form == Form::Bare && !ends_line && !crate::values::looks_random(value);
    let kind = if is_sure_place { kind } else { CredentialKind::Possible };
    (!is_code).then_some(Credential { kind, range })
}

/// A quoted password with spaces in it. A message is told from one by having only plain words.
fn phrase_at(text: &str, start: usize, name: &str) -> Option<Range<usize>> {
    let rest = text.get(start..)?;
    let quote = rest.chars().next().filter(|it| matches!(it, '"' | '\''))?;
    let rest = &rest[1..rest.floor_char_boundary(LONGEST_GAP)];
    let (phrase, _) = rest
        .split_once(quote)
        .filter(|(it, _)| it.contains(' ') && !it.contains(['\n', '{', '%', '$']))?;
    let is_mixed = |word: &str| {
        word.starts_with(char::is_alphabetic) && word.contains(|c: char| c.is_ascii_digit())
    };
    let is_plain = |word: &str| word.len() >= 4 && word.bytes().all(|it| it.is_ascii_lowercase());
    let is_passphrase = phrase.split(' ').count() >= 4
        && (name.to_ascii_lowercase().ends_with("passphrase") || phrase.split(' ').all(is_plain));
    let is_message = phrase.to_ascii_lowercase().contains("pass");
    (!is_message && (is_passphrase || phrase.split(' ').any(is_mixed)))
        .then_some(start + 1..start + 1 + phrase.len())
}

/// The value that starts at `start`, and whether it is in quotes. `None` for a call, an index, or
/// the first word of a sentence.
fn value_at(text: &str, start: usize, link: Link) -> Option<(Range<usize>, bool)> {
    let rest = text.get(start..)?;
    // As in `b"…"` and `@"…"`.
    let after_prefix = rest.strip_prefix(['b', 'r', 'u', 'L', 'N', '@', '\\']).unwrap_or(rest);
    let tripled =
        ["\"\"\"", "'''"].into_iter().find_map(|quotes| after_prefix.strip_prefix(quotes));
    let quoted = tripled.map(str::trim_start).or(after_prefix.strip_prefix(['"', '\'', '`']));
    let value = quoted.unwrap_or(rest);
    let has_scheme =
        |scheme: &&str| value.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    let start = text.len() - value.len() + SCHEMES.into_iter().find(has_scheme).map_or(0, str::len);
    let ends: &[u8] = match link {
        _ if quoted.is_some() => b"\"'`\\",
        Link::Element => b"<]",
        _ => b"\"'`\\&,;()[]{}<>",
    };
    let end = start
        + run_length(&text.as_bytes()[start..], |it| it.is_ascii_graphic() && !ends.contains(&it));
    let after = &text[end..];
    let goes_on = match quoted {
        Some(_) => after.starts_with(|c: char| c == ' ' || !c.is_ascii()),
        None => {
            after.starts_with(['(', '[', '{'])
                || (after.starts_with('<') && !after.starts_with("</"))
        }
    };
    (!goes_on).then_some((start..end, quoted.is_some()))
}
