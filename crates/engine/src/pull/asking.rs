//! Asks a model for words that people will read: an answer, or what a change does.

use serde_json::{Value, json};
use shepherd_agent::Variant;
use shepherd_ledger::{Finding, Record};
use shepherd_model::Thinking;
use shepherd_policy::Role;
use shepherd_repo::Result;
use shepherd_text::{one_line, quoted, shorten};

use crate::prompt::view::View;
use crate::run::{Run, Subject};
use crate::runner::lenient::Fields;
use crate::runner::{Failure, Job, Site, Submission};

const ANSWER: &str = include_str!("prompts/answer.md");
const REMARK: &str = include_str!("prompts/remark.md");
const OVERVIEW: &str = include_str!("prompts/overview.md");

const MAX_ANSWER_CHARS: usize = 1_500;
const MAX_LINES: usize = 6;
const MAX_FINDINGS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stance {
    Objects,
    Agrees,
    Other,
}

pub(super) struct Response {
    pub(super) stance: Stance,
    pub(super) answer: String,
}

struct Words(String);

struct Overview(Vec<String>);

pub(super) struct Asking<'a> {
    pub(super) run: &'a Run,
    pub(super) subject: &'a Subject,
    /// The public one.
    pub(super) record: &'a Record,
}

impl Asking<'_> {
    /// What a person makes of a finding, and an answer if they asked something.
    pub(super) fn about_remark(
        &self,
        finding: Option<&Finding>,
        thread: &str,
        remark: &str,
    ) -> Result<Result<Response, Failure>> {
        let own = format!("{thread}The comment to answer:\n{}\n{REMARK}", quoted(remark));
        self.ask(Role::Verifier, ANSWER, &self.background(finding)?, &own)
    }

    pub(super) fn question(
        &self,
        finding: Option<&Finding>,
        thread: &str,
        question: &str,
    ) -> Result<Result<String, Failure>> {
        let own = format!("{thread}The question to answer:\n{}", quoted(question));
        let words = self.ask(Role::Verifier, ANSWER, &self.background(finding)?, &own)?;
        Ok(words.map(|Words(answer)| answer))
    }

    pub(super) fn overview(&self) -> Result<Result<Vec<String>, Failure>> {
        let lines = self.ask(Role::Router, OVERVIEW, &self.change()?, "Introduce this change.")?;
        Ok(lines.map(|Overview(lines)| lines))
    }

    fn ask<T: Submission>(
        &self,
        seat: Role,
        system: &str,
        shared: &str,
        own: &str,
    ) -> Result<Result<T, Failure>> {
        let job = Job {
            step: "conversation",
            role: if seat == Role::Router { "summary" } else { "answer" },
            scope: "the pull request".to_owned(),
            variant: Variant::Review,
            thinking: Some(Thinking::Low),
            site: Site::Change(self.subject.change.clone()),
            system,
            shared,
            own,
        };
        Ok(self.run.dispatcher.ask(&job, &self.run.models_for(&seat)).map(|answer| answer.value))
    }

    /// One finding and its code, or else the whole change and its findings.
    fn background(&self, finding: Option<&Finding>) -> Result<String> {
        let state = |it: &Finding| {
            format!(
                "{} {} at {}, {}: {}",
                it.id,
                it.severity,
                it.location(),
                it.status.name(),
                it.title
            )
        };
        let Some(finding) = finding else {
            let findings = self.record.findings();
            let lines = Vec::from_iter(findings.iter().take(MAX_FINDINGS).map(state)).join("\n");
            return Ok(format!("{}\nThe review's findings:\n{}\n", self.change()?, quoted(&lines)));
        };
        let mut text = String::new();
        if let Some(place) = finding.place.as_ref().filter(|it| self.run.may_show(&it.path)) {
            let sources = self.subject.sources(self.run);
            text += &View::around(&place.path, place.line..=place.end_line, &sources)?.text();
        }
        let words = format!("{}\n{}\n({})", state(finding), finding.body, finding.evidence());
        Ok(format!("{text}\nThe finding:\n{}\n", quoted(&words)))
    }

    fn change(&self) -> Result<String> {
        let Self { run, subject, record } = self;
        let reviewed = record.review.iter().flat_map(|review| &review.coverage);
        let reviewed = reviewed.filter(|it| it.status == shepherd_ledger::Coverage::Reviewed);
        let files = reviewed.filter_map(|it| subject.change.file(&it.path));
        let description = quoted(subject.description.as_deref().unwrap_or_default());
        let diff = View::of_files(files, &subject.sources(run))?;
        Ok(format!("What people wrote about the change:\n{description}{diff}"))
    }
}

fn object(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

impl Submission for Words {
    const DESCRIPTION: &'static str = "Hand in your answer. This ends your work.";

    fn schema() -> Value {
        object(json!({"answer": {"type": "string"}}))
    }

    fn read(value: &Value) -> Result<Self, String> {
        Ok(Self(shorten(Fields::of(value)?.required_text("answer")?, MAX_ANSWER_CHARS)))
    }

    fn lets_pass(&self) -> bool {
        false
    }
}

impl Submission for Response {
    const DESCRIPTION: &'static str = Words::DESCRIPTION;

    fn schema() -> Value {
        let stance = json!({"type": "string", "enum": ["objects", "agrees", "other"]});
        object(json!({"stance": stance, "answer": {"type": "string"}}))
    }

    fn read(value: &Value) -> Result<Self, String> {
        let stances =
            [("objects", Stance::Objects), ("agrees", Stance::Agrees), ("other", Stance::Other)];
        let stance = Fields::of(value)?.choice("stance", &stances)?;
        let answer = if stance == Stance::Other { Words::read(value)?.0 } else { String::new() };
        Ok(Self { stance, answer })
    }

    fn lets_pass(&self) -> bool {
        self.stance == Stance::Agrees
    }
}

impl Submission for Overview {
    const DESCRIPTION: &'static str = "Hand in your introduction. This ends your work.";

    fn schema() -> Value {
        object(json!({"lines": {"type": "array", "items": {"type": "string"}}}))
    }

    fn read(value: &Value) -> Result<Self, String> {
        let items = Fields::of(value)?.list("lines").unwrap_or_default();
        let lines =
            items.iter().filter_map(Value::as_str).map(one_line).filter(|it| !it.is_empty());
        match Vec::from_iter(lines.take(MAX_LINES)) {
            lines if lines.is_empty() => Err("`lines` must list three to six sentences".to_owned()),
            lines => Ok(Self(lines)),
        }
    }

    fn lets_pass(&self) -> bool {
        false
    }
}
