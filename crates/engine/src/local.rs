//! The loop on the user's own working tree. It calls no forge and makes no commit.

mod findings;
mod loading;
mod status;
mod store;
mod test_gaps;

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use shepherd_ledger::{Actor, Conclusion, Coverage, Deferral, Fix, Outcome, Record, What};
use shepherd_policy::{Recipe, Step};
use shepherd_repo::{
    Base, Change, FileChange, FileKind, FixLabel, LogQuery, RepoPath, Repository, Snapshot,
    UndoStore, UnreadReason,
};
use shepherd_team::TeamPolicy;
use shepherd_text::some_of;

pub use self::findings::Findings;
pub use self::status::{Question, ToPush, status};
pub(crate) use self::store::Store;
pub use self::test_gaps::test_gaps;
use crate::base::{Error, Folders, Result, Trust};
use crate::checks::artifacts::CheckArtifacts;
use crate::report::Report;
use crate::run::{Run, Subject, size_limit};
use crate::scratch::{self, Applied};
use crate::state::{Flow, Landing, RunState, Target};
use crate::{fix, recipe, review};

const MAX_COMMITS_SHOWN: usize = 20;

struct WorkingTree<'a> {
    store: &'a Store,
    /// A fix that came after the user had left the branch, held for when they are back.
    stranded: Option<Fix>,
}

/// The files as they were before each fix.
pub fn undo_store<'a>(repository: &'a Repository, folders: &Folders) -> UndoStore<'a> {
    let folder = folders.state.join("undo").join(scratch::name_of(repository).as_str());
    UndoStore { repository, journal: scratch::journal(repository, folders), folder }
}

/// The user's work since `base`, unless it is too large to review.
pub fn capture(repository: &Repository, base: Base, team: &TeamPolicy) -> Result<Change> {
    Ok(repository.capture_within(base, &size_limit(team))?)
}

/// Takes the captured change through `recipe`. With `fresh`, no earlier review is relied on.
pub fn run(run: &Run, recipe: &Recipe, change: Change, fresh: bool) -> Result<Report> {
    let mut store = Store::open(&run.folders, &run.repository)?;
    let change = Arc::new(CheckArtifacts::load(run)?.take_out_of(change)?);
    // A file that is in the change is at least read in its working copy.
    let (read_on_disk, unread): (Vec<_>, Vec<_>) =
        staged_apart(run, &change).partition(|path| change.file(path).is_some());
    if let Some(note) = staged_but_unreviewed(read_on_disk) {
        run.recorder.note(note);
    }
    let unread = staged_but_unreviewed(unread);
    let mut state = load(run, &mut store, change, true)?;
    if fresh {
        state.record.start_afresh();
    }
    state.subject.description = commit_messages(run, &state.subject.change)?;
    recipe::drive(run, recipe, &mut state, &mut WorkingTree::on(&store))?;
    state.unfinished.extend(unread);
    if is_reused(run, &state) {
        run.recorder.note("nothing has moved since the last review, which still stands");
    }
    state.unfinished.extend(later_edits(run, &state.subject.change.head));
    let outcome = if state.landed > 0 { Outcome::FixesUncommitted } else { Outcome::Reviewed };
    let conclusion = Conclusion::unless_missing(outcome, state.missing());
    Ok(Report::new(run, state, conclusion))
}

/// Lands a patch that a run held back.
pub fn apply(run: &Run, change: Change, typed: &str) -> Result<Fix> {
    let mut store = Store::open(&run.folders, &run.repository)?;
    let subject =
        Subject::new(Arc::new(CheckArtifacts::load(run)?.take_out_of(change)?), Trust::WorkingTree);
    let sources = subject.sources(run);
    let (mut record, _) = loading::load(run, &mut store, &sources, false)?;
    // An incident's patch belongs to no branch, and an old receipt may hold one too.
    let mut others = store.patches_at_hand(&run.repository, &sources)?;
    others.union(store.claims(|_| true)?);
    others.union(store.receipt(&sources, None, false)?.unwrap_or_default().1);
    let id = record
        .find(typed)
        .or_else(|_| Record::of(others.ledger.clone()).find(typed))
        .map_err(Error::no_such(typed))?;
    if record.ledger.claim(&id).is_none() {
        record.ledger.union(others.ledger.only(&id));
        record.fixes.extend(others.patches.into_iter().filter(|patch| patch.id == id));
        record.locate(&id, &sources)?;
    }
    let held = record.held_patch(&id).cloned();
    let mut state = RunState::new(subject, record);
    let fix = fix::apply_held(run, &mut state, &mut WorkingTree::on(&store), &id, review::USER)?;
    // Wherever it came from, it is this branch's patch if the fix is taken back.
    state.record.fixes.extend(held);
    store.save(&state.record, state.subject.change.head_commit.as_ref())?;
    Ok(fix)
}

/// The user's change, with what is on record about it.
fn load(run: &Run, store: &mut Store, change: Arc<Change>, same_models: bool) -> Result<RunState> {
    let mut subject = Subject::new(change, Trust::WorkingTree);
    // With no change, the work may only be stashed, and its findings must be there when it is back.
    if is_empty(&subject.change) {
        return Ok(RunState::new(subject, Record::default()));
    }
    let (record, dismissals) = loading::load(run, store, &subject.sources(run), same_models)?;
    subject.dismissals = Arc::new(dismissals);
    Ok(RunState::new(subject, record))
}

/// Writes a fix to the user's files, if they are still as they were captured, on the same branch.
pub(crate) fn land_in_working_tree(
    run: &Run,
    subject: &Subject,
    fix: &Fix,
    fixed: &Snapshot,
) -> Result<Landing> {
    if let Some(switch) = switch(run)? {
        return Ok(Landing::Refused(switch));
    }
    let before = &subject.change;
    let patch = Change::between(&before.head, fixed)?;
    let label = FixLabel { id: fix.id.as_str().to_owned(), summary: fix.summary.clone() };
    let obstacle = match undo_store(&run.repository, &run.folders).apply(&patch, run.id, label)? {
        Applied::Done => {
            let change = Change {
                merge_base: before.merge_base.clone(),
                base_name: before.base_name.clone(),
                head_commit: before.head_commit.clone(),
                unread: before.unread.clone(),
                ..Change::between(&before.base, fixed)?
            };
            return Ok(Landing::Landed(Subject { change: Arc::new(change), ..subject.clone() }));
        }
        Applied::Stale(paths) => format!("{} changed during the run", named(&paths)),
        Applied::Filtered(paths) => format!("git passes {} through a filter", named(&paths)),
    };
    Ok(Landing::Refused(format!("{obstacle}, so a fix was not applied")))
}

/// Says so if something else has been checked out since the run began.
fn switch(run: &Run) -> Result<Option<String>> {
    let (then, now) = (&run.began_on, run.repository.position()?);
    Ok((*then != now)
        .then(|| format!("you left {then} for {now} during the run, so a fix was not applied")))
}

fn named<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> String {
    some_of(&paths.into_iter().map(ToString::to_string).collect::<Vec<_>>())
}

/// The files to review whose staged version is not the one on disk.
fn staged_apart<'a>(run: &Run, change: &'a Change) -> impl Iterator<Item = &'a RepoPath> {
    change.staged_apart.iter().filter(|path| run.team.skip_reason(path).is_none())
}

fn staged_but_unreviewed<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Option<String> {
    let names = Some(named(paths)).filter(|names| !names.is_empty())?;
    Some(format!(
        "not reviewed: the staged version of {names}, which `git commit` would take \
         (a review reads the working copy, and `git add` stages that)"
    ))
}

/// What is missing because text was saved since `files` were read. A file that no reviewer would
/// read gets only a note.
fn later_edits(run: &Run, files: &Snapshot) -> Option<String> {
    let edits = || -> Result<Change> {
        let since = run.repository.changed_since(files, &size_limit(&run.team))?;
        CheckArtifacts::load(run)?.take_out_of(since)
    };
    let edits = match edits() {
        Ok(edits) => edits,
        Err(error) => return Some(format!("it is not known what changed during the run: {error}")),
    };
    let counts = |file: &&FileChange| {
        !matches!(file.kind, FileKind::Binary | FileKind::Submodule)
            && run.team.skip_reason(&file.path).is_none()
            && !is_our_output(&run.repository.root().join(&file.path))
    };
    let (text, others): (Vec<_>, Vec<_>) = edits.files.iter().partition(counts);
    let describe = |files: Vec<&FileChange>| {
        let names = Some(named(files.iter().map(|file| &file.path))).filter(|it| !it.is_empty())?;
        Some(format!("{names} changed during the run, and that was not reviewed"))
    };
    describe(others).into_iter().for_each(|note| run.recorder.note(note));
    describe(text)
}

/// As after `shepherd review > review.log`.
fn is_our_output(path: &std::path::Path) -> bool {
    let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
    let streams = [
        std::io::stdout().as_fd().try_clone_to_owned(),
        std::io::stderr().as_fd().try_clone_to_owned(),
    ];
    let mut streams = streams.into_iter().filter_map(|it| File::from(it.ok()?).metadata().ok());
    path.metadata().map(identity).is_ok_and(|file| streams.any(|it| identity(it) == file))
}

/// Whether the run found all of its reading done by an earlier one.
fn is_reused(run: &Run, state: &RunState) -> bool {
    let mut coverage = state.record.review.iter().flat_map(|review| &review.coverage);
    run.recorder.calls().is_empty()
        && state.missing().is_empty()
        && coverage.any(|file| file.status == Coverage::Reviewed)
}

/// What the author meant the change to do, oldest first.
fn commit_messages(run: &Run, change: &Change) -> Result<Option<String>> {
    let Some(head) =
        change.head_commit.as_ref().filter(|_| change.head_commit != change.merge_base)
    else {
        return Ok(None);
    };
    let query = LogQuery {
        since: change.merge_base.clone(),
        limit: Some(MAX_COMMITS_SHOWN),
        ..LogQuery::default()
    };
    let messages: Vec<_> = run
        .repository
        .log(head, &query)?
        .iter()
        .rev()
        .map(|commit| commit.message.trim().to_owned())
        .collect();
    Ok(Some(messages.join("\n\n")))
}

fn is_empty(change: &Change) -> bool {
    change.files.is_empty()
        && change.unread.iter().all(|file| file.reason == UnreadReason::CheckArtifact)
}

impl<'a> WorkingTree<'a> {
    fn on(store: &'a Store) -> Self {
        Self { store, stranded: None }
    }

    fn save(&self, state: &RunState) -> Result<Flow> {
        if !is_empty(&state.subject.change) || state.landed > 0 {
            self.store.save(&state.record, state.subject.change.head_commit.as_ref())?;
        }
        Ok(Flow::Continue)
    }
}

impl Target for WorkingTree<'_> {
    fn reviewed(&mut self, _: &Run, state: &mut RunState) -> Result<Flow> {
        self.save(state)
    }

    fn bar_to_fixing(&mut self, _: &RunState) -> Option<String> {
        None
    }

    fn land(
        &mut self,
        run: &Run,
        state: &RunState,
        fix: &Fix,
        fixed: &Snapshot,
    ) -> Result<Landing> {
        let landing = land_in_working_tree(run, &state.subject, fix, fixed)?;
        if let Landing::Refused(reason) = &landing
            && state.record.ledger.claim(&fix.id).is_some()
            && switch(run)?.is_some()
        {
            let patch = Change::between(&state.subject.change.head, fixed)?;
            let held = fix.clone().held(vec![reason.clone()], &patch)?;
            self.stranded = (!run.holds_secret(&patch)).then_some(held);
        }
        Ok(landing)
    }

    fn fixed(&mut self, _: &Run, state: &mut RunState) -> Result<Flow> {
        if let Some(fix) = self.stranded.take() {
            let deferred = What::Deferred(Deferral::Decision);
            state.record.note(&fix.id, deferred, Actor::Shepherd, &fix.reasons().join("\n"));
            state.record.add_fix(fix);
        }
        self.save(state)
    }

    fn run_step(&mut self, step: Step, _: &Run, state: &mut RunState) -> Result<Flow> {
        state.unfinished.push(format!("{step} did not run: it needs a pull request"));
        Ok(Flow::Continue)
    }
}
