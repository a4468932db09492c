//! A team's policy: its layers, its ladder of models and its recipes.
//!
//! Nothing here reads a file or the network. The caller hands in file contents.

mod fields;
mod globs;
mod ladder;
mod location;
mod merge;
mod near_miss;
mod pins;
mod policy;
mod problem;
mod recipe;
mod resolve;
mod review;
mod services;
mod settings;
mod skill;
mod source;
mod unsupported;
mod variables;
mod yaml;

pub use globs::{GlobError, Globs};
pub use ladder::{
    Ladder, LadderOptions, LadderOrigin, ROUND_CAP, ROUND_CAP_WITH_NOTHING_CHEAPER, Role, Seat, Why,
};
pub use location::{Location, PinnedRepo};
pub use near_miss::is_misnamed_policy;
pub use policy::{
    BUILT_IN_LENSES, Budget, Check, Escalate, Fixes, GapSearch, Lens, Policy, Scope, Skill, Stamp,
    UnresolvedPack,
};
pub use problem::{Document, Problem, Severity};
pub use recipe::{BrokenRule, FixMode, Recipe, Step, Unavailable};
pub use resolve::{Files, MAX_FILE_BYTES, POLICY_FILES, ReadError, Resolution, read_text, resolve};
pub use review::{Depth, Findings, Threshold};
pub use services::Service;
pub use skill::{RuleFilter, SkillError, SkillFile};
pub use source::{Layer, Source, Sourced};
pub use variables::is_reserved_variable;

/// The JSON Schema of a policy file, for editors.
pub const SCHEMA: &str = include_str!("schema.json");
