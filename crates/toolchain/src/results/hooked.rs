//! The lines that our hooks in Python, Node.js, Ruby and PHP write.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Case, TestOutcome};

#[derive(Deserialize)]
struct Line {
    process: i64,
    name: String,
    /// `None` as the test starts.
    outcome: Option<TestOutcome>,
    detail: String,
}

pub(super) fn read(report: &str) -> Vec<Case> {
    let (mut cases, mut running) = (Vec::new(), BTreeSet::new());
    for line in report.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok()) {
        let test = (line.process, line.name);
        match line.outcome {
            Some(outcome) => {
                running.remove(&test);
                cases.push(Case::new(test.1, outcome, line.detail));
            }
            None => drop(running.insert(test)),
        }
    }
    cases.extend(running.into_iter().map(|(_, name)| Case::unfinished(name, "")));
    cases
}
