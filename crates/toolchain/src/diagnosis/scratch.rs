//! What a check does in place and not in a scratch tree, and the files that may explain it.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use shepherd_repo::{Entry, Result, Snapshot};
use shepherd_text::pattern;

use super::some_tests;
use crate::lost_tests::split_file;
use crate::{Execution, State, TestOutcome};

/// Bounds the search for the files that refer to an absent one.
const MOST_FILES: usize = 400;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.@-]*\w"));

/// How a run in a scratch tree falls short of the run in place.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Shortfall {
    /// How it ended, if it passes only in place.
    pub ending: Option<String>,
    /// Tests that ran in place, by what became of them.
    pub missing: Vec<String>,
    pub skipped: Vec<String>,
    pub red: Vec<String>,
    /// How many ran in place and how many there, if that is fewer and no name tells which.
    pub counts: Option<(u32, u32)>,
}

impl Shortfall {
    pub fn between(in_place: &Execution, scratch: &Execution) -> Option<Self> {
        let ending = match (&in_place.state, &scratch.state) {
            (State::Passed, State::Failed(how)) => Some(how.clone()),
            (State::Passed | State::Failed(_), State::CouldNotRun(why)) => {
                Some(format!("could not run: {why}"))
            }
            _ => None,
        };
        let mut shortfall = Self { ending, ..Self::default() };
        for (name, test) in in_place.results.iter().flat_map(|results| &results.0) {
            let there = scratch.results.as_ref().and_then(|results| results.outcome(name));
            let list = match (test.outcome, there) {
                (TestOutcome::Skipped | TestOutcome::Broken, _) => continue,
                (_, None) => &mut shortfall.missing,
                (_, Some(TestOutcome::Skipped)) => &mut shortfall.skipped,
                (TestOutcome::Passed, Some(there)) if there.is_red() => &mut shortfall.red,
                _ => continue,
            };
            list.push(name.clone());
        }
        let counts = (in_place.tests_ran(), scratch.tests_ran());
        let is_told = shortfall.tests().next().is_some();
        shortfall.counts = (!is_told && counts.1 < counts.0).then_some(counts);
        (shortfall != Self::default()).then_some(shortfall)
    }

    fn tests(&self) -> impl Iterator<Item = &String> {
        self.missing.iter().chain(&self.skipped).chain(&self.red)
    }
}

/// One line for each way in which it falls short.
impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::from_iter(self.ending.iter().map(|ending| format!("it {ending}")));
        for (names, what) in
            [(&self.red, "failed"), (&self.missing, "did not run"), (&self.skipped, "skipped")]
        {
            lines.extend(some_tests(names, what));
        }
        lines.extend(self.counts.map(|(here, there)| format!("{there} of its {here} tests ran")));
        f.write_str(&lines.join("\n"))
    }
}

/// A file or a whole folder of the working tree that a scratch tree lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Absent {
    pub path: PathBuf,
    pub is_submodule: bool,
}

/// What `checkout` has beside `files`, outermost paths only, less the caches of tools.
pub fn untracked(checkout: &Path, files: &Snapshot) -> Result<Vec<Absent>> {
    let entries = files.entries()?;
    let known: HashSet<_> = entries.iter().flat_map(|it| it.path.as_path().ancestors()).collect();
    let folders: BTreeSet<_> =
        entries.iter().flat_map(|it| it.path.as_path().ancestors().skip(1)).collect();
    let children = folders.into_iter().flat_map(|folder| {
        let found = fs::read_dir(checkout.join(folder)).into_iter().flatten().flatten();
        found.map(|child| folder.join(child.file_name()))
    });
    let is_cache = |path: &Path| {
        [".git", "__pycache__", ".DS_Store"].iter().any(|name| path.ends_with(name))
            || checkout.join(path).join("CACHEDIR.TAG").exists()
    };
    let ignored = children.filter(|path| !known.contains(path.as_path()) && !is_cache(path));
    let submodules = entries.iter().filter(|entry| !entry.has_content());
    let mut found: Vec<_> = (ignored.map(|path| Absent { path, is_submodule: false }))
        .chain(submodules.map(|it| Absent { path: it.path.as_path().into(), is_submodule: true }))
        .collect();
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// Those of `untracked` that the scratch `tree` lacks, or has only as an empty folder.
pub fn absent_from(tree: &Path, checkout: &Path, untracked: &[Absent]) -> Vec<Absent> {
    let is_filled = |path: &Path| fs::read_dir(path).is_ok_and(|mut it| it.next().is_some());
    let is_absent = |Absent { path, .. }: &&Absent| {
        let there = tree.join(path);
        there.symlink_metadata().is_err() || (is_filled(&checkout.join(path)) && !is_filled(&there))
    };
    untracked.iter().filter(is_absent).cloned().collect()
}

/// Those of `absent` that are named most nearly to the trouble: in what only the scratch run
/// printed, else in the lost tests' files, else in the files beside those or beside the absent one.
pub fn likely_missed<'a>(
    absent: &'a [Absent],
    shortfall: &Shortfall,
    [in_place, scratch]: [&Execution; 2],
    files: &Snapshot,
) -> Result<Vec<&'a Absent>> {
    let printed_anyway: HashSet<_> = printed(in_place).collect();
    let news = Vec::from_iter(printed(scratch).filter(|it| !printed_anyway.contains(it)));
    let mut entries = files.entries()?;
    entries.retain(|it| it.mode.is_file() && !it.path.file_name().ends_with("ignore"));
    // A runner names a file from the folder in which it was started.
    let tests: BTreeSet<_> =
        shortfall.tests().filter_map(|name| Some(split_file(name)?.0)).collect();
    let is_lost = |it: &&Entry| tests.iter().any(|file| it.path.as_path().ends_with(file));
    let lost = Vec::from_iter(entries.iter().filter(is_lost));
    let beside = |paths: &mut dyn Iterator<Item = &Path>| {
        let folders: HashSet<_> = paths.filter_map(Path::parent).collect();
        let is_in = |it: &&Entry| it.path.as_path().parent().is_some_and(|up| folders.contains(up));
        Vec::from_iter(entries.iter().filter(is_in))
    };
    let text_of = |entries: &[&Entry]| {
        let blobs = entries.iter().take(MOST_FILES).filter_map(|it| files.blob(&it.id).ok());
        String::from_iter(blobs.filter_map(|bytes| String::from_utf8(bytes).ok()))
    };
    let texts: [&dyn Fn() -> String; 4] = [
        &|| news.join("\n"),
        &|| text_of(&lost),
        &|| text_of(&beside(&mut lost.iter().map(|it| it.path.as_path()))),
        &|| text_of(&beside(&mut absent.iter().map(|it| it.path.as_path()))),
    ];
    let mut likely = texts.iter().map(|text| named_in(&text(), absent));
    Ok(likely.find(|named| !named.is_empty()).unwrap_or_default())
}

fn printed(run: &Execution) -> impl Iterator<Item = &str> {
    let details = run.results.iter().flat_map(|it| it.red()).map(|(_, test)| &test.detail);
    details.chain([&run.output]).flat_map(|text| text.lines())
}

/// A folder counts as part of a path, as in `dist/`. A module counts without its extension.
fn named_in<'a>(text: &str, absent: &'a [Absent]) -> Vec<&'a Absent> {
    let mut names = HashSet::new();
    for line in text.lines() {
        let imports = ["import", "require", "module"].iter().any(|word| line.contains(word));
        for found in NAME.find_iter(line) {
            let is_set_off = line[..found.start()].ends_with(['/', '"', '\''])
                || line[found.end()..].starts_with('/');
            if is_set_off || found.as_str().contains('.') {
                names.insert(found.as_str());
            }
            names.extend(found.as_str().split('.').filter(|_| imports));
        }
    }
    let is_named = |absent: &&Absent| {
        let name = absent.path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split_once('.').filter(|it| !it.1.contains("egg-info")).map(|it| it.0);
        names.contains(&*name) || stem.is_some_and(|stem| !stem.is_empty() && names.contains(stem))
    };
    absent.iter().filter(is_named).collect()
}
