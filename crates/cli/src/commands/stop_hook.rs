//! `shepherd init --hook`, and `shepherd stop-hook`, which it installs.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use shepherd_engine::runner::IN_A_RUNNER;
use shepherd_engine::stop_hook::{MAX_HANDBACKS, Reply, Stop, settings};

use super::review::{Request, run_recipe};
use crate::failure::{Exit, Failure};
use crate::generated;
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::terminal::{GOOD, out, out_json};

/// The input holds the agent's last message, which can be long.
const MAX_INPUT_BYTES: u64 = 16 << 20;

/// Changes no file unless both can be read.
pub(crate) fn install(root: &Path) -> Result<(), Failure> {
    let merge = |path: &'static str| {
        let text = match std::fs::read_to_string(root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            text => text.map_err(|error| error.to_string()),
        };
        text.and_then(|text| settings::with_hook(&text)).map(|text| (path, text)).map_err(|why| {
            let hint = "make it plain JSON in UTF-8, and run this again".to_owned();
            Failure::new(
                format!("cannot add the hook to {path}, so nothing was changed: {why}"),
                hint,
            )
        })
    };
    for (path, merged) in settings::FILES.into_iter().map(merge).collect::<Result<Vec<_>, _>>()? {
        match merged {
            Some(text) => {
                generated::rewrite(root, path, &text)?;
                out(format_args!("{GOOD}Added{GOOD:#} the stop hook to {path}\n"))?;
            }
            None => out(format_args!("{path} has the stop hook already\n"))?,
        }
    }
    out(format_args!(
        "Before Claude Code or Codex ends a turn, shepherd reviews the local change on your models,\n\
         and hands back what blocks, up to {MAX_HANDBACKS} times. In Codex, first trust the hook with /hooks.\n"
    ))
}

/// Always exits 0: to the agent, our status for a failure would mean that it must go on.
pub(crate) fn run(invocation: impl Fn() -> Result<Invocation, Failure>) -> Result<Exit, Failure> {
    let reply = answer(invocation).unwrap_or_else(|Failure { message, hint, .. }| {
        let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        Reply::tell(&format!("nothing was reviewed: {message}{hint}"))
    });
    let _ = out_json(&reply.to_json());
    Ok(Exit::Done)
}

fn answer(invocation: impl Fn() -> Result<Invocation, Failure>) -> Result<Reply, Failure> {
    let stop = serde_json::from_reader::<_, Stop>(std::io::stdin().lock().take(MAX_INPUT_BYTES))
        .map_err(|error| Failure::new(format!("stdin is not a Stop event: {error}"), None))?;
    if std::env::var_os(IN_A_RUNNER).is_some() || stop.is_planning() {
        return Ok(Reply::Nothing);
    }
    let (invocation, cancel) = (invocation()?, cancel_on_signals()?);
    let report =
        run_recipe(&invocation, Some("review"), &Request::default(), &cancel, Arc::new(|_| {}))?;
    if cancel.is_cancelled() {
        return Ok(Reply::tell("the review was interrupted"));
    }
    Ok(stop.answer(&report, &invocation.environment.folders()))
}
