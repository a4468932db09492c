//! The files that a fixer may not touch, by whatever route.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use shepherd_code::Versions;
use shepherd_code::paths::Lowered;
use shepherd_policy::{Location, Policy, Skill};
use shepherd_repo::{Change, Entry, FileChange, Mode, RepoPath, Result, UnreadReason};

use crate::build_files::{self, Edit, Format};
use crate::commands::Reach;
use crate::links::{Links, Target};
use crate::test_files::TestFiles;
use crate::{Facts, Hold, Rule, configuration, files_below, manifests};

pub(super) fn holds(patch: &Change, facts: &Facts, tests: &TestFiles) -> Result<Vec<Hold>> {
    let is_ignore_file = |file: &FileChange| file.path.file_name() == ".gitignore";
    let old_files = patch.base.entries()?;
    let needs_new_files =
        patch.files.iter().any(|file| has_mode(file, Mode::Symlink) || is_ignore_file(file));
    let new_files = needs_new_files.then(|| patch.head.entries()).transpose()?;
    let new_files = new_files.as_ref().unwrap_or(&old_files);
    let (old_links, new_links) =
        (Links::among(&old_files, &patch.base)?, Links::among(new_files, &patch.head)?);
    let protected_files = LazyCell::new(|| -> Vec<Entry> {
        old_files.iter().filter(|file| protected(&file.path, facts).is_some()).cloned().collect()
    });
    let reach = Reach::of(&patch.base, facts)?;
    let imported = shepherd_code::instructions::imported(&patch.base, &old_files)?;

    let mut holds = Vec::new();
    for file in &patch.files {
        let names: BTreeSet<_> = file.paths().flat_map(|path| old_links.names_of(path)).collect();
        let targets =
            file.paths().flat_map(|path| [old_links.target(path), new_links.target(path)]);
        let behind = targets.flatten().flat_map(|target| leads_to(target, &protected_files));
        // A link in a folder's place decides what everything below it is.
        let below = file.path.join("…").ok().filter(|_| has_mode(file, Mode::Symlink));
        let mut hold = (names.iter().chain(behind).chain(&below))
            .find_map(|path| protected(path, facts))
            .or_else(|| names.iter().find_map(|path| by_name(path, facts, &imported)));
        if hold.is_none() {
            hold = settings(patch, file, &names, &reach, tests, &old_files)?;
        }
        holds.extend(hold.or_else(|| configuration::new_entry_point(file)));
        if is_ignore_file(file) {
            holds.extend(configuration::hidden_file(file, new_files));
        }
        holds.extend(configuration::exposed_files(file));
        if has_mode(file, Mode::Submodule) || file.path.file_name() == ".gitmodules" {
            let deed = format!("changes a submodule ({})", file.path);
            holds.push(Hold::new(Rule::Submodule, Some(&file.path), &deed));
        }
    }
    holds.extend(links_out(patch, &old_links, &new_links));
    holds.extend(unread_writes(patch, facts));
    Ok(holds)
}

fn has_mode(file: &FileChange, mode: Mode) -> bool {
    file.old_mode == Some(mode) || file.new_mode == Some(mode)
}

/// The place that `target` names, and the first of `files` below it.
fn leads_to<'a>(target: &'a Target, files: &'a [Entry]) -> Vec<&'a RepoPath> {
    let place = match target {
        Target::Inside(place) => Some(place),
        Target::Root => None,
        Target::Outside => return Vec::new(),
    };
    place.into_iter().chain(files_below(files, place).first().map(|file| &file.path)).collect()
}

/// One new link can lead an old one astray, so every link is looked at.
fn links_out(patch: &Change, old: &Links, new: &Links) -> Vec<Hold> {
    let is_new =
        |path: &&RepoPath| old.target(path) != Some(&Target::Outside) || patch.file(path).is_some();
    let hold = |path: &RepoPath| {
        Hold::new(Rule::LinkOut, Some(path), &format!("makes {path} a link out of the repository"))
    };
    new.leading_out().filter(is_new).map(hold).collect()
}

fn unread_writes(patch: &Change, facts: &Facts) -> Vec<Hold> {
    let mut holds = Vec::new();
    for unread in facts.written.unread.iter().chain(&patch.unread) {
        let is_nested = unread.reason == UnreadReason::NestedRepository;
        let rule = if is_nested { Rule::Submodule } else { Rule::Incomplete };
        let deed = format!("cannot carry what was written to {}: {}", unread.path, unread.reason);
        holds.extend(protected(&unread.path, facts));
        holds.push(Hold::new(rule, Some(&unread.path), &deed));
    }
    holds
}

fn protected(path: &RepoPath, facts: &Facts) -> Option<Hold> {
    let reason = facts.policy.escalate.reason_for(&path.to_str_lossy())?;
    Some(Hold { rule: Rule::Protected, path: Some(path.clone()), reason, expectation: None })
}

/// The hold for a file, known by `names`, that sets up a build or a tool or that a check runs.
fn settings(
    patch: &Change,
    file: &FileChange,
    names: &BTreeSet<RepoPath>,
    reach: &Reach,
    tests: &TestFiles,
    old_files: &[Entry],
) -> Result<Option<Hold>> {
    let hold = |rule, what, path| Hold::new(rule, Some(path), &format!("changes {what} ({path})"));
    let run = names.iter().find(|path| reach.runs(path));
    let run = run.map(|path| hold(Rule::CheckCommand, "what a check runs", path));
    if let Some((path, format)) = names.iter().find_map(|it| Some((it, Format::of(it)?))) {
        let versions = Versions::read(patch, file)?;
        return Ok(match build_files::edit(patch, &versions, format, |it| tests.contains(it)) {
            Edit::Plain(_) => None,
            Edit::Setting { old, new } => {
                let what = "more of a build file than its dependencies and sources";
                let hold = run.unwrap_or_else(|| hold(Rule::Configuration, what, path));
                Some(if old == new { hold } else { hold.showing(&old, &new) })
            }
        });
    }
    if run.is_none() && manifests::is_manifest(&file.path) {
        return Ok(manifests::changed_section(&Versions::read(patch, file)?, reach));
    }
    let unknown = || names.iter().find(|it| configuration::may_be_tool_settings(it, old_files));
    Ok(run.or_else(|| Some(hold(Rule::Configuration, "what may be a tool's settings", unknown()?))))
}

fn by_name(path: &RepoPath, facts: &Facts, imported: &BTreeSet<RepoPath>) -> Option<Hold> {
    let lower = Lowered::of(path);
    let (rule, what) = if is_policy(path, facts.policy) {
        (Rule::Policy, "the review policy")
    } else if shepherd_code::is_instructions(path) || imported.contains(path) {
        (Rule::Instructions, "instructions for agents")
    } else if shepherd_code::is_workflow(path) {
        (Rule::Workflow, "a CI workflow")
    } else if configuration::is_hook(&lower) {
        (Rule::Hook, "a git hook")
    } else if configuration::is_tool_settings(&lower) {
        (Rule::Configuration, "lint, test or coverage configuration")
    } else {
        return None;
    };
    Some(Hold::new(rule, Some(path), &format!("changes {what} ({path})")))
}

/// Whether the file is part of `policy`, its packs and lenses included, or names the code's owners.
pub fn is_policy(path: &RepoPath, policy: &Policy) -> bool {
    let lower = Lowered::of(path);
    let skills = policy.lenses.values().filter_map(|lens| match &lens.value.skill.value {
        Skill::At(Location::Repository(skill)) => Some(skill),
        _ => None,
    });
    let is_within = |place: &String| {
        RepoPath::parse(place.strip_suffix("/SKILL.md").unwrap_or(place)).is_ok_and(|place| {
            format!("{}/", lower.0).starts_with(&format!("{}/", Lowered::of(&place).0))
        })
    };
    lower.is_at_or_under(&[".shepherd"])
        || lower.name() == "codeowners"
        || policy.packs.iter().chain(skills).any(is_within)
}
