//! Offers a change's own new code to a fixer, to be made plainer with the same behaviour.

use shepherd_code::paths;
use shepherd_code::sources::Sources;
use shepherd_ledger::Coverage;
use shepherd_policy::{Role, Step};
use shepherd_text::{Digest, count, quoted, some_of};

use super::{Assignment, Attempt, Fixer, Handled, land, voucher};
use crate::base::{Event, Result};
use crate::prompt::view::View;
use crate::run::Run;
use crate::state::{RunState, Target};

const INSTRUCTIONS: &str = include_str!("prompts/simplify.md");

/// Less new code than this has too little in it to be worth a model's time.
const MIN_LINES: usize = 20;
/// Files past this much diff are named, for the fixer to read if it wants them.
const MAX_DIFF_CHARS: usize = 60_000;

pub(crate) fn run(run: &Run, state: &mut RunState, target: &mut dyn Target) -> Result<()> {
    let lines = shepherd_guard::code_lines_added(&state.subject.change)?;
    let effort = &mut state.record.progress;
    effort.simplified_lines = effort.simplified_lines.min(lines);
    let is_due = lines >= effort.simplified_lines + MIN_LINES;
    let Some(ladder) = run.ladder.as_ref().filter(|_| is_due) else { return Ok(()) };
    if let Some(bar) = target.bar_to_fixing(state) {
        run.recorder.note(format!("simplify did not run: {bar}"));
        return Ok(());
    }
    run.recorder.emit(Event::StepStarted {
        step: "simplify",
        detail: format!("{} of code", count(lines, "new line")),
    });
    let assignment = Assignment {
        step: Step::Simplify,
        role: Role::Simplify,
        id: Digest::of([state.tree()]).into(),
        scope: count(state.subject.change.files.len(), "file"),
        instructions: INSTRUCTIONS,
        brief: brief(run, state)?,
        finding: None,
        repro: None,
        disputed: false.into(),
    };
    let fixer = Fixer { run, ladder, state, assignment: &assignment };
    // Nothing is wrong with the code as it is, so a failed try is not worth a dearer one.
    let dropped = match fixer.try_once(&run.models_for(&Role::Simplify), None)?.1 {
        Attempt::Failed(reason) => Some(reason),
        Attempt::Handled(Handled::Held(held)) => Some(held.fix.reasons().join("; ")),
        Attempt::Handled(Handled::Deferred { reason, .. }) => Some(reason),
        Attempt::Handled(Handled::Dismissed { .. }) => None,
        Attempt::Handled(Handled::Stopped(failure)) => {
            state.halt(format!("simplify did not finish: {failure}"));
            return Ok(());
        }
        Attempt::Handled(Handled::Accepted(accepted)) => {
            let by = voucher(&accepted.fix);
            if let Some(refusal) = land(run, state, target, accepted.fix, &accepted.patch.head, by)?
            {
                state.halt(format!("simplify did not finish: {refusal}"));
                return Ok(());
            }
            None
        }
    };
    if let Some(reason) = dropped {
        run.recorder.note(format!(
            "simplify changed nothing: {}",
            reason.lines().next().unwrap_or_default()
        ));
    }
    state.record.progress.simplified_lines =
        shepherd_guard::code_lines_added(&state.subject.change)?;
    Ok(())
}

fn brief(run: &Run, state: &RunState) -> Result<String> {
    let sources = Sources::new(state.subject.change.clone(), run.masker.clone());
    let coverage = state.record.review.iter().flat_map(|review| &review.coverage);
    let skipped: Vec<_> = coverage
        .filter(|file| matches!(file.status, Coverage::Skipped(_)))
        .map(|file| &file.path)
        .collect();
    let mut text = "Make the lines that this change adds, marked `+`, plainer. Their behaviour must stay exactly the same.\n".to_owned();
    let mut not_shown = Vec::new();
    for file in &sources.change.files {
        if file.additions() == 0
            || skipped.contains(&&file.path)
            || paths::is_test_or_docs(&file.path)
        {
            continue;
        }
        let view = View::whole(file, &sources)?.text();
        if text.len() + view.len() > MAX_DIFF_CHARS {
            not_shown.push(file.path.to_string());
        } else {
            text += &format!("\n{view}");
        }
    }
    if !not_shown.is_empty() {
        text += &format!("\nAlso changed, and not shown: {}\n", some_of(&not_shown));
    }
    let fixes: String = state
        .record
        .fixes
        .iter()
        .filter(|fix| fix.has_landed())
        .map(|fix| quoted(&fix.summary))
        .collect();
    if !fixes.is_empty() {
        text += &format!(
            "\nSome of these lines are fixes that a review asked for. Leave them:\n{fixes}"
        );
    }
    Ok(text)
}
