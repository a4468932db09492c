//! A small change in a large repository. `SHEPHERD_LARGE_REPOSITORY` names a real one to clone too.

use shepherd_testkit::repo::TestRepo;

use crate::measure::{milliseconds, row};
use crate::review::review;

pub(crate) fn run() {
    for files in [8_000, 80_000] {
        let repo = TestRepo::new();
        for file in 0..files {
            repo.write(format!("src/part{}/module{file}.c", file / 16), format!("int n{file};\n"));
        }
        repo.commit("Start");
        measure(&repo);
    }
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
