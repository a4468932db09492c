//! Answers what a sandboxed command finds at a path, to explain a failure.

use std::path::Path;

use crate::Environment;
use crate::plan::{Access, Plan, Rule};

/// The files and the variables of one plan.
#[derive(Debug, Clone)]
pub struct View {
    rules: Vec<Rule>,
    /// The command's whole environment.
    pub env: Environment,
}

/// What a command may do with one of the machine's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    Writable,
    ReadOnly,
    /// It is absent, empty or closed, or something else stands in its place.
    Hidden,
}

impl View {
    /// For a `path` with no symbolic link in it.
    pub fn sight(&self, path: &Path) -> Sight {
        let innermost = self.rules.iter().rfind(|rule| path.starts_with(&rule.path));
        let leads_to_a_grant = || {
            let mut inside = self.rules.iter().filter(|rule| rule.is_inside(path));
            inside.any(|rule| rule.access != Access::Hidden)
        };
        match innermost.map(|rule| &rule.access) {
            Some(Access::Write) => Sight::Writable,
            Some(Access::Read | Access::Link(_)) => Sight::ReadOnly,
            Some(Access::Redirected(_)) if innermost.is_some_and(|rule| rule.path == path) => {
                Sight::Writable
            }
            _ if leads_to_a_grant() => Sight::ReadOnly,
            _ => Sight::Hidden,
        }
    }
}

impl From<Plan> for View {
    fn from(plan: Plan) -> Self {
        Self { rules: plan.rules, env: plan.env }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_rule_decides_and_what_no_rule_names_is_hidden() {
        let rules = [
            ("/tmp", Access::Redirected("/private".into())),
            ("/usr", Access::Read),
            ("/x/work", Access::Write),
            ("/x/work/.env", Access::Hidden),
        ];
        let rules = rules.map(|(path, access)| Rule { path: path.into(), access }).into();
        let view = View { rules, env: Vec::new() };
        for (path, expected) in [
            ("/usr/bin/cc", Sight::ReadOnly),
            ("/x/work/a", Sight::Writable),
            ("/x/work/.env", Sight::Hidden),
            ("/x/workshop", Sight::Hidden),
            ("/x", Sight::ReadOnly),
            ("/tmp", Sight::Writable),
            ("/tmp/socket", Sight::Hidden),
        ] {
            assert_eq!(view.sight(Path::new(path)), expected, "{path}");
        }
    }
}
