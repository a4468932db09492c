//! Passwords written into URLs.

use crate::credential::{Credential, CredentialKind, is_interpolated, is_placeholder, run_length};
use crate::values::looks_random;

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
        // A token may stand in the user's place.
        let token =
            user_info.strip_suffix(":x-oauth-basic").unwrap_or(user_info).trim_end_matches(':');
        if token.len() >= 20
            && !token.contains(':')
            && looks_random(token)
            && !is_interpolated(token)
        {
            return Some(Credential {
                kind: CredentialKind::Possible,
                range: start..start + token.len(),
            });
        }
        let (user, password) = user_info.split_once(':')?;
        let start = start + user.len() + 1;
        is_real(user.trim_end_matches('\\'), password).then(|| Credential {
            kind: CredentialKind::UrlPassword,
            range: start..start + password.len(),
        })
    });
    passwords.chain(webhooks(text)).collect()
}

/// Addresses whose path is the secret.
fn webhooks(text: &str) -> impl Iterator<Item = Credential> {
    const STARTS: [&str; 5] = [
        "hooks.slack.com/",
        "discord.com/api/webhooks/",
        "discordapp.com/api/webhooks/",
        ".webhook.office.com/",
        "api.telegram.org/bot",
    ];
    STARTS.into_iter().flat_map(|start| text.match_indices(start)).filter_map(|(at, start)| {
        let from = at + start.len();
        let is_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/_-:@".contains(&byte);
        let range = from..from + run_length(&text.as_bytes()[from..], is_path);
        let is_token = |part: &str| part.len() >= 20 && looks_random(part) && !is_placeholder(part);
        let kind = CredentialKind::Issued("webhook address");
        text[range.clone()].split('/').any(is_token).then_some(Credential { kind, range })
    })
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
