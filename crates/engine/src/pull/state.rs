//! What one run leaves for the next, kept in the hidden part of our own comments.
//!
//! The summary holds the first piece and a digest of the whole. A state too large for it continues
//! in further comments. If any piece is missing, cut or edited, nothing of it is used.
//!
//! This is a released format. A new field needs a default; any other change needs a new
//! [`LEDGER_VERSION`], and a way to read the old one. The tests hold a sample of each version.

#[cfg(test)]
mod fuzz;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_forge::Comment;
use shepherd_ledger::{LEDGER_VERSION, Ledger};
use shepherd_text::Digest;

use super::repairing::Memory;
use crate::approve::Verdict;
use crate::base::Error;
use crate::report::Spending;

/// On the summary: `VERSION.PIECES.DIGEST.FIRST_PIECE`.
pub(super) const SUMMARY_MARK: &str = "summary";
pub(super) const FIRST_PIECE_CHARS: usize = 24_000;
pub(super) const MAX_FURTHER_PIECES: usize = 5;
const FURTHER_PIECE_CHARS: usize = 64_000;
const MAX_JSON_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// The commit that the rest is about.
    pub(super) head: String,
    pub(super) ledger: Ledger,
    pub(super) spending: Spending,
    /// From the last run that did any work.
    pub(super) notes: Vec<String>,
    pub(super) verdict: Option<Verdict>,
    /// Each command that was dealt with, and whether it was obeyed.
    pub(super) commands: BTreeMap<String, bool>,
    /// Why the latest of them had no effect.
    pub(super) ignored: Vec<String>,
    /// Standing findings that have been in a review.
    pub(super) posted: BTreeSet<String>,
    /// Those for which this head's review had no room.
    pub(super) waiting: BTreeSet<String>,
    pub(super) repairs: Memory,
}

pub(super) enum Loaded {
    Nothing,
    Intact(Box<State>),
    /// With the reason, as it follows "the stored state".
    Dropped(&'static str),
}

/// The values of the marks that hold a state.
pub(super) struct Encoded {
    pub(super) summary: String,
    pub(super) further: Vec<String>,
}

/// The mark of the comment that holds a further piece, counted from 0.
pub(super) fn piece_mark(index: usize) -> String {
    format!("state.{index}")
}

impl State {
    /// Fails on what a newer release wrote, so that it is neither guessed at nor overwritten.
    pub(super) fn load(comments: &[Comment]) -> crate::base::Result<Loaded> {
        let is_newer = |comment: &&Comment| {
            let version = comment.text.mark(SUMMARY_MARK).and_then(version_of);
            comment.text.from_newer_release || version.is_some_and(|it| it > LEDGER_VERSION)
        };
        if let Some(newer) = comments.iter().find(is_newer) {
            return Err(Error::Refused {
                problem: format!("a newer shepherd stored its state in {}", newer.url),
                hint: "upgrade shepherd, or delete that comment to start afresh".to_owned(),
            });
        }
        Ok(Self::read(comments))
    }

    fn read(comments: &[Comment]) -> Loaded {
        let marked = |name: &str| comments.iter().find(|comment| comment.text.has_mark(name));
        let Some(summary) = marked(SUMMARY_MARK) else { return Loaded::Nothing };
        let Some(value) = summary.text.mark(SUMMARY_MARK) else {
            return Loaded::Dropped("was edited");
        };
        let piece = |index| marked(&piece_mark(index))?.text.mark(&piece_mark(index));
        match Self::decode(value, piece) {
            Ok(state) => Loaded::Intact(Box::new(state)),
            Err(reason) => Loaded::Dropped(reason),
        }
    }

    /// `None` if it is too large to store.
    pub(super) fn encode(&self) -> Option<Encoded> {
        let text = pack(self)?;
        let (first, rest) = text.split_at(text.len().min(FIRST_PIECE_CHARS));
        let further: Vec<_> = (rest.as_bytes().chunks(FURTHER_PIECE_CHARS))
            .map(|piece| String::from_utf8_lossy(piece).into_owned())
            .collect();
        let summary = format!("{LEDGER_VERSION}.{}.{}.{first}", further.len(), Digest::of([&text]));
        (further.len() <= MAX_FURTHER_PIECES).then_some(Encoded { summary, further })
    }

    fn decode<'a>(
        summary: &str,
        piece: impl Fn(usize) -> Option<&'a str>,
    ) -> Result<Self, &'static str> {
        const UNREADABLE: &str = "could not be read";
        let [version, pieces, digest, first] = summary.split('.').collect::<Vec<_>>()[..] else {
            return Err(UNREADABLE);
        };
        if version.parse() != Ok(LEDGER_VERSION) {
            return Err("was written by another version of shepherd");
        }
        let mut text = first.to_owned();
        text.extend((0..pieces.parse().map_err(|_| UNREADABLE)?).map_while(piece));
        if Digest::of([&text]).as_str() != digest {
            return Err("was cut short");
        }
        unpack(&text).ok_or(UNREADABLE)
    }
}

/// The number before the first dot, which is all that every version has in common.
fn version_of(stored: &str) -> Option<u32> {
    stored.split('.').next()?.parse().ok()
}

/// JSON, deflated, in base64url. `None` if it is too large to be read back.
pub(super) fn pack(value: &impl Serialize) -> Option<String> {
    let json = serde_json::to_vec(value).ok().filter(|json| json.len() as u64 <= MAX_JSON_BYTES)?;
    let mut packed = Vec::new();
    DeflateEncoder::new(json.as_slice(), Compression::default()).read_to_end(&mut packed).ok()?;
    Some(URL_SAFE_NO_PAD.encode(packed))
}

pub(super) fn unpack<T: DeserializeOwned>(text: &str) -> Option<T> {
    let packed = URL_SAFE_NO_PAD.decode(text).ok()?;
    let json = DeflateDecoder::new(packed.as_slice()).take(MAX_JSON_BYTES);
    serde_json::from_reader(std::io::BufReader::new(json)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Digests do not compress, so each takes about 17 characters.
    fn state_of(digests: u32) -> State {
        let posted = (0..digests).map(|number| Digest::of([number.to_string()]).to_string());
        State { posted: posted.collect(), ..State::default() }
    }

    fn decoded(encoded: &Encoded) -> Result<State, &'static str> {
        State::decode(&encoded.summary, |index| encoded.further.get(index).map(String::as_str))
    }

    #[test]
    fn a_large_state_continues_in_further_pieces_and_needs_them_all() {
        let state = state_of(6_000);
        let mut encoded = state.encode().unwrap();
        assert_eq!((encoded.further.len(), decoded(&encoded)), (2, Ok(state)));
        encoded.further.swap(0, 1);
        assert_eq!(decoded(&encoded), Err("was cut short"));
        encoded.further.clear();
        assert_eq!(decoded(&encoded), Err("was cut short"));
        assert!(state_of(30_000).encode().is_none());
    }

    /// Whether `whole` has all that `part` has. It may have gained fields.
    fn holds(whole: &Value, part: &Value) -> bool {
        match (whole, part) {
            (Value::Object(whole), Value::Object(part)) => {
                part.iter().all(|(name, part)| whole.get(name).is_some_and(|it| holds(it, part)))
            }
            (Value::Array(whole), Value::Array(part)) => {
                whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b))
            }
            _ => whole == part,
        }
    }

    /// Pull requests hold this format, so neither file may ever change.
    #[test]
    fn version_1_is_read_as_it_was_released() {
        let summary = include_str!("samples/state-1.txt").trim().to_owned();
        let expected = serde_json::from_str(include_str!("samples/state-1.json")).unwrap();
        let state = decoded(&Encoded { summary, further: Vec::new() }).unwrap();
        let read = serde_json::to_value(state).unwrap();
        assert!(holds(&read, &expected), "{read:#}");
    }

    #[test]
    fn another_version_and_nonsense_are_not_guessed_at() {
        let Encoded { summary, .. } = state_of(1).encode().unwrap();
        let with = |summary: String| decoded(&Encoded { summary, further: Vec::new() });
        assert_eq!(with(format!("9{summary}")), Err("was written by another version of shepherd"));
        assert_eq!(with(String::new()), Err("could not be read"));
        let nonsense = format!("{LEDGER_VERSION}.0.{}.AAAA", Digest::of(["AAAA"]));
        assert_eq!(with(nonsense), Err("could not be read"));
    }
}
