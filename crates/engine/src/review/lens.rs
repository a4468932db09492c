//! The reviewers that a policy provides.

use std::sync::Arc;

pub(super) use shepherd_ledger::ROUTER;
use shepherd_policy::{Depth, Globs, Role, Scope};
use shepherd_repo::{Change, Edit, RepoPath, Result};
use shepherd_team::{SkillText, TeamPolicy};

pub(super) const CORRECTNESS: &str = "correctness";
pub(super) const SECURITY: &str = "security";

/// Where a lens finds its skill's other files. Their own place may be outside the repository, or
/// hold the change's version of them.
const SKILL_FOLDER: &str = ".shepherd/skill";
/// Up to this size, a file that the skill names goes into the first request, which saves a call.
const MAX_QUOTED_BYTES: usize = 24_000;

const FIRST_PASS: &str = include_str!("prompts/router.md");
const ROUTING: &str = include_str!("prompts/routing.md");

/// Name, what the router is told of it, and its own text.
const BUILT_IN: [(&str, &str, &str); 5] = [
    (CORRECTNESS, "wrong results", include_str!("prompts/correctness.md")),
    (
        SECURITY,
        "untrusted input, access checks, secrets, cryptography, CI and deployment",
        include_str!("prompts/security.md"),
    ),
    (
        "simplicity",
        "sizeable new code that may repeat what exists, or new layers and options",
        include_str!("prompts/simplicity.md"),
    ),
    (
        "maintainability",
        "changed interfaces or stored formats, coupled edits, new behaviour without tests",
        include_str!("prompts/maintainability.md"),
    ),
    (
        "slop",
        "stubs, swallowed errors, tests that cannot fail, calls that may not exist, leftovers",
        include_str!("prompts/slop.md"),
    ),
];

pub(super) struct Lens {
    pub(super) name: String,
    description: String,
    pub(super) text: String,
    /// The skill's other files, by their path in its folder.
    files: Vec<(String, String)>,
    pub(super) applies_to: Option<Globs>,
    pub(super) personal: bool,
    /// Why its text could not be read. Such a lens is assigned like any other, and then fails.
    pub(super) missing: Option<String>,
}

impl Lens {
    pub(super) fn role(&self) -> Role {
        if self.name == ROUTER { Role::Router } else { Role::Lens(self.name.clone()) }
    }

    pub(super) fn reads_everything(&self) -> bool {
        [ROUTER, CORRECTNESS].contains(&self.name.as_str())
    }

    pub(super) fn takes_delegation(&self) -> bool {
        !self.reads_everything() && self.applies_to.is_none()
    }

    /// Whether it can be read in one conversation with other lenses.
    pub(super) fn may_share(&self) -> bool {
        !self.personal && self.files.is_empty() && self.missing.is_none()
    }

    /// `change`, with the skill's other files where the lens was told to look.
    pub(super) fn with_files(&self, change: &Arc<Change>) -> Result<Arc<Change>> {
        if self.files.is_empty() {
            return Ok(change.clone());
        }
        let write = |(name, text): &(String, String)| {
            Ok(Edit::Write(
                RepoPath::from_path(format!("{SKILL_FOLDER}/{name}"))?,
                text.clone().into(),
            ))
        };
        let head = change.head.edited(self.files.iter().map(write).collect::<Result<Vec<_>>>()?)?;
        Ok(Arc::new(Change { head, ..Change::clone(change) }))
    }
}

fn text_of(skill: &SkillText) -> String {
    let (mut text, mut room) = (skill.body.clone(), MAX_QUOTED_BYTES);
    if !skill.files.is_empty() {
        text += &format!(
            "\n\nThis skill's other files are under {SKILL_FOLDER}/. Read them only there."
        );
    }
    for (name, content) in skill.files.iter().filter(|(name, _)| skill.body.contains(*name)) {
        if let Some(left) = room.checked_sub(content.len()) {
            text += &format!("\n\nIts {name}, in full:\n\n{}", content.trim());
            room = left;
        }
    }
    text
}

/// The router, then every lens. A quick review has `correctness` alone.
pub(super) fn all(team: &TeamPolicy, depth: Depth) -> Vec<Lens> {
    let built_in = |(name, description, text): (&str, &str, &str)| Lens {
        name: name.to_owned(),
        description: description.to_owned(),
        text: text.to_owned(),
        files: Vec::new(),
        applies_to: None,
        personal: false,
        missing: None,
    };
    let kept = BUILT_IN.into_iter().filter(|(name, ..)| team.policy.built_in_lenses.contains(name));
    let custom = team.lenses.iter().map(|lens| Lens {
        name: lens.name.clone(),
        description: lens.description.clone(),
        text: lens.skill.as_ref().map(text_of).unwrap_or_default(),
        files: lens.skill.iter().flat_map(|skill| skill.files.clone()).collect(),
        applies_to: lens.applies_to.clone(),
        personal: lens.scope == Scope::Personal,
        missing: lens.skill.as_ref().err().map(ToString::to_string),
    });
    let router = built_in((ROUTER, "", FIRST_PASS));
    let all = std::iter::once(router).chain(kept.map(built_in)).chain(custom);
    all.filter(|lens| depth > Depth::Quick || lens.name == CORRECTNESS).collect()
}

/// What the lens that does the routing is told after its own text.
pub(super) fn routing_text(lenses: &[Lens]) -> String {
    let on_offer = lenses.iter().filter(|lens| lens.takes_delegation());
    let menu: String =
        on_offer.map(|lens| format!("- {}: {}\n", lens.name, lens.description)).collect();
    if menu.is_empty() { menu } else { format!("{ROUTING}\n{menu}") }
}

/// Stands for the built-in lenses in a receipt. Change it when what reviewers read before should
/// no longer count: every open change is then read again, at its owner's cost.
pub(super) const EDITION: &str = "8bfca84b009ed4ee92462837";

#[cfg(test)]
mod tests {
    use shepherd_text::Digest;

    use super::*;
    use crate::review::reviewers::{SECOND_LOOK, SWEEP, SYSTEM};

    #[test]
    fn whoever_edits_a_reviewers_prompt_is_asked_about_the_edition() {
        let others = [SYSTEM, SECOND_LOOK, SWEEP, FIRST_PASS, ROUTING];
        let texts = Digest::of(BUILT_IN.into_iter().map(|(_, _, text)| text).chain(others));
        assert_eq!(texts.as_str(), "70607c524768c60e2ff62c08", "does EDITION need to change too?");
    }
}
