//! What reviewers hand in.

mod gather;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};
use shepherd_ledger::Severity;
use shepherd_text::shorten;

pub(super) use self::gather::Gathered;
use crate::runner::Submission;
use crate::runner::lenient::{Fields, unquoted};

const MAX_TITLE_CHARS: usize = 160;
pub(super) const MAX_BODY_CHARS: usize = 4_000;

/// Other scales' words. One that could mean either of two severities is listed under the higher.
const SEVERITY_SYNONYMS: [(Severity, &[&str]); 5] = [
    (Severity::Critical, &["blocker", "blocking", "fatal", "severe", "crit", "urgent", "p0"]),
    (Severity::High, &["major", "error", "serious", "important", "p1"]),
    (Severity::Medium, &["moderate", "warning", "warn", "normal", "med", "p2"]),
    (Severity::Low, &["minor", "info", "informational", "note", "suggestion", "p3"]),
    (Severity::Nit, &["nitpick", "trivial", "cosmetic", "style", "p4"]),
];

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Reviewed {
    claims: Vec<Claim>,
    delegations: Vec<Delegation>,
    rechecks: Vec<String>,
    /// What is wrong with single items, for the model.
    faults: Vec<String>,
}

/// A finding as a reviewer stated it, before anything about it is checked.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Claim {
    /// Empty if the reviewer named no file.
    pub(super) path: String,
    pub(super) line: Option<u32>,
    pub(super) quote: String,
    pub(super) severity: Severity,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) suggestion: Option<String>,
    /// From a reviewer that has several.
    pub(super) lens: Option<String>,
    pub(super) is_older: bool,
    /// Some of it could not be read, so a later submission may correct it.
    is_malformed: bool,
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
                "body": {"type": "string", "description": "The failing input or the cost, what happens, and what should. Cite other code as path:line"},
                "suggestion": {"type": "string", "description": "Code that replaces the quoted lines whole. Omit unless it is the complete fix"},
                "older": {"type": "boolean", "description": "The bug was there before this change"},
                "lens": {"type": "string", "description": "Only if you have several"},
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
                "recheck": {"type": "array", "items": {"type": "string"}, "description": "Ids of known findings that these edits may have fixed or brought back, or whose dismissal gives a reason that they make untrue"},
            },
            "required": ["findings"],
            "additionalProperties": false,
        })
    }

    fn read(value: &Value) -> Result<Self, String> {
        let fields = Fields::of(value)?;
        let mut reviewed = Self::default();
        reviewed.add_fields(fields);
        // An absent or unreadable list is never "no findings": it may be an answer that was lost.
        let is_readable = fields.get("findings").is_some_and(|findings| {
            broken_json(findings).is_none()
                && (!reviewed.claims.is_empty() || unquoted(findings) == json!([]))
        });
        if !is_readable {
            return Err("`findings` must be a list of objects; give [] if you found nothing".into());
        }
        Ok(reviewed)
    }

    fn lets_pass(&self) -> bool {
        self.claims.is_empty()
    }

    fn faults(&self) -> Option<String> {
        let faults = shorten(&self.faults.join("; "), MAX_BODY_CHARS);
        (!faults.is_empty())
            .then(|| format!("{faults}. Hand in your whole review again, with the same titles"))
    }
}

impl Reviewed {
    fn add_fields(&mut self, fields: Fields) {
        if let Some(findings) = fields.get("findings").filter(|it| broken_json(it).is_none()) {
            self.add_findings(findings);
        }
        for (index, item) in fields.list("delegate").unwrap_or_default().iter().enumerate() {
            match read_delegation(&unquoted(item)) {
                Ok(delegation) => self.delegations.push(delegation),
                Err(fault) => self.faults.push(format!("`delegate` {}: {fault}", index + 1)),
            }
        }
        for id in fields.list("recheck").unwrap_or_default() {
            match id.get("id").unwrap_or(&id) {
                Value::String(id) if !id.trim().is_empty() => self.rechecks.push(id.trim().into()),
                Value::Number(id) => self.rechecks.push(id.to_string()),
                _ => {}
            }
        }
    }

    fn add_findings(&mut self, findings: &Value) {
        for (index, item) in items(findings).iter().enumerate() {
            let (claim, faults) = read_claim(item);
            self.claims.extend(claim);
            if !faults.is_empty() {
                self.faults.push(format!("finding {}: {}", index + 1, faults.join(", and ")));
            }
        }
    }
}

/// The single findings in `value`, however they are nested in lists, objects and JSON text.
fn items(value: &Value) -> Vec<Value> {
    let value = unquoted(value);
    if let Some(list) = value.as_array() {
        return list.iter().flat_map(items).collect();
    }
    let Some(fields) = Fields::of(&value).ok().filter(|it| !is_finding(*it)) else {
        return vec![value];
    };
    let is_nested = |(_, inner): (_, &Value)| inner.is_array() || inner.is_object();
    match fields.get("findings") {
        Some(findings) => items(findings),
        None if fields.given().all(is_nested) => {
            fields.given().flat_map(|(_, it)| items(it)).collect()
        }
        None => vec![value],
    }
}

fn is_finding(fields: Fields) -> bool {
    fields.get("findings").is_none() && fields.text("title").or(fields.text("body")).is_some()
}

/// The text of a list that was sent as JSON text, if it does not parse.
fn broken_json(findings: &Value) -> Option<&str> {
    let text = findings.as_str()?;
    let is_json = text.contains("{\"") || text.contains("\":");
    (is_json && unquoted(findings).is_string()).then_some(text)
}

/// What can be read of a finding, and what is wrong with it. A blank one makes no claim.
fn read_claim(value: &Value) -> (Option<Claim>, Vec<String>) {
    let fields = match (Fields::of(value), value.as_str()) {
        (Ok(fields), _) => fields,
        (Err(fault), Some(text)) if !text.trim().is_empty() => {
            return (read_claim(&json!({"body": text})).0, vec![fault]);
        }
        (Err(fault), _) => return (None, vec![fault]),
    };
    let (path, severity) = (fields.required_text("path"), read_severity(fields));
    let (line, quote) = (fields.line("line"), fields.raw_text("quote").unwrap_or_default());
    let mut faults: Vec<_> =
        [path.clone().err(), severity.clone().err()].into_iter().flatten().collect();
    if line.is_none() && quote.trim().is_empty() {
        faults.push("give `line` and `quote`".to_owned());
    }
    let mut body = fields.text("body").unwrap_or_default().to_owned();
    if !is_finding(fields) {
        faults.push("`title` must say what goes wrong".to_owned());
        // What it says may be under names that we do not know.
        body = value.to_string();
    }
    let title = fields.text("title").or(body.lines().next()).unwrap_or_default();
    let claim = Claim {
        path: path.unwrap_or_default().to_owned(),
        line,
        quote: quote.to_owned(),
        // A verifier always looks at a high finding, and may lower it.
        severity: severity.unwrap_or(Severity::High),
        title: read_title(title),
        body: shorten(&body, MAX_BODY_CHARS),
        // Models fill an optional field with "", so a blank one cannot mean "delete these lines".
        suggestion: fields
            .raw_text("suggestion")
            .filter(|text| !text.trim().is_empty())
            .map(str::to_owned),
        lens: fields.text("lens").map(str::to_owned),
        is_older: says_older(fields),
        is_malformed: !faults.is_empty(),
    };
    (Some(claim), faults)
}

fn read_delegation(value: &Value) -> Result<Delegation, String> {
    let fields = Fields::of(value)?;
    let paths = fields.list("paths").unwrap_or_default();
    Ok(Delegation {
        lens: fields.required_text("lens")?.to_owned(),
        paths: paths.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        reason: shorten(fields.text("reason").unwrap_or_default(), MAX_TITLE_CHARS * 2),
    })
}

pub(super) fn says_older(fields: Fields) -> bool {
    fields.get("older").is_some_and(|it| *it == true || *it == "true")
}

pub(super) fn read_title(text: &str) -> String {
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_TITLE_CHARS)
}

pub(super) fn severity_schema() -> Value {
    json!({"type": "string", "enum": Severity::WORST_FIRST.map(Severity::name)})
}

pub(super) fn read_severity(fields: Fields) -> Result<Severity, String> {
    let given = fields.text("severity").unwrap_or_default().to_lowercase();
    match SEVERITY_SYNONYMS.iter().find(|(_, words)| words.contains(&given.as_str())) {
        Some((severity, _)) => Ok(*severity),
        None => fields.choice("severity", &Severity::WORST_FIRST.map(|it| (it.name(), it))),
    }
}
