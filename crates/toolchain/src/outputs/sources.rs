//! Which files a build is made from: all of them, but for those that nothing ties to it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use shepherd_code::paths::is_test_or_docs;
use shepherd_code::skip::is_lockfile;
use shepherd_code::{is_test, text_of};
use shepherd_repo::{Entry, RepoPath, Result, Snapshot};
use walkdir::WalkDir;

use crate::infer::Folder;

/// Whether each of some files and folders is a source. The nearest around a file decides, and a
/// file with none around it is a source.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sources(BTreeMap<String, bool>);

impl Sources {
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        let mut around = path.as_path().ancestors().filter_map(Path::to_str);
        around.find_map(|it| self.0.get(it)).is_none_or(|is_source| *is_source)
    }

    pub(crate) fn set(&mut self, path: &RepoPath, is_source: bool) {
        self.0.insert(path.to_str_lossy().into_owned(), is_source);
    }
}

/// What is known of one build.
pub(crate) struct Build<'a> {
    /// The folders of the projects that go into it.
    pub homes: &'a [Folder],
    /// What it wrote.
    pub paths: &'a [RepoPath],
    /// Whether it may follow a path that is written in this source.
    pub reads: &'a dyn Fn(&RepoPath) -> bool,
    /// The commands that it runs, each with its folder.
    pub commands: &'a [(&'a Folder, &'a str)],
}

/// A snapshot's files, and the paths that each of them names.
pub(crate) struct Survey<'a> {
    files: &'a Snapshot,
    root: &'a Path,
    entries: &'a [Entry],
    /// Of every file and folder.
    names: HashSet<&'a str>,
    named_by: HashMap<&'a RepoPath, Vec<RepoPath>>,
}

impl<'a> Survey<'a> {
    /// `root` holds the builds.
    pub(crate) fn new(files: &'a Snapshot, entries: &'a [Entry], root: &'a Path) -> Self {
        let names = entries.iter().flat_map(|it| it.path.as_path()).filter_map(|it| it.to_str());
        Self { files, root, entries, names: names.collect(), named_by: HashMap::new() }
    }

    /// `sources` without tests, docs and services' folders, and then with all that a source names.
    pub(crate) fn sources(&mut self, mut sources: Sources, build: &Build) -> Result<Sources> {
        for top in self.tops_apart(build) {
            sources.set(&top, false);
        }
        let commands = build.commands.iter();
        let mut named =
            Vec::from_iter(commands.flat_map(|(at, text)| self.paths_in(text, at, true)));
        let mut unread = Vec::from_iter(self.entries.iter().filter(|it| {
            it.has_content() && !is_lockfile(&it.path.file_name()) && (build.reads)(&it.path)
        }));
        loop {
            for path in named.drain(..) {
                sources.0.entry(path.to_str_lossy().into_owned()).and_modify(|it| *it = true);
            }
            let next = Vec::from_iter(unread.extract_if(.., |it| sources.has(&it.path)));
            if next.is_empty() {
                return Ok(sources);
            }
            for entry in next {
                named.extend_from_slice(self.named_by(entry)?);
            }
        }
    }

    /// The files and folders at the top of a project that hold only tests or docs, or that serve a
    /// service as `.github` does, and of which the build shows no trace. One that lies among the
    /// code is not of these, since a build may take a whole folder.
    fn tops_apart(&self, build: &Build) -> Vec<RepoPath> {
        let mut tops = BTreeMap::new();
        for Entry { path, .. } in self.entries {
            let is_home = |it: &Folder| it.path().is_none() || build.homes.contains(it);
            let mut upwards = std::iter::successors(Some(path.clone()), RepoPath::parent);
            let Some(top) = upwards.find(|it| is_home(&Folder::holding(it))) else { continue };
            // A package may itself be named as tests are.
            let inside = Folder::at(path.clone()).below(&Folder::holding(&top));
            let is_apart = RepoPath::parse(&inside).is_ok_and(|it| is_test_or_docs(&it))
                || top != *path && top.file_name().starts_with('.');
            *tops.entry(top).or_insert(true) &= is_apart;
        }
        let (mut built_names, mut has_tests) = (HashSet::new(), false);
        for top in build.paths.iter().map(|path| self.root.join(path)) {
            for file in WalkDir::new(&top).follow_root_links(false).into_iter().flatten() {
                built_names.insert(file.file_name().to_string_lossy().into_owned());
                let inside = file.path().strip_prefix(&top).map(RepoPath::from_path);
                has_tests |= matches!(inside, Ok(Ok(path)) if is_test(&path));
            }
        }
        tops.retain(|top, is_apart| {
            *is_apart && !has_tests && !built_names.contains(&*top.file_name())
        });
        tops.into_keys().collect()
    }

    fn named_by(&mut self, entry: &'a Entry) -> Result<&[RepoPath]> {
        if !self.named_by.contains_key(&entry.path) {
            let text = text_of(self.files, &entry.id)?;
            // Settings list their own folders mostly to leave them out, which the build shows.
            let text = match entry.path.extension() {
                Some("json") => text.lines().filter(|line| line.contains("../")).collect(),
                _ => text,
            };
            let named = self.paths_in(&text, &Folder::holding(&entry.path), false);
            self.named_by.insert(&entry.path, named);
        }
        Ok(&self.named_by[&entry.path])
    }

    /// What each path in `text` leads to or through, from `folder` or from one above it. Outside a
    /// command, a plain word is a path only in quotes.
    fn paths_in(&self, text: &str, folder: &Folder, is_command: bool) -> Vec<RepoPath> {
        let is_quote = |c: char| "'\"`".contains(c);
        let runs =
            text.split(|c: char| !(c.is_alphanumeric() || "_-./@".contains(c) || is_quote(c)));
        let runs =
            runs.filter(|run| is_command || run.contains(['/', '.']) || run.contains(is_quote));
        let is_known = |word: &&str| {
            word.split('/')
                .find(|it| !["", ".", ".."].contains(it))
                .is_some_and(|it| self.names.contains(it))
        };
        let words: HashSet<_> = runs.flat_map(|run| run.split(is_quote)).filter(is_known).collect();
        let paths = words.into_iter().flat_map(|word| {
            let starts = folder.upwards().take(if word.starts_with("./") { 1 } else { usize::MAX });
            starts.filter_map(move |start| start.join(word.trim_matches('/')))
        });
        let on_the_way = paths.flat_map(|path| std::iter::successors(Some(path), RepoPath::parent));
        HashSet::<RepoPath>::from_iter(on_the_way).into_iter().collect()
    }
}
