//! What a change does to tests, and what else it adds that nobody should miss. The scans, the
//! guard and stamp's gates all take their notion of a test, a skip or a suppression from here.

pub(crate) mod calls;
pub(crate) mod credentials;
pub(crate) mod pairing;
pub(crate) mod paths;
pub(crate) mod prose;
pub(crate) mod suite;
pub(crate) mod suppressions;
mod weakened;

use shepherd_repo::{Change, Error, FileChange, FileKind, Result, Snapshot};

pub use self::paths::{is_docs, is_instructions, is_policy, is_test, is_workflow};
pub use self::suite::Certainty;
pub use self::weakened::{Weakened, Weakening, weakened_tests};
use crate::swarm::risk::words;

/// A changed file's text on both sides, unmasked. A side on which it is no text file is empty.
pub(crate) struct Versions<'a> {
    pub(crate) file: &'a FileChange,
    pub(crate) old: String,
    pub(crate) new: String,
}

impl<'a> Versions<'a> {
    pub(crate) fn read(change: &Change, file: &'a FileChange) -> Result<Self> {
        Ok(Self { file, old: old_text(change, file)?, new: new_text(change, file)? })
    }
}

fn old_text(change: &Change, file: &FileChange) -> Result<String> {
    match &file.old_id {
        Some(id) if file.old_mode.is_some_and(|mode| mode.is_file()) => text_of(&change.base, id),
        _ => Ok(String::new()),
    }
}

pub(crate) fn new_text(change: &Change, file: &FileChange) -> Result<String> {
    match &file.new_id {
        Some(id) if file.kind == FileKind::Text => text_of(&change.head, id),
        _ => Ok(String::new()),
    }
}

pub(crate) fn text_of(snapshot: &Snapshot, id: &shepherd_repo::ObjectId) -> Result<String> {
    match snapshot.blob(id) {
        Err(Error::TooLarge { .. }) => Ok(String::new()),
        bytes => Ok(String::from_utf8_lossy(&bytes?).trim_start_matches('\u{feff}').to_owned()),
    }
}

/// The names and numbers in `text`.
pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether one of the words of `name`, in any case style, is among `wanted`.
pub(crate) fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

/// Whether a line, seen alone, is neither blank nor a comment.
pub(crate) fn is_code(line: &str) -> bool {
    let starts_with = |line: &str, marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    let mut line = line.trim();
    // Code may follow the end of a block comment.
    while starts_with(line, &["/*", "*/", "* "]) {
        line = line.split_once("*/").map_or("", |(_, rest)| rest.trim_start());
    }
    !starts_with(line, &["//", "# ", "#!/", "-- ", "<!--"]) && !matches!(line, "" | "*" | "#")
}
