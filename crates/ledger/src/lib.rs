//! Claims that never change, events that only accumulate, and the status that follows from them.
//!
//! [`Ledger::status`] is the whole state machine. A [`Record`] ties a ledger to one state of a
//! change, and shows its claims as [`Finding`]s.

mod claim;
mod event;
mod finding;
mod fingerprint;
mod fix;
mod ledger;
mod outcome;
mod record;
mod relocate;
mod review;
mod status;
pub mod suggestion;
mod test_gaps;
pub mod v1;

pub use crate::claim::{Anchor, Claim, Contested, Id, Origin, Place, Severity, Suggestion};
pub use crate::event::{Actor, Deferral, Event, Support, What, Wording};
pub use crate::finding::{Finding, Happening, Proof, Resolution, Verification};
pub use crate::fingerprint::FixFingerprint;
pub use crate::fix::{Fix, FixSize, FixState, LoopProgress, ProvingTest, Repro};
pub use crate::ledger::Ledger;
pub use crate::outcome::{Conclusion, Outcome, missing_from_receipt, missing_from_review};
pub use crate::record::{NoSuchClaim, RECORD_VERSION, Record};
pub use crate::relocate::change_digest;
pub use crate::review::{
    CheckResult, CheckStatus, Coverage, FileCoverage, Review, ReviewInputs, Shown, TestTally,
};
pub use crate::status::{Judgement, Present, ROUTER, Status};
pub use crate::test_gaps::{Survivor, TestGaps, Untried};
