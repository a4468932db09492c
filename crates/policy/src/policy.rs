//! The policy once every layer is applied.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::recipe::BUILT_IN_RECIPES;
use crate::{
    Depth, Findings, FixMode, Globs, Location, Recipe, Role, RuleFilter, Service, Sourced, Step,
    Unavailable,
};

/// The lenses that come with the program.
pub const BUILT_IN_LENSES: [&str; 5] =
    ["correctness", "security", "simplicity", "maintainability", "slop"];

/// What a team has decided. [`Policy::default`] is the built-in layer alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The repository's policy file. With none, the first push asks.
    pub file: Option<String>,
    /// The packs that were applied, in order.
    pub packs: Vec<String>,
    /// Packs that could not be fetched. With any, the fix mode is `suggest`.
    pub unresolved_packs: Vec<UnresolvedPack>,
    /// Cheapest first; `None` leaves the choice to the user's providers.
    pub ladder: Option<Sourced<Vec<String>>>,
    /// Models by role or lens name.
    pub pins: BTreeMap<String, Sourced<String>>,
    /// The built-in lenses that no layer removed or replaced.
    pub built_in_lenses: Vec<&'static str>,
    /// Custom lenses by name.
    pub lenses: BTreeMap<String, Sourced<Lens>>,
    pub depth: Sourced<Depth>,
    pub findings: Findings,
    pub test_gaps: GapSearch,
    /// Whether a pull request's summary opens with what the change does.
    pub summary: Sourced<bool>,
    /// With none, a review infers its checks from the manifests.
    pub checks: BTreeMap<String, Sourced<Check>>,
    /// Installs dependencies in a scratch tree, with network.
    pub setup: Option<Sourced<String>>,
    pub fixes: Fixes,
    pub escalate: Escalate,
    /// Files that no lens reads.
    pub ignore: Globs,
    pub budget: Budget,
    pub stamp: Stamp,
    /// Steps by recipe name; [`Policy::recipe`] gives one that can run.
    pub recipes: BTreeMap<String, Sourced<Vec<Step>>>,
    /// Keys of the personal file that had no effect because they are the team's to set.
    pub ignored: Vec<Sourced<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnresolvedPack {
    pub pack: String,
    pub reason: String,
}

/// A command that must pass.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub command: String,
    #[serde(serialize_with = "seconds")]
    pub timeout: Duration,
    pub network: bool,
    /// Run only when one of these changed; `None` is always.
    pub paths: Option<Globs>,
    /// The JUnit reports that the command writes.
    pub junit: Option<Globs>,
    /// Variables, each exactly as written.
    pub env: BTreeMap<String, String>,
    /// Servers that run beside the command, started in this order.
    pub services: Vec<Service>,
}

impl Check {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            timeout: Self::DEFAULT_TIMEOUT,
            network: false,
            paths: None,
            junit: None,
            env: BTreeMap::new(),
            services: Vec::new(),
        }
    }

    /// Whether a change to these files calls for the check.
    pub fn applies_to<'a>(&self, changed: impl IntoIterator<Item = &'a str>) -> bool {
        self.paths.as_ref().is_none_or(|globs| changed.into_iter().any(|path| globs.matches(path)))
    }
}

pub(crate) fn seconds<S: Serializer>(
    duration: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(duration.as_secs())
}

/// A custom lens as a policy declares it; its text is still to be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Lens {
    pub skill: Sourced<Skill>,
    /// It always runs on these files. Without any, the router may delegate to it.
    pub applies_to: Option<Globs>,
    /// Replaces the description in the skill's front matter.
    pub description: Option<String>,
    pub rules: RuleFilter,
    pub scope: Scope,
}

/// Where a lens's SKILL.md is.
#[derive(Clone, Debug, PartialEq)]
pub enum Skill {
    /// The name of a skill installed in one of the usual folders.
    Installed(String),
    /// The file, or the folder that holds it.
    At(Location),
}

impl fmt::Display for Skill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Installed(name) => f.write_str(name),
            Self::At(location) => location.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Team,
    /// Prints locally; never posts, blocks or triggers a fix.
    Personal,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fixes {
    pub mode: Sourced<FixMode>,
    /// Commands such as formatters, run after each fix.
    pub after: Sourced<Vec<String>>,
}

/// Paths that only a person changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Escalate {
    /// Matched in any letter case.
    pub paths: Globs,
    pub reason: Option<Sourced<String>>,
}

impl Escalate {
    /// Why a person must change `path`, if it is protected.
    pub fn reason_for(&self, path: &str) -> Option<String> {
        self.paths.matches(path).then(|| match &self.reason {
            Some(reason) => reason.value.clone(),
            None => format!("team policy: a person changes {path}"),
        })
    }
}

/// The most that one run may spend.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Budget {
    pub usd: Sourced<f64>,
    /// Cache reads do not count.
    pub tokens: Sourced<u64>,
    pub minutes: Sourced<u64>,
}

/// The search for changed lines that no test would miss.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GapSearch {
    /// How long it may take in a review. With 0, a review makes none.
    pub seconds: Sourced<u64>,
    /// Whether a line that it finds needs a person's approval.
    pub gate: Sourced<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stamp {
    /// Whether the verdict is a real approval on the forge.
    pub approve: Sourced<bool>,
    /// A larger change needs a person's approval.
    pub max_lines: Sourced<u64>,
    pub max_files: Sourced<u64>,
}

impl Default for Policy {
    fn default() -> Self {
        let recipes =
            BUILT_IN_RECIPES.map(|(name, steps)| (name.into(), Sourced::built_in(steps.to_vec())));
        Self {
            file: None,
            packs: Vec::new(),
            unresolved_packs: Vec::new(),
            ladder: None,
            pins: BTreeMap::new(),
            built_in_lenses: BUILT_IN_LENSES.to_vec(),
            lenses: BTreeMap::new(),
            depth: Sourced::built_in(Depth::Standard),
            findings: Findings::default(),
            test_gaps: GapSearch { seconds: Sourced::built_in(60), gate: Sourced::built_in(false) },
            summary: Sourced::built_in(false),
            checks: BTreeMap::new(),
            setup: None,
            fixes: Fixes {
                mode: Sourced::built_in(FixMode::Push),
                after: Sourced::built_in(Vec::new()),
            },
            escalate: Escalate::default(),
            ignore: Globs::default(),
            budget: Budget {
                usd: Sourced::built_in(5.0),
                tokens: Sourced::built_in(5_000_000),
                minutes: Sourced::built_in(30),
            },
            stamp: Stamp {
                approve: Sourced::built_in(false),
                max_lines: Sourced::built_in(800),
                max_files: Sourced::built_in(30),
            },
            recipes: recipes.into(),
            ignored: Vec::new(),
        }
    }
}

impl Policy {
    /// Every role that can be pinned, in the order of a run.
    pub fn roles(&self) -> Vec<Role> {
        let built_in = self.built_in_lenses.iter().map(ToString::to_string);
        let lenses = built_in.chain(self.lenses.keys().cloned()).map(Role::Lens);
        let [router, later @ ..] = Role::FIXED;
        [router].into_iter().chain(lenses).chain(later).collect()
    }

    /// The named recipe, or the one that the fix mode selects.
    pub fn recipe(&self, name: Option<&str>) -> Result<Recipe, Unavailable> {
        self.recipe_under(name, self.fixes.mode.value)
    }

    /// As [`Self::recipe`], for a run that can go no further than `limit`: without a pull
    /// request, `push` acts as `local`.
    pub fn recipe_under(&self, name: Option<&str>, limit: FixMode) -> Result<Recipe, Unavailable> {
        let mode = self.fixes.mode.value.min(limit);
        let name = name.unwrap_or(mode.default_recipe());
        let steps = self.recipes.get(name).ok_or_else(|| Unavailable::Unknown {
            name: name.to_owned(),
            known: self.recipes.keys().cloned().collect(),
        })?;
        Recipe::new(name, &steps.value, mode)
    }
}
