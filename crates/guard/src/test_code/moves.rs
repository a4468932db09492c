//! Test code that is as it was, but no longer where it was.

use std::collections::HashMap;

use shepherd_code::suite::{Role, Unit};
use shepherd_repo::RepoPath;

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
