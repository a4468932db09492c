//! The three wire formats, as pure functions: a request to bytes, and bytes to an answer.

mod chat;
#[cfg(test)]
mod fuzz;
mod history;
mod inline_thinking;
mod messages;
mod responses;
pub(crate) mod schema;
mod sse;
mod stream;
#[cfg(test)]
mod tests;

use serde_json::Value;
use shepherd_text::short_hash;

use self::history::History;
pub(crate) use self::stream::{Answer, Metered, Stream};
use crate::abilities::{Abilities, Feature};
use crate::{Api, Dialect, Effort, Request};

/// The tokens left for a reply beside its thinking budget.
const AFTER_THINKING: u64 = 8192;

/// The model that a request is written for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub api: Api,
    pub dialect: Dialect,
    pub abilities: &'a Abilities,
}

pub(crate) struct Encoded {
    pub body: Vec<u8>,
    /// What the reasoning in the reply will be bound to.
    pub binding: String,
    /// The reply's text will come as the arguments of a tool call.
    pub answers_by_call: bool,
}

/// A request with every choice made that does not depend on the format.
struct Outgoing<'a> {
    request: &'a Request<'a>,
    target: Target<'a>,
    history: History<'a>,
    effort: Option<Effort>,
    /// `None` leaves the limit to the server.
    max_output: Option<u64>,
    /// The thinking budget, for a model that takes one.
    budget: Option<u64>,
    /// The schema for the server to enforce.
    schema: Option<&'a Value>,
}

impl Outgoing<'_> {
    /// llama.cpp's Messages endpoint drops every field that could carry a schema, except a tool's.
    fn answers_by_call(&self) -> bool {
        (self.target.api, self.target.dialect) == (Api::Messages, Dialect::LlamaCpp)
            && self.schema.is_some()
            && self.request.tools.is_empty()
    }
}

pub(crate) fn encode(request: &Request<'_>, target: Target<'_>) -> Encoded {
    let abilities = target.abilities;
    let has_schemas = abilities.takes(Feature::Schema) && target.dialect != Dialect::DeepSeek;
    // Other servers may ignore a schema, or enforce it without showing it to the model.
    let shows_schema =
        has_schemas && matches!(target.dialect, Dialect::Anthropic | Dialect::OpenAi);
    let instruction = request.response_schema.filter(|_| !shows_schema).map(schema::instruction);
    let effort = abilities.effort(request.thinking);
    let most = request.max_output.into_iter().chain(abilities.known_output()).min();
    let budget = effort
        .filter(|_| abilities.thinking_budget && target.api == Api::Messages)
        .and_then(|effort| effort.budget(most.unwrap_or(abilities.assumed_output())));
    // Providers count the limit against a rate limit or a balance, whether or not it is used.
    let needed = match (abilities.needs_long_output, request.max_output) {
        (false, None) => request.thinking.usual_output().max(budget.unwrap_or(0) + AFTER_THINKING),
        _ => u64::MAX,
    };
    let outgoing = Outgoing {
        request,
        target,
        history: History::new(request, target, instruction),
        effort,
        max_output: most.map(|most| most.min(needed)),
        budget,
        schema: request.response_schema.filter(|_| has_schemas),
    };
    let body = match target.api {
        Api::Chat => chat::encode(&outgoing),
        Api::Responses => responses::encode(&outgoing),
        Api::Messages => messages::encode(&outgoing),
    };
    // Serialising a `Value` cannot fail.
    Encoded {
        body: serde_json::to_vec(&body).unwrap_or_default(),
        answers_by_call: outgoing.answers_by_call(),
        binding: outgoing.history.binding,
    }
}

/// An id as the strictest provider wants it. Others issue ids such as `functions.grep:0`.
fn portable_id(id: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if (1..=64).contains(&id.len()) && id.bytes().all(is_plain) {
        id.to_owned()
    } else {
        short_hash(id)
    }
}

/// The string, or nothing. Servers leave fields out and send `null` at will.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A token count, bounded so that sums of counts cannot overflow.
fn count(value: &Value) -> Option<u64> {
    value.as_u64().map(|tokens| tokens.min(u32::MAX.into()))
}

/// Tool arguments are a JSON string by the book, and an object from some servers.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
