#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fixture;
mod globs;
mod ladder;
mod layers;
mod other_policies;
mod packs;
mod properties;
mod recipes;
mod schema;
mod services;
mod skills;
mod syntax;
