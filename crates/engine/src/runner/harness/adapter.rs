//! What differs between harnesses.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use serde_json::Value;
use shepherd_exec::Environment;
use shepherd_model::{Thinking, Usage};

use super::tree::Tree;
use crate::base::entry::MessageKind;
use crate::runner::transcript::Message;

pub(super) struct Adapter {
    pub product: &'static str,
    /// The command that shows why it rejects a request, or logs the user in.
    pub remedy: &'static str,
    /// The tokens that a prompt may take. No harness tells, so an overflow corrects it.
    pub context_window: u64,
    /// Whether a runner may run commands, which takes a sandbox in the harness.
    pub has_shell: bool,
    /// Whether a credential in the environment is one that it logs in with.
    pub owns_credential: fn(name: &str, &Environment, settings: &str) -> bool,
    /// The variables with a key that it would bill in place of the user's subscription.
    pub billed_keys: &'static [&'static str],
    /// The user's settings, which may name further credentials. Each is a variable that moves a
    /// folder, that folder's usual place in the home folder, and a file in it.
    pub settings: &'static [[&'static str; 3]],
    pub launch: fn(&Task, program: &Path, &Environment) -> io::Result<Launch>,
    /// Takes in one line of its output.
    pub read: fn(&Value, &mut Transcript),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Edit,
}

/// One run of a harness. The prompt goes to its standard input.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub model: Option<&'a str>,
    pub thinking: Thinking,
    pub system: &'a str,
    pub schema: &'a Value,
    pub access: Access,
    pub tree: &'a Tree,
}

impl Task<'_> {
    /// One word, so that an id which starts with a dash is no option.
    pub(super) fn model_flag(&self) -> Option<String> {
        self.model.map(|model| format!("--model={model}"))
    }

    /// Only levels that every model takes: a harness fails on one that its model lacks.
    pub(super) fn effort(&self) -> &'static str {
        self.thinking.clamp(Thinking::Low, Thinking::High).as_str()
    }
}

#[derive(Default)]
pub(super) struct Launch {
    pub arguments: Vec<OsString>,
    /// Added to the harness's part of the user's environment.
    pub env: Vec<(&'static str, OsString)>,
}

impl Launch {
    pub(super) fn add(&mut self, words: impl IntoIterator<Item: Into<OsString>>) {
        self.arguments.extend(words.into_iter().map(Into::into));
    }
}

/// What a harness has reported.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Transcript {
    /// Its model has begun to answer.
    pub began: bool,
    /// Its latest words, which are its reply once it has `finished`.
    pub text: String,
    /// Answers that it gave before `text`, which were refused or replaced.
    pub drafts: Vec<String>,
    pub finished: bool,
    pub error: Option<String>,
    /// Tool calls not yet shown.
    pub activities: Vec<String>,
    /// Usage not yet recorded.
    pub charges: Vec<Charge>,
    /// Its conversation, as far as it is not yet recorded.
    pub messages: Vec<Message>,
}

impl Transcript {
    /// `content` is a text, or a list of blocks that each have one.
    pub(super) fn keep(&mut self, kind: MessageKind, content: &Value) {
        let blocks = content.as_array().into_iter().flatten().map(|block| &block["text"]);
        let texts = blocks.chain([content]).map(text).filter(|it| !it.is_empty());
        self.messages.extend(texts.map(|it| (kind, it.to_owned())));
    }
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Charge {
    /// The model that it says it used.
    pub model: Option<String>,
    pub usage: Usage,
    pub usd: Option<f64>,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A token count, bounded so that sums of counts cannot overflow.
pub(super) fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// A cost. Harnesses report 0 for a model whose price they do not know.
pub(super) fn usd(value: &Value) -> Option<f64> {
    value.as_f64().filter(|usd| *usd > 0.0)
}

/// A tool call in a few words: its name and first argument.
pub(super) fn activity(tool: &Value, input: &Value) -> String {
    let mut arguments = input.as_object().into_iter().flat_map(|fields| fields.values());
    format!("{} {}", text(tool), arguments.find_map(Value::as_str).unwrap_or_default())
}
