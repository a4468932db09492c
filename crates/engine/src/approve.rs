//! The approval step: gates that are code, then one model that may only be stricter.

mod gates;

use serde::{Deserialize, Serialize};
use shepherd_agent::Variant;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Coverage, Finding, Record, Resolution, ReviewInputs, Severity, Status};
use shepherd_policy::Role;
use shepherd_text::{one_line, quoted, shorten};

pub(crate) use self::gates::{Gate, for_a_person, in_ledger};
use crate::base::Result;
use crate::prompt::view::View;
use crate::run::{Run, Subject};
use crate::runner::{Decision, Failure, Job, Opinion, Site};

const SYSTEM: &str = include_str!("approve/prompt.md");

const MAX_REASON_CHARS: usize = 600;
const MAX_BACKGROUND_CHARS: usize = 6_000;
/// Half of the context, at three characters a token, leaves the rest for the model's own reading.
const CHARS_PER_CONTEXT_TOKEN: f64 = 1.5;

/// A model's word on one head.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StampVerdict {
    pub(crate) head: String,
    #[serde(rename = "terms")]
    pub(crate) inputs: ReviewInputs,
    pub(crate) model: String,
    pub(crate) decision: Decision,
    pub(crate) reason: String,
    /// A real approval was given for it, or the forge refused one.
    pub(crate) submitted: bool,
}

/// The `stamp` pin, then the rung above the fixers and those above it, less every one of `writers`.
pub(crate) fn judges(run: &Run, writers: &[&str]) -> Vec<String> {
    let mut models = run.models_for(&Role::Stamp);
    models.retain(|model| !writers.contains(&model.as_str()));
    models
}

/// Asks the first of `models` that answers. It is shown nothing of the reviewers' conversations.
pub(crate) fn ask(
    run: &Run,
    subject: &Subject,
    record: &Record,
    models: &[String],
) -> Result<Result<StampVerdict, Failure>> {
    let windows = models.iter().filter_map(|model| run.dispatcher.context_window(model).ok());
    let room = (windows.min().unwrap_or_default() as f64 * CHARS_PER_CONTEXT_TOKEN) as usize;
    let (diff, background) = (diff(run, subject, record, room)?, background(subject, record));
    let head = subject.change.head_commit.as_ref();
    let job = Job {
        step: "stamp",
        role: Role::Stamp.name(),
        scope: head.map(|head| head.short().to_owned()).unwrap_or_default(),
        variant: Variant::Review,
        thinking: None,
        site: Site::Change(subject.change.clone()),
        system: SYSTEM,
        shared: &diff,
        own: &background,
    };
    let inputs = crate::review::inputs(run, &subject.change)?;
    Ok(run.dispatcher.ask::<Opinion>(&job, models).map(|answer| StampVerdict {
        head: head.map(ToString::to_string).unwrap_or_default(),
        inputs,
        model: answer.model,
        decision: answer.value.decision,
        reason: run.masker.mask(&shorten(&answer.value.reason, MAX_REASON_CHARS)).into_owned(),
        submitted: false,
    }))
}

/// The reviewed files' diffs as far as they fit, and the names of all others.
fn diff(run: &Run, subject: &Subject, record: &Record, room: usize) -> Result<String> {
    let sources = Sources::new(subject.change.clone(), run.masker.clone());
    let (mut shown, mut unshown) = (String::new(), String::new());
    for covered in record.review.iter().flat_map(|review| &review.coverage) {
        let Some(file) = subject.change.file(&covered.path) else { continue };
        let why = match &covered.status {
            Coverage::Skipped(skip) => skip.reason(),
            _ => match View::whole(file, &sources)?.text() {
                view if shown.len() + view.len() <= room => {
                    shown += &view;
                    continue;
                }
                _ => "no room here: read it with your tools",
            },
        };
        unshown += &format!("{} ({why})\n", file.path);
    }
    if !unshown.is_empty() {
        let unshown = quoted(&shorten(&unshown, MAX_BACKGROUND_CHARS));
        shown += &format!("\nAlso changed, and not shown:\n{unshown}");
    }
    Ok(shown)
}

fn background(subject: &Subject, record: &Record) -> String {
    let findings = record.findings();
    // A fix that a validator accepted is in the diff. The rest is somebody's word.
    let set_aside = |statuses: &[Status]| -> String {
        let counts = |it: &&Finding| {
            statuses.contains(&it.status) && it.severity >= Severity::Medium && !it.is_personal()
        };
        let lines = findings.iter().filter(counts).filter_map(|finding| {
            let Resolution { actor, reason, .. } = finding.resolution.as_ref()?;
            let is_landed = record.fixes.iter().any(|fix| fix.id == finding.id && fix.has_landed());
            let (severity, place, title) = (finding.severity, finding.location(), &finding.title);
            let reason = shorten(reason, MAX_REASON_CHARS / 2);
            let is_word =
                finding.status != Status::Fixed || !(is_landed || finding.origin.is_detector());
            is_word.then(|| format!("{severity} at {place}: {title} (by {actor}: {reason})\n"))
        });
        lines.collect()
    };
    let gaps = record.review.iter().flat_map(|review| &review.test_gaps).flat_map(|gaps| {
        let survivors = gaps.survivors.iter().map(|it| {
            format!("{}:{}: {}: {}", it.path, it.line, it.sentence(), one_line(&it.before))
        });
        gaps.summary().into_iter().chain(gaps.about_the_old_code()).chain(survivors)
    });
    let sections = [
        ("What people wrote about the change", subject.description.clone().unwrap_or_default()),
        ("The issues that it is said to close", subject.issues.clone().unwrap_or_default()),
        ("Findings that were dismissed", set_aside(&[Status::Dismissed])),
        (
            "Findings that verifiers refuted, or found fixed",
            set_aside(&[Status::Refuted, Status::Fixed]),
        ),
        (
            "What came of breaking each changed line and running the tests",
            Vec::from_iter(gaps).join("\n"),
        ),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty()).map(|(heading, text)| {
        format!("{heading}, as data:\n{}\n", quoted(&shorten(text, MAX_BACKGROUND_CHARS)))
    });
    sections.chain(["May this change be merged as it is?".to_owned()]).collect()
}
