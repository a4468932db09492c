//! `shepherd stats`.

use std::time::Duration;

use shepherd_engine::log::{Logs, now, timestamp};
use shepherd_engine::stats::{self, Repeated, Row, Stats};
use shepherd_text::{count, one_line, some_of};

use super::pull::{Connection, forge_url, sites};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::progress::Progress;
use crate::terminal::{BOLD, DIM, columns, inert, note, out, out_json};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// How far back to count, such as 12h, 30d or 8w
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = humantime::parse_duration)]
    since: Duration,

    /// Count the forge's pull requests, wherever they were reviewed, and not this machine's runs
    #[arg(long)]
    pulls: bool,

    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let now = now();
    let since = now.saturating_sub(arguments.since.as_secs());
    let (stats, unit) = if arguments.pulls {
        (from_the_forge(invocation, since, now)?, "pull request")
    } else {
        let runs =
            Logs::of(&invocation.environment.folders(), &invocation.repository()?).summaries()?;
        (stats::of_local_runs(&runs, &invocation.findings()?.dismissed()?, since, now), "run")
    };
    if arguments.json {
        out_json(&stats)?;
    } else {
        stats.notes.iter().for_each(|text| note(text));
        let counted = count(stats.counted, unit);
        out(format_args!("{counted} since {:.10}\n{}", timestamp(since), render(&stats)))?;
    }
    Ok(Exit::Done)
}

fn from_the_forge(invocation: &Invocation, since: u64, now: u64) -> Result<Stats, Failure> {
    let remote = invocation.repository()?.remote().ok_or_else(|| {
        let hint = "add one, or leave out --pulls to count this machine's runs".to_owned();
        Failure::new("this repository has no remote", hint)
    })?;
    let sites = sites(invocation)?;
    let repo = sites.repo(&forge_url(invocation, &sites, &remote))?;
    let view = Progress::on_stderr().view();
    let connection = Connection::open(invocation, repo, &cancel_on_signals()?, view.clone())?;
    Ok(stats::of_pulls(&connection.forge, since, now, &*view)?)
}

fn render(stats: &Stats) -> String {
    if stats.counted == 0 {
        return String::new();
    }
    let mut text = String::new();
    let tables =
        [("lens or role", &stats.by_lens), ("model", &stats.by_model), ("week of", &stats.by_week)];
    for (name, rows) in tables {
        let heading = [
            name,
            "cost",
            "calls",
            "found",
            "fixed",
            "dismissed",
            "refuted",
            "ignored",
            "open",
            "gone",
        ];
        let rows = rows.iter().map(|(name, row)| (name.as_str(), row));
        let total = (name == "week of").then_some(("total", &stats.total));
        text += &format!("\n{}", columns(heading, rows.chain(total).map(cells)));
    }
    if !stats.dismissed_repeatedly.is_empty() {
        text += &format!("\n{BOLD}Dismissed again and again{BOLD:#}\n");
        text.extend(stats.dismissed_repeatedly.iter().map(repeated));
        text += &format!(
            "{DIM}These rules are drafts. Post one on any pull request, or add its text to REVIEW.md.{DIM:#}\n"
        );
    }
    text
}

fn cells((name, row): (&str, &Row)) -> [String; 10] {
    let Row { cost, found, fixed, dismissed, refuted, ignored, open, gone } = row;
    let spent = if cost.calls == 0 { "-".to_owned() } else { cost.to_string() };
    let cells: [&dyn ToString; 10] =
        [&name, &spent, &cost.calls, found, fixed, dismissed, refuted, ignored, open, gone];
    cells.map(ToString::to_string)
}

fn repeated(Repeated { title, times, paths, rule, .. }: &Repeated) -> String {
    let paths = one_line(&some_of(&Vec::from_iter(paths.iter().cloned())));
    inert(&format!("  {times} times: {title} ({paths})\n    /shepherd remember {rule}\n"))
        .into_owned()
}
