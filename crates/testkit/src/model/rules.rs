//! What the real APIs reject.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::request::items;
use super::{ModelRequest, Role, Wire};

fn require(holds: bool, complaint: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

pub(super) fn check(request: &ModelRequest) -> Result<(), String> {
    require(!request.model.is_empty(), "the request is not JSON, or names no model")?;
    require(request.json["stream"] == true, "this server only streams")?;
    require(request.json.get("tools").is_none() || !request.tools.is_empty(), "`tools` is empty")?;
    require(
        request.tools.iter().collect::<HashSet<_>>().len() == request.tools.len(),
        "tool names must be unique",
    )?;
    request
        .tools
        .iter()
        .try_for_each(|name| require(is_plain(name), format!("invalid tool name `{name}`")))?;
    let keys = ["authorization", "x-api-key"].map(|name| request.header(name).is_some());
    require(keys != [true, true], "a request must not hold two key headers")?;
    check_history(request)?;
    request.response_schema.iter().try_for_each(|schema| check_schema(schema, request.wire))?;
    match request.wire {
        Wire::Messages => check_messages(request),
        Wire::Responses => {
            require(request.json["store"] == false, "`store` must be false, or prompts are kept")
        }
        Wire::Chat => Ok(()),
    }
}

fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn check_history(request: &ModelRequest) -> Result<(), String> {
    let ends = [request.turns.first(), request.turns.last()].map(|turn| turn.map(|turn| turn.role));
    // Only llama.cpp is sent this field, and it carries on a reply that the request has begun.
    let is_begun =
        request.wire == Wire::Messages && request.json["chat_template_kwargs"].is_object();
    require(
        ends == [Some(Role::User), Some(if is_begun { Role::Assistant } else { Role::User })],
        "the conversation must start and end with a user turn",
    )?;
    let (mut seen, mut open) = (HashSet::new(), Vec::new());
    for (index, turn) in request.turns.iter().enumerate() {
        let mut answered: Vec<_> = turn.results.iter().map(|result| &result.call_id).collect();
        answered.sort();
        open.sort();
        require(
            answered == open,
            format!("turn {index} answers the calls {answered:?}, but {open:?} are open"),
        )?;
        open = turn.calls.iter().map(|call| &call.id).collect();
        for call in &turn.calls {
            require(seen.insert(&call.id), format!("the call id {} is used twice", call.id))?;
            require(
                request.wire == Wire::Chat || is_plain(&call.id),
                format!("invalid call id {}", call.id),
            )?;
            let is_object = serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
            require(is_object, format!("the arguments of {} are not a JSON object", call.id))?;
            require(!request.tools.is_empty(), "a history with tool calls needs `tools`")?;
        }
        require(
            !turn.text.is_empty() || !turn.calls.is_empty() || !answered.is_empty(),
            format!("turn {index} is empty"),
        )?;
        let is_in_place =
            turn.signatures.iter().all(|signature| *signature == request.signature(index));
        require(
            is_in_place,
            format!("the signature in turn {index} is bound to a different conversation"),
        )?;
    }
    Ok(())
}

fn check_messages(request: &ModelRequest) -> Result<(), String> {
    let json = &request.json;
    require(
        request.header("anthropic-version").is_some(),
        "the anthropic-version header is required",
    )?;
    let max_tokens = json["max_tokens"].as_u64().ok_or("`max_tokens` is required")?;
    let budget = json["thinking"]["budget_tokens"].as_u64();
    require(
        budget.is_none_or(|budget| (1024..max_tokens).contains(&budget)),
        "`budget_tokens` is out of range",
    )?;
    let contents = || request.entries().iter().map(|message| items(&message["content"]));
    let blocks = || contents().flatten().chain(items(&json["system"]));
    let marked = blocks()
        .chain(items(&json["tools"]))
        .chain([json])
        .filter(|block| block.get("cache_control").is_some());
    require(marked.count() <= 4, "at most 4 cache breakpoints are allowed")?;
    require(
        blocks().filter_map(|block| block["text"].as_str()).all(|text| !text.trim().is_empty()),
        "a text block is blank",
    )?;
    let results_first =
        contents().all(|content| content.is_sorted_by_key(|block| block["type"] != "tool_result"));
    require(results_first, "tool results must come first in their message")
}

fn check_schema(schema: &Value, wire: Wire) -> Result<(), String> {
    let bounds: &[&str] = if wire == Wire::Messages {
        &["minimum", "maximum", "minLength", "maxLength", "maxItems"]
    } else {
        &[]
    };
    for keyword in ["oneOf", "not", "nullable"].iter().chain(bounds) {
        require(
            schema.get(keyword).is_none(),
            format!("the schema keyword `{keyword}` is not supported"),
        )?;
    }
    let properties = schema["properties"].as_object();
    if let Some(properties) = properties {
        require(schema["additionalProperties"] == false, "a schema's objects must be closed")?;
        let all_required = properties
            .keys()
            .all(|name| items(&schema["required"]).iter().any(|required| required == name));
        require(
            wire == Wire::Messages || all_required,
            "a strict schema must require every property",
        )?;
    }
    let children = properties
        .into_iter()
        .flat_map(Map::values)
        .chain(items(&schema["anyOf"]))
        .chain(schema.get("items"));
    children.into_iter().try_for_each(|child| check_schema(child, wire))
}
