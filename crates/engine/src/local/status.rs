//! Whether the user's files, or a commit of them, have been reviewed. Nothing is run or asked.

use std::sync::Arc;

use shepherd_code::paths::is_source;
use shepherd_guard::scans;
use shepherd_ledger::{Claim, Conclusion, Outcome, Status, What, missing_from_receipt};
use shepherd_repo::{Change, DefaultBranch, FileStatus, ObjectId};

use super::{Store, is_empty, load, named, staged_apart, staged_but_unreviewed};
use crate::base::Result;
use crate::checks::artifacts::CheckArtifacts;
use crate::report::Report;
use crate::review;
use crate::run::Run;
use crate::state::RunState;

pub struct Question<'a> {
    /// Otherwise a review by any models counts.
    pub same_models: bool,
    pub to_push: Option<ToPush<'a>>,
}

/// A commit that must hold what was reviewed.
pub struct ToPush<'a> {
    pub commit: ObjectId,
    /// What the change is measured from, unless the user named a base.
    pub default_base: Option<&'a DefaultBranch>,
}

/// What is on record about the change as it is now.
pub fn status(run: &Run, change: Change, question: &Question) -> Result<Report> {
    let mut store = Store::open(&run.folders, &run.repository)?;
    let change = Arc::new(match &question.to_push {
        // As when a release is tagged. The working tree has no bearing on it.
        Some(to_push) if to_push.is_published(run)? => {
            run.repository.change(&to_push.commit, &to_push.commit)?
        }
        _ => CheckArtifacts::load(run)?.take_out_of(change)?,
    });
    let mut state = load(run, &mut store, change.clone(), question.same_models)?;
    let mut missing = on_record(run, &mut state, question.same_models)?;
    // Commits can come and go while the files stay as they were reviewed.
    let in_history = scans::in_history(&state.subject.sources(run))?;
    let is_unseen = |claim: &&Claim| {
        state.record.judgement(&claim.id()).is_none_or(|it| it.status == Status::Fixed)
    };
    let unseen = in_history.iter().filter(is_unseen).map(|claim| {
        let place = claim.path().map_or("its message".to_owned(), ToString::to_string);
        format!("not reviewed: a commit of the change holds a credential in {place}")
    });
    missing.extend(unseen);
    missing.extend(staged_but_unreviewed(staged_apart(run, &change)));
    if let Some(to_push) = &question.to_push {
        // A hook may have stashed the user's edits, so that they see no reason for `pending`.
        let advice = (!missing.is_empty()).then(|| {
            "run `shepherd review` on what you push; commit or stash any edits first".to_owned()
        });
        missing.extend(to_push.objection(run, &change)?.or(advice));
    }
    let ledger = &state.record.ledger;
    let reopened = ledger.select(|id, _| {
        ledger.events(id).last().is_some_and(|it| it.what == What::Reopened && it.by.is_person())
    });
    let mut report =
        Report::new(run, state, Conclusion::unless_missing(Outcome::Reviewed, missing));
    if report.review.is_none() {
        // Of files that nobody has reviewed, only what was open is worth listing.
        report.findings.retain(|it| {
            let was_closed = it.was_closed && reopened.claim(&it.id).is_none();
            it.is_unresolved() && !(was_closed && it.awaits_verifier())
        });
        report.fixes.retain(|fix| !fix.has_landed());
    }
    Ok(report)
}

/// What the record lacks. A review of other files is taken out of it.
fn on_record(run: &Run, state: &mut RunState, same_models: bool) -> Result<Vec<String>> {
    let change = &state.subject.change;
    let sources = state.subject.sources(run);
    let (tree, inputs) = (change.head.tree().as_str(), review::inputs(run, change)?);
    let why = match &mut state.record.review {
        None if is_empty(change) => return Ok(Vec::new()),
        None => "no review has run on this branch here".to_owned(),
        Some(review) => match review.differences(tree, &inputs, same_models).as_slice() {
            [] => {
                review::recheck_unread(run, &sources, review)?;
                return Ok(missing_from_receipt(&state.record, tree));
            }
            _ if review::is_too_shallow(run, change, review)? => {
                format!("the policy asks for a {} review, and the last was less deep", run.depth)
            }
            differences => format!("{} since the last review", differences.join(" and ")),
        },
    };
    state.record.review = None;
    Ok(vec![format!("not reviewed: {why}")])
}

impl ToPush<'_> {
    /// Whether the remote's default branch has the commit already.
    fn is_published(&self, run: &Run) -> Result<bool> {
        Ok(match self.default_base {
            Some(DefaultBranch { remote: Some(_), commit: Some(tip), .. }) => {
                run.repository.is_ancestor(&self.commit, tip)?
            }
            _ => false,
        })
    }

    /// Why a review of `change`, which is of the working tree, would say nothing about the commit.
    fn objection(&self, run: &Run, change: &Change) -> Result<Option<String>> {
        let Self { commit, default_base } = self;
        if change.head_commit.as_ref() != Some(commit) {
            let commit = commit.short();
            return Ok(Some(format!("{commit} is not checked out: switch to it, and review it")));
        }
        if let Some(DefaultBranch { name, remote: None, .. }) = default_base
            && change.merge_base.as_ref() == Some(commit)
        {
            return Ok(Some(format!(
                "no remote has {name} yet, so its commits are no part of any review: read them with \
                 `shepherd review --base REF`, and make this first push with --no-verify"
            )));
        }
        let mut lacking = Vec::new();
        for file in Change::between(&run.repository.snapshot(commit)?, &change.head)?.files {
            // New code may be what made the checks pass, but a note or a log is only lying about.
            let is_stray = file.status == FileStatus::Added
                && !is_source(&file.path)
                && change.base.entry(&file.path)?.is_none();
            lacking.extend((!is_stray).then_some(file.path));
        }
        Ok((!lacking.is_empty()).then(|| {
            let files = named(&lacking);
            format!(
                "the commit lacks your {files}: commit your work, or `git stash -u` it and review"
            )
        }))
    }
}
