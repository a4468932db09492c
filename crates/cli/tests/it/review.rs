//! `shepherd review` on a local change.

mod answers;
mod change;
mod checks;
mod context;
mod depth;
mod follow_ups;
mod kept_checks;
mod ladder;
mod ledger;
mod limits;
mod memory;
mod noise;
mod prompts;
mod reading;
mod real_checks;
mod reports;
mod together;
mod verifying;
