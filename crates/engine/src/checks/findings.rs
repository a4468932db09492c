//! Words a check's faults as findings.

use shepherd_code::sources::Sources;
use shepherd_ledger::{Claim, Origin, Severity};
use shepherd_repo::Result;
use shepherd_text::{Digest, count, shorten};
use shepherd_toolchain::plan::Planned;

use shepherd_toolchain::blame::{Fault, steady};

const LENS: &str = "checks";
const LINES_AT_EACH_END: usize = 15;
const LONGEST_LINE: usize = 240;

pub(crate) fn from_faults(
    check: &Planned,
    faults: &[Fault],
    sources: &Sources,
) -> Result<Vec<Claim>> {
    let findings = faults.iter().map(|fault| {
        let (title, lead) = match fault.kind {
            Some(_) => (format!("{}: {}", check.name, fault.summary()), String::new()),
            None => (format!("{} fails", check.name), format!("{}\n\n", fault.headline)),
        };
        let shown = format!("$ {}\n{}", check.command, excerpt(&fault.text));
        let block: Vec<_> = shown.lines().map(|line| format!("    {line}")).collect();
        let severity = match fault.is_fatal {
            true if fault.is_style(check, &sources.change.head)? => Severity::Medium,
            true => Severity::High,
            false => Severity::Low,
        };
        let origin = Origin::Check { name: check.name.clone() };
        let mut finding =
            Claim::new(origin, LENS, severity, shorten(&title, 160), lead + &block.join("\n"));
        match &fault.spot {
            Some((path, line)) => finding.put_on_line(sources, path, *line)?,
            // A dismissal then lasts while the failure reads the same.
            None => finding.scope = Digest::of(fault.text.lines().map(steady)),
        }
        Ok(finding)
    });
    findings.collect()
}

/// The start and the end, where tools put what matters.
fn excerpt(text: &str) -> String {
    let mut lines: Vec<_> =
        text.trim_matches('\n').lines().map(|line| shorten(line, LONGEST_LINE)).collect();
    let omitted = lines.len().saturating_sub(2 * LINES_AT_EACH_END);
    if omitted > 1 {
        let mark = format!("[{} left out]", count(omitted, "line"));
        lines.splice(LINES_AT_EACH_END..LINES_AT_EACH_END + omitted, [mark]);
    }
    lines.join("\n")
}

/// Whether two checks report one thing, as a lint and a test run do with a compile error.
pub(super) fn is_repeat(one: &Fault, other: &Fault) -> bool {
    one.spot.is_some()
        && one.kind.is_some()
        && (&one.spot, &one.headline, one.is_fatal)
            == (&other.spot, &other.headline, other.is_fatal)
}
