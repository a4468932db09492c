//! Asks a model that did not write a patch whether it may land.

use std::sync::Arc;

use shepherd_agent::Variant;
use shepherd_code::sources::Sources;
use shepherd_guard::doubts::Doubts;
use shepherd_ledger::{Fix, Proof};
use shepherd_policy::{Ladder, Role};
use shepherd_repo::Change;
use shepherd_text::quoted;

use super::Fixer;
use crate::base::Result;
use crate::prompt::view::View;
use crate::runner::{Decision, Failure, Job, Opinion, Site};

const SYSTEM: &str = include_str!("prompts/validator.md");

pub(super) enum Validation {
    Accepted {
        model: String,
    },
    Rejected(String),
    /// No model could or would say, so a person must.
    Undecided(String),
    Stopped(Failure),
}

pub(super) fn validate(
    fixer: &Fixer,
    patch: &Change,
    fix: &Fix,
    doubts: &Doubts,
) -> Result<Validation> {
    let Fixer { run, ladder, assignment, .. } = *fixer;
    let sources =
        Sources::new(Arc::new(Change::between(&patch.base, &patch.head)?), run.masker.clone());
    let job = Job {
        step: assignment.step.name(),
        role: Role::Validator.name(),
        scope: assignment.scope.clone(),
        variant: Variant::Review,
        thinking: None,
        site: Site::Change(sources.change.clone()),
        system: SYSTEM,
        shared: "",
        own: &question(&assignment.brief, &sources, fix, &doubts.reasons)?,
    };
    let mut models = validators(ladder, &fix.written_by);
    models.retain(|model| run.dispatcher.is_set_up(model));
    if models.is_empty() && !doubts.need_a_second_model {
        run.recorder.note(format!(
            "{} validated its own fix in a fresh context, as there is no second model",
            fix.written_by
        ));
        models.push(fix.written_by.clone());
    }
    let mut why_not =
        "there is no second model; for later fixes, `--ladder` can name one".to_owned();
    while !models.is_empty() {
        let answer = match run.dispatcher.ask::<Opinion>(&job, &models) {
            Ok(answer) => answer,
            Err(failure @ (Failure::NoAnswer(_) | Failure::Overflow)) => {
                why_not = failure.to_string();
                break;
            }
            // A held patch is never retried, so an outage must not make one.
            Err(failure) => return Ok(Validation::Stopped(failure)),
        };
        let (model, reason) = (answer.model, run.masker.mask(&answer.value.reason).into_owned());
        match answer.value.decision {
            Decision::Accept => return Ok(Validation::Accepted { model }),
            Decision::Reject => {
                return Ok(Validation::Rejected(format!("{model} rejected its patch: {reason}")));
            }
            Decision::Unsure => why_not = format!("{model} was unsure: {reason}"),
        }
        models = models.into_iter().skip_while(|listed| *listed != model).skip(1).collect();
    }
    let reasons: Vec<_> = doubts.reasons.iter().filter_map(|it| it.lines().next()).collect();
    Ok(Validation::Undecided(match doubts.need_a_second_model {
        true => format!(
            "a second model must accept it, because {}. But {why_not}",
            reasons.join(", and ")
        ),
        false => format!("no validator accepted it: {why_not}"),
    }))
}

/// The pin, then the rungs above the author; from the top, the strongest other model.
fn validators(ladder: &Ladder, author: &str) -> Vec<String> {
    let pin = ladder.pins().get(Role::Validator.name()).map(|pin| pin.value.as_str());
    let above = ladder.climb(author).iter().map(String::as_str);
    let other = ladder.strongest_other(&[author]).filter(|_| ladder.above(author).is_none());
    let mut models: Vec<String> = Vec::new();
    for model in pin.into_iter().chain(above).chain(other) {
        if model != author && models.iter().all(|listed| listed != model) {
            models.push(model.to_owned());
        }
    }
    models
}

/// The author's own account of the patch is left out: it would only argue for it.
fn question(brief: &str, sources: &Sources, fix: &Fix, doubts: &[String]) -> Result<String> {
    let mut text = format!("What the patch was written for:\n{}\nThe patch:\n", quoted(brief));
    for file in &sources.change.files {
        text += &View::whole(file, sources)?.text();
    }
    text += "\nWhat was run on it:\n";
    if fix.proof == Proof::Proved {
        text +=
            "- A test that fails without the patch passes with it. It tries only some inputs.\n";
    }
    text += &match fix.checks.as_slice() {
        [] => "- No check passes with it.\n".to_owned(),
        checks => format!("- These checks pass with it: {}.\n", checks.join(", ")),
    };
    if !doubts.is_empty() {
        text += &format!("\nTake care, because:\n{}", quoted(&doubts.join("\n")));
    }
    Ok(text + "\nDoes it remove the cause for all inputs, and keep everything else as it was?\n")
}
