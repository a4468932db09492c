//! Runs the checks on files that a fixer wrote.

use shepherd_repo::{Change, Snapshot};
use shepherd_toolchain::blame::Attribution;
use shepherd_toolchain::judging::{self, Side, Site};
use shepherd_toolchain::kept::Known;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Measured, State};

use super::{Scratch, due, in_lanes, runs_in_place, stand, venue};
use crate::run::{Run, Subject};
use crate::runner::Failure;
use crate::scratch::{Author, warm_for_checks};

/// How the `checks` that apply do before `patch` and after it. `author` wrote the subject's head.
pub(crate) fn try_patch(
    run: &Run,
    subject: &Subject,
    checks: &[Planned],
    patch: &Change,
    author: Author,
) -> Result<(Vec<Measured>, Vec<Measured>), Failure> {
    let checks = due(run, checks);
    let standing = |check: &Planned| {
        run.checks_seen.get(check, &patch.base, &[Known::Reviewed, Known::Vouched])
    };
    if runs_in_place(run, subject)? {
        stand(
            run,
            subject,
            &Vec::from_iter(checks.iter().copied().filter(|it| standing(it).is_none())),
        );
    }
    // If that fails, the checks are only slower, and meet the same trouble.
    let _ = warm_for_checks(run, subject);
    let sides = [(&patch.base, author), (&patch.head, Author::Model)];
    let trees = || sides.map(|(files, author)| Scratch::new(run, subject, files, author));
    let tried = in_lanes(run, subject, false, &checks, trees, |[unpatched, patched], check| {
        let standing = standing(check).map_or_else(|| unpatched.measure(check), Ok)?;
        let had_passed = standing.execution.state == State::Passed;
        let as_run = &Planned { is_unhooked: standing.is_unhooked, ..check.clone() };
        let (before, mut after) = judging::try_patch(standing, |side| match side {
            Side::Patched => Ok(patched.measure(as_run)?.execution),
            Side::PatchedAgain => patched.run(as_run),
            Side::Unpatched => Ok(unpatched.measure(as_run)?.execution),
        })?;
        if let Some(Ok(tree)) = &patched.tree {
            let written = tree.capture()?;
            let own = written.files.iter().find(|file| patch.file(&file.path).is_some());
            after.rewrote = own.map(|file| file.path.to_string());
        }
        if after.vouches() {
            // A failure that only the working tree has is not mended by a pass anywhere else.
            if had_passed || unpatched.measure(as_run)?.execution.state != State::Passed {
                run.checks_seen.note(check, &patch.head, Known::Vouched, after.clone());
            }
        } else if let Some(doubt) = &after.doubt {
            run.recorder.note(format!("check `{}` vouches for no fix, as it {doubt}", check.name));
        }
        Ok((before, after))
    });
    tried.into_iter().collect()
}

/// What `patch` does to the later steps of a `check` that fails with it and without it.
pub(crate) fn behind_a_failure(
    run: &Run,
    subject: &Subject,
    check: &Planned,
    patch: &Change,
    author: Author,
) -> Result<Attribution, Failure> {
    judging::behind_a_failure(check, patch, venue(run, false), |check, site| {
        let mut unpatched = Scratch::new(run, subject, &patch.base, author);
        match site {
            Site::Base => Ok(unpatched.measure(check)?.execution),
            Site::BaseAgain => unpatched.run(check),
            _ => Scratch::new(run, subject, &patch.head, Author::Model).run(check),
        }
    })
}

/// How the `checks` that apply do on exactly `files`, from any run that has shown it.
pub fn measure(
    run: &Run,
    subject: &Subject,
    checks: &[Planned],
    files: &Snapshot,
    author: Author,
) -> Result<Vec<Measured>, Failure> {
    let tree = || Scratch::new(run, subject, files, author);
    let measured = in_lanes(run, subject, false, &due(run, checks), tree, |tree, check| {
        let known = run.checks_seen.get(check, files, &[Known::InScratch, Known::Reviewed]);
        known.map_or_else(|| tree.measure(check), Ok)
    });
    measured.into_iter().collect()
}
