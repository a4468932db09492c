//! The report as SARIF 2.1.0, for code scanning and editors.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use shepherd_ledger::{Finding, Outcome, Severity, Status, Suggestion};
use shepherd_repo::RepoPath;

use super::Report;

pub fn to_sarif(report: &Report) -> Value {
    // These files get uploaded, and a personal lens never leaves the user's terminal.
    let shown = |finding: &&Finding| {
        !finding.is_personal() && (finding.is_unresolved() || finding.status == Status::Dismissed)
    };
    let findings = report.findings.iter().filter(shown);
    let lenses: BTreeSet<_> = findings.clone().map(|finding| &finding.lens).collect();
    let rules = lenses
        .iter()
        .map(|lens| json!({"id": lens, "shortDescription": {"text": format!("shepherd: {lens}")}}));
    let notice = |level| move |text: &String| json!({"level": level, "message": message(text)});
    let notices =
        report.missing.iter().map(notice("error")).chain(report.notes.iter().map(notice("note")));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "shepherd", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules)}},
            "invocations": [{
                "executionSuccessful": report.outcome != Outcome::Pending,
                "toolExecutionNotifications": Value::from_iter(notices),
            }],
            "results": Value::from_iter(findings.map(result)),
            "properties": {"outcome": report.outcome},
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let level = match finding.severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Nit => "note",
    };
    let mut result = json!({
        "ruleId": finding.lens,
        "level": level,
        "message": message(format!("{}\n\n{}", finding.title, finding.body).trim_end()),
        "partialFingerprints": {"shepherd/v1": finding.id.to_string()},
        "properties": {"severity": finding.severity, "proof": finding.proof, "status": finding.status},
    });
    if let Some(place) = &finding.place {
        let file = json!({"uri": uri(&place.path), "uriBaseId": "%SRCROOT%"});
        let region = json!({"startLine": place.line, "endLine": place.end_line});
        result["locations"] =
            json!([{"physicalLocation": {"artifactLocation": file, "region": region}}]);
        if let Some(Suggestion::Exact(text)) = &finding.suggestion {
            let replacement = json!({"deletedRegion": region, "insertedContent": {"text": text}});
            result["fixes"] = json!([{"artifactChanges": [{"artifactLocation": file, "replacements": [replacement]}]}]);
        }
    }
    if let Some(resolution) =
        finding.resolution.as_ref().filter(|_| finding.status == Status::Dismissed)
    {
        result["suppressions"] = json!([{"kind": "external", "justification": resolution.reason}]);
    }
    result
}

/// In a SARIF message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](")})
}

fn uri(path: &RepoPath) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::percent_encode(path.as_bytes(), KEPT).to_string()
}
