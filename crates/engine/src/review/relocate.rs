//! Brings earlier findings up to the present tree.

use std::collections::{BTreeSet, HashSet};

use shepherd_code::sources::{Source, Sources};
use shepherd_ledger::recognise::is_same_fact;
use shepherd_ledger::{
    Anchor, CheckResult, CheckStatus, Finding, Ledger, Origin, Place, Review, Status, Suggestion,
    Verification,
};
use shepherd_policy::Step;
use shepherd_repo::{FileChange, RepoPath, Result};

use super::anchor::{Located, locate_in_one_changed_file, places_of};
use super::rewritten;
use super::undone::CODE_IS_GONE;

/// Bounds the search for a line that stands all over a file.
const MAX_LIKE_PLACES: usize = 100;

/// Moves reviewers' findings to where their code is now, and settles those whose code changed.
pub(super) fn reviewers_findings(
    findings: Vec<Finding>,
    last: &Review,
    sources: &Sources,
) -> Result<Vec<Finding>> {
    let same_base = last.terms.base_tree == sources.change.base.tree().as_str();
    if same_base && last.tree == sources.change.head.tree().as_str() {
        return Ok(findings);
    }
    let mut carried = Vec::new();
    for mut finding in findings {
        if finding.origin.model().is_none() || finding.status == Status::Fixed {
            carried.push(finding);
            continue;
        }
        let (Some(before), code) = (finding.place.clone(), finding.code.clone()) else { continue };
        let covered = last.coverage.iter().find(|file| file.path == before.path);
        let blob_before = covered.and_then(|file| file.blob.as_deref());
        // Git tells of renames from the base alone, and not of one since the last review.
        let is_twin = |file: &&FileChange| {
            file.new_id.as_ref().is_some_and(|id| Some(id.as_str()) == blob_before)
        };
        if sources.head(&before.path)?.is_none()
            && let Some(twin) = sources.change.files.iter().find(is_twin)
        {
            finding.place = Some(Place { path: twin.path.clone(), ..before });
        }
        if !follow(&mut finding, sources)? && !follow_edit(&mut finding, sources)? {
            if finding.is_unresolved() {
                finding.resolve(Status::Fixed, "the change", CODE_IS_GONE);
                carried.push(finding);
            }
            continue;
        }
        let Some(place) = &finding.place else { continue };
        let now = sources.change.file(&place.path);
        // On a new base, what the change no longer touches has been merged. A finding that was
        // outside the change all along stays while any of that change does.
        let rests_on_the_change = covered.is_none()
            && last.coverage.iter().any(|file| sources.change.file(&file.path).is_some());
        if !same_base && now.is_none() && !rests_on_the_change {
            continue;
        }
        let blob_now = now.and_then(|file| file.new_id.as_ref()).map(|id| id.as_str());
        // A finding outside the change rests on some changed file, and any of them may have moved.
        let file_moved = blob_before.is_none() || blob_before != blob_now;
        match finding.status {
            Status::Refuted if finding.code != code => continue,
            Status::Dismissed | Status::Deferred if finding.code != code => {
                (finding.status, finding.resolution, finding.verification) =
                    (Status::Open, None, Verification::Stale);
            }
            Status::Open if file_moved => mark_stale(&mut finding),
            _ => {}
        }
        carried.push(finding);
    }
    Ok(carried)
}

/// The ids of the findings whose code differs between `before` and `now`.
pub(super) fn edited(before: &[Finding], now: &[Finding]) -> HashSet<String> {
    let known: HashSet<_> = before.iter().map(|it| (&it.id, it.code.as_str())).collect();
    let edited = now.iter().filter(|it| !known.contains(&(&it.id, it.code.as_str())));
    edited.map(|it| it.id.clone()).collect()
}

/// Has an open finding that was verified on other files verified again.
pub(crate) fn mark_stale(finding: &mut Finding) {
    if finding.status == Status::Open
        && !matches!(finding.verification, Verification::NotNeeded | Verification::Due)
    {
        finding.verification = Verification::Stale;
    }
}

/// Other models or rules, or `--fresh`, may decide what the last verifiers could not.
pub(super) fn ask_again_about_undecided(findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.status == Status::Open) {
        if matches!(finding.verification, Verification::Undecided { .. }) {
            finding.verification = Verification::Due;
        }
    }
}

/// Puts the finding where its quote now stands, and says whether there is such a place.
pub(crate) fn follow(finding: &mut Finding, sources: &Sources) -> Result<bool> {
    let Some(before) = finding.place.clone() else { return Ok(false) };
    let Some(Located { source, place, .. }) = find_again(finding, &before, sources)? else {
        return Ok(false);
    };
    move_to(finding, &source, Place { anchor: before.anchor, ..place });
    Ok(true)
}

/// Keeps a finding whose lines were edited, if its test or a verifier can say whether that helped.
fn follow_edit(finding: &mut Finding, sources: &Sources) -> Result<bool> {
    let is_checked = finding.is_unresolved() && finding.verification != Verification::NotNeeded;
    let Some(before) = finding.place.as_ref().filter(|_| is_checked) else { return Ok(false) };
    let path = present_path(&before.path, sources);
    let (Some(file), Some(source)) = (sources.change.file(path), sources.head(path)?) else {
        return Ok(false);
    };
    let place = rewritten::successor(before, file, &source)
        .filter(|_| before.anchor == Anchor::Quoted)
        .or_else(|| finding.repro.is_some().then(|| rewritten::same_spot(before, &source)));
    Ok(place.map(|place| move_to(finding, &source, place)).is_some())
}

fn move_to(finding: &mut Finding, source: &Source, place: Place) {
    if finding.place.as_ref().is_some_and(|before| before.quote != place.quote)
        && let Some(Suggestion::Exact(text)) =
            finding.suggestion.take_if(|it| matches!(it, Suggestion::Exact(_)))
    {
        finding.suggestion = Some(Suggestion::Advice(text));
    }
    finding.put_at(source, place);
}

fn present_path<'a>(path: &'a RepoPath, sources: &'a Sources) -> &'a RepoPath {
    let renamed = sources.change.files.iter().find(|file| file.old_path.as_ref() == Some(path));
    renamed.map_or(path, |file| &file.path)
}

fn find_again(finding: &Finding, before: &Place, sources: &Sources) -> Result<Option<Located>> {
    let path = present_path(&before.path, sources);
    let words = |quote: &str| quote.split_whitespace().collect::<String>();
    // A line that only contains the old one, or the old one among the removed lines, is not it.
    let is_same = |found: &Located| {
        (found.place.anchor == Anchor::Removed) == (before.anchor == Anchor::Removed)
            && words(&found.place.quote) == words(&before.quote)
    };
    if before.quote.trim().is_empty() {
        // A file that the change deletes is an empty one, for as long as the change deletes it.
        if sources.change.file(path).is_none() && sources.head(path)?.is_none() {
            return Ok(None);
        }
        let place = Place { path: path.clone(), ..before.clone() };
        return Ok(Some(Located {
            source: sources.head_or_empty(path)?,
            place,
            whole_lines: false,
        }));
    }
    let places = places_of(&before.quote, path, Some(before.line), sources)?;
    // Once lines have shifted, the nearest of several like lines need not be the flagged one.
    let in_other_code = |Located { source, place, .. }: &Located| {
        (
            place.code_in(source) != finding.code,
            source.function_name(place.line) != finding.function,
        )
    };
    match places.filter(is_same).take(MAX_LIKE_PLACES).min_by_key(in_other_code) {
        Some(found) => Ok(Some(found)),
        None => {
            Ok(locate_in_one_changed_file(&before.quote, Some(before.line), sources)?
                .filter(is_same))
        }
    }
}

/// Replaces the scans' and checks' earlier findings with what they `found` now. One that is found
/// again keeps its id, and a person's word on it. Gives the checks that did not run, and whose
/// findings therefore stay open.
pub(super) fn machine_findings(
    ledger: &mut Ledger,
    mut found: Vec<Finding>,
    checks: &[CheckResult],
    sources: &Sources,
) -> Result<BTreeSet<String>> {
    found.sort_by_cached_key(Finding::rank);
    let mut unchecked = BTreeSet::new();
    for mut known in std::mem::take(&mut ledger.findings) {
        let check = match &known.origin {
            Origin::Scan => None,
            // No review runs CI, whose failure stands for as long as the files do.
            Origin::Check { .. } if known.lens == Step::CiRepair.name() => {
                let tree = sources.change.head.tree().as_str();
                let is_current = known.repro.as_ref().is_some_and(|repro| repro.tree == tree);
                if is_current || known.status == Status::Fixed {
                    ledger.findings.push(known);
                }
                continue;
            }
            Origin::Check { name } => checks.iter().find(|check| check.name == *name),
            Origin::Reviewer { .. } | Origin::Personal { .. } | Origin::Thread { .. } => {
                ledger.findings.push(known);
                continue;
            }
        };
        let ran = known.origin == Origin::Scan || check.is_some_and(|check| check.status.ran());
        if let Some(index) = found.iter().position(|new| is_same_fact(&known, new)) {
            let new = found.remove(index);
            let keeps_fate = known.status != Status::Fixed && known.code == new.code;
            let (status, resolution) =
                if keeps_fate { (known.status, known.resolution) } else { (new.status, None) };
            known = Finding { id: known.id, status, resolution, ..new };
        } else if ran && known.is_unresolved() {
            known.resolve(Status::Fixed, "the change", "it is no longer reported");
        } else if known.status != Status::Fixed {
            let due = check.filter(|check| !ran && check.status != CheckStatus::NotApplicable);
            let Some(check) = due else { continue };
            if known.place.is_some() && !follow(&mut known, sources)? {
                continue;
            }
            unchecked.extend(known.is_unresolved().then(|| check.name.clone()));
        }
        ledger.findings.push(known);
    }
    found.into_iter().for_each(|finding| ledger.add(finding));
    Ok(unchecked)
}
