//! Paths inside a repository.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use shepherd_text::is_unprintable;

/// A path below a repository's root: any bytes git allows, and never absolute, `..` or inside `.git`.
///
/// It is displayed and serialised as itself when that is safe and exact, and otherwise in git's
/// C-style quotes. [`RepoPath::parse`] reads both forms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RepoPath(Arc<[u8]>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path:?} is not a path in the repository: {reason}")]
pub struct InvalidPath {
    path: String,
    reason: &'static str,
}

impl RepoPath {
    /// Takes `bytes` literally, apart from dropping `.` and empty components.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidPath> {
        let parts: Vec<&[u8]> =
            bytes.split_str("/").filter(|part| !matches!(*part, b"" | b".")).collect();
        let reason = if bytes.starts_with(b"/") {
            "it is absolute"
        } else if parts.is_empty() {
            "it names no file"
        } else if bytes.contains(&0) {
            "it holds a NUL byte"
        } else if parts.iter().any(|part| part == b"..") {
            "it holds `..`"
        } else if parts.iter().any(|part| part.eq_ignore_ascii_case(b".git")) {
            "it is inside `.git`"
        } else {
            return Ok(Self(parts.join(&b'/').into()));
        };
        Err(InvalidPath { path: bytes.to_str_lossy().into_owned(), reason })
    }

    /// Takes a relative file system path literally.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InvalidPath> {
        Self::from_bytes(path.as_ref().as_os_str().as_bytes())
    }

    /// Reads a path as it is displayed, or as a person or a model would type it.
    pub fn parse(text: &str) -> Result<Self, InvalidPath> {
        let text = text.trim();
        match text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).and_then(unquote) {
            Some(bytes) => Self::from_bytes(&bytes),
            None => Self::from_bytes(text.as_bytes()),
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The unquoted path, for matching against patterns. To show it, use `Display`.
    pub fn to_str_lossy(&self) -> Cow<'_, str> {
        self.0.to_str_lossy()
    }

    /// The last component, unquoted.
    pub fn file_name(&self) -> Cow<'_, str> {
        self.components().next_back().unwrap_or_default().to_str_lossy()
    }

    pub fn extension(&self) -> Option<&str> {
        self.as_path().extension()?.to_str()
    }

    /// The folder that holds this path, or `None` at the root.
    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once_str("/").map(|(parent, _)| Self(parent.into()))
    }

    /// The folders above this path, nearest first, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> Result<Self, InvalidPath> {
        Self::from_path(self.as_path().join(relative))
    }

    /// Whether this path is `folder` or lies below it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        self.as_path().starts_with(folder)
    }

    pub(crate) fn components(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/')
    }
}

/// Joiners are escaped too, or two different paths could look the same.
fn needs_escape(character: char) -> bool {
    is_unprintable(character) || matches!(character, '\u{200c}' | '\u{200d}')
}

/// Bytes in git's C-style quotes.
pub(crate) struct Quoted<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_char('"')?;
        for (start, end, character) in self.0.char_indices() {
            match character {
                '\n' => formatter.write_str("\\n")?,
                '\t' => formatter.write_str("\\t")?,
                '"' | '\\' => write!(formatter, "\\{character}")?,
                _ if character == char::REPLACEMENT_CHARACTER || needs_escape(character) => {
                    self.0[start..end]
                        .iter()
                        .try_for_each(|byte| write!(formatter, "\\{byte:03o}"))?;
                }
                _ => formatter.write_char(character)?,
            }
        }
        formatter.write_char('"')
    }
}

fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut bytes = text.bytes();
    let mut unquoted = Vec::new();
    while let Some(byte) = bytes.next() {
        unquoted.push(match byte {
            b'\\' => match bytes.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                escaped @ (b'"' | b'\\') => escaped,
                digit => {
                    u8::from_str_radix([digit, bytes.next()?, bytes.next()?].to_str().ok()?, 8)
                        .ok()?
                }
            },
            _ => byte,
        });
    }
    Some(unquoted)
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Ok(text)
                if !text.starts_with('"')
                    && text.trim() == text
                    && !text.contains(needs_escape) =>
            {
                formatter.pad(text)
            }
            _ => formatter.pad(&Quoted(&self.0).to_string()),
        }
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Quoted(&self.0), formatter)
    }
}

impl AsRef<Path> for RepoPath {
    fn as_ref(&self) -> &Path {
        self.as_path()
    }
}

impl FromStr for RepoPath {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        Self::parse(text)
    }
}

impl TryFrom<String> for RepoPath {
    type Error = InvalidPath;

    fn try_from(text: String) -> Result<Self, InvalidPath> {
        Self::parse(&text)
    }
}

impl From<RepoPath> for String {
    fn from(path: RepoPath) -> Self {
        path.to_string()
    }
}
