//! `shepherd dismiss`.

use shepherd_engine::local::Findings;
use shepherd_text::one_line;

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::terminal::{DIM, inert, out};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The finding's id, or the start of it
    #[arg(required_unless_present_any = ["list", "undo"], requires = "reason")]
    id: Option<String>,

    /// Why it is wrong
    #[arg(allow_negative_numbers = true)]
    reason: Vec<String>,

    /// List the findings that you have dismissed, on any branch
    #[arg(long, conflicts_with_all = ["id", "undo"])]
    list: bool,

    /// Take a dismissal back
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    undo: Option<String>,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let reason = arguments.reason.join(" ");
    if arguments.id.is_some() && reason.trim().is_empty() {
        return Err(Failure::new("the reason is empty", "say why the finding is wrong".to_owned()));
    }
    let mut findings = invocation.findings()?;
    let text = match (&arguments.id, &arguments.undo) {
        (Some(id), _) => {
            let finding = findings.dismiss(id, reason.trim())?;
            let (id, title) = (&finding.id, inert(&finding.title));
            format!(
                "Dismissed {id}: {title}\nIf that code changes, a verifier checks that your reason still holds.\n"
            )
        }
        (None, Some(id)) => {
            let finding = findings.reopen(id)?;
            format!("Reopened {}: {}\n", finding.id, inert(&finding.title))
        }
        (None, None) => list(&mut findings)?,
    };
    out(format_args!("{text}"))?;
    Ok(Exit::Done)
}

fn list(findings: &mut Findings) -> Result<String, Failure> {
    let lines = findings.dismissed()?.into_iter().map(|(finding, reason)| {
        let lapsed = if finding.is_unresolved() {
            " (its code differs here from what you dismissed)"
        } else {
            ""
        };
        let place = finding.place.as_ref().map(|_| finding.location() + " ").unwrap_or_default();
        let heading = inert(&one_line(&format!("{place}{}", finding.title))).into_owned();
        format!(
            "{} {} {heading}\n  {DIM}{}{lapsed}{DIM:#}\n",
            finding.id,
            finding.severity,
            inert(&one_line(&reason))
        )
    });
    let text: String = lines.collect();
    Ok(if text.is_empty() {
        "You have dismissed no finding in this repository.\n".to_owned()
    } else {
        text
    })
}
