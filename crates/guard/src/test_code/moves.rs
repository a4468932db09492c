//! Test code that is as it was, but no longer where it was or under its name.

use std::collections::HashMap;

use shepherd_code::suite::{Role, Unit};
use shepherd_code::syntax::Language;
use shepherd_repo::RepoPath;

use super::parsed::Parsed;
use crate::insertions::Harm;
use crate::{Hold, Rule};

/// A unit, and what it became.
pub(super) struct Kept<'s> {
    pub(super) old: &'s Unit<'s>,
    pub(super) new: &'s Unit<'s>,
}

/// `kept` is in the order of the old file.
pub(super) fn holds(kept: &[Kept], path: &RepoPath) -> Vec<Hold> {
    let inside = |group: &Unit| format!("{}{}/", group.scope, group.name);
    let groups = kept.iter().filter(|it| it.old.role == Role::Group);
    let mut renamed: HashMap<String, Vec<String>> = HashMap::new();
    groups.for_each(|it| renamed.entry(inside(it.old)).or_default().push(inside(it.new)));
    // Another group has other hooks, and may be one that the runner passes over.
    let regrouped = kept.iter().filter(|Kept { old, new }| {
        old.scope != new.scope && !renamed.get(&old.scope).is_some_and(|it| it.contains(&new.scope))
    });
    let regrouped =
        regrouped.map(|it| (it.new, format!("moves {} to another group", it.old.label())));
    // Such as `unittest.main()`, which runs only the tests above it.
    let is_statement = |unit: &Unit| {
        unit.role == Role::Support && unit.name.is_empty() && unit.code.kind != "directive"
    };
    let tests = || kept.iter().filter(|it| it.old.role == Role::Test);
    let risen = kept.iter().filter(|it| is_statement(it.old)).filter(|statement| {
        tests().any(|test| {
            test.old.scope.starts_with(&statement.old.scope)
                && test.old.code.range().end <= statement.old.code.start
                && statement.new.code.range().end <= test.new.code.start
        })
    });
    let risen =
        risen.map(|it| (it.new, "moves a statement above tests that came before it".to_owned()));
    let hold =
        |(unit, deed): (&Unit, String)| Hold::at(Rule::TestNeutered, path, unit.code.line, &deed);
    regrouped.chain(risen).map(hold).collect()
}

/// A runner or a base class finds a hook by its name alone, and a name in use may be taken over.
pub(super) fn renamed(Kept { old, new }: &Kept, parsed: &Parsed) -> Option<Hold> {
    let has_titles = Language::of(parsed.path).is_some_and(|it| it.isolation.has_titles);
    let deed = match old.role {
        _ if old.name == new.name => return None,
        // Any other edit is held as a change.
        Role::Support if old.code.digest == new.code.digest => format!("renames {}", old.label()),
        Role::Test | Role::Group if !has_titles && parsed.file.known.contains(&*new.name) => {
            Harm::Replaces(new.name.clone()).to_string()
        }
        _ => return None,
    };
    Some(Hold::at(Rule::TestNeutered, parsed.path, new.code.line, &deed))
}
