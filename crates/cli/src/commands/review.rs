//! `shepherd review` and `shepherd run`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use shepherd_engine::local;
use shepherd_engine::report::Report;
use shepherd_engine::run::Run;
use shepherd_forge::Target;
use shepherd_model::Cancel;
use shepherd_policy::{Depth, FixMode};

use super::pull::AskToPush;
use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::{Invocation, View};
use crate::progress::Progress;
use crate::recording::{KeptSlot, recorded};
use crate::report::{self, Output};
use crate::terminal::out;

#[derive(Debug, clap::Args)]
pub(crate) struct ReviewArguments {
    #[command(flatten)]
    request: Request,

    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args)]
pub(crate) struct RunArguments {
    /// The steps to run [default: the recipe that the fix mode selects]
    #[arg(long, value_name = "NAME")]
    recipe: Option<String>,

    /// Wait for CI and comments, and go on until it is ready, needs a person or is out of budget
    #[arg(long, requires = "pull", conflicts_with_all = ["dry_run", "working_tree"])]
    watch: bool,

    /// Push without asking, to someone else's branch or with no policy file
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    review: ReviewArguments,
}

/// What a recipe is to run on, and how.
#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct Request {
    /// A pull request's number or URL [default: the local change]
    #[arg(value_name = "PR", conflicts_with = "base", value_parser = pull_request)]
    pub(crate) pull: Option<String>,

    /// Measure the local change from its merge base with this, not with the branch it was cut from
    #[arg(long, value_name = "REF")]
    pub(crate) base: Option<String>,

    /// How deep the review goes [default: the policy's]
    #[arg(long, value_parser = depths())]
    pub(crate) depth: Option<Depth>,

    /// Run none of the policy's or the manifests' commands
    #[arg(long)]
    pub(crate) no_checks: bool,

    /// Read the whole change and run its checks again, even where an earlier review stands
    #[arg(long)]
    pub(crate) fresh: bool,

    /// Try the policy as it is in the working tree, before it is merged. Never posts
    #[arg(long)]
    pub(crate) working_tree: bool,

    /// Read the pull request, and post and change nothing
    #[arg(long, requires = "pull")]
    pub(crate) dry_run: bool,

    #[arg(skip)]
    pub(crate) caller: Caller,

    /// Whether to push without asking.
    #[arg(skip)]
    pub(crate) yes: bool,

    /// `None` when nobody can be asked.
    #[arg(skip)]
    pub(crate) ask_to_push: Option<AskToPush>,

    #[arg(skip)]
    pub(crate) record: KeptSlot,
}

impl Request {
    pub(crate) fn adjust(&self, run: &mut Run) {
        (run.skip_checks, run.rerun_checks) = (self.no_checks, self.fresh);
        run.depth = self.depth.unwrap_or(run.depth);
    }
}

pub(crate) fn depths() -> impl TypedValueParser<Value = Depth> {
    PossibleValuesParser::new(Depth::ALL.map(<&str>::from)).try_map(|name| name.parse())
}

/// Catches a branch or a path, which other tools take in this place.
fn pull_request(text: &str) -> Result<String, &'static str> {
    if Target::number_in(text).is_some() || text.contains("://") {
        return Ok(text.to_owned());
    }
    Err("expected a pull request's number or URL. With none, the whole local change is read; \
         to measure it from a branch, use --base BRANCH")
}

/// Which command asks for the recipe.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Caller {
    #[default]
    Review,
    Run,
    Watch,
    Job {
        watches: bool,
    },
}

pub(crate) fn review(
    invocation: &Invocation,
    arguments: &ReviewArguments,
) -> Result<Exit, Failure> {
    run_and_report(invocation, Some("review"), arguments.request.clone(), &arguments.output)
}

pub(crate) fn run(invocation: &Invocation, arguments: &RunArguments) -> Result<Exit, Failure> {
    let RunArguments { recipe, watch, yes, review } = arguments;
    let caller = if *watch { Caller::Watch } else { Caller::Run };
    let request = Request { caller, yes: *yes, ..review.request.clone() };
    run_and_report(invocation, recipe.as_deref(), request, &review.output)
}

fn run_and_report(
    invocation: &Invocation,
    recipe: Option<&str>,
    request: Request,
    output: &Output,
) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let progress = if output.is_text() && request.caller != Caller::Watch {
        Progress::without_notes()
    } else {
        Progress::on_stderr()
    };
    let request = Request { ask_to_push: AskToPush::on_stdin(), ..request };
    let report = run_recipe(invocation, recipe, &request, &cancel, progress.view());
    progress.clear();
    let report = report?;
    let exit = report::finish(&report, output, invocation, &cancel)?;
    if output.is_text() && !cancel.is_cancelled() {
        out(report::how_to_fix(&report).unwrap_or_default())?;
    }
    Ok(exit)
}

/// Runs the named recipe, or the one that the fix mode selects, and prints nothing.
pub(crate) fn run_recipe(
    invocation: &Invocation,
    recipe: Option<&str>,
    request: &Request,
    cancel: &Cancel,
    view: View,
) -> Result<Report, Failure> {
    if let Some(named) = &request.pull {
        return super::pull::run_recipe(invocation, named, recipe, request, cancel, view);
    }
    let from =
        if request.working_tree { PolicyFrom::WorkingTree } else { PolicyFrom::DefaultBranch };
    let checkout = Checkout::open(invocation, from, cancel)?;
    let recipe = checkout.team.policy.recipe_under(recipe, FixMode::Local)?;
    invocation.models.check_limit_can_hold(&checkout.team.policy)?;
    let change = checkout.capture(request.base.as_deref())?;
    let mut run = invocation.start_run(checkout, cancel, view);
    request.adjust(&mut run);
    recorded(&run, recipe.name(), &run.began_on.to_string(), &request.record, || {
        Ok(local::run(&run, &recipe, change, request.fresh)?)
    })
}
