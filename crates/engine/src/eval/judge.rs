//! Asks a model whether a finding on a bug's lines is about that bug. It can only strike one out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shepherd_agent::Variant;
use shepherd_code::paths::is_test_or_docs;
use shepherd_code::sources::Sources;
use shepherd_repo::Result;
use shepherd_text::{quoted, shorten};

use super::case::Loaded;
use super::measure::StartRun;
use super::results::{Reported, Side};
use crate::prompt::view::View;
use crate::run::Run;
use crate::runner::{Decision, Failure, Job, Opinion, Site};

pub(super) const SYSTEM: &str = include_str!("judge.md");
/// Of a fix's message, and of its diff, which in a case written by hand may be of any size.
const MAX_CHARS: usize = 12_000;

/// The same for every configuration, so that their scores can be compared.
pub struct Judge<'a> {
    pub model: String,
    pub start: StartRun<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ruling {
    /// The judge's reason, if the finding is about something else.
    pub struck_out: Option<String>,
}

/// `None` if the case does not say what its bug is.
pub(super) fn question(
    run: &Run,
    loaded: &Loaded,
    side: Side,
    finding: &Reported,
) -> Result<Option<String>> {
    let mut text = format!("The known bug:\n\n{}\n\n", quoted(&loaded.case.description));
    match &loaded.fix {
        Some((commit, change)) => {
            let message = quoted(&shorten(&run.masker.mask(&commit.message), MAX_CHARS));
            let sources = Sources::new(Arc::clone(change), run.masker.clone());
            let code = change.files.iter().filter(|file| !is_test_or_docs(&file.path));
            let diff = code.map(|file| Ok(View::whole(file, &sources)?.text()));
            let diff = diff.collect::<Result<String>>()?;
            text += &format!(
                "The commit that fixed it:\n\n{message}\n\n{}\n\n",
                shorten(&diff, MAX_CHARS)
            );
        }
        None if loaded.case.description.is_empty() => return Ok(None),
        None => {}
    }
    text += match side {
        Side::Culprit => "The finding is from a review of the older commit that brought the bug.",
        Side::Fix => {
            "The finding is from a review of the fix. Accept it only if it says that this very bug is there."
        }
    };
    let Reported { title, body, quote, .. } = finding;
    let finding = quoted(&format!("{}: {title}\n\n{body}\n\n{quote}", finding.location()));
    Ok(Some(format!("{text}\n\n{finding}\n")))
}

pub(super) fn ask(
    run: &Run,
    model: &str,
    loaded: &Loaded,
    question: &str,
) -> Result<Ruling, Failure> {
    let change = loaded.fix.as_ref().map_or(&loaded.culprit, |(_, fix)| fix);
    let job = Job {
        step: "eval",
        role: "judge",
        scope: loaded.case.location.path.to_string(),
        variant: Variant::Review,
        thinking: None,
        site: Site::Change(Arc::clone(change)),
        system: SYSTEM,
        shared: "",
        own: question,
    };
    let Opinion { decision, reason } = run.dispatcher.ask(&job, &[model])?.value;
    let struck_out = (decision == Decision::Reject).then(|| run.masker.mask(&reason).into_owned());
    Ok(Ruling { struck_out })
}
