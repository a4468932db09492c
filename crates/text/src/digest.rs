//! Short content hashes, for identities and keys.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// 96 bits of SHA-256: short enough to keep thousands in a comment, and too long for a change's
/// author to find two texts that share one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(String);

impl Digest {
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Hasher::default();
        parts.into_iter().for_each(|part| hasher.add(part));
        hasher.digest()
    }

    /// The first seven characters, which people see and type.
    pub fn short(&self) -> String {
        self.0.chars().take(7).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Reads one that was written out in full.
impl std::str::FromStr for Digest {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_digest = text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_digest.then(|| Self(text.to_owned())).ok_or(())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Builds a [`Digest`] one part at a time.
#[derive(Debug, Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        // The length keeps ["ab", "c"] apart from ["a", "bc"].
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
    }

    /// The digest of the parts so far.
    pub fn digest(&self) -> Digest {
        Digest(short_hex(self.0.clone()))
    }
}

/// The first 24 hex digits of the SHA-256 of `bytes`, for a file name, an id or a header.
pub fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    short_hex(Sha256::new_with_prefix(bytes))
}

fn short_hex(hasher: Sha256) -> String {
    let mut hex = format!("{:x}", hasher.finalize());
    hex.truncate(24);
    hex
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sessions, ledgers and folder names hold these hashes.
    #[test]
    fn hashes_stay_the_same_between_releases() {
        assert_eq!(short_hash("abc"), "ba7816bf8f01cfea414140de");
        assert_eq!(Digest::of(["ab", "c"]).as_str(), "43ee655579de01ca739b3f95");
    }
}
