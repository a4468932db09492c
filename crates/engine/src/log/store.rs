//! One repository's records: for each run `ID.jsonl`, and its summary in `ID.json`.

#[cfg(test)]
mod fuzz;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use shepherd_repo::Repository;

use super::Summary;
use super::writer::MAX_RUN_BYTES;
use crate::base::entry::Line;
use crate::base::{Error, Folders, Result};

const MAX_TRANSCRIPTS_BYTES: u64 = 64 << 20;
const MAX_SUMMARIES_BYTES: u64 = 16 << 20;
const MAX_RUNS: usize = 2_000;

pub struct Logs {
    folder: PathBuf,
}

impl Logs {
    pub fn of(folders: &Folders, repository: &Repository) -> Self {
        Self { folder: folders.state_of("logs", repository) }
    }

    pub fn transcript(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    pub(super) fn summary_file(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// Newest first.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let ids = self.ids().map_err(Error::at(&self.folder))?;
        let mut found: Vec<_> = ids.iter().rev().filter_map(|id| self.summary(id)).collect();
        // Ids give only the second, and several runs can start within one.
        found.sort_by_cached_key(|Summary { start, .. }| {
            let written = self.summary_file(&start.id).metadata().and_then(|it| it.modified());
            std::cmp::Reverse((start.at, written.ok()))
        });
        Ok(found)
    }

    /// A run that was killed has written no summary, but its transcript says what it spent.
    fn summary(&self, id: &str) -> Option<Summary> {
        let stored = fs::read(self.summary_file(id)).ok();
        let summary = (stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
            .or_else(|| Some(Summary::of(&read(&self.transcript(id)).ok()?)))?;
        (summary.start.id == id).then_some(summary)
    }

    fn ids(&self) -> io::Result<BTreeSet<String>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
            entries => entries?,
        };
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let id =
            |name: &str| Some(name.strip_suffix(".jsonl").or(name.strip_suffix(".json"))?.into());
        Ok(names.filter_map(|name| id(&name)).collect())
    }

    /// A new file that only the user can read.
    pub(super) fn create(&self, file: &Path) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        File::options().write(true).create_new(true).mode(0o600).open(file)
    }

    /// Removes the oldest files, until one more run of the largest size fits.
    pub(super) fn make_room(&self) -> io::Result<()> {
        let (mut transcripts, mut summaries) = (MAX_RUN_BYTES as u64, 0);
        for (newer, id) in self.ids()?.iter().rev().enumerate() {
            for (file, used, most) in [
                (self.transcript(id), &mut transcripts, MAX_TRANSCRIPTS_BYTES),
                (self.summary_file(id), &mut summaries, MAX_SUMMARIES_BYTES),
            ] {
                let Ok(found) = file.metadata() else { continue };
                *used += found.len();
                if *used > most || newer + 1 >= MAX_RUNS {
                    // Another run may have removed it first.
                    let _ = fs::remove_file(file);
                }
            }
        }
        Ok(())
    }
}

/// The lines of a transcript, which may have come from another machine.
pub fn read(file: &Path) -> Result<Vec<Line>> {
    let mut bytes = Vec::new();
    (File::open(file).and_then(|it| it.take(MAX_TRANSCRIPTS_BYTES).read_to_end(&mut bytes)))
        .map_err(Error::at(file))?;
    Ok(parse(&bytes))
}

/// Leaves out a line that a kill has cut, or whose kind only a newer release knows.
fn parse(bytes: &[u8]) -> Vec<Line> {
    let text = shepherd_text::decode(bytes);
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_transcripts_make_room_and_their_summaries_stay() {
        let folder = tempfile::tempdir().unwrap();
        let logs = Logs { folder: folder.path().join("logs") };
        let ids = Vec::from_iter((10..20).map(|day| format!("202601{day}-000000-000000")));
        for id in &ids {
            logs.create(&logs.transcript(id)).unwrap().set_len(MAX_RUN_BYTES as u64).unwrap();
            logs.create(&logs.summary_file(id)).unwrap();
        }
        logs.make_room().unwrap();
        let kept: Vec<_> = ids.iter().filter(|id| logs.transcript(id).exists()).cloned().collect();
        assert_eq!(kept, ids[3..]);
        assert!(ids.iter().all(|id| logs.summary_file(id).exists()));
    }
}
