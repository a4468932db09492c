//! Finds the files of a snapshot that hold some words.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use crate::{Error, RepoPath, Result, Snapshot};

impl Snapshot {
    /// For each of `words`, the text files that have it as a whole word. `None` if some file could
    /// not be searched, as in a partial clone.
    pub fn files_with_words(
        &self,
        words: &[&str],
    ) -> Result<Option<BTreeMap<String, BTreeSet<RepoPath>>>> {
        let mut found: BTreeMap<_, _> =
            words.iter().map(|word| ((*word).to_owned(), BTreeSet::new())).collect();
        if words.is_empty() {
            return Ok(Some(found));
        }
        let options = ["-I", "-z", "--only-matching", "--word-regexp", "--fixed-strings"];
        let call = self.store.call("grep").args(options);
        let call = call.args(words.iter().flat_map(|word| ["-e", word]));
        let output = call.args([self.tree().as_str(), "--"]).finish()?.output;
        if !output.stderr.is_empty() || !matches!(output.status.code(), Some(0 | 1)) {
            return Ok(None);
        }
        // Each match is `TREE:PATH`, a NUL, the word and a newline.
        let mut rest = output.stdout.as_slice();
        while let Some((name, after)) = rest.split_once_str("\0") {
            let parts = name.split_once_str(":").zip(after.split_once_str("\n"));
            let ((_, path), (word, next)) = parts.ok_or(Error::Malformed("a search's result"))?;
            if let Some(files) = found.get_mut(&*word.to_str_lossy()) {
                files.insert(RepoPath::from_bytes(path)?);
            }
            rest = next;
        }
        Ok(Some(found))
    }
}
