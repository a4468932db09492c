//! Takes a change through a recipe.
//!
//! [`course::drive`] runs the steps. They call models only through [`runner::Runner`], and record
//! what happened in one [`Ledger`], from which the [`Outcome`] follows.

pub mod checks;
pub mod ci_repair;
mod context;
pub mod course;
mod digest;
mod error;
mod event;
mod finding;
mod fix;
pub mod fixing;
pub mod guard;
pub mod incident;
pub mod inspect;
pub mod job_log;
mod ledger;
pub mod local;
mod outcome;
mod parallel;
mod proof;
pub mod pull;
pub mod report;
pub mod runner;
pub mod scans;
pub mod sources;
mod stamp;
pub mod swarm;
pub mod team_policy;
pub mod text;
mod undone;
pub mod workshop;

pub use context::{Folders, Run, Standing, Subject};
pub use digest::Digest;
pub use error::{Error, Result};
pub use event::{Call, Event, Recorder};
pub use finding::{
    Anchor, Finding, Origin, Place, Proof, Resolution, Severity, Status, Suggestion, Verification,
};
pub use fix::{Effort, Fix, FixState, Repro};
pub use ledger::{
    CheckResult, CheckStatus, Coverage, FileCoverage, LEDGER_VERSION, Ledger, Review, Skip, Terms,
};
pub use outcome::{Conclusion, Outcome, missing_from_review};
pub use report::Report;
