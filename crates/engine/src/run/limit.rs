//! The largest change that is reviewed.

use shepherd_repo::{Change, FileKind, Limit, Size, UnreadReason};
use shepherd_team::TeamPolicy;
use shepherd_text::count;

/// Room for a change of 3,000 files and 250,000 lines. A larger one is nearly always a stray folder
/// or a wrong base, and would spend the whole budget before it ended `pending`.
const LARGEST_CHANGE: Size = Size { files: 5_000, bytes: 128 << 20 };

pub(crate) fn size_limit(team: &TeamPolicy) -> Limit<'_> {
    Limit { size: LARGEST_CHANGE, is_skipped: Box::new(|path| team.skip_reason(path).is_some()) }
}

/// Skipped files are scanned for credentials, unless they were too large to read at all.
pub(crate) fn unscanned_note(change: &Change, team: &TeamPolicy) -> Option<String> {
    let untracked = change.unread.iter().filter(|file| file.reason == UnreadReason::Bulk).count();
    let tracked = change.files.iter().filter(|file| file.kind == FileKind::TooLarge);
    let tracked = tracked.filter(|file| team.skip_reason(&file.path).is_some()).count();
    let advice = if untracked > 0 { "; add stray files to .gitignore" } else { "" };
    let files = count(untracked + tracked, "skipped file");
    (untracked + tracked > 0).then(|| format!("too much to scan for credentials: {files}{advice}"))
}
