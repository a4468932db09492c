//! The kinds of shape that all languages share, so that rules about tests are written once.
//!
//! A language maps its grammar's kinds to these. Any other kind keeps the grammar's name.
//!
//! | Kind | Parts, by field |
//! |---|---|
//! | `call` | what is called, then `arguments`, a trailing block among them |
//! | `member_expression` | the owner first, the member last |
//! | `generic_function` | a name first, then type arguments |
//! | `function_definition`, `method_declaration` | `decorator`s, `name`, `parameters`, `body` |
//! | `lambda` | `body` |
//! | `class_definition` | `decorator`s, `name`, `superclasses`, `body` (a `class_body`) |
//! | `namespace` | `name`, and a `body` unless it lasts to the end of the file |
//! | `initializer` | a `body` that runs as its class is made |
//! | `macro_block` | `head` (a row of tokens) and `body`, as in C's `TEST(a, b) {…}` |
//! | `variable_declaration` | `variable_declarator`s, each with `name` |
//! | `assignment` | `left`, `right` |
//! | `if_statement` | `condition` |
//! | `block`, `array` | statements; values |
//!
//! These have no parts: `identifier`, `string`, `verbatim` (compared byte for byte), `directive`
//! (`#if` and its kin), `macro` (text that the grammar was spared) and `opaque` (text that the
//! grammar does not look into). A `comment` is left out, and the parts of a `spliced` stand in its
//! place.

use std::sync::OnceLock;

use tree_sitter::Node;

use crate::languages::{LANGUAGES, Language, lists};

/// A grammar, and what each kind of its nodes is taken for.
pub(crate) struct Grammar {
    pub(crate) inner: &'static tree_sitter::Language,
    /// By the kind's id.
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    /// The shared kind, or else the grammar's own.
    pub(crate) name: &'static str,
    pub(crate) is_function: bool,
    pub(crate) is_mark: bool,
}

impl Grammar {
    pub(super) fn of(language: &Language) -> Option<&'static Self> {
        static GRAMMARS: [OnceLock<Grammar>; LANGUAGES.len()] =
            [const { OnceLock::new() }; LANGUAGES.len()];
        let (_, grammar) = LANGUAGES.iter().zip(&GRAMMARS).find(|it| it.0 == language)?;
        Some(grammar.get_or_init(|| Self::load(language)))
    }

    fn load(language: &Language) -> Self {
        // The names of kinds and fields live as long as the grammar that they came from.
        let inner: &'static _ = Box::leak(Box::new((language.grammar)()));
        let syntax = &language.syntax;
        let kind = |id| {
            let own = inner.node_kind_for_id(id).unwrap_or("ERROR");
            // A keyword may have the name of the node that it starts.
            let is_named = inner.node_kind_is_named(id);
            let shared = syntax.kinds.iter().find(|(_, kinds)| is_named && lists(kinds, own));
            Kind {
                name: shared.map_or(own, |(name, _)| name),
                is_function: is_named && lists(syntax.functions, own),
                is_mark: lists(syntax.marks, own),
            }
        };
        Self { inner, kinds: (0..=u16::MAX).take(inner.node_kind_count()).map(kind).collect() }
    }

    pub(crate) fn kind(&self, node: Node) -> Kind {
        let known = self.kinds.get(usize::from(node.kind_id())).copied();
        known.unwrap_or(Kind { name: "ERROR", is_function: false, is_mark: false })
    }
}
