//! A changed file's text on both sides, and plain questions about a line of it.

use shepherd_repo::{Change, Error, FileChange, FileKind, Result, Snapshot};

use crate::risk::words;

/// A changed file's text on both sides, unmasked. A side on which it is no text file is empty.
pub struct Versions<'a> {
    pub file: &'a FileChange,
    pub old: String,
    pub new: String,
}

impl<'a> Versions<'a> {
    pub fn read(change: &Change, file: &'a FileChange) -> Result<Self> {
        Ok(Self { file, old: old_text(change, file)?, new: new_text(change, file)? })
    }
}

fn old_text(change: &Change, file: &FileChange) -> Result<String> {
    match &file.old_id {
        Some(id) if file.old_mode.is_some_and(|mode| mode.is_file()) => text_of(&change.base, id),
        _ => Ok(String::new()),
    }
}

pub fn new_text(change: &Change, file: &FileChange) -> Result<String> {
    match &file.new_id {
        Some(id) if file.kind == FileKind::Text => text_of(&change.head, id),
        _ => Ok(String::new()),
    }
}

pub fn text_of(snapshot: &Snapshot, id: &shepherd_repo::ObjectId) -> Result<String> {
    match snapshot.blob(id) {
        Err(Error::TooLarge { .. }) => Ok(String::new()),
        bytes => Ok(shepherd_text::decode(&bytes?).into_owned()),
    }
}

/// The names and numbers in `text`.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether `text` is one name, and nothing else.
pub fn is_name(text: &str) -> bool {
    identifiers(text).next() == Some(text)
}

/// Whether one of the words of `name`, in any case style, is among `wanted`.
pub fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

/// Whether a line, seen alone, is neither blank nor a comment.
pub fn is_code(line: &str) -> bool {
    let starts_with = |line: &str, marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    let mut line = line.trim();
    // Code may follow the end of a block comment.
    while starts_with(line, &["/*", "*/", "* "]) {
        line = line.split_once("*/").map_or("", |(_, rest)| rest.trim_start());
    }
    !starts_with(line, &["//", "# ", "#!/", "-- ", "<!--"]) && !matches!(line, "" | "*" | "#")
}
