//! A request as the model would see it, whichever wire format it came in.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::Wire;
use crate::http;

#[derive(Debug, Clone)]
pub struct ModelRequest {
    pub wire: Wire,
    pub model: String,
    pub system: String,
    /// The names of the tools on offer, in order.
    pub tools: Vec<String>,
    /// User and assistant by turns: neighbours with one role are joined, and results are the user's.
    pub turns: Vec<Turn>,
    pub response_schema: Option<Value>,
    pub json: Value,
    /// For the headers and the exact bytes.
    pub http: http::Request,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    User,
    Assistant,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Turn {
    pub role: Role,
    /// Its parts, joined by blank lines.
    pub text: String,
    pub calls: Vec<SentCall>,
    pub results: Vec<ToolResult>,
    /// One for each block of reasoning that was sent back.
    pub signatures: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SentCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ToolResult {
    pub call_id: String,
    pub content: String,
}

impl ModelRequest {
    /// Everything there is to read: the system prompt, texts, call arguments and results.
    pub fn text(&self) -> String {
        join([self.system.clone()].into_iter().chain(self.turns.iter().map(Turn::all_text)))
    }

    pub fn contains(&self, needle: &str) -> bool {
        self.text().contains(needle)
    }

    /// The results and text of the last turn: what the model is now answering.
    pub fn last_text(&self) -> String {
        self.turns.last().map(Turn::all_text).unwrap_or_default()
    }

    /// The content of every tool result, oldest first. A request that offers no tools has none,
    /// since the client sends them as text.
    pub fn tool_results(&self) -> Vec<&str> {
        self.turns
            .iter()
            .flat_map(|turn| &turn.results)
            .map(|result| result.content.as_str())
            .collect()
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// How often the model has already answered in this conversation.
    pub fn step(&self) -> usize {
        self.turns.iter().filter(|turn| turn.role == Role::Assistant).count()
    }

    /// Whether any signed reasoning was sent back.
    pub fn has_reasoning(&self) -> bool {
        self.turns.iter().any(|turn| !turn.signatures.is_empty())
    }

    /// Whether this request only appends to `earlier`: the same model, system prompt and tools,
    /// and its messages repeated byte for byte.
    pub fn extends(&self, earlier: &Self) -> bool {
        let entries =
            |request: &Self| request.entries().iter().map(Value::to_string).collect::<Vec<_>>();
        let fixed = |request: &Self| {
            ["model", "system", "instructions", "tools"].map(|key| request.json[key].to_string())
        };
        fixed(self) == fixed(earlier) && entries(self).starts_with(&entries(earlier))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.http.header(name)
    }

    pub(super) fn read(wire: Wire, http: &http::Request) -> Self {
        let json = http.json();
        let (system, schema) = match wire {
            Wire::Chat => (&Value::Null, &json["response_format"]["json_schema"]["schema"]),
            Wire::Responses => (&json["instructions"], &json["text"]["format"]["schema"]),
            Wire::Messages => (&json["system"], &json["output_config"]["format"]["schema"]),
        };
        let mut request = Self {
            wire,
            model: string(&json["model"]),
            system: content(system),
            tools: items(&json["tools"])
                .iter()
                .map(|tool| string(&tool.get("function").unwrap_or(tool)["name"]))
                .collect(),
            turns: Vec::new(),
            response_schema: Some(schema.clone()).filter(|schema| !schema.is_null()),
            json: Value::Null,
            http: http.clone(),
        };
        items(&json[entries_key(wire)]).iter().for_each(|entry| request.add(entry));
        Self { json, ..request }
    }

    /// The messages or input items, as sent.
    pub(super) fn entries(&self) -> &[Value] {
        items(&self.json[entries_key(self.wire)])
    }

    /// What reasoning must be signed with if it follows the first `turns` turns.
    pub(super) fn signature(&self, turns: usize) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.model, &self.system, self.json["tools"].to_string(), &self.turns[..turns])
            .hash(&mut hasher);
        format!("signed-{:x}", hasher.finish())
    }

    /// The formats' keys never clash, so one reader serves for all three.
    fn add(&mut self, entry: &Value) {
        let kind = entry["role"].as_str().or(entry["type"].as_str()).unwrap_or_default();
        let role = match kind {
            "system" => return self.system += &content(&entry["content"]),
            "assistant" | "function_call" | "reasoning" => Role::Assistant,
            _ => Role::User,
        };
        if self.turns.last().is_none_or(|turn| turn.role != role) {
            self.turns.push(Turn {
                role,
                text: String::new(),
                calls: Vec::new(),
                results: Vec::new(),
                signatures: Vec::new(),
            });
        }
        let turn = self.turns.last_mut().unwrap();
        match kind {
            "tool" => turn.add_result(&entry["tool_call_id"], &entry["content"]),
            "function_call_output" => turn.add_result(&entry["call_id"], &entry["output"]),
            "function_call" => {
                turn.add_call(&entry["call_id"], &entry["name"], string(&entry["arguments"]))
            }
            "reasoning" => turn.signatures.push(string(&entry["encrypted_content"])),
            _ => turn.add_message(entry),
        }
    }
}

impl Turn {
    fn all_text(&self) -> String {
        let results = self.results.iter().map(|result| result.content.clone());
        join(
            results
                .chain([self.text.clone()])
                .chain(self.calls.iter().map(|call| call.arguments.clone())),
        )
    }

    fn add_message(&mut self, message: &Value) {
        self.text = join([std::mem::take(&mut self.text), content(&message["content"])]);
        for block in items(&message["content"]) {
            match block["type"].as_str() {
                Some("thinking") => self.signatures.push(string(&block["signature"])),
                Some("tool_use") => {
                    self.add_call(&block["id"], &block["name"], block["input"].to_string())
                }
                Some("tool_result") => self.add_result(&block["tool_use_id"], &block["content"]),
                _ => {}
            }
        }
        for call in items(&message["tool_calls"]) {
            self.add_call(
                &call["id"],
                &call["function"]["name"],
                string(&call["function"]["arguments"]),
            );
        }
        self.signatures.extend(
            items(&message["reasoning_details"]).iter().map(|detail| string(&detail["signature"])),
        );
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: String) {
        self.calls.push(SentCall { id: string(id), name: string(name), arguments });
    }

    fn add_result(&mut self, call_id: &Value, output: &Value) {
        self.results.push(ToolResult { call_id: string(call_id), content: content(output) });
    }
}

fn entries_key(wire: Wire) -> &'static str {
    if wire == Wire::Responses { "input" } else { "messages" }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Content is a string or a list of parts.
fn content(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| join(items(value).iter().map(|part| string(&part["text"]))), str::to_owned)
}

fn join(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
