//! Replaces credentials with a mark that a later write can be checked for.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use crate::credential::{Credential, CredentialKind, detect, merge_overlaps};
use crate::private_key;

/// Written in two parts so that this file can be read and edited through the masking it defines.
pub(crate) const MASK: &str = concat!("[masked", ":secret]");

/// Local servers take keys such as `none` or `ollama`, and masking those would mangle ordinary text.
const SHORTEST_KNOWN_VALUE: usize = 8;

/// Masks every credential it can recognise, and the exact values it was given.
#[derive(Clone, Default)]
pub struct Masker {
    known: Vec<String>,
    later: LaterSecrets,
}

/// Secrets that turn up during a run, such as a key that a command prints. Clones share them.
#[derive(Clone, Default)]
pub struct LaterSecrets(Arc<RwLock<Vec<String>>>);

impl LaterSecrets {
    pub fn add(&self, secret: &str) {
        if secret.len() >= SHORTEST_KNOWN_VALUE && !secret.contains('\n') {
            self.0.write().unwrap_or_else(PoisonError::into_inner).push(secret.to_owned());
        }
    }
}

impl Masker {
    /// `known` are secrets in any shape, such as the configured provider keys and forge tokens.
    pub fn new(known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut lines = Vec::new();
        for value in known {
            let long_lines = value
                .as_ref()
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= SHORTEST_KNOWN_VALUE);
            lines.extend(long_lines.map(str::to_owned));
        }
        Self { known: lines, later: LaterSecrets::default() }
    }

    /// Also masks whatever is added to `later`.
    #[must_use]
    pub fn with_later(self, later: LaterSecrets) -> Self {
        Self { later, ..self }
    }

    /// Where the values that it was given stand in `text`.
    pub fn known_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let later = self.later.0.read().unwrap_or_else(PoisonError::into_inner);
        let values = self.known.iter().chain(later.iter());
        let found = values.flat_map(|value| text.match_indices(value.as_str()));
        Vec::from_iter(found.map(|(at, value)| at..at + value.len())).into_iter()
    }

    /// Masks `text`. Every line stays a line, and the same text always gives the same result.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = |range| Credential { kind: CredentialKind::Assignment, range };
        let mut found = Vec::from_iter(self.known_in(text).map(known));
        // A key is cut into lines before overlaps merge, or what it spares could be another secret.
        for Credential { kind, range } in detect(text) {
            let lines = match kind {
                CredentialKind::PrivateKey => private_key::material_by_line(text, range),
                _ => vec![range],
            };
            found.extend(lines.into_iter().map(|range| Credential { kind, range }));
        }
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for Credential { range, .. } in merge_overlaps(found) {
            masked.extend([&text[copied..range.start], MASK]);
            copied = range.end;
        }
        masked.push_str(&text[copied..]);
        Cow::Owned(masked)
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Masker({} known values)", self.known.len())
    }
}

/// Whether `text` holds a mask, so that writing it could replace a real value.
pub fn contains_mask(text: &str) -> bool {
    text.contains(MASK)
}

/// How many masks `text` holds. A file that quotes the mask may be edited as long as this does not grow.
pub fn count_masks(text: &str) -> usize {
    text.matches(MASK).count()
}
