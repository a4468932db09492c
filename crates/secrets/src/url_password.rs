//! Passwords written into URLs.

use crate::credential::{Credential, CredentialKind, is_interpolated, is_placeholder, run_length};

/// What documentation and local development set-ups use as a password.
const STOCK_PASSWORDS: [&str; 16] = [
    "password",
    "passwd",
    "pass",
    "pwd",
    "secret",
    "token",
    "test",
    "admin",
    "root",
    "guest",
    "postgres",
    "mysql",
    "bar",
    "mypassword",
    "mypass",
    "x-oauth-basic",
];

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let passwords = text.match_indices("://").filter_map(|(at, separator)| {
        let start = at + separator.len();
        let rest = &text.as_bytes()[start..];
        let length = run_length(rest, |byte| byte.is_ascii_graphic() && !b"/\"'`".contains(&byte));
        // Java's properties files put a backslash before these. Before anything else, one ends the URL.
        let is_end = |&at: &usize| {
            rest[at] == b'\\' && !rest.get(at + 1).is_some_and(|it| b":=#!".contains(it))
        };
        let length = (0..length).find(is_end).unwrap_or(length);
        let (user_info, _host) = text[start..start + length].rsplit_once('@')?;
        let (user, password) = user_info.split_once(':')?;
        let start = start + user.len() + 1;
        is_real(user.trim_end_matches('\\'), password).then(|| Credential {
            kind: CredentialKind::UrlPassword,
            range: start..start + password.len(),
        })
    });
    passwords.collect()
}

fn is_real(user: &str, password: &str) -> bool {
    let names_a_variable = password.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    password.len() >= 4
        && password != user
        && !names_a_variable
        && !STOCK_PASSWORDS.iter().any(|stock| password.eq_ignore_ascii_case(stock))
        && !is_interpolated(password)
        && !is_placeholder(password)
}
