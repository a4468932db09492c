//! How a kind of project is found, built and tested, and what its tools print.

mod acceptance;
pub mod blame;
pub mod ci_commands;
pub mod complaints;
pub mod conditions;
pub mod dependencies;
pub mod diagnosis;
mod execution;
pub mod failure;
pub mod first_checks;
pub mod in_use;
pub mod infer;
pub mod job_log;
pub mod judging;
pub mod kept;
pub mod lanes;
mod leavings;
mod locate;
mod lost_tests;
mod measured;
mod mechanical;
pub mod mutation;
mod not_found;
pub mod outputs;
pub mod package_sources;
pub mod plan;
mod repro;
mod results;
pub mod runtimes;
mod services;
mod stepwise;
mod style;
pub mod supplies;
mod surroundings;
pub mod test_count;
#[cfg(test)]
mod tests;
mod toolchains;
pub mod warming;
pub mod workflow;
mod xml;

pub use crate::acceptance::{Comparison, compare, fails_as_before, fails_more};
pub use crate::execution::{Execution, OUTPUT_LIMIT, State};
pub use crate::leavings::tidying;
pub use crate::measured::Measured;
pub use crate::mechanical::is_mechanical;
pub use crate::repro::{
    Noticed, Repro, brought_by, met_a_crash, noticed_a_crash, red_test_added, repro,
};
pub use crate::results::{Recorder, TestOutcome, TestResult, TestResults};
pub use crate::test_count::TestCount;
pub use crate::toolchains::{activate, tools, ways_to_run_one_test};
