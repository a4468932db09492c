//! `shepherd doctor`.

mod check_items;
mod checks;
mod forge;
mod models;
mod report;
mod trial;

use std::sync::Arc;

use shepherd_exec::{BrokenProgram, Support, Tier};
use shepherd_model::Cancel;
use shepherd_policy::{Policy, Scope};
use shepherd_repo::{Change, Freshness, Repository};
use shepherd_team::TeamPolicy;
use shepherd_text::count;

use self::models::Depth;
use self::report::{Item, Report};
use super::WhichPolicy;
use super::table::listed;
use crate::checkout::Checkout;
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Also take each model through a tool call, a submission and a cache hit
    #[arg(long)]
    call: bool,

    /// Do not try the checks' commands
    #[arg(long)]
    no_checks: bool,

    #[command(flatten)]
    policy: WhichPolicy,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let mut report = Report::new(invocation.models.masker(&invocation.environment));
    let repository = invocation.repository();
    report.add("git", [git(&repository, invocation)])?;
    let checkout = match &repository {
        Ok(_) => open(invocation, &arguments.policy, &cancel, &mut report)?,
        Err(_) => None,
    };
    let fallback = Policy::default();
    let policy = checkout.as_ref().map_or(&fallback, |checkout| &checkout.team.policy);
    let depth = if arguments.call { Depth::Call(&cancel) } else { Depth::KeysOnly };
    report.add("models", models::examine(invocation, policy, depth))?;
    let confined = invocation.environment.sandbox();
    report.add("sandbox", [sandbox(confined.support())])?;
    let broken = confined.broken_programs().into_iter().map(|BrokenProgram { command, cause }| {
        let hint =
            "this is a fault of the sandbox, not of your project; checks that need it will fail";
        Item::warning(
            format!("`{command}` works here, but not in the sandbox: {cause}"),
            Some(hint.into()),
        )
    });
    report.add("sandbox", broken)?;
    if let Ok(repository) = &repository {
        report.add("forge", [forge::examine(invocation, repository, &cancel)])?;
    }
    match checkout {
        Some(checkout) if !arguments.no_checks => {
            let files = checkout.policy_files.clone();
            let change = local_change(&checkout)?;
            let run = invocation.start_run(checkout, &cancel, Arc::new(|_| {}));
            checks::try_each(&run, &files, change, &invocation.environment, &mut report)?;
        }
        Some(_) => report.add("checks", [Item::warning("not tried (--no-checks)", None)])?,
        None => report.add(
            "checks",
            [Item::warning("not tried, as there is no policy to name them", None)],
        )?,
    }
    if cancel.is_cancelled() { Ok(Exit::Interrupted) } else { report.finish() }
}

/// The checks need only the working tree, so a base that cannot be found does not stop them.
fn local_change(checkout: &Checkout) -> Result<Change, Failure> {
    checkout.capture(None).or_else(|_| {
        let files = checkout.repository.working_snapshot()?.0;
        Ok(Change::between(&files, &files)?)
    })
}

fn git(repository: &Result<Repository, Failure>, invocation: &Invocation) -> Item {
    match repository {
        Ok(repository) => Item::fine(format!(
            "the repository at {}",
            invocation.environment.shown(repository.root())
        )),
        Err(failure) => Item::fault(&failure.message, failure.hint.clone()),
    }
}

fn open(
    invocation: &Invocation,
    which: &WhichPolicy,
    cancel: &Cancel,
    report: &mut Report,
) -> Result<Option<Checkout>, Failure> {
    match Checkout::open(invocation, which.origin(), cancel) {
        Ok(checkout) => {
            report.add("git", default_branch(&checkout))?;
            report.add("policy", policy(&checkout, which))?;
            Ok(Some(checkout))
        }
        Err(failure) if failure.exit == Exit::Interrupted => Err(failure),
        Err(failure) => {
            report.add("policy", [Item::fault(failure.message, failure.hint)]).map(|()| None)
        }
    }
}

fn default_branch(checkout: &Checkout) -> Vec<Item> {
    let name = &checkout.default_branch.name;
    let mut items = vec![match &checkout.default_branch.freshness {
        Freshness::Fetched => {
            Item::fine(format!("the default branch is {name}, and is up to date"))
        }
        Freshness::Local => Item::fine(format!("the default branch is the local {name}")),
        Freshness::LastFetched => {
            Item::fine(format!("the default branch is {name}, as last fetched"))
        }
        Freshness::NoneYet => Item::warning(
            "there is no commit yet, so no policy applies",
            Some("commit the policy".into()),
        ),
        Freshness::Offline { reason } => Item::warning(
            format!("{name} could not be fetched, so its last fetched commit is used: {reason}"),
            Some("check that `git fetch` works without asking for a password".into()),
        ),
    }];
    if checkout.repository.is_shallow() {
        let hint = "run `git fetch --unshallow`; in CI, check out with `fetch-depth: 0`";
        items.push(Item::warning(
            "the clone is shallow, so a change's base may be missing",
            Some(hint.into()),
        ));
    }
    items
}

fn policy(checkout: &Checkout, which: &WhichPolicy) -> Vec<Item> {
    let TeamPolicy { policy, lenses, warnings, .. } = &checkout.team;
    let edited = checkout.edited_policy_files();
    let summary = format!("{}; fix mode {}", which.headline(checkout), policy.fixes.mode.value);
    let mut items = vec![match &policy.file {
        None if edited.is_empty() => {
            Item::warning(summary, Some("`shepherd init` writes one".into()))
        }
        _ => Item::fine(summary),
    }];
    if !edited.is_empty() {
        let hint = "an edit applies once it is merged; try it now with --working-tree";
        items.push(Item::warning(
            format!("the working tree's {} differs", listed(edited)),
            Some(hint.into()),
        ));
    }
    items.extend(warnings.iter().map(|warning| Item::warning(warning, Some(warning.hint.clone()))));
    if !policy.unresolved_packs.is_empty() {
        let message =
            format!("{} could not be fetched", count(policy.unresolved_packs.len(), "pack"));
        let hint =
            "check the name, and that `git ls-remote` reaches that repository without a password";
        items.push(Item::fault(message, Some(hint.into())));
    }
    for lens in lenses {
        let Err(missing) = &lens.skill else { continue };
        let item: fn(String, _) -> Item =
            if lens.scope == Scope::Team { Item::fault } else { Item::warning };
        items.push(item(format!("lens {}: {missing}", lens.name), Some(missing.hint())));
    }
    items
}

fn sandbox(support: &Support) -> Item {
    let gaps: String = support.gaps.iter().map(|gap| format!("\n- {gap}")).collect();
    let message = format!("{}{gaps}", support.tier);
    match support.tier {
        Tier::None => Item::fault(message, support.upgrade.clone()),
        _ if support.upgrade.is_some() => Item::warning(message, support.upgrade.clone()),
        _ => Item::fine(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weaker_sandbox_names_its_gaps_and_the_way_to_a_stronger_one() {
        let upgrade = Some("allow user namespaces".to_owned());
        let support = |tier| Support { tier, gaps: vec!["a gap".into()], upgrade: upgrade.clone() };
        assert_eq!(
            sandbox(&support(Tier::Landlock)),
            Item::warning("Landlock and seccomp\n- a gap", upgrade.clone())
        );
        assert_eq!(sandbox(&support(Tier::None)), Item::fault("none\n- a gap", upgrade.clone()));
    }
}
