//! Gathers what is on record about the user's change. A receipt saves reading, and is never a way
//! to forget a finding.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::quote::is_telling;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Id, Ledger, Record, missing_from_receipt};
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
    let (mut listing, mut known) = match store.branch(sources)? {
        Some(branch) => branch,
        None => inherit(run, store, sources)?,
    };
    let mut receipt = store.receipt(sources, Some(&inputs), same_models)?;
    listing.claims.extend(receipt.iter().flat_map(|(receipt, _)| receipt.claims.clone()));
    let touched = change.files.iter().flat_map(|file| file.paths()).map(|path| shard(Some(path)));
    let shards: BTreeSet<_> =
        touched.chain(listing.claims.values().cloned()).map(|it| it.to_string()).collect();
    known.union(store.claims(|name| shards.contains(name))?);
    // An old receipt's verdicts are older than whatever else is known of its claims.
    if let Some((_, Claims { ledger, patches })) = receipt.as_mut() {
        let ledger = ledger.select(|id, _| known.ledger.claim(id).is_none());
        known.union(Claims { ledger, patches: std::mem::take(patches) });
    }
    let dismissals = store.dismissals(sources)?;
    let adopted = adopt(&known.ledger.select(|id, _| !listing.claims.contains_key(id)), sources)?;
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

/// What a branch that has had no review takes from those that it grew out of, or was renamed from.
fn inherit(run: &Run, store: &Store, sources: &Sources) -> Result<(Listing, Claims)> {
    let (change, others) = (&sources.change, store.branches(sources)?);
    let (mut claims, mut migrated) = (BTreeMap::<Id, Digest>::new(), Claims::default());
    let commits = match change
        .head_commit
        .as_ref()
        .filter(|_| others.iter().any(|(it, _)| !it.claims.is_empty()))
    {
        Some(head) => run
            .repository
            .log(head, &LogQuery { since: change.merge_base.clone(), ..LogQuery::default() })?,
        None => Vec::new(),
    };
    let touched: BTreeSet<_> =
        change.files.iter().flat_map(|file| file.paths()).map(|it| shard(Some(it))).collect();
    for (other, its_claims) in others {
        migrated.union(its_claims);
        let is_ancestor = commits.iter().any(|commit| Some(&commit.id) == other.head.as_ref());
        // Uncommitted work goes along to a new branch.
        let is_beside = other.head.is_some() && other.head == change.head_commit;
        claims.extend(
            other
                .claims
                .into_iter()
                .filter(|(_, shard)| is_ancestor || is_beside && touched.contains(shard)),
        );
    }
    Ok((Listing { claims, ..Listing::default() }, migrated))
}

/// Those of other branches' claims whose code this change adds too.
fn adopt(others: &Ledger, sources: &Sources) -> Result<BTreeSet<Id>> {
    let change = &sources.change;
    let is_touched =
        |path: &RepoPath| change.files.iter().any(|file| file.paths().any(|it| it == path));
    let mut near = Record::of(
        others
            .select(|_, claim| claim.origin.is_reviewer() && claim.path().is_some_and(is_touched)),
    );
    near.relocate(sources)?;
    let mut adopted = BTreeSet::new();
    for finding in near.all_findings() {
        let (Some(place), Some(claim)) = (&finding.place, near.ledger.claim(&finding.id)) else {
            continue;
        };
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
        let is_caused = claim.base == change.base.tree().as_str()
            && !claim.causes.is_empty()
            && claim.causes.iter().all(|path| change.file(path).is_some());
        if is_judged_code
            || is_caused
            || is_quote_added && finding.is_unresolved() && !finding.was_closed
        {
            adopted.insert(finding.id);
        }
    }
    Ok(adopted)
}
