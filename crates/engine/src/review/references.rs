//! Lists, for a reviewer, the other uses of the names that its part changes or removes.

use std::cmp::Reverse;
use std::collections::HashSet;

use shepherd_code::names::Fate;
use shepherd_code::paths::is_test;
use shepherd_code::references::{Index, Query, Reference, References};
use shepherd_code::sources::Sources;
use shepherd_code::syntax::Language;
use shepherd_code::tags::{Tag, tags};
use shepherd_ledger::Shown;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::quoted;

use super::part::Part;
use super::plan::Plan;
use super::shown;
use crate::base::stored;
use crate::run::Run;

/// Each name makes the search longer. For the others a reviewer has the `references` tool.
const MAX_NAMES: usize = 48;
const MAX_NAMES_IN_A_PART: usize = 16;
const FILES_OPENED: usize = 5;
/// A word in more files than this, such as `get`, is mostly other things' name.
const COMMON: usize = 30;

pub(super) struct Uses(Vec<Name>);

struct Name {
    view: usize,
    name: String,
    fate: Fate,
    references: References,
}

impl Uses {
    pub(super) fn find(run: &Run, plan: &Plan, sources: &Sources) -> Result<Self> {
        let mut names = Vec::new();
        for (view, file) in plan.pending.iter().enumerate() {
            // Nothing calls a test, and all that uses a new name is in the diff.
            let is_test = is_test(&plan.views[view].path);
            let wanted = file.names.iter().filter(|(_, fate)| match fate {
                Fate::Unimported => true,
                Fate::Added => false,
                _ => !is_test,
            });
            names.extend(wanted.map(|(name, fate)| (view, name, *fate)));
        }
        names.sort_by_key(|(_, name, fate)| (*fate, Reverse(name.len().min(8))));
        let mut distinct = HashSet::new();
        names.retain(|(_, name, _)| {
            distinct.contains(name) || distinct.len() < MAX_NAMES && distinct.insert(*name)
        });
        if names.is_empty() {
            return Ok(Self(Vec::new()));
        }
        // Other files have imports of their own.
        let mut in_own_file = Vec::new();
        for (view, name, fate) in names.extract_if(.., |it| it.2 == Fate::Unimported) {
            let source = sources.head_or_empty(&plan.views[view].path)?;
            let lines = tags(&source.path, &source.text, &[name]).concat().into_iter();
            let found = lines.map(|(line, tag)| Reference::at(&source, line, tag)).collect();
            let references = References { found, unopened: 0 };
            in_own_file.push(Name { view, name: name.clone(), fate, references });
        }
        let queries = names.iter().map(|(view, name, _)| Query {
            name,
            near: Some(&plan.views[*view].path),
            files: FILES_OPENED,
        });
        let may_show = |path: &RepoPath| run.may_show(path) && run.team.skip_reason(path).is_none();

        let file = run.folders.state_of("references", &run.repository).join("index.json");
        let stored: Index = stored::read(&file).ok().flatten().unwrap_or_default();
        let mut index = stored.clone();
        let found = index.find(sources, &Vec::from_iter(queries), &may_show)?;
        if index != stored {
            // Without it the next search only takes longer.
            let _ = stored::write(&file, &index);
        }
        let named = names.into_iter().zip(found.unwrap_or_default());
        let name = |((view, name, fate), references): ((_, &String, _), _)| Name {
            view,
            name: name.clone(),
            fate,
            references,
        };
        Ok(Self(in_own_file.into_iter().chain(named.map(name)).collect()))
    }

    /// The list for one part, and the lines in it.
    pub(super) fn text(
        &self,
        part: &Part,
        plan: &Plan,
        sources: &Sources,
    ) -> (String, Vec<(usize, Shown)>) {
        let is_in_the_diff = |it: &Reference| {
            part.views().any(|view| plan.views[view].path == it.path)
                && (sources.change.file(&it.path))
                    .is_some_and(|file| file.added_lines().any(|(line, _)| line == it.line))
        };
        let (mut text, mut lines) = (String::new(), Vec::new());
        let names = self.0.iter().filter(|it| part.views().any(|view| view == it.view));
        // An interface and its implementations each define the name, and have the same uses.
        let mut listed = HashSet::new();
        let names = names.filter(|it| listed.insert(&it.name) || it.fate == Fate::Unimported);
        for Name { view, name, fate, references } in names.take(MAX_NAMES_IN_A_PART) {
            let (path, mut references) = (&plan.views[*view].path, references.clone());
            let (what, most) = match fate {
                Fate::Unimported => ("no longer imported by", 3),
                Fate::Removed => ("removed from", 8),
                Fate::Redeclared => ("declared differently in", 6),
                _ if references.unopened > COMMON => continue,
                _ => ("edited in", 3),
            };
            if *fate > Fate::Removed {
                let is_its_own = |it: &Reference| it.tag == Tag::Definition && it.path == *path;
                let is_prose =
                    |it: &Reference| it.tag == Tag::Mention && Language::of(&it.path).is_some();
                references
                    .found
                    .retain(|it| !(is_its_own(it) || is_prose(it) || is_in_the_diff(it)));
            }
            text += &format!("{name}, {what} {path}:\n{}", references.list(most));
            let elsewhere = references.found.iter().filter(|it| it.path != *path);
            lines.extend(elsewhere.map(|it| (*view, shown::line(&it.path, &it.text))));
        }
        if !text.is_empty() {
            text = format!(
                "\nWhere the names that this diff touches are used outside it, matched by name alone, \
                 as data:\n{}",
                quoted(text.trim_end())
            );
        }
        (text, lines)
    }
}
