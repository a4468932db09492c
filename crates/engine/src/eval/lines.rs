//! The lines that a fix is about, and where they stood in an older version of their file.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::suite::Suite;
use shepherd_code::syntax::Language;
use shepherd_code::{Versions, is_code, paths};
use shepherd_repo::{Change, DiffLine, FileKind, LineKind, RepoPath, Result};
use shepherd_text::pattern;
use similar::{Algorithm, DiffTag};

use crate::run::Run;

/// A larger culprit is an import or a rewrite, which costs much to review and is no usual change.
const MAX_CULPRIT_LINES: usize = 2_000;
/// How far from an insertion the code beside it may be.
const NEARBY: u32 = 3;
/// A rewritten line maps to all that it replaced, unless that is more lines than this.
const WIDEST_REWRITE: usize = 6;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s*(import\b|from \S+ import\b|(pub )?use \S+::|using [\w.]+;|#\s*include\b|require ["'])"#,
    )
});

pub(super) fn is_too_large(run: &Run, culprit: &Change) -> bool {
    let read = culprit.files.iter().filter(|file| run.team.skip_reason(&file.path).is_none());
    let size: usize = read.map(|file| file.additions() + file.deletions()).sum();
    culprit.excess.is_some() || size > MAX_CULPRIT_LINES
}

/// What a fix did to the product's code in one file.
#[derive(Debug, PartialEq)]
pub(super) struct Touched {
    /// Before the fix, as are `changed` and `beside`.
    pub path: RepoPath,
    pub text: String,
    /// The lines that it removed or rewrote.
    pub changed: Vec<u32>,
    /// The lines next to, or inside, code that it only added.
    pub beside: Vec<u32>,
    pub added: usize,
}

/// Leaves out tests, documents, comments, imports and changes of white space.
pub(super) fn touched(fix: &Change) -> Result<Vec<Touched>> {
    let mut all = Vec::new();
    for file in fix.files.iter().filter(|it| it.kind == FileKind::Text && it.old_id.is_some()) {
        let path = file.base_path();
        if !paths::is_source(path) || paths::is_test_or_docs(path) {
            continue;
        }
        let Versions { old, new, .. } = Versions::read(fix, file)?;
        let (old_code, new_code) = (code_lines(path, &old), code_lines(&file.path, &new));
        let (mut changed, mut beside, mut count) = (Vec::new(), Vec::new(), 0);
        for hunk in &file.hunks {
            let mut above = hunk.old_start.saturating_sub(1);
            let is_context = |line: &DiffLine| line.kind == LineKind::Context;
            for run in hunk.lines.chunk_by(|a, b| is_context(a) == is_context(b)) {
                let before = above;
                above = run.iter().rev().find_map(|line| line.old_number).unwrap_or(above);
                let removed = code_in(run, &old_code, |line| line.old_number);
                let added = code_in(run, &new_code, |line| line.new_number);
                let joined =
                    |lines: &[(u32, String)]| String::from_iter(lines.iter().map(|it| &*it.1));
                if joined(&removed) == joined(&added) {
                    continue;
                }
                count += added.len();
                let (kept, gone): (Vec<_>, Vec<_>) =
                    removed.iter().partition(|(_, text)| added.iter().any(|it| it.1 == *text));
                changed.extend(gone.iter().map(|it| it.0));
                if removed.is_empty() {
                    let reach = before.saturating_sub(NEARBY - 1);
                    beside.extend(old_code.range(reach..=before).next_back());
                    beside.extend(old_code.range(above + 1..=above + NEARBY).next());
                } else if gone.is_empty() {
                    beside.extend(kept.iter().map(|it| it.0));
                }
            }
        }
        if !changed.is_empty() || !beside.is_empty() {
            all.push(Touched { path: path.clone(), text: old, changed, beside, added: count });
        }
    }
    Ok(all)
}

/// The lines of `run` that are code on one side of the diff, each without its white space.
fn code_in(
    run: &[DiffLine],
    code: &BTreeSet<u32>,
    number: fn(&DiffLine) -> Option<u32>,
) -> Vec<(u32, String)> {
    let numbered = run.iter().filter_map(|line| Some((number(line)?, squeezed(&line.text))));
    numbered.filter(|(number, _)| code.contains(number)).collect()
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect()
}

/// The numbers of the lines that say something when the product runs.
fn code_lines(path: &RepoPath, text: &str) -> BTreeSet<u32> {
    let comments = Language::of(path).and_then(|it| it.parse(text)).map(|it| it.comments());
    let tests = Suite::read(path, text).regions.into_iter().map(|region| region.bytes);
    let mut bytes = text.as_bytes().to_vec();
    for range in comments.iter().flatten().cloned().chain(tests) {
        let blanked = bytes.get_mut(range).into_iter().flatten();
        blanked.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    let counts = |line: &str| {
        line.contains(char::is_alphanumeric)
            && !IMPORT.is_match(line)
            && (comments.is_some() || is_code(line))
    };
    let code = String::from_utf8_lossy(&bytes);
    (1..).zip(code.lines()).filter(|(_, line)| counts(line)).map(|(number, _)| number).collect()
}

/// Where `lines` of the `later` text stood in the `earlier` one. A line that was added since has no place.
pub(super) fn in_earlier(later: &str, earlier: &str, lines: &[u32]) -> Vec<u32> {
    let [later, earlier] = [later, earlier].map(|text| Vec::from_iter(text.lines().map(squeezed)));
    let mut found = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Patience, &later, &earlier) {
        let (tag, from, to) = step.as_tag_tuple();
        let indexes = lines.iter().filter_map(|line| (*line as usize).checked_sub(1));
        for index in indexes.filter(|index| from.contains(index)) {
            if tag == DiffTag::Equal || from.len() == to.len() {
                found.push(to.start + index - from.start);
            } else if to.len() <= WIDEST_REWRITE {
                found.extend(to.clone());
            }
        }
    }
    found.into_iter().filter_map(|index| u32::try_from(index + 1).ok()).collect()
}

#[cfg(test)]
mod tests {
    use shepherd_repo::{Edit, Repository};
    use shepherd_testkit::repo::TestRepo;

    use super::*;

    /// The changed lines and those beside an insertion, if the edit touches code at all.
    fn check(path: &str, old: &str, new: &str) -> Option<(Vec<u32>, Vec<u32>)> {
        let repo = TestRepo::new();
        let empty =
            Repository::discover(repo.root(), &repo.environment()).unwrap().empty_snapshot();
        let [old, new] = [old, new]
            .map(|text| empty.edited([Edit::Write(path.parse().unwrap(), text.into())]).unwrap());
        let found = touched(&Change::between(&old, &new).unwrap()).unwrap().pop();
        found.map(|it| (it.changed, it.beside))
    }

    #[test]
    fn a_rewritten_line_is_changed_and_an_added_guard_marks_its_neighbours() {
        let old = "def f(x):\n    # why\n    return 1 / x\n";
        let fixed = |new: &str| check("a.py", old, new);
        assert_eq!(fixed(&old.replace('1', "2")), Some((vec![3], vec![])));
        let guarded = old.replace("    return", "    assert x\n    return");
        assert_eq!(fixed(&guarded), Some((vec![], vec![1, 3])));
        let wrapped = old.replace("    return", "    if x:\n        return");
        assert_eq!(fixed(&wrapped), Some((vec![], vec![3])));
    }

    #[test]
    fn comments_imports_white_space_and_tests_are_no_place_for_a_bug() {
        let old = "import a\ndef f(x):\n    \"\"\"Says\n    one thing.\"\"\"\n    return x+1\n";
        for (from, to) in [("one thing", "another"), ("import a", "import b"), ("x+1", "x + 1")] {
            assert_eq!(check("a.py", old, &old.replace(from, to)), None, "{from}");
        }
        assert_eq!(check("tests/test_a.py", old, &old.replace('1', "2")), None);
        let old = "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { g(1) }\n}\n";
        assert_eq!(check("src/a.rs", old, &old.replace('1', "2")), None);
    }

    #[test]
    fn a_line_is_found_in_an_earlier_text_though_it_moved_or_was_rewritten() {
        let (earlier, later) = ("a\nb\nc\nd\n", "new\na\n  b\nc2\nd\n");
        let found = [1, 3, 4, 9, 0].map(|line| in_earlier(later, earlier, &[line]));
        assert_eq!(found, [vec![], vec![2], vec![3], vec![], vec![]]);
    }
}
