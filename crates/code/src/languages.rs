//! What is known of each language: one file with one [`Language`], and one row of [`LANGUAGES`].
//!
//! Every field must be filled in, so a language that compiles has an answer to every question.

mod c;
mod cpp;
mod csharp;
#[cfg(test)]
mod fuzz;
mod go;
mod java;
mod javascript;
mod kotlin;
mod php;
mod python;
mod ruby;
mod rust;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use tree_sitter::Node;

use crate::crash::Splice;
use crate::imports::Import;
use crate::interface::Member;
use crate::mutants::table::Mutations;
use crate::suite::{Certainty, Role, Suite, TestFile, Unit};
use crate::syntax::{Parsed, Shape};

pub(crate) static LANGUAGES: &[Language] = &[
    c::C,
    cpp::CPP,
    csharp::CSHARP,
    go::GO,
    java::JAVA,
    javascript::JAVASCRIPT,
    javascript::TSX,
    javascript::TYPESCRIPT,
    kotlin::KOTLIN,
    php::PHP,
    python::PYTHON,
    ruby::RUBY,
    rust::RUST,
];

/// Kinds of a grammar's nodes, or other names, with spaces between them.
pub(crate) type Words = &'static str;

pub(crate) fn lists(words: Words, word: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

pub struct Language {
    pub name: &'static str,
    /// Languages of one family use each other's declarations, as C does a C++ header's.
    pub(crate) family: &'static str,
    pub(crate) extensions: Words,
    pub(crate) grammar: fn() -> tree_sitter::Language,
    pub(crate) syntax: Syntax,
    pub(crate) comments: Comments,
    pub(crate) tests: Tests,
    pub isolation: Isolation,
    pub(crate) interface: Interface,
    pub(crate) crashes: Crashes,
    pub(crate) mutations: Mutations,
}

pub(crate) struct Syntax {
    /// What the grammar is given to parse. It has the length and the line breaks of the source.
    pub(crate) mask: fn(&str) -> Cow<'_, [u8]>,
    /// What can be the scope of a finding, and can be made to crash.
    pub(crate) functions: Words,
    /// What belongs to the function below it, besides comments.
    pub(crate) marks: Words,
    /// A function's or a declaration's own name.
    pub(crate) name: for<'a> fn(&Parsed<'a>, Node) -> Option<&'a str>,
    /// What gives a name to a function that has none: a kind, and its fields for name and value.
    pub(crate) assignments: &'static [[&'static str; 3]],
    /// Each of the [shared kinds](crate::syntax::kinds), with the grammar's kinds that become it.
    pub(crate) kinds: &'static [(&'static str, Words)],
    /// Characters whose meaning in a string depends on its quotes.
    pub(crate) quoted_differently: &'static [char],
    /// Gives a shape the parts that its shared kind promises. Its own parts have been through this.
    pub(crate) reshape: for<'a> fn(Shape<'a>) -> Shape<'a>,
}

pub(crate) struct Comments {
    /// What goes before and after a comment of one line.
    pub(crate) line: [&'static str; 2],
    /// Whole lines as one comment, as little changed as can be.
    pub(crate) block: fn(&str) -> String,
    /// Text that has an effect even in a comment, and what to write for it.
    pub(crate) unsafe_text: &'static [(&'static str, &'static str)],
    /// Whether a node that is no comment serves as one.
    pub(crate) is_docstring: fn(Node) -> bool,
}

pub(crate) struct Tests {
    /// A source file with none of these in its text holds no test.
    pub(crate) signs: &'static [&'static str],
    pub(crate) read: for<'a> fn(&mut Suite<'a>, &TestFile<'_, 'a>),
    /// Whether a shape itself can fail a test.
    pub(crate) is_assertion: fn(&Shape) -> bool,
    /// Whether a shape itself skips the test that it is in, or excuses its failure.
    pub(crate) skip: fn(&Shape) -> Option<Certainty>,
    /// The names that an import brings in. It is empty if they cannot be told.
    pub(crate) imports: for<'a> fn(&Shape<'a>) -> Vec<Import<'a>>,
}

/// How far new test code can reach into the tests that were there.
pub struct Isolation {
    /// A new file that is not named as a test may be loaded by the runner, or hide another.
    pub finds_files_by_name: bool,
    /// A test's name is a string, which hides no other name.
    pub has_titles: bool,
    /// An assignment makes a new variable, where in other languages it writes to an old one.
    pub assignment_declares: bool,
    /// Whether the target of an assignment is the test's own, whatever else the test does.
    pub is_local: fn(&str) -> bool,
    /// Whether a unit has an effect beyond its own file or group.
    pub is_shared: fn(&Unit) -> bool,
    /// Whether an attribute or decorator does no more than declare a test or describe it.
    pub is_quiet_mark: fn(&Shape) -> bool,
    /// Base classes that have no tests for a new one to override.
    pub plain_bases: Words,
}

pub(crate) struct Interface {
    /// Whether a declaration can be used from outside its package, given that its owner can.
    pub(crate) is_public: fn(&Member) -> bool,
    /// Whether nothing can import the file with this text.
    pub(crate) is_program: fn(&str) -> bool,
}

/// The code that [`crate::crash`] puts in. It prints the message, which it holds in two halves.
pub(crate) struct Crashes {
    /// Makes a function crash as it is entered. Empty if there is no place for that.
    pub(crate) function: fn(&Parsed, Node) -> Vec<Splice>,
    pub(crate) loading: Loading,
    /// Declarations that run nothing themselves, so that the functions which use them must crash.
    pub(crate) declarations: Words,
    /// Some text of the crash, and what puts it out of action.
    pub(crate) disarm: (&'static str, &'static str),
}

pub(crate) enum Loading {
    RunsNothing,
    /// A file runs from the top. `crash` may stand anywhere after the kinds in `prologue`.
    Runs {
        crash: &'static str,
        prologue: Words,
    },
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(path: impl AsRef<Path>) -> Option<&'static Self> {
        let extension = path.as_ref().extension()?.to_str()?;
        LANGUAGES.iter().find(|language| lists(language.extensions, extension))
    }
}

impl PartialEq for Language {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Syntax {
    fn unmasked(source: &str) -> Cow<'_, [u8]> {
        Cow::Borrowed(source.as_bytes())
    }

    fn name_field<'a>(parsed: &Parsed<'a>, node: Node) -> Option<&'a str> {
        node.child_by_field_name("name").map(|name| parsed.text(name))
    }
}

impl Isolation {
    /// For languages in which tests are methods. A class that is no test may hide the product's.
    const CLASSES: Self = Self {
        finds_files_by_name: true,
        has_titles: false,
        assignment_declares: false,
        is_local: |_| false,
        is_shared: |unit| match unit.role {
            Role::Support => !unit.scope.rsplit('/').nth(1).is_some_and(is_named_for_tests),
            Role::Group if unit.code.get("class").is_some() => !is_named_for_tests(&unit.name),
            _ => false,
        },
        is_quiet_mark: |_| false,
        plain_bases: "",
    };
}

/// Whether a class is named as runners expect one with tests to be.
fn is_named_for_tests(class: &str) -> bool {
    class.starts_with("Test")
        || ["Test", "Tests", "TestCase", "IT", "Spec", "Facts", "Fixture"]
            .iter()
            .any(|it| class.ends_with(it))
}

impl Comments {
    /// `//` and `/* */`.
    const SLASHES: Self = Self {
        line: ["//", ""],
        block: |text| format!("/*\n{}*/\n", text.replace("*/", "* /").replace("/*", "/ *")),
        unsafe_text: &[],
        is_docstring: |_| false,
    };
}
