//! `shepherd show`.

use shepherd_engine::fix::{held_diff, patch_diff};
use shepherd_ledger::{Finding, Fix};
use shepherd_repo::Snapshot;

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::report::findings::render_one;
use crate::terminal::{BOLD, DIM, inert, out, width};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The finding's id, or the start of it
    id: String,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let mut findings = invocation.findings()?;
    let (finding, fixes) = findings.show(&arguments.id)?;
    let status = status(&finding, findings.is_on_this_branch(&finding.id));
    let mut sections = vec![render_one(&finding, width()), status, history(&finding)];
    sections.extend(test(&finding, findings.files()));
    sections.extend(fixes.iter().map(|it| fix(it, findings.files())));
    out(format_args!(
        "{}\n",
        sections.iter().map(|it| it.trim_end()).collect::<Vec<_>>().join("\n\n")
    ))?;
    Ok(Exit::Done)
}

fn status(finding: &Finding, is_on_this_branch: bool) -> String {
    let detail = match &finding.resolution {
        _ if finding.awaits_verifier() && is_on_this_branch => {
            ", and the next review verifies it".to_owned()
        }
        _ if finding.awaits_verifier() => ", but not part of this branch's last review".to_owned(),
        Some(resolution) => format!(" by {}", inert(&resolution.by)),
        None => String::new(),
    };
    format!("{BOLD}Status:{BOLD:#} {}{detail}", finding.status.name())
}

fn history(finding: &Finding) -> String {
    let lines = finding.history.iter().map(|it| {
        let reason = textwrap::indent(&inert(it.reason.trim_end()), "      ");
        let gap = if reason.is_empty() { "" } else { "\n" };
        format!("  {} by {}{gap}{DIM}{reason}{DIM:#}\n", it.what.replace('_', " "), inert(&it.by))
    });
    format!("{BOLD}History{BOLD:#}\n{}", lines.collect::<String>())
}

fn test(finding: &Finding, files: &Snapshot) -> Option<String> {
    let repro = finding.test.as_ref()?;
    let (first, diff) = match repro.test.as_ref().map(|test| (test, patch_diff(test, files))) {
        None => ("", String::new()),
        Some((test, None)) => (" (this patch no longer fits, so add it by hand)", test.text()),
        Some((test, Some(diff))) if diff.is_empty() => (" (it is in your files)", test.text()),
        Some((_, Some(diff))) => (" (apply this patch first)", diff),
    };
    let diff = inert(&diff);
    Some(format!(
        "{BOLD}Test{BOLD:#}{first}\n{diff}$ {}\n{DIM}With the bug, it printed:{DIM:#}\n{}",
        inert(&repro.command),
        inert(&repro.output)
    ))
}

fn fix(fix: &Fix, files: &Snapshot) -> String {
    let facts = format!("{}\n{DIM}{}{DIM:#}", inert(&fix.summary), inert(&fix.evidence()));
    if fix.has_landed() {
        let paths: Vec<_> = fix.paths.iter().map(ToString::to_string).collect();
        return format!("{BOLD}Fix{BOLD:#} in {}\n{facts}", inert(&paths.join(", ")));
    }
    let (reasons, diff) = (fix.reasons().join("\n"), diff_or_why_not(held_diff(fix, files)));
    format!(
        "{BOLD}Held patch{BOLD:#} (`shepherd apply {}` takes it)\n{facts}\n{}\n{diff}",
        fix.id,
        inert(&reasons)
    )
}

fn diff_or_why_not(diff: Option<String>) -> String {
    match diff.as_deref() {
        None => "Its patch no longer fits your files.\n".to_owned(),
        Some("") => "It is in your files.\n".to_owned(),
        Some(diff) => inert(diff).into_owned(),
    }
}
