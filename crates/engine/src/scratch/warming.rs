//! What a model's commands build is thrown away, so their caches are filled beforehand, from the
//! change as its author left it and by a command of ours.

use shepherd_repo::Snapshot;
use shepherd_toolchain::dependencies::Dependencies;
use shepherd_toolchain::plan::{Planned, plan};
use shepherd_toolchain::warming::{Next, WarmUp, warm_up};

use super::lease::Lease;
use super::{Author, CleanTree, Limits, Result, conditions};
use crate::run::{Run, Subject};

/// Has `open` give a furnished tree of `snapshot`, again after a warm-up if the first was cold.
pub(super) fn warm<'a>(
    run: &'a Run,
    subject: &Subject,
    snapshot: &Snapshot,
    next: Next,
    open: impl Fn() -> Result<Lease<'a>>,
) -> Result<Lease<'a>> {
    if !Dependencies::of(snapshot)?.installed_in(run.repository.root()).is_empty() {
        run.checkout_use.wait_until_idle();
    }
    let lease = open()?;
    let Some(WarmUp { command, mark }) = planned(run, subject, next)? else { return Ok(lease) };
    let head = &subject.change.head;
    let needs = |files| Dependencies::of(files).map(|it| it.fingerprint(""));
    if lease.tree.private_folder().join(mark).symlink_metadata().is_ok()
        || lease.tree.label().is_none()
        // Other dependencies would start the tree over.
        || run.team.policy.setup.is_some() && needs(snapshot)? != needs(head)?
    {
        return Ok(lease);
    }
    drop(lease);
    let build = Planned::running(&run.team.policy, "warm-up", &command);
    let build = conditions(run, subject, Some(&command))?.applied_to(build);
    let timeout = run.time_left().map_or(build.timeout, |left| left.min(build.timeout));
    // If it fails, the next command is only slower, and meets the same trouble.
    let _ = CleanTree::open(run, subject, head, Author::Person)
        .and_then(|mut tree| tree.run(&build.script(), Limits { timeout, ..Limits::AFTER_A_FIX }));
    open()
}

/// Fills the caches that the checks of a patch start from.
pub(crate) fn warm_for_checks(run: &Run, subject: &Subject) -> Result<()> {
    if run.has_sandbox() && planned(run, subject, Next::Checks)?.is_some() {
        let head = &subject.change.head;
        warm(run, subject, head, Next::Checks, || {
            Lease::furnished(run, subject, head, Author::Person)
        })?;
    }
    Ok(())
}

fn planned(run: &Run, subject: &Subject, next: Next) -> Result<Option<WarmUp>> {
    if !subject.fixes_landed.is_empty() || run.skip_checks {
        return Ok(None);
    }
    let checks = plan(&run.team.policy, run.default_branch.as_ref(), &subject.change)?;
    Ok(warm_up(&subject.change, &checks, next)?)
}
