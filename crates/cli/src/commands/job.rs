//! `shepherd ci-job`, which `action.yml` runs: one iteration on the pull request that an event is about.

mod annotations;
mod event;
mod record;
mod status;

use std::fs::{self, OpenOptions};
use std::io::Write;

use shepherd_engine::pull::{STATUS, is_command};
use shepherd_engine::report::{Report, to_markdown};
use shepherd_exec::Tier;
use shepherd_forge::{Access, Forge};
use shepherd_model::Cancel;

use self::annotations::Annotation;
use self::event::{About, Trigger};
use super::pull::{self, Connection};
use super::review::{Caller, Request};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::progress::Progress;
use crate::recording::KeptSlot;
use crate::report::Output;
use crate::terminal::{self, out};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The pull request's number [default: the one that the event is about]
    #[arg(long, value_name = "NUMBER")]
    pull: Option<u64>,

    /// The steps to run [default: the recipe that the fix mode selects]
    #[arg(long, value_name = "NAME")]
    recipe: Option<String>,

    /// Wait for CI, where its end starts no job. Never for a fork's or an outsider's pull request
    #[arg(long)]
    watch: bool,

    /// When to hand the run's record to the workflow, for upload
    #[arg(long, value_enum, default_value = "private")]
    record: record::Upload,
}

const NO_MODEL: &str = "no model is set up: add ANTHROPIC_API_KEY or OPENAI_API_KEY as a secret";
const NO_SECRETS_FOR_DEPENDABOT: &str = "Dependabot's own events get no Actions secrets. The review \
    follows when CI ends or a writer comments `/shepherd run`, or at once if the model's key is a \
    Dependabot secret too";
const JOB_IS_NAMED_AS_STATUS: &str = "this job is named `shepherd`, as the commit status is, so a \
    skipped job can pass a required `shepherd` check: rename it to `loop` in the workflow";

enum Ending {
    Ran(Box<Report>),
    /// With the reason.
    Skipped(String),
    /// A merge queue asked for a pull request's verdict. With the answer.
    Queued(String),
}

/// The verdict is the commit status, so the job fails only if it could not do its work.
pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    // The runner obeys commands in what we print, and some of that is outside text.
    let pause = format!("{:032x}", fastrand::u128(..));
    out(format_args!("::stop-commands::{pause}\n"))?;
    let kept = KeptSlot::default();
    let ending = work(invocation, arguments, &kept, &cancel);
    if let Some(kept) = kept.get() {
        let handed = record::outputs(arguments.record, kept, &invocation.environment)
            .and_then(|text| append(invocation, "GITHUB_OUTPUT", &text).map_err(|it| it.message));
        handed.unwrap_or_else(|why| terminal::note(&format!("the record is not uploaded: {why}")));
    }
    if let Err(failure) = &ending {
        terminal::report_failure(failure);
    }
    out(format_args!("::{pause}::\n"))?;

    let is = |name, value| invocation.environment.variable(name).as_deref() == Some(value);
    let lacks_secrets = is("GITHUB_ACTOR", "dependabot[bot]")
        && invocation
            .environment
            .variable("GITHUB_EVENT_NAME")
            .is_some_and(|event| event.starts_with("pull_request"));
    let (outcome, summary, mut notes, exit) = match &ending {
        Ok(Ending::Ran(report)) => {
            let mut notes = annotations::of(report);
            let exit = if cancel.is_cancelled() {
                Exit::Interrupted
            } else if report.has_model {
                Exit::Done
            } else if lacks_secrets {
                notes.insert(0, Annotation::notice(NO_SECRETS_FOR_DEPENDABOT));
                Exit::Done
            } else {
                notes.insert(0, Annotation::error(NO_MODEL));
                Exit::CouldNotStart
            };
            (report.outcome.name(), to_markdown(report), notes, exit)
        }
        Ok(Ending::Skipped(reason)) => {
            let summary = format!("### shepherd: skipped\n\nNothing was run: {reason}.\n");
            ("skipped", summary, vec![Annotation::notice(reason)], Exit::Done)
        }
        Ok(Ending::Queued(answer)) => {
            let summary = format!("### shepherd: merge queue\n\nNothing was run: {answer}.\n");
            ("skipped", summary, vec![Annotation::notice(answer)], Exit::Done)
        }
        Err(failure) => {
            let hint = failure.hint.iter().map(|hint| format!("\n{hint}"));
            out(Annotation::error(&(failure.message.clone() + &hint.collect::<String>())))?;
            return Ok(failure.exit);
        }
    };
    if is("GITHUB_JOB", STATUS) && !is("GITEA_ACTIONS", "true") {
        notes.insert(0, Annotation::warning(JOB_IS_NAMED_AS_STATUS));
    }
    notes.iter().try_for_each(out)?;
    append(invocation, "GITHUB_STEP_SUMMARY", &summary)?;
    append(invocation, "GITHUB_OUTPUT", &format!("outcome={outcome}\n"))?;
    Ok(exit)
}

fn work(
    invocation: &Invocation,
    arguments: &Arguments,
    kept: &KeptSlot,
    cancel: &Cancel,
) -> Result<Ending, Failure> {
    let required = |name: &str| {
        let hint = "outside a CI job, use `shepherd run PR`".to_owned();
        invocation
            .environment
            .variable(name)
            .ok_or_else(|| Failure::new(format!("{name} is not set"), hint))
    };
    let server = required("GITHUB_SERVER_URL")?;
    let url = format!("{}/{}", server.trim_end_matches('/'), required("GITHUB_REPOSITORY")?);
    let progress = Progress::on_stderr();
    let repo = pull::sites(invocation)?.repo(&url)?;
    let forge = Connection::open(invocation, repo, cancel, progress.view())?.forge;

    let trigger = match arguments.pull {
        Some(_) => None,
        None => Some(read_event(&required("GITHUB_EVENT_PATH")?)?),
    };
    let number = match trigger.as_ref().map(|trigger| &trigger.about) {
        None => arguments.pull,
        Some(About::Pull(number)) => Some(*number),
        Some(About::Commit(commit)) => forge.open_pull_at(commit)?,
        Some(About::MergeGroup { pull, commit }) => {
            return status::answer_queue(&forge, *pull, commit).map(Ending::Queued);
        }
        Some(About::Nothing) => None,
    };
    let Some(number) = number else {
        return Ok(Ending::Skipped("the event is about no open pull request".to_owned()));
    };
    let support = invocation.environment.sandbox().support().clone();
    let pull = forge.pull(number)?;
    // Any reader can open a pull request between two branches that others wrote.
    let is_trusted = !pull.from_fork
        && (pull.author.is_bot || forge.access(&pull.author.login)? == Access::Write);
    if !is_trusted
        && !trigger.as_ref().map_or(Ok(true), |trigger| is_writers_command(&forge, trigger))?
    {
        let reason = "a fork's or an outsider's pull request waits for `/shepherd run` from someone with write access";
        status::mark_waiting(&forge, &pull)?;
        return Ok(Ending::Skipped(reason.to_owned()));
    }
    if pull.from_fork {
        if support.tier != Tier::Full {
            return Err(Failure::new(
                "a fork's code needs the sandbox's full tier",
                support.upgrade,
            ));
        }
    } else if let Some(upgrade) = support.upgrade.filter(|_| support.tier != Tier::Full) {
        terminal::progress(format_args!("The sandbox's full tier is off. {upgrade}"));
    }

    // A watch would go on to the next push, which no writer has asked for.
    let caller = Caller::Job { watches: arguments.watch && is_trusted };
    let request = Request { yes: true, caller, record: kept.clone(), ..Request::default() };
    let (named, recipe) = (format!("{url}/pull/{number}"), arguments.recipe.as_deref());
    let report = pull::run_recipe(invocation, &named, recipe, &request, cancel, progress.view());
    progress.clear();
    let report = report?;
    Output::default().print(&report)?;
    Ok(Ending::Ran(Box::new(report)))
}

fn read_event(path: &str) -> Result<Trigger, Failure> {
    let unreadable = |error: &dyn std::fmt::Display| {
        Failure::new(format!("cannot read the event in {path}: {error}"), None)
    };
    let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
    Ok(Trigger::of(&serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?))
}

fn is_writers_command(forge: &Forge, trigger: &Trigger) -> Result<bool, Failure> {
    let Some((login, text)) = &trigger.comment else { return Ok(false) };
    Ok(is_command(text) && forge.access(login)? == Access::Write)
}

/// Adds to the file that the runner names in `variable`, if it has one.
fn append(invocation: &Invocation, variable: &str, text: &str) -> Result<(), Failure> {
    let Some(path) = invocation.environment.variable(variable) else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Failure::new(format!("cannot write {path}: {error}"), None))
}
