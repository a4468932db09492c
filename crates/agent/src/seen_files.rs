//! What the model has seen of each file, so that no edit destroys text that it never saw.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use shepherd_text::short_hash;

use crate::agent::Agent;
use crate::session::Record;
use crate::workspace::layout::Location;

/// Line numbers start at 1.
pub(crate) const EVERY_LINE: Range<usize> = 1..usize::MAX;

/// By real path.
pub(crate) type SeenFiles = HashMap<String, Seen>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// Of what the file held when the model last read or changed it.
    digest: String,
    /// The lines of that content that it has not been shown, in order.
    unread: Vec<Range<usize>>,
}

/// How a file's present content compares with what the model has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Familiarity {
    Whole,
    UnreadFrom(usize),
    Changed,
}

impl Agent {
    pub(crate) fn familiarity(&self, file: &Location, content: &[u8]) -> Familiarity {
        match self.seen_files.lock().get(&*file.real.to_string_lossy()) {
            None => Familiarity::UnreadFrom(EVERY_LINE.start),
            Some(seen) if seen.digest != short_hash(content) => Familiarity::Changed,
            Some(seen) => match seen.unread.first() {
                Some(lines) => Familiarity::UnreadFrom(lines.start),
                None => Familiarity::Whole,
            },
        }
    }

    /// Records that the file holds `content`, and that the model knows these `lines` of it.
    pub(crate) fn note_seen(&self, file: &Location, content: &[u8], lines: Range<usize>) {
        if !self.shared.workspace.layout.on_disk {
            return;
        }
        let (path, digest) = (file.real.to_string_lossy(), short_hash(content));
        let mut files = self.seen_files.lock();
        let earlier = files.get(&*path).filter(|seen| seen.digest == digest);
        let unread = earlier.map_or(&[EVERY_LINE][..], |seen| &seen.unread);
        let seen = Seen { digest, unread: without(unread, &lines) };
        if earlier != Some(&seen) {
            self.save(&Record::Seen { path: Cow::Borrowed(&path), seen: Cow::Borrowed(&seen) });
            files.insert(path.into_owned(), seen);
        }
    }
}

fn without(ranges: &[Range<usize>], removed: &Range<usize>) -> Vec<Range<usize>> {
    let around = |range: &Range<usize>| {
        [range.start..range.end.min(removed.start), range.start.max(removed.end)..range.end]
    };
    ranges.iter().flat_map(around).filter(|range| !range.is_empty()).collect()
}
