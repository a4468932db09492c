//! The names whose definitions a change touches.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_repo::{FileChange, LineKind};

use crate::chunk::{self, Edit};
use crate::syntax::{Language, Parsed};
use crate::tags::Definition;
use crate::{identifiers, is_code};

/// Whoever calls one of these writes the name of its class.
const CONSTRUCTORS: [&str; 4] = ["__init__", "__construct", "constructor", "initialize"];

/// What became of a name. Its other uses matter most for the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// The file no longer imports it, and still uses it.
    Unimported,
    Removed,
    /// Its signature, type or value changed.
    Redeclared,
    /// Only its body changed.
    Edited,
    Added,
}

/// The names that `edits` touch in a file whose text was `old` and is `new`.
pub fn touched(file: &FileChange, edits: &[Edit], old: &str, new: &str) -> BTreeMap<String, Fate> {
    let Some(language) = Language::of(&file.path) else { return BTreeMap::new() };
    let [Some(old), Some(new)] = [old, new].map(|text| language.parse(text)) else {
        return BTreeMap::new();
    };
    let mut unimported = &imported(&old) - &imported(&new);
    if !unimported.is_empty() {
        unimported = &unimported & &new.references().into_iter().map(|(name, _)| name).collect();
    }
    let (old, new) = (old.definitions(), new.definitions());
    let code = || edits.iter().map(|edit| edit.line).filter(|line| is_code(&line.text));
    let before = around(&old, code().filter_map(|line| line.old_number).collect());
    let after = around(&new, code().filter_map(|line| line.new_number).collect());
    let (old, new) = (heads(&old), heads(&new));
    let unimported = unimported.into_iter().filter(|name| !new.contains_key(name));
    let mut names: BTreeMap<_, _> =
        unimported.map(|it| (it.to_owned(), Fate::Unimported)).collect();
    for (name, known_as) in before.into_iter().chain(after) {
        let fate = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) if old == new => Fate::Edited,
            (Some(_), None) if name == known_as => Fate::Removed,
            (None, _) if !old.contains_key(known_as) => Fate::Added,
            _ => Fate::Redeclared,
        };
        let worst = names.entry(known_as.to_owned()).or_insert(fate);
        *worst = fate.min(*worst);
    }
    names
}

/// The words of a file's imports.
fn imported<'a>(parsed: &Parsed<'a>) -> BTreeSet<&'a str> {
    let root = parsed.tree.root_node();
    let is_import = |kind: &str| kind.split('_').any(|it| ["import", "use", "using"].contains(&it));
    let statements: Vec<_> =
        root.children(&mut root.walk()).filter(|it| is_import(it.kind())).collect();
    statements.into_iter().flat_map(|it| identifiers(parsed.text(it))).collect()
}

/// The innermost definition around each of `lines`: its name, and the name that its users write.
fn around<'a>(all: &[Definition<'a>], lines: BTreeSet<u32>) -> BTreeSet<(&'a str, &'a str)> {
    let (mut found, mut open) = (BTreeSet::new(), Vec::<&Definition>::new());
    let mut upcoming = all.iter().peekable();
    for line in lines {
        open.extend(std::iter::from_fn(|| upcoming.next_if(|it| *it.lines.start() <= line)));
        open.retain(|it| line <= *it.lines.end());
        let starting = open.iter().filter(|it| *it.lines.start() == line);
        for Definition { name, .. } in starting.chain(open.last()) {
            let class = open.iter().rfind(|it| !it.is_function);
            let class = class.filter(|_| CONSTRUCTORS.contains(name));
            found.insert((*name, class.map_or(*name, |it| it.name)));
        }
    }
    found
}

/// Each name's heads, without regard to their layout.
fn heads<'a>(all: &[Definition<'a>]) -> BTreeMap<&'a str, Vec<String>> {
    let mut heads: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Definition { name, head, .. } in all {
        heads.entry(*name).or_default().push(head.split_whitespace().collect());
    }
    heads
}

/// Whether all that `file` does is to write a name that the change adds for one that it removes.
pub fn only_renames(file: &FileChange, is_renamed: impl Fn(&str, &str) -> bool) -> bool {
    chunk::runs(file).all(|(_, run)| {
        let side = |kind| run.iter().filter(move |line| line.kind == kind).map(|it| &it.text);
        let (old, new) = (side(LineKind::Removed), side(LineKind::Added));
        let between = |text: &'_ str| -> Vec<String> {
            let parts = text.split(|c: char| c.is_alphanumeric() || c == '_');
            parts.filter(|it| !it.is_empty()).map(str::to_owned).collect()
        };
        old.clone().count() == new.clone().count()
            && old.zip(new).all(|(old, new)| {
                between(old) == between(new)
                    && identifiers(old).count() == identifiers(new).count()
                    && (identifiers(old).zip(identifiers(new)))
                        .all(|(old, new)| old == new || is_renamed(old, new))
            })
    })
}
