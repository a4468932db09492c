//! Turns what a runner does into messages for the record.

use serde_json::Value;
use shepherd_agent::Event;

use crate::base::entry::MessageKind;

pub(super) type Message = (MessageKind, String);

/// A tool's name, then an argument a line. JSON's escapes would hide a credential from the masker.
pub(super) fn tool_call(tool: &str, arguments: &Value) -> Message {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let lines: String = match arguments.as_object() {
        Some(fields) => {
            fields.iter().map(|(name, it)| format!("\n{name}: {}", plain(it))).collect()
        }
        None => format!("\n{}", plain(arguments)),
    };
    (MessageKind::Call, format!("{tool}{lines}"))
}

/// Joins the pieces in which our own agent's replies stream in.
#[derive(Default)]
pub(super) struct Streamed {
    thinking: String,
    reply: String,
}

impl Streamed {
    /// The messages that `event` completes.
    pub(super) fn hear(&mut self, event: &Event) -> Vec<Message> {
        match event {
            Event::Text { text } => self.reply.push_str(text),
            Event::Reasoning { text } => self.thinking.push_str(text),
            Event::Discard => *self = Self::default(),
            Event::ModelCall { .. } => return self.take(),
            Event::ToolStart { tool, arguments, .. } => {
                return [self.take(), vec![tool_call(tool, arguments)]].concat();
            }
            Event::ToolEnd(end) => return vec![(MessageKind::Result, end.output.clone())],
            Event::Retrying { reason, .. } => return vec![(MessageKind::Retry, reason.clone())],
            // Its words come back as the result of the call that started it.
            Event::Subagent { event, .. } => return Self::default().hear(event),
            _ => {}
        }
        Vec::new()
    }

    fn take(&mut self) -> Vec<Message> {
        let Self { thinking, reply } = std::mem::take(self);
        let said = [(MessageKind::Thinking, thinking), (MessageKind::Reply, reply)];
        said.into_iter().filter(|(_, text)| !text.trim().is_empty()).collect()
    }
}
