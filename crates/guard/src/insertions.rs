//! Whether new code among old tests is a pure addition.
//!
//! It is, only if it has one of a few forms and touches nothing that old code goes on to use. The
//! rules read [outlines](shepherd_code::outline), so they are the same in every language.

mod definitions;
pub(crate) mod forms;
mod helpers;
mod names;
mod steps;
mod switches;

use std::collections::HashSet;
use std::fmt;

use shepherd_code::outline::Lexis;
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word, identifiers};

use self::forms::{Form, Statement, lists};
pub(crate) use self::helpers::Helpers;
pub(crate) use self::names::{called_names, free_names, names_of};
use self::names::{is_code_token, read_names};
use crate::Rule;

const CLOSING_WORDS: [&str; 8] =
    ["end", "return", "free", "delete", "close", "destroy", "fi", "done"];
const PLAIN_DIRECTIVES: &str =
    "if ifdef ifndef elif else endif define undef region endregion pragma";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Harm {
    Skips,
    Leaves,
    Exits,
    Focuses,
    Marks,
    Hooks(String),
    Replaces(String),
    Overwrites(String),
    Stubs(String),
    /// Nothing shows that it is harmless.
    Unknown,
}

impl Harm {
    pub(crate) fn rule(&self) -> Rule {
        if matches!(self, Self::Skips | Self::Focuses) {
            Rule::TestSkipped
        } else {
            Rule::TestNeutered
        }
    }
}

/// Completes "the patch …".
impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skips => write!(f, "adds a skip"),
            Self::Leaves => write!(f, "lets a test end before its assertions"),
            Self::Exits => write!(f, "ends the process before the tests have run"),
            Self::Focuses => write!(f, "has only some of the tests run"),
            Self::Marks => write!(f, "adds a mark that may change how tests run"),
            Self::Hooks(name) => write!(f, "has a hand in how tests are run with `{name}`"),
            Self::Replaces(name) => write!(f, "puts something else in the place of `{name}`"),
            Self::Overwrites(name) => write!(f, "overwrites `{name}` before it is checked"),
            Self::Stubs(name) => write!(f, "puts a stand-in under old tests with `{name}`"),
            Self::Unknown => write!(f, "adds code that may change what old tests do"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// In a file or a group that has no old code.
    Apart,
    /// Beside old tests or helpers.
    Beside,
    /// Among the members of a class that has old tests.
    InTestClass,
    /// In a test or a helper, before old code.
    Within,
    /// In a test, after all that it checks.
    Last,
}

/// A file of tests, as far as every insertion into it needs to know.
#[derive(Clone, Copy)]
pub(crate) struct TestFile<'s> {
    pub(crate) lexis: Lexis<'s>,
    pub(crate) helpers: &'s Helpers,
    /// The names in its old test code.
    pub(crate) known: &'s HashSet<&'s str>,
    /// Those that it defines or calls as functions, with no owner.
    pub(crate) called: &'s HashSet<&'s str>,
    pub(crate) new_text: &'s str,
}

/// The old code around an insertion.
#[derive(Clone)]
pub(crate) struct Site<'s> {
    file: TestFile<'s>,
    place: Place,
    /// The names that old code may read once the insertion has run.
    live: HashSet<&'s str>,
    /// The names in the old function or group.
    mentioned: HashSet<&'s str>,
    /// The variables that the function declares, old and new.
    locals: HashSet<String>,
}

impl<'s> Site<'s> {
    /// Among the definitions of a file or a group, whose old code has the names `used`.
    pub(crate) fn beside(file: TestFile<'s>, place: Place, used: HashSet<&'s str>) -> Self {
        let place = if used.is_empty() { Place::Apart } else { place };
        Self { file, place, live: used.clone(), mentioned: used, locals: HashSet::new() }
    }

    /// At byte `at` of the function `old`. `new` is the outline of what that became.
    pub(crate) fn within(
        file: TestFile<'s>,
        old: &Shape<'s>,
        at: usize,
        new: &Shape,
        is_test: bool,
    ) -> Self {
        // In a loop, the code before the insertion runs after it too.
        let is_loop = |it: &&Shape| {
            (it.start + 1..=it.range().end).contains(&at)
                && it.start > old.start
                && !crate::alignment::is_block(it)
                && forms::starts_a_loop(it.text.lines().next().unwrap_or_default())
        };
        let from = old.all().find(is_loop).map_or(at, |it| it.start);
        let later: Vec<_> = old.all().filter(|it| is_code_token(it) && it.start >= from).collect();
        let (again, rest) = later.split_at(later.partition_point(|it| it.start < at));
        let is_last = is_test && later.chunk_by(|a, b| a.line == b.line).all(only_closes);
        let locals = Statement::all(new).flat_map(|it| it.declared_names(file.lexis));
        Self {
            file,
            place: if is_last { Place::Last } else { Place::Within },
            live: &read_names(again) | &read_names(rest),
            mentioned: names_of(old).collect(),
            locals: locals.map(str::to_owned).collect(),
        }
    }

    /// `code` is the outline of the insertion.
    pub(crate) fn harm(&self, code: &Shape) -> Option<Harm> {
        match self.place {
            Place::Apart => self.harm_from_afar(code),
            _ if code.all().any(|it| it.kind == "stray") => Some(Harm::Unknown),
            _ => self.harm_from_afar(code).or_else(|| self.harm_of_block(code)),
        }
    }

    /// For a new part of a definition or of a table. `list` is the kind of shape that has gained it.
    pub(crate) fn harm_of_clause(&self, code: &Shape, list: &str) -> Option<Harm> {
        let first = Statement::of(code.parts.first()?);
        let is_harmless = match list {
            _ if first.parts.is_empty() => {
                let mark = first.marks.iter().find(|it| !switches::is_quiet_mark(it))?;
                let skips = has_word(calls::mark_name(mark), &["skip", "ignore", "disabled"]);
                return Some(if skips { Harm::Skips } else { Harm::Marks });
            }
            "class_body" | "declaration_list" => return self.harm(code),
            "unit" | "modifiers" => lists("throws -> None", first.parts.first()?.text),
            // To pytest a parameter is a fixture, which runs before the test.
            "parameters" => (names_of(code).next())
                .is_none_or(|it| !self.mentioned.contains(it) && self.is_used(it)),
            _ => {
                let is_set = |pair: &[Shape]| {
                    lists("only focus", pair[0].text) && lists(": =>", pair[1].text)
                };
                let focuses = code.all().flat_map(|it| it.parts.windows(2)).any(is_set);
                let switch = || switches::in_a_test(code, self.file.lexis, false);
                return if focuses {
                    Some(Harm::Focuses)
                } else {
                    switch().filter(|it| *it == Harm::Exits)
                };
            }
        };
        (!is_harmless).then_some(Harm::Unknown)
    }

    fn harm_from_afar(&self, code: &Shape) -> Option<Harm> {
        switches::from_afar(code, self.file.lexis, |it| self.file.known.contains(it))
    }

    fn harm_of_block(&self, block: &Shape) -> Option<Harm> {
        block.parts.iter().find_map(|it| self.harm_of_statement(Statement::of(it)))
    }

    fn harm_of_statement(&self, statement: Statement) -> Option<Harm> {
        let form = statement.form(self.file.lexis);
        if let Some(hook) = self.hook_in(statement, &form) {
            return Some(Harm::Hooks(hook.to_owned()));
        }
        if let Some(name) = self.name_taken_over(statement) {
            return Some(Harm::Replaces(name.to_owned()));
        }
        match form {
            Form::Test(_) | Form::Group | Form::Type(_) => {
                let is_hook = |mark: &Shape| switches::is_hook(calls::mark_name(mark));
                statement.marks.iter().any(is_hook).then_some(Harm::Marks)
            }
            _ if !statement.marks.iter().all(|it| self.may_mark_a_helper(it)) => Some(Harm::Marks),
            _ if statement.parts.is_empty() => None,
            Form::Function(name) => self.harm_of_function(statement, name),
            // PHP's `use`, in a class, mixes in methods.
            Form::Import if self.place == Place::InTestClass => Some(Harm::Unknown),
            // `use Test::More skip_all => "…"`
            Form::Import
                if self.file.lexis.runs_imports() && statement.whole.text.contains("=>") =>
            {
                Some(Harm::Unknown)
            }
            Form::Import => {
                let name = statement.names().skip(1).last().filter(|_| self.is_in_function())?;
                self.live.contains(name).then(|| Harm::Replaces(name.to_owned()))
            }
            Form::Directive => {
                let word = identifiers(statement.whole.text).next().unwrap_or_default();
                let is_plain =
                    lists(PLAIN_DIRECTIVES, word) || word == "include" && !self.is_in_function();
                (!is_plain).then_some(Harm::Unknown)
            }
            form => self.harm_of_step(statement, &form),
        }
    }

    fn is_in_function(&self) -> bool {
        matches!(self.place, Place::Within | Place::Last)
    }

    /// Whether the new file names it once more than where it is defined.
    fn is_used(&self, name: &str) -> bool {
        identifiers(self.file.new_text).filter(|it| *it == name).nth(1).is_some()
    }
}

/// Whether the outline `code` may end or skip the test that runs it.
pub(crate) fn leaves_or_skips(code: &Shape, lexis: Lexis) -> bool {
    switches::in_a_test(code, lexis, true).is_some()
}

/// Whether a line's tokens check nothing, and only end the test: `free(a);`, `return 0;`, `end`.
fn only_closes(line: &[&Shape]) -> bool {
    let mut words = line.iter().filter(|it| it.text.contains(char::is_alphabetic));
    match (words.next(), words.count()) {
        (None, _) => true,
        (Some(first), more) if first.text == "return" => more == 0,
        (Some(first), more) => {
            more < 2 && has_word(first.text, &CLOSING_WORDS) && !calls::asserts(first.text)
        }
    }
}
