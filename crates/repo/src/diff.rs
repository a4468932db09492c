//! Asks git what differs between two snapshots, and reads its answer.
//!
//! The hunks are git's own, so they are the ones that a forge shows and accepts comments on.

#[cfg(test)]
mod fuzz;

use bstr::ByteSlice;

use crate::git::fields;
use crate::store::{LARGEST_TEXT, Store};
use crate::{
    DiffLine, Error, FileChange, FileKind, FileStatus, Hunk, LineEnding, LineKind, Mode, ObjectId,
    RepoPath, Result, Snapshot,
};

/// The files that differ, with no hunks and no search for renames. No file is read.
pub(crate) fn names(base: &Snapshot, head: &Snapshot) -> Result<Vec<FileChange>> {
    only_records(&compare(base, head, &[])?)
}

/// The files that differ or were renamed, with no hunks.
pub(crate) fn with_renames(base: &Snapshot, head: &Snapshot) -> Result<Vec<FileChange>> {
    download_changed(base, head)?;
    only_records(&compare(base, head, &["--find-renames"])?)
}

fn download_changed(base: &Snapshot, head: &Snapshot) -> Result<()> {
    if head.store.lender.is_partial {
        let files = names(base, head)?;
        let files = files.iter().filter(|file| file.kind != FileKind::Submodule);
        head.store.download(files.flat_map(|file| file.old_id.iter().chain(&file.new_id)))?;
    }
    Ok(())
}

pub(crate) fn with_hunks(base: &Snapshot, head: &Snapshot) -> Result<Vec<FileChange>> {
    if base == head {
        return Ok(Vec::new());
    }
    download_changed(base, head)?;
    let output = compare(base, head, &["--find-renames", "--patch"])?;
    let (mut files, patches) = parse_records(&output)?;
    // Patches come in the order of the records, so their quoted file names need not be read.
    let mut patches = parse_patches(patches)?.into_iter();
    for file in &mut files {
        // Git shows a file that became a link, or the like, as a deletion and then an addition.
        let is_retyped = file
            .old_mode
            .zip(file.new_mode)
            .is_some_and(|(old, new)| old != new && !(old.is_file() && new.is_file()));
        for _ in 0..=usize::from(is_retyped) {
            match patches.next().ok_or(Error::Malformed("a diff"))? {
                Some(hunks) => file.hunks.extend(hunks),
                None if file.kind == FileKind::Text => look_again(&head.store, file)?,
                None => {}
            }
        }
    }
    if patches.next().is_some() {
        return Err(Error::Malformed("a diff"));
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

fn compare(base: &Snapshot, head: &Snapshot, options: &[&str]) -> Result<Vec<u8>> {
    let call = head.store.call("diff-tree").args(["-r", "-z", "--raw", "--no-abbrev"]);
    let output = call.args(options).args([base.tree().as_str(), head.tree().as_str()]).run()?;
    // Two trees can hold the same files, as when one has an empty folder. But that is rare, and
    // silence must not pass for it.
    if output.is_empty() && base != head && base.entries()? != head.entries()? {
        return Err(Error::Malformed("a list of changed files"));
    }
    Ok(output)
}

/// Git calls a file binary if either side is large or has one NUL. Neither may hide new text from review.
fn look_again(store: &Store, file: &mut FileChange) -> Result<()> {
    let kind_of = |id| match store.read(id, "blob", LARGEST_TEXT) {
        Ok(blob) if is_text(&blob.content) => Ok(FileKind::Text),
        Ok(_) => Ok(FileKind::Binary),
        Err(Error::TooLarge { .. }) => Ok(FileKind::TooLarge),
        Err(error) => Err(error),
    };
    let old_id = file.old_id.as_ref().filter(|_| file.old_mode.is_some_and(Mode::is_file));
    let Some(latest) = file.new_id.as_ref().or(old_id) else { return Ok(()) };
    file.kind = kind_of(latest)?;
    if file.kind == FileKind::Text {
        let old_id = old_id.filter(|id| matches!(kind_of(id), Ok(FileKind::Text)));
        let as_utf8 = |id: Option<&ObjectId>| {
            let blob = id.map(|id| store.read(id, "blob", LARGEST_TEXT)).transpose()?;
            let bytes = blob.map(|blob| blob.content).unwrap_or_default();
            store.write_blob(shepherd_text::decode(&bytes).as_bytes())
        };
        let ids = [as_utf8(old_id)?, as_utf8(file.new_id.as_ref())?];
        let patch =
            store.call("diff").arg("--text").args(ids.iter().map(ObjectId::as_str)).run()?;
        file.hunks = parse_patches(&patch)?.into_iter().flatten().flatten().collect();
    }
    Ok(())
}

/// Text may hold a stray NUL or a byte of another encoding; a binary format is full of both.
pub fn is_text(content: &[u8]) -> bool {
    let is_odd = |c: &char| {
        (c.is_ascii_control() && !c.is_ascii_whitespace()) || *c == char::REPLACEMENT_CHARACTER
    };
    let is_mostly_plain = || {
        let text = shepherd_text::decode(content);
        text.chars().filter(is_odd).count() * 20 <= text.chars().count()
    };
    !content.contains(&0) || is_mostly_plain()
}

fn only_records(output: &[u8]) -> Result<Vec<FileChange>> {
    match parse_records(output)? {
        (files, []) => Ok(files),
        _ => Err(Error::Malformed("a list of changed files")),
    }
}

/// Nothing, or a diff. Anything else must not pass for "no change".
pub(crate) fn ensure_is_patch(output: &[u8]) -> Result<()> {
    match output.is_empty() || output.starts_with(b"diff --git ") {
        true => Ok(()),
        false => Err(Error::Malformed("a diff")),
    }
}

/// Reads the `--raw -z` records at the start of `output`, and returns what follows them.
fn parse_records(output: &[u8]) -> Result<(Vec<FileChange>, &[u8])> {
    let malformed = || Error::Malformed("a list of changed files");
    let mut files = Vec::new();
    let mut rest = output;
    while let Some(record) = rest.strip_prefix(b":") {
        let [details, path, after] = fields(record, 0).ok_or_else(malformed)?;
        let [old_mode, new_mode, old_id, new_id, letter] =
            fields(details, b' ').ok_or_else(malformed)?;
        let (mut path, mut old_path) = (RepoPath::from_bytes(path)?, None);
        rest = after;
        let status = match letter.first() {
            Some(b'A') => FileStatus::Added,
            Some(b'D') => FileStatus::Deleted,
            Some(b'R') => {
                let [new_path, after] = fields(rest, 0).ok_or_else(malformed)?;
                old_path = Some(std::mem::replace(&mut path, RepoPath::from_bytes(new_path)?));
                rest = after;
                FileStatus::Renamed
            }
            _ => FileStatus::Modified,
        };
        let (old_mode, new_mode) = (Mode::from_octal(old_mode), Mode::from_octal(new_mode));
        let old_id = old_mode.map(|_| ObjectId::from_output(old_id)).transpose()?;
        let new_id = new_mode.map(|_| ObjectId::from_output(new_id)).transpose()?;
        let kind = match new_mode.or(old_mode) {
            Some(Mode::Symlink) => FileKind::Symlink,
            Some(Mode::Submodule) => FileKind::Submodule,
            _ => FileKind::Text,
        };
        files.push(FileChange {
            path,
            old_path,
            status,
            kind,
            old_mode,
            new_mode,
            old_id,
            new_id,
            hunks: Vec::new(),
        });
    }
    Ok((files, rest.strip_prefix(b"\0").unwrap_or(rest)))
}

/// The hunks of each `diff --git` section, or `None` where git says that the files are binary.
fn parse_patches(output: &[u8]) -> Result<Vec<Option<Vec<Hunk>>>> {
    ensure_is_patch(output)?;
    let mut patches: Vec<Option<Vec<Hunk>>> = Vec::new();
    let (mut old_number, mut new_number) = (0, 0);
    // Every line of content has a sign before it, so none can pass for a header.
    for line in output.split_str("\n") {
        if line.starts_with(b"diff --git ") {
            patches.push(Some(Vec::new()));
        } else if let Some(patch) =
            patches.last_mut().filter(|_| line.starts_with(b"Binary files "))
        {
            *patch = None;
        } else if let Some(Some(hunks)) = patches.last_mut() {
            if line.starts_with(b"@@ ") {
                (old_number, new_number) =
                    parse_hunk_header(line).ok_or(Error::Malformed("a hunk"))?;
                hunks.push(Hunk {
                    old_start: old_number,
                    new_start: new_number,
                    lines: Vec::new(),
                });
            } else if let Some(hunk) = hunks.last_mut() {
                push_line(hunk, line, &mut old_number, &mut new_number);
            }
        }
    }
    Ok(patches)
}

fn parse_hunk_header(line: &[u8]) -> Option<(u32, u32)> {
    let [_, old, new, _] = fields(line, b' ')?;
    let start = |range: &[u8]| range.get(1..)?.split_str(",").next()?.to_str().ok()?.parse().ok();
    // No file that is compared has more lines than this, so counting on from here cannot overflow.
    let is_possible = |line: &u32| u64::from(*line) <= LARGEST_TEXT;
    start(old).filter(is_possible).zip(start(new).filter(is_possible))
}

fn push_line(hunk: &mut Hunk, line: &[u8], old_number: &mut u32, new_number: &mut u32) {
    let (kind, text) = match line.split_first() {
        Some((b' ', text)) => (LineKind::Context, text),
        Some((b'+', text)) => (LineKind::Added, text),
        Some((b'-', text)) => (LineKind::Removed, text),
        Some((b'\\', _)) => {
            if let Some(last) = hunk.lines.last_mut() {
                // The LF was git's own, so a CR before it is text.
                last.text.extend((last.ending == LineEnding::CrLf).then_some('\r'));
                last.ending = LineEnding::None;
            }
            return;
        }
        _ => return,
    };
    let (text, ending) =
        text.strip_suffix(b"\r").map_or((text, LineEnding::Lf), |text| (text, LineEnding::CrLf));
    let take = |number: &mut u32| std::mem::replace(number, *number + 1);
    hunk.lines.push(DiffLine {
        kind,
        old_number: (kind != LineKind::Added).then(|| take(old_number)),
        new_number: (kind != LineKind::Removed).then(|| take(new_number)),
        text: text.to_str_lossy().into_owned(),
        ending,
    });
}
