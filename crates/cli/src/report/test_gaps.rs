//! The changed lines that no test would miss.

use shepherd_engine::report::Report;
use shepherd_ledger::{Finding, Status, TestGaps};

use super::{findings, summary};
use crate::terminal::{self, BOLD, CAUTION, HINT, inert};

/// Their own section, which is never folded.
pub(super) fn findings(report: &Report, width: usize) -> String {
    let open = report.findings.iter().filter(|it| it.is_test_gap() && it.is_unresolved());
    open.map(|finding| findings::render_one(finding, width) + "\n\n").collect()
}

/// For the summary.
pub(super) fn lines(report: &Report) -> Vec<String> {
    let gaps = report.test_gaps.iter();
    let others = |gaps: &TestGaps| {
        Vec::from_iter(gaps.reasons.iter().skip(1).map(|it| format!("not tried: {it}")))
    };
    let lines = gaps
        .flat_map(|it| it.summary().into_iter().chain(others(it)).chain(it.about_the_old_code()));
    lines.map(|line| inert(&line).into_owned()).collect()
}

/// All that `shepherd test-gaps` prints.
pub(crate) fn alone(report: &Report, has_tried_to_fix: bool) -> String {
    let mut text = findings(report, terminal::width()) + &summary::sections(report);
    if lines(report).is_empty() {
        text += &format!("{BOLD}Test gaps{BOLD:#}\n  the change has no line of code to break\n");
    }
    text.extend(
        report.missing.iter().map(|it| format!("{CAUTION}unfinished:{CAUTION:#} {}\n", inert(it))),
    );
    let is_open = |finding: &Finding| finding.status == Status::Open;
    if !has_tried_to_fix && report.findings.iter().any(is_open) {
        text += &format!(
            "\n{HINT}Next:{HINT:#} `shepherd test-gaps --fix` has a model write the missing tests\n"
        );
    }
    text
}
