//! Takes a change through a recipe.
//!
//! [`recipe::drive`] runs the steps. They call models only through [`runner::Runner`], and record
//! what happened in one ledger, from which the outcome follows. `tests/layers.rs` gives the order
//! in which these modules may import each other.

mod approve;
pub mod base;
pub mod checks;
pub mod ci;
pub mod eval;
pub mod fix;
pub mod incident;
pub mod local;
pub mod log;
mod prompt;
mod proof;
pub mod pull;
mod recipe;
pub mod report;
pub mod review;
pub mod run;
pub mod runner;
pub mod scratch;
mod state;
pub mod stats;
pub mod stop_hook;
mod test_gaps;
