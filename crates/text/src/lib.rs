//! Counts, clips, hashes and escapes text.

mod digest;
mod terminal;
mod wording;

use std::borrow::Cow;

use regex::Regex;

pub use crate::digest::{Digest, Hasher, short_hash};
pub use crate::terminal::{inert, is_bidi_control, is_unprintable, without_escapes};
pub use crate::wording::{count, ending, one_line, quoted, shorten, some_of};

/// A file's bytes as text: UTF-8, or what a byte-order mark names. Other bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether the file starts with the byte-order mark of UTF-16, so that its NULs are no sign of a binary.
pub fn is_utf16(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes)
        .is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}

/// Compiles a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "every pattern is a constant that the tests compile")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
