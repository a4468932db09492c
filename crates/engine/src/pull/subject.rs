//! Fetches a pull request's change, without touching the user's checkout.

use std::sync::Arc;
use std::time::Duration;

use shepherd_forge::{Error as ForgeError, Forge, Issue, Pull, PullSnapshot, PullState};
use shepherd_repo::{Change, Network, ObjectId};
use shepherd_secrets::Masker;
use shepherd_text::shorten;

use super::{Setup, threads};
use crate::base::{Error, Result, Trust};
use crate::run::{Run, Subject};

/// The pauses, in milliseconds, while a forge takes in a push: half a minute in all.
const SETTLING: [u64; 10] = [0, 100, 200, 400, 800, 1_500, 3_000, 6_000, 9_000, 9_000];

const MAX_BODY_CHARS: usize = 3_000;
const MAX_COMMENT_CHARS: usize = 500;
const MAX_COMMENTS: usize = 20;

/// The limits on fetching from a forge, and pushing to it.
pub fn network<'a>(should_stop: &'a (dyn Fn() -> bool + Sync)) -> Network<'a> {
    // A first fetch, or deepening a shallow clone, can take as long as git is allowed.
    Network { timeout: Duration::MAX, should_stop }
}

/// Asks until there is an answer, for as long as a forge may lag behind a push.
pub(crate) fn settled<T>(
    run: &Run,
    mut ask: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    for pause in SETTLING {
        if !run.cancel.sleep(Duration::from_millis(pause)) {
            return Err(shepherd_repo::Error::Interrupted.into());
        }
        if let Some(answer) = ask()? {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// The change at the head that `snapshot` names, and the tip of its base branch. If the head has
/// moved on, `snapshot` is brought up to date.
pub(super) fn fetch(
    run: &Run,
    setup: &Setup,
    snapshot: &mut PullSnapshot,
) -> Result<(Subject, ObjectId)> {
    let (repository, stop) = (&run.repository, || run.cancel.is_cancelled());
    let (network, head_ref) = (network(&stop), snapshot.pull.head_ref());
    let head = settled(run, || {
        let tip = repository.fetch(&setup.base, &head_ref, &network)?;
        let named =
            |snapshot: &PullSnapshot| tip.clone().filter(|tip| tip.as_str() == snapshot.pull.head);
        if named(snapshot).is_none() {
            *snapshot = setup.forge.snapshot(snapshot.pull.number)?;
        }
        Ok(named(snapshot))
    })?;
    let head = head.ok_or_else(|| Error::Refused {
        problem: format!("{head_ref} does not hold the head that the forge names"),
        hint: "the forge may still be taking in a push; run again in a moment".to_owned(),
    })?;

    let base_ref = format!("refs/heads/{}", snapshot.pull.base_branch);
    let base =
        repository.fetch(&setup.base, &base_ref, &network)?.ok_or_else(|| Error::Refused {
            problem: format!("the base branch {} is gone", snapshot.pull.base_branch),
            hint: "give the pull request another base".to_owned(),
        })?;
    repository.deepen(&setup.base, &[&head_ref, &base_ref], &network)?;

    // Once it is merged, the base branch holds the head, and would leave nothing to read.
    let before_merge =
        snapshot.pull.base_commit.as_ref().filter(|_| snapshot.pull.state == PullState::Merged);
    let since = before_merge.map(|commit| commit.parse()).transpose()?.unwrap_or(base.clone());
    let base_name = Some(snapshot.pull.base_branch.clone());
    let change = Change { base_name, ..run.pull_change(&since, &head)? };
    let is_own = snapshot.pull.author.login == snapshot.me;
    let trust = if is_own { Trust::Own } else { Trust::Foreign };
    let mut subject = Subject::new(Arc::new(change), trust);
    subject.base_branch = Some(snapshot.pull.base_branch.clone());
    subject.description = Some(description(snapshot, &run.masker));
    Ok((subject, base))
}

/// The issues that `pull` closes, as text for a model. A token that cannot read them does without.
pub(super) fn closed_issues(run: &Run, forge: &Forge, pull: &Pull) -> Result<Option<String>> {
    let issues = match forge.closed_by(pull) {
        Err(ForgeError::Forbidden { .. } | ForgeError::NotFound { .. }) => {
            run.recorder
                .note("the token cannot read issues, so reviewers saw none that this closes");
            return Ok(None);
        }
        issues => issues?,
    };
    let text = |issue: &Issue| {
        format!(
            "Issue {}: {}",
            issue.number,
            shorten(run.masker.mask(&issue.text()).trim(), MAX_BODY_CHARS)
        )
    };
    Ok(Some(Vec::from_iter(issues.iter().map(text)).join("\n\n")).filter(|it| !it.is_empty()))
}

/// The title, the body, and the last of what people said.
fn description(snapshot: &PullSnapshot, masker: &Masker) -> String {
    // Masked first: a key that was cut no longer looks like one.
    let cut = |text: &str, limit| shorten(masker.mask(text).trim(), limit);
    let in_threads = (snapshot.threads.iter())
        .flat_map(|thread| thread.comments().map(|comment| (comment, Some(&thread.path))));
    let comments = in_threads.chain(snapshot.comments.iter().map(|comment| (comment, None)));
    let mut said: Vec<_> = comments
        .filter(|(comment, _)| threads::is_by_person(comment) && !comment.text.ours)
        .collect();
    said.drain(..said.len().saturating_sub(MAX_COMMENTS));

    let pull = &snapshot.pull;
    let mut text = format!("{}\n\n{}\n", masker.mask(&pull.title), cut(&pull.body, MAX_BODY_CHARS));
    for (comment, path) in said {
        let place = path.map(|path| format!(" on {}", masker.mask(path))).unwrap_or_default();
        let words = cut(&comment.text.markdown, MAX_COMMENT_CHARS);
        text += &format!("\n{} wrote{place}: {words}\n", comment.author.login);
    }
    text
}
