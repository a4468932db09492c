//! Which runs it takes to judge a change or a patch by one check, and no more than those.

use shepherd_repo::Change;

use crate::acceptance::{regression, shortfall};
use crate::blame::{self, Attribution, Blame};
use crate::plan::Planned;
use crate::{Execution, Measured, State};

/// One of the runs that judge a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// Where the change stands: in place, or else in a scratch tree.
    Head,
    HeadAgain,
    /// A scratch tree of a change that stands in place.
    CleanCopy,
    Base,
}

/// Decides what `change` answers for.
pub fn judge<E: From<shepherd_repo::Error> + ToString + Clone>(
    check: &Planned,
    change: &Change,
    is_in_place: bool,
    mut run: impl FnMut(Site) -> Result<Execution, E>,
) -> Result<(Blame, Measured), E> {
    let mut base = None;
    let mut assign = |execution: &Execution, run: &mut dyn FnMut(Site) -> Result<Execution, E>| {
        let on_base = || base.get_or_insert_with(|| run(Site::Base)).clone();
        blame::assign(check, change, execution, on_base)
    };
    let mut head = Measured::new(&check.name, run(Site::Head)?);
    let mut blame = assign(&head.execution, &mut run)?;
    // The base ran in a scratch tree, so the place may be all that differs.
    let mut copy = None;
    if is_in_place && blame.rests_on_the_base() {
        copy = Some(assign(&run(Site::CleanCopy)?, &mut run)?);
    }
    let failed_twice = copy.as_ref().map(Blame::failing_tests).unwrap_or_default();
    if !blame.failing_tests().is_subset(&failed_twice) {
        head = head.and_again(run(Site::HeadAgain)?);
        blame = assign(&head.execution, &mut run)?;
    }
    let is_blameless =
        |copy: Blame| matches!(copy.status, Attribution::Passed | Attribution::BrokenBefore(_));
    if blame.rests_on_the_base() && copy.is_some_and(is_blameless) {
        blame = blame.contradicted_by_a_clean_copy();
    }
    // A scratch tree lacks ignored files, so there a test may fail for that reason alone.
    if let (Attribution::BrokenBefore(_), Some(Ok(base)), true) =
        (&blame.status, &base, is_in_place)
        && let (Some(here), Some(there)) = (&head.execution.results, &base.results)
        && let Some((name, _)) =
            here.red().find(|(name, test)| there.outcome(name).is_some_and(|it| it != test.outcome))
    {
        let reason =
            format!("`{name}` fails here, and in another way on a clean copy of the merge base");
        blame = Blame::undecided(reason, blame.faults);
    }
    Ok((blame, head))
}

/// One of the runs that judge a patch, all in scratch trees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Patched,
    PatchedAgain,
    Unpatched,
}

/// How a check does before a patch and after it, for [`compare`](crate::compare). `standing` is
/// how it did where the change stands.
pub fn try_patch<E>(
    standing: Measured,
    mut run: impl FnMut(Side) -> Result<Execution, E>,
) -> Result<(Measured, Measured), E> {
    let mut after = Measured::new(&standing.name, run(Side::Patched)?);
    let could_run = !matches!(standing.execution.state, State::CouldNotRun(_));
    let is_comparable = match after.execution.state {
        State::Passed => true,
        _ => standing.execution.results.is_some() && !after.execution.red_tests().is_empty(),
    };
    // Anything less may come of the place, so only a run in the same place can blame the patch.
    let before = if could_run && is_comparable && regression(&standing.execution, &after).is_none()
    {
        standing.clone()
    } else {
        Measured::new(&standing.name, run(Side::Unpatched)?)
    };
    if regression(&before.execution, &after).is_some()
        && !after.execution.red_tests().is_subset(&before.execution.red_tests())
    {
        after = after.and_again(run(Side::PatchedAgain)?);
    }
    let fewer = shortfall(&standing.execution, &after)
        .map(|lost| format!("does less in a scratch tree than it did before: it {lost}"));
    after.doubt = after.doubt.or(standing.doubt).or(fewer);
    Ok((before, after))
}
