//! The report for scripts. Fields may be added to it; none is renamed or removed.

use serde_json::{Value, json};
use shepherd_ledger::{
    CheckResult, CheckStatus, Coverage, FileCoverage, Finding, Fix, Suggestion, Verification,
};

use super::{Report, agent_prompt};
use crate::fix::{held_diff, test_diff};

const VERSION: u32 = 1;

pub fn to_json(report: &Report) -> Value {
    json!({
        "version": VERSION,
        "outcome": report.outcome,
        "missing": report.missing,
        "base": report.change.merge_base,
        "base_branch": report.change.base_name,
        "head": report.change.head_commit,
        "tree": report.change.head.tree(),
        "rounds": report.rounds,
        "findings": Value::from_iter(report.findings.iter().map(|it| finding(it, report))),
        "fixes": Value::from_iter(report.fixes.iter().map(|it| fix(it, report))),
        "coverage": Value::from_iter(report.coverage().iter().map(coverage)),
        "checks": Value::from_iter(report.checks().iter().map(check)),
        "test_gaps": report.test_gaps,
        "calls": report.calls,
        "notes": report.notes,
        "ci": report.ci,
        "incident": report.incident,
    })
}

fn finding(finding: &Finding, report: &Report) -> Value {
    let place = finding.place.as_ref();
    let suggestion = finding.suggestion.as_ref();
    let verified_by = match &finding.verification {
        Verification::Judged { model } => Some(model),
        _ => None,
    };
    json!({
        "id": finding.id.to_string(),
        "path": place.map(|place| place.path.to_str_lossy()),
        "line": place.map(|place| place.line),
        "end_line": place.map(|place| place.end_line),
        "severity": finding.severity,
        "lens": finding.lens,
        "title": finding.title,
        "body": finding.body,
        "status": finding.status,
        "proof": finding.proof,
        "quote": place.map(|place| &place.quote),
        "suggestion": suggestion.map(Suggestion::text),
        "suggestion_exact": matches!(suggestion, Some(Suggestion::Exact(_))),
        "suggestion_tested": finding.suggestion_is_tested(),
        "repro_command": finding.repro.as_ref().map(|repro| &repro.command),
        "test": finding.test.as_ref().and_then(|test| test_diff(test, &report.change.head, &report.masker)),
        "introduced": finding.is_introduced(),
        "blocks": report.thresholds.blocks(finding),
        "prompt": agent_prompt(finding),
        "personal": finding.is_personal(),
        "found_by": finding.origin.model(),
        "verified_by": verified_by,
        "resolution": finding.resolution,
        "same_as": finding.same_as.as_ref().map(ToString::to_string),
        "history": finding.history,
    })
}

fn fix(fix: &Fix, report: &Report) -> Value {
    json!({
        "id": fix.id.to_string(),
        "step": fix.step,
        "status": if fix.has_landed() { "landed" } else { "held" },
        "summary": fix.summary,
        "paths": fix.paths,
        "size": fix.size,
        "proof": fix.proof,
        "checks": fix.checks,
        "written_by": fix.written_by,
        "validated_by": fix.validated_by,
        "reasons": fix.reasons(),
        "diff": held_diff(fix, &report.change.head, &report.masker),
    })
}

fn coverage(file: &FileCoverage) -> Value {
    let status = match file.status {
        Coverage::Reviewed => "reviewed",
        Coverage::Skipped(_) => "skipped",
        Coverage::Missed(_) => "missed",
    };
    with_reason(
        json!({"path": file.path.to_str_lossy(), "status": status, "lenses": file.lenses}),
        file.status.reason().or(file.abridged.map(|it| it.reason())),
    )
}

fn check(check: &CheckResult) -> Value {
    let status = match check.status {
        CheckStatus::Passed => "passed",
        CheckStatus::Failed(_) | CheckStatus::BrokenBefore(_) => "failed",
        CheckStatus::CouldNotRun(_) | CheckStatus::NotApplicable | CheckStatus::Skipped => {
            "not_run"
        }
    };
    with_reason(
        json!({"name": check.name, "command": check.command, "status": status,
            "tests": check.tests, "flaky": check.flaky, "cached": check.cached}),
        check.status.reason().as_deref(),
    )
}

fn with_reason(mut object: Value, reason: Option<&str>) -> Value {
    if let Some(reason) = reason {
        object["reason"] = reason.into();
    }
    object
}
