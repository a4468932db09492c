//! A command that fills a scratch tree's build caches. From cold, each test run builds everything.

use std::path::Path;

use shepherd_repo::{Change, Result};
use shepherd_text::Digest;

use crate::dependencies::Dependencies;
use crate::plan::Planned;
use crate::toolchains;

/// In the sandbox's private folder. It is kept along with the caches.
pub(crate) const MARKS: &str = "home/.cache/shepherd-warm";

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
pub fn warm_up(change: &Change, checks: &[Planned]) -> Result<Option<WarmUp>> {
    let mut builds = String::new();
    for toolchain in toolchains::ALL {
        builds
            .extend((toolchain.warm_up)(change, checks)?.map(|build| format!("({build}) || :; ")));
    }
    // It is marked first, so that a build that runs out of time is not tried again.
    let mark = format!("{MARKS}/{}", Digest::of([&builds]).short());
    let command = format!("mkdir -p ~/../{MARKS}; : > ~/../{mark}; {builds}");
    Ok((!builds.is_empty()).then_some(WarmUp { command, mark }))
}
