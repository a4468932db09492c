//! Armoured private keys, however they are quoted, indented, escaped or numbered.

use std::ops::Range;

use crate::credential::{Credential, CredentialKind, run_length};

/// A base64 run this long is key material; code that only names the header has none nearby.
const SHORTEST_LINE: usize = 32;
/// Room for `Proc-Type` and similar headers before the key material.
const HEADER_GAP: usize = 256;
/// Room for quotes, indentation and line numbers between two lines, or for a short last line.
const LINE_GAP: usize = 96;

pub(crate) fn find(text: &str) -> Vec<Credential> {
    let mut found: Vec<Credential> = Vec::new();
    for (at, marker) in text.match_indices("PRIVATE KEY") {
        let label = &text.as_bytes()[at.saturating_sub(32)..at];
        let is_header = label.windows(8).any(|window| window == b"--BEGIN ");
        if is_header && found.last().is_none_or(|last| last.range.end <= at) {
            let range = key_material(text.as_bytes(), at + marker.len());
            found.extend(range.map(|range| Credential { kind: CredentialKind::PrivateKey, range }));
        }
    }
    found
}

fn key_material(bytes: &[u8], after_header: usize) -> Option<Range<usize>> {
    let mut material = long_run(bytes, after_header, HEADER_GAP)?;
    while let Some(line) = long_run(bytes, material.end, LINE_GAP) {
        material.end = line.end;
    }
    let tail = &bytes[material.end..bytes.len().min(material.end + 2 * LINE_GAP)];
    if let Some(footer) = tail.windows(5).position(|window| window == b"--END") {
        let footer_line = tail[..footer].iter().rposition(|&byte| byte == b'\n').unwrap_or(footer);
        material.end += tail[..footer_line]
            .iter()
            .rposition(|&byte| is_base64(byte))
            .map_or(0, |last| last + 1);
    }
    Some(material)
}

/// The first long base64 run that starts within `gap` bytes of `from`, and before any footer.
fn long_run(bytes: &[u8], from: usize, gap: usize) -> Option<Range<usize>> {
    let mut start = from;
    while start < bytes.len().min(from + gap) && !bytes[start..].starts_with(b"--END") {
        let length = run_length(&bytes[start..], is_base64);
        if length >= SHORTEST_LINE {
            return Some(start..start + length);
        }
        start += length.max(1);
    }
    None
}

/// The part of each line of the `key` in `text` that is to be masked.
pub(crate) fn material_by_line(text: &str, key: Range<usize>) -> Vec<Range<usize>> {
    let (mut start, mut parts) = (key.start, Vec::new());
    for line in text[key].split_inclusive('\n') {
        let content = line.trim_end_matches(['\r', '\n']);
        parts.push(start + material_start(content)..start + content.len());
        start += line.len();
    }
    parts
}

/// Where the key material starts in one line of a key, after any line number, quote or diff sign.
fn material_start(line: &str) -> usize {
    let is_separator = |character: char| !u8::try_from(character).is_ok_and(is_base64);
    let runs = || line.split(is_separator).filter(|run| !run.is_empty());
    let run = runs()
        .find(|run| run.len() >= SHORTEST_LINE)
        .or_else(|| runs().max_by_key(|run| run.len()));
    let start = run.and_then(|run| line.find(run)).unwrap_or(line.len());
    start + usize::from(line[start..].starts_with('+'))
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
