//! Finds files by name anywhere in recent history.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::{Error, ObjectId, Repository, Result};

impl Repository {
    /// The content of each version of the `wanted` files in the index and in the newest `commits`
    /// of all branches, tags, stashes and reflogs. One over `max_bytes` is left out, and a partial
    /// clone downloads nothing. A folder that is `wanted` comes out as git's binary listing of it.
    pub fn past_files(
        &self,
        commits: usize,
        max_bytes: u64,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        let listing = (self.call("rev-list"))
            // A stale ref must not keep the others from being read.
            .arg("--ignore-missing")
            .args(["--objects", "--all", "--reflog", "--indexed-objects", "--missing=allow-any"])
            .arg(format!("--max-count={commits}"))
            .run()?;
        let mut ids = Vec::new();
        for (id, path) in listing.lines().filter_map(|line| line.split_once_str(" ")) {
            let id = ObjectId::from_output(id)?;
            ids.extend(wanted(Path::new(OsStr::from_bytes(path))).then_some(id));
        }
        let read = move |id| match self.store.read(&id, "blob", max_bytes) {
            Err(Error::TooLarge { .. } | Error::MissingObject(_)) => None,
            object => Some(object.map(|object| object.content)),
        };
        Ok(ids.into_iter().filter_map(read))
    }
}
