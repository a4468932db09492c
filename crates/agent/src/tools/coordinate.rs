//! The tools that touch only the agent's own state: `ask`, `todo_write`, the notes and `submit`.

use serde::Deserialize;
use serde_json::Value;
use shepherd_text::count;

use super::{Context, ParsedCall, Reply};
use crate::event::{Event, Task, TaskStatus};
use crate::notes::{Note, Notes};
use crate::user::Question;

impl ParsedCall for Question {
    fn summary(&self) -> String {
        self.question.clone()
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        let user = context.agent.shared.user.as_ref().ok_or("There is nobody to ask.")?;
        Ok(match user.ask(self, context.cancel) {
            Some(answer) => Reply::ok(answer.clone(), format!("The user answered: {answer}")),
            None => Reply::ok("no answer", "The user chose not to answer."),
        })
    }
}

#[derive(Deserialize)]
pub(super) struct TodoWrite {
    todos: Vec<Task>,
}

impl ParsedCall for TodoWrite {
    fn summary(&self) -> String {
        let current = self.todos.iter().find(|task| task.status == TaskStatus::InProgress);
        current.map_or_else(|| count(self.todos.len(), "task"), |task| task.content.clone())
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        context.agent.tasks.lock().clone_from(&self.todos);
        context.agent.emit(Event::Tasks { tasks: self.todos.clone() });
        let done = self.todos.iter().filter(|task| task.status == TaskStatus::Completed).count();
        let progress = format!("{done} of {} done", self.todos.len());
        Ok(Reply::ok(&progress, format!("Task list saved: {progress}.")))
    }
}

fn notes<'a>(context: &Context<'a>) -> Result<&'a Notes, String> {
    context.agent.notes().ok_or_else(|| "There are no notes here.".to_owned())
}

#[derive(Deserialize)]
pub(super) struct Remember {
    text: String,
}

impl ParsedCall for Remember {
    fn summary(&self) -> String {
        self.text.clone()
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        let id = notes(context)?.add(&self.text).map_err(|error| error.to_string())?;
        Ok(Reply::ok(format!("note {id}"), format!("Saved as note {id}.")))
    }
}

#[derive(Deserialize)]
pub(super) struct Recall {
    #[serde(default)]
    query: String,
}

impl ParsedCall for Recall {
    fn summary(&self) -> String {
        self.query.clone()
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        let query = self.query.to_lowercase();
        let mut found = notes(context)?.list().map_err(|error| error.to_string())?;
        found.retain(|note| {
            let text = note.text.to_lowercase();
            query.trim().is_empty() || query.split_whitespace().any(|word| text.contains(word))
        });
        let lines = found.iter().map(Note::to_string).collect::<Vec<_>>().join("\n");
        let output = if found.is_empty() { "No notes." } else { &lines };
        Ok(Reply::ok(count(found.len(), "note"), output))
    }
}

#[derive(Deserialize)]
pub(super) struct Forget {
    id: u64,
}

impl ParsedCall for Forget {
    fn summary(&self) -> String {
        format!("note {}", self.id)
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        notes(context)?.remove(self.id).map_err(|error| error.to_string())?;
        Ok(Reply::ok("deleted", format!("Note {} is deleted.", self.id)))
    }
}

pub(super) struct Submission(pub Value);

impl ParsedCall for Submission {
    fn summary(&self) -> String {
        String::new()
    }

    fn run(&self, context: &Context<'_>) -> Result<Reply, String> {
        let submit = context.agent.submit().ok_or("There is nothing to submit to.")?;
        (submit.accept)(&self.0)?;
        Ok(Reply::ok("accepted", "Accepted."))
    }
}
