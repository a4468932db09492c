//! Each of our threads carries its claim, so that none is lost with the stored state, or because a
//! racing or killed run opened the thread.

use serde::Deserialize;
use shepherd_code::sources::Sources;
use shepherd_forge::Thread;
use shepherd_ledger::v1::OldFinding;
use shepherd_ledger::{Finding, Id, Ledger, RECORD_VERSION};

use super::state::{pack, unpack};
use super::threads::{self, FINDING_MARK, RECORD_MARK};
use crate::base::Result;

/// Leaves a comment room for its text.
const MAX_RECORD_CHARS: usize = 16_000;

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
    read(thread.first.text.unverified_mark(RECORD_MARK).unwrap_or_default(), sources)
}

pub(super) fn read(value: &str, sources: &Sources) -> Result<Ledger> {
    #[derive(Deserialize)]
    struct OldRecord {
        finding: OldFinding,
    }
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

/// We opened it, nothing has closed it, and its claim could not be read back.
pub(super) fn is_orphan(thread: &Thread, ledger: &Ledger) -> bool {
    let is_about =
        |(id, claim): (&Id, &shepherd_ledger::Claim)| threads::is_about(thread, id, &claim.origin);
    thread.first.text.mark(FINDING_MARK).is_some()
        && threads::is_unanswered(thread)
        && !ledger.claims().any(is_about)
}
