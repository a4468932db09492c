#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
mod claims;
mod dismissals;
mod files;
mod findings;
mod fixes;
mod merging;
mod migration;
mod outcomes;
mod properties;
mod records;
mod relocation;
mod status;
mod supports;
