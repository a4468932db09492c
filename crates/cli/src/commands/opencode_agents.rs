//! `shepherd opencode-agents`. OpenCode's task tool takes an agent and no model, so each rung and
//! pin needs an agent of its own.

use std::fs;

use serde_json::{Map, Value, json};
use shepherd_engine::runner::Harness;
use shepherd_policy::{Ladder, LadderOrigin, Policy};

use super::policy::WhichPolicy;
use crate::failure::{Exit, Failure};
use crate::generated::{self, Document};
use crate::interrupt::cancel_on_signals;
use crate::invocation::Invocation;
use crate::models::{ModelFlags, Models};
use crate::terminal;
use crate::yaml::scalar;

const FOLDER: &str = ".opencode/agents";
const PROMPT: &str = "Do the one job that you are handed, and reply in the form that it asks for. \
                      Never commit, push or post.";

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Print the agents as OpenCode config, and write no file
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    policy: WhichPolicy,
}

struct Agent {
    name: String,
    description: String,
    model: String,
}

pub(crate) fn run(flags: ModelFlags, arguments: &Arguments) -> Result<Exit, Failure> {
    let invocation = Invocation::new(&ModelFlags { harness: Some(Harness::OpenCode), ..flags })?;
    let checkout = arguments.policy.open(&invocation, &cancel_on_signals()?)?;
    let mut agents = Vec::new();
    for agent in wanted(&invocation.models, &checkout.team.policy) {
        match opencode_id(&agent.model, &invocation.models) {
            Some(model) => agents.push(Agent { model, ..agent }),
            None => terminal::note(&format!(
                "{} is left out: OpenCode needs provider/model, and has no `{}`",
                agent.name, agent.model
            )),
        }
    }
    if agents.is_empty() {
        let hint = "set `ladder` in the policy or pass --ladder, with ids from `opencode models`";
        return Err(Failure::new(
            "OpenCode has no built-in ladder, and none is set for it",
            hint.to_owned(),
        ));
    }
    if arguments.json {
        let entries: Map<_, _> =
            agents.iter().map(|agent| (agent.name.clone(), agent.config())).collect();
        return terminal::out_json(&json!({"agent": entries})).map(|()| Exit::Done);
    }

    let root = checkout.repository.root();
    for agent in &agents {
        Document { path: format!("{FOLDER}/{}.md", agent.name), text: &agent.file() }
            .install(root)?;
    }
    let present = fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        present.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    for name in names.iter().filter(|name| name.starts_with("shepherd-")) {
        if agents.iter().all(|agent| name.strip_suffix(".md") != Some(&agent.name)) {
            generated::retire(root, &format!("{FOLDER}/{name}"))?;
        }
    }
    Ok(Exit::Done)
}

/// A default ladder follows from shepherd's keys, which say nothing of what OpenCode can reach.
fn wanted(models: &Models, policy: &Policy) -> Vec<Agent> {
    let ladder = models.ladder(policy).filter(|ladder| *ladder.origin() != LadderOrigin::Default);
    let rungs = ladder.iter().flat_map(Ladder::rungs).enumerate().map(|(rung, model)| Agent {
        name: format!("shepherd-r{rung}"),
        description: format!("Rung {rung} runner"),
        model: model.clone(),
    });
    let pins = ladder.as_ref().map_or(&policy.pins, Ladder::pins).iter().map(|(role, pin)| Agent {
        name: format!("shepherd-pin-{role}"),
        description: format!("Runner pinned for {role}"),
        model: pin.value.clone(),
    });
    rungs.chain(pins).collect()
}

/// The id as written. OpenCode knows no aliases, so one is spelled out.
fn opencode_id(id: &str, models: &Models) -> Option<String> {
    let id = match Harness::named_in(id) {
        Some((Harness::OpenCode, model)) => model?,
        Some(_) => return None,
        None => id,
    };
    let mut known = models.providers.list().into_iter().flat_map(|provider| provider.models);
    let aliased = known.find(|model| model.alias.as_deref() == Some(id));
    aliased.map(|model| model.id).or(id.contains('/').then(|| id.to_owned()))
}

impl Agent {
    fn config(&self) -> Value {
        json!({"description": self.description, "mode": "subagent", "model": self.model, "prompt": PROMPT})
    }

    /// Only the fields that OpenCode 1 and 2 read alike.
    fn file(&self) -> String {
        let (description, model) = (scalar(&self.description), scalar(&self.model));
        format!("---\ndescription: {description}\nmode: subagent\nmodel: {model}\n---\n{PROMPT}\n")
    }
}
