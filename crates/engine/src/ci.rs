//! Works out why a check is red on the forge, and repairs it if the change is at fault.
//!
//! ```text
//! red check -> local command -> run on head, base and their merge -> class -> fixer | re-run | report
//! ```
//!
//! What touches the forge is in `pull::repairing`.

mod class;
mod repair;
mod trial;

use std::fmt;

use serde::{Deserialize, Serialize};
pub(crate) use shepherd_toolchain::ci_commands::{RedJob, commands_behind};

pub use self::class::Class;
pub(crate) use self::class::{Evidence, Local, classify};
pub(crate) use self::repair::{
    ONLY_SUGGESTED, Repaired, close_passed, diff_excerpt, is_suggested, repair, suggest,
    waiting_for_a_person,
};
pub(crate) use self::trial::Trials;

/// Why one check is red on one head, and what was done about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub check: String,
    pub class: Class,
    /// The local command behind it, if one was found.
    pub command: Option<String>,
    pub reason: String,
    pub action: Option<String>,
}

impl Diagnosis {
    pub(crate) fn needs_decision(&mut self, reason: impl Into<String>) {
        (self.class, self.reason, self.action) = (Class::NeedsDecision, reason.into(), None);
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ci-repair: {}: {}: {}", self.check, self.class, self.reason)?;
        self.action.iter().try_for_each(|action| write!(f, "; {action}"))
    }
}
