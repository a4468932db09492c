//! Claude Code: `claude --print`.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use shepherd_exec::{Environment, variable};
use shepherd_model::Usage;

use super::adapter::{
    Access, Adapter, Charge, Launch, Task, Transcript, activity, text, tokens, usd,
};

pub(super) const ADAPTER: Adapter = Adapter {
    product: "Claude Code",
    remedy: "`claude auth status` shows whether you are logged in",
    context_window: 160_000,
    has_shell: false,
    owns_credential,
    settings: &[["CLAUDE_CONFIG_DIR", ".claude", "settings.json"]],
    launch,
    read,
};

fn owns_credential(name: &str, environment: &Environment) -> bool {
    let clouds = [("CLAUDE_CODE_USE_BEDROCK", "AWS_"), ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_")];
    let in_use = clouds.into_iter().filter(|(switch, _)| variable(environment, switch).is_some());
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
    match text(&event["type"]) {
        "stream_event" => transcript.began = true,
        "assistant" => {
            let blocks = event["message"]["content"].as_array().into_iter().flatten();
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
}
