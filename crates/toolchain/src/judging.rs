//! Which runs it takes to judge a change or a patch by one check, and no more than those.

use shepherd_repo::{Change, RepoPath};

use crate::acceptance::{regression, shortfall};
use crate::blame::{self, Attribution, Blame};
use crate::dependencies::other_packages;
use crate::lost_tests::{files_no_longer_run, may_have_lost_tests};
use crate::plan::Planned;
use crate::{Execution, Measured, State, TestOutcome, stepwise};

/// One of the runs that judge a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// Where the change stands: in place, or else in a scratch tree.
    Head,
    HeadAgain,
    /// A scratch tree of the change, wherever it stands.
    CleanCopy,
    CleanCopyAgain,
    Base,
    BaseAgain,
}

/// Where a change is judged.
#[derive(Debug, Clone, Copy)]
pub struct Venue {
    pub is_in_place: bool,
    pub is_sandboxed: bool,
    /// The policy's `setup` gives each side its own packages.
    pub has_setup: bool,
}

/// Decides what `change` answers for. `run` is given `check`, or a form of it.
pub fn judge<E: From<shepherd_repo::Error> + ToString + Clone>(
    check: &Planned,
    change: &Change,
    venue: Venue,
    mut run: impl FnMut(&Planned, Site) -> Result<Execution, E>,
) -> Result<(Blame, Measured), E> {
    let (mut blame, mut head, mut base) =
        against_the_base(check, change, venue.is_in_place, |site| run(check, site))?;
    let is_clear = matches!(blame.status, Attribution::Passed | Attribution::BrokenBefore(_));
    if is_clear && may_have_lost_tests(check, change, &head.execution) {
        let before = base.clone().map_or_else(|| run(check, Site::Base), Ok)?;
        let lost = files_no_longer_run(change, &before, &head.execution)?;
        if !lost.is_empty() {
            return Ok((Blame::for_lost_tests(&lost), head));
        }
    }
    let is_red = |run: &&Execution| matches!(run.state, State::Failed(_));
    let Some(hooked) = base.as_ref().filter(is_red) else { return Ok((blame, head)) };
    // Our own hooks may break it, as when a Makefile sets `PYTHONPATH` only if it is unset.
    let (unhooked, mut check) = (Planned { is_unhooked: true, ..check.clone() }, check);
    let plain = run(&unhooked, Site::Base)?;
    let passes = |run: &Execution| run.tests.map_or(0, |tests| tests.passed);
    if plain.state == State::Passed || passes(&plain) > passes(hooked) {
        check = &unhooked;
        (blame, head, base) =
            against_the_base(check, change, venue.is_in_place, |site| match site {
                Site::Base => Ok(plain.clone()),
                _ => run(check, site),
            })?;
        head.is_unhooked = true;
    }
    let is_unexplained = match blame.status {
        Attribution::BrokenBefore(_) => true,
        Attribution::Failed(_) => blame.faults.iter().all(|it| it.kind.is_none() || !it.is_fatal),
        Attribution::Passed | Attribution::CouldNotRun(_) => false,
    };
    if is_unexplained && base.as_ref().filter(is_red).is_some() {
        blame = step_by_step(check, change, venue, blame, run)?;
    }
    if matches!(blame.status, Attribution::BrokenBefore(_))
        && !venue.has_setup
        && let Some(manifest) = other_packages(change)?
    {
        let reason = format!(
            "it fails on the merge base too, but with the packages that are installed now, and the \
             change edits {manifest}; the policy's `setup` would install the base's own"
        );
        blame = Blame::undecided(reason, Vec::new());
    }
    Ok((blame, head))
}

/// For a check that passes in place, where the change may depend on the `ignored` file or folder.
/// `None` unless it takes that to pass.
pub fn without_ignored_files<E>(
    check: &Planned,
    ignored: &RepoPath,
    in_place: &Execution,
    mut run: impl FnMut(&Planned, Site) -> Result<Execution, E>,
) -> Result<Option<Blame>, E> {
    let copy = run(check, Site::CleanCopy)?;
    // Where the base's copy fails alike, it is the project that needs something ignored, such as a build.
    let needs_it = matches!(copy.state, State::Failed(_)) && {
        let (base, red) = (run(check, Site::Base)?, copy.red_tests());
        let detail =
            |run: &Execution, name| Some(blame::steady(&run.results.as_ref()?.0.get(name)?.detail));
        let mut tests = base.results.iter().flat_map(|results| &results.0);
        let loses_a_pass = tests.any(|(name, test)| {
            test.outcome == TestOutcome::Passed
                && in_place.results.as_ref().is_some_and(|it| it.outcome(name).is_some())
                && symptom(&copy, name).is_none_or(|it| it.0.is_red())
        });
        base.state == State::Passed
            || loses_a_pass
            || !red.is_empty() && red.iter().all(|name| detail(&copy, name) != detail(&base, name))
    };
    let reason = format!(
        "it passes in your working tree and fails in a clean copy; the change may depend on {ignored}, which git ignores"
    );
    Ok(needs_it.then(|| Blame::undecided(reason, Vec::new())))
}

/// What `patch` does to the steps behind a failure that `check` has with it and without it.
pub fn behind_a_failure<E: From<shepherd_repo::Error> + ToString + Clone>(
    check: &Planned,
    patch: &Change,
    venue: Venue,
    run: impl FnMut(&Planned, Site) -> Result<Execution, E>,
) -> Result<Attribution, E> {
    let shared = Blame::new(Attribution::BrokenBefore(String::new()), Vec::new());
    Ok(step_by_step(check, patch, venue, shared, run)?.status)
}

/// An old failure may keep later steps from running, and the change may break those. `whole` is
/// what came of the command as written.
fn step_by_step<E: From<shepherd_repo::Error> + ToString + Clone>(
    check: &Planned,
    change: &Change,
    venue: Venue,
    whole: Blame,
    mut run: impl FnMut(&Planned, Site) -> Result<Execution, E>,
) -> Result<Blame, E> {
    let Some(on_head) = check.past_failures(&change.head)? else { return Ok(whole) };
    let on_base = check.past_failures(&change.base)?.unwrap_or_else(|| on_head.clone());
    let is_excused = matches!(whole.status, Attribution::BrokenBefore(_));
    let undecided = |why: &str| {
        let reason = format!("a step was broken before, and the later ones {why}");
        Blame::undecided(reason, Vec::new())
    };
    if check.network || !venue.is_sandboxed {
        let why = "cannot safely be run past it; give each step a check of its own";
        return Ok(if is_excused { undecided(why) } else { whole });
    }
    let (head, base) = (run(&on_head, Site::CleanCopy)?, run(&on_base, Site::Base)?);
    if let Some(State::CouldNotRun(why)) =
        [&head.state, &base.state].into_iter().find(|it| matches!(it, State::CouldNotRun(_)))
    {
        return Ok(if is_excused { undecided(&format!("gave no answer: {why}")) } else { whole });
    }
    let (tests, ..) = against_the_base(check, change, false, |site| {
        let execution = match site {
            Site::Head => head.clone(),
            Site::Base => base.clone(),
            Site::BaseAgain => run(&on_base, site)?,
            _ => run(&on_head, Site::CleanCopyAgain)?,
        };
        let tests = execution.tests.filter(|_| execution.results.is_some());
        Ok::<_, E>(Execution { output: String::new(), tests, ..execution })
    })?;
    Ok(match (stepwise::assign(check, change, &head, &base)?, &tests.status) {
        (Some(mut steps), Attribution::Failed(_)) if !steps.is_undecided => {
            steps.faults.extend(tests.faults);
            steps
        }
        (_, Attribution::Failed(_)) => tests,
        (Some(steps), _) => steps,
        (None, Attribution::CouldNotRun(why)) => undecided(&format!("gave no answer: {why}")),
        // As when a silent Make does not say which of its commands failed.
        (None, _) if !stepwise::shows_a_failure(&head) => {
            undecided("were run, and none was seen to fail")
        }
        (None, _) if is_excused => whole,
        (None, _) => {
            Blame::new(Attribution::BrokenBefore("the same steps fail".to_owned()), Vec::new())
        }
    })
}

/// Also gives the base's run, if it took one.
fn against_the_base<E: From<shepherd_repo::Error> + ToString + Clone>(
    check: &Planned,
    change: &Change,
    is_in_place: bool,
    mut run: impl FnMut(Site) -> Result<Execution, E>,
) -> Result<(Blame, Measured, Option<Execution>), E> {
    let mut base = None;
    let mut assign = |execution: &Execution, run: &mut dyn FnMut(Site) -> Result<Execution, E>| {
        let on_base = || base.get_or_insert_with(|| run_the_base(execution, run)).clone();
        blame::assign(check, change, execution, on_base)
    };
    let mut head = Measured::new(&check.name, run(Site::Head)?);
    let mut blame = assign(&head.execution, &mut run)?;
    // The base ran in a scratch tree, so the place may be all that differs.
    let mut copy = None;
    if is_in_place && blame.rests_on_the_base() {
        let execution = run(Site::CleanCopy)?;
        copy = Some((assign(&execution, &mut run)?, execution));
    }
    let failed_twice = copy.as_ref().map(|(blame, _)| blame.failing_tests()).unwrap_or_default();
    if !blame.failing_tests().is_subset(&failed_twice) {
        head = head.and_again(run(Site::HeadAgain)?);
        blame = assign(&head.execution, &mut run)?;
    }
    let is_blameless = |(copy, _): &(Blame, _)| {
        matches!(copy.status, Attribution::Passed | Attribution::BrokenBefore(_))
    };
    if blame.rests_on_the_base() && copy.as_ref().is_some_and(is_blameless) {
        blame = blame.contradicted_by_a_clean_copy();
    }
    // A scratch tree lacks ignored files, so there a test may fail for that reason alone.
    if let (Attribution::BrokenBefore(_), Some(Ok(base)), true) =
        (&blame.status, &base, is_in_place)
    {
        let here = &head.execution;
        let mut unlike = here.red_tests();
        unlike.retain(|name| symptom(here, name) != symptom(base, name));
        if !unlike.is_empty() {
            let copy = copy.map_or_else(|| run(Site::CleanCopy), |(_, execution)| Ok(execution))?;
            // A message that differs in all three runs may only hold something random.
            let is_of_the_place = |name: &&String| {
                let [here, copy, base] = [here, &copy, base].map(|run| symptom(run, name));
                copy == base || here.map(|it| it.0) != copy.map(|it| it.0)
            };
            if let Some(name) = unlike.iter().find(is_of_the_place) {
                let reason = format!(
                    "`{name}` fails here in one way, and in a clean copy in another, so the merge \
                     base cannot excuse it; it may need an ignored file"
                );
                blame = Blame::undecided(reason, blame.faults);
            }
        }
    }
    Ok((blame, head, base.and_then(Result::ok)))
}

/// A test of the base's excuses one of `head`'s only once it has failed twice.
fn run_the_base<E>(
    head: &Execution,
    run: &mut dyn FnMut(Site) -> Result<Execution, E>,
) -> Result<Execution, E> {
    let first = run(Site::Base)?;
    if first.red_tests().is_disjoint(&head.red_tests()) {
        return Ok(first);
    }
    Ok(Measured::new("", first).and_again(run(Site::BaseAgain)?).execution)
}

/// How a test ended, and how its message starts.
fn symptom(run: &Execution, name: &str) -> Option<(TestOutcome, String)> {
    let test = run.results.as_ref()?.0.get(name)?;
    Some((test.outcome, test.detail.lines().take(3).map(blame::steady).collect()))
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
    after.is_unhooked = standing.is_unhooked;
    after.doubt = after.doubt.or(standing.doubt).or(fewer);
    Ok((before, after))
}
