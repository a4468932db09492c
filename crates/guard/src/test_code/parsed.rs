//! Hands what a syntax tree shows to be new to the rules on insertions, which read outlines.

use shepherd_code::suite::{Role, Unit};
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, outline};
use shepherd_repo::RepoPath;

use super::moves::Kept;
use crate::alignment;
use crate::insertions::{self, Harm, Place, Site, TestFile};
use crate::tables::Tables;

pub(super) struct Parsed<'s> {
    pub(super) file: TestFile<'s>,
    pub(super) tables: &'s Tables<'s>,
    pub(super) path: &'s RepoPath,
}

impl<'s> Parsed<'s> {
    /// What a new test, helper or statement does to the units that were `kept`.
    pub(super) fn harm_of_unit(&self, unit: &Unit, kept: &[Kept<'s>]) -> Option<Harm> {
        if matches!(unit.role, Role::Example | Role::Module) {
            return None;
        }
        let neighbours =
            || kept.iter().map(|it| it.new).filter(|it| it.scope.starts_with(&unit.scope));
        // Of two sets of shared examples with one name, RSpec keeps the later.
        let is_namesake = |it: &Unit| it.scope == unit.scope && it.name == unit.name;
        if unit.code.text.trim_start_matches("RSpec.").starts_with("shared_")
            && neighbours().any(is_namesake)
            && !unit.name.is_empty()
        {
            return Some(Harm::Replaces(unit.name.clone()));
        }
        let named =
            neighbours().filter(|it| it.scope == unit.scope).flat_map(|it| it.name.split(", "));
        let old = kept.iter().filter(|it| it.new.scope.starts_with(&unit.scope));
        let used = old.flat_map(|it| insertions::free_names(&it.old.code)).chain(named).collect();
        let is_in_class = !unit.scope.is_empty()
            && !self.file.lexis.is("rs c cc cpp cxx js jsx mjs cjs ts tsx mts cts")
            && neighbours().any(|it| it.role == Role::Test && it.scope == unit.scope);
        let site = Site::beside(
            self.file,
            if is_in_class { Place::InTestClass } else { Place::Beside },
            used,
        );
        let text = self.text_of(&unit.code);
        let code = outline::read(&text, self.file.lexis);
        if unit.role == Role::Support {
            site.harm(&code)
        } else {
            site.harm_of_test(&code, &unit.name)
        }
    }

    /// What `added` does to the unit `old`, whose `list` has gained it after `index` of its parts.
    pub(super) fn harm_of_insertion(
        &self,
        added: &Shape,
        list: &Shape,
        index: usize,
        [old, new]: [&'s Unit<'s>; 2],
    ) -> Option<Harm> {
        let lexis = self.file.lexis;
        let text = match old.role {
            // The other lines of a doctest are what it prints.
            Role::Example if lexis.is("py") => added.text.trim().strip_prefix(">>> ")?.to_owned(),
            Role::Example => added.text.trim().trim_start_matches("# ").to_owned(),
            _ => self.text_of(added),
        };
        let whole = self.text_of(&new.code);
        let at = alignment::position(list, index);
        let site = Site::within(
            self.file,
            &old.code,
            at,
            &outline::read(&whole, lexis),
            old.role == Role::Test,
        );
        let code = outline::read(&text, lexis);
        match alignment::is_block(list) {
            true => site.harm(&code),
            false => site.harm_of_clause(&code, list.kind),
        }
    }

    /// Its text with its marks and its indentation, and with strings that any reader can delimit.
    fn text_of(&self, shape: &Shape) -> String {
        let source = self.file.new_text;
        let mut at = shape.parts.iter().map(|it| it.start).fold(shape.start, usize::min);
        let line = source.get(..at).and_then(|it| it.rsplit('\n').next()).unwrap_or_default();
        let mut text = line[..line.len() - line.trim_start().len()].to_owned();
        let is_text =
            |it: &&Shape| matches!(it.kind, "string" | "regex" | "jsx_text") && it.text != it.kind;
        for string in shape.all().filter(is_text).filter(|it| !it.text.starts_with('<')) {
            let Some(before) = source.get(at..string.start) else { continue };
            let content: String =
                string.text.chars().filter(|c| c.is_alphanumeric() || " :_".contains(*c)).collect();
            let sign = if calls::interpolates(string) { "$" } else { "" };
            text.extend([before, "\"", sign, &content, "\""]);
            at = string.range().end;
        }
        text + source.get(at..shape.range().end).unwrap_or_default()
    }
}
