//! A random value on a line that speaks of a credential, in a syntax that no other rule knows.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::assignment::bytes;
use crate::credential::{Credential, CredentialKind};
use crate::names::{Promise, promise_of};
use crate::values::stands_out;

/// How far from the word a value is looked for.
const REACH: usize = 160;

/// Names that may promise a secret, and then the calls, programs and users that come with one.
static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    bytes(concat!(
        r"(?i)([a-z0-9_-]*(?:passw|passph|secret|token|api.?key)[a-z0-9_-]*)",
        r#"|\bjwt\.|\bpsk\b|\bdsn\b|securestring|sqlcmd|sqlplus|ldap[a-z]+ |sessionid=|appid=|["'](?:root|admin|sa|postgres)["']"#,
    ))
});
static WORDS: LazyLock<Regex> =
    LazyLock::new(|| bytes(r"[A-Za-z0-9!#$%^&*?+_][A-Za-z0-9!#$%^&*?+_-]{9,}"));

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let (mut found, mut searched) = (Vec::new(), 0);
    for sign in SIGNS.captures_iter(text.as_bytes()) {
        let at = sign.get_match().range();
        let promises = |name: regex::bytes::Match| {
            let name = &text[name.range()];
            promise_of(name).is_some_and(|it| it != Promise::Hardly || name.starts_with("--"))
        };
        if at.end <= searched || !sign.get(1).is_none_or(promises) {
            continue;
        }
        let from =
            text.floor_char_boundary(at.start.saturating_sub(REACH)).max(searched).min(at.start);
        let from = text[from..at.start].rfind('\n').map_or(from, |end| from + end);
        let ahead = &text[at.end..text.floor_char_boundary(at.end + REACH)];
        let (line, rest) = ahead.split_once('\n').unwrap_or((ahead, ""));
        let next = rest.lines().next().unwrap_or_default();
        let goes_on = line.trim_end().ends_with(['(', '[', '{', '=']) || next.contains("value=");
        searched = at.end
            + line.len()
            + if goes_on { ahead.len().min(line.len() + 1 + next.len()) - line.len() } else { 0 };
        for word in WORDS.find_iter(&text.as_bytes()[from..searched]) {
            let range = from + word.start()..from + word.end();
            let is_code = text[range.end..].starts_with(['(', '.', '[', '/'])
                || text[..range.start].ends_with('.');
            if !is_code && stands_out(&text[range.clone()]) {
                found.push(Credential { kind: CredentialKind::Possible, range });
            }
        }
    }
    found
}
