//! Comments and attributes that are shaped like an order to a tool, whichever tool that is.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use crate::risk::words;
use crate::{has_word, identifiers};

const ORDERS: &str = "ignore ignored disable disabled skip skipcq off suppress suppressed allow exclude \
    excl silence mute omit bypass waive nocheck nocov nocover nolint nowarn noinspection unchecked";
/// What an order applies to.
const EXTENTS: &str = "next line lines file start begin end stop once all else if block rule this";
/// A comment that starts with one of these is a remark.
const REMARKS: &str = "todo fixme note nb hack xxx bug see cf ref issue example eg e i we just so and \
    or but then to can must should will always never now also simply silently safely do don not is are \
    otherwise else default case step given when expected input output returns before after old new by \
    it turn was param return throws var";
/// Words that start like `nolint`.
const PLAIN_NO: &str = "none noop nop nope node nodes normal normalize normalise normalized note notes \
    nothing notice notify notification notifications not now north noise nonce nonzero nonnull nodoc";
/// These tell a tool how to read the file, and silence nothing.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:spdx-|frozen_string_literal:|(?:en)?coding[:=]|go:embed |language=|type: |vim?:|std::|[a-z]+://|mailto:)",
    )
});
/// `tool:order`, `tool: order`, `tool: key=value`, `tool[rule]`, `tool -e123`, `:order:`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?:
            [a-z][\w.-]+:[a-z][\w-]*(?:$|[\s=(\[,])
          | [a-z][\w.-]+:\ +(?:[\w-]+=\S+|no[\ -]\w+$|false$)
          | [a-z][\w-]+\ ?\[[A-Za-z]+[_/:-][\w/:.-]+\]$
          | [a-z]+\ +[-!]+e[a-z]*\(?\d
          | [A-Z]{3,}\ [A-Z]\ \d+
        )",
    )
});
/// Attributes that map data or guard a route, and whose names merely sound like orders.
const PRODUCT_WORDS: [&str; 17] = [
    "json",
    "xml",
    "bson",
    "yaml",
    "csv",
    "proto",
    "serde",
    "member",
    "property",
    "field",
    "null",
    "anonymous",
    "case",
    "can",
    "multiple",
    "dynamic",
    "cors",
];
const PLAIN_PRAGMAS: [&str; 8] =
    ["once", "region", "endregion", "mark", "pack", "omp", "comment", "message"];

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// `comment` is without its opening mark.
pub(super) fn is_directive(comment: &str) -> bool {
    let comment = comment.trim_end().trim_end_matches("*/").trim_end_matches("-->").trim_end();
    // A reason may follow.
    let comment = [" -- ", " - ", " // "]
        .iter()
        .fold(comment, |rest, it| rest.split(it).next().unwrap_or(rest));
    let tokens: Vec<_> = comment.split_whitespace().collect();
    let [first, rest @ ..] = tokens.as_slice() else { return false };
    let lead = identifiers(first).next().unwrap_or_default();
    let is_word = first.starts_with(|c: char| c.is_ascii_alphabetic() || "@:$".contains(c));
    if !is_word || is_among(REMARKS, lead) || HARMLESS.is_match(comment) {
        return false;
    }
    let is_order = |word: &String| is_among(ORDERS, word);
    let is_terse = |tokens: &[&str]| tokens.iter().all(|it| is_rule_or_extent(it));
    let head: Vec<_> = words(first.split(['(', '[', '=']).next().unwrap_or(first));
    let head: Vec<_> = head.into_iter().filter(|word| !word.is_empty()).collect();
    // `cppcheck-suppress`, `LCOV_EXCL_LINE`, `@codeCoverageIgnore`. Not `skipSpaces() does …`.
    let is_joined = head.iter().skip(1).any(is_order)
        && (first.contains(['@', '-', ':'])
            || !first.contains(char::is_lowercase)
            || rest.is_empty())
        && !first.ends_with([';', ')', '.', ',']);
    let is_call_for_it =
        head.iter().skip(1).any(is_order) && first.contains(['-', ':']) && first.ends_with(')');
    // `NOPMD`, `:nocov:`, `noinspection unchecked`, `skipcq: PY-1`.
    let is_negation = lead.len() > 3
        && ["no", "NO"].iter().any(|it| lead.starts_with(it))
        && !is_among(PLAIN_NO, lead)
        && !first.contains(['-', '.', '(', '_'])
        && (is_terse(rest) || is_among(ORDERS, lead) || !lead.contains(char::is_lowercase));
    let is_bare_order = head.first().is_some_and(is_order)
        && (first.contains([':', '@', '-', '_', '=']) || head.len() > 1 && rest.is_empty())
        && !first.ends_with([';', '.'])
        && (first.starts_with('@') || is_terse(rest) && (head.len() > 1 || !rest.is_empty()));
    // `istanbul ignore next`, `fmt: off`, `ReSharper disable once Rule`.
    let is_spaced = rest.split_first().is_some_and(|(order, after)| {
        words(order).first().is_some_and(is_order)
            && !order.ends_with(['.', ','])
            && (first.ends_with(':') && first.starts_with(char::is_lowercase) && after.len() < 2
                || is_terse(after))
    });
    is_joined
        || is_call_for_it
        || is_negation
        || is_bare_order
        || is_spaced
        || SETTING.is_match(comment)
}

/// Whether it is `next-line`, `E501` or `UnusedMember`, as opposed to a word of a sentence.
fn is_rule_or_extent(token: &str) -> bool {
    let token = token.trim_end_matches([',', ':']);
    is_among(EXTENTS, token)
        || token
            .chars()
            .skip(1)
            .any(|c| c.is_uppercase() || c.is_ascii_digit() || "-_/*".contains(c))
}

/// Whether `code` starts with such an attribute or pragma. Among tests, a skip is judged as a skip.
pub(super) fn is_attribute(code: &str, is_test_code: bool) -> bool {
    let preprocessed = code.strip_prefix('#').map(str::trim_start).unwrap_or_default();
    if let Some(pragma) = preprocessed.strip_prefix("pragma ") {
        let is_ending =
            has_word(pragma, &["pop", "push", "restore"]) && !pragma.contains(char::is_numeric);
        return !is_ending
            && identifiers(pragma).next().is_some_and(|it| !PLAIN_PRAGMAS.contains(&it));
    }
    if preprocessed.starts_with("nullable disable") {
        return true;
    }
    let inner = ["#![", "#[", "[[", "[", "@"].iter().find_map(|mark| code.strip_prefix(mark));
    let Some(inner) = inner else { return false };
    let inner = inner.strip_prefix("assembly: ").unwrap_or(inner);
    let end = inner.find(|c: char| !c.is_alphanumeric() && !"_.:\\".contains(c));
    let (name, arguments) = inner.split_at(end.unwrap_or(inner.len()));
    // `[skipped]` is a list, and `@ignored = 1` sets a Ruby field.
    let is_list =
        code.starts_with('[') && !code.starts_with("[[") && !name.starts_with(char::is_uppercase);
    let is_field = code.starts_with('@')
        && !name.starts_with(char::is_uppercase)
        && !(arguments.trim().is_empty() || arguments.starts_with('('));
    let name_words = words(name);
    let is_skip =
        |word: &str| word.starts_with("ignore") || word.starts_with("disable") || word == "skip";
    let is_order = |word: &String| {
        is_among(ORDERS, word) && !(is_skip(word) && (is_test_code || name_words.len() == 1))
    };
    let is_switch = ["(off)", "(disable", "(ignore)"].iter().any(|it| arguments.starts_with(it));
    !is_list
        && !is_field
        && !has_word(name, &PRODUCT_WORDS)
        && (name_words.iter().any(is_order)
            || is_switch
            || name.contains("no_sanitize")
            || name == "no_coverage")
}
