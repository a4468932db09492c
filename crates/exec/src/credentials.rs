//! Spots credentials in tools' settings by where they stand, whatever their shape.

use std::ops::Range;

const NAME_PARTS: &[&str] =
    &["token", "secret", "passw", "apikey", "_key", "extraheader", "credential"];
/// A user name this long, with no password after it, is taken for a token.
const SHORTEST_TOKEN: usize = 16;

/// Whether a setting of this name holds a credential.
pub fn is_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    // A credential provider is a program's name.
    !name.contains("provider")
        && (name.ends_with("pass") || NAME_PARTS.iter().any(|part| name.contains(part)))
}

/// Whether a line has a comment that keeps an old credential, as `# token = ...` does.
pub fn is_in_comment(line: &str) -> bool {
    line.split_once(['#', ';']).is_some_and(|(_, comment)| {
        is_in_url(comment) || comment.split_once('=').is_some_and(|(name, _)| is_name(name.trim()))
    })
}

pub fn is_in_url(text: &str) -> bool {
    find_in_url(text).is_some()
}

/// `text` with every URL's `user:password@` or `token@` taken out.
pub fn remove_from_urls(text: &str) -> String {
    let mut text = text.to_owned();
    while let Some(login) = find_in_url(&text) {
        text.replace_range(login, "");
    }
    text
}

fn find_in_url(text: &str) -> Option<Range<usize>> {
    text.match_indices("://").find_map(|(at, separator)| {
        let start = at + separator.len();
        let authority = text[start..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
        let (login, _) = authority.rsplit_once('@')?;
        let is_token = login.len() >= SHORTEST_TOKEN && !text[..at].ends_with("ssh");
        (login.contains(':') || is_token).then(|| start..start + login.len() + 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_tokens_leave_urls_but_user_names_stay() {
        for (url, expected) in [
            ("https://me:p@ss@host/a@b", "https://host/a@b"),
            ("https://0123456789abcdefé@host/r", "https://host/r"),
            ("http://a:b@one http://c:d@two", "http://one http://two"),
            ("https://me@host/r", "https://me@host/r"),
            ("ssh://a-very-long-user-name@host:22/r", "ssh://a-very-long-user-name@host:22/r"),
            ("git@host:r.git", "git@host:r.git"),
        ] {
            assert_eq!(remove_from_urls(url), expected);
        }
    }
}
