//! What a credential is, and the search that combines every detector.

use std::fmt;
use std::ops::Range;

use crate::{assignment, command_line, kubernetes, nearby, private_key, shapes, url_password};

/// What gave a credential away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CredentialKind {
    /// A key in the shape that one service issues, with the name of that kind of key.
    Issued(&'static str),
    /// The body of a PEM, OpenSSH or PGP private key.
    PrivateKey,
    /// The password in `scheme://user:password@host`.
    UrlPassword,
    /// A random-looking literal given to a name such as `api_key`.
    Assignment,
    /// A literal that may be a secret. It is masked, and [`find_credentials`] leaves it out.
    Possible,
}

impl fmt::Display for CredentialKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Issued(name) => name,
            Self::PrivateKey => "private key",
            Self::UrlPassword => "password in a URL",
            Self::Assignment | Self::Possible => "hard-coded secret",
        })
    }
}

/// One credential in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub kind: CredentialKind,
    /// The secret part alone, on character boundaries. Only a private key spans lines.
    pub range: Range<usize>,
}

/// Finds the credentials in `text`, in order and without overlaps.
pub fn find_credentials(text: &str) -> Vec<Credential> {
    let mut found = detect(text);
    found.retain(|it| it.kind != CredentialKind::Possible);
    merge_overlaps(found)
}

/// What each detector finds, overlaps and all.
pub(crate) fn detect(text: &str) -> Vec<Credential> {
    let mut found = private_key::find(text);
    found.extend(shapes::find(text));
    found.extend(url_password::find(text));
    found.extend(assignment::find(text));
    found.extend(command_line::find(text));
    found.extend(kubernetes::find(text));
    found.extend(nearby::find(text));
    found
}

/// Joins overlapping credentials. Of two that start together, the one listed first names the kind.
pub(crate) fn merge_overlaps(mut found: Vec<Credential>) -> Vec<Credential> {
    found.sort_by_key(|credential| credential.range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    found
}

/// Whether `value` is what documentation writes where a secret would go.
pub(crate) fn is_placeholder(value: &str) -> bool {
    const SIGNS: [&str; 15] = [
        "example",
        "placeholder",
        "redacted",
        "changeme",
        "change_me",
        "change-me",
        "your_",
        "your-",
        "_here",
        "-here",
        "dummy",
        "xxxxxx",
        "00000000",
        "***",
        "...",
    ];
    let value = value.to_ascii_lowercase();
    SIGNS.iter().any(|sign| value.contains(sign))
}

/// Whether `value` is filled in by a shell, a template or a format string, or is already masked.
pub(crate) fn is_interpolated(value: &str) -> bool {
    value.starts_with(['$', '%', '<', '[', '{'])
        || ["${", "{{", "#{", "$(", "{}", "%s"].iter().any(|sign| value.contains(sign))
}

/// The length of the run of bytes at the start of `bytes` that `belongs` accepts.
pub(crate) fn run_length(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| belongs(byte)).count()
}
