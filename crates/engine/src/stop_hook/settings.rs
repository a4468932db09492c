//! Adds the hook to an agent's settings. The text is inserted, so every byte that was there stays.

#[cfg(test)]
mod fuzz;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// From the repository's root, for Claude Code and for Codex.
pub const FILES: [&str; 2] = [".claude/settings.json", ".codex/hooks.json"];
/// To these agents exit status 2 means "go on", and an older shepherd would give it without end.
const COMMAND: &str = "shepherd stop-hook || exit 1";
/// Just above a run's default budget.
const TIMEOUT_SECONDS: u32 = 31 * 60;

/// `None` if the hook is there already. The error says what is wrong with `text`.
pub fn with_hook(text: &str) -> Result<Option<String>, String> {
    let json = text.trim_start_matches('\u{feff}');
    if json.trim().is_empty() {
        return with_hook("{}\n");
    }
    let root: &RawValue =
        serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}"))?;
    let hook = json!({"type": "command", "command": COMMAND, "timeout": TIMEOUT_SECONDS});
    let group = json!({"hooks": [hook]});
    let Some(hooks) = field(root, "its top level", "hooks")? else {
        return insert(text, root, 1, "\"hooks\": ", &json!({"Stop": [group]})).map(Some);
    };
    let Some(stop) = field(hooks, "`hooks`", "Stop")? else {
        return insert(text, hooks, 2, "\"Stop\": ", &json!([group])).map(Some);
    };
    let groups: Vec<Value> =
        serde_json::from_str(stop.get()).map_err(|_| "`hooks.Stop` is not a list")?;
    let mut present = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    // The user may have added a path or flags.
    let is_ours = |command: &str| {
        command.contains("shepherd") && command.split_whitespace().any(|word| word == "stop-hook")
    };
    if present.any(|hook| hook["command"].as_str().is_some_and(is_ours)) {
        return Ok(None);
    }
    insert(text, stop, 3, "", &group).map(Some)
}

/// Of two fields with one name the last counts, as it does for the agents.
fn field<'a>(object: &'a RawValue, what: &str, name: &str) -> Result<Option<&'a RawValue>, String> {
    let fields: HashMap<String, &RawValue> =
        serde_json::from_str(object.get()).map_err(|_| format!("{what} is not an object"))?;
    Ok(fields.get(name).copied())
}

/// `text` with `key` and `value` last in `container`, a part of it whose items are at `depth`.
fn insert(
    text: &str,
    container: &RawValue,
    depth: usize,
    key: &str,
    value: &Value,
) -> Result<String, String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut margins = text.lines().skip(1).filter_map(|line| line.split_once('"')).map(|it| it.0);
    let step = margins
        .find(|it| !it.is_empty() && it.trim_matches([' ', '\t']).is_empty())
        .unwrap_or("  ");
    let mut pretty = Vec::new();
    let formatter = PrettyFormatter::with_indent(step.as_bytes());
    value
        .serialize(&mut Serializer::with_formatter(&mut pretty, formatter))
        .map_err(|it| it.to_string())?;
    let item = format!("\n{key}{}", String::from_utf8_lossy(&pretty));
    let item = item.replace('\n', &format!("{newline}{}", step.repeat(depth)));

    let whole = container.get();
    let inside = &whole[..whole.len() - 1];
    let items = inside.trim_end();
    let (before, after) = text.split_at(whole.as_ptr().addr() - text.as_ptr().addr() + items.len());
    let comma = if items.len() > 1 { "," } else { "" };
    let closing = if inside[items.len()..].contains('\n') {
        String::new()
    } else {
        format!("{newline}{}", step.repeat(depth - 1))
    };
    Ok(format!("{before}{comma}{item}{closing}{after}"))
}
