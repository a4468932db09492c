//! The events of `go test -json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Case, TestOutcome};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

#[derive(Default)]
struct Package {
    output: String,
    /// What each test that has not ended has printed, and whether it waits for its turn.
    open: BTreeMap<String, (String, bool)>,
    ended: Vec<Case>,
}

pub(super) fn read(report: &str) -> Vec<Case> {
    let mut packages = BTreeMap::<String, Package>::new();
    let mut builds = BTreeMap::<String, String>::new();
    for event in report.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        if event.action == "build-output" {
            builds.entry(event.import_path).or_default().push_str(&event.output);
        } else if !event.package.is_empty() {
            let package = packages.entry(event.package.clone()).or_default();
            package.output.extend(builds.get(&event.failed_build).map(String::as_str));
            package.hear(&event);
        }
    }
    packages.into_values().flat_map(|package| package.ended).collect()
}

impl Package {
    fn hear(&mut self, Event { action, package, test, output, .. }: &Event) {
        if test.is_empty() {
            self.output.push_str(output);
            if action == "fail" {
                self.fail(package);
            }
            return;
        }
        let outcome = match action.as_str() {
            "pass" => TestOutcome::Passed,
            "skip" => TestOutcome::Skipped,
            "fail" => TestOutcome::Failed,
            "run" | "pause" | "cont" => {
                self.open.entry(test.clone()).or_default().1 = action == "pause";
                return;
            }
            _ => {
                let is_frame =
                    ["=== ", "--- "].iter().any(|it| output.trim_start().starts_with(it));
                if let Some((printed, _)) = self.open.get_mut(test).filter(|_| !is_frame) {
                    printed.push_str(output);
                }
                return;
            }
        };
        let (printed, _) = self.open.remove(test).unwrap_or_default();
        let mut case = Case::new(format!("{package}.{test}"), outcome, printed);
        if outcome.is_red() {
            // A subtest's panic is printed under its parent, and its complaints are the parent's only ones.
            let prefix = format!("{}/", case.name);
            let mut inner = self
                .ended
                .iter_mut()
                .rev()
                .filter(|it| it.outcome.is_red() && it.name.starts_with(&prefix));
            if case.detail.lines().any(|line| line.starts_with("panic: ")) {
                case.outcome = TestOutcome::Errored;
                for inner in inner.filter(|inner| inner.detail.is_empty()) {
                    (inner.outcome, inner.detail) = (case.outcome, case.detail.clone());
                }
            } else if let Some(inner) = inner.next().filter(|_| case.detail.is_empty()) {
                (case.outcome, case.detail) = (inner.outcome, inner.detail.clone());
            }
        }
        self.ended.push(case);
    }

    fn fail(&mut self, package: &str) {
        for (test, (printed, is_waiting)) in std::mem::take(&mut self.open) {
            if !is_waiting {
                self.ended.push(Case::unfinished(format!("{package}.{test}"), &printed));
            }
        }
        if !self.ended.iter().any(|case| case.outcome.is_red()) {
            self.ended.push(Case::new(package, TestOutcome::Broken, self.output.as_str()));
        }
    }
}
