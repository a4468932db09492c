#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod guard_languages;
mod guard_places;
mod guard_proofs;
mod guard_scope;
mod guard_tests;
mod patches;
mod scans;
