//! `shepherd models`.

use shepherd_model::{Price, Providers};
use shepherd_policy::{Ladder, LadderOrigin, Policy};
use shepherd_repo::{Error, Repository};
use shepherd_team as team;

use super::WhichPolicy;
use super::model_availability::{ModelAvailability, ModelStatus};
use super::table::{Table, section};
use crate::environment::Environment;
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::terminal::{self, HINT, inert};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// List every provider and the models known for it instead
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    policy: WhichPolicy,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    if arguments.all {
        return terminal::out(catalogue(&invocation.models.providers)).map(|()| Exit::Done);
    }
    let policy = policy(invocation, &arguments.policy)?;
    let availability = ModelAvailability::new(invocation, &policy)?;

    let mut rungs = Table::indented();
    for (index, id) in availability.ladder.rungs().iter().enumerate() {
        let status = availability.status(id).map(|status| match status {
            ModelStatus { fault: Some(fault), .. } => format!("unavailable: {}", fault.cause),
            ModelStatus { harness: Some(harness), .. } => format!("through {harness}"),
            ModelStatus { context, price, .. } => size_and_price(*context, *price),
        });
        rungs.row(index + 1, id, status.unwrap_or_default());
    }
    let title = format!("Ladder, cheapest first ({})", origin(&availability.ladder));
    let mut text =
        section(&title, &rungs) + &section("Roles", &availability.table(&policy.roles()));
    text.extend(availability.round_cap_note().map(|note| note + "\n"));
    for (fault, _) in availability.faults() {
        text += &format!(
            "{HINT}hint{HINT:#}: {}\n",
            inert(fault.hint.as_ref().unwrap_or(&fault.cause))
        );
    }
    terminal::out(text + "`shepherd models --all` lists every known model.\n")?;
    Ok(Exit::Done)
}

/// Outside a repository only the personal file has a say.
fn policy(invocation: &Invocation, which: &WhichPolicy) -> Result<Policy, Failure> {
    let Environment { cwd, variables, home, config_dir, .. } = &invocation.environment;
    match Repository::discover(cwd, variables) {
        Err(Error::NotARepository { .. }) => Ok(team::load_personal(home, config_dir)?),
        _ => Ok(which.open(invocation, &cancel_on_signals()?)?.team.policy),
    }
}

fn origin(ladder: &Ladder) -> String {
    match ladder.origin() {
        LadderOrigin::Default => "the default for your model or key".to_owned(),
        LadderOrigin::Policy(source) => format!("set at {source}"),
        LadderOrigin::LadderFlag => "set by --ladder".to_owned(),
        LadderOrigin::ModelFlag => "set by --model".to_owned(),
    }
}

fn catalogue(providers: &Providers) -> String {
    let sections = providers.list().into_iter().map(|provider| {
        let key = match (&provider.key_variable, provider.ready) {
            (Some(variable), false) => format!(", needs {variable}"),
            _ => String::new(),
        };
        let mut table = Table::indented();
        for model in &provider.models {
            table.row(
                &model.id,
                model.alias.as_deref().unwrap_or_default(),
                size_and_price(model.context, model.price),
            );
        }
        if provider.models.is_empty() {
            table.row(format!("{}/NAME", provider.name), "", "any model that it serves");
        }
        section(&format!("{} ({}{key})", provider.name, provider.base_url), &table)
    });
    sections.collect::<String>()
        + "Prices are for a million tokens. A model that is not listed may work too.\n"
}

fn size_and_price(context: Option<u64>, price: Option<Price>) -> String {
    let price = price
        .map_or("no price known".to_owned(), |it| format!("${} in, ${} out", it.input, it.output));
    context.map_or(price.clone(), |tokens| format!("{price}, {}k context", tokens / 1000))
}
