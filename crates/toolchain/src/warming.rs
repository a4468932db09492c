//! A command that fills a scratch tree's build caches. From cold, each test run builds everything.

use std::path::Path;

use shepherd_code::shell::{self, Part};
use shepherd_repo::{Change, Result};
use shepherd_text::Digest;

use crate::dependencies::Dependencies;
use crate::plan::Planned;
use crate::toolchains;

/// In the sandbox's private folder. It is kept along with the caches.
pub(crate) const MARKS: &str = "home/.cache/shepherd-warm";

/// What the caches are filled for.
#[derive(Clone, Copy)]
pub enum Next {
    OneTest,
    Checks,
}

pub struct WarmUp {
    pub command: String,
    /// The file that it leaves in the sandbox's private folder.
    pub mark: String,
}

/// What lies around a scratch tree.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub checkout: &'a Path,
    /// The sandbox's private folder.
    pub private: &'a Path,
}

/// Shell text that takes from the caches whatever is not of `project`'s files, and could pass for it.
pub fn refresh(project: &Dependencies, places: Places<'_>) -> Result<String> {
    project.toolchains().map(|it| (it.refresh)(project, places)).collect()
}

/// Builds the tests of what `change` touches, and runs none.
pub fn warm_up(change: &Change, checks: &[Planned], next: Next) -> Result<Option<WarmUp>> {
    let mut builds = String::new();
    for toolchain in toolchains::ALL {
        builds.extend(
            (toolchain.warm_up)(change, checks, next)?.map(|build| format!("({build}) || :; ")),
        );
    }
    // It is marked first, so that a build that runs out of time is not tried again until the base moves.
    let mark = format!("{MARKS}/{}", Digest::of([&builds, change.base.tree().as_str()]).short());
    let command = format!("mkdir -p ~/../{MARKS}; : > ~/../{mark}; {builds}");
    Ok((!builds.is_empty()).then_some(WarmUp { command, mark }))
}

/// The `checks` that call the first of `programs` and nothing unknown, each after the shell text
/// `stop`, which keeps those programs from running tests.
pub(crate) fn builds_of(checks: &[Planned], programs: &[&str], stop: &str) -> String {
    let is_known = |check: &&Planned| {
        let script = shell::parse(&check.command);
        let called = script.parts.iter().filter_map(|part| match part {
            Part::Command(command) => command.words.first().map(String::as_str),
            _ => None,
        });
        let called = Vec::from_iter(called.filter(|it| !["cd", "mkdir", "nproc"].contains(it)));
        programs.first().is_some_and(|first| called.contains(first))
            && called.iter().all(|program| programs.contains(program))
    };
    let known = checks.iter().filter(|check| check.applies).filter(is_known);
    known.map(|check| format!("({stop}\n{}\n) || :\n", check.script())).collect()
}
