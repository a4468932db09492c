//! Reads one response body in any format, and decides whether it is a whole answer.

use serde_json::{Map, Value};

use super::sse::Splitter;
use super::{chat, inline_thinking, messages, responses};
use crate::fault::{Fault, Kind};
use crate::{Api, Block, Event, Stop, Usage};

/// Both are several times what the longest real reply takes.
const LARGEST_EVENT: usize = 16 << 20;
const LARGEST_STREAM: usize = 256 << 20;

/// What shows that a promised call is in the text.
const CALL_MARKUP: [&str; 4] = ["\"arguments\":", "<tool_call>", "<function=", "[TOOL_CALLS]"];

/// A reply before it is priced and bound to its conversation.
#[derive(Debug, PartialEq)]
pub(crate) struct Answer {
    pub blocks: Vec<Block>,
    pub stop: Stop,
}

impl Answer {
    /// The first call's arguments as the whole text, if there is a call.
    pub(crate) fn with_call_as_text(self) -> Self {
        match self.blocks.iter().find_map(Block::as_tool_call) {
            Some(call) => Self { blocks: vec![Block::text(&call.arguments)], stop: Stop::EndTurn },
            None => self,
        }
    }
}

/// What the server says that an attempt used.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Metered {
    pub usage: Usage,
    pub usd: Option<f64>,
}

/// How a model finished, in a stream that did not fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Finished,
    OutputLimit,
}

/// What every format keeps track of.
#[derive(Debug, Default)]
pub(super) struct Progress {
    pub metered: Metered,
    /// Set once the model has stopped. Token counts may still follow, even after a refusal.
    pub ending: Option<Result<Ending, Fault>>,
    /// The format's last event has arrived.
    pub done: bool,
    /// The response was one JSON value, and no stream.
    pub is_one_body: bool,
    /// The reason for ending was that a tool is to be called.
    promises_call: bool,
}

impl Progress {
    /// For a reason that is no limit and no refusal. Only one that is known to mean so is a finish.
    pub(super) fn ending_for(&mut self, reason: &str) -> Result<Ending, Fault> {
        let is_call = ["tool_calls", "tool_call", "tool_use", "function_call"].contains(&reason);
        self.promises_call |= is_call;
        match reason.split('_').next().unwrap_or_default() {
            _ if is_call => Ok(Ending::Finished),
            "stop" | "end" | "eos" | "complete" | "completed" | "finished" => Ok(Ending::Finished),
            _ if reason == "model_context_window_exceeded" => {
                Err(Fault::new(Kind::Overflow(None), "the reply filled the context"))
            }
            _ => Err(Fault::new(Kind::Outage, format!("the reply ended with `{reason}`"))),
        }
    }
}

/// Puts one format's events together.
pub(super) trait Decoder {
    fn feed(&mut self, event: &Value, progress: &mut Progress, emit: &dyn Fn(Event));
    /// How a stream ended that never said so, if anything else shows it.
    fn end_without_reason(&self, _: &Progress) -> Option<Result<Ending, Fault>> {
        None
    }

    fn take_blocks(&mut self, emit: &dyn Fn(Event)) -> Vec<Block>;
}

/// Appends a piece of text or reasoning, and passes it on.
pub(super) fn append(
    whole: &mut String,
    piece: &str,
    kind: fn(String) -> Event,
    emit: &dyn Fn(Event),
) {
    if !piece.is_empty() {
        whole.push_str(piece);
        emit(kind(piece.to_owned()));
    }
}

pub(crate) struct Stream {
    splitter: Splitter,
    decoder: Box<dyn Decoder>,
    progress: Progress,
    began: bool,
    received: usize,
    /// The body, kept for as long as it does not look like an event stream.
    unrecognised: Vec<u8>,
}

impl Stream {
    pub(crate) fn new(api: Api) -> Self {
        let decoder: Box<dyn Decoder> = match api {
            Api::Chat => Box::<chat::Reader>::default(),
            Api::Responses => Box::<responses::Reader>::default(),
            Api::Messages => Box::<messages::Reader>::default(),
        };
        let (splitter, progress) = Default::default();
        Self { splitter, decoder, progress, began: false, received: 0, unrecognised: Vec::new() }
    }

    pub(crate) fn began(&self) -> bool {
        self.began
    }

    pub(crate) fn is_done(&self) -> bool {
        self.progress.done
    }

    /// `None` if the server has given no counts.
    pub(crate) fn metered(&self) -> Option<Metered> {
        Some(self.progress.metered).filter(|metered| *metered != Metered::default())
    }

    pub(crate) fn push(&mut self, bytes: &[u8], emit: &dyn Fn(Event)) -> Result<(), Fault> {
        let events = self.splitter.push(bytes);
        self.received += bytes.len();
        if !self.splitter.recognised {
            self.unrecognised.extend_from_slice(bytes);
        }
        if self.received > LARGEST_STREAM
            || self.splitter.pending().max(self.unrecognised.len()) > LARGEST_EVENT
        {
            return Err(Fault::new(
                Kind::WrongEndpoint,
                "the response is larger than any model's reply",
            ));
        }
        events.iter().try_for_each(|data| self.feed(data, emit))
    }

    /// Call once, when no more bytes will come.
    pub(crate) fn finish(&mut self, emit: &dyn Fn(Event)) -> Result<Answer, Fault> {
        if let Some(data) = self.splitter.finish() {
            self.feed(&data, emit)?;
        }
        if !self.splitter.recognised && !self.unrecognised.is_empty() {
            // Some servers answer 200 with a plain JSON error, or ignore the request to stream.
            let body = String::from_utf8_lossy(&self.unrecognised).into_owned();
            let body = body.trim_start_matches('\u{feff}');
            self.progress.is_one_body = true;
            self.feed(body, emit)?;
            if self.progress.ending.is_none()
                && self.decoder.end_without_reason(&self.progress).is_none()
            {
                let json: Value = serde_json::from_str(body).unwrap_or_default();
                let says_why = [&json["message"], &json["detail"], &json[0]["error"]["message"]];
                return Err(match says_why.into_iter().any(Value::is_string) {
                    true => Fault::from_event(&json),
                    false => Fault::new(Kind::WrongEndpoint, "the response is not an event stream"),
                });
            }
        }
        let ending = (self.progress.ending.take())
            .or_else(|| self.decoder.end_without_reason(&self.progress))
            .ok_or_else(Fault::cut_short)??;
        let mut blocks = self.decoder.take_blocks(emit);
        if let Some(Block::Text { text, .. }) = blocks.first_mut() {
            *text = inline_thinking::spoken(text);
        }
        for block in &mut blocks {
            if let Block::ToolCall(call) = block
                && let Some(once) = sent_again(&call.arguments)
            {
                call.arguments = once;
            }
        }
        blocks.retain(|block| match block {
            Block::Text { text, .. } => !text.is_empty(),
            Block::ToolCall(_) => ending == Ending::Finished,
            Block::Reasoning(_) => true,
        });
        if blocks.iter().filter_map(Block::as_tool_call).any(|call| call.name.is_empty()) {
            return Err(Fault::new(Kind::Outage, "a tool call has no name"));
        }
        let stop = match ending {
            Ending::OutputLimit => Stop::MaxTokens,
            Ending::Finished if blocks.iter().any(|block| block.as_tool_call().is_some()) => {
                Stop::ToolUse
            }
            // With markup in the text, the call may be there, and the caller deals with that.
            Ending::Finished
                if self.progress.promises_call
                    && !blocks
                        .iter()
                        .filter_map(Block::as_text)
                        .any(|it| CALL_MARKUP.iter().any(|markup| it.contains(markup))) =>
            {
                return Err(Fault::new(Kind::Outage, "the server lost the model's tool call"));
            }
            Ending::Finished => Stop::EndTurn,
        };
        Ok(Answer { blocks, stop })
    }

    fn feed(&mut self, data: &str, emit: &dyn Fn(Event)) -> Result<(), Fault> {
        let data = data.trim();
        self.progress.done |= data == "[DONE]";
        // Data that is no object is a keep-alive.
        if self.progress.done || !data.starts_with('{') {
            return Ok(());
        }
        // Skipping a broken event would lose part of the reply unnoticed.
        let event: Value = serde_json::from_str(data)
            .map_err(|_| Fault::new(Kind::Outage, "the stream is garbled"))?;
        if event["type"] == "error" || event["object"] == "error" || !event["error"].is_null() {
            self.decoder.feed(&event, &mut self.progress, &|_| {});
            return Err(Fault::from_event(&event));
        }
        if !std::mem::replace(&mut self.began, true) {
            emit(Event::Began);
        }
        self.decoder.feed(&event, &mut self.progress, emit);
        Ok(())
    }
}

/// The arguments, if a server sent them more than once, or after an empty object that held their place.
fn sent_again(arguments: &str) -> Option<String> {
    let values = serde_json::Deserializer::from_str(arguments).into_iter::<Map<String, Value>>();
    let mut values: Vec<_> = values.collect::<Result<_, _>>().ok()?;
    if values.len() < 2 {
        return None;
    }
    values.retain(|value| !value.is_empty());
    values.dedup();
    (values.len() < 2).then(|| Value::from(values.pop().unwrap_or_default()).to_string())
}
