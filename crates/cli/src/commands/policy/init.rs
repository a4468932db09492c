//! `shepherd init`.

mod ci;
mod template;

use std::path::Path;

use shepherd_engine::checks::InPlace;
use shepherd_model::Cancel;
use shepherd_policy::{POLICY_FILES, is_misnamed_policy};
use shepherd_repo::{Repository, Snapshot};
use shepherd_toolchain::first_checks::{FirstCheck, first_checks};

use self::template::Found;
use super::table::{Table, listed};
use super::working_files;
use crate::commands::{skill, stop_hook};
use crate::failure::{Exit, Failure};
use crate::generated::create;
use crate::invocation::Invocation;
use crate::terminal::{self, GOOD};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Instead, add a skill with which Claude Code, Codex and OpenCode can run a review
    #[arg(long, conflicts_with = "ci")]
    skill: bool,

    /// Instead, have Claude Code and Codex get a review before they stop, and fix what blocks
    #[arg(long, conflicts_with = "ci")]
    hook: bool,

    #[command(flatten)]
    workflow: ci::Flags,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let repository = invocation.repository()?;
    if arguments.skill {
        skill::install(repository.root())?;
    }
    if arguments.hook {
        stop_hook::install(repository.root())?;
    }
    let is_for_agents = arguments.skill || arguments.hook;
    if !is_for_agents && (!arguments.workflow.ci || existing_policy(repository.root()).is_none()) {
        write_policy(invocation, &repository)?;
    }
    if arguments.workflow.ci {
        ci::write_workflow(invocation, &arguments.workflow)?;
    }
    Ok(Exit::Done)
}

fn existing_policy(root: &Path) -> Option<String> {
    let entries = root.join(".shepherd").read_dir().into_iter().flatten().flatten();
    let paths = entries.map(|entry| format!(".shepherd/{}", entry.file_name().display()));
    let misnamed = paths.filter(|path| is_misnamed_policy(path) && !root.join(path).is_dir());
    let mut names = POLICY_FILES.map(str::to_owned).into_iter().chain(misnamed);
    names.find(|name| root.join(name).symlink_metadata().is_ok())
}

fn write_policy(invocation: &Invocation, repository: &Repository) -> Result<(), Failure> {
    let root = repository.root();
    // A new config.yml would silently take over from a policy under another name.
    if let Some(existing) = existing_policy(root) {
        let hint = "edit it, and check it with `shepherd config validate`";
        return Err(Failure::new(
            format!("{existing} already exists, and is left as it is"),
            hint.to_owned(),
        ));
    }
    let files = repository.working_snapshot()?.0;
    let entries = files.entries()?;
    let paths: Vec<_> = entries.iter().map(|entry| entry.path.to_str_lossy()).collect();
    let found = Found::new(checks(invocation, root, &files)?, &paths);
    create(root, POLICY_FILES[0], &found.policy())?;

    let or_none = |list: String| if list.is_empty() { "none found".to_owned() } else { list };
    let mut table = Table::indented();
    table.row("fix mode", "suggest, which turns fixing off: `run` will only review. Set fixes.mode to local or push to let it fix", "");
    let working = found.checks.iter().filter(|it| it.obstacle.is_none());
    table.row("checks", or_none(listed(working.map(|it| &it.check.name))), "");
    for first in &found.checks {
        if let Some(remark) = template::remark(first) {
            let label = if first.obstacle.is_some() { "left out" } else { "to finish" };
            table.row(label, format!("{}: {remark}", first.check.name), "");
        }
    }
    table.row("protected", or_none(listed(&found.protected)), "");
    terminal::out(format_args!(
        "{GOOD}Wrote{GOOD:#} {}\n{table}\n\
         Read it, then try it with `shepherd doctor --working-tree`.\n\
         It applies to runs once it is on the default branch.\n",
        POLICY_FILES[0]
    ))?;
    // Fails if git ignores the new file, which could then never reach the default branch.
    working_files(repository).map(drop)
}

/// Programs are looked for, and linters tried, inside the sandbox, which is where checks run.
fn checks(
    invocation: &Invocation,
    root: &Path,
    files: &Snapshot,
) -> Result<Vec<FirstCheck>, Failure> {
    let environment = &invocation.environment;
    let place = InPlace {
        root,
        sandbox: &environment.sandbox(),
        plain_environment: &invocation.plain_environment(),
        folders: &environment.folders(),
        masker: &invocation.models.masker(environment),
        cancel: &Cancel::default(),
    };
    Ok(first_checks(files, &|check| place.run(check).ok())?)
}
