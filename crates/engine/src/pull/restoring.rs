//! Each of our threads carries its claim, so that none is lost with the stored state, or because a
//! racing or killed run opened the thread.

use serde::Deserialize;
use shepherd_code::sources::Sources;
use shepherd_forge::Thread;
use shepherd_ledger::v1::OldFinding;
use shepherd_ledger::{Actor, Event, Finding, Id, Ledger, RECORD_VERSION, What};
use shepherd_text::Digest;

use super::state::{pack, unpack};
use super::threads::{self, CLOSED_MARK, FINDING_MARK, RECORD_MARK};
use crate::base::Result;

/// Leaves a comment room for its text.
const MAX_RECORD_CHARS: usize = 16_000;

#[derive(Deserialize)]
struct OldRecord {
    finding: OldFinding,
}

/// The value for [`RECORD_MARK`], as `VERSION.PACKED`: the finding's claim, and its duplicates' if they fit.
pub(super) fn record(finding: &Finding, ledger: &Ledger) -> String {
    let packed = |duplicates: &[Finding]| {
        let mut claims = Ledger::default();
        duplicates
            .iter()
            .chain([finding])
            .for_each(|it| claims.take_objections(&ledger.only(&it.id)));
        pack(&claims.abridged()).filter(|packed| packed.len() <= MAX_RECORD_CHARS)
    };
    format!(
        "{RECORD_VERSION}.{}",
        packed(&finding.duplicates).or_else(|| packed(&[])).unwrap_or_default()
    )
}

/// The claims in one of our threads. Anyone with write access could have written them.
pub(super) fn claims_in(thread: &Thread, sources: &Sources) -> Result<Ledger> {
    let mark = |name| thread.first.text.unverified_mark(name);
    let mut claims = read(mark(RECORD_MARK).unwrap_or_default(), sources)?;
    // The record is as it was when the thread was opened, and lacks whatever closed it.
    if let Some(scope) = closed_scope(thread, sources).or_else(|| mark(CLOSED_MARK)?.parse().ok()) {
        let mut doubt = Event::new(What::Questioned, Actor::Shepherd, "its thread was closed");
        doubt.scope = scope;
        let ids: Vec<_> = claims.claims().map(|(id, _)| id.clone()).collect();
        ids.iter().for_each(|id| claims.append(id, doubt.clone()));
    }
    Ok(claims)
}

pub(super) fn read(value: &str, sources: &Sources) -> Result<Ledger> {
    let claims = match value
        .split_once('.')
        .and_then(|(version, packed)| Some((version.parse().ok()?, packed)))
    {
        Some((1, packed)) => {
            unpack(packed).map(|OldRecord { finding }| finding.migrate(sources)).transpose()?
        }
        Some((RECORD_VERSION, packed)) => unpack(packed),
        _ => None,
    };
    Ok(claims.unwrap_or_default())
}

/// The scope for which we closed the thread's finding, in today's terms if format 1 closed it.
pub(super) fn closed_scope(thread: &Thread, sources: &Sources) -> Option<Digest> {
    let scope = threads::closed_for(thread)?.parse().ok()?;
    let old = thread.first.text.mark(RECORD_MARK).and_then(|it| unpack(it.strip_prefix("1.")?));
    old.and_then(|OldRecord { finding }| finding.scope_for(&scope, sources)).or(Some(scope))
}

/// We opened it, nothing has closed it, and its claim could not be read back.
pub(super) fn is_orphan(thread: &Thread, ledger: &Ledger) -> bool {
    let is_about =
        |(id, claim): (&Id, &shepherd_ledger::Claim)| threads::is_about(thread, id, &claim.origin);
    thread.first.text.mark(FINDING_MARK).is_some()
        && threads::is_unanswered(thread)
        && !ledger.claims().any(is_about)
}
