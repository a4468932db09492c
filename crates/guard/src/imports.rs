//! Imports that make an old test call something else under the same name.

use std::collections::{HashMap, HashSet};

use shepherd_code::suite::{Role, Suite, Unit};
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, identifiers};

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
            None => import.is_renamed,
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

#[derive(PartialEq)]
pub(super) struct Import<'a> {
    pub(super) name: &'a str,
    /// The module, and the name there.
    source: (&'a str, &'a str),
    is_renamed: bool,
}

pub(super) fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    let unquoted = |shape: &Shape<'a>| shape.text.trim_matches(['"', '\'', '`']);
    if statement.kind == "import_declaration" {
        let specs = statement
            .all()
            .filter_map(|spec| Some((spec.get("name"), unquoted(spec.get("path")?))));
        let import = |(alias, path): (Option<&Shape<'a>>, &'a str)| {
            let name = alias.map_or_else(|| path.rsplit('/').next().unwrap_or(path), |it| it.text);
            Import { name, source: (path, ""), is_renamed: alias.is_some() }
        };
        return specs.map(import).collect();
    }
    let module =
        statement.get("module_name").or_else(|| statement.all().find(|it| it.kind == "string"));
    let module = match module {
        Some(module) => unquoted(module),
        // In Rust, paths within one crate are spelled in many ways.
        None if statement.kind == "use_declaration" => {
            let root = statement.get("argument").and_then(|it| identifiers(it.text).next());
            root.filter(|root| !matches!(*root, "crate" | "super" | "self")).unwrap_or("")
        }
        None => "",
    };
    let is_renaming = |shape: &Shape| shape.get("alias").is_some();
    let shapes = statement.descend(|it| {
        !is_renaming(it) && it.field != "module_name" && it.field != "path" && it.field != "value"
    });
    let import = |shape: &Shape<'a>| match shape.get("alias") {
        Some(alias) => Some(Import {
            name: alias.text,
            source: (module, shape.parts.first()?.text),
            is_renamed: true,
        }),
        None => (shape.kind.ends_with("identifier") || shape.kind.ends_with("identifier_pattern"))
            .then_some(Import { name: shape.text, source: (module, shape.text), is_renamed: false })
            .filter(|_| shape.field != "path"),
    };
    shapes.filter_map(import).collect()
}
