//! `shepherd eval mine`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use shepherd_engine::eval::{self, Case, Mining, Store};
use shepherd_model::Cancel;

use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::progress::Progress;
use crate::terminal;

const DEFAULT: Mining = Mining { limit: 30, test_time: Duration::from_secs(120) };

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Arguments {
    /// Stop after this many cases, the newest first [default: 30]
    #[arg(long, value_name = "N")]
    limit: Option<NonZero<usize>>,

    /// Write the cases to this file, as JSON Lines [default: stdout]
    #[arg(long, value_name = "FILE", value_parser = super::output_file)]
    out: Option<PathBuf>,

    /// How long one fix's tests may run on older commits. With 0, only blame is used [default: 120]
    #[arg(long, value_name = "N")]
    test_seconds: Option<u64>,
}

pub(super) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let checkout = super::open(invocation, PolicyFrom::LastFetch, &cancel)?;
    let cases = find(invocation, checkout, arguments, &cancel)?;
    match &arguments.out {
        Some(path) if cases.is_empty() => {
            terminal::note(&format!("{} was not written", path.display()))
        }
        Some(path) => super::write(path, &Case::to_json_lines(&cases))?,
        None => terminal::out(Case::to_json_lines(&cases))?,
    }
    Ok(if cancel.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

/// Mines the default branch, says what came of it, and keeps the cases for `eval run`.
pub(super) fn find(
    invocation: &Invocation,
    checkout: Checkout,
    arguments: &Arguments,
    cancel: &Cancel,
) -> Result<Vec<Case>, Failure> {
    let tip = checkout.default_branch.commit.clone().ok_or_else(|| {
        Failure::new(
            "this repository has no commit",
            "run this in one that has a history".to_owned(),
        )
    })?;
    let mining = Mining {
        limit: arguments.limit.map_or(DEFAULT.limit, NonZero::get),
        test_time: arguments.test_seconds.map_or(DEFAULT.test_time, Duration::from_secs),
    };
    let mut run = invocation.start_run(checkout, cancel, Progress::on_stderr().view());
    let mined = eval::mine(&mut run, &tip, &mining)?;
    mined.summary().iter().for_each(terminal::progress);
    if run.repository.is_shallow() {
        terminal::note("this clone is shallow; `git fetch --unshallow` brings in the older bugs");
    }
    if !mined.cases.is_empty() && !cancel.is_cancelled() {
        Store::of(&run).keep_cases(&mined.cases)?;
    }
    Ok(mined.cases)
}
