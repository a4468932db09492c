//! Three-way merges of snapshots. No merge driver or attribute takes part.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use crate::error::At;
use crate::limit::looks_binary;
use crate::object::Version;
use crate::store::{LARGEST_TEXT, Store};
use crate::{
    Change, Error, FileChange, FileStatus, Mode, ObjectId, RepoPath, Repository, Result, Snapshot,
    diff,
};

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Merged {
    Clean(Snapshot),
    /// The files that both sides changed in ways that do not combine, in order of path.
    Conflicts(Vec<RepoPath>),
}

impl Change {
    /// Makes the same change to `target`, following files that were renamed there.
    pub fn apply_to(&self, target: &Snapshot) -> Result<Merged> {
        merge(&self.base, target, &self.head)
    }
}

impl Repository {
    /// The files of commit `head` once commit `base` is merged into it.
    pub fn merge(&self, head: &ObjectId, base: &ObjectId) -> Result<Merged> {
        let common = self.snapshot(&self.merge_base(base, head)?)?;
        merge(&common, &self.snapshot(head)?, &self.snapshot(base)?)
    }
}

pub(crate) fn merge(base: &Snapshot, ours: &Snapshot, theirs: &Snapshot) -> Result<Merged> {
    if base == ours {
        return Ok(Merged::Clean(theirs.clone()));
    }
    let our_files = diff::with_renames(base, ours)?;
    let our_renames: HashMap<&RepoPath, &RepoPath> =
        our_files.iter().filter_map(|file| Some((file.old_path.as_ref()?, &file.path))).collect();

    let (mut versions, mut conflicts) = (BTreeMap::new(), BTreeSet::new());
    for file in diff::with_renames(base, theirs)? {
        let our_path = our_renames.get(file.base_path()).copied().unwrap_or(file.base_path());
        let path = file.old_path.as_ref().map_or(our_path, |_| &file.path);
        match merge_file(ours, our_path, &file)? {
            Some(version) => {
                versions.entry(our_path.clone()).or_insert(None);
                versions.insert(path.clone(), version);
            }
            None => drop(conflicts.insert(our_path.clone())),
        }
    }

    let merged = ours.with_versions(versions.clone())?;
    if conflicts.is_empty() {
        // What else went missing was displaced: one side has a file where the other has a folder.
        let changed = diff::names(ours, &merged)?.into_iter().map(|file| file.path);
        conflicts.extend(changed.filter(|path| !versions.contains_key(path)));
        for (path, version) in versions {
            if merged.version(&path)? != version {
                conflicts.insert(path);
            }
        }
    }
    Ok(if conflicts.is_empty() {
        Merged::Clean(merged)
    } else {
        Merged::Conflicts(conflicts.into_iter().collect())
    })
}

/// What becomes of the file that we have at `our_path` after `their` change. `None` is a conflict.
fn merge_file(ours: &Snapshot, our_path: &RepoPath, their: &FileChange) -> Result<Option<Version>> {
    let (old, our, new) = (their.old_version(), ours.version(our_path)?, their.new_version());
    let we_renamed = our_path != their.base_path();
    let names_clash = match their.status {
        FileStatus::Deleted => we_renamed,
        FileStatus::Renamed if *our_path != their.path => {
            we_renamed || our.is_none() || ours.version(&their.path)?.is_some()
        }
        FileStatus::Renamed | FileStatus::Added | FileStatus::Modified => false,
    };
    if names_clash {
        return Ok(None);
    }
    if let Some(version) = changed_once(&old, &our, &new) {
        return Ok(Some(version.clone()));
    }
    let (Some(old), Some(our), Some(new)) = (old, our, new) else { return Ok(None) };
    if ![old.0, our.0, new.0].into_iter().all(Mode::is_file) {
        return Ok(None);
    }
    let id = match changed_once(&old.1, &our.1, &new.1) {
        Some(id) => Some(id.clone()),
        None => merge_lines(ours, [&our.1, &old.1, &new.1])?,
    };
    Ok(changed_once(old.0, our.0, new.0).zip(id).map(Some))
}

/// The new value, unless the two sides changed it differently.
pub(crate) fn changed_once<T: PartialEq>(old: T, ours: T, theirs: T) -> Option<T> {
    if ours == old { Some(theirs) } else { (theirs == old || theirs == ours).then_some(ours) }
}

fn merge_lines(snapshot: &Snapshot, ids: [&ObjectId; 3]) -> Result<Option<ObjectId>> {
    let store = &snapshot.store;
    let mut texts: [Vec<u8>; 3] = Default::default();
    for (text, id) in texts.iter_mut().zip(ids) {
        match store.read(id, "blob", LARGEST_TEXT) {
            Err(Error::TooLarge { .. }) => return Ok(None),
            blob => *text = blob?.content,
        }
    }
    let merged = merge_text(store, texts.each_ref().map(Vec::as_slice))?;
    merged.map(|text| store.write_blob(&text)).transpose()
}

/// Merges our, the old and their content. Binary and oversized files conflict.
pub(crate) fn merge_text(store: &Store, texts: [&[u8]; 3]) -> Result<Option<Vec<u8>>> {
    if texts.iter().any(|text| text.len() as u64 > LARGEST_TEXT || looks_binary(text)) {
        return Ok(None);
    }
    let folder = tempfile::tempdir_in(store.path()).at(store.path())?;
    let files = ["ours", "old", "theirs"].map(|name| folder.path().join(name));
    files.iter().zip(texts).try_for_each(|(file, text)| fs::write(file, text).at(file))?;
    let merged = store.call("merge-file").arg("--quiet").args(&files).finish()?;
    // The status is the number of conflicts, and the result replaces our file.
    if let Some(1..=127) = merged.output.status.code() {
        return Ok(None);
    }
    merged.stdout()?;
    let [ours, ..] = &files;
    fs::read(ours).at(ours).map(Some)
}
