//! Gathers what is on record about the user's change. A receipt saves reading, and is never a way
//! to forget a finding.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::quote::is_telling;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Claim, Fix, Id, Ledger, Record, What, missing_from_receipt};
use shepherd_repo::{LogQuery, RepoPath};
use shepherd_text::Digest;

use super::store::{Claims, Listing, Store, shard};
use crate::base::Result;
use crate::review;
use crate::run::Run;

/// The record with the review that leaves the least to read again, and the user's dismissals.
/// Unless `same_models`, a review by any models counts.
pub(super) fn load(
    run: &Run,
    store: &mut Store,
    sources: &Sources,
    same_models: bool,
) -> Result<(Record, Ledger)> {
    let change = &sources.change;
    let (tree, inputs) = (change.head.tree().as_str(), review::inputs(run, change)?);
    let own = store.branch(sources)?;
    let others = store.other_branches(sources, own.is_none())?;
    let (mut listing, mut known) = own.unwrap_or_default();
    let Relatives { ancestors, beside, held } = relatives(run, &others, sources)?;
    // A branch starts with the patches of those that it came from, and then keeps its own.
    for patch in held.into_iter().filter(|it| !listing.claims.contains_key(&it.id)) {
        known.union(Claims { patches: vec![patch], ..Claims::default() });
    }
    listing.claims.extend(ancestors);
    others.into_iter().for_each(|(_, migrated)| known.union(migrated));
    let mut receipt = store.receipt(sources, Some(&inputs), same_models)?;
    listing.claims.extend(receipt.iter().flat_map(|(receipt, _)| receipt.claims.clone()));
    let touched = change.files.iter().flat_map(|file| file.paths()).map(|path| shard(Some(path)));
    let shards: BTreeSet<_> = touched
        .chain(listing.claims.values().cloned())
        .chain(beside.values().cloned())
        .map(|it| it.to_string())
        .collect();
    known.union(store.claims(|name| shards.contains(name))?);
    // An old receipt's verdicts are older than whatever else is known of its claims.
    if let Some((_, Claims { ledger, patches })) = receipt.as_mut() {
        let ledger = ledger.select(|id, _| known.ledger.claim(id).is_none());
        known.union(Claims { ledger, patches: std::mem::take(patches) });
    }
    let mut dismissals = store.dismissals(sources)?;
    // With what verifiers have said since, on whichever branch.
    dismissals.union(known.ledger.select(|id, _| dismissals.claim(id).is_some()));
    let mut unlisted = known.ledger.select(|id, _| !listing.claims.contains_key(id));
    unlisted.union(dismissals.select(|id, _| unlisted.claim(id).is_some()));
    let adopted = adopt(&unlisted, &beside, sources)?;
    let is_ours = |id: &Id| listing.claims.contains_key(id) || adopted.contains(id);
    let mut record = Record::of(known.ledger.select(|id, _| is_ours(id)));
    let is_whole = listing.claims.keys().all(|id| record.ledger.claim(id).is_some());
    record.ledger.union(dismissals.select(|id, _| is_ours(id)));
    record.relocate(sources)?;
    if let Some(default_branch) = &run.default_branch {
        for (id, _) in record.ledger.claims() {
            store.merged.extend(record.is_merged(id, default_branch, sources)?.then(|| id.clone()));
        }
    }
    record.ledger = record.ledger.select(|id, _| !store.merged.contains(id));
    record
        .fixes
        .extend(known.patches.into_iter().filter(|patch| record.ledger.claim(&patch.id).is_some()));
    record.reopen_where_patches_conflict(&change.head);
    // Once the user has moved on, what was fixed before is no longer news.
    record.fixes.extend(listing.landed.into_iter().filter(|_| listing.progress.tree == tree));
    (record.review, record.progress) = (listing.review, listing.progress);

    let is_current = record
        .review
        .as_ref()
        .is_some_and(|it| it.differences(tree, &inputs, same_models).is_empty());
    if let Some((receipt, _)) =
        receipt.filter(|_| !is_current || !missing_from_receipt(&record, tree).is_empty())
    {
        record.review = receipt.review;
    }
    if !is_whole {
        run.recorder
            .note("some stored findings are damaged or missing, so the whole change is read again");
        store
            .merged
            .extend(listing.claims.into_keys().filter(|id| record.ledger.claim(id).is_none()));
        record.review = None;
    }
    Ok((record, dismissals))
}

/// The claims of the branches whose work may have become this one's.
#[derive(Default)]
struct Relatives {
    /// Of those whose commits are part of the change.
    ancestors: BTreeMap<Id, Digest>,
    /// Of those that were renamed or deleted, or whose uncommitted work may have come along.
    beside: BTreeMap<Id, Digest>,
    /// The patches that they hold, the most recent branch first.
    held: Vec<Fix>,
}

fn relatives(run: &Run, others: &[(Listing, Claims)], sources: &Sources) -> Result<Relatives> {
    let (change, mut relatives) = (&sources.change, Relatives::default());
    let Some(head) = change.head_commit.as_ref().filter(|_| !others.is_empty()) else {
        return Ok(relatives);
    };
    let commits = run
        .repository
        .log(head, &LogQuery { since: change.merge_base.clone(), ..LogQuery::default() })?;
    let tips = run.repository.branch_tips()?;
    for (other, _) in others {
        let tip = other.branch.as_ref().and_then(|name| tips.get(name));
        let is_beside = match &other.head {
            // Format 1 kept neither the commit nor the branch's name.
            None => (other.review.as_ref())
                .is_some_and(|it| it.inputs.base_tree == change.base.tree().as_str()),
            // A branch that has moved on since its review has committed that work itself.
            Some(head) => tip.is_none_or(|tip| tip == head && other.head == change.merge_base),
        };
        if commits.iter().any(|commit| [other.head.as_ref(), tip].contains(&Some(&commit.id))) {
            relatives.ancestors.extend(other.claims.clone());
        } else if is_beside && !other.is_elsewhere {
            relatives.beside.extend(other.claims.clone());
        } else {
            continue;
        }
        relatives.held.extend(other.held.iter().cloned());
    }
    Ok(relatives)
}

/// Those of other branches' claims whose code this change adds too, or that work `beside` it left
/// open in a file that it touches.
fn adopt(
    others: &Ledger,
    beside: &BTreeMap<Id, Digest>,
    sources: &Sources,
) -> Result<BTreeSet<Id>> {
    let change = &sources.change;
    let is_touched =
        |path: &RepoPath| change.files.iter().any(|file| file.paths().any(|it| it == path));
    let is_near = |claim: &Claim| claim.path().into_iter().chain(&claim.causes).any(is_touched);
    let mut near = Record::of(others.select(|id, claim| {
        claim.origin.is_reviewer() && (is_near(claim) || beside.contains_key(id))
    }));
    near.relocate(sources)?;
    let mut adopted = BTreeSet::new();
    for finding in near.all_findings() {
        let (Some(place), Some(claim)) = (&finding.place, near.ledger.claim(&finding.id)) else {
            continue;
        };
        // Code that moved to another file may have left its own just as the base has it.
        let mut quoted = near.ledger.events(&finding.id).iter().flat_map(|it| &it.rests_on);
        if !(is_near(claim) || is_touched(&place.path) || quoted.any(|it| is_touched(&it.path))) {
            continue;
        }
        let file = change.file(&place.path);
        let is_quote_added = finding.is_as_quoted
            && is_telling(&place.quote)
            && file.is_some_and(|file| {
                file.added_lines().any(|(line, _)| (place.line..=place.end_line).contains(&line))
            });
        let is_judged_code = near.has_known_scope(&finding.id)
            && sources
                .in_snapshot(&change.base, &place.path)?
                .scopes()
                .find(&finding.scope)
                .is_none();
        let is_caused = !claim.causes.is_empty()
            && claim.causes.iter().all(|path| change.file(path).is_some())
            && (claim.base == change.base.tree().as_str() || claim.has_causes_in(&change.head)?);
        let mut events = near.ledger.events(&finding.id).iter().rev();
        let last_word = events.find(|it| {
            it.what.may_close() || matches!(it.what, What::Confirmed { .. } | What::Reopened)
        });
        // A person's dismissal comes along too, or a fixer could undo what they chose to keep.
        let was_left_open = beside.contains_key(&finding.id)
            && (finding.reserved_for.is_some() || last_word.is_none_or(|it| !it.what.may_close()));
        if was_left_open || is_judged_code || is_caused || is_quote_added && finding.is_unresolved()
        {
            adopted.insert(finding.id);
        }
    }
    Ok(adopted)
}
