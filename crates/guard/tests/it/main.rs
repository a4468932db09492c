#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod additions;
mod build_files;
mod directives;
mod frameworks;
mod languages;
mod new_tests;
mod patches;
mod places;
mod proofs;
mod scans;
mod scope;
mod scopes;
mod substance;
mod switching_off;
mod test_files;
mod tests;
mod weakening;
