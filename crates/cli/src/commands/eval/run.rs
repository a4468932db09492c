//! `shepherd eval run`.

use std::path::PathBuf;

use shepherd_engine::eval::{self, Evaluation, Judge, Loaded, StartRun, Store};
use shepherd_engine::run::Run;
use shepherd_model::Cancel;
use shepherd_policy::{Depth, Role};
use shepherd_text::some_of;

use super::{mine, text};
use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::{Invocation, View};
use crate::models::{ModelFlags, Models};
use crate::progress::Progress;
use crate::terminal;

#[derive(Debug, clap::Args)]
#[command(after_help = "Repeat --ladder and --depth to compare: every ladder runs at every depth.")]
pub(crate) struct Arguments {
    /// A JSON Lines file of cases [default: those that `eval mine` last found, mining if need be]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,

    /// quick, standard or thorough [default: the policy's]
    #[arg(long, value_name = "DEPTH", value_delimiter = ',')]
    depth: Vec<Depth>,

    /// The model that strikes out findings that are about something else [default: the last ladder's top]
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,

    /// Count every finding on the bug's lines
    #[arg(long, conflicts_with = "judge")]
    no_judge: bool,

    /// Show the price, and call no model
    #[arg(long, conflicts_with_all = ["json", "html"])]
    dry_run: bool,

    /// Make every review again, even those that an earlier run finished
    #[arg(long)]
    fresh: bool,

    /// Measure the policy as it is in the working tree, before it is merged
    #[arg(long)]
    working_tree: bool,

    /// Print the results as JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,

    /// Also write a page that plots recall against cost, with each case's findings
    #[arg(long, value_name = "FILE", value_parser = super::output_file)]
    html: Option<PathBuf>,
}

/// What all runs of one evaluation share.
struct Setting<'a> {
    invocation: &'a Invocation,
    checkout: &'a Checkout,
    cancel: &'a Cancel,
    view: View,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let (cancel, flags) = (&cancel_on_signals()?, &invocation.models.flags);
    if flags.model.is_some() && !flags.ladder.is_empty() {
        let hint = "give each model as a --ladder of its own".to_owned();
        return Err(Failure::new("--model would take the place of every --ladder", hint));
    }
    let from = if arguments.working_tree { PolicyFrom::WorkingTree } else { PolicyFrom::LastFetch };
    let checkout = &super::open(invocation, from, cancel)?;
    let progress = Progress::without_notes();
    let setting = Setting { invocation, checkout, cancel, view: progress.view() };
    let run = &invocation.start_run(checkout.clone(), cancel, progress.view());
    note_limits_of_comparison(run, flags);

    let depths = distinct(&arguments.depth, run.depth);
    let (mut starts, mut top) = (Vec::new(), None);
    for ladder in distinct(&flags.ladders, Vec::new()) {
        let with_ladder = setting.with_ladder(ladder)?;
        starts.extend(depths.iter().map(|depth| setting.start(with_ladder.clone(), *depth)));
        let rungs = with_ladder.start_run(checkout.clone(), cancel, progress.view());
        let mut usable = rungs.ladder.iter().flat_map(|it| it.rungs());
        top = usable.rfind(|model| rungs.dispatcher.is_set_up(model)).cloned();
    }
    let judge = match arguments.judge.clone().or(top).filter(|_| !arguments.no_judge) {
        Some(model) => {
            let start = setting.start(setting.with_ladder(vec![model.clone()])?, run.depth);
            Some(Judge { model, start })
        }
        None => None,
    };
    let usd = flags.max_usd.unwrap_or(checkout.team.policy.budget.usd.value);
    let evaluation = Evaluation { run, cases: &[], starts, judge, usd, is_fresh: arguments.fresh };
    // Mining takes minutes, so a missing model is reported before it.
    evaluation.configurations()?;
    let cases = setting.cases(run, arguments)?;
    let evaluation = Evaluation { cases: &cases, ..evaluation };

    let early_notes = run.recorder.notes();
    early_notes.iter().for_each(|note| terminal::note(note));
    let price = text::price(&evaluation)?;
    if arguments.dry_run {
        return terminal::out(price).map(|()| Exit::Done);
    }
    terminal::progress(price);
    let results = evaluation.measure();
    progress.clear();
    let results = results?;
    results.notes.iter().skip(early_notes.len()).for_each(|note| terminal::note(note));
    match arguments.json {
        true => terminal::out_json(&results)?,
        false => terminal::out(text::results(&results))?,
    }
    if let Some(path) = &arguments.html {
        let name = run.repository.root().file_name().unwrap_or_default().to_string_lossy();
        super::write(path, &eval::to_html(&results, &name))?;
    }
    Ok(match results.pending().is_empty() {
        true => Exit::Done,
        false if cancel.is_cancelled() => Exit::Interrupted,
        false => Exit::Unfinished,
    })
}

/// `given` without repeats, or `default` alone.
fn distinct<T: Clone + PartialEq>(given: &[T], default: T) -> Vec<T> {
    let firsts = given.iter().enumerate().filter(|(at, it)| !given[..*at].contains(it));
    if given.is_empty() { vec![default] } else { firsts.map(|(_, it)| it.clone()).collect() }
}

fn note_limits_of_comparison(run: &Run, flags: &ModelFlags) {
    let reviews = |role: &Role| matches!(role, Role::Router | Role::Lens(_) | Role::Verifier);
    let roles = run.team.policy.roles().into_iter().filter(reviews).map(|role| role.to_string());
    let pinned = Vec::from_iter(roles.filter(|role| run.team.policy.pins.contains_key(role)));
    if !pinned.is_empty() && !flags.ladder.is_empty() {
        run.recorder.note(format!(
            "no --ladder changes the models that are pinned to {}",
            some_of(&pinned)
        ));
    }
    let lenses = Vec::from_iter(run.team.lenses.iter().map(|lens| lens.name.clone()));
    if !lenses.is_empty() {
        run.recorder.note(format!(
            "your own lenses are today's, and may have been written with these bugs in mind: {}",
            some_of(&lenses)
        ));
    }
}

impl<'a> Setting<'a> {
    /// The invocation as if this had been its one `--ladder`. Every rung must be set up, or
    /// another model would be measured under its name.
    fn with_ladder(&self, ladder: Vec<String>) -> Result<Invocation, Failure> {
        let Invocation { environment, config, models } = self.invocation;
        let models =
            Models::new(&ModelFlags { ladder, ..models.flags.clone() }, config, environment)?;
        models.check_limit_can_hold(&self.checkout.team.policy)?;
        let invocation = Invocation { models, ..self.invocation.clone() };
        let run = invocation.start_run(self.checkout.clone(), self.cancel, self.view.clone());
        for model in &invocation.models.flags.ladder {
            run.dispatcher.context_window(model).map_err(|why| Failure::new(why, None))?;
        }
        Ok(invocation)
    }

    fn start(&self, invocation: Invocation, depth: Depth) -> StartRun<'a> {
        let (checkout, cancel, view) = (self.checkout, self.cancel, self.view.clone());
        Box::new(move |repository, usd| {
            let mut invocation = invocation.clone();
            let mut checkout = Checkout { repository, notes: Vec::new(), ..checkout.clone() };
            // What is left of the evaluation's budget takes the place of whichever limit applies.
            checkout.team.policy.budget.usd.value = usd;
            invocation.models.flags.max_usd = invocation.models.flags.max_usd.map(|_| usd);
            Run { depth, ..invocation.start_run(checkout, cancel, view.clone()) }
        })
    }

    fn cases(&self, run: &Run, arguments: &Arguments) -> Result<Vec<Loaded>, Failure> {
        let path = arguments.cases.clone().unwrap_or_else(|| Store::of(run).cases_file());
        if arguments.cases.is_none() && !path.exists() {
            let checkout = self.checkout.clone();
            let found = mine::find(self.invocation, checkout, &Default::default(), self.cancel)?;
            if self.cancel.is_cancelled() {
                return Err(shepherd_repo::Error::Interrupted.into());
            } else if found.is_empty() {
                let hint =
                    "list bugs that you know of in a file, and pass it with --cases".to_owned();
                return Err(Failure::new("the history gives no case to review", hint));
            }
        }
        let name = path.display().to_string();
        let bytes = std::fs::read(&path).map_err(|error| {
            let hint = "`shepherd eval mine --out FILE` writes a file of cases".to_owned();
            Failure::new(format!("cannot read {name}: {error}"), hint)
        })?;
        let mut cases = eval::load(run, &name, &bytes).map_err(Failure::from);
        if let (Err(failure), None) = (&mut cases, &arguments.cases) {
            failure.hint = Some("`shepherd eval mine` finds the cases afresh".to_owned());
        }
        cases
    }
}
