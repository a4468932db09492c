//! A headless turn that rewrites a file in which its user keeps typing, continued after each failure.

use std::sync::Arc;

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelRequest};

use super::local::Desk;
use super::project::{Bug, Edit, SOURCE, changed_source};
use super::run::FORECAST;
use super::storm::Storm;
use crate::script::BUG;

const PROMPT: &str = "Mend the mean.";
const DONE: &str = "It is mended.";

pub(super) fn simulate(storm: &Arc<Storm>) -> &'static str {
    let desk = Desk::new(storm, script);
    let sessions = desk.repo.home().join(".local/state");
    let [.., last] = FORECAST.map(|weather| {
        let mut arguments = vec!["-p", PROMPT, "--yolo"];
        let mut files = walkdir::WalkDir::new(&sessions).into_iter().flatten();
        if files.any(|file| file.path().extension().is_some_and(|it| it == "jsonl")) {
            arguments.push("-c");
        }
        let ended = desk.world.run(&desk.repo, &arguments, weather);
        let is_fixed = !desk.checked_tree(weather).text(SOURCE).contains(BUG);
        let says_done = ended.report.is_some_and(|result| result["answer"] == DONE);
        assert!(is_fixed || !says_done, "an edit was lost");
        (ended.code, says_done)
    });
    assert_eq!(last, (Some(0), true), "a calm run fell short");
    "the file mended"
}

/// Reads the file, replaces it whole with what it read less the bug, and checks with a command.
fn script(_: &Storm, request: &ModelRequest) -> (String, Answer) {
    let result = request.last_text();
    let previous = request.turns.iter().rev().nth(1).and_then(|turn| turn.calls.first());
    let previous = previous.filter(|_| !result.contains(PROMPT)).map(|call| call.name.as_str());
    let (step, answer) = match previous {
        Some("read_file") if result.contains(BUG) => {
            let bug = Bug::all().next().unwrap();
            let edits = (1..100).map(|number| Edit { number, is_buggy: false });
            let typed = edits.filter(|edit| result.contains(&edit.mark())).map(Edit::text);
            let content = changed_source().replace(BUG, &bug.fixed()) + &typed.collect::<String>();
            ("write", Answer::call("write_file", json!({"path": SOURCE, "content": content})))
        }
        // The write may have been refused, or have seemed to work and not done so.
        Some("read_file" | "write_file") => {
            let command = format!("env; sleep 100 & grep -c 'or 1' {SOURCE} | sed s/^/mended=/");
            ("check", Answer::call("bash", json!({"command": command})))
        }
        Some("bash") if result.contains("mended=1") => ("answer", Answer::text(DONE)),
        _ => ("read", Answer::call("read_file", json!({"path": SOURCE}))),
    };
    (format!("agent {step}"), answer.reasoning("One step at a time."))
}
