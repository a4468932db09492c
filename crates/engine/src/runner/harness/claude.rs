//! Claude Code: `claude --print`.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use shepherd_exec::{Environment, variable};
use shepherd_model::Usage;

use super::adapter::{
    Access, Adapter, Charge, Launch, Task, Transcript, activity, text, tokens, usd,
};
use crate::base::entry::MessageKind;
use crate::runner::transcript::tool_call;

pub(super) const ADAPTER: Adapter = Adapter {
    product: "Claude Code",
    remedy: "`claude auth status` shows whether you are logged in",
    context_window: 160_000,
    has_shell: false,
    owns_credential,
    billed_keys: &["ANTHROPIC_API_KEY"],
    settings: &[["CLAUDE_CONFIG_DIR", ".claude", "settings.json"]],
    launch,
    read,
};

/// The switch for each cloud, and how the names of that cloud's credentials begin.
const CLOUDS: [(&str, &str); 6] = [
    ("CLAUDE_CODE_USE_BEDROCK", "AWS_"),
    ("CLAUDE_CODE_USE_MANTLE", "AWS_"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS_"),
    ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_"),
    ("CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "GOOGLE_"),
    ("CLAUDE_CODE_USE_FOUNDRY", "AZURE_"),
];

fn owns_credential(name: &str, environment: &Environment, settings: &str) -> bool {
    let settings: Value = serde_json::from_str(settings).unwrap_or_default();
    let is_on = |switch: &str| {
        let value = match &settings["env"][switch] {
            Value::Null => {
                variable(environment, switch).unwrap_or_default().to_string_lossy().into_owned()
            }
            set => set.to_string(),
        };
        !["", "0", "false"].contains(&value.trim_matches('"'))
    };
    let in_use = CLOUDS.into_iter().filter(|(switch, _)| is_on(switch));
    let mut prefixes = in_use.map(|(_, prefix)| prefix).chain(["ANTHROPIC_", "CLAUDE_"]);
    prefixes.any(|prefix| name.starts_with(prefix))
}

fn launch(task: &Task, _: &Path, _: &Environment) -> io::Result<Launch> {
    // Both modes keep to the working folder, as nobody is there to approve anything else.
    let (tools, mode) = match task.access {
        Access::Read => ("Read,Grep,Glob", "dontAsk"),
        Access::Edit => ("Read,Grep,Glob,Edit,Write", "acceptEdits"),
    };
    let mut launch = Launch::default();
    launch.add(["--print", "--output-format", "stream-json", "--verbose"]);
    launch.add(["--include-partial-messages", "--no-session-persistence"]);
    launch.add(task.model_flag());
    launch.add(["--tools", tools, "--permission-mode", mode]);
    // Not `--bare`, which would also switch off a subscription's login.
    launch.add(["--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands"]);
    launch.add(["--settings", &json!({"disableAllHooks": true}).to_string()]);
    launch.add(["--append-system-prompt", task.system, "--json-schema", &task.schema.to_string()]);
    launch.env = vec![
        ("CLAUDE_CODE_EFFORT_LEVEL", task.effort().into()),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1".into()),
        ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1".into()),
        // Or an `@path` in the diff would put that file in the prompt.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1".into()),
    ];
    Ok(launch)
}

fn read(event: &Value, transcript: &mut Transcript) {
    let blocks = event["message"]["content"].as_array().into_iter().flatten();
    blocks.clone().for_each(|block| keep_block(block, transcript));
    match text(&event["type"]) {
        "stream_event" => transcript.began = true,
        "assistant" => {
            let calls = blocks.filter(|block| block["type"] == "tool_use");
            for call in calls {
                transcript.activities.push(activity(&call["name"], &call["input"]));
                // Claude Code itself sends back an answer that does not fit the schema.
                if call["name"] == "StructuredOutput" {
                    transcript.drafts.push(call["input"].to_string());
                }
            }
        }
        "result" => read_result(event, transcript),
        _ => {}
    }
}

fn keep_block(block: &Value, transcript: &mut Transcript) {
    match text(&block["type"]) {
        "text" => transcript.keep(MessageKind::Reply, &block["text"]),
        "thinking" => transcript.keep(MessageKind::Thinking, &block["thinking"]),
        "tool_use" => transcript.messages.push(tool_call(text(&block["name"]), &block["input"])),
        "tool_result" => transcript.keep(MessageKind::Result, &block["content"]),
        _ => {}
    }
}

fn read_result(result: &Value, transcript: &mut Transcript) {
    for (model, used) in result["modelUsage"].as_object().into_iter().flatten() {
        let [uncached, cached_tokens, cache_write_tokens, output_tokens] =
            ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"]
                .map(|field| tokens(&used[field]));
        let input_tokens = uncached + cached_tokens + cache_write_tokens;
        let usage = Usage {
            input_tokens,
            cached_tokens,
            cache_write_tokens,
            output_tokens,
            ..Usage::default()
        };
        transcript.charges.push(Charge {
            model: Some(model.clone()),
            usage,
            usd: usd(&used["costUSD"]),
        });
    }
    let subtype = text(&result["subtype"]);
    // A model that could not meet the schema is there to be asked again.
    if result["is_error"] == true && subtype != "error_max_structured_output_retries" {
        let words = [&result["result"], &result["errors"][0]].into_iter().find_map(Value::as_str);
        transcript.error = Some(words.unwrap_or(subtype).to_owned());
        return;
    }
    transcript.finished = true;
    transcript.text = match &result["structured_output"] {
        Value::Null => text(&result["result"]).to_owned(),
        answer => answer.to_string(),
    };
    transcript.messages.push((MessageKind::Reply, transcript.text.clone()));
}
