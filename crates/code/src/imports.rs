//! The names that an import brings in, and where each comes from.

use crate::syntax::Shape;

#[derive(Debug, PartialEq)]
pub struct Import<'a> {
    pub name: &'a str,
    /// The module, and the name there.
    pub source: (&'a str, &'a str),
    pub is_renamed: bool,
}

/// Empty if the names cannot be told, as for `#include` or `import a.*`.
pub fn imports<'a>(statement: &Shape<'a>) -> Vec<Import<'a>> {
    statement.language.map(|language| (language.tests.imports)(statement)).unwrap_or_default()
}

/// For a statement that lists the names which it takes from `module`.
pub(crate) fn listed<'a>(statement: &Shape<'a>, module: &'a str) -> Vec<Import<'a>> {
    let shapes = statement.descend(|it| {
        it.get("alias").is_none() && !matches!(it.field, "module_name" | "path" | "value")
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

/// For a whole path such as `a.b.C`.
pub(crate) fn qualified<'a>(path: &'a str, alias: Option<&'a str>) -> Import<'a> {
    let source = path.trim_start_matches('\\').rsplit_once(['.', '\\']).unwrap_or(("", path));
    Import { name: alias.unwrap_or(source.1), source, is_renamed: alias.is_some() }
}
