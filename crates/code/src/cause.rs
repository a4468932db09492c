//! Which edit of a change most likely caused a problem in code that the change left alone.
//!
//! It is a guess from names, and decides only where something is shown.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use shepherd_repo::{FileChange, LineKind, RepoPath, Result};
use shepherd_secrets::is_secret_file;

use crate::sources::Sources;
use crate::{identifiers, is_code, is_test};

/// What ties an edited line to the problem, the strongest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ties {
    is_in_same_function: bool,
    /// The problem's own lines name the edited function.
    is_named_by_its_lines: bool,
    /// The edit names the problem's function, or that function names the edited one.
    is_call: bool,
    shared_words: usize,
}

/// A line of the diff's new side, for the problem at `lines` of `path`.
///
/// It is in one of `suspects`. If there are none, it is anywhere that a function's name leads to.
pub fn edit_behind(
    sources: &Sources,
    path: &RepoPath,
    lines: RangeInclusive<u32>,
    suspects: &[RepoPath],
) -> Result<Option<(RepoPath, u32)>> {
    let source = sources.head_or_empty(path)?;
    let scope = source.scopes().around(lines.clone());
    let words_in = |lines| -> HashSet<&str> {
        source.numbered(lines).flat_map(|(_, text)| identifiers(text)).collect()
    };
    let in_function = scope.function.as_ref().map(|it| words_in(it.lines.clone()));
    let in_lines = words_in(lines);

    let mut found = Vec::new();
    for file in &sources.change.files {
        if is_secret_file(&file.path) || !(suspects.is_empty() || suspects.contains(&file.path)) {
            continue;
        }
        let edited = sources.head_or_empty(&file.path)?;
        for (line, text) in edits(file) {
            let around = edited.scopes().around(line..=line);
            let is_named_in =
                |words: &HashSet<_>| around.name().is_some_and(|it| words.contains(it));
            let words: HashSet<_> = identifiers(text).collect();
            let ties = Ties {
                is_in_same_function: file.path == *path
                    && scope.function.is_some()
                    && around == scope,
                is_named_by_its_lines: is_named_in(&in_lines),
                is_call: scope.name().is_some_and(|name| words.contains(name))
                    || in_function.as_ref().is_some_and(is_named_in),
                shared_words: words.intersection(&in_lines).count(),
            };
            let is_named = ties.is_in_same_function || ties.is_named_by_its_lines || ties.is_call;
            if is_named || !suspects.is_empty() {
                // A test names the code that it tests, and causes nothing in it.
                let is_code = is_code(text) && (is_test(path) || !is_test(&file.path));
                found.push((Reverse((is_code, ties)), &file.path, line));
            }
        }
    }
    Ok(found.into_iter().min().map(|(_, path, line)| (path.clone(), line)))
}

/// Each added or removed line's text, and the line of the new file at which it shows.
fn edits(file: &FileChange) -> Vec<(u32, &str)> {
    let mut found = Vec::new();
    for hunk in &file.hunks {
        let Some(mut shown_at) = hunk.new_range().map(|lines| *lines.end()) else { continue };
        for line in hunk.lines.iter().rev() {
            shown_at = line.new_number.unwrap_or(shown_at);
            if line.kind != LineKind::Context {
                found.push((shown_at, line.text.as_str()));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use shepherd_repo::{Base, Repository};
    use shepherd_testkit::repo::TestRepo;

    use super::*;

    const REPORT: &str = "def report(rows):\n    size = total(rows)\n    return mean(rows)\n\n\ndef pad(text):\n    return text * WIDTH\n\n\ndef alone():\n    pass\n";
    const STATS: &str = "WIDTH = 1\n\n\ndef total(xs):\n    return 1\n\n\ndef mean(xs):\n    return 2\n\n\ndef main():\n    print(3)\n";

    #[test]
    fn the_edit_is_the_one_that_the_problem_names_or_is_named_by() {
        let repo = TestRepo::with_files(&[("report.py", REPORT), ("stats.py", STATS)]);
        let edited = STATS.replace('1', "0").replace('2', "None").replace('3', "alone()");
        repo.write("stats.py", edited).write("a.txt", "a\n");
        repo.write("a_test.py", "def test_it():\n    alone()\n");
        let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
        let change = repository.capture(Base::Revision("HEAD")).unwrap();
        let sources = Sources::new(Arc::new(change), Arc::default());
        let behind = |line: u32, suspects: &[&str]| {
            let suspects: Vec<_> = suspects.iter().map(|it| it.parse().unwrap()).collect();
            let found =
                edit_behind(&sources, &"report.py".parse().unwrap(), line..=line, &suspects);
            found.unwrap().map(|(path, line)| format!("{path}:{line}")).unwrap_or_default()
        };
        let all = ["a.txt", "a_test.py", "stats.py"];
        let found = [2, 3, 7, 11].map(|line| behind(line, &all));
        assert_eq!(found, ["stats.py:5", "stats.py:9", "stats.py:1", "stats.py:13"]);
        assert_eq!(behind(3, &["a.txt"]), "a.txt:1");
        assert_eq!([behind(3, &[]), behind(7, &[])], ["stats.py:9", ""]);
    }
}
