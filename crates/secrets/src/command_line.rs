//! Passwords that their place gives away, with no name: after a program's own flag, or a user's name.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::assignment::bytes;
use crate::credential::Credential;
use crate::names::Promise;
use crate::values::{Form, judge};

/// A text with none of these is spared the compiling of [`PLACES`].
static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    bytes(r" -[pua]| --user|Auth|auth|Credential|login\(|onnect|(?i:identified)|@tcp\(|thin:")
});

/// One group of each alternative holds the password.
static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    bytes(
        &[
            r#"\b(?:mysql|mariadb)[a-z]*\b[^\n|;&]*? -p["']?(WORD)"#,
            r#"\b(?:sshpass|login|mongo[a-z]*)\b[^\n|;&]*? -p ?["']?(WORD)"#,
            r#"\bredis-cli\b[^\n|;&]*? -a ["']?(WORD)"#,
            r#"(?: -u ?| --user[ =])["']?[\w.@-]*:(WORD)"#,
            r#"(?:Auth|auth ?= ?|Credentials?|login)\(["'][^"'\n]*["'], *["'](WORD)["']"#,
            r#"[cC]onnect(?:ion)?\([^()\n]*, *["'][\w.@-]+["'], *["'](WORD)["']"#,
            r#"(?i:identified(?: with \w+)? by) +["']?(WORD)"#,
            r#"\w:([^\s"'`:]+)@tcp\("#,
            r#"thin:\w+/([^\s"'@]+)@"#,
        ]
        .join("|")
        .replace("WORD", r#"[!#-&(-\[\]-_a-~]+"#),
    )
});

pub(crate) fn find(text: &str) -> Vec<Credential> {
    if !SIGNS.is_match(text.as_bytes()) {
        return Vec::new();
    }
    let found = PLACES.captures_iter(text.as_bytes()).filter_map(|groups| {
        let range = groups.iter().skip(1).flatten().next()?.range();
        let value = text.get(range.clone())?;
        // `docker run -u 1000:100000` names a group.
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        let kind = judge(value, Form::Literal, "password", Promise::Password)?;
        (!is_number).then_some(Credential { kind, range })
    });
    found.collect()
}
