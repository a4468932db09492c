//! What a file offers to others, and how many of them use it.

use std::collections::{BTreeSet, HashSet};

use shepherd_code::paths::{self, Lowered};
use shepherd_code::syntax::{Language, Shape};
use shepherd_code::{Versions, calls, identifiers, skip, text_of};
use shepherd_repo::{RepoPath, Result, Snapshot};

/// A definition that this many other files mention is widely shared.
const MANY_USERS: usize = 8;
/// In a larger repository, only the files nearest to the definition are searched.
const MOST_FILES_SEARCHED: usize = 3000;
/// Of more changed definitions than this, one is taken to be widely shared with no search.
const MOST_NAMES_SEARCHED: usize = 100;
const SCHEMA_EXTENSIONS: [&str; 7] = ["proto", "graphql", "gql", "thrift", "h", "hpp", "pyi"];
const PUBLIC_WORDS: [&str; 3] = ["public", "export", "extern"];

#[derive(Default)]
pub(super) struct Impact {
    /// A public declaration was added, removed or changed. A function's body is not part of it.
    pub(super) is_public: bool,
    /// The definitions in which anything changed.
    pub(super) changed_names: BTreeSet<Name>,
}

/// A type's name and its member's, or twice the name of what is no member.
pub(super) type Name = [String; 2];

struct Declaration {
    name: Name,
    is_public: bool,
    signature: u64,
    whole: u64,
}

pub(super) fn impact(versions: &Versions) -> Impact {
    let file = versions.file;
    let lower = Lowered::of(&file.path);
    let is_schema = SCHEMA_EXTENSIONS.contains(&lower.extension())
        || lower.name().ends_with(".d.ts")
        || matches!(lower.stem(), "openapi" | "swagger");
    let Some(language) = Language::of(&file.path).filter(|_| !is_schema) else {
        let mut lines = file.added_lines().chain(file.removed_lines());
        let declares = |text| identifiers(text).next().is_some_and(|it| PUBLIC_WORDS.contains(&it));
        let is_public =
            is_schema || (paths::is_source(&file.path) && lines.any(|(_, text)| declares(text)));
        return Impact { is_public, ..Impact::default() };
    };
    let [old, new] = [&versions.old, &versions.new].map(|text| {
        let mut found = Vec::new();
        if let Some(parsed) = language.parse(text) {
            declarations(language, &parsed.shape(), None, &mut found);
        }
        found
    });
    let public = |all: &[Declaration]| -> HashSet<_> {
        all.iter().filter(|it| it.is_public).map(|it| (it.name.clone(), it.signature)).collect()
    };
    let is_private_file = lower.is_under(&["internal"])
        || (language == Language::Go
            && versions.new.lines().any(|line| line.trim_end() == "package main"));
    let kept: HashSet<_> = new.iter().map(|it| it.whole).collect();
    let changed = old.iter().filter(|it| !kept.contains(&it.whole) && !it.name[0].is_empty());
    let is_moved = file.old_path.is_some() && old.iter().any(|it| it.is_public);
    Impact {
        is_public: !is_private_file && (is_moved || public(&old) != public(&new)),
        changed_names: changed.map(|it| it.name.clone()).collect(),
    }
}

/// `owner` is the name of the type whose members `list` holds, and whether it is public.
fn declarations(
    language: Language,
    list: &Shape,
    owner: Option<(&str, bool)>,
    found: &mut Vec<Declaration>,
) {
    for statement in list.parts.iter() {
        let inner = ["definition", "declaration"].iter().find_map(|field| statement.get(field));
        let item = inner.unwrap_or(statement);
        let typed = item.parts.last().filter(|_| item.kind == "type_declaration");
        let own_name = item.get("name").or_else(|| typed?.get("name")).map(|name| name.text);
        let own_name = own_name.or_else(|| calls::bound_names(item).first().copied());
        let is_public = owner.is_none_or(|(_, is_public)| is_public)
            && match language {
                Language::Rust => item.kind == "impl_item" || item.parts.iter().any(is_pub),
                Language::Python => {
                    own_name.is_some_and(|name| !name.starts_with('_') || name.ends_with("__"))
                }
                Language::Go => own_name.is_some_and(|name| name.starts_with(char::is_uppercase)),
                _ if owner.is_some() => {
                    !item.text.starts_with("private ") && !item.text.starts_with('#')
                }
                _ => {
                    statement.kind == "export_statement"
                        || own_name.is_some_and(|it| it.contains("exports"))
                }
            };
        let subject = item.get("receiver").and_then(|it| identifiers(it.text).last());
        let subject = subject.or_else(|| {
            identifiers(item.get("type").filter(|_| item.kind == "impl_item")?.text).next()
        });
        let name = owner.map(|it| it.0).or(subject).or(own_name).unwrap_or_default();
        // Whoever uses a type uses its constructor and its operators.
        let member = own_name.filter(|it| !it.starts_with("__") && *it != "constructor");
        let holds_members = matches!(
            item.kind,
            "impl_item" | "class_definition" | "class_declaration" | "abstract_class_declaration"
        );
        match item.get("body") {
            // An inline module is most often the tests.
            Some(_) if item.kind == "mod_item" && !is_public => {}
            Some(body) if holds_members || item.kind == "mod_item" => {
                let head = item.parts.iter().filter(|part| part.field != "body").cloned().collect();
                let head = item.with_parts("head", head).digest;
                let is_offered =
                    is_public && (item.kind != "impl_item" || item.get("trait").is_some());
                found.push(Declaration {
                    name: [name, name].map(str::to_owned),
                    is_public: is_offered,
                    signature: head,
                    whole: head,
                });
                declarations(language, body, holds_members.then_some((name, is_public)), found);
            }
            _ => found.push(Declaration {
                name: [name, member.unwrap_or(name)].map(str::to_owned),
                is_public,
                signature: without_bodies(statement).digest,
                whole: statement.digest,
            }),
        }
    }
}

fn is_pub(part: &Shape) -> bool {
    part.kind == "visibility_modifier" && part.text == "pub"
}

/// `shape` without the bodies of its functions, and without the private fields of a Rust or Go struct.
fn without_bodies<'a>(shape: &Shape<'a>) -> Shape<'a> {
    let is_private = |part: &Shape| {
        part.kind == "field_declaration"
            && !part.text.starts_with("pub ")
            && !part.text.starts_with(char::is_uppercase)
    };
    let is_kept =
        |part: &&Shape| !(is_private(part) || (calls::is_function(shape) && part.field == "body"));
    if shape.parts.is_empty() {
        return shape.clone();
    }
    shape.with_parts(shape.kind, shape.parts.iter().filter(is_kept).map(without_bodies).collect())
}

/// The file of the first of the `changed` definitions that many other source files mention.
pub(super) fn widely_used<'a>(
    snapshot: &Snapshot,
    changed: &[(Name, &'a RepoPath)],
) -> Result<Option<&'a RepoPath>> {
    // Every program has its own `main` and `run`.
    let changed: Vec<_> = changed
        .iter()
        .filter(|(name, _)| !matches!(name[0].as_str(), "main" | "run" | "init"))
        .collect();
    let Some((_, first)) = changed.first() else { return Ok(None) };
    if changed.len() > MOST_NAMES_SEARCHED {
        return Ok(Some(first));
    }
    let mut entries = snapshot.entries()?;
    entries.retain(|entry| {
        entry.mode.is_file()
            && Language::of(&entry.path).is_some()
            && !paths::is_test(&entry.path)
            && skip::by_name(&entry.path.to_str_lossy()).is_none()
    });
    let nearness = |path: &RepoPath| {
        path.as_bytes().iter().zip(first.as_bytes()).take_while(|(a, b)| a == b).count()
    };
    entries.sort_by_key(|entry| std::cmp::Reverse(nearness(&entry.path)));
    let mut users = vec![0; changed.len()];
    for entry in entries.iter().take(MOST_FILES_SEARCHED) {
        let text = text_of(snapshot, &entry.id)?;
        for ((name, path), users) in changed.iter().zip(&mut users) {
            let mentions =
                |name: &String| text.contains(name) && identifiers(&text).any(|it| it == name);
            let is_user = entry.path != **path && name.iter().all(mentions);
            *users += usize::from(is_user);
            if *users >= MANY_USERS {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}
