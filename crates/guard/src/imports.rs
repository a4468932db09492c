//! Imports that make an old test call something else under the same name.

use std::collections::{HashMap, HashSet};

use shepherd_code::calls;
use shepherd_code::imports::{Import, imports};
use shepherd_code::suite::{Role, Suite, Unit};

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
