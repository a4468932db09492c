//! Whether a file has gained nothing but whole tests that leave the others alone.
//!
//! Only what the syntax tree shows counts. A "no" costs a run of the tests as they were.

use std::collections::HashSet;

use shepherd_code::imports::imports;
use shepherd_code::languages::Isolation;
use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::{Language, Shape};
use shepherd_code::{Versions, calls, has_word, identifiers, paths};
use shepherd_repo::FileStatus;

/// Words of calls that change what the whole process shares, with no assignment to show for it.
const MEDDLING: &str = "patch monkeypatch mock stub spy fake setattr delattr setitem setenv putenv \
    env environ chdir modules reload exec eval globals global prototype define assign reflect unsafe";

pub(super) fn are_all_it_gained(versions: &Versions, old: &Suite, new: &Suite) -> bool {
    let path = &versions.file.path;
    let Some(Language { isolation, .. }) = Language::of(path) else { return false };
    let is_new_file = versions.file.status == FileStatus::Added;
    // A new module that is no test may be found in place of another, or be loaded by the runner.
    let is_helper = is_new_file && isolation.finds_files_by_name && !paths::is_named_as_test(path);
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
    let file = File { isolation, is_new: is_new_file, old, new, used };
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
    isolation: &'static Isolation,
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
        let hides_a_name =
            !self.isolation.has_titles && !self.is_apart(unit) && self.used.contains(&*unit.name);
        let is_welcome = match unit.role {
            Role::Test => {
                let is_written_out =
                    unit.code.get("body").is_some() || unit.code.all().any(calls::is_function);
                is_written_out && self.loads_quietly(&unit.code) && !self.may_override(unit)
            }
            Role::Group => self.loads_quietly(&unit.code),
            Role::Support => self.is_apart(unit) && self.is_private_helper(unit),
            Role::Module | Role::Import | Role::Example => false,
        };
        let is_shared = unit.nested || (self.isolation.is_shared)(unit);
        is_welcome && !hides_a_name && !is_shared && self.keeps_to_itself(unit)
    }

    fn may_override(&self, test: &Unit) -> bool {
        let is_its_class = |it: &&Unit| {
            it.role == Role::Group && test.scope == format!("{}{}/", it.scope, it.name)
        };
        let classes = self.old.units.iter().filter(is_its_class);
        let mut bases = classes
            .filter_map(|it| it.code.get("superclasses"))
            .flat_map(|it| identifiers(it.text));
        bases.any(|base| !self.isolation.plain_bases.split(' ').any(|it| it == base))
    }

    fn is_private_helper(&self, unit: &Unit) -> bool {
        match unit.name.as_str() {
            "" => unit.code.get("condition").is_some_and(|it| {
                it.compact().replace('\'', "\"") == "__name__==\"__main__\""
                    && unit.code.get("alternative").is_none()
            }),
            _ => self.loads_quietly(&unit.code),
        }
    }

    /// Whether it assigns only to what it made itself, and calls nothing known for patching.
    fn keeps_to_itself(&self, unit: &Unit) -> bool {
        let (mut declared, mut aliases) = (HashSet::from(["_"]), HashSet::new());
        for shape in unit.code.all() {
            let names = calls::bound_names(shape);
            let value = ["right", "value"].iter().find_map(|field| shape.get(field));
            if value.is_some_and(may_be_shared) {
                aliases.extend(names.iter().copied());
            }
            let declares = written_by(shape).is_empty() && shape.kind != "expression_statement";
            if declares || self.isolation.assignment_declares {
                declared.extend(names);
            }
        }
        let is_own = |target: &Shape| {
            let name = root_of(target.text);
            (self.isolation.is_local)(target.text)
                || (declared.contains(name)
                    && (name == target.text || !aliases.contains(name))
                    && (!self.isolation.assignment_declares || (self.isolation.is_local)(name)))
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
        let known: Vec<_> = old().flat_map(|unit| imports(&unit.code)).collect();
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
                    && !imports(&unit.code).is_empty()
                    && (imports(&unit.code).iter())
                        .all(|it| known.contains(it) || !self.used.contains(it.name))
            };
            old().any(|was| identity(was) == identity(unit))
                || (!unit.code.all().any(acts) && (self.is_apart(unit) || hides_nothing()))
        };
        old().all(is_kept) && new().all(is_harmless)
    }

    /// Whether defining it runs no code, and registers nothing but a test.
    fn loads_quietly(&self, code: &Shape) -> bool {
        let mut at_load = code.descend(|it| it.field != "body" && !calls::is_function(it));
        at_load.all(|shape| match shape.kind {
            "decorator" | "attribute_item" => (self.isolation.is_quiet_mark)(shape),
            "new_expression" | "await_expression" | "class_body" => false,
            _ => {
                shape.field == "body"
                    || !calls::is_call(shape)
                    || calls::callee(shape).contains(&"mark")
            }
        })
    }
}

/// What `shape` itself assigns to or deletes.
fn written_by<'s, 'a>(shape: &'s Shape<'a>) -> Vec<&'s Shape<'a>> {
    let target = match shape.kind {
        "inc_statement" | "dec_statement" => shape.parts.first(),
        "update_expression" => shape.parts.iter().find(|it| it.kind != it.text),
        "delete_statement" | "unary_expression" => match &*shape.parts {
            [operator, .., target] if matches!(operator.text, "del" | "delete") => Some(target),
            _ => None,
        },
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

/// The variable that `target` starts with, sigil and all: `$a` for `$a->b`, and `p` for `*p`.
fn root_of(target: &str) -> &str {
    let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '@');
    target.split(|c| !is_part(c)).find(|word| !word.is_empty()).unwrap_or_default()
}
