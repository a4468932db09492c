//! What a model's commands build is thrown away, so their caches are filled beforehand, from the
//! change as its author left it and by a command of ours.

use std::time::Instant;

use shepherd_repo::Snapshot;
use shepherd_toolchain::dependencies::Dependencies;
use shepherd_toolchain::plan::{Planned, plan};
use shepherd_toolchain::warming::{WarmUp, warm_up};

use super::lease::Lease;
use super::{Author, CleanTree, Limits, Result, conditions};
use crate::run::{Run, Subject};

/// Has `open` give a furnished tree of `snapshot`, again after a warm-up if the first was cold.
pub(super) fn warm<'a>(
    run: &'a Run,
    subject: &Subject,
    snapshot: &Snapshot,
    open: impl Fn() -> Result<Lease<'a>>,
) -> Result<Lease<'a>> {
    if !Dependencies::of(snapshot)?.installed_in(run.repository.root()).is_empty() {
        run.checkout_use.wait_until_idle();
    }
    let lease = open()?;
    let may_build = subject.fixes_landed.is_empty() && !run.skip_checks;
    let checks = plan(&run.team.policy, run.default_branch.as_ref(), &subject.change)?;
    let Some(WarmUp { command, mark }) = warm_up(&subject.change, &checks)?.filter(|_| may_build)
    else {
        return Ok(lease);
    };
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
    let left = run.budget.limits().deadline.map(|it| it.saturating_duration_since(Instant::now()));
    let timeout = left.map_or(build.timeout, |left| left.min(build.timeout));
    // If it fails, the next command is only slower, and meets the same trouble.
    let _ = CleanTree::open(run, subject, head, Author::Person)
        .and_then(|mut tree| tree.run(&build.script(), Limits { timeout, ..Limits::AFTER_A_FIX }));
    open()
}
