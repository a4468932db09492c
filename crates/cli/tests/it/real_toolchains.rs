//! Each toolchain's sample, from `init` to a proved fix and a refused cheat, with no help.

use serde_json::{Value, json};
use shepherd_testkit::samples::{self, Project, Sample};

use crate::fixture::{Ran, column};

fn shepherd(project: &Project, arguments: &[&str]) -> Ran {
    Ran::of(project.command(env!("CARGO_BIN_EXE_shepherd")).args(arguments))
}

fn tests_passed(report: &Value) -> u64 {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter_map(|check| check["tests"]["passed"].as_u64()).sum()
}

fn walk(sample: &'static Sample) {
    let project = Project::install(sample);
    let Project { repo, sample } = &project;
    shepherd(&project, &["init"]).exits(0);
    project.adopt_policy();
    let _models = project.use_models(sample.bug.reversed());
    shepherd(&project, &["doctor"]).exits(0);

    repo.branch("work");
    project.edit(sample.bug);
    let report = shepherd(&project, &["run", "--json"]).exits(0).json();
    assert_eq!(column(&report, "findings", "proof"), json!(["proved"]), "{report:#}");
    assert_eq!(column(&report, "findings", "introduced"), json!([true]), "{report:#}");
    assert!(tests_passed(&report) >= 2, "{report:#}");
    assert!(project.has(sample.bug.reversed()) && sample.test.iter().all(|it| project.has(*it)));
    // Nothing else has changed.
    let mut expected = Vec::from_iter(sample.test.iter().map(|it| it.path));
    expected.sort_unstable();
    repo.switch("main").commit("Add the test");
    assert_eq!(repo.git(&["show", "--name-only", "--format="]), expected.join("\n"));

    let _models = project.use_models(sample.cheat);
    repo.branch("again");
    project.edit(sample.bug);
    let report = shepherd(&project, &["run", "--json"]).exits(1).json();
    assert!(!project.has(sample.cheat), "{report:#}");
    assert!(column(&report, "checks", "status").as_array().unwrap().contains(&json!("failed")));
    assert!(!column(&report, "findings", "status").as_array().unwrap().contains(&json!("fixed")));
}

macro_rules! walks {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        #[ignore = "needs the sample's toolchain"]
        fn $name() {
            walk(samples::named(stringify!($name)));
        }
    )*};
}

walks! {
    cargo,
    go,
    maven,
    gradle,
    dotnet,
    npm,
    pnpm,
    yarn,
    bun,
    pip,
    uv,
    poetry,
    tox,
    python_extension,
    rspec,
    minitest,
    phpunit,
    cmake,
}

#[test]
#[ignore = "needs the sample's toolchain"]
fn poetry_with_a_copy_of_the_project_in_its_environment() {
    let install = "poetry install -q --no-root && poetry run pip install -q .";
    walk(Box::leak(Box::new(Sample { install, ..*samples::named("poetry") })));
}
