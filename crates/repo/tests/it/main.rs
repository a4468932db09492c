#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod apply;
mod capture;
mod default_branch;
mod diff;
mod faults;
mod history;
mod limit;
mod parent_branch;
mod patches;
mod paths;
mod remote;
mod scratch;
mod snapshot;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shepherd_repo::{Base, Change, Edit, Network, ObjectId, RepoPath, Repository, Snapshot};
use shepherd_testkit::repo::TestRepo;

fn open(repo: &TestRepo) -> Repository {
    Repository::discover(repo.root(), &repo.environment()).unwrap()
}

fn capture_in(repository: &Repository) -> Change {
    repository.capture(Base::Default(&repository.default_branch(None).unwrap())).unwrap()
}

fn capture(repo: &TestRepo) -> Change {
    capture_in(&open(repo))
}

fn network() -> Network<'static> {
    Network::within(Duration::from_secs(60))
}

fn path(text: &str) -> RepoPath {
    RepoPath::parse(text).unwrap()
}

fn id(text: &str) -> ObjectId {
    ObjectId::parse(text).unwrap()
}

fn text(snapshot: &Snapshot, file: &str) -> String {
    String::from_utf8(snapshot.read(&path(file)).unwrap().unwrap()).unwrap()
}

fn working(repository: &Repository) -> Snapshot {
    repository.working_snapshot().unwrap().0
}

/// `base` with each file written, or with `None` removed.
fn edited(base: &Snapshot, files: &[(&str, Option<&str>)]) -> Snapshot {
    let edits = files.iter().map(|&(file, content)| match content {
        Some(content) => Edit::Write(path(file), content.into()),
        None => Edit::Remove(path(file)),
    });
    base.edited(edits).unwrap()
}

fn change_to(base: &Snapshot, files: &[(&str, Option<&str>)]) -> Change {
    Change::between(base, &edited(base, files)).unwrap()
}

/// Each changed file as `Status path`.
fn summary(change: &Change) -> Vec<String> {
    change.files.iter().map(|file| format!("{:?} {}", file.status, file.path)).collect()
}

/// The content of every file below `folder`.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().to_owned(), fs::read(file.path()).unwrap())).collect()
}

fn write_script(file: &Path, body: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

fn numbered(count: u32) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}
