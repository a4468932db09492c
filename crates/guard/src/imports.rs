//! Imports that make an old test call something else under the same name, or that bring in tests.

use std::collections::{HashMap, HashSet};

use shepherd_code::imports::{Import, imports};
use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::{calls, identifiers};
use shepherd_repo::RepoPath;

use crate::{Hold, Rule};

/// The new imports that give a name which the old tests use another meaning.
pub(super) fn redirected<'s, 'a>(old: &Suite, new: &'s Suite<'a>) -> Vec<(&'s Unit<'a>, &'a str)> {
    let is_import = |unit: &&Unit| unit.role == Role::Import;
    let mut sources: HashMap<_, HashSet<_>> = HashMap::new();
    for unit in old.units.iter().filter(is_import) {
        for import in imports(&unit.code) {
            sources.entry(import.name).or_default().insert(import.source);
        }
    }
    let code = old.units.iter().filter(|unit| !is_import(unit));
    let called: HashSet<_> = code.flat_map(|unit| calls::called_names(&unit.code)).collect();
    let mut found = Vec::new();
    for unit in new.units.iter().filter(is_import) {
        let is_redirected = |import: &Import| match sources.get(import.name) {
            Some(sources) => !sources.contains(&import.source),
            // Unless a wildcard took it from the same module, it was a global or another's.
            None => {
                import.is_renamed
                    || !old
                        .units
                        .iter()
                        .filter(is_import)
                        .any(|it| it.code.text.contains(import.source.0))
                        && !import.source.0.is_empty()
            }
        };
        let imports = imports(&unit.code).into_iter();
        found.extend(
            imports
                .filter(|it| called.contains(it.name) && is_redirected(it))
                .map(|it| (unit, it.name)),
        );
    }
    found
}

/// Python's runners collect the tests that a module imports as they do its own, and in JavaScript a
/// file's tests are declared as it is loaded.
pub(super) fn lost_tests(old: &Suite, new: &Suite, path: &RepoPath) -> Option<Hold> {
    let is_import = |unit: &&Unit| unit.role == Role::Import;
    let words_of = |units: &mut dyn Iterator<Item = &Unit>| -> HashSet<String> {
        units.flat_map(|it| identifiers(it.code.text)).map(str::to_owned).collect()
    };
    let kept = words_of(&mut new.units.iter().filter(is_import));
    let used = words_of(&mut old.units.iter().filter(|it| !is_import(it)));
    let is_lost = |unit: &&Unit| match path.extension() {
        Some("py") if unit.code.text.ends_with('*') => {
            new.units.iter().all(|it| it.code.digest != unit.code.digest)
        }
        Some("py") => imports(&unit.code).iter().any(|it| {
            let is_test = it.name.starts_with("test") || it.name.contains("Test");
            let is_base = it.name == "TestCase" || it.source.0.starts_with("unittest");
            is_test && !is_base && !kept.contains(it.name) && !used.contains(it.name)
        }),
        _ => imports(&unit.code).iter().any(|Import { source: (module, _), .. }| {
            let file = module.rsplit('/').next().unwrap_or(module);
            module.starts_with('.')
                && identifiers(file).any(|it| matches!(it, "test" | "spec"))
                && !new.units.iter().filter(is_import).any(|it| it.code.text.contains(module))
        }),
    };
    let lost = old.units.iter().filter(is_import).find(is_lost)?;
    let hold =
        Hold::at(Rule::TestDeleted, path, lost.code.line, "no longer imports what may be tests");
    Some(hold.showing(lost.code.text, ""))
}
