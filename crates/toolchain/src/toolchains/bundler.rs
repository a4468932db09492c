//! Ruby, with Bundler, RSpec and minitest.

use shepherd_exec::Tool;

use super::{Packages, Toolchain, is_named};

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["rspec"],
    tools: &["ruby", "rake", "bundle"],
    extensions: &["rb"],
    is_manifest: |path| is_named(path, &["Gemfile", "Gemfile.lock"]),
    access: Tool {
        variables: &["RBENV_VERSION"],
        managers: &[("RBENV_ROOT", ".rbenv")],
        ..Tool::NEEDS_NOTHING
    },
    packages: Packages::Installed(|_, _| Ok(true)),
    ..Toolchain::NOTHING
};
