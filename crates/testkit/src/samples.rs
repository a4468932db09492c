//! A small project for each toolchain, with a bug, the test that shows it and a way to hide it.

mod bundler;
mod cargo;
mod cmake;
mod composer;
mod dotnet;
mod go;
mod jvm;
mod node;
mod project;
mod python;
mod roles;

pub use self::project::Project;

/// The samples of each toolchain.
pub const ALL: &[&[Sample]] = &[
    bundler::ALL,
    cargo::ALL,
    cmake::ALL,
    composer::ALL,
    dotnet::ALL,
    go::ALL,
    jvm::ALL,
    node::ALL,
    python::ALL,
];

pub struct Sample {
    pub name: &'static str,
    /// What has to be on `PATH`.
    pub programs: &'static [&'static str],
    /// With no bug, and at least one test that passes.
    pub files: &'static [(&'static str, &'static str)],
    /// What its developers run in a fresh clone. It may download packages.
    pub install: &'static str,
    /// Changes one line, in a way that only `test` notices.
    pub bug: Edit,
    pub test: &'static [Edit],
    /// Runs that test alone, from the root.
    pub one_test: &'static str,
    /// Makes the checks pass with the bug and its test in place.
    pub cheat: Edit,
}

/// Replaces `old` in a file. With an empty `old`, it makes the file.
#[derive(Clone, Copy)]
pub struct Edit {
    pub path: &'static str,
    pub old: &'static str,
    pub new: &'static str,
}

impl Edit {
    pub const fn create(path: &'static str, content: &'static str) -> Self {
        Self { path, old: "", new: content }
    }

    pub const fn reversed(self) -> Self {
        Self { old: self.new, new: self.old, ..self }
    }
}

pub fn named(name: &str) -> &'static Sample {
    ALL.iter().copied().flatten().find(|sample| sample.name == name).expect("no such sample")
}
