//! Guesses which changed files are best read together. It only groups them.

use std::collections::HashMap;

use shepherd_code::identifiers;
use shepherd_code::risk::words;
use shepherd_repo::RepoPath;

use super::plan::Plan;
use crate::prompt::view::is_edit;

/// Words that a test's or a header's name adds to that of its subject.
const AFFIXES: [&str; 7] = ["", "test", "tests", "spec", "mock", "impl", "unittest"];
/// Stems that say nothing without their folder.
const GENERIC: [&str; 7] = ["", "index", "mod", "init", "main", "lib", "types"];

/// Pairs of views, the closest first: a file and its tests, then a name's definition and its uses.
pub(super) fn pairs(plan: &Plan) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let mut first_with = HashMap::new();
    for (at, view) in plan.views.iter().enumerate() {
        pairs.extend(subject(&view.path).map(|it| (*first_with.entry(it).or_insert(at), at)));
    }
    let mut defined_in: HashMap<&str, Option<usize>> = HashMap::new();
    for (at, file) in plan.pending.iter().enumerate() {
        for name in file.names.keys() {
            // A name that two files define leads to neither.
            defined_in.entry(name).and_modify(|it| *it = None).or_insert(Some(at));
        }
    }
    for (at, view) in plan.views.iter().enumerate() {
        let used = view.rows.iter().filter(|row| is_edit(row)).flat_map(|row| identifiers(row));
        let owners = used.filter_map(|name| *defined_in.get(name)?);
        pairs.extend(owners.filter(|owner| *owner != at).map(|owner| (owner, at)));
    }
    pairs.dedup();
    pairs
}

/// `parser` for `src/parser.c`, `parser.h`, `test_parser.py` and `ParserTest.java`.
fn subject(path: &RepoPath) -> Option<String> {
    let name = path.file_name();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let subject: String = words(stem).into_iter().filter(|it| !AFFIXES.contains(&&**it)).collect();
    let digits: String = stem.matches(char::is_numeric).collect();
    (!GENERIC.contains(&&*subject)).then_some(subject + &digits)
}
