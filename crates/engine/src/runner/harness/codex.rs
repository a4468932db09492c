//! Codex: `codex exec`.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use serde_json::Value;
use shepherd_exec::{Command, Environment, Grants};
use shepherd_model::{Usage, strict_schema};
use toml::Table;

use super::adapter::{Adapter, Charge, Launch, Task, Transcript, text, tokens};
use crate::base::entry::MessageKind;
use crate::runner::transcript::tool_call;

pub(super) const ADAPTER: Adapter = Adapter {
    product: "Codex",
    remedy: "`codex login status` shows whether you are logged in",
    context_window: 200_000,
    has_shell: true,
    owns_credential: |name, _, _| name.starts_with("OPENAI_") || name.starts_with("CODEX_"),
    billed_keys: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    settings: &[["CODEX_HOME", ".codex", "config.toml"]],
    launch,
    read,
};

/// Switches off instruction files, and whatever acts outside the sandbox.
const SETTINGS: &[&str] = &[
    "approval_policy=\"never\"",
    "default_permissions=\"shepherd\"",
    "project_doc_max_bytes=0",
    "project_root_markers=[]",
    "skills.include_instructions=false",
    "agents.enabled=false",
    "web_search=\"disabled\"",
    "notify=[]",
    "allow_login_shell=false",
];
const FEATURES_OFF: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "plugins",
    // It would bring back the variables that the user's shell profile exports.
    "shell_snapshot",
    "unbounded_connection_retries",
];
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

fn launch(task: &Task, program: &Path, environment: &Environment) -> io::Result<Launch> {
    let schema = task.tree.notes().join("schema.json");
    fs::write(&schema, strict_schema(task.schema).to_string())?;
    let mut grants = task.tree.grants(task.access)?;
    // Codex starts each command through its own binary.
    grants.readable.push(installation(&program.canonicalize()?).to_owned());

    let mut fixed = Launch::default();
    let features = FEATURES_OFF.iter().map(|feature| format!("features.{feature}=false"));
    for setting in SETTINGS.iter().map(ToString::to_string).chain(features) {
        fixed.add(["--config", &setting]);
    }
    let mut set =
        |name: &str, value: toml::Value| fixed.add(["--config", &format!("{name}={value}")]);
    set("permissions.shepherd.filesystem", filesystem(&grants).into());
    set("shell_environment_policy", shell_environment(&grants.env).into());
    let servers = servers_switched_off(program, &fixed, task.tree.root(), environment)?;

    let mut launch = Launch::default();
    launch.add(["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]);
    launch.add(task.model_flag());
    launch.add([Path::new("--output-schema"), &schema]);
    launch.add(fixed.arguments);
    for (name, value) in [
        ("mcp_servers", toml::Value::from(servers)),
        ("model_reasoning_effort", task.effort().into()),
        ("developer_instructions", task.system.into()),
    ] {
        launch.add(["--config", &format!("{name}={value}")]);
    }
    launch.add(["-"]);
    Ok(launch)
}

/// The folder that holds all of an installation. npm puts the binary in a package of its own.
fn installation(program: &Path) -> &Path {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules"));
    packages.last().unwrap_or(program)
}

/// Codex's stock sandboxes can read the whole disk. This one sees what shepherd's own would.
fn filesystem(grants: &Grants) -> Table {
    let mut table = Table::from_iter([(":minimal".to_owned(), "read".into())]);
    for (paths, access) in
        [(&grants.readable, "read"), (&grants.writable, "write"), (&grants.hidden, "none")]
    {
        let names = paths.iter().filter_map(|path| path.to_str());
        table.extend(names.map(|name| (name.to_owned(), access.into())));
    }
    table
}

fn shell_environment(variables: &Environment) -> Table {
    let set: Table = (variables.iter())
        .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.into())))
        .collect();
    let names: Vec<String> = set.keys().cloned().collect();
    let policy = [("inherit", "none".into()), ("include_only", names.into()), ("set", set.into())];
    policy.into_iter().map(|(key, value): (_, toml::Value)| (key.to_owned(), value)).collect()
}

/// The user's MCP servers run outside the sandbox, and may hold a forge token. No setting covers
/// them all, so each is named.
fn servers_switched_off(
    program: &Path,
    settings: &Launch,
    root: &Path,
    environment: &Environment,
) -> io::Result<Table> {
    let words = [program.into(), "mcp".into(), "list".into(), "--json".into()];
    let listing = Mutex::new(String::new());
    let keep = |line: &str| listing.lock().push_str(line);
    let outcome = Command::argv(words.into_iter().chain(settings.arguments.clone()), root)
        .envs(environment.iter().cloned())
        .timeout(LISTING_TIMEOUT)
        .on_stdout_line(&keep)
        .run_unsandboxed();
    let listed = serde_json::from_str::<Vec<Value>>(&listing.into_inner());
    let servers = listed.map_err(|_| {
        io::Error::other(format!("`codex mcp list` {}: {}", outcome.ending, outcome.output.text()))
    })?;
    let off = || Table::from_iter([("enabled".to_owned(), false.into())]).into();
    Ok(servers.iter().map(|server| (text(&server["name"]).to_owned(), off())).collect())
}

fn read(event: &Value, transcript: &mut Transcript) {
    let item = &event["item"];
    transcript.began |= item.is_object() && item["type"] != "error";
    match (text(&event["type"]), text(&item["type"])) {
        ("item.started", "command_execution") => {
            transcript.activities.push(text(&item["command"]).to_owned());
            transcript.messages.push(tool_call("shell", &item["command"]));
        }
        ("item.completed", "command_execution") => {
            let (output, code) = (text(&item["aggregated_output"]), &item["exit_code"]);
            transcript.messages.push((MessageKind::Result, format!("{output}[exit {code}]")));
        }
        ("item.completed", "reasoning") => transcript.keep(MessageKind::Thinking, &item["text"]),
        ("item.completed", "file_change") => {
            transcript.messages.push(tool_call("edit", &item["changes"]));
            transcript.activities.push(format!("edit {}", text(&item["changes"][0]["path"])));
        }
        ("item.completed", "agent_message") => {
            transcript.keep(MessageKind::Reply, &item["text"]);
            let earlier = std::mem::replace(&mut transcript.text, text(&item["text"]).to_owned());
            transcript.drafts.extend((!earlier.is_empty()).then_some(earlier));
        }
        ("turn.completed", _) => {
            let used = &event["usage"];
            let usage = Usage {
                input_tokens: tokens(&used["input_tokens"]),
                cached_tokens: tokens(&used["cached_input_tokens"]),
                cache_write_tokens: tokens(&used["cache_write_input_tokens"]),
                output_tokens: tokens(&used["output_tokens"]),
                reasoning_tokens: tokens(&used["reasoning_output_tokens"]),
            };
            transcript.charges.push(Charge { usage, ..Charge::default() });
            transcript.finished = true;
        }
        ("turn.failed", _) => transcript.error = Some(text(&event["error"]["message"]).to_owned()),
        ("error", _) => transcript.error = Some(text(&event["message"]).to_owned()),
        _ => {}
    }
}
