//! What reviewers hand in.

use serde_json::{Value, json};
use shepherd_ledger::Severity;
use shepherd_text::shorten;

use crate::runner::Submission;
use crate::runner::lenient::Fields;

const MAX_TITLE_CHARS: usize = 160;
pub(super) const MAX_BODY_CHARS: usize = 4_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Reviewed {
    pub(super) claims: Vec<Claim>,
    pub(super) delegations: Vec<Delegation>,
}

/// A finding as a reviewer stated it, before anything about it is checked.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Claim {
    pub(super) path: String,
    pub(super) line: Option<u32>,
    pub(super) quote: String,
    pub(super) severity: Severity,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) suggestion: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Delegation {
    pub(super) lens: String,
    pub(super) paths: Vec<String>,
    pub(super) reason: String,
}

impl Submission for Reviewed {
    const DESCRIPTION: &'static str = "Hand in your review. This ends your work.";

    fn schema() -> Value {
        let finding = json!({
            "type": "object",
            "properties": {
                "path": {"type": "string"},
                "line": {"type": "integer", "description": "Where the quote starts"},
                "quote": {"type": "string", "description": "The faulty line or few lines, copied exactly, without numbers or marks"},
                "severity": severity_schema(),
                "title": {"type": "string", "description": "What goes wrong, in one line"},
                "body": {"type": "string", "description": "The failing input, what happens, and what should"},
                "suggestion": {"type": "string", "description": "Code that replaces the quoted lines whole. Omit unless it is the complete fix"},
            },
            "required": ["path", "line", "quote", "severity", "title", "body"],
            "additionalProperties": false,
        });
        let delegation = json!({
            "type": "object",
            "properties": {
                "lens": {"type": "string"},
                "paths": {"type": "array", "items": {"type": "string"}},
                "reason": {"type": "string"},
            },
            "required": ["lens", "paths", "reason"],
            "additionalProperties": false,
        });
        json!({
            "type": "object",
            "properties": {
                "findings": {"type": "array", "items": finding},
                "delegate": {"type": "array", "items": delegation, "description": "Only if your lens asks for it"},
            },
            "required": ["findings"],
            "additionalProperties": false,
        })
    }

    fn read(value: &Value) -> Result<Self, String> {
        let fields = Fields::of(value)?;
        // An absent list is never "no findings": it may be an answer that was lost.
        let findings = fields
            .list("findings")
            .ok_or("`findings` must be a list; give [] if you found nothing")?;
        let claims = findings.iter().enumerate().map(|(index, item)| {
            read_claim(item).map_err(|problem| format!("finding {}: {problem}", index + 1))
        });
        let delegations = fields.list("delegate").unwrap_or_default();
        Ok(Self {
            claims: claims.collect::<Result<_, _>>()?,
            delegations: delegations.iter().map(read_delegation).collect::<Result<_, _>>()?,
        })
    }
}

fn read_claim(value: &Value) -> Result<Claim, String> {
    let fields = Fields::of(value)?;
    let body = fields.text("body").unwrap_or_default();
    let title =
        fields.text("title").or(body.lines().next()).ok_or("`title` must say what goes wrong")?;
    let claim = Claim {
        path: fields.required_text("path")?.to_owned(),
        line: fields.line("line"),
        quote: fields.raw_text("quote").unwrap_or_default().to_owned(),
        severity: read_severity(fields)?,
        title: shorten(&title.split_whitespace().collect::<Vec<_>>().join(" "), MAX_TITLE_CHARS),
        body: shorten(body, MAX_BODY_CHARS),
        // Models fill an optional field with "", so a blank one cannot mean "delete these lines".
        suggestion: fields
            .raw_text("suggestion")
            .filter(|text| !text.trim().is_empty())
            .map(str::to_owned),
    };
    if claim.line.is_none() && claim.quote.trim().is_empty() {
        return Err("give `line` and `quote`".to_owned());
    }
    Ok(claim)
}

fn read_delegation(value: &Value) -> Result<Delegation, String> {
    let fields = Fields::of(value).map_err(|problem| format!("`delegate`: {problem}"))?;
    let paths = fields.list("paths").unwrap_or_default();
    Ok(Delegation {
        lens: fields.required_text("lens")?.to_owned(),
        paths: paths.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        reason: shorten(fields.text("reason").unwrap_or_default(), MAX_TITLE_CHARS * 2),
    })
}

pub(super) fn severity_schema() -> Value {
    json!({"type": "string", "enum": Severity::WORST_FIRST.map(Severity::name)})
}

pub(super) fn read_severity(fields: Fields) -> Result<Severity, String> {
    fields.choice("severity", &Severity::WORST_FIRST.map(|severity| (severity.name(), severity)))
}
