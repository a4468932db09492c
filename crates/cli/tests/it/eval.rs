//! `shepherd eval`.

mod mining;
mod running;

use serde_json::Value;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Ran};
use crate::script::{AFTER, BEFORE};

const FIX: &str = "Fix the crash on an empty list";
const FIXED: &str = "def mean(xs):\n    total = sum(xs)\n    return total / max(len(xs), 1)\n";

/// A history in which one commit brings a bug to line 3 of `stats.py`, and the next fixes it.
struct History {
    repo: TestRepo,
    base: String,
    culprit: String,
    fix: String,
}

impl History {
    fn new() -> Self {
        let repo = TestRepo::with_files(&[
            ("stats.py", BEFORE),
            ("AGENTS.md", "Keep functions short.\n"),
            (".shepherd/config.yml", LADDER),
        ]);
        let base = repo.head();
        let culprit = repo.write("stats.py", AFTER).commit("Name the total");
        let fix = repo.write("stats.py", FIXED).commit(FIX);
        Self { repo, base, culprit, fix }
    }
}

fn cases(ran: &Ran) -> Vec<Value> {
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
