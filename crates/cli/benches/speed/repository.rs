//! A small change in a large repository. `SHEPHERD_LARGE_REPOSITORY` names a real one to clone too.

use shepherd_testkit::repo::TestRepo;

use crate::measure::{milliseconds, row, typical};
use crate::review::{no_findings, review, review_on};

pub(crate) fn run() {
    for files in [8_000, 80_000] {
        let repo = TestRepo::new();
        for file in 0..files {
            repo.write(format!("src/part{}/module{file}.c", file / 16), format!("int n{file};\n"));
        }
        repo.commit("Start");
        measure(&repo);
    }
    references();
    if let Ok(source) = std::env::var("SHEPHERD_LARGE_REPOSITORY") {
        let repo = TestRepo::new();
        repo.git(&["pull", "--quiet", &source]);
        measure(&repo);
    }
}

fn measure(repo: &TestRepo) {
    let listing = repo.git(&["ls-files"]);
    for path in listing.lines().filter(|path| path.ends_with(".c")).take(3) {
        repo.write(path, repo.read(path) + "int added;\n");
    }
    let usage = review(repo, 5);
    let files = listing.lines().count();
    row(&format!("three files among {files}: time"), milliseconds(usage.time), "ms", None);
    row(&format!("three files among {files}: peak memory"), usage.mebibytes, "MiB", None);
}

/// What the list of references adds: ten changed signatures, against ten changed comments.
fn references() {
    let (repo, path) =
        (TestRepo::new(), |file: usize| format!("src/part{}/module{file}.py", file / 16));
    for file in 0..8_000 {
        let function = |n| {
            format!(
                "def step_{file}_{n}(x):\n    # note\n    return step_{}_{n}(x) + {n}\n\n",
                file / 4
            )
        };
        repo.write(path(file), String::from_iter((0..60).map(function)));
    }
    repo.commit("Start");
    repo.git(&["gc", "--quiet"]);
    let time = |from: &str, to: &str, is_cold: bool| {
        repo.git(&["checkout", "--quiet", "."]);
        repo.write(path(900), repo.read(path(900)).replacen(from, to, 10));
        let run = || {
            if is_cold {
                let _ =
                    std::fs::remove_dir_all(repo.home().join(".local/state/shepherd/references"));
            }
            review_on(&no_findings(), &repo, &["--fresh"])
        };
        milliseconds(typical(7, run).time)
    };
    let without = time("# note", "# remark", false);
    for (state, is_cold, goal) in [("cold", true, 300.0), ("warm", false, 50.0)] {
        let added = time("(x):", "(x, y):", is_cold) - without;
        row(&format!("references among 8000 files, {state}: added time"), added, "ms", Some(goal));
    }
}
