//! Whether a changed file is read, and as what. Only evidence lets one go unread.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::abridge::{self, Abridged};
use shepherd_code::chunk::Edit;
use shepherd_code::lockfile::LockChange;
use shepherd_code::notebook::Notebook;
use shepherd_code::skip::{Skip, is_lockfile};
use shepherd_code::sources::Sources;
use shepherd_code::{Versions, paths};
use shepherd_ledger::Coverage;
use shepherd_repo::{Error, FileChange, FileKind, FileStatus, Result, is_text};
use shepherd_secrets::is_secret_file;
use shepherd_team::TeamPolicy;
use shepherd_text::{count, is_utf16, pattern};

use crate::prompt::view::View;

const WAY_OUT: &str = "or list it under `ignore` in the policy";
/// What is shown from the start of a data file that is too large to compare.
const FIRST_ROWS: usize = 20;
const FIRST_BYTES: usize = 256_000;

static LFS_POINTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^version https://git-lfs\.github\.com/spec/v1\noid sha256:[0-9a-f]+\nsize [0-9]+\n$")
});

pub(super) enum Content {
    Unread(Coverage),
    /// This, whichever of its lines have moved.
    Shown(View),
    /// Its changed lines.
    Lines,
}

pub(super) fn of(file: &FileChange, sources: &Sources, team: &TeamPolicy) -> Result<Content> {
    let skipped = |skip| Content::Unread(Coverage::Skipped(skip));
    if file.paths().any(is_secret_file) {
        let is_no_longer_secret = !is_secret_file(&file.path) && file.additions() > 0;
        let way_out =
            "it was a secret file, which no model sees; rename it and edit it in separate changes";
        return Ok(if is_no_longer_secret { missed(way_out) } else { skipped(Skip::SecretFile) });
    }
    // Moving a file into a vendored folder does not take its edits out of review.
    if let Some(skip) =
        team.skip_reason(&file.path).filter(|_| team.skip_reason(file.base_path()).is_some())
    {
        return Ok(skipped(skip));
    }
    Ok(match file.kind {
        FileKind::Submodule => skipped(Skip::Submodule),
        FileKind::Symlink => Content::Lines,
        FileKind::Binary | FileKind::TooLarge => uncompared(file, sources)?,
        FileKind::Text => match packages(file, sources, team)? {
            Some(view) => Content::Shown(view),
            None => text(file, sources)?,
        },
    })
}

/// `edits` as reviewers read them. A `!` glob under `ignore` has a data file read whole.
pub(super) fn lines(
    file: &FileChange,
    edits: &[Edit],
    sources: &Sources,
    team: &TeamPolicy,
) -> Result<View> {
    let is_wanted = team.policy.ignore.exempts(&file.path.to_str_lossy());
    match abridge::sample(file, edits).filter(|_| !is_wanted) {
        Some(sample) => View::of_sample(file, &sample, edits.len(), sources),
        None => View::of(file, edits, sources),
    }
}

fn missed(reason: &str) -> Content {
    Content::Unread(Coverage::Missed(format!("{reason}, {WAY_OUT}")))
}

fn packages(file: &FileChange, sources: &Sources, team: &TeamPolicy) -> Result<Option<View>> {
    let path = file.path.to_str_lossy();
    if !is_lockfile(&path) || team.policy.ignore.exempts(&path) {
        return Ok(None);
    }
    let rows = LockChange::of(&Versions::read(&sources.change, file)?).and_then(|it| it.summary());
    Ok(rows.map(|rows| View::told(file, &rows, Some(Abridged::Packages), sources)))
}

fn text(file: &FileChange, sources: &Sources) -> Result<Content> {
    let head = sources.head_or_empty(&file.path)?;
    if head.text.starts_with("version ") && LFS_POINTER.is_match(&head.text) {
        let is_code = paths::is_source(&file.path);
        return Ok(if is_code {
            missed("code in Git LFS; store it in git")
        } else {
            Content::Unread(Coverage::Skipped(Skip::Lfs))
        });
    }
    // A shell runs what follows a false mark, which we would show as other letters.
    let may_be_misread = head.text.starts_with(|first: char| !first.is_ascii());
    if let Some(id) = file.new_id.as_ref().filter(|_| may_be_misread) {
        let bytes = sources.change.head.blob(id)?;
        if is_utf16(&bytes) && (!bytes.contains(&0) || is_plain(&bytes[2..])) {
            return Ok(missed("its byte-order mark does not fit its content; save it as UTF-8"));
        }
    }
    if head.is_notebook && file.status == FileStatus::Modified {
        let (path, Versions { old, new, .. }) =
            (file.path.to_str_lossy(), Versions::read(&sources.change, file)?);
        let cells = |json| Notebook::parse(&path, json).map(|notebook| notebook.text());
        if cells(&old) == cells(&new) {
            return Ok(Content::Unread(Coverage::Skipped(Skip::NotebookOutputs)));
        }
    }
    Ok(Content::Lines)
}

/// A file that has no hunks, for its bytes or its size.
fn uncompared(file: &FileChange, sources: &Sources) -> Result<Content> {
    let told =
        |rows: &[String], abridged| Content::Shown(View::told(file, rows, abridged, sources));
    let binary = Content::Unread(Coverage::Skipped(Skip::Binary));
    let Some(id) = &file.new_id else {
        let is_binary = file.kind == FileKind::Binary;
        return Ok(if is_binary {
            binary
        } else {
            told(&["(over 8 MiB, so not shown)".to_owned()], None)
        });
    };
    let bytes = match sources.change.head.blob(id) {
        Err(Error::TooLarge { .. }) => return Ok(missed("over 64 MiB; keep it out of git")),
        bytes => bytes?,
    };
    let start = bytes.get(..FIRST_BYTES).unwrap_or(&bytes);
    Ok(if !is_text(&bytes) {
        // Padding a script with NULs must not be a way round the review.
        let may_run = paths::is_source(&file.path) || bytes.starts_with(b"#!");
        if may_run || is_padded_text(start) {
            missed("text that holds NUL bytes; save it as UTF-8")
        } else {
            binary
        }
    } else if abridge::is_table(&file.path) {
        let text = shepherd_text::decode(start);
        // The last line may end in the middle of a credential.
        let whole_lines = text.rsplit_once('\n').map_or("", |(lines, _)| lines);
        let size = count(bytes.iter().filter(|byte| **byte == b'\n').count(), "line");
        let rows = sources
            .masker()
            .mask(whole_lines)
            .lines()
            .take(FIRST_ROWS)
            .map(str::to_owned)
            .collect();
        told(
            &[vec![format!("(it now has {size}, and starts like this)")], rows].concat(),
            Some(Abridged::Sample),
        )
    } else {
        missed("text over 8 MiB; split it, clear its outputs if it is a notebook")
    })
}

/// UTF-16 with no byte-order mark, or lines of text with one that is not. In a binary format NULs
/// come in long runs, and only PDF and `ar` are mostly lines.
fn is_padded_text(bytes: &[u8]) -> bool {
    let others: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != 0).collect();
    let lines: Vec<_> =
        bytes.split(|byte| *byte == b'\n').filter(|line| line.len() > 3).map(is_plain).collect();
    let is_mostly_lines =
        lines.first() == Some(&true) && lines.iter().filter(|it| **it).count() * 2 >= lines.len();
    let is_known = bytes.starts_with(b"%PDF") || bytes.starts_with(b"!<arch>");
    (others.len() * 5 >= bytes.len() && is_plain(&others) || is_mostly_lines) && !is_known
}

fn is_plain(bytes: &[u8]) -> bool {
    let odd = bytes.iter().filter(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    odd.count() * 20 <= bytes.len()
}
