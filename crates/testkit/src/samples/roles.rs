//! Scripted models for a sample: they find its bug, write its test, and hand in a given patch.

use serde_json::{Value, json};

use super::{Edit, Sample};
use crate::model::{Answer, ModelRequest};

pub(super) fn answer(sample: &Sample, patch: Edit, request: &ModelRequest) -> Answer {
    let Sample { bug, test, one_test, files, .. } = sample;
    let is = |opening| request.system.starts_with(opening);
    let quote = bug.new.trim();
    if is("You check one claim") {
        let reason = "An input at the edge goes wrong.";
        let done = json!({"verdict": "confirmed", "reason": reason, "quote": quote, "repro_command": one_test});
        editing(request, test, done)
    } else if is("You deal with one finding") {
        editing(request, &[patch], json!({"action": "fixed", "summary": "Mend the edge"}))
    } else if is("You decide whether one patch") {
        Answer::call("submit", json!({"verdict": "accept", "reason": "It looks right."}))
    } else if is("You make the new code") {
        Answer::call("submit", json!({"action": "dismissed", "summary": "It is plain"}))
    } else {
        let is_added = |row: &str| row.get(5..7) == Some(" +") && row.contains(quote);
        let sees_it = request.turns[0].text.lines().any(is_added)
            && request.contains("Your lens: correctness");
        let source = files.iter().find(|(path, _)| *path == bug.path).unwrap().1;
        let claim = json!({
            "path": bug.path, "line": source.split(bug.old).next().unwrap().split('\n').count(),
            "quote": quote, "severity": "high",
            "title": "An input at the edge goes wrong", "body": "It was right before this change.",
        });
        Answer::call("submit", json!({"findings": Vec::from_iter(sees_it.then_some(claim))}))
    }
}

/// Makes `edits` in its first reply, and submits in its second.
fn editing(request: &ModelRequest, edits: &[Edit], submission: Value) -> Answer {
    let calls = edits.iter().flat_map(|&Edit { path, old, new }| match old {
        "" => vec![("write_file", json!({"path": path, "content": new}))],
        _ => vec![
            ("read_file", json!({"path": path})),
            ("edit_file", json!({"path": path, "old_string": old, "new_string": new})),
        ],
    });
    let mut calls = calls.filter(|_| request.step() == 0 && request.offers("write_file"));
    match calls.next() {
        Some((tool, arguments)) => calls
            .fold(Answer::call(tool, arguments), |all, (tool, arguments)| {
                all.and_call(tool, arguments)
            }),
        None => Answer::call("submit", submission),
    }
}
