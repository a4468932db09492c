//! Finds bug fixes in the history, and the commit that brought each bug. It calls no model.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use shepherd_model::{Budget, Limits};
use shepherd_repo::{Commit, Error, LogQuery, ObjectId, Result};
use shepherd_text::{count, shorten};

use super::blame::Blamed;
use super::case::Case;
use super::fixes::{is_fix, is_tidying};
use super::lines::{is_too_large, touched};
use super::proving::{self, Evidence};
use crate::base::Event;
use crate::run::Run;

const MAX_COMMITS: usize = 20_000;
/// A larger fix holds other work too, and a finding could land on its lines by chance.
const MAX_FIX_FILES: usize = 3;
const MAX_FIX_LINES: usize = 60;

pub struct Mining {
    /// The most cases to find.
    pub limit: usize,
    /// How long one fix's tests may run in all. With zero, only blame is used.
    pub test_time: Duration,
}

#[derive(Default)]
pub struct Mined {
    /// Newest first.
    pub cases: Vec<Case>,
    commits: usize,
    fixes: usize,
    left_out: BTreeMap<LeftOut, usize>,
    /// Why cases rest on blame alone.
    unproved: BTreeMap<&'static str, usize>,
}

/// Why a fix gives no case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum LeftOut {
    #[strum(to_string = "it changes no existing code of the product")]
    NoCode,
    #[strum(to_string = "it changes too much to be about one bug")]
    LargeFix,
    #[strum(to_string = "its lines point to no one commit")]
    NoCulprit,
    #[strum(to_string = "its test passes on the commit that blame names, or fails before it")]
    Refuted,
    #[strum(to_string = "the bug is as old as the first commit in this clone")]
    FirstCommit,
    #[strum(to_string = "the culprit is too large to review")]
    LargeCulprit,
    #[strum(to_string = "the culprit changed none of the files that were fixed")]
    Elsewhere,
    #[strum(to_string = "another fix gives the same case")]
    Repeat,
    #[strum(to_string = "git could not read its history, as happens in a partial clone")]
    Unreadable,
}

impl Mined {
    /// What was read and what became of it, a line each.
    pub fn summary(&self) -> Vec<String> {
        let proved = self.cases.iter().filter(|case| case.proved).count();
        let mut lines = vec![format!(
            "{} ({proved} proved by a test, {} by blame) from {} among the last {}",
            count(self.cases.len(), "case"),
            self.cases.len() - proved,
            count(self.fixes, "fixing commit"),
            self.commits,
        )];
        lines.extend(
            self.unproved.iter().map(|(why, number)| format!("  {number} by blame: {why}")),
        );
        lines.extend(
            self.left_out.iter().map(|(why, number)| format!("  {number} left out: {why}")),
        );
        lines
    }
}

/// Reads back from `tip`. After an interruption, it returns what it has found so far.
pub fn mine(run: &mut Run, tip: &ObjectId, mining: &Mining) -> Result<Mined> {
    let query = LogQuery { limit: Some(MAX_COMMITS), ..LogQuery::default() };
    let (mut mined, mut seen) = (Mined::default(), HashSet::new());
    for commit in run.repository.log(tip, &query)? {
        if mined.cases.len() >= mining.limit {
            break;
        }
        mined.commits += 1;
        let [parent] = commit.parents.as_slice() else { continue };
        if !is_fix(&commit.message) {
            continue;
        }
        let deadline = Instant::now().checked_add(mining.test_time);
        run.budget = Budget::new(Limits { deadline, ..Limits::default() });
        let found = case_of(run, &commit, parent, mining);
        // Its tests were cut short, so what it would have come to is not known.
        if run.cancel.is_cancelled() {
            break;
        }
        mined.fixes += 1;
        let why = match found {
            Ok(Ok((case, unproved))) => {
                // A fix that was picked onto another branch and merged back is there twice.
                if seen.insert((case.culprit.clone(), case.location.clone())) {
                    unproved
                        .into_iter()
                        .for_each(|why| *mined.unproved.entry(why).or_default() += 1);
                    mined.cases.push(case);
                    continue;
                }
                LeftOut::Repeat
            }
            Ok(Err(why)) => why,
            Err(Error::Git { .. } | Error::MissingObject(_) | Error::TooLarge { .. }) => {
                LeftOut::Unreadable
            }
            Err(error) => return Err(error),
        };
        *mined.left_out.entry(why).or_default() += 1;
    }
    Ok(mined)
}

/// The case, with the reason if it is not proved.
fn case_of(
    run: &Run,
    commit: &Commit,
    parent: &ObjectId,
    mining: &Mining,
) -> Result<Result<(Case, Option<&'static str>), LeftOut>> {
    let repository = &run.repository;
    let fix = Arc::new(run.pull_change(parent, &commit.id)?);
    if fix.excess.is_some() {
        return Ok(Err(LeftOut::LargeFix));
    }
    let mut files = touched(&fix)?;
    files.retain(|file| run.team.skip_reason(&file.path).is_none());
    if files.is_empty() {
        return Ok(Err(LeftOut::NoCode));
    }
    let size: usize = files.iter().map(|file| file.changed.len() + file.added).sum();
    if files.len() > MAX_FIX_FILES || size > MAX_FIX_LINES {
        return Ok(Err(LeftOut::LargeFix));
    }
    let description = run.masker.mask(commit.subject()).into_owned();
    let detail = format!("{} {}", commit.id.short(), shorten(&description, 70));
    run.recorder.emit(Event::StepStarted { step: "mine", detail });

    let blamed = Blamed::of(repository, parent, &files)?;
    let suspect = blamed.suspect();
    let evidence = match mining.test_time.is_zero() {
        true => Evidence::Nothing("tests were not to be run"),
        false => proving::examine(run, &fix, parent, suspect)?,
    };
    let (culprit, unproved) = match (evidence, suspect) {
        (Evidence::Proved(culprit), _) => (repository.commit(&culprit)?, None),
        (Evidence::Nothing(why), Some(suspect)) => (repository.commit(suspect)?, Some(why)),
        (Evidence::Nothing(_), None) => return Ok(Err(LeftOut::NoCulprit)),
        (Evidence::AgainstSuspect, _) => return Ok(Err(LeftOut::Refuted)),
    };
    if unproved.is_some() && is_tidying(culprit.subject()) {
        return Ok(Err(LeftOut::NoCulprit));
    }
    let Some(base) = culprit.parents.first() else { return Ok(Err(LeftOut::FirstCommit)) };
    let change = run.pull_change(base, &culprit.id)?;
    if is_too_large(run, &change) {
        return Ok(Err(LeftOut::LargeCulprit));
    }
    let mut also = blamed.locate(repository, &culprit.id)?;
    let Some(first) = also.iter().position(|it| change.file(&it.path).is_some()) else {
        return Ok(Err(LeftOut::Elsewhere));
    };
    let case = Case {
        fix: Some(commit.id.clone()),
        base: base.clone(),
        culprit: culprit.id,
        location: also.remove(first),
        proved: unproved.is_none(),
        description,
        also,
    };
    Ok(Ok((case, unproved)))
}
