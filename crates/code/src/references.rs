//! Where a repository uses some names. Git finds the files, and only the nearest are parsed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use shepherd_repo::{RepoPath, Result};
use shepherd_text::{count, shorten};

use crate::paths::{is_source, is_test};
use crate::sources::{Source, Sources};
use crate::tags::{Tag, has_name, tags};

const MAX_LINE_CHARS: usize = 140;
/// A larger file is generated, and parsing it would take longer than all the others.
const MAX_PARSED_BYTES: usize = 300_000;

/// What earlier searches found. It only saves time, and may be thrown away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// The tree that `files` is about. The base of a change stays put while its head moves.
    base: String,
    files: BTreeMap<String, BTreeSet<RepoPath>>,
    /// By blob and extension, then by name.
    tags: BTreeMap<String, BTreeMap<String, Vec<(u32, Tag)>>>,
}

pub struct Query<'a> {
    pub name: &'a str,
    /// Files near this one come first.
    pub near: Option<&'a RepoPath>,
    /// How many files to open.
    pub files: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reference {
    pub path: RepoPath,
    pub line: u32,
    pub tag: Tag,
    /// The line, masked.
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct References {
    /// Uses first.
    pub found: Vec<Reference>,
    /// Further files that hold the word.
    pub unopened: usize,
}

impl Reference {
    pub fn at(source: &Source, line: u32, tag: Tag) -> Self {
        let text = source.line(line).unwrap_or_default().trim().to_owned();
        Self { path: source.path.clone(), line, tag, text }
    }
}

impl Index {
    /// The answer to each query, in the change's head. `None` if the files could not all be searched.
    pub fn find(
        &mut self,
        sources: &Sources,
        queries: &[Query],
        may_show: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Option<Vec<References>>> {
        let names: Vec<_> = queries.iter().map(|query| query.name).collect();
        let Some(holders) = self.holders(sources, &names)? else { return Ok(None) };
        let mut answers: Vec<_> = queries.iter().map(|_| References::default()).collect();
        let mut wanted: BTreeMap<RepoPath, Vec<usize>> = BTreeMap::new();
        for (at, (query, mut files)) in queries.iter().zip(holders).enumerate() {
            let all = files.len();
            files.retain(may_show);
            files.sort_by_cached_key(|path| distance(path, query.near));
            files.truncate(query.files);
            answers[at].unopened = all - files.len();
            files.into_iter().for_each(|path| wanted.entry(path).or_default().push(at));
        }
        for (path, askers) in wanted {
            let Some(entry) = sources.change.head.entry(&path)? else { continue };
            let source = sources.head_or_empty(&path)?;
            if source.text.len() > MAX_PARSED_BYTES {
                askers.iter().for_each(|at| answers[*at].unopened += 1);
                continue;
            }
            let key = format!("{}.{}", entry.id, path.extension().unwrap_or_default());
            let known = self.tags.entry(key).or_default();
            let new = askers.iter().map(|at| names[*at]).filter(|it| !known.contains_key(*it));
            let new: Vec<_> = new.collect();
            if !new.is_empty() {
                let found = tags(&path, &source.text, &new);
                known.extend(new.into_iter().map(str::to_owned).zip(found));
            }
            for at in askers {
                let lines = known.get(names[at]).into_iter().flatten();
                let found = lines.map(|&(line, tag)| Reference::at(&source, line, tag));
                answers[at].found.extend(found);
            }
        }
        for (answer, query) in answers.iter_mut().zip(queries) {
            answer.found.sort_by_cached_key(|it| (it.tag, distance(&it.path, query.near)));
        }
        Ok(Some(answers))
    }

    /// For each name, the files of the head that may have it as a word.
    fn holders(&mut self, sources: &Sources, names: &[&str]) -> Result<Option<Vec<Vec<RepoPath>>>> {
        let change = &sources.change;
        if self.base != change.base.tree().as_str() {
            *self = Self { base: change.base.tree().to_string(), ..Self::default() };
        }
        let new: Vec<_> =
            names.iter().copied().filter(|it| !self.files.contains_key(*it)).collect();
        let Some(found) = change.base.files_with_words(&new)? else { return Ok(None) };
        self.files.extend(found);

        let changed: BTreeSet<_> = change.files.iter().flat_map(|file| file.paths()).collect();
        let unchanged = |name: &&str| -> Vec<RepoPath> {
            let files = self.files.get(*name).into_iter().flatten();
            files.filter(|path| !changed.contains(path)).cloned().collect()
        };
        let mut holders: Vec<_> = names.iter().map(unchanged).collect();
        // Which of a changed file's words are still there shows once it is opened.
        for file in change.files.iter().filter(|file| file.new_id.is_some()) {
            for (files, name) in holders.iter_mut().zip(names) {
                if self.files.get(*name).is_some_and(|it| it.contains(file.base_path()))
                    || file.added_lines().any(|(_, text)| has_name(text, name))
                {
                    files.push(file.path.clone());
                }
            }
        }
        Ok(Some(holders))
    }
}

/// Code before other files, the product before its tests, and then by the folders in common.
fn distance(path: &RepoPath, near: Option<&RepoPath>) -> impl Ord + use<> {
    let shared = near.map(|near| {
        near.as_path().iter().zip(path.as_path()).take_while(|(one, other)| one == other).count()
    });
    (!is_source(path), is_test(path), Reverse(shared), path.clone())
}

impl References {
    /// Keeps at most `most`, from as many files as it can, and gives a row for each and one for the rest.
    pub fn list(&mut self, most: usize) -> String {
        let mut earlier: BTreeMap<_, usize> = BTreeMap::new();
        let turn = |it: Reference| {
            let before = earlier.entry((it.tag, it.path.clone())).or_default();
            ((it.tag, std::mem::replace(before, *before + 1)), it)
        };
        let mut found: Vec<_> = self.found.drain(..).map(turn).collect();
        found.sort_by_key(|(turn, _)| *turn);
        let left_out = found.len().saturating_sub(most);
        self.found = found.into_iter().take(most).map(|(_, it)| it).collect();
        self.found.sort_by_cached_key(|it| (it.tag, it.path.clone(), it.line));

        let mut text = String::new();
        for Reference { path, line, tag, text: code } in &self.found {
            let how = match tag {
                Tag::Use => "",
                Tag::Definition => " (defines it)",
                Tag::Mention => " (as text)",
            };
            let _ = writeln!(text, "  {path}:{line}{how}: {}", shorten(code, MAX_LINE_CHARS));
        }
        let rest = [(left_out, "line"), (self.unopened, "file")].into_iter();
        let rest: Vec<_> = rest.filter(|it| it.0 > 0).map(|(n, noun)| count(n, noun)).collect();
        match (rest.is_empty(), text.is_empty()) {
            (true, true) => "  none\n".to_owned(),
            (true, false) => text,
            (false, _) => format!("{text}  not listed: {}\n", rest.join(" and ")),
        }
    }
}
