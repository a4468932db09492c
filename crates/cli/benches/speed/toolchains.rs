//! What a proved fix costs beside the project's own checks, for each toolchain on `PATH`.

use std::ffi::OsStr;

use serde_json::Value;
use shepherd_testkit::samples::{self, Project, Sample};

use crate::measure::{binary, row};

/// Twice with the bug, without the test, on the base, with the fix, and at least two controls.
const RUNS_OF_THE_TEST: f64 = 7.0;

pub(crate) fn run() {
    let is_installed = |program: &&str| {
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
    };
    for sample in samples::ALL.iter().copied().flatten() {
        match sample.programs.iter().all(is_installed) {
            true => measure(sample),
            false => println!("  {} needs {}", sample.name, sample.programs.join(" and ")),
        }
    }
}

fn measure(sample: &'static Sample) {
    let project = Project::install(sample);
    let (repo, name) = (&project.repo, sample.name);
    seconds(&project, binary(), &["init"]);
    project.adopt_policy();
    let _models = project.use_models(sample.bug.reversed());

    let find = "if [ -f poetry.lock ]; then poetry env info --path; else echo $PWD/.venv; fi";
    let environment = seconds(&project, "bash", &["-c", find]).1.trim().to_owned();
    let by_hand = |command: &str| {
        seconds(&project, "bash", &["-c", &format!("PATH={environment}/bin:$PATH; {command}")]).0
    };
    // A developer's own caches are warm.
    by_hand(sample.one_test);

    let [(first, report), (again, _)] = ["first", "again"].map(|branch| {
        repo.git(&["clean", "--force", "--quiet"]);
        repo.git(&["checkout", "--force", "--quiet", "main"]);
        // Other files, so that no result is kept from the first run.
        repo.branch(branch).write("NOTES.md", branch);
        project.edit(sample.bug);
        let (cpu, printed) = seconds(&project, binary(), &["run", "--json"]);
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(report["fixes"][0]["proof"], "proved", "{report:#}");
        std::fs::remove_dir_all(repo.home().join(".local/state/shepherd")).unwrap();
        (cpu, report)
    });

    let after_an_edit = |commands: &[&str]| -> f64 {
        // A line at the top moves all the others, so no compiler finds its result in a cache.
        let text = repo.read(sample.bug.path);
        repo.write(sample.bug.path, text.replacen('\n', "\n\n", 1));
        commands.iter().map(|command| by_hand(command)).sum()
    };
    let checks = report["checks"].as_array().unwrap().iter();
    let checks = Vec::from_iter(checks.map(|check| check["command"].as_str().unwrap()));
    after_an_edit(&checks);
    let (own, test) = (after_an_edit(&checks), after_an_edit(&[sample.one_test]));
    println!(
        "  {name}: checks {own:.2} s, the test {test:.2} s, run {first:.2} s and then {again:.2} s"
    );
    let ratio = |cpu: f64| (cpu - RUNS_OF_THE_TEST * test).max(0.0) / own;
    row(&format!("{name}: first run, less the test's runs"), ratio(first), "x", Some(5.0));
    row(&format!("{name}: later run, less the test's runs"), ratio(again), "x", Some(3.0));
}

/// The CPU time of a command and all that it starts, and what it printed.
fn seconds(project: &Project, program: impl AsRef<OsStr>, arguments: &[&str]) -> (f64, String) {
    let record = project.repo.outside("cpu");
    let mut command = project.command("/usr/bin/time");
    command.args(["--quiet", "-f", "%U %S", "-o"]).arg(&record).arg(program).args(arguments);
    let output = command.output().expect("the benchmarks need GNU time, as /usr/bin/time");
    let times = std::fs::read_to_string(record).unwrap();
    let cpu = times.split_whitespace().map(|it| it.parse::<f64>().unwrap()).sum();
    (cpu, String::from_utf8_lossy(&output.stdout).into_owned())
}
