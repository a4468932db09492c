//! Finds versions of files that only the history holds.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::store::LARGEST_OBJECT;
use crate::{Change, Error, Mode, ObjectId, RepoPath, Repository, Result, Snapshot};

/// A file as one commit of a change wrote it.
pub struct PastVersion {
    pub commit: ObjectId,
    /// That commit's files.
    pub files: Snapshot,
    pub path: RepoPath,
    pub blob: ObjectId,
}

/// What a push of a change sends, and its files do not show. Oldest first.
#[derive(Default)]
pub struct Past {
    /// Each version that its commits wrote and its head no longer has.
    pub versions: Vec<PastVersion>,
    pub messages: Vec<(ObjectId, String)>,
}

impl Change {
    pub fn past(&self) -> Result<Past> {
        let store = &self.head.store;
        let Some(head) = self.head_commit.as_ref().filter(|_| self.head_commit != self.merge_base)
        else {
            return Ok(Past::default());
        };
        let call = store.call("rev-list").args(["--parents", "--reverse", "--topo-order"]);
        let call = call.arg(head.as_str()).args(self.merge_base.iter().map(|it| format!("^{it}")));
        let (mut versions, mut messages) = (Vec::new(), Vec::new());
        for line in call.arg("--").run()?.lines() {
            let ids = line.fields().map(ObjectId::from_output).collect::<Result<Vec<_>>>()?;
            let Some((commit, parents)) = ids.split_first() else { continue };
            let written = store.read(commit, "commit", LARGEST_OBJECT)?.content;
            let message = written.split_once_str("\n\n").map(|(_, message)| message.to_str_lossy());
            messages.push((commit.clone(), message.unwrap_or_default().into_owned()));
            let files = Snapshot::of(store, commit)?;
            let others = parents.iter().map(|parent| Snapshot::of(store, parent));
            let mut others = others.collect::<Result<Vec<_>>>()?;
            others.extend([self.base.clone(), self.head.clone()]);
            for (path, blob) in files.only_here(&others)? {
                versions.push(PastVersion {
                    commit: commit.clone(),
                    files: files.clone(),
                    path,
                    blob,
                });
            }
        }
        if store.lender.is_partial {
            store.download(versions.iter().map(|version| &version.blob))?;
        }
        Ok(Past { versions, messages })
    }
}

impl Snapshot {
    /// The files that none of `others` has at the same path. Shared folders are not opened.
    fn only_here(&self, others: &[Self]) -> Result<Vec<(RepoPath, ObjectId)>> {
        let (mut found, mut ahead) = (Vec::new(), self.children(None)?);
        while let Some(path) = ahead.pop() {
            let Some(entry) = self.entry(&path)? else { continue };
            let elsewhere = others.iter().map(|it| it.entry(&path)).collect::<Result<Vec<_>>>()?;
            if elsewhere.iter().flatten().any(|other| other.id == entry.id) {
                continue;
            }
            match entry.mode {
                Mode::Directory => ahead.extend(self.children(Some(&path))?),
                mode if mode.is_file() => found.push((path, entry.id)),
                _ => {}
            }
        }
        Ok(found)
    }
}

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
