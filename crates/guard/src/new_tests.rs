//! Whether a file has gained nothing but whole tests that leave the others alone.
//!
//! Only what the syntax tree shows counts. A "no" costs a run of the tests as they were.

use std::collections::HashSet;

use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::{Language, Shape};
use shepherd_code::{Versions, calls, has_word, identifiers, paths};
use shepherd_repo::FileStatus;

use crate::imports;

/// Words of calls that change what the whole process shares, with no assignment to show for it.
const MEDDLING: &str = "patch monkeypatch mock stub spy fake setattr delattr setitem setenv putenv \
    env environ chdir modules reload exec eval globals global prototype define assign reflect unsafe";
/// A Go test file can give these another meaning for its whole package.
const PREDECLARED_IN_GO: &str = "any append bool byte cap clear close comparable complex complex64 \
    complex128 copy delete error false float32 float64 imag int int8 int16 int32 int64 iota len make \
    max min new nil panic print println real recover rune string true uint uint8 uint16 uint32 uint64 \
    uintptr";
/// Any other Python base class may have a test of the same name, which the new one would replace.
const PLAIN_BASES: [&str; 4] = ["object", "unittest", "TestCase", "IsolatedAsyncioTestCase"];

pub(super) fn are_all_it_gained(versions: &Versions, old: &Suite, new: &Suite) -> bool {
    let path = &versions.file.path;
    let Some(language) = Language::of(path) else { return false };
    let is_new_file = versions.file.status == FileStatus::Added;
    // A new module that is no test may be found in place of another, or be loaded by the runner.
    let is_helper = is_new_file && language != Language::Rust && !paths::is_named_as_test(path);
    if old.is_broken || new.is_broken || is_helper {
        return false;
    }
    let is_code = |unit: &&Unit| !matches!(unit.role, Role::Import | Role::Example);
    let mut kept = old.units.iter().filter(is_code).peekable();
    let added: Vec<_> = (new.units.iter().filter(is_code))
        .filter(|unit| kept.next_if(|old| identity(old) == identity(unit)).is_none())
        .collect();
    let used = match old.units.is_empty() {
        true => identifiers(&versions.old).collect(),
        false => old.units.iter().filter(is_code).flat_map(words_of).collect(),
    };
    let file = File { language, is_new: is_new_file, old, new, used };
    kept.next().is_none() && file.keeps_its_imports() && added.iter().all(|it| file.admits(it))
}

fn identity<'u>(unit: &'u Unit) -> (Role, &'u str, &'u str, u64) {
    (unit.role, &unit.scope, &unit.name, unit.code.digest)
}

/// The names in its code, without those in comments. A string may name a fixture or hold code.
fn words_of<'u>(unit: &'u Unit) -> impl Iterator<Item = &'u str> {
    let leaves = unit.code.all().filter(|it| it.parts.is_empty());
    leaves.flat_map(|it| identifiers(it.text))
}

struct File<'s, 'a> {
    language: Language,
    is_new: bool,
    old: &'s Suite<'a>,
    new: &'s Suite<'a>,
    /// The names that the old code uses.
    used: HashSet<&'s str>,
}

impl File<'_, '_> {
    /// Whether it stands in a new file or group, where no old test can see it.
    fn is_apart(&self, unit: &Unit) -> bool {
        let is_within = |old: &Unit| old.scope.starts_with(&unit.scope);
        self.is_new || !(unit.scope.is_empty() || self.old.units.iter().any(is_within))
    }

    fn admits(&self, unit: &Unit) -> bool {
        let has_titles = !matches!(self.language, Language::Rust | Language::Python | Language::Go);
        let hides_a_name = !has_titles && !self.is_apart(unit) && self.used.contains(&*unit.name);
        let is_welcome = match unit.role {
            Role::Test => {
                let is_written_out =
                    unit.code.get("body").is_some() || unit.code.all().any(calls::is_function);
                is_written_out && loads_quietly(&unit.code) && !self.may_override(unit)
            }
            Role::Group => loads_quietly(&unit.code),
            Role::Support => self.is_apart(unit) && self.is_private_helper(unit),
            Role::Module | Role::Import | Role::Example => false,
        };
        is_welcome && !hides_a_name && !unit.nested && self.keeps_to_itself(unit)
    }

    fn may_override(&self, test: &Unit) -> bool {
        let is_its_class = |it: &&Unit| {
            it.role == Role::Group && test.scope == format!("{}{}/", it.scope, it.name)
        };
        let classes = self.old.units.iter().filter(is_its_class);
        let mut bases = classes
            .filter_map(|it| it.code.get("superclasses"))
            .flat_map(|it| identifiers(it.text));
        bases.any(|base| !PLAIN_BASES.contains(&base))
    }

    fn is_private_helper(&self, unit: &Unit) -> bool {
        let is_shared = |name: &str| match self.language {
            Language::Go => {
                !unit.scope.is_empty()
                    || matches!(name, "init" | "TestMain")
                    || PREDECLARED_IN_GO.split(' ').any(|it| it == name)
            }
            Language::Python => name.starts_with("pytest_") || name == "load_tests",
            // An `impl` holds wherever its type is used.
            Language::Rust => identifiers(&unit.scope).any(|it| it == "impl"),
            _ => false,
        };
        match unit.name.as_str() {
            "" => unit.code.get("condition").is_some_and(|it| {
                it.compact().replace('\'', "\"") == "__name__==\"__main__\""
                    && unit.code.get("alternative").is_none()
            }),
            names => !names.split(", ").any(is_shared) && loads_quietly(&unit.code),
        }
    }

    /// Whether it assigns only to what it made itself, and calls nothing known for patching.
    fn keeps_to_itself(&self, unit: &Unit) -> bool {
        let is_python = self.language == Language::Python;
        let (mut declared, mut aliases) = (HashSet::from(["_"]), HashSet::new());
        for shape in unit.code.all() {
            let names = calls::bound_names(shape);
            let value = ["right", "value"].iter().find_map(|field| shape.get(field));
            if value.is_some_and(may_be_shared) {
                aliases.extend(names.iter().copied());
            }
            if is_python || written_by(shape).is_empty() && shape.kind != "expression_statement" {
                declared.extend(names);
            }
        }
        let is_own = |target: &Shape| {
            let name = identifiers(target.text).next().unwrap_or_default();
            let is_instance = is_python && target.text.strip_prefix("self.").is_some_and(is_name);
            is_instance
                || (is_name(target.text) && (is_python || declared.contains(name)))
                || (declared.contains(name) && !aliases.contains(name))
        };
        let meddling: Vec<_> = MEDDLING.split(' ').collect();
        unit.code.all().all(|shape| {
            let is_word = shape.parts.is_empty() && shape.kind != "string";
            !(is_word && has_word(shape.text, &meddling))
                && written_by(shape).into_iter().all(is_own)
        })
    }

    /// Whether each name that the old code uses comes from where it did.
    fn keeps_its_imports(&self) -> bool {
        let is_import = |unit: &&Unit| unit.role == Role::Import;
        let old = || self.old.units.iter().filter(is_import);
        let new = || self.new.units.iter().filter(is_import);
        let known: Vec<_> = old().flat_map(|unit| imports::imports(&unit.code)).collect();
        let is_kept = |was: &Unit| {
            new().filter(|now| now.scope == was.scope).any(|now| {
                let mut words = words_of(now);
                words_of(was).all(|word| words.any(|it| it == word))
            })
        };
        let is_harmless = |unit: &Unit| {
            // Such an import is there for what it does.
            let acts = |it: &Shape| {
                it.kind == "blank_identifier"
                    || (calls::is_call(it) && calls::callee(it) != ["require"])
            };
            let is_wildcard = |it: &Shape| it.kind.contains("wildcard") || it.kind == "dot";
            let hides_nothing = || {
                !unit.code.all().any(is_wildcard)
                    && (imports::imports(&unit.code).iter())
                        .all(|it| known.contains(it) || !self.used.contains(it.name))
            };
            old().any(|was| identity(was) == identity(unit))
                || (!unit.code.all().any(acts) && (self.is_apart(unit) || hides_nothing()))
        };
        old().all(is_kept) && new().all(is_harmless)
    }
}

/// Whether defining it runs no code, and registers nothing but a test.
fn loads_quietly(code: &Shape) -> bool {
    let mut at_load = code.descend(|it| it.field != "body" && !calls::is_function(it));
    at_load.all(|shape| match shape.kind {
        "decorator" => shape.parts.last().is_some_and(|it| calls::dotted(it).contains(&"mark")),
        "attribute_item" => matches!(calls::mark_name(shape), "test" | "should_panic" | "derive"),
        "new_expression" | "await_expression" | "class_body" => false,
        _ => {
            shape.field == "body"
                || !calls::is_call(shape)
                || calls::callee(shape).contains(&"mark")
        }
    })
}

/// What `shape` itself assigns to or deletes.
fn written_by<'s, 'a>(shape: &'s Shape<'a>) -> Vec<&'s Shape<'a>> {
    let target = match shape.kind {
        "inc_statement" | "dec_statement" => shape.parts.first(),
        "update_expression" => shape.get("argument"),
        "delete_statement" | "unary_expression" => {
            shape.parts.last().filter(|_| matches!(shape.parts[0].text, "del" | "delete"))
        }
        kind if kind.contains("assignment") => shape.get("left"),
        _ => None,
    };
    let is_row = |it: &Shape| {
        it.kind.ends_with("_list") || it.kind.ends_with("_pattern") || it.kind == "tuple"
    };
    target.into_iter().flat_map(|it| it.descend(is_row)).filter(|it| !is_row(it)).collect()
}

/// Whether a value may be something that was there already, and not a new one.
fn may_be_shared(value: &Shape) -> bool {
    match (value.kind, &*value.parts) {
        ("expression_list", values) => values.iter().any(may_be_shared),
        ("unary_expression" | "reference_expression" | "await_expression", [.., inner]) => {
            may_be_shared(inner)
        }
        _ if calls::is_call(value) => {
            calls::callee(value).iter().any(|it| has_word(it, &["require", "import"]))
        }
        (kind, parts) => {
            kind == "identifier"
                || kind.contains("subscript")
                || (!parts.is_empty() && calls::dotted(value).len() > 1)
        }
    }
}

fn is_name(text: &str) -> bool {
    identifiers(text).next() == Some(text)
}
