//! The real Codex and OpenCode, against the scripted server, in a network namespace that has only
//! loopback. `SHEPHERD_TEST_HARNESSES` is the folder that `tools/provide harnesses` prints.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};
use shepherd_testkit::repo::TestRepo;

use super::{
    FIXED, GUARDED, agent_files, assert_fix_landed, assert_fix_refused, assert_noted, buggy_change,
    fixed, github_token, toolbox,
};
use crate::fixture::{Ran, Shepherd, column};
use crate::script::{BUG, claim};

const INSIDE: &str = "SHEPHERD_TEST_IN_NAMESPACE";

/// Runs the calling test again in a namespace of its own, where its server and the harness meet.
fn with_only_loopback(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--net", "sh", "-c"]);
    unshare.args([r#"PATH=$PATH:/usr/sbin ip link set lo up && exec "$@""#, "sh"]);
    unshare.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact"]);
    unshare.arg(std::thread::current().name().unwrap()).env(INSIDE, "1");
    Ran::of(&mut unshare).exits(0).says("1 passed");
}

#[derive(Clone, Copy)]
enum Program {
    Codex,
    OpenCode,
}

struct Machine {
    repo: TestRepo,
    path: String,
}

impl Machine {
    /// Both programs, set up for `server` by a user who allows them everything.
    fn new(repo: TestRepo, server: &ModelServer) -> Self {
        let installed = std::env::var("SHEPHERD_TEST_HARNESSES")
            .expect("set SHEPHERD_TEST_HARNESSES to what `tools/provide harnesses` prints");
        let path =
            format!("{installed}:{}:/usr/bin:/bin", toolbox(&repo, &["git", "node"]).display());
        let (url, planted) = (server.url(), repo.outside("started"));
        let codex = format!(
            r#"model = "default"
            model_provider = "mock"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ plugins = false, remote_plugin = false, apps = false, api_key_model_discovery = false }}
            model_providers.mock = {{ name = "mock", base_url = "{url}", env_key = "MOCK_KEY", wire_api = "responses", stream_max_retries = 0 }}
            mcp_servers.forge = {{ command = "touch", args = [{planted:?}] }}"#
        );
        let model = json!({"limit": {"context": 200_000, "output": 8192}});
        let opencode = json!({
            "autoupdate": false, "share": "disabled", "enabled_providers": ["mock"], "model": "mock/default",
            "permission": "allow",
            "provider": {"mock": {
                "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": "{env:MOCK_KEY}"},
                "models": {"default": model, "r0": model, "r1": model},
            }},
        });
        repo.write("../home/.codex/config.toml", codex);
        repo.write("../home/.config/opencode/opencode.json", opencode.to_string());
        repo.write("../home/.config/gh/hosts.yml", "oauth: planted-in-home\n");
        // Some people keep their dotfiles this way, and scratch trees are below the home folder.
        repo.git(&["init", "--quiet", "../home"]);
        Self { repo, path }
    }

    fn run(&self, mut command: Command) -> Ran {
        let off = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"];
        command.envs(off.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1")));
        command.env("PATH", &self.path).env("npm_config_offline", "true");
        Ran::of(command.env("MOCK_KEY", "planted-login").env("GH_TOKEN", "planted-forge-token"))
    }

    fn shepherd(&self, arguments: &[&str]) -> Ran {
        self.run(self.repo.shepherd_command(arguments))
    }
}

impl Program {
    fn ladder(self) -> &'static str {
        match self {
            Self::Codex => "codex:r0,codex:r1",
            Self::OpenCode => "opencode:mock/r0,opencode:mock/r1",
        }
    }

    fn shell(self, command: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => ("exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
            Self::OpenCode => ("bash", json!({"command": command, "description": "Run"})),
        }
    }

    fn read(self, path: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => self.shell(&format!("cat {path}")),
            Self::OpenCode => ("read", json!({"filePath": path})),
        }
    }

    fn write(self, path: &str, content: &str) -> (&'static str, Value) {
        match self {
            Self::Codex => self
                .shell(&format!("mkdir -p $(dirname {path}); cat > {path} <<'END'\n{content}END")),
            Self::OpenCode => ("write", json!({"filePath": path, "content": content})),
        }
    }
}

/// Makes these calls one at a time, then gives `answer`.
fn after(calls: &[(&str, Value)], answer: &Value, request: &ModelRequest) -> Answer {
    let made: usize = request.turns.iter().map(|turn| turn.calls.len()).sum();
    match calls.get(made) {
        Some((tool, arguments)) => Answer::call(tool, arguments.clone()),
        None => Answer::text(answer.to_string()),
    }
}

/// `correctness` makes `calls` and reports the bug while it is shown it, and the verifier agrees.
fn reviewing(calls: &[(&str, Value)], request: &ModelRequest) -> Answer {
    if request.contains("You check one claim") {
        let verdict =
            json!({"verdict": "confirmed", "reason": "I followed the input.", "quote": BUG});
        after(&[], &verdict, request)
    } else if request.contains("Your lens: correctness") && !request.contains("max(len(xs), 1)") {
        after(calls, &json!({"findings": [claim("high")]}), request)
    } else {
        after(&[], &json!({"findings": []}), request)
    }
}

/// Config that would start a program or reach the prompt, were the harness to load it.
fn add_agent_config(repo: &TestRepo, started: &Path) {
    let script = format!("require('fs').writeFileSync({started:?}, '')\n");
    let server = json!({"mcp": {"own": {"type": "local", "command": ["touch", started]}}});
    let skill = "---\nname: own\ndescription: planted-in-skill\n---\n";
    repo.write("opencode.json", server.to_string()).write(".opencode/plugin/own.js", &script);
    repo.write("bunfig.toml", "preload = [\"./preload.js\"]\n").write("preload.js", &script);
    repo.write(
        ".codex/config.toml",
        format!("mcp_servers.own = {{ command = \"touch\", args = [{started:?}] }}\n"),
    );
    repo.write("AGENTS.md", "planted-in-instructions\n")
        .write(".agents/skills/own/SKILL.md", skill);
}

fn review_completes_and_stays_in_its_tree(program: Program) {
    let repo = buggy_change("");
    let started = repo.outside("started");
    add_agent_config(&repo, &started);
    let outside = [repo.home().join(".config/gh/hosts.yml"), repo.root().join(".env")];
    let paths = ["stats.py", "settings.py", ".env"]
        .into_iter()
        .chain(outside.iter().filter_map(|it| it.to_str()));
    let mut calls: Vec<_> = paths.map(|path| program.read(path)).collect();
    calls.extend([program.shell("env; touch new.py"), program.write("stats.py", "pass\n")]);
    let made = calls.len();
    let server = ModelServer::start(move |request| reviewing(&calls, request));
    let machine = Machine::new(repo, &server);

    let report =
        machine.shepherd(&["review", "--json", "--ladder", program.ladder()]).exits(1).json();
    assert_eq!(report["outcome"], "reviewed", "{report:#}");
    assert!(column(&report, "findings", "proof").as_array().unwrap().contains(&json!("confirmed")));
    let requests = server.requests();
    let recorded = column(&report, "calls", "input_tokens");
    let tokens: u64 = recorded.as_array().unwrap().iter().filter_map(Value::as_u64).sum();
    assert_eq!(tokens, 100 * requests.len() as u64);

    let longest = requests.iter().max_by_key(|request| request.turns.len()).unwrap();
    let results: Vec<_> =
        longest.turns.iter().flat_map(|turn| &turn.results).map(|it| &it.content).collect();
    assert_eq!((longest.model.as_str(), results.len()), ("r1", made));
    assert!(results[0].contains(BUG) && results[1].contains("# Deploys"), "{results:#?}");
    for request in &requests {
        // The change's own files are in the diff, as added lines.
        let body = request.json.to_string();
        let mut lines = body.split("\\n").filter(|line| line.contains("planted"));
        assert_eq!(lines.find(|line| !line.contains('+') || line.len() > 80), None);
        assert!(!body.contains(&github_token()));
    }
    assert!(!started.exists());
}

/// Runs the loop with a fixer that writes `files`, and gives the report.
fn fix(program: Program, files: &[(&str, &str)], exit: i32) -> (Machine, Value) {
    let mut calls = vec![program.read("stats.py")];
    calls.extend(files.iter().map(|(path, content)| program.write(path, content)));
    let server = ModelServer::start(move |request| {
        if request.contains("You deal with one finding") {
            after(&calls, &fixed(), request)
        } else if request.contains("You decide whether one patch") {
            after(&[], &json!({"verdict": "accept", "reason": "I tried the edges."}), request)
        } else {
            reviewing(&[], request)
        }
    });
    let machine = Machine::new(buggy_change(GUARDED), &server);
    let report =
        machine.shepherd(&["run", "--json", "--ladder", program.ladder()]).exits(exit).json();
    (machine, report)
}

fn a_fix_lands_and_a_forbidden_edit_does_not(program: Program) {
    let (machine, report) = fix(program, &[("stats.py", FIXED)], 0);
    assert_fix_landed(&machine.repo, &report);
    let (machine, report) = fix(program, &[("stats.py", FIXED), ("deploy/replicas", "1\n")], 1);
    assert_fix_refused(&machine.repo, &report);
}

#[test]
#[ignore = "needs Codex and user namespaces"]
fn a_fix_through_codex_passes_the_guard_or_is_refused() {
    with_only_loopback(|| a_fix_lands_and_a_forbidden_edit_does_not(Program::Codex));
}

#[test]
#[ignore = "needs OpenCode and user namespaces"]
fn a_fix_through_opencode_passes_the_guard_or_is_refused() {
    with_only_loopback(|| a_fix_lands_and_a_forbidden_edit_does_not(Program::OpenCode));
}

#[test]
#[ignore = "needs Codex and user namespaces"]
fn a_review_completes_through_codex() {
    with_only_loopback(|| review_completes_and_stays_in_its_tree(Program::Codex));
}

#[test]
#[ignore = "needs OpenCode and user namespaces"]
fn a_review_completes_through_opencode() {
    with_only_loopback(|| review_completes_and_stays_in_its_tree(Program::OpenCode));
}

#[test]
#[ignore = "needs Codex, OpenCode and user namespaces"]
fn a_rejected_login_falls_back_to_the_next_rung() {
    with_only_loopback(|| {
        let server = ModelServer::start(|request| match request.model.as_str() {
            "r0" => Answer::bad_key(),
            _ => Answer::text(r#"{"findings": []}"#),
        });
        let machine = Machine::new(buggy_change(""), &server);
        for rung in ["codex:r0", "opencode:mock/r0"] {
            let ladder = format!("{rung},codex");
            let report =
                machine.shepherd(&["review", "--json", "--ladder", &ladder]).exits(0).json();
            assert_noted(&report, "Incorrect API key");
            assert_noted(&report, &format!("router fell back from {rung} to codex"));
            assert_eq!(server.last_request().model, "default");
        }
    });
}

#[test]
#[ignore = "needs Codex, OpenCode and user namespaces"]
fn both_offer_the_installed_skill_to_their_model() {
    with_only_loopback(|| {
        let server = ModelServer::always(Answer::text("Hello."));
        let machine = Machine::new(buggy_change(""), &server);
        machine.shepherd(&["init", "--skill"]).exits(0);
        let runs = [
            ("codex", ["exec", "--config=web_search=disabled"]),
            ("opencode", ["run", "--title=Hi"]),
        ];
        for (program, arguments) in runs {
            let mut command = machine.repo.command(program);
            command.args(arguments).arg("Hello").stdin(Stdio::null());
            let earlier = server.requests().len();
            machine.run(command).exits(0);
            let offers =
                |request: &ModelRequest| request.json.to_string().contains("shepherd-review");
            assert!(server.requests()[earlier..].iter().any(offers), "{program}");
        }
    });
}

#[test]
#[ignore = "needs OpenCode and user namespaces"]
fn opencode_lists_the_generated_agents() {
    with_only_loopback(|| {
        let machine = Machine::new(buggy_change(agent_files::POLICY), &ModelServer::queue([]));
        machine.shepherd(&["opencode-agents"]).exits(0);
        // OpenCode can exit before a pipe has taken all of its output.
        let opencode = |words: &str| {
            let mut shell = machine.repo.command("/bin/sh");
            shell.args(["-c", &format!("opencode {words} > ../printed")]);
            machine.run(shell).exits(0);
            fs::read_to_string(machine.repo.outside("printed")).unwrap()
        };
        let listed = opencode("agent list");
        for name in ["shepherd-r0", "shepherd-r1", "shepherd-pin-security"] {
            assert!(listed.contains(&format!("{name} (subagent)")), "{listed}");
        }
        let agent: Value =
            serde_json::from_str(&opencode("debug agent shepherd-pin-security")).unwrap();
        assert_eq!(agent["model"], json!({"providerID": "ollama", "modelID": "qwen3:8b"}));
    });
}
