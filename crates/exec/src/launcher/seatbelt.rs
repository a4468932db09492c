//! The macOS tier: a profile for the system's `sandbox-exec` that denies whatever it does not name.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::supervise::Starter;
use crate::plan::{self, Access, Plan, Rule, Status};

const BASE: &str = include_str!("seatbelt/base.sb");
const NETWORK: &str = include_str!("seatbelt/network.sb");

pub(super) fn run(plan: &Plan, control: &UnixStream) -> io::Result<Status> {
    let wrapper = &["/usr/bin/sandbox-exec", "-p", &profile(&plan.rules, plan.network), "--"];
    Starter { plan, control, wrapper, spawn: &|mut command| command.spawn() }.run()
}

/// In a profile the last match wins, which is the order that `rules` already has. But a rule for
/// one operation beats any with a wildcard, so a grant names what a limit above it has denied.
fn profile(rules: &[Rule], network: bool) -> String {
    let mut profile = [BASE, if network { NETWORK } else { "" }].concat();
    for rule in rules {
        let path = format!("(subpath {})", quoted(&rule.path));
        profile += &match rule.access {
            Access::Read => format!(
                "(allow file-read* file-read-data file-read-xattr {path})\n(deny file-write* {path})\n"
            ),
            Access::Write => format!(
                "(allow file-read* file-read-data file-read-xattr file-write* {path})\n\
                 (allow network-bind network-inbound (local unix-socket {path}))\n\
                 (allow network-outbound (remote unix-socket {path}))\n"
            ),
            Access::Hidden | Access::Replaced(_) => format!(
                "(deny file-read-data file-read-xattr file-write* {path})\n\
                 (deny network-outbound (remote unix-socket {path}))\n"
            ),
            Access::Redirected(_) | Access::Link(_) | Access::Overlaid { .. } => continue,
        };
    }
    // Rules go by name, so renaming a folder would carry its files out from under them.
    for rule in rules.iter().filter(|rule| rule.access == Access::Write) {
        for folder in plan::folders_on_the_way(rules, &rule.path) {
            profile += &format!("(deny file-write-unlink (literal {}))\n", quoted(folder));
        }
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(path: &str, access: Access) -> Rule {
        Rule { path: path.into(), access }
    }

    #[test]
    fn limits_follow_the_grant_that_they_narrow() {
        let rules = [
            rule("/w", Access::Write),
            rule("/w/.git", Access::Read),
            rule("/w/api/.env", Access::Hidden),
        ];
        let profile = profile(&rules, false);
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        let lines: Vec<_> = profile.strip_prefix(BASE).unwrap().lines().collect();
        assert_eq!(
            lines,
            [
                r#"(allow file-read* file-read-data file-read-xattr file-write* (subpath "/w"))"#,
                r#"(allow network-bind network-inbound (local unix-socket (subpath "/w")))"#,
                r#"(allow network-outbound (remote unix-socket (subpath "/w")))"#,
                r#"(allow file-read* file-read-data file-read-xattr (subpath "/w/.git"))"#,
                r#"(deny file-write* (subpath "/w/.git"))"#,
                r#"(deny file-read-data file-read-xattr file-write* (subpath "/w/api/.env"))"#,
                r#"(deny network-outbound (remote unix-socket (subpath "/w/api/.env")))"#,
                r#"(deny file-write-unlink (literal "/w/api"))"#,
            ]
        );
    }

    #[test]
    fn the_outside_network_appears_only_when_granted() {
        let outside = r#"(remote ip "*:*")"#;
        assert!(!profile(&[], false).contains(outside));
        assert!(profile(&[], true).contains(outside));
    }

    #[test]
    fn a_path_cannot_end_its_string() {
        assert_eq!(quoted(Path::new(r#"/a\")) (allow default"#)), r#""/a\\\")) (allow default""#);
    }
}
