//! Credentials and secret files that a change adds. No value leaves this module.

use std::cell::{Cell, LazyCell};
use std::collections::HashSet;

use shepherd_repo::{Change, DiffLine, FileChange, FileKind, FileStatus, Hunk, LineKind, RepoPath};
use shepherd_secrets::{CredentialKind, Masker, find_credentials, is_secret_file};

use crate::{is_code, paths};

/// Each search reads all removed lines. Past this many, a credential that needs one counts as new.
const MOST_SEARCHES: usize = 200;

pub struct Leak<'a> {
    pub path: &'a RepoPath,
    pub line: u32,
    pub what: Leaked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaked {
    Credential(CredentialKind),
    /// One of the keys or tokens that this program was given.
    OwnKey,
    SecretFile,
}

/// A credential that the change only moves was there before, and is not listed.
pub fn added<'a>(change: &'a Change, masker: &Masker) -> Vec<Leak<'a>> {
    let removed = LazyCell::new(|| -> String {
        let lines = change.files.iter().flat_map(FileChange::removed_lines);
        lines.flat_map(|(_, line)| [line, "\n"]).collect()
    });
    let recognised = LazyCell::new(|| -> HashSet<&str> {
        find_credentials(&removed).into_iter().map(|it| first_line(&removed[it.range])).collect()
    });
    let searches = Cell::new(0);
    let was_there = |secret: &str| {
        let secret = first_line(secret);
        // Where it stood before, nothing may have shown the value to be a credential.
        recognised.contains(secret)
            || (searches.replace(searches.get() + 1) < MOST_SEARCHES && removed.contains(secret))
    };
    let mut leaks = Vec::new();
    for file in change.files.iter().filter(|file| file.status != FileStatus::Deleted) {
        let mut found: Vec<_> =
            file.hunks.iter().flat_map(|it| in_hunk(it, masker, was_there)).collect();
        if let Some(line) = first_line_of_secret_file(file, !found.is_empty()) {
            found = vec![(line, Leaked::SecretFile)];
        }
        // Tests are full of made-up passwords, which have no shape to tell them from real ones.
        if paths::is_test(&file.path) {
            found.retain(|(_, what)| {
                !matches!(
                    what,
                    Leaked::Credential(CredentialKind::Assignment | CredentialKind::UrlPassword)
                )
            });
        }
        found.dedup_by_key(|(line, _)| *line);
        leaks.extend(found.into_iter().map(|(line, what)| Leak { path: &file.path, line, what }));
    }
    leaks
}

fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

/// The line to point at, if the change brings in a secret file that holds something.
fn first_line_of_secret_file(file: &FileChange, has_credential: bool) -> Option<u32> {
    let is_new = file.status == FileStatus::Added || !is_secret_file(file.base_path());
    if !is_new || !is_secret_file(&file.path) {
        return None;
    }
    let mut lines = file.added_lines().filter(|(_, text)| is_code(text) && !text.starts_with('#'));
    match file.kind {
        FileKind::Binary | FileKind::TooLarge => Some(1),
        FileKind::Symlink | FileKind::Submodule => None,
        FileKind::Text if has_credential => Some(lines.next().map_or(1, |(line, _)| line)),
        // A certificate is public, and `use flake` is no value.
        FileKind::Text if file.lines().any(|line| line.text.starts_with("-----BEGIN ")) => None,
        FileKind::Text => {
            let is_environment = file.path.file_name().contains("env");
            let has_value = |text: &str| {
                text.split_once(['=', ':'])
                    .is_some_and(|(_, it)| !it.trim().trim_matches(['"', '\'']).is_empty())
            };
            lines.find(|(_, text)| !is_environment || has_value(text)).map(|(line, _)| line)
        }
    }
}

fn in_hunk(hunk: &Hunk, masker: &Masker, was_there: impl Fn(&str) -> bool) -> Vec<(u32, Leaked)> {
    // Context lines are searched too, because a private key is told by its header.
    let lines: Vec<&DiffLine> =
        hunk.lines.iter().filter(|it| it.kind != LineKind::Removed).collect();
    let mut text = String::new();
    let mut starts = Vec::new();
    for line in &lines {
        starts.push(text.len());
        text.extend([&line.text, "\n"]);
    }
    let index_of = |byte: usize| starts.partition_point(|&start| start <= byte).saturating_sub(1);
    let added_number = |line: &&DiffLine| line.new_number.filter(|_| line.kind == LineKind::Added);
    let mut found = Vec::new();
    for credential in find_credentials(&text) {
        let span =
            index_of(credential.range.start)..=index_of(credential.range.end.saturating_sub(1));
        let line = lines.get(span).and_then(|lines| lines.iter().find_map(added_number));
        if let Some(line) = line.filter(|_| !was_there(&text[credential.range])) {
            found.push((line, Leaked::Credential(credential.kind)));
        }
    }
    let own = masker.known_in(&text).filter_map(|it| added_number(lines.get(index_of(it.start))?));
    found.extend(own.map(|line| (line, Leaked::OwnKey)));
    found.sort_by_key(|(line, _)| *line);
    found
}
