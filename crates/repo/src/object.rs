//! Git's names for objects and its kinds of tree entry.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The full SHA-1 or SHA-256 name of a git object. Being hexadecimal, it is always safe as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectId(Arc<str>);

impl ObjectId {
    /// Accepts 40 or 64 hexadecimal digits and nothing else.
    pub fn parse(text: &str) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase().into()))
        } else {
            Err(Error::UnknownRevision(text.to_owned()))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first seven digits, for people to read.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }

    pub(crate) fn from_output(output: &[u8]) -> Result<Self> {
        Self::parse(&output.trim().to_str_lossy()).map_err(|_| Error::Malformed("an object id"))
    }

    pub(crate) fn from_raw(raw: &[u8]) -> Result<Self> {
        Self::parse(&hex::encode(raw))
    }

    pub(crate) fn to_raw(&self) -> Vec<u8> {
        hex::decode(self.as_str()).unwrap_or_default()
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl FromStr for ObjectId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl TryFrom<String> for ObjectId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        id.to_string()
    }
}

/// A file, link or submodule as a tree holds it, or `None` where there is none.
pub(crate) type Version = Option<(Mode, ObjectId)>;

/// What a tree entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Directory,
}

impl Mode {
    /// Whether this is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    /// The mode as git prints it.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Directory => "040000",
        }
    }

    /// Reads a mode; all zeros, which stands for "absent", gives `None`.
    pub(crate) fn from_octal(octal: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(octal.to_str().ok()?, 8).ok()?;
        match bits >> 12 {
            0o10 if bits & 0o100 != 0 => Some(Self::Executable),
            0o10 => Some(Self::File),
            0o12 => Some(Self::Symlink),
            0o16 => Some(Self::Submodule),
            0o04 => Some(Self::Directory),
            _ => None,
        }
    }
}

/// The hash function that a repository names its objects with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectFormat {
    Sha1,
    Sha256,
}

impl ObjectFormat {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    pub(crate) fn raw_length(self) -> usize {
        self.empty_tree().as_str().len() / 2
    }

    /// Git knows this tree without storing it.
    pub(crate) fn empty_tree(self) -> ObjectId {
        ObjectId(Arc::from(match self {
            Self::Sha1 => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            Self::Sha256 => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
        }))
    }
}
