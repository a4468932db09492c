//! Counts, clips, hashes and escapes text.

mod digest;
mod terminal;
mod wording;

use regex::Regex;

pub use crate::digest::{Digest, Hasher, short_hash};
pub use crate::terminal::{inert, is_bidi_control, is_unprintable, without_escapes};
pub use crate::wording::{count, ending, one_line, quoted, shorten, some_of};

/// Compiles a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "every pattern is a constant that the tests compile")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
