//! Measures the binary against servers that answer at once, and prints each figure beside its goal.
//!
//! `cargo bench -p shepherd [-- GROUP]` builds and measures it. With `SHEPHERD_BINARY` set, that
//! program is measured instead.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod agent;
mod checks;
mod measure;
mod policy;
mod pull;
mod repository;
mod review;
mod terminal;
mod toolchains;

const GROUPS: &[(&str, fn())] = &[
    ("agent", agent::run),
    ("terminal", terminal::run),
    ("review", review::run),
    ("checks", checks::run),
    ("toolchains", toolchains::run),
    ("repository", repository::run),
    ("policy", policy::run),
    ("pull", pull::run),
];

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|group| group == name) {
            println!("\n{name}");
            run();
        }
    }
}
