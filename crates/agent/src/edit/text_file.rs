//! A file's text, with what it takes to write it back as it was saved.

use std::collections::{HashMap, HashSet};

use shepherd_code::notebook::Notebook;
use shepherd_text::{decode, is_utf16};
use similar::{Algorithm, DiffTag, capture_diff_slices};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
const EMPTY_NOTEBOOK: &str =
    "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";
const UNKNOWN_ENCODING: &str = "it is not UTF-8, and its encoding is not known, so an edit can write \
    only ASCII and must leave other characters as they are. Change one line at a time, or ask for the \
    file to be saved as UTF-8";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct TextFile {
    /// With the file's own line endings. A byte of an unknown encoding reads as U+FFFD.
    pub text: String,
    bytes: Vec<u8>,
    /// The path of a notebook, whose `text` is its cells.
    notebook: Option<String>,
}

impl TextFile {
    /// `None` for a binary file.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let file = Self { text: decode(bytes).into_owned(), bytes: bytes.to_vec(), notebook: None };
        let is_whole = || file.encode(&file.text).is_ok_and(|it| it == bytes);
        (!file.text.contains('\0') && (!is_utf16(bytes) || is_whole())).then_some(file)
    }

    /// As [`Self::decode`], with a notebook as its cells.
    pub(crate) fn at(path: &str, bytes: &[u8]) -> Option<Self> {
        let is_new_notebook = bytes.is_empty() && Notebook::parse(path, EMPTY_NOTEBOOK).is_some();
        let file = Self::decode(if is_new_notebook { EMPTY_NOTEBOOK.as_bytes() } else { bytes })?;
        Some(match Notebook::parse(path, &file.text).filter(|_| str::from_utf8(bytes).is_ok()) {
            Some(notebook) => {
                Self { text: notebook.text(), notebook: Some(path.to_owned()), ..file }
            }
            None => file,
        })
    }

    /// The file's bytes once its text is `text`. The error is for the model.
    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        if let Some(path) = &self.notebook {
            let json = decode(&self.bytes);
            let edited = match Notebook::parse(path, &json) {
                Some(old) if Notebook::parse(path, text).is_none() => old.with_text(text)?,
                _ => text.to_owned(),
            };
            return Self { notebook: None, ..self.clone() }.encode(&edited);
        }
        if is_utf16(&self.bytes) {
            let pair =
                if self.bytes.starts_with(b"\xFE") { u16::to_be_bytes } else { u16::to_le_bytes };
            return Ok([0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(pair).collect());
        }
        let (mark, body, text) = match self.bytes.strip_prefix(UTF8_BOM) {
            Some(body) => (
                UTF8_BOM,
                body,
                text.strip_prefix('\u{feff}')
                    .filter(|_| !self.text.starts_with('\u{feff}'))
                    .unwrap_or(text),
            ),
            None => (&[][..], &self.bytes[..], text),
        };
        match str::from_utf8(body) {
            Ok(_) => Ok([mark, text.as_bytes()].concat()),
            Err(_) => {
                Ok([mark, &keeping_foreign_bytes(body, text).ok_or(UNKNOWN_ENCODING)?].concat())
            }
        }
    }
}

/// `new` with every character outside ASCII as the bytes that it was read from in `old`. `None` if
/// it has one that is new, or that could have been read from different bytes.
fn keeping_foreign_bytes(old: &[u8], new: &str) -> Option<Vec<u8>> {
    let bytes: Vec<_> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let read: Vec<_> = bytes.iter().map(|line| String::from_utf8_lossy(line)).collect();
    let read: Vec<&str> = read.iter().map(AsRef::as_ref).collect();
    let lines: Vec<_> = new.split_inclusive('\n').collect();
    // Of two lines that read alike, there is no telling which an edit of several lines has kept.
    let start = read.iter().zip(&lines).take_while(|(a, b)| a == b).count();
    let end = read[start..]
        .iter()
        .rev()
        .zip(lines[start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let spellings: HashMap<_, _> = read.iter().zip(&bytes).collect();
    let twins: HashSet<_> = read
        .iter()
        .zip(&bytes)
        .filter(|(line, own)| spellings[line] != *own)
        .map(|it| it.0)
        .collect();
    let edited = &read[start..read.len() - end];
    let is_one_line = edited.len() == 1 && lines.len() == read.len();
    if !is_one_line && edited.iter().any(|line| twins.contains(line)) {
        return None;
    }
    let mut written = bytes[..start].concat();
    let (after, bytes) = (bytes[bytes.len() - end..].concat(), &bytes[start..]);
    let lines = &lines[start..lines.len() - end];
    for step in capture_diff_slices(Algorithm::Myers, edited, lines) {
        let (kind, was, is) = step.as_tag_tuple();
        if kind == DiffTag::Equal {
            written.extend(bytes[was].concat());
            continue;
        }
        for line in &lines[is] {
            let mut ways = bytes[was.clone()].iter().filter_map(|old| respelt(line, old));
            let first = if line.is_ascii() { line.as_bytes().to_vec() } else { ways.next()? };
            written.extend(ways.all(|other| other == first).then_some(first)?);
        }
    }
    Some([written, after].concat())
}

/// `line`, with the foreign runs of `old` in place of its own, if they read the same.
fn respelt(line: &str, old: &[u8]) -> Option<Vec<u8>> {
    // In Shift-JIS, GBK and Big5, a character's second byte may be a letter or `\`.
    let runs = |bytes: &'_ [u8]| -> Vec<Vec<u8>> {
        let is_foreign = |at: usize| {
            !bytes[at].is_ascii() || (bytes[at] >= b'@' && at > 0 && !bytes[at - 1].is_ascii())
        };
        let places: Vec<_> = (0..bytes.len()).collect();
        let runs = places.chunk_by(|a, b| is_foreign(*a) == is_foreign(*b));
        runs.map(|run| run.iter().map(|at| bytes[*at]).collect()).collect()
    };
    let mut foreign = runs(old).into_iter().filter(|run| !run.is_ascii());
    let mut written = Vec::new();
    for run in runs(line.as_bytes()) {
        let is_same = |old: &Vec<u8>| String::from_utf8_lossy(old).as_bytes() == run;
        written.extend(if run.is_ascii() { run } else { foreign.next().filter(is_same)? });
    }
    foreign.next().is_none().then_some(written)
}

/// The ending of most of the lines, or `None` if no line ends.
pub(crate) fn line_ending(text: &str) -> Option<&'static str> {
    let lines = text.matches('\n').count();
    (lines > 0).then(|| if text.matches("\r\n").count() * 2 > lines { "\r\n" } else { "\n" })
}

pub(crate) fn with_line_ending(text: &str, ending: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', ending)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let saved: [&[u8]; 4] =
            [b"\xC3\xA9", b"\xEF\xBB\xBF\xC3\xA9", b"\xFF\xFE\xE9\0", b"\xFE\xFF\0\xE9"];
        for bytes in saved {
            let file = TextFile::decode(bytes).unwrap();
            assert_eq!(file.text, "é");
            assert_eq!(file.encode("é").unwrap(), bytes);
        }
    }

    #[test]
    fn an_edit_in_an_unknown_encoding_keeps_its_bytes_and_writes_only_ascii() {
        // Shift-JIS, in which the second character ends in the byte of a backslash.
        let saved = b"a = 1; // \x8D\x87\x95\x5C\nb = 1; // \x8C\x76\n";
        let file = TextFile::decode(saved).unwrap();
        let edit = |old, new| file.encode(&file.text.replace(old, new));
        assert_eq!(
            edit("= 1", "= 22").unwrap(),
            b"a = 22; // \x8D\x87\x95\x5C\nb = 22; // \x8C\x76\n"
        );
        assert_eq!(edit("a = 1;", "c;\na = 1;").unwrap(), [b"c;\n", &saved[..]].concat());
        for (old, new) in [("b = 1;", "b = 1; // 5°"), ("\\", "/"), ("b = 1;", "\u{fffd}")] {
            assert!(edit(old, new).unwrap_err().contains("not UTF-8"), "{new}");
        }
        let twins = TextFile::decode(b"if \xE9:\n a\nif \xE8:\n b\n").unwrap();
        assert!(twins.encode("if \u{fffd}:\n b\n").is_err());
    }

    #[test]
    fn a_new_notebook_can_be_written_as_cells() {
        let written =
            TextFile::at("a.ipynb", b"").unwrap().encode("# %% cell new: code\nx\n").unwrap();
        assert!(written.starts_with(b"{"));
        assert_eq!(TextFile::at("a.ipynb", &written).unwrap().text, "# %% cell 1: code\nx\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_file_is_written_back_byte_for_byte(
            start in prop::sample::select(vec![&b""[..], UTF8_BOM, b"\xFF\xFE", b"\xFE\xFF"]),
            rest in prop::collection::vec(any::<u8>(), 0..12),
        ) {
            let bytes = [start, &rest].concat();
            if let Some(file) = TextFile::decode(&bytes) {
                prop_assert_eq!(file.encode(&file.text), Ok(bytes));
            }
        }
    }
}
