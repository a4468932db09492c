//! A plan in a form that another program's sandbox can enforce.

use std::path::PathBuf;

use crate::Environment;
use crate::plan::{Access, Plan};

/// All that a confined command may see. Of the paths above a file, the innermost decides.
#[derive(Debug, Clone, Default)]
pub struct Grants {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// The command's whole environment.
    pub env: Environment,
}

impl From<Plan> for Grants {
    fn from(plan: Plan) -> Self {
        let mut grants = Self { env: plan.env, ..Self::default() };
        for rule in plan.rules {
            match rule.access {
                Access::Read => grants.readable.push(rule.path),
                Access::Write => grants.writable.push(rule.path),
                Access::Hidden | Access::Replaced(_) => grants.hidden.push(rule.path),
                Access::Link(_) | Access::Redirected(_) | Access::Overlaid { .. } => {}
            }
        }
        grants
    }
}
