//! The team's rules for models, wherever it keeps them. Reviewers and the agent both load them here.

#[cfg(test)]
mod fuzz;
mod rule_file;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

use shepherd_repo::{Entry, Error, RepoPath, Snapshot};
use shepherd_secrets::is_secret_file;

pub use self::rule_file::Applies;
use self::rule_file::{Format, RuleFile};
use crate::paths::{self, Lowered};

/// Relative to any folder. A place that ends in `/` is a folder of rule files.
const PLACES: [(&str, Format); 10] = [
    ("AGENTS.md", Format::Plain),
    ("CLAUDE.md", Format::Plain),
    (".claude/CLAUDE.md", Format::Plain),
    (".claude/rules/", Format::Claude),
    ("GEMINI.md", Format::Plain),
    (".github/copilot-instructions.md", Format::Plain),
    (".github/instructions/", Format::Copilot),
    (".cursorrules", Format::Plain),
    (".cursor/rules/", Format::Cursor),
    ("REVIEW.md", Format::Review),
];
/// As deep as Claude Code follows imports.
const MAX_IMPORT_DEPTH: usize = 5;
/// Ends the walk of a folder that links to itself.
const MAX_RULE_FILES: usize = 1_000;

/// Where instruction files are read: a snapshot, or the user's disk.
pub trait Files {
    type Error;

    /// What `folder` holds, in order. `None` is the root.
    fn children(&self, folder: Option<&RepoPath>) -> Result<Vec<RepoPath>, Self::Error>;

    /// `None` if no file is there that a model may read.
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Self::Error>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Reviewer,
    Agent,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub path: RepoPath,
    pub text: String,
    /// It is about the files below this. `None` is the root.
    pub folder: Option<RepoPath>,
    pub applies: Applies,
}

impl Instruction {
    /// Whether it is for work on `paths`. The root's general rules are for any work.
    pub fn governs(&self, paths: &[&RepoPath]) -> bool {
        let covers = |path: &&RepoPath| {
            let text = path.to_str_lossy();
            let above = self.folder.as_ref().map(|it| format!("{}/", it.to_str_lossy()));
            let within = text.strip_prefix(&above.unwrap_or_default());
            within.is_some_and(|it| self.applies.covers(it) || self.applies.covers(&text))
        };
        (self.folder.is_none() && !matches!(self.applies, Applies::To { .. }))
            || paths.iter().any(covers)
    }

    /// The rules, with when they apply. Those on request are only pointed to.
    pub fn for_a_model(&self) -> String {
        match &self.applies {
            Applies::Always => self.text.clone(),
            Applies::To { globs, .. } => {
                format!("Only for files that match {}:\n{}", globs.join(", "), self.text)
            }
            Applies::OnRequest(description) => {
                format!("Read that file if this bears on your work: {description}")
            }
        }
    }
}

/// The instructions in the root and in each of `folders`, outermost first.
pub fn load<F: Files>(
    files: &F,
    folders: impl IntoIterator<Item = RepoPath>,
    reader: Reader,
) -> Result<Vec<Instruction>, F::Error> {
    let mut found: Vec<Instruction> = Vec::new();
    for folder in BTreeSet::from_iter(folders.into_iter().map(Some).chain([None])) {
        let children = files.children(folder.as_ref())?;
        for (place, format) in PLACES {
            for path in at(files, &children, place)? {
                let Some(text) = text_of(files, &path)? else { continue };
                let Some(file) = RuleFile::parse(&text, format, reader) else { continue };
                for (path, text) in with_imports(files, path, file.body)? {
                    // CLAUDE.md is often a link to AGENTS.md, a copy of it, or an import of it.
                    let is_twin = |it: &Instruction| {
                        (&it.text, &it.folder) == (&text, &folder)
                            && [&Applies::Always, &file.applies].contains(&&it.applies)
                    };
                    if !text.is_empty() && !found.iter().any(is_twin) {
                        let (folder, applies) = (folder.clone(), file.applies.clone());
                        found.push(Instruction { path, text, folder, applies });
                    }
                }
            }
        }
    }
    Ok(found)
}

/// The paths that instruction files among `entries` import, whether or not a file is there yet.
pub fn imported(snapshot: &Snapshot, entries: &[Entry]) -> Result<BTreeSet<RepoPath>, Error> {
    let mut found = BTreeSet::new();
    let is_loaded = |entry: &&Entry| {
        let lower = Lowered::of(&entry.path);
        PLACES.iter().any(|(place, _)| match place.strip_suffix('/') {
            Some(folder) => lower.is_under(&[folder]),
            None => lower.ends_with(place),
        })
    };
    for entry in entries.iter().filter(is_loaded) {
        let text = text_of(snapshot, &entry.path)?.unwrap_or_default();
        for (path, text) in with_imports(snapshot, entry.path.clone(), text)? {
            found.extend(rule_file::imports(&text).flat_map(|name| targets(&path, &name)));
        }
    }
    Ok(found)
}

/// The files at `place`, which starts with one of `children`. Letter case is ignored, as on macOS.
fn at<F: Files>(files: &F, children: &[RepoPath], place: &str) -> Result<Vec<RepoPath>, F::Error> {
    let (first, rest) = place.split_once('/').unzip();
    let named =
        children.iter().filter(|it| it.file_name().eq_ignore_ascii_case(first.unwrap_or(place)));
    let mut found = Vec::new();
    for path in named {
        match rest {
            // `review.md` and `agents.md` are as often pages of a manual.
            None if path.file_name() != place && path.parent().is_some() => {}
            None => found.push(path.clone()),
            Some("") => found.extend(rule_files(files, path)?),
            Some(rest) => found.extend(at(files, &files.children(Some(path))?, rest)?),
        }
    }
    Ok(found)
}

fn rule_files<F: Files>(files: &F, folder: &RepoPath) -> Result<Vec<RepoPath>, F::Error> {
    let (mut found, mut ahead) = (Vec::new(), VecDeque::from([folder.clone()]));
    for _ in 0..MAX_RULE_FILES {
        let Some(path) = ahead.pop_front() else { break };
        match Lowered::of(&path).extension() {
            "md" | "mdc" => found.push(path),
            _ => ahead.extend(files.children(Some(&path))?),
        }
    }
    Ok(found)
}

fn text_of<F: Files>(files: &F, path: &RepoPath) -> Result<Option<String>, F::Error> {
    let text = files.read(path)?.map(|it| shepherd_text::decode(&it).replace("\r\n", "\n"));
    // UTF-16 with no byte-order mark reads as letters with a NUL after each.
    Ok(text.map(|text| text.replace('\r', "\n").replace('\0', "").trim().to_owned()))
}

/// A file's text, and then that of each file which it pulls in with `@path`.
fn with_imports<F: Files>(
    files: &F,
    path: RepoPath,
    text: String,
) -> Result<Vec<(RepoPath, String)>, F::Error> {
    let (mut all, mut searched) = (vec![(path, text)], 0);
    for _ in 0..MAX_IMPORT_DEPTH {
        let level = all
            .iter()
            .skip(searched)
            .flat_map(|(from, text)| rule_file::imports(text).map(|name| targets(from, &name)));
        let level: Vec<_> = level.collect();
        searched = all.len();
        for candidates in level {
            for path in candidates {
                if all.iter().any(|(known, _)| *known == path) {
                    break;
                }
                if let Some(text) = text_of(files, &path)? {
                    all.push((path, text));
                    break;
                }
            }
        }
    }
    Ok(all)
}

/// What `@name` in the file `from` may mean: a path from its folder, or else from the root. Code
/// and manifests are no rules, and a model can open them.
fn targets(from: &RepoPath, name: &str) -> Vec<RepoPath> {
    let follow = |start: Option<RepoPath>| {
        let mut parts = name.split('/').filter(|part| !matches!(*part, "" | "."));
        parts.try_fold(start, |at, part| match (at, part) {
            (at, "..") => Some(at?.parent()),
            (Some(at), _) => at.join(part).ok().map(Some),
            (None, _) => RepoPath::from_path(part).ok().map(Some),
        })?
    };
    let paths = [from.parent(), None].into_iter().filter_map(follow);
    paths.filter(|path| !paths::is_source(path) && path.extension() != Some("json")).collect()
}

impl Files for Snapshot {
    type Error = Error;

    fn children(&self, folder: Option<&RepoPath>) -> Result<Vec<RepoPath>, Error> {
        Snapshot::children(self, folder)
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        let entry = self.resolve(path)?.filter(|it| it.mode.is_file() && !is_secret_file(&it.path));
        entry.map(|entry| self.blob(&entry.id)).transpose()
    }
}
