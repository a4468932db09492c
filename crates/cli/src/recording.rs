//! Keeps the record of a run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use shepherd_engine::log::Recording;
use shepherd_engine::report::Report;
use shepherd_engine::run::Run;
use shepherd_policy::Scope;

use crate::failure::Failure;

#[derive(Debug, Clone)]
pub(crate) struct Kept {
    pub(crate) file: PathBuf,
    /// A personal lens's text and findings may be anywhere in it, so it is for the user alone.
    pub(crate) is_personal: bool,
}

/// Where a caller learns of the record, even if the run fails.
pub(crate) type KeptSlot = Arc<OnceLock<Kept>>;

/// Does `work` on record. A record that cannot be written costs the run a note, and nothing else.
pub(crate) fn recorded(
    run: &Run,
    recipe: &str,
    subject: &str,
    slot: &KeptSlot,
    work: impl FnOnce() -> Result<Report, Failure>,
) -> Result<Report, Failure> {
    let recording = Recording::start(run, recipe, subject);
    let mut result = work();
    match recording.finish(result.as_ref().map_err(|failure| failure.message.as_str())) {
        Ok(file) => {
            let is_personal = run.team.lenses.iter().any(|lens| lens.scope == Scope::Personal);
            slot.get_or_init(|| Kept { file, is_personal });
        }
        Err(why) => result.iter_mut().for_each(|report| report.notes.push(why.clone())),
    }
    result
}
