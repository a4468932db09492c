//! `shepherd test-gaps`.

use shepherd_engine::local;
use shepherd_engine::report::to_json;
use shepherd_policy::FixMode;

use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::progress::Progress;
use crate::recording::{KeptSlot, recorded};
use crate::report;
use crate::terminal::{out, out_json};

/// The report's fields that only a review fills.
const OF_A_REVIEW: [&str; 6] = ["outcome", "rounds", "coverage", "checks", "ci", "incident"];

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Measure the change from its merge base with this, not with the branch it was cut from
    #[arg(long, value_name = "REF")]
    base: Option<String>,

    /// Have a fixer write a test for each gap, and keep those that are shown to close it
    #[arg(long)]
    fix: bool,

    /// Try every line again, even where an earlier result stands
    #[arg(long)]
    fresh: bool,

    /// Take the test commands from the policy in the working tree, before it is merged
    #[arg(long)]
    working_tree: bool,

    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let from =
        if arguments.working_tree { PolicyFrom::WorkingTree } else { PolicyFrom::DefaultBranch };
    let checkout = Checkout::open(invocation, from, &cancel)?;
    if arguments.fix {
        // Only to learn whether the policy lets a fixer write to the working tree.
        checkout.team.policy.recipe_under(Some("fix"), FixMode::Local)?;
        invocation.models.check_limit_can_hold(&checkout.team.policy)?;
    }
    let change = checkout.capture(arguments.base.as_deref())?;
    let progress = if arguments.json { Progress::on_stderr() } else { Progress::without_notes() };
    let mut run = invocation.start_run(checkout, &cancel, progress.view());
    run.rerun_checks = arguments.fresh;
    let subject = format!("the tests of {}", run.began_on);
    let report = recorded(&run, "test-gaps", &subject, &KeptSlot::default(), || {
        Ok(local::test_gaps(&run, change, arguments.fix)?)
    });
    progress.clear();
    let report = report?;
    if arguments.json {
        let mut json = to_json(&report);
        json.as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, _| !OF_A_REVIEW.contains(&key.as_str())));
        out_json(&json)?;
    } else {
        out(report::of_test_gaps(&report, arguments.fix))?;
    }
    let nothing_was_tried =
        report.test_gaps.as_ref().is_some_and(|it| it.tried == 0 && it.not_tried > 0);
    Ok(match () {
        () if cancel.is_cancelled() => Exit::Interrupted,
        () if nothing_was_tried || !report.missing.is_empty() => Exit::Unfinished,
        () => Exit::Done,
    })
}
