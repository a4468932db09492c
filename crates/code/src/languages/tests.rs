use std::collections::HashSet;

use super::{LANGUAGES, Language, Loading, lists};
use crate::crash::MESSAGE;

#[test]
fn every_grammar_loads_and_has_each_kind_that_its_language_names() {
    for language in LANGUAGES {
        assert!(language.parse("").is_some(), "{language:?}");
        // Languages of one family may share a table.
        let family = LANGUAGES.iter().filter(|it| it.family == language.family);
        let grammars: Vec<_> = family.map(|it| (it.grammar)()).collect();
        let Language { syntax, crashes, .. } = language;
        let prologue = match crashes.loading {
            Loading::Runs { prologue, .. } => prologue,
            Loading::RunsNothing => "",
        };
        let named = [syntax.functions, syntax.marks, crashes.declarations, prologue].into_iter();
        let named = named.chain(syntax.kinds.iter().map(|(_, kinds)| *kinds));
        let named = named.chain(language.mutations.parts.iter().map(|(_, kinds)| *kinds));
        let named = named.chain(syntax.assignments.iter().map(|[kind, ..]| *kind));
        for kind in named.flat_map(str::split_whitespace) {
            let is_known = grammars.iter().any(|it| it.id_for_node_kind(kind, true) != 0);
            assert!(is_known, "{language:?} has no `{kind}`");
        }
        for field in syntax.assignments.iter().flat_map(|[_, fields @ ..]| fields) {
            assert!(grammars.iter().any(|it| it.field_id_for_name(field).is_some()), "{field}");
        }
    }
}

#[test]
fn no_name_extension_or_kind_is_claimed_twice() {
    let mut seen = HashSet::new();
    for language in LANGUAGES {
        for word in language.extensions.split_whitespace().chain([language.name]) {
            assert!(seen.insert(word), "{word}");
        }
        let kinds = language.syntax.kinds;
        for kind in kinds.iter().flat_map(|(_, kinds)| kinds.split_whitespace()) {
            assert_eq!(kinds.iter().filter(|(_, it)| lists(it, kind)).count(), 1, "{kind}");
        }
    }
}

#[test]
fn no_crash_has_its_message_in_one_piece() {
    for language in LANGUAGES {
        let (armed, idle) = language.crashes.disarm;
        assert!(armed.contains("crashed on ") && !armed.contains(MESSAGE), "{language:?}");
        assert_ne!(armed, idle);
    }
}
