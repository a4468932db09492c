//! What a file declares, and which of that it offers to others.

use crate::suite::name_of;
use crate::syntax::{Parsed, Shape};
use crate::{calls, identifiers};

/// A type's name and its member's, or twice the name of what is no member.
pub type Name = [String; 2];

pub struct Declaration {
    pub name: Name,
    pub is_public: bool,
    /// A digest of what its users depend on. A function's body is not part of that.
    pub signature: u64,
    /// A digest of all of it.
    pub whole: u64,
}

/// A declaration in its place, for its language to say whether it is public.
pub(crate) struct Member<'s, 'a> {
    /// With its `export` or its decorators.
    pub(crate) statement: &'s Shape<'a>,
    pub(crate) item: &'s Shape<'a>,
    pub(crate) name: &'a str,
    /// The file, or the type or module around it.
    pub(crate) owner: &'s Shape<'a>,
    pub(crate) is_in_type: bool,
    /// The last bare `private`, `protected` or `public` above it in its owner, or empty.
    pub(crate) section: &'a str,
}

impl Parsed<'_> {
    pub fn declarations(&self) -> Vec<Declaration> {
        let (root, mut found) = (self.shape(), Vec::new());
        self.declare(&root, &root, None, &mut found);
        found
    }

    /// Whether nothing can import the file.
    pub fn is_program(&self) -> bool {
        (self.language.interface.is_program)(self.source)
    }

    /// `of_type` is the name of the type whose members `list` holds, and whether it is public.
    fn declare(
        &self,
        owner: &Shape,
        list: &Shape,
        of_type: Option<(&str, bool)>,
        found: &mut Vec<Declaration>,
    ) {
        let mut section = "";
        for statement in list.parts.iter() {
            if matches!(statement.text, "private" | "protected" | "public") {
                section = statement.text;
                continue;
            }
            let inner = ["definition", "declaration"].iter().find_map(|field| statement.get(field));
            let item = inner.unwrap_or(statement);
            let own_name = own_name(item);
            let is_in_type = of_type.is_some();
            let member = Member { statement, item, name: own_name, owner, is_in_type, section };
            let is_public = of_type.is_none_or(|(_, is_public)| is_public)
                && (self.language.interface.is_public)(&member);
            let name = of_type.map(|it| it.0).or(subject_of(item)).unwrap_or(own_name);
            match (item.kind, item.get("body")) {
                ("namespace", Some(body)) => self.declare(item, body, None, found),
                // An inline module is most often the tests.
                ("mod_item", Some(_)) if !is_public => {}
                ("impl_item" | "class_definition" | "mod_item", Some(body)) => {
                    let head = item.parts.iter().filter(|part| part.field != "body").cloned();
                    let head = item.with_parts("head", head.collect()).digest;
                    let is_offered =
                        is_public && (item.kind != "impl_item" || item.get("trait").is_some());
                    found.push(Declaration {
                        name: [name, name].map(str::to_owned),
                        is_public: is_offered,
                        signature: head,
                        whole: head,
                    });
                    let of_type = (item.kind != "mod_item").then_some((name, is_public));
                    self.declare(item, body, of_type, found);
                }
                _ => {
                    // Whoever uses a type uses its constructor and its operators.
                    let is_implied = own_name.starts_with("__")
                        || matches!(own_name, "" | "constructor" | "initialize");
                    found.push(Declaration {
                        name: [name, if is_implied { name } else { own_name }].map(str::to_owned),
                        is_public,
                        signature: without_bodies(statement).digest,
                        whole: statement.digest,
                    });
                }
            }
        }
    }
}

fn own_name<'a>(item: &Shape<'a>) -> &'a str {
    let typed = item.parts.last().filter(|_| item.kind == "type_declaration");
    match name_of(typed.unwrap_or(item)) {
        "" => calls::bound_names(item).first().copied().unwrap_or_default(),
        name => name,
    }
}

/// The type that a method or an `impl` is for, where it is declared apart from that type.
fn subject_of<'a>(item: &Shape<'a>) -> Option<&'a str> {
    match item.kind {
        "impl_item" => identifiers(item.get("type")?.text).next(),
        _ => identifiers(item.get("receiver")?.text).last(),
    }
}

/// `shape` without the bodies of its functions, and without the private fields of a Rust or Go struct.
fn without_bodies<'a>(shape: &Shape<'a>) -> Shape<'a> {
    let is_private = |part: &Shape| {
        part.kind == "field_declaration"
            && !part.text.starts_with("pub ")
            && !part.text.starts_with(char::is_uppercase)
    };
    let has_body = calls::is_function(shape) || shape.kind == "macro_block";
    let is_kept = |part: &&Shape| !(is_private(part) || (has_body && part.field == "body"));
    if shape.parts.is_empty() {
        return shape.clone();
    }
    shape.with_parts(shape.kind, shape.parts.iter().filter(is_kept).map(without_bodies).collect())
}
