//! Finds by blame which commit wrote the lines that a fix changed, and where they were then.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_repo::{BlameLine, ObjectId, RepoPath, Repository, Result};

use super::case::Location;
use super::fixes::is_tidying;
use super::lines::{Touched, in_earlier};

/// How many formatting commits in a row are looked past.
const MOST_IGNORED: usize = 4;

/// The files that a fix touched, as they were just before it, with the writer of every line.
pub(super) struct Blamed<'a>(Vec<(&'a Touched, Vec<BlameLine>)>);

impl<'a> Blamed<'a> {
    pub(super) fn of(
        repository: &Repository,
        before_fix: &ObjectId,
        files: &'a [Touched],
    ) -> Result<Self> {
        let mut ignored = Vec::new();
        loop {
            let blame = |file: &'a Touched| {
                Ok((file, repository.first_writers(before_fix, &file.path, &ignored)?))
            };
            let blamed = Self(files.iter().map(blame).collect::<Result<_>>()?);
            let mut suspects =
                blamed.lines(|file| &file.changed).chain(blamed.lines(|it| &it.beside));
            let tidying =
                suspects.find(|it| is_tidying(&it.subject) && !ignored.contains(&it.commit));
            let tidying = tidying.map(|line| line.commit.clone());
            drop(suspects);
            match tidying {
                Some(commit) if ignored.len() < MOST_IGNORED => ignored.push(commit),
                _ => return Ok(blamed),
            }
        }
    }

    fn lines(&self, numbers: fn(&Touched) -> &Vec<u32>) -> impl Iterator<Item = &BlameLine> {
        (self.0.iter()).flat_map(move |(file, blame)| {
            blame.iter().filter(move |line| numbers(file).contains(&line.number))
        })
    }

    /// The likeliest culprit, if the lines agree on one.
    pub(super) fn suspect(&self) -> Option<&ObjectId> {
        let [changed, beside] = [self.lines(|it| &it.changed), self.lines(|it| &it.beside)]
            .map(|lines| Vec::from_iter(lines.map(|line| &line.commit)));
        choose(&changed, &beside)
    }

    /// The fix's lines as they stood in `culprit`, the file with most of them first.
    pub(super) fn locate(
        &self,
        repository: &Repository,
        culprit: &ObjectId,
    ) -> Result<Vec<Location>> {
        let files = repository.snapshot(culprit)?;
        let mut found: BTreeMap<RepoPath, BTreeSet<u32>> = BTreeMap::new();
        for (file, blame) in &self.0 {
            let is_touched = |line: &&BlameLine| {
                [&file.changed, &file.beside].iter().any(|it| it.contains(&line.number))
            };
            let (own, others): (Vec<_>, Vec<_>) =
                blame.iter().filter(is_touched).partition(|line| line.commit == *culprit);
            for (path, number) in own.iter().map(|line| line.origin.clone()) {
                found.entry(path).or_default().insert(number);
            }
            // The file may have had another name then, which its older lines remember.
            let names = own.into_iter().chain(blame).map(|line| &line.origin.0);
            let own_name = names.clone().next().filter(|it| found.contains_key(*it));
            for path in own_name.into_iter().chain([&file.path]).chain(names) {
                let Some(bytes) = files.read(path)? else { continue };
                let numbers = Vec::from_iter(others.iter().map(|line| line.number));
                let earlier = in_earlier(&file.text, &shepherd_text::decode(&bytes), &numbers);
                found.entry(path.clone()).or_default().extend(earlier);
                break;
            }
        }
        let found = found.into_iter().filter(|(_, lines)| !lines.is_empty());
        let mut found = Vec::from_iter(
            found.map(|(path, lines)| Location { path, lines: Vec::from_iter(lines) }),
        );
        found.sort_by_key(|it| std::cmp::Reverse(it.lines.len()));
        Ok(found)
    }
}

/// The commit that wrote more than half of the `changed` lines. A fix that only adds lines says
/// less, so then one commit must have written all that is `beside` them.
fn choose<'a, T: PartialEq>(changed: &[&'a T], beside: &[&'a T]) -> Option<&'a T> {
    let (lines, needed) =
        if changed.is_empty() { (beside, beside.len()) } else { (changed, changed.len() / 2 + 1) };
    lines.iter().copied().find(|commit| lines.iter().filter(|it| *it == commit).count() >= needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_blamed_only_if_the_lines_agree_on_it() {
        let (a, b) = (&'a', &'b');
        assert_eq!(choose(&[b, a, a], &[b, b, b]), Some(a));
        assert_eq!(choose(&[a, b], &[a]), None);
        assert_eq!(choose(&[], &[b, b]), Some(b));
        assert_eq!(choose(&[], &[a, a, b]), None);
        assert_eq!(choose::<char>(&[], &[]), None);
    }
}
