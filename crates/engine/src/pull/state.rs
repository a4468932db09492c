//! What one run leaves for the next, kept in the hidden part of our own comments.
//!
//! The summary holds the first piece and a digest of the whole. A state too large for it continues
//! in further comments, of which there are two sets: one is written while the summary still names
//! the other, so a run that is killed in between loses nothing.
//!
//! This is a released format. A new field needs a default; any other change needs a new
//! [`RECORD_VERSION`], and a way to read the old one. The tests hold a sample of each version.

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_code::sources::Sources;
use shepherd_forge::{Body, Comment, Forge, PullSnapshot};
use shepherd_ledger::v1::OldLedger;
use shepherd_ledger::{RECORD_VERSION, Record};
use shepherd_text::Digest;

use super::repairing::Memory;
use crate::approve::StampVerdict;
use crate::base::stored::Versioned;
use crate::base::{Error, Result};
use crate::report::Spending;

/// On the summary: `VERSION.PIECES.DIGEST.FIRST_PIECE`.
pub(super) const SUMMARY_MARK: &str = "summary";
/// Beside it: which set of comments holds the further pieces, unless it is the first.
pub(super) const SET_MARK: &str = "set";
/// Also beside it, on a forge that does not say who edited a comment.
const SIGNATURE_MARK: &str = "signature";
pub(super) const FIRST_PIECE_CHARS: usize = 24_000;
pub(super) const MAX_FURTHER_PIECES: usize = 12;
const FURTHER_PIECE_CHARS: usize = 64_000;
const MAX_JSON_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State<R = Record> {
    /// The commit that the rest is about.
    pub(super) head: String,
    #[serde(rename = "ledger")]
    pub(super) record: R,
    pub(super) spending: Spending,
    /// From the last run that did any work.
    pub(super) notes: Vec<String>,
    pub(super) verdict: Option<StampVerdict>,
    /// Each command that was dealt with, and whether it was obeyed.
    pub(super) commands: BTreeMap<String, bool>,
    /// For each of them that dismissed a finding, the scope that it was about.
    #[serde(default)]
    pub(super) dismissed_scopes: BTreeMap<String, Digest>,
    /// Why the latest of them had no effect, if that could not be said where they were written.
    pub(super) ignored: Vec<String>,
    /// The keys of the comments that have been answered, in case an answer is deleted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) answered: BTreeSet<String>,
    /// What the change does, in a few sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) overview: Vec<String>,
    /// Unresolved findings that have been in a review, by their ids as people see them.
    pub(super) posted: BTreeSet<String>,
    /// Those for which this head's review had no room.
    pub(super) waiting: BTreeSet<String>,
    pub(super) repairs: Memory,
}

pub(super) enum Loaded {
    Nothing,
    Intact(Box<State>),
    /// Someone else may have written it. With the reason, as it follows "the stored state".
    Unverified(Box<State>, &'static str),
    Unreadable(&'static str),
}

/// The values of the marks that hold a state.
pub(super) struct Encoded {
    summary: String,
    pub(super) further: Vec<String>,
}

/// One of the two sets of comments that hold further pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PieceSet {
    First,
    Second,
}

impl PieceSet {
    /// The one that the summary names.
    pub(super) fn in_use(comments: &[Comment]) -> Self {
        if summary(comments).is_some_and(|it| it.text.has_mark(SET_MARK)) {
            Self::Second
        } else {
            Self::First
        }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::First { Self::Second } else { Self::First }
    }

    /// The mark of the comment that holds a further piece, counted from 0.
    pub(super) fn mark(self, index: usize) -> String {
        format!("state.{}{index}", if self == Self::First { "" } else { "b" })
    }
}

fn summary(comments: &[Comment]) -> Option<&Comment> {
    comments.iter().find(|comment| comment.text.has_mark(SUMMARY_MARK))
}

/// Differs between any two stored states.
pub(super) fn stored_mark(comments: &[Comment]) -> Option<&str> {
    summary(comments)?.text.unverified_mark(SUMMARY_MARK)
}

impl Encoded {
    pub(super) fn mark(&self) -> &str {
        &self.summary
    }

    /// Adds the marks to the summary's text.
    pub(super) fn store_in(&self, body: Body, set: PieceSet, forge: &Forge, number: u64) -> Body {
        let signature = forge.sign(number, &self.summary).map(|it| (SIGNATURE_MARK, it));
        let set = (set == PieceSet::Second).then(|| (SET_MARK, "b".to_owned()));
        let marks = signature.into_iter().chain(set).chain([(SUMMARY_MARK, self.summary.clone())]);
        marks.fold(body, |body, (name, value)| body.mark(name, value))
    }
}

impl State {
    /// Fails on what a newer release wrote, so that it is neither guessed at nor overwritten.
    pub(super) fn load(
        snapshot: &PullSnapshot,
        forge: &Forge,
        sources: &Sources,
    ) -> Result<Loaded> {
        let comments = &snapshot.comments;
        let is_newer = |comment: &&Comment| {
            let version = comment.text.mark(SUMMARY_MARK).and_then(version_of);
            comment.text.from_newer_release || version.is_some_and(|it| it > RECORD_VERSION)
        };
        if let Some(newer) = comments.iter().find(is_newer) {
            return Err(Error::Refused {
                problem: format!("a newer shepherd stored its state in {}", newer.url),
                hint: "upgrade shepherd, or delete that comment to start afresh".to_owned(),
            });
        }
        let Some(Comment { text, .. }) = summary(comments) else { return Ok(Loaded::Nothing) };
        let (value, set) = (stored_mark(comments).unwrap_or_default(), PieceSet::in_use(comments));
        // The digest in the summary vouches for the pieces, whoever has touched their comments.
        let piece =
            |index| comments.iter().find_map(|it| it.text.unverified_mark(&set.mark(index)));
        let state = match decode(value, piece) {
            Ok(Versioned::Current(state)) => state,
            Ok(Versioned::First(old)) => old.migrate(sources)?,
            Err(_) if text.edited_by_other => return Ok(Loaded::Unreadable("was edited")),
            Err(reason) => return Ok(Loaded::Unreadable(reason)),
        };
        Ok(if text.edited_by_other {
            Loaded::Unverified(Box::new(state), "was edited")
        } else if !forge.is_authentic(snapshot.pull.number, value, text.mark(SIGNATURE_MARK)) {
            Loaded::Unverified(Box::new(state), "is not signed with this token")
        } else {
            Loaded::Intact(Box::new(state))
        })
    }

    /// `None` if it is too large to store, even without the models' older reasons.
    pub(super) fn encode(&self) -> Option<Encoded> {
        let encode = |state: &Self, most_pieces| {
            let text = pack(state)?;
            let (first, rest) = text.split_at(text.len().min(FIRST_PIECE_CHARS));
            let further: Vec<_> = (rest.as_bytes().chunks(FURTHER_PIECE_CHARS))
                .map(|piece| String::from_utf8_lossy(piece).into_owned())
                .collect();
            let summary =
                format!("{RECORD_VERSION}.{}.{}.{first}", further.len(), Digest::of([&text]));
            (further.len() <= most_pieces).then_some(Encoded { summary, further })
        };
        encode(self, 1).or_else(|| {
            let mut abridged = self.clone();
            abridged.record.ledger = self.record.ledger.abridged();
            encode(&abridged, MAX_FURTHER_PIECES)
        })
    }
}

impl State<OldLedger> {
    fn migrate(self, sources: &Sources) -> Result<State> {
        Ok(State {
            head: self.head,
            record: self.record.migrate(sources)?,
            spending: self.spending,
            notes: self.notes,
            verdict: self.verdict,
            commands: self.commands,
            dismissed_scopes: self.dismissed_scopes,
            ignored: self.ignored,
            answered: self.answered,
            overview: self.overview,
            posted: self.posted,
            waiting: self.waiting,
            repairs: self.repairs,
        })
    }
}

pub(super) fn decode<'a>(
    summary: &str,
    piece: impl Fn(usize) -> Option<&'a str>,
) -> Result<Versioned<State, State<OldLedger>>, &'static str> {
    const UNREADABLE: &str = "could not be read";
    let [version, pieces, digest, first] = summary.split('.').collect::<Vec<_>>()[..] else {
        return Err(UNREADABLE);
    };
    let mut text = first.to_owned();
    text.extend((0..pieces.parse().map_err(|_| UNREADABLE)?).map_while(piece));
    if Digest::of([&text]).as_str() != digest {
        return Err("was cut short");
    }
    match version.parse() {
        Ok(1) => unpack(&text).map(Versioned::First).ok_or(UNREADABLE),
        Ok(RECORD_VERSION) => unpack(&text).map(Versioned::Current).ok_or(UNREADABLE),
        _ => Err("was written by another version of shepherd"),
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
