//! Finds the files in which a package manager notes where it downloaded from. Any part of a private
//! address may be a token, so none is searched for one: the whole file is hidden.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::read_text;

/// Where one tool keeps such notes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origins {
    /// Paths from the tool's folder. A name may hold one `*`, and `**` is any number of folders.
    /// A folder that matches is hidden whatever it holds.
    pub notes: &'static [&'static str],
    /// Hosts that take no login. A file that names no other stays readable.
    pub public: &'static [&'static str],
}

/// The time of an inode's last change, or `None` if there is none.
type Changed = Option<(i64, i64)>;

#[derive(Default)]
pub(super) struct Search {
    pub(super) found: Vec<PathBuf>,
    /// Every folder that was listed and file that was read.
    seen: Vec<(PathBuf, Changed)>,
}

impl Search {
    pub(super) fn of(top: &Path, origins: Origins) -> Self {
        let patterns = Vec::from_iter(origins.notes.iter().map(|it| Vec::from_iter(it.split('/'))));
        let mut pending =
            vec![(top.to_owned(), Vec::from_iter(patterns.iter().map(Vec::as_slice)))];
        let mut search = Self::default();
        while let Some((folder, patterns)) = pending.pop() {
            search.seen.push((folder.clone(), changed(&folder)));
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let mut left = Vec::new();
                let name = entry.file_name().to_string_lossy().into_owned();
                patterns.iter().for_each(|pattern| step(pattern, &name, &mut left));
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                match (left.iter().any(|rest| rest.is_empty()), is_folder) {
                    (true, true) => search.found.push(entry.path()),
                    (true, false) => search.read(entry.path(), origins.public),
                    (false, true) if !left.is_empty() => pending.push((entry.path(), left)),
                    (false, _) => {}
                }
            }
        }
        search
    }

    /// Whether a new search would find the same. This costs far less than one.
    pub(super) fn is_current(&self) -> bool {
        self.seen.iter().all(|(path, then)| changed(path) == *then)
    }

    fn read(&mut self, file: PathBuf, public: &[&str]) {
        self.seen.push((file.clone(), changed(&file)));
        if names_a_private_address(&read_text(&file), public) {
            self.found.push(file);
        }
    }
}

fn changed(path: &Path) -> Changed {
    path.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
}

/// Adds what is `left` of `pattern` once it has matched `name`.
fn step<'p>(pattern: &'p [&'p str], name: &str, left: &mut Vec<&'p [&'p str]>) {
    let fits = |wanted: &str| match wanted.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == wanted,
    };
    match pattern {
        ["**", rest @ ..] => {
            left.push(pattern);
            step(rest, name, left);
        }
        [first, rest @ ..] if fits(first) => left.push(rest),
        _ => {}
    }
}

fn names_a_private_address(text: &str, public: &[&str]) -> bool {
    // Java's properties escape the colon, and some JSON the slashes.
    let text = text.replace('\\', "");
    text.match_indices("://").any(|(at, separator)| {
        let host = text[at + separator.len()..].split(['/', '"', '\n']).next().unwrap_or_default();
        !text[..at].ends_with("file") && !public.contains(&host)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_remote_address_is_private_unless_its_host_is_listed() {
        for (text, is_private) in [
            (r"https\://corp/t0k/.lastUpdated=1", true),
            (r#"{"source": "https:\/\/corp\/t0k"}"#, true),
            ("https://open.example/a https://corp/a", true),
            ("https://t0k@open.example/a", true),
            ("https://open.example.corp/a", true),
            (r"https\://open.example/a/.lastUpdated=1", false),
            ("url = file:///home/me/db", false),
            ("a.jar>central=", false),
        ] {
            assert_eq!(names_a_private_address(text, &["open.example"]), is_private, "{text}");
        }
    }
}
