//! The test code of one file, cut into units that can be compared across a change.

pub(crate) mod examples;
pub(crate) mod marks;
mod plain;
pub(crate) mod reader;
pub(crate) mod tables;

use std::ops::Range;

use shepherd_repo::RepoPath;
use shepherd_text::{one_line, shorten};

use crate::syntax::{Language, Shape};
use crate::{calls, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Test,
    /// An example in a doc comment, which a test runner may run.
    Example,
    /// The head of a test module, class or `describe`.
    Group,
    /// `mod tests;`, which brings in another file's tests.
    Module,
    Import,
    /// A helper, a table, or any other statement beside the tests.
    Support,
}

#[derive(Clone, Debug)]
pub struct Unit<'a> {
    pub role: Role,
    /// The groups around it, each followed by `/`.
    pub scope: String,
    /// Empty for a statement that defines nothing.
    pub name: String,
    /// Without its name, skip marks and lint attributes.
    pub code: Shape<'a>,
    /// Its own, and those of its groups and its file.
    pub skips: Vec<Skip>,
    /// It is declared inside a loop, a condition or a function.
    pub nested: bool,
}

/// Something that keeps a test from running or from failing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    /// For a person: the mark in backquotes, or a description.
    pub cause: String,
    pub line: u32,
    pub digest: u64,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// On some platforms, or under some condition.
    Sometimes,
    /// It stands where a test runner does not look, as the tests of a mixin do on purpose.
    Unreached,
    Always,
}

impl Skip {
    pub(crate) fn at(mark: &Shape, certainty: Certainty) -> Self {
        let cause = format!("`{}`", one_line(mark.text));
        Self { cause, line: mark.line, digest: mark.digest, certainty }
    }

    pub(crate) fn described(cause: &str, line: u32, certainty: Certainty) -> Self {
        Self {
            cause: cause.to_owned(),
            line,
            digest: Shape::leaf("", cause, 0, 0).digest,
            certainty,
        }
    }

    pub(crate) fn by_file_name() -> Self {
        Self::described("a file name that the test runner passes over", 1, Certainty::Unreached)
    }

    /// The skips among the statements of `body`. Only one that stands alone is certain.
    pub(crate) fn within(body: &Shape) -> Vec<Self> {
        let mut skips = Vec::new();
        for (index, statement) in body.parts.iter().enumerate() {
            let inner = statement.parts.last().filter(|_| statement.kind.ends_with("_statement"));
            let is_alone = |shape: &Shape| match statement.kind {
                "if_statement" => false,
                _ => inner.unwrap_or(statement).start == shape.start,
            };
            let found = statement.descend(|it| !calls::is_skip(it));
            skips.extend(found.filter_map(|mark| {
                let certainty = calls::skip(mark)?;
                Some(Self::at(mark, if is_alone(mark) { certainty } else { Certainty::Sometimes }))
            }));
            let is_return = |shape: &Shape| shape.kind.starts_with("return_");
            let is_last = body.parts[index + 1..].iter().all(calls::is_function);
            let returns = is_return(statement) || inner.is_some_and(is_return);
            if returns && !is_last && !calls::is_assertion(statement) {
                skips.push(Self::at(statement, Certainty::Always));
            }
        }
        skips
    }
}

/// A region of test code in a source file.
pub struct Region {
    pub scope: String,
    pub bytes: Range<usize>,
}

#[derive(Default)]
pub struct Suite<'a> {
    pub units: Vec<Unit<'a>>,
    /// Empty when the whole file is test code.
    pub regions: Vec<Region>,
    /// The line of a test or a group that has the runner leave out all others.
    pub focus: Option<u32>,
    /// The file has syntax errors, so tests may have been overlooked.
    pub is_broken: bool,
}

/// A parsed file, for its language to find the tests in.
pub(crate) struct TestFile<'s, 'a> {
    pub(crate) path: &'s RepoPath,
    pub(crate) source: &'a str,
    pub(crate) root: &'s Shape<'a>,
    /// All of it is test code. In any other file, the tests stand beside the product's code.
    pub(crate) is_all_tests: bool,
}

/// What units take from the code around them.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    pub(crate) scope: String,
    pub(crate) skips: Vec<Skip>,
    pub(crate) nested: bool,
}

impl Setting {
    pub(crate) fn inside(&self, group: &str) -> Self {
        Self { scope: format!("{}{group}/", self.scope), ..self.clone() }
    }

    pub(crate) fn with(&self, skips: impl IntoIterator<Item = Skip>) -> Self {
        Self { skips: self.skips.iter().cloned().chain(skips).collect(), ..self.clone() }
    }
}

impl<'a> Suite<'a> {
    pub fn read(path: &RepoPath, text: &'a str) -> Self {
        let mut suite = Self::default();
        if !Self::may_be_in(path, text) {
            return suite;
        }
        let is_test_file = paths::is_test_code(path);
        let Some(parsed) = Language::of(path).and_then(|language| language.parse(text)) else {
            plain::read(&mut suite, text, is_test_file);
            return suite;
        };
        suite.is_broken = parsed.is_broken();
        let file =
            TestFile { path, source: text, root: &parsed.shape(), is_all_tests: is_test_file };
        (parsed.language.tests.read)(&mut suite, &file);
        suite
    }

    /// Whether a file at `path` could hold tests at all.
    pub fn may_be_at(path: &RepoPath) -> bool {
        paths::is_test_code(path) || (Language::of(path).is_some() && !paths::is_fixture(path))
    }

    /// Spares most source files a parse.
    fn may_be_in(path: &RepoPath, text: &str) -> bool {
        let signs = Language::of(path).map_or(&[][..], |language| language.tests.signs);
        !text.is_empty()
            && Self::may_be_at(path)
            && (paths::is_test_code(path) || signs.iter().any(|sign| text.contains(sign)))
    }

    pub(crate) fn push(&mut self, role: Role, name: &str, code: Shape<'a>, setting: &Setting) {
        let Setting { scope, skips, nested } = setting.clone();
        self.units.push(Unit { role, scope, name: name.to_owned(), code, skips, nested });
    }

    /// Adds a statement that is no test, under the name that it defines.
    pub(crate) fn push_support(&mut self, statement: &Shape<'a>, setting: &Setting) {
        let name = calls::bound_names(statement).join(", ");
        self.push(Role::Support, &name, statement.clone(), setting);
    }
}

impl Unit<'_> {
    /// What to call it in a sentence.
    pub fn label(&self) -> String {
        let name = shorten(&self.name, 80);
        match self.role {
            Role::Test => format!("the test `{name}`"),
            Role::Example => "a documentation example".to_owned(),
            Role::Group | Role::Module => format!("the tests of `{name}`"),
            Role::Import | Role::Support if name.is_empty() => "test code".to_owned(),
            Role::Import | Role::Support => format!("the test helper `{name}`"),
        }
    }
}

/// A definition as one row of parts: its `marks`, then all but the fields that are `left_out`.
pub(crate) fn headed<'a>(
    definition: &Shape<'a>,
    marks: Vec<Shape<'a>>,
    left_out: &[&str],
) -> Shape<'a> {
    let parts = definition.parts.iter().filter(|part| !left_out.contains(&part.field)).cloned();
    definition.with_parts("unit", marks.into_iter().chain(parts).collect())
}

pub(crate) fn name_of<'a>(definition: &Shape<'a>) -> &'a str {
    definition.get("name").map_or("", |name| name.text)
}

/// Each line of `text` as a leaf, without its ending.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Shape<'_>> {
    (1..).zip(text.split_inclusive('\n')).scan(0, |start, (number, line)| {
        let leaf = Shape::leaf("line", line.trim_end(), *start, number);
        *start += line.len();
        Some(leaf)
    })
}
