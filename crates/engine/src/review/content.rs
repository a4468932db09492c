//! Whether a changed file is read, and as what. Only evidence lets one go unread.

use shepherd_code::abridge::{self, Abridged};
use shepherd_code::chunk::{self, Edit};
use shepherd_code::lockfile::LockChange;
use shepherd_code::skip::{Skip, is_lockfile};
use shepherd_code::sources::{Source, Sources};
use shepherd_code::{Versions, paths};
use shepherd_ledger::Coverage;
use shepherd_repo::{Error, FileChange, FileKind, FileStatus, Result, is_text};
use shepherd_secrets::is_secret_file;
use shepherd_team::TeamPolicy;
use shepherd_text::count;

use crate::prompt::view::View;

const WAY_OUT: &str = "or list it under `ignore` in the policy";
/// What is shown from the start of a data file that is too large to compare.
const FIRST_ROWS: usize = 20;
const FIRST_BYTES: usize = 256_000;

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
        return Ok(skipped(Skip::SecretFile));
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
    // A shell runs the lines after a false mark, which we would show as one line of other letters.
    if file.added_lines().any(|(number, _)| number > head.line_count().max(1)) {
        return Ok(missed("its byte-order mark does not fit its content; save it as UTF-8"));
    }
    let base = head.is_notebook.then(|| sources.base(file)).transpose()?.flatten();
    let Some(base) = base.filter(|base| base.is_notebook && file.status == FileStatus::Modified)
    else {
        return Ok(Content::Lines);
    };
    let has_code = |source: &Source, number: Option<u32>| {
        number.and_then(|number| source.line(number)).is_some_and(|line| !line.is_empty())
    };
    let edits_a_cell = chunk::edits(file)
        .iter()
        .any(|edit| has_code(&head, edit.line.new_number) || has_code(&base, edit.line.old_number));
    Ok(if edits_a_cell {
        Content::Lines
    } else {
        Content::Unread(Coverage::Skipped(Skip::NotebookOutputs))
    })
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
        if may_run || is_text_between_nuls(start) {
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
        missed("text over 8 MiB; split it")
    })
}

/// As UTF-16 with no byte-order mark is. In a binary format, NULs come in long runs.
fn is_text_between_nuls(bytes: &[u8]) -> bool {
    let others = || bytes.iter().filter(|byte| **byte != 0);
    let odd = others().filter(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    others().count() * 5 >= bytes.len() && odd.count() * 20 <= others().count()
}
