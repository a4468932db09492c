//! Findings about where a lockfile's packages come from.

use shepherd_code::Versions;
use shepherd_code::lockfile::{Alarm, LockChange};
use shepherd_code::skip::is_lockfile;
use shepherd_ledger::Severity;
use shepherd_repo::{Change, FileChange, Result};
use shepherd_text::shorten;

use super::{Hit, LOCKFILES};

const CONFIRM: &str =
    "Whoever installs from this lockfile runs that code. If it is meant, dismiss this.";

pub(super) fn hits(change: &Change) -> Result<Vec<Hit<'_>>> {
    let mut hits = Vec::new();
    for file in change.files.iter().filter(|file| is_lockfile(&file.path.file_name())) {
        let alarms = LockChange::of(&Versions::read(change, file)?).map(|it| it.alarms());
        hits.extend(alarms.into_iter().flatten().map(|alarm| hit(file, &alarm)));
    }
    Ok(hits)
}

fn hit<'a>(file: &'a FileChange, alarm: &Alarm) -> Hit<'a> {
    let (severity, title, cause, written) = match alarm {
        Alarm::NewHost { host, package, is_new_file } => (
            if *is_new_file { Severity::Medium } else { Severity::High },
            format!("New host in the lockfile: `{host}`"),
            format!("`{}` now comes from there.", package.as_deref().unwrap_or("a package")),
            Some(host),
        ),
        Alarm::Moved { package, host } => (
            Severity::High,
            format!("`{package}` now comes from `{host}`"),
            "It came from elsewhere before this change.".to_owned(),
            Some(host),
        ),
        Alarm::NewHash { package, hash, is_replaced } => (
            if *is_replaced { Severity::High } else { Severity::Low },
            format!("New hash for `{package}`: `{hash:.16}`"),
            "Its version is the same, so its content should be.".to_owned(),
            Some(hash),
        ),
        Alarm::NoHash { package } => (
            Severity::High,
            format!("`{package}` no longer has a hash"),
            "Any content is now accepted for that version.".to_owned(),
            None,
        ),
    };
    let holds_it = |(_, text): &(u32, &str)| written.is_some_and(|it| text.contains(it));
    let first_edit = || file.changed_ranges().first().map_or(1, |lines| *lines.start());
    let line = file.added_lines().find(holds_it).map_or_else(first_edit, |(line, _)| line);
    let (title, body) = (shorten(&title, 200), format!("{} {CONFIRM}", shorten(&cause, 200)));
    Hit { path: &file.path, line, lens: LOCKFILES, severity, title, body }
}
