//! `shepherd apply`.

use std::sync::Arc;

use shepherd_engine::local;

use crate::checkout::{Checkout, PolicyFrom};
use crate::failure::{Exit, Failure};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::terminal::{inert, out};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The finding's id, or the start of it
    id: String,
}

pub(crate) fn run(invocation: &Invocation, arguments: &Arguments) -> Result<Exit, Failure> {
    let cancel = cancel_on_signals()?;
    let checkout = Checkout::open(invocation, PolicyFrom::LastFetch, &cancel)?;
    // A patch needs only the files, and HEAD is a base that every repository has.
    let change = checkout.capture(checkout.repository.head()?.map(|_| "HEAD"))?;
    let run = invocation.start_run(checkout, &cancel, Arc::new(|_| {}));
    let fix = local::apply(&run, change, &arguments.id)?;
    let paths: Vec<_> = fix.paths.iter().map(ToString::to_string).collect();
    out(format_args!(
        "Applied {} to {}\nYour word overrules this:\n{}Nothing is committed. `shepherd review` reads what changed, and `shepherd undo` takes it back.\n",
        fix.id,
        inert(&paths.join(", ")),
        textwrap::indent(&(inert(&fix.reasons().join("\n")).to_string() + "\n"), "  ")
    ))?;
    Ok(Exit::Done)
}
