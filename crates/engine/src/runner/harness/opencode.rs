//! OpenCode: `opencode run`.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value, json};
use shepherd_exec::{Environment, variable};
use shepherd_model::Usage;

use super::adapter::{
    Access, Adapter, Charge, Launch, Task, Transcript, activity, text, tokens, usd,
};
use crate::base::entry::MessageKind;
use crate::runner::transcript::tool_call;

pub(super) const ADAPTER: Adapter = Adapter {
    product: "OpenCode",
    remedy: "`opencode models` lists the ids that you can use",
    context_window: 100_000,
    // It has no sandbox, so a command could read any file and write past the guard.
    has_shell: false,
    owns_credential: |name, _, _| name.starts_with("OPENCODE_") || name.ends_with("_API_KEY"),
    billed_keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
    settings: &[
        ["XDG_CONFIG_HOME", ".config", "opencode/opencode.json"],
        ["XDG_CONFIG_HOME", ".config", "opencode/opencode.jsonc"],
    ],
    launch,
    read,
};

const AGENT: &str = "shepherd-runner";
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

fn launch(task: &Task, _: &Path, environment: &Environment) -> io::Result<Launch> {
    // In the config itself, `{env:…}` and `{file:…}` in the prompt would be filled in.
    let system = task.tree.notes().join("system.md");
    fs::write(&system, task.system)?;
    let permission = json!({
        "*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow",
        "edit": if task.access == Access::Edit { "allow" } else { "deny" },
        "external_directory": "deny",
    });
    let agent = json!({"mode": "primary", "prompt": format!("{{file:{}}}", system.display()), "permission": permission});

    let users = variable(environment, INLINE_CONFIG).map(|json| json.as_encoded_bytes());
    let mut config: Map<_, _> =
        users.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
    config.insert("agent".to_owned(), json!({AGENT: agent}));
    config.insert("share".to_owned(), "disabled".into());
    // Formatters and language servers run the project's code, with no sandbox.
    config.extend(
        ["formatter", "lsp", "snapshot", "autoupdate"].map(|key| (key.to_owned(), false.into())),
    );

    let mut launch = Launch::default();
    // With a title given, it spends no model call on one.
    launch.add(["run", "--format", "json", "--agent", AGENT, "--title", "shepherd"]);
    launch.add(["--variant", task.effort()]);
    launch.add(task.model_flag());
    launch.env = vec![
        (INLINE_CONFIG, Value::from(config).to_string().into()),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()),
        ("OPENCODE_DISABLE_CLAUDE_CODE", "1".into()),
        ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1".into()),
    ];
    Ok(launch)
}

fn read(event: &Value, transcript: &mut Transcript) {
    let part = &event["part"];
    match text(&event["type"]) {
        "step_start" => {
            transcript.text.clear();
            (transcript.began, transcript.finished) = (true, false);
        }
        "text" => {
            transcript.text.push_str(text(&part["text"]));
            transcript.keep(MessageKind::Reply, &part["text"]);
        }
        "reasoning" => transcript.keep(MessageKind::Thinking, &part["text"]),
        "tool_use" => {
            let state = &part["state"];
            transcript.activities.push(activity(&part["tool"], &state["input"]));
            transcript.messages.push(tool_call(text(&part["tool"]), &state["input"]));
            transcript.keep(MessageKind::Result, &state["output"]);
            transcript.keep(MessageKind::Result, &state["error"]);
        }
        "step_finish" => {
            let used = &part["tokens"];
            let [uncached, cached_tokens, cache_write_tokens, output, reasoning_tokens] = [
                &used["input"],
                &used["cache"]["read"],
                &used["cache"]["write"],
                &used["output"],
                &used["reasoning"],
            ]
            .map(tokens);
            let usage = Usage {
                input_tokens: uncached + cached_tokens + cache_write_tokens,
                cached_tokens,
                cache_write_tokens,
                output_tokens: output + reasoning_tokens,
                reasoning_tokens,
            };
            transcript.charges.push(Charge { model: None, usage, usd: usd(&part["cost"]) });
            transcript.finished = part["reason"] != "tool-calls";
        }
        "error" => {
            let error = &event["error"];
            let words = error["data"]["message"].as_str().unwrap_or(text(&error["name"]));
            (transcript.error, transcript.finished) = (Some(words.to_owned()), false);
        }
        _ => {}
    }
}
