//! Scripted servers and scratch repositories for tests.

// A broken fixture should fail the test on the spot.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod counter;
pub mod forge;
pub mod http;
pub mod model;
mod program;
pub mod repo;
pub mod samples;
pub mod terminal;
mod wait;

pub use self::wait::wait_until;
