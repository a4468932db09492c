//! Each sample's bug is mended along with its test, beside a function that nothing calls.

use serde_json::json;
use shepherd_testkit::samples::{self, Project};

use crate::fixture::{Ran, column};

/// `unused` is added to the end of the mended file, and has one line to break.
fn seek(name: &str, unused: &str) {
    let project = Project::install(samples::named(name));
    let Project { repo, sample } = &project;
    project.edit(sample.bug);
    repo.commit("Add the bug");
    repo.branch("work");
    project.edit(sample.bug.reversed());
    sample.test.iter().for_each(|edit| project.edit(*edit));
    let mended = repo.read(sample.bug.path);
    repo.write(sample.bug.path, format!("{mended}{unused}\n"));

    let mut command = project.command(env!("CARGO_BIN_EXE_shepherd"));
    let report = Ran::of(command.args(["test-gaps", "--json"])).exits(0).json();
    let gaps = &report["test_gaps"];
    let survivors = column(gaps, "survivors", "after");
    let survivors =
        Vec::from_iter(survivors.as_array().unwrap().iter().filter_map(|it| it.as_str()));
    // No sample's test has a count of one, so a mutant of the mended line may rightly survive.
    let others = survivors.iter().filter(|line| !line.contains("count"));
    assert_eq!(Vec::from_iter(others.map(|line| line.contains("a - 2"))), [true], "{gaps:#}");
    assert!(gaps["tried"].as_u64() > Some(1), "{gaps:#}");
    assert_eq!(
        [&gaps["not_tried"], &gaps["pass_without_change"]],
        [&json!(0), &json!([])],
        "{gaps:#}"
    );
}

macro_rules! seeks {
    ($group:ident, $why:literal, $($name:ident: $unused:expr,)*) => {
        mod $group {
            use super::*;
            $(
                #[test]
                #[ignore = $why]
                fn $name() {
                    seek(stringify!($name), $unused);
                }
            )*
        }
    };
}

const JAVASCRIPT: &str = "function unused(a) { return a + 2; }";
const PYTHON: &str = "def unused(a):\n    return a + 2";
const RUBY: &str = "def unused(a)\n  a + 2\nend";
const C: &str = "int unused(int a) { return a + 2; }";
const JAVA: &str = "class Unused { int f(int a) { return a + 2; } }";

seeks! {
    real_toolchains, "needs the sample's toolchain",
    cargo: "pub fn unused(a: u8) -> u8 { a + 2 }",
    go: "func Unused(a int) int { return a + 2 }",
    npm: JAVASCRIPT,
    pnpm: JAVASCRIPT,
    yarn: JAVASCRIPT,
    bun: JAVASCRIPT,
    pip: PYTHON,
    tox: PYTHON,
    python_extension: C,
    rspec: RUBY,
    minitest: RUBY,
    phpunit: "function unused($a) { return $a + 2; }",
    cmake: C,
}

seeks! {
    slow_toolchains, "starts a slow build tool eight times, so CI leaves it out",
    maven: JAVA,
    gradle: JAVA,
    dotnet: JAVA,
}
