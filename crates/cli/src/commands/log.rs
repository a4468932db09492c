//! `shepherd log`.

mod text;

use std::path::Path;

use serde_json::{Value, json};
use shepherd_engine::base::entry::Line;
use shepherd_engine::log::{self, Logs, Summary, timestamp};
use shepherd_text::some_of;

use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::terminal::{out, out_json};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// A run's id or a part of it, `last`, or a .jsonl file from a CI job [default: list the runs]
    run: Option<String>,

    /// Leave nothing out: list every run, or show each prompt and output whole
    #[arg(long)]
    all: bool,

    /// Print all of it as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let Arguments { run, all, json } = arguments;
    let logs =
        || Ok::<_, Failure>(Logs::of(&invocation.environment.folders(), &invocation.repository()?));
    let Some(typed) = run else {
        let runs = logs()?.summaries()?;
        let listed = || json!({"runs": Value::from_iter(runs.iter().map(facts))});
        if *json {
            out_json(&listed())?
        } else {
            out(text::list(&runs, *all))?
        }
        return Ok(Exit::Done);
    };
    let (summary, lines) = if typed.ends_with(".jsonl") {
        from_file(Path::new(typed))?
    } else {
        let logs = logs()?;
        let summary = find(logs.summaries()?, typed)?;
        let file = Some(logs.transcript(&summary.start.id)).filter(|it| it.exists());
        (summary, file.map(|it| log::read(&it)).transpose()?.unwrap_or_default())
    };
    if *json {
        out_json(&json!({"run": facts(&summary), "entries": lines}))?;
    } else {
        out(text::run(&summary, &lines, *all))?;
    }
    Ok(Exit::Done)
}

fn from_file(file: &Path) -> Result<(Summary, Vec<Line>), Failure> {
    let hint = "give the .jsonl file from a job's artifact, unzipped".to_owned();
    let lines = log::read(file).map_err(|error| Failure::new(error, hint.clone()))?;
    let summary = Summary::of(&lines);
    if summary.start.id.is_empty() {
        return Err(Failure::new(format!("{} is not the record of a run", file.display()), hint));
    }
    Ok((summary, lines))
}

fn find(mut runs: Vec<Summary>, typed: &str) -> Result<Summary, Failure> {
    if typed == "last" {
        runs.truncate(1);
    } else {
        runs.retain(|run| run.start.id.contains(typed));
    }
    let ids: Vec<_> = runs.iter().map(|run| run.start.id.clone()).collect();
    match runs.pop() {
        Some(run) if runs.is_empty() => Ok(run),
        Some(_) => Err(Failure::new(
            format!("more than one run has `{typed}` in its id"),
            format!("give one of {}", some_of(&ids)),
        )),
        None => Err(Failure::new(
            format!("this repository has no record of a run `{typed}`"),
            "`shepherd log` lists the runs".to_owned(),
        )),
    }
}

fn facts(run: &Summary) -> Value {
    json!({
        "id": run.start.id,
        "started": timestamp(run.start.at),
        "ms": run.ms,
        "recipe": run.start.recipe,
        "subject": run.start.subject,
        "outcome": run.outcome(),
        "findings": run.findings.len(),
        "cost": run.cost(),
    })
}
