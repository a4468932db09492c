//! `shepherd undo`.

use shepherd_engine::local;
use shepherd_repo::{Position, Reach, RepoPath, Undone};
use shepherd_text::{one_line, some_of};

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::terminal::{DIM, inert, out};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// One fix's id, or the start of it. Without it, every fix of the last run that wrote any on this branch
    id: Option<String>,
    /// Take it out of the present files even if it was written on another branch
    #[arg(long)]
    here: bool,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let (repository, folders) = (invocation.repository()?, invocation.environment.folders());
    let typed = arguments.id.as_ref().map(|id| id.trim().to_ascii_lowercase());
    let refused = |problem: String, hint: &str| Err(Failure::new(problem, hint.to_owned()));
    let reach = if arguments.here { Reach::AnyBranch } else { Reach::ThisBranch };
    let fixes = match local::undo_store(&repository, &folders).undo(typed.as_deref(), reach)? {
        Undone::Done(fixes) => fixes,
        Undone::Unknown => {
            let which = typed.map(|id| format!(" with the id `{id}`")).unwrap_or_default();
            return refused(
                format!("no fix{which} is on record for this working tree"),
                "a fix that was pushed is a commit, which `git revert` takes back",
            );
        }
        Undone::Ambiguous(ids) => {
            let problem = "more than one fix has an id that starts so".to_owned();
            return refused(problem, &format!("give one of {}", some_of(&ids)));
        }
        Undone::NotInFiles => {
            let which = if typed.is_some() { "that fix is" } else { "the last run's fixes are" };
            return refused(
                format!("there is nothing to take back: {which} no longer in your files"),
                "`shepherd undo ID` takes back an older fix, and `--here` one from another branch",
            );
        }
        Undone::Elsewhere { origin, before } => {
            let which = if typed.is_some() { "that fix was" } else { "the last run's fixes were" };
            let place = match origin {
                Some(Position::Branch(name)) => format!("on the branch {}", inert(&name)),
                Some(commit) => format!("on a detached HEAD at {commit}"),
                None => "elsewhere".to_owned(),
            };
            let id = typed.map(|id| format!(" {id}")).unwrap_or_default();
            return refused(
                format!(
                    "nothing was changed: {which} written {place}, and you have left that work"
                ),
                &format!(
                    "switch back and undo there, or run `shepherd undo{id} --here` if the work came \
                     with you; the files as they were before are in {}",
                    before.display()
                ),
            );
        }
        Undone::Conflicts { paths, before } => {
            let problem = format!(
                "nothing was changed, because later edits to {} conflict with taking the fix back",
                listed(&paths)
            );
            let hint = format!("the files as they were before it are in {}", before.display());
            return Err(Failure { exit: Exit::Blocked, ..Failure::new(problem, hint) });
        }
    };
    for (fix, paths) in &fixes {
        let subject = one_line(fix.summary.lines().next().unwrap_or_default());
        let (subject, paths) = (inert(&subject), listed(paths));
        let id = inert(&fix.id);
        out(format_args!("Took back {id:.7} {subject} {DIM}({}){DIM:#}\n", inert(&paths)))?;
    }
    let mut findings = invocation.findings()?;
    for (fix, _) in &fixes {
        if let Some(finding) = findings.fix_was_undone(&fix.id)? {
            let (id, title) = (&finding.id, inert(&finding.title));
            out(format_args!("Open again: {id} {title}\n"))?;
        }
    }
    Ok(Exit::Done)
}

fn listed(paths: &[RepoPath]) -> String {
    paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
