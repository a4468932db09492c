//! The section on test gaps, which is never folded.

use shepherd_forge::markup::code_span;
use shepherd_ledger::{Finding, TestGaps};

use super::{SECTION_CHARS, claim, fit, line, place};

/// `findings` are the gaps that are open and have no thread.
pub(super) fn section(gaps: Option<&TestGaps>, findings: &[&Finding]) -> String {
    let told = gaps.iter().flat_map(|it| it.summary().into_iter().chain(it.about_the_old_code()));
    let shown = findings.iter().map(|finding| {
        let (title, id) = (line(&finding.title), code_span(&finding.id.to_string()));
        format!("{} {title} ({id})\n\n{}", place(finding), claim(finding, None))
    });
    match fit(told.map(|text| line(&text)).chain(shown), "\n\n", 3 * SECTION_CHARS) {
        entries if entries.is_empty() => entries,
        entries => format!("**Test gaps**\n\n{entries}"),
    }
}
