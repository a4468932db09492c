//! Notices that a person has taken a fix back, so that its finding does not stay `fixed`.

use shepherd_code::sources::Sources;
use shepherd_ledger::{Finding, Fix, Ledger, Origin, Proof, Status, Verification};
use shepherd_repo::{Result, Snapshot};

use super::relocate;

/// Why a finding counts as fixed when the author has removed its lines.
pub(crate) const CODE_IS_GONE: &str = "the flagged code is gone";

/// Has a verifier look again at each fixed finding whose fix may be gone. A review must follow.
pub(crate) fn reopen(ledger: &mut Ledger, sources: &Sources) -> Result<()> {
    for finding in ledger.findings.iter_mut().filter(|finding| finding.status == Status::Fixed) {
        if may_be_back(finding, &ledger.fixes, sources)? {
            relocate::follow(finding, sources)?;
            (finding.status, finding.resolution) = (Status::Open, None);
            finding.verification = Verification::Stale;
            finding.proof = finding.proof.min(Proof::Reproduced);
        }
    }
    Ok(())
}

fn may_be_back(finding: &Finding, fixes: &[Fix], sources: &Sources) -> Result<bool> {
    // Scans and checks find theirs again by themselves.
    if matches!(finding.origin, Origin::Scan | Origin::Check { .. }) {
        return Ok(false);
    }
    let mut present = finding.clone();
    let is_found = relocate::follow(&mut present, sources)?;
    let was_removed = finding
        .resolution
        .as_ref()
        .is_some_and(|it| it.by == "the change" && it.reason == CODE_IS_GONE);
    Ok(match landed_fix(finding, fixes) {
        Some(fix) => is_found && !fix.footprint.stands_in(&sources.change.head)?,
        None if was_removed => is_found,
        // Its place is that of the author's fix, which was judged on that very code.
        None => !is_found || present.code != finding.code,
    })
}

/// Defers the findings that stand again without our fix: to push it once more would overrule the
/// person who took it out.
pub(crate) fn leave_to_a_person(ledger: &mut Ledger, head: &Snapshot) -> Result<()> {
    for finding in &mut ledger.findings {
        if finding.status == Status::Open
            && !finding.awaits_verifier()
            && let Some(fix) = landed_fix(finding, &ledger.fixes)
            && !fix.footprint.stands_in(head)?
        {
            finding.resolve(Status::Deferred, "shepherd", "its fix was taken back");
            ledger.fixes.retain(|fix| fix.id != finding.id);
        }
    }
    Ok(())
}

fn landed_fix<'a>(finding: &Finding, fixes: &'a [Fix]) -> Option<&'a Fix> {
    fixes.iter().rfind(|fix| fix.id == finding.id && fix.has_landed())
}
