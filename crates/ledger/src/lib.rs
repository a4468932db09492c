//! The record of one change: its findings, its fixes, what its review covered, and the outcome.

mod finding;
mod fingerprint;
mod fix;
pub mod merge;
mod outcome;
pub mod recognise;
mod record;

pub use crate::finding::{
    Anchor, Finding, Origin, Place, Proof, Resolution, Severity, Status, Suggestion, Verification,
};
pub use crate::fingerprint::FixFingerprint;
pub use crate::fix::{Fix, FixState, LoopProgress, Repro};
pub use crate::outcome::{Conclusion, Outcome, missing_from_receipt, missing_from_review};
pub use crate::recognise::Dismissal;
pub use crate::record::{
    CheckResult, CheckStatus, Coverage, FileCoverage, LEDGER_VERSION, Ledger, Review, ReviewInputs,
};
