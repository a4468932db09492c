//! Build files, in which only dependencies and lists of sources may change.
//!
//! Each format is read into a row of entries. Whatever its reader does not recognise is a setting,
//! and the settings must stay as they are.

mod cmake;
#[cfg(test)]
mod fuzz;
mod make;
mod script;
mod xml;

use std::collections::HashSet;
use std::ops::Range;

use shepherd_code::paths::{self, Lowered};
use shepherd_code::{Versions, has_word, identifiers};
use shepherd_repo::{Change, FileKind, FileStatus, RepoPath};

pub(super) use self::cmake::is_in_test_program;
use self::script::Dialect;

/// A dependency with one of these in its name may be what runs the tests or reports the warnings.
const TOOL_WORDS: &str = "test junit jupiter xunit nunit spec spock catch lint analyzer analyser cop \
    cover checkstyle detekt errorprone sonar";
/// A list with one of these in its name takes files out of the build.
const EXCLUDING_WORDS: &str =
    "exclu skip ignor disabl remove broken flaky xfail omit filter suppress known";
const TEST_WORDS: [&str; 6] = ["test", "tests", "unittest", "unittests", "spec", "check"];
const SOURCE_WORDS: [&str; 12] = [
    "src", "srcs", "source", "sources", "header", "headers", "hdrs", "obj", "objs", "objects",
    "files", "modules",
];

#[derive(Clone, Copy)]
pub(super) enum Format {
    CMake,
    Make,
    Xml,
    Script(Dialect),
}

impl Format {
    pub(super) fn of(path: &RepoPath) -> Option<Self> {
        let lower = Lowered::of(path);
        let format = match (lower.name(), lower.extension()) {
            ("cmakelists.txt", _) | (_, "cmake") => Self::CMake,
            ("makefile" | "gnumakefile" | "makefile.am" | "makefile.in", _) | (_, "mk") => {
                Self::Make
            }
            ("pom.xml" | "build.xml", _)
            | (_, "csproj" | "fsproj" | "vbproj" | "vcxproj" | "props" | "targets") => Self::Xml,
            _ => Self::Script(Dialect::of(path)?),
        };
        (!paths::is_in_fixture_folder(path)).then_some(format)
    }

    /// `None` if the text is malformed.
    fn read(self, text: &str, news: &News) -> Option<Vec<Entry>> {
        match self {
            Self::CMake => cmake::read(text, news),
            Self::Make => Some(make::read(text, news)),
            Self::Xml => xml::read(text, news),
            Self::Script(dialect) => Some(script::read(text, dialect, news)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Tests,
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Setting,
    /// May come and go. Its text leaves the version out.
    Dependency,
    /// A source in a list, or all that builds a new one. May come, and may go only with its file.
    Listed(Side),
}

#[derive(Clone, Debug)]
struct Entry {
    kind: Kind,
    text: String,
    bytes: Range<usize>,
}

impl Entry {
    fn new(kind: Kind, text: impl Into<String>, bytes: Range<usize>) -> Self {
        Self { kind, text: text.into(), bytes }
    }
}

/// What a reader must know to tell a new source or target from a new setting.
struct News<'a> {
    /// The source files that the patch adds, by their names without extensions.
    stems: Vec<(String, Side)>,
    /// The names in the build file as it was.
    old_names: HashSet<&'a str>,
    is_among_tests: bool,
}

impl<'a> News<'a> {
    fn new(added: &[(&RepoPath, bool)], old: &'a str, is_among_tests: bool) -> Self {
        let stems =
            added.iter().filter(|(path, _)| paths::is_source(path)).map(|(path, is_test)| {
                let side = if *is_test { Side::Tests } else { Side::Product };
                (stem_of(&path.file_name()).to_owned(), side)
            });
        let is_part = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let old_names = old.split(|c| !is_part(c)).collect();
        Self { stems: stems.collect(), old_names, is_among_tests }
    }

    fn is_fresh(&self, name: &str) -> bool {
        is_plain_path(name) && !self.old_names.contains(stem_of(name))
    }

    /// The side of the new file that `word` stands for, as `tests/sum_test.o` does for `sum_test.c`.
    fn side_of(&self, word: &str) -> Option<Side> {
        let word = without_variable(word);
        let found = self.stems.iter().find(|(stem, _)| stem == stem_of(word));
        found.filter(|_| self.is_fresh(word)).map(|(_, side)| *side)
    }

    /// What `word` is in the list of sources that belongs to `owner`, a target.
    fn source(&self, word: &str, owner: &str) -> Kind {
        match self.side_of(word) {
            Some(side) => Kind::Listed(side),
            None if names_a_source(word) => Kind::Listed(self.side_of_owner(owner)),
            None => Kind::Setting,
        }
    }

    /// What `word` is in a list of which only the name, `list`, tells the purpose.
    fn item(&self, word: &str, list: &str) -> Kind {
        let is_of_sources = has_word(list, &SOURCE_WORDS) && !has_word(list, &["no", "not"]);
        match !names_an_exclusion(list) && (is_of_sources || self.side_of(word).is_some()) {
            true => self.source(word, list),
            false => Kind::Setting,
        }
    }

    fn side_of_owner(&self, owner: &str) -> Side {
        if self.is_among_tests || has_word(owner, &TEST_WORDS) {
            Side::Tests
        } else {
            Side::Product
        }
    }
}

pub(super) fn names_an_exclusion(name: &str) -> bool {
    let lower = name.to_lowercase();
    EXCLUDING_WORDS.split(' ').any(|it| lower.contains(it))
}

fn stem_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name)
}

/// `a.c` for `${DIR}/a.c` or `$(DIR)/a.c`.
fn without_variable(word: &str) -> &str {
    let split = word.strip_prefix("${").and_then(|rest| rest.split_once("}/"));
    let split = split.or_else(|| word.strip_prefix("$(")?.split_once(")/"));
    split.filter(|(name, _)| identifiers(name).next() == Some(name)).map_or(word, |(_, rest)| rest)
}

/// No option, pattern or expression.
fn is_plain_path(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('-')
        && word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
}

fn names_a_source(word: &str) -> bool {
    let word = without_variable(word);
    let name = RepoPath::parse(word.rsplit('/').next().unwrap_or(word));
    is_plain_path(word)
        && name.is_ok_and(|it| paths::is_source(&it) || matches!(it.extension(), Some("o" | "lo")))
}

/// What a patch does to a build file.
pub(super) enum Edit {
    /// It changes only dependencies and lists of sources.
    Plain(Registrations),
    /// The lines, old and new, of the first setting that differs. Empty if the file cannot be compared.
    Setting { old: String, new: String },
}

/// Where the new text of a build file lists what the old one did not.
pub(super) struct Registrations {
    of_tests: Vec<Range<usize>>,
    of_product: Vec<Range<usize>>,
}

impl Registrations {
    /// `new` as it would be without the patch's tests.
    pub(super) fn without_tests(&self, new: &str) -> String {
        without(new, &self.of_tests)
    }

    /// `old` with the patch's tests and nothing else, unless the two cannot be told apart.
    pub(super) fn with_only_tests(&self, Versions { old, new, .. }: &Versions) -> Option<String> {
        let both = [&self.of_tests[..], &self.of_product].concat();
        let (rest, gained) = (without(new, &both), without(new, &self.of_product));
        // What a list gains comes with separators, comments and perhaps a block to hold it.
        let words = |text| identifiers(text).collect::<Vec<_>>();
        let mut kept = words(&rest).into_iter();
        words(old).into_iter().all(|word| kept.any(|it| it == word)).then_some(gained)
    }

    pub(super) fn is_only_of_tests(&self, versions: &Versions) -> bool {
        self.of_product.is_empty() && self.with_only_tests(versions).is_some()
    }
}

fn without(text: &str, ranges: &[Range<usize>]) -> String {
    let kept = text.char_indices().filter(|(at, _)| !ranges.iter().any(|it| it.contains(at)));
    kept.map(|(_, character)| character).collect()
}

/// `is_test` tells which of the patch's files are test code.
pub(super) fn edit(
    patch: &Change,
    versions: &Versions,
    format: Format,
    is_test: impl Fn(&RepoPath) -> bool,
) -> Edit {
    let Versions { file, old, new } = versions;
    let arrives = |status| matches!(status, FileStatus::Added | FileStatus::Renamed);
    let added = patch.files.iter().filter(|it| arrives(it.status));
    let added: Vec<_> = added.map(|it| (&it.path, is_test(&it.path))).collect();
    let news = News::new(&added, old, paths::is_test(&file.path));
    let is_edited = file.status == FileStatus::Modified
        && file.kind == FileKind::Text
        && file.old_mode == file.new_mode;
    let entries = format.read(old, &news).zip(format.read(new, &news));
    let Some((before, after)) = entries.filter(|_| is_edited) else {
        return Edit::Setting { old: String::new(), new: String::new() };
    };
    let gone =
        patch.files.iter().filter(|it| it.status == FileStatus::Deleted || it.old_path.is_some());
    let gone: Vec<_> = gone.map(|it| it.base_path().file_name()).collect();
    compare(&before, &after, &gone).map_or_else(
        |[was, now]| Edit::Setting { old: lines_of(old, was), new: lines_of(new, now) },
        Edit::Plain,
    )
}

/// The error holds the first entries, old and new, that may not differ and do. `gone` are file names.
fn compare<'e>(
    old: &'e [Entry],
    new: &'e [Entry],
    gone: &[impl AsRef<str>],
) -> Result<Registrations, [Option<&'e Entry>; 2]> {
    let settings = |all: &'e [Entry]| all.iter().filter(|it| it.kind == Kind::Setting);
    let (mut was, mut now) = (settings(old), settings(new));
    loop {
        match (was.next(), now.next()) {
            (None, None) => break,
            (Some(a), Some(b)) if a.text == b.text => {}
            (a, b) => return Err([a, b]),
        }
    }
    let (old, new) = (placed(old), placed(new));
    let [old_keys, new_keys] = [&old, &new]
        .map(|all| all.iter().map(|(at, it)| (*at, it.text.as_str())).collect::<HashSet<_>>());
    let may_go = |entry: &Entry| match entry.kind {
        Kind::Dependency => {
            let name = entry.text.to_lowercase();
            !TOOL_WORDS.split(' ').any(|word| name.contains(word))
        }
        _ => gone.iter().any(|name| {
            let last = entry.text.rsplit([' ', '\\']).next().unwrap_or_default();
            stem_of(last) == stem_of(name.as_ref())
        }),
    };
    if let Some((_, lost)) =
        old.iter().find(|(at, it)| !new_keys.contains(&(*at, &it.text)) && !may_go(it))
    {
        return Err([Some(lost), None]);
    }
    let gained = |kinds: &[Kind]| {
        let gained = new.iter().filter(|(at, it)| !old_keys.contains(&(*at, &it.text)));
        gained.filter(|(_, it)| kinds.contains(&it.kind)).map(|(_, it)| it.bytes.clone()).collect()
    };
    Ok(Registrations {
        of_tests: gained(&[Kind::Listed(Side::Tests)]),
        of_product: gained(&[Kind::Listed(Side::Product), Kind::Dependency]),
    })
}

/// The entries that are no settings, each with the number of settings before it. So one that moves
/// to another list, or under a condition, is no longer the same.
fn placed(entries: &[Entry]) -> Vec<(usize, &Entry)> {
    let mut settings = 0;
    let placed = entries.iter().filter_map(|entry| {
        settings += usize::from(entry.kind == Kind::Setting);
        (entry.kind != Kind::Setting).then_some((settings, entry))
    });
    placed.collect()
}

fn lines_of(text: &str, entry: Option<&Entry>) -> String {
    let Some(Entry { bytes, .. }) = entry else { return String::new() };
    let start = text.get(..bytes.start).and_then(|it| it.rfind('\n')).map_or(0, |at| at + 1);
    let end =
        text.get(bytes.end..).and_then(|it| it.find('\n')).map_or(text.len(), |at| bytes.end + at);
    text.get(start..end).unwrap_or_default().to_owned()
}
