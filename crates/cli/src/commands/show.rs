//! `shepherd show`.

use std::io::{IsTerminal, Write};

use shepherd_engine::fix::{held_diff, patch_diff};
use shepherd_engine::report::agent_prompt;
use shepherd_ledger::{Finding, Fix};
use shepherd_repo::Snapshot;
use shepherd_secrets::Masker;

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::report::findings::render_one;
use crate::terminal::{BOLD, DIM, inert, out, width};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The finding's id, or the start of it
    id: String,
    /// Print only its test, as a patch for `git apply` at the repository's root
    #[arg(long)]
    test: bool,
    /// Print only a prompt to paste into a coding agent
    #[arg(long, conflicts_with = "test")]
    prompt: bool,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let mut findings = invocation.findings()?;
    let (finding, fixes) = findings.show(&arguments.id)?;
    if arguments.test {
        return print_test(&finding, findings.files(), findings.masker());
    }
    if arguments.prompt {
        out(inert(&agent_prompt(&finding)))?;
        return Ok(Exit::Done);
    }
    let status = status(&finding, findings.is_on_this_branch(&finding.id));
    let mut sections = vec![render_one(&finding, width()), status, history(&finding)];
    sections.extend(test(&finding, findings.files(), findings.masker()));
    sections.extend(fixes.iter().map(|it| fix(it, findings.files(), findings.masker())));
    out(format_args!(
        "{}\n",
        sections.iter().map(|it| it.trim_end()).collect::<Vec<_>>().join("\n\n")
    ))?;
    Ok(Exit::Done)
}

fn print_test(finding: &Finding, files: &Snapshot, masker: &Masker) -> Result<Exit, Failure> {
    let test = finding.test.as_ref().and_then(|repro| repro.test.as_ref());
    let diff = test.and_then(|test| patch_diff(test, files, masker)).filter(|it| !it.is_empty());
    let Some(diff) = diff else {
        return Err(shepherd_engine::base::Error::Refused {
            problem: format!("{} has no test that can be added to your files", finding.id),
            hint: format!("`shepherd show {}` says what it has", finding.id),
        }
        .into());
    };
    // Git needs the exact bytes, and a terminal must not obey them.
    let mut stdout = std::io::stdout();
    if stdout.is_terminal() {
        out(format_args!("{}", inert(&diff)))?;
    } else {
        // The reader says so if the patch is cut short.
        let _ = stdout.write_all(diff.as_bytes());
    }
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

fn test(finding: &Finding, files: &Snapshot, masker: &Masker) -> Option<String> {
    let repro = finding.test.as_ref()?;
    let (first, diff) =
        match repro.test.as_ref().map(|test| (test, patch_diff(test, files, masker))) {
            None => ("", String::new()),
            Some((test, None)) => (" (this patch no longer fits, so add it by hand)", test.text()),
            Some((test, Some(diff))) if diff.is_empty() => (" (it is in your files)", test.text()),
            Some((_, Some(diff))) => {
                (" (add it first: `shepherd show ID --test | git apply`)", diff)
            }
        };
    let (first, diff) = (first.replace("ID", &finding.id.to_string()), inert(&diff));
    Some(format!(
        "{BOLD}Test{BOLD:#}{first}\n{diff}$ {}\n{DIM}With the bug, it printed:{DIM:#}\n{}",
        inert(&repro.as_typed()),
        inert(&repro.output)
    ))
}

fn fix(fix: &Fix, files: &Snapshot, masker: &Masker) -> String {
    let facts = format!("{}\n{DIM}{}{DIM:#}", inert(&fix.summary), inert(&fix.evidence()));
    if fix.has_landed() {
        let paths: Vec<_> = fix.paths.iter().map(ToString::to_string).collect();
        return format!("{BOLD}Fix{BOLD:#} in {}\n{facts}", inert(&paths.join(", ")));
    }
    let (reasons, diff) =
        (fix.reasons().join("\n"), diff_or_why_not(held_diff(fix, files, masker)));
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
