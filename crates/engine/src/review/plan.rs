//! What a review will read, decided before any model is asked.

use std::collections::{BTreeMap, HashMap, HashSet};

use shepherd_code::abridge::Abridged;
use shepherd_code::skip::{Skip, looks_generated};
use shepherd_code::sources::Sources;
use shepherd_code::{chunk, names, paths, risk};
use shepherd_ledger::{Coverage, FileCoverage, Shown};
use shepherd_model::estimate_tokens;
use shepherd_repo::{
    Change, FileChange, FileKind, LineKind, RepoPath, Result, Unread, UnreadReason,
};
use shepherd_team::TeamPolicy;
use shepherd_text::Digest;

use super::content::{self, Content};
use super::lens::{CORRECTNESS, Lens, ROUTER, SECURITY};
use super::reviewers::OVERHEAD_TOKENS;
use super::shown::Edits;
use crate::base::parallel;
use crate::prompt::view::View;

pub(super) struct Plan {
    /// Files that need no reading: skipped, unreadable, or unmoved since the last review.
    pub(super) settled: Vec<FileCoverage>,
    /// Files to read. `views[i]` shows `pending[i]`.
    pub(super) pending: Vec<Pending>,
    pub(super) views: Vec<View>,
    /// Whether some of the change is left out because an earlier review read it.
    pub(super) follows_up: bool,
    /// The lens that decides which other lenses read.
    pub(super) routed_by: &'static str,
}

pub(super) struct Pending {
    pub(super) blob: Option<String>,
    pub(super) chunks: Vec<Digest>,
    /// The lenses that read it whatever the router says.
    pub(super) lenses: Vec<String>,
    /// Those that read its unmoved chunks before.
    pub(super) earlier_lenses: Vec<String>,
    pub(super) abridged: Option<Abridged>,
    /// The definitions that its moved chunks touch.
    pub(super) names: BTreeMap<String, names::Fate>,
    /// Code elsewhere that its reviewers have seen, those of its unmoved chunks too.
    pub(super) shown: Vec<Shown>,
}

enum Fate {
    Settled(FileCoverage),
    Read(Pending, View),
}

impl Plan {
    /// `earlier` is the coverage of a review under the same inputs.
    pub(super) fn new(
        sources: &Sources,
        team: &TeamPolicy,
        lenses: &[Lens],
        earlier: &[FileCoverage],
    ) -> Result<Self> {
        let change = &sources.change;
        let edits = Edits::since(earlier, sources)?;
        let mut earlier: HashMap<_, _> = earlier
            .iter()
            .filter(|file| file.status == Coverage::Reviewed)
            .map(|file| (&file.path, file))
            .collect();
        // Any of the other files may have relied on one that has left the change.
        if earlier.keys().any(|path| change.file(path).is_none()) {
            earlier.clear();
        }
        let unread: HashSet<_> = change.unread.iter().map(|unread| &unread.path).collect();
        let files = change.files.iter().filter(|file| !unread.contains(&file.path));
        let width = std::thread::available_parallelism().map_or(1, usize::from);
        let fates = parallel::map(files.collect(), width, |file| {
            let earlier = earlier.get(&file.path).filter(|it| !edits.touch(&it.shown));
            fate(file, sources, team, lenses, earlier.copied())
        });

        let mut plan = Self {
            settled: Vec::new(),
            pending: Vec::new(),
            views: Vec::new(),
            follows_up: !earlier.is_empty(),
            routed_by: ROUTER,
        };
        let mut fates = fates.into_iter().collect::<Result<Vec<_>>>()?;
        // Code goes first, so that a budget which runs out has gone to it.
        fates.sort_by_cached_key(|fate| match fate {
            Fate::Read(_, view) => {
                let is_bulk = view.abridged.is_some() || looks_generated(&view.path.to_str_lossy());
                (is_bulk, !paths::is_source(&view.path))
            }
            Fate::Settled(_) => (false, false),
        });
        for fate in fates {
            match fate {
                Fate::Settled(coverage) => plan.settled.push(coverage),
                Fate::Read(pending, view) => {
                    plan.pending.push(pending);
                    plan.views.push(view);
                }
            }
        }
        plan.settled.extend(uncaptured(change, team));
        if lenses.iter().any(|lens| lens.name == SECURITY) {
            plan.add_security(change);
        }
        if plan.is_small_follow_up()
            && lenses.iter().any(|it| it.name == CORRECTNESS && !it.personal)
        {
            plan.routed_by = CORRECTNESS;
            plan.pending.iter_mut().for_each(|file| file.lenses.retain(|lens| lens != ROUTER));
        }
        Ok(plan)
    }

    /// Gives `security` the files that look risky. The router may still give it the others.
    fn add_security(&mut self, change: &Change) {
        let is_renamed = |old: &str, new: &str| {
            self.pending.iter().any(|file| {
                file.names.get(old) == Some(&names::Fate::Removed)
                    && file.names.get(new) == Some(&names::Fate::Added)
            })
        };
        let is_risky = |view: &View| {
            let Some(file) = change.file(&view.path) else { return false };
            let lines = file.lines().filter(|line| line.kind != LineKind::Context);
            // A workflow starts to run by being moved into its folder.
            let is_a_rename = || {
                (file.old_path.is_some() || !file.hunks.is_empty())
                    && file.old_mode == file.new_mode
                    && !paths::is_workflow(&file.path)
                    && names::only_renames(file, is_renamed)
            };
            file.kind == FileKind::Symlink
                || risk::is_risky(&file.path.to_str_lossy(), lines.map(|it| it.text.as_str()))
                    && !file.paths().all(paths::is_test)
                    && !is_a_rename()
        };
        let risky: Vec<_> = self.views.iter().map(is_risky).collect();
        for (file, _) in self.pending.iter_mut().zip(risky).filter(|(_, is_risky)| *is_risky) {
            file.lenses.push(SECURITY.to_owned());
        }
    }

    /// Whether what moved is less than the fixed part of a request. A request for the router would
    /// then be mostly overhead, so `correctness` does the routing as well.
    fn is_small_follow_up(&self) -> bool {
        let rows = self.views.iter().flat_map(|view| &view.rows);
        self.follows_up && rows.map(|row| estimate_tokens(row)).sum::<u64>() < OVERHEAD_TOKENS
    }
}

/// The coverage of the paths whose state on disk is not in the change.
pub(crate) fn uncaptured(change: &Change, team: &TeamPolicy) -> Vec<FileCoverage> {
    let coverage = |unread: &Unread| {
        let status = match (team.skip_reason(&unread.path), unread.reason) {
            (Some(skip), _) => Coverage::Skipped(skip),
            (None, UnreadReason::NestedRepository) => Coverage::Skipped(Skip::Submodule),
            (None, UnreadReason::CheckArtifact) => Coverage::Skipped(Skip::CheckArtifact),
            (None, UnreadReason::Binary) if !paths::is_source(&unread.path) => {
                Coverage::Skipped(Skip::Binary)
            }
            (None, reason @ (UnreadReason::TooLarge | UnreadReason::Bulk)) => Coverage::Missed(
                format!("{reason}; list it in .gitignore, or under `ignore` in the policy"),
            ),
            (None, reason) => Coverage::Missed(reason.to_string()),
        };
        unread_file(&unread.path, None, status)
    };
    change.unread.iter().map(coverage).collect()
}

fn fate(
    file: &FileChange,
    sources: &Sources,
    team: &TeamPolicy,
    lenses: &[Lens],
    earlier: Option<&FileCoverage>,
) -> Result<Fate> {
    let blob = file.new_id.as_ref().map(ToString::to_string);
    let ready = match content::of(file, sources, team)? {
        Content::Unread(status) => return Ok(Fate::Settled(unread_file(&file.path, blob, status))),
        Content::Shown(view) => Some(view),
        Content::Lines => None,
    };
    let chunks = chunk::cut(file);
    let mut digests: Vec<_> = chunks.iter().map(|chunk| chunk.digest.clone()).collect();
    // A file too large to compare has no chunks that could move.
    digests
        .extend(blob.iter().filter(|_| file.kind == FileKind::TooLarge).map(|it| Digest::of([it])));
    let moved = chunk::moved(earlier.map_or(&[], |earlier| &earlier.chunks), &digests);
    if let Some(earlier) = earlier.filter(|_| !moved.contains(&true)) {
        return Ok(Fate::Settled(FileCoverage { blob, ..earlier.clone() }));
    }
    let edits: Vec<_> = chunks
        .into_iter()
        .zip(moved)
        .filter(|(_, moved)| *moved)
        .flat_map(|(chunk, _)| chunk.edits)
        .collect();

    let must_read = |lens: &&Lens| {
        let applies = |globs: &shepherd_policy::Globs| {
            file.paths().any(|path| globs.matches(&path.to_str_lossy()))
        };
        lens.reads_everything() || lens.applies_to.as_ref().is_some_and(applies)
    };
    let view = ready.map_or_else(|| content::lines(file, &edits, sources, team), Ok)?;
    let (old, new) = (
        sources.in_snapshot(&sources.change.base, file.base_path())?,
        sources.head_or_empty(&file.path)?,
    );
    let pending = Pending {
        names: names::touched(file, &edits, &old.text, &new.text),
        shown: earlier.map(|earlier| earlier.shown.clone()).unwrap_or_default(),
        blob,
        abridged: view.abridged.max(earlier.and_then(|earlier| earlier.abridged)),
        chunks: digests,
        lenses: lenses.iter().filter(must_read).map(|lens| lens.name.clone()).collect(),
        earlier_lenses: earlier.map(|earlier| earlier.lenses.clone()).unwrap_or_default(),
    };
    Ok(Fate::Read(pending, view))
}

fn unread_file(path: &RepoPath, blob: Option<String>, status: Coverage) -> FileCoverage {
    FileCoverage {
        path: path.clone(),
        blob,
        status,
        abridged: None,
        lenses: Vec::new(),
        chunks: Vec::new(),
        shown: Vec::new(),
    }
}
