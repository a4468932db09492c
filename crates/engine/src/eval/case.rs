//! One known bug, and the file that lists them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shepherd_repo::{Change, Commit, ObjectId, RepoPath, Snapshot};
use shepherd_text::{count, decode};

use crate::base::{Error, Result};
use crate::run::Run;

const EXAMPLE: &str = r#"each line is one case, such as {"culprit": "1a2b3c4", "path": "src/a.py", "lines": [7, "10-12"]}"#;

/// One line of a cases file, as `eval mine` writes it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Case {
    /// A benchmark's case may have none.
    pub fix: Option<ObjectId>,
    /// The change under review goes from `base` to this.
    pub culprit: ObjectId,
    pub base: ObjectId,
    #[serde(flatten)]
    pub location: Location,
    /// The fix's test passes on `base` and fails on `culprit`.
    pub proved: bool,
    /// What the bug is, for the judge and for people. No reviewer sees it.
    pub description: String,
    /// The lines that the fix changed in other files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Location>,
}

/// Lines of one file, numbered from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Location {
    pub path: RepoPath,
    pub lines: Vec<u32>,
}

impl Case {
    /// Where the bug is in the culprit's files.
    pub(super) fn locations(&self) -> Vec<Location> {
        [&self.location].into_iter().chain(&self.also).cloned().collect()
    }

    pub fn to_json_lines(cases: &[Self]) -> String {
        cases.iter().filter_map(|case| Some(serde_json::to_string(case).ok()? + "\n")).collect()
    }
}

/// A case whose commits and lines are all in the repository.
pub struct Loaded {
    pub(super) case: Case,
    pub(super) culprit: Arc<Change>,
    pub(super) fix: Option<(Commit, Arc<Change>)>,
}

/// A case as a person or another tool may write it. Other fields are theirs, and are ignored.
#[derive(Deserialize)]
struct Written {
    fix: Option<String>,
    culprit: String,
    base: Option<String>,
    #[serde(flatten)]
    location: WrittenLocation,
    proved: Option<bool>,
    description: Option<String>,
    also: Option<Vec<WrittenLocation>>,
}

#[derive(Deserialize)]
struct WrittenLocation {
    path: String,
    #[serde(alias = "line")]
    lines: Value,
}

/// Reads every case, or says which line of the file called `name` is wrong. A repeat is dropped.
pub fn load(run: &Run, name: &str, bytes: &[u8]) -> Result<Vec<Loaded>> {
    let refused = |line: usize, error: Error| match error {
        Error::Repo(shepherd_repo::Error::Interrupted) => error,
        _ => Error::Refused {
            problem: format!("{name}:{line}: {error}"),
            hint: error.hint().unwrap_or_else(|| EXAMPLE.to_owned()),
        },
    };
    let mut all: Vec<Loaded> = Vec::new();
    for (line, written) in parse(&decode(bytes)).map_err(|(line, why)| refused(line, wrong(why)))? {
        let loaded = resolve(run, written).map_err(|error| refused(line, error))?;
        if let [first, last] = loaded.case.location.lines[..]
            && last > first + 1
            && loaded.fix.is_none()
        {
            run.recorder.note(format!(
                "{name}:{line}: [{first}, {last}] is two lines; a range is written \"{first}-{last}\""
            ));
        }
        if all.iter().all(|known| known.case != loaded.case) {
            all.push(loaded);
        }
    }
    if all.is_empty() { Err(wrong(format!("{name} has no case"))) } else { Ok(all) }
}

fn wrong(problem: String) -> Error {
    Error::Refused { problem, hint: EXAMPLE.to_owned() }
}

/// Each case or the first error, with its line. A case may span lines, or stand in a JSON array.
fn parse(text: &str) -> Result<Vec<(usize, Written)>, (usize, String)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut all, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let rest = text.get(values.byte_offset()..).unwrap_or_default();
        let start = text.len() - rest.trim_start().len();
        line += text.get(counted..start).unwrap_or_default().matches('\n').count();
        counted = start;
        let items = match values.next() {
            None => return Ok(all),
            Some(Ok(Value::Array(items))) => items,
            Some(Ok(value)) => vec![value],
            Some(Err(error)) => return Err((line, format!("this is not JSON: {error}"))),
        };
        for item in items {
            all.push((line, Written::deserialize(item).map_err(|it| (line, it.to_string()))?));
        }
    }
}

/// Reads `7`, `"7"`, `"10-12"`, or a list of those.
fn ranges(lines: &Value) -> Option<Vec<RangeInclusive<u32>>> {
    let items = lines.as_array().map_or(std::slice::from_ref(lines), Vec::as_slice);
    let range = |item: &Value| {
        let text = item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        // Tools that keep tables write 7 as 7.0.
        let number = |text: &str| text.trim().trim_end_matches(".0").parse::<u32>().ok();
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        Some(number(first)?..=number(last)?).filter(|it| !it.is_empty() && *it.start() > 0)
    };
    items.iter().map(range).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
}

fn resolve(run: &Run, written: Written) -> Result<Loaded> {
    let repository = &run.repository;
    let missing = |problem| {
        let hint = match repository.is_shallow() {
            true => "this clone is shallow: run `git fetch --unshallow`",
            false => "fetch it, and keep only this repository's cases in the file",
        };
        Error::Refused { problem, hint: hint.to_owned() }
    };
    let commit = |field: &str, name: &str| match repository.resolve(name.trim()) {
        Err(shepherd_repo::Error::UnknownRevision(_)) => {
            Err(missing(format!("the {field} {name:?} is no commit in this repository")))
        }
        found => Ok(repository.commit(&found?)?),
    };
    let optional = |field, name: Option<String>| {
        name.filter(|it| !it.trim().is_empty()).map(|name| commit(field, &name)).transpose()
    };
    let parent = |commit: &Commit| {
        let first = commit.parents.first().cloned();
        first.ok_or_else(|| missing(format!("{} has no parent here", commit.id.short())))
    };
    let culprit = commit("culprit", &written.culprit)?;
    let base = optional("base", written.base)?.map_or_else(|| parent(&culprit), |it| Ok(it.id))?;
    let change = run.pull_change(&base, &culprit.id)?;
    change.ensure_within_limit()?;
    if change.files.is_empty() {
        return Err(wrong(format!("{} adds nothing to {}", culprit.id.short(), base.short())));
    }
    let fix = match optional("fix", written.fix)? {
        Some(fix) if repository.is_ancestor(&fix.id, &culprit.id)? => {
            return Err(wrong("the fix does not come after the culprit".to_owned()));
        }
        Some(fix) => {
            let change = run.pull_change(&parent(&fix)?, &fix.id)?;
            change.ensure_within_limit()?;
            Some((fix, Arc::new(change)))
        }
        None => None,
    };
    let subject = fix.as_ref().map(|(commit, _)| commit.subject());
    let description = written.description.as_deref().or(subject).unwrap_or_default();
    let locate = |written| locate(&change.head, written);
    let case = Case {
        fix: fix.as_ref().map(|(commit, _)| commit.id.clone()),
        culprit: culprit.id,
        base,
        location: locate(written.location)?,
        proved: written.proved.unwrap_or_default(),
        description: run.masker.mask(description.trim()).into_owned(),
        also: written.also.into_iter().flatten().map(locate).collect::<Result<_>>()?,
    };
    Ok(Loaded { case, culprit: Arc::new(change), fix })
}

/// A line that the culprit does not have could never be hit, and would pass for a miss.
fn locate(files: &Snapshot, written: WrittenLocation) -> Result<Location> {
    let path = RepoPath::parse(&written.path).map_err(shepherd_repo::Error::from)?;
    let bytes =
        files.read(&path)?.ok_or_else(|| wrong(format!("the culprit has no file {path}")))?;
    let ranges = ranges(&written.lines)
        .ok_or_else(|| wrong(format!("`lines` is {}, and not line numbers", written.lines)))?;
    let length = decode(&bytes).lines().count();
    if let Some(past) = ranges.iter().find(|range| *range.end() as usize > length) {
        let (line, length) = (past.end(), count(length, "line"));
        return Err(wrong(format!("the culprit's {path} has {length}, and no line {line}")));
    }
    let lines = std::collections::BTreeSet::from_iter(ranges.into_iter().flatten());
    Ok(Location { path, lines: Vec::from_iter(lines) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const CASE: &str = r#"{"culprit": "a", "path": "a.py", "lines": [1]}"#;

    #[test]
    fn lines_are_numbers_or_ranges_and_nothing_else() {
        assert_eq!(
            ranges(&json!([7, "9", "10 - 12", 3.0])),
            Some(vec![7..=7, 9..=9, 10..=12, 3..=3])
        );
        assert_eq!(ranges(&json!(70)), Some(vec![70..=70]));
        for wrong in [json!([]), json!(0), json!(-1), json!("5-3"), json!(1.5), json!([[1, 2]])] {
            assert_eq!(ranges(&wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_case_and_an_error_are_given_with_the_line_on_which_they_start() {
        let lines = |text: &str| parse(text).map(|all| Vec::from_iter(all.iter().map(|it| it.0)));
        assert_eq!(
            lines(&format!("\r\n{CASE}\r\n\r\n[{CASE},\n{CASE}]\n{CASE}")),
            Ok(vec![2, 4, 4, 6])
        );
        assert_eq!(
            lines(&format!("{CASE}\n\n{{}}")),
            Err((3, "missing field `culprit`".to_owned()))
        );
        assert_eq!(lines(&format!("{CASE}\n{{\"culprit\": \n")).unwrap_err().0, 2);
    }

    proptest! {
        #[test]
        fn any_text_gives_cases_or_an_error_on_one_of_its_lines(
            cut in 0..CASE.len(),
            noise in "[\\n\\r {}\\[\\]\",:0-9é\u{a0}\u{2028}-]{0,12}",
        ) {
            let text = format!("{CASE}{noise}{}{noise}{}", &CASE[..cut], &CASE[cut..]);
            if let Err((line, _)) = parse(&text) {
                prop_assert!((1..=text.split('\n').count()).contains(&line));
            }
            for range in ranges(&json!(noise)).into_iter().flatten() {
                prop_assert!(0 < *range.start() && range.start() <= range.end());
            }
        }
    }
}
