//! Each of our threads carries its finding, so that one which is missing from the ledger comes back.
//!
//! That happens when the stored state is lost, or when a racing or killed run opened the thread.
//! Without this, a review that misses the bug would set a green status beside the open thread.

use serde::{Deserialize, Serialize};
use shepherd_code::sources::Sources;
use shepherd_forge::Thread;
use shepherd_ledger::{Finding, LEDGER_VERSION, Ledger, Proof, Status, Verification};
use shepherd_repo::Snapshot;
use shepherd_text::shorten;

use super::state::{pack, unpack};
use super::threads::{self, FINDING_MARK, RECORD_MARK};
use crate::base::Result;
use crate::review::relocate;

/// Keeps the record well within a comment's limit.
const MAX_TEXT_CHARS: usize = 2_000;

/// Stored as `VERSION.PACKED`, under the same rules as the state.
#[derive(Serialize, Deserialize)]
struct Record {
    /// The tree that it was posted about.
    tree: String,
    finding: Finding,
}

/// The value for [`RECORD_MARK`].
pub(super) fn record(finding: &Finding, head: &Snapshot) -> String {
    let mut finding = as_claim(finding.clone());
    finding.body = shorten(&finding.body, MAX_TEXT_CHARS);
    if let Some(place) = &mut finding.place {
        place.quote = shorten(&place.quote, MAX_TEXT_CHARS);
    }
    let record = Record { tree: head.tree().to_string(), finding };
    format!("{LEDGER_VERSION}.{}", pack(&record).unwrap_or_default())
}

fn read(value: &str) -> Option<Record> {
    let record: Record = unpack(value.strip_prefix(&format!("{LEDGER_VERSION}."))?)?;
    Some(Record { finding: as_claim(record.finding), ..record })
}

/// Open, and with nothing to run or apply, so that a forged record can only raise an objection.
fn as_claim(finding: Finding) -> Finding {
    Finding {
        status: Status::Open,
        resolution: None,
        suggestion: None,
        repro: None,
        proof: finding.proof.min(Proof::Confirmed),
        ..finding
    }
}

/// We opened it, nothing has closed it, and `ledger` has no finding for it.
pub(super) fn is_orphan(thread: &Thread, ledger: &Ledger) -> bool {
    thread.first.text.mark(FINDING_MARK).is_some()
        && threads::is_unanswered(thread)
        && !ledger.findings.iter().any(|finding| threads::is_about(thread, finding))
}

/// Puts the finding of each orphan back into `ledger`.
pub(super) fn restore(threads: &[Thread], ledger: &mut Ledger, sources: &Sources) -> Result<()> {
    for thread in threads.iter().rev() {
        let stored = thread.first.text.mark(RECORD_MARK).filter(|_| is_orphan(thread, ledger));
        let Some(Record { tree, mut finding }) = stored.and_then(read) else { continue };
        if tree != sources.change.head.tree().as_str() {
            bring_up_to_date(&mut finding, sources)?;
        }
        ledger.findings.push(finding);
    }
    Ok(())
}

/// Brings back each fixed finding whose code is again as it was flagged. The ledger cannot tell:
/// it may be lost, and it follows a finding's lines as they are edited.
pub(super) fn restore_reverted(
    threads: &[Thread],
    ledger: &mut Ledger,
    sources: &Sources,
) -> Result<()> {
    for thread in threads.iter().rev().filter(|thread| threads::was_closed_as_fixed(thread)) {
        let stored = thread.first.text.mark(RECORD_MARK).and_then(read);
        let Some(Record { mut finding, .. }) = stored else { continue };
        let flagged = finding.code.clone();
        let known = ledger.findings.iter().find(|known| known.id == finding.id);
        if known.is_none_or(|known| known.status == Status::Fixed && known.code != flagged)
            && finding.origin.model().is_some()
            && relocate::follow(&mut finding, sources)?
            && finding.code == flagged
        {
            ledger.findings.retain(|known| known.id != finding.id);
            ledger.findings.push(Finding { verification: Verification::Stale, ..finding });
        }
    }
    Ok(())
}

/// Moves it to the present head, where a verifier must judge it again.
fn bring_up_to_date(finding: &mut Finding, sources: &Sources) -> Result<()> {
    let is_found = relocate::follow(finding, sources)?;
    let Some(place) = finding.place.clone() else { return Ok(()) };
    if sources.change.file(&place.path).is_none() {
        finding.resolve(Status::Fixed, "the change", "it no longer touches this file");
        return Ok(());
    }
    if !is_found {
        finding.put_on_line(sources, &place.path, place.line)?;
    }
    if finding.origin.model().is_some() {
        finding.verification = Verification::Stale;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use shepherd_ledger::Severity;

    use super::*;

    /// Pull requests hold this format, so the file may never change. Its finding was dismissed
    /// and has a command, as in a forged record.
    #[test]
    fn version_1_is_read_as_it_was_released_and_only_as_a_claim() {
        let stored = include_str!("samples/thread-1.txt").trim();
        let Record { finding, .. } = read(stored).unwrap();
        assert_eq!(
            (finding.id.as_str(), finding.severity, finding.scope()),
            ("3fa9c01", Severity::High, "stats.py:3".to_owned())
        );
        assert_eq!((finding.status, finding.repro), (Status::Open, None));
        assert!(read(&format!("9{stored}")).is_none());
    }
}
