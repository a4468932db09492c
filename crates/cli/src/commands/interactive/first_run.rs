//! The set-up for someone with no model: pick one, test it, and write the config.
//!
//! The config names the variable that holds a key. A key pasted here lasts for this process only.

mod questions;

use std::io;

use serde_json::{Map, Value, json};
use shepherd_model::{Budget, Cancel, ProviderConfig};
use shepherd_repo::replace_file;
use shepherd_tui::{Choice, Picker, Terminal, Typing};

use super::{lost_terminal, problem};
use crate::failure::{Exit, Failure};
use crate::invocation::Invocation;
use crate::models::Models;
use crate::test_call::test_call;
use crate::user_config::{UserConfig, read_json};

pub(super) enum SetUp {
    Ready(Box<Invocation>),
    Left(Exit),
}

/// The user's answers.
struct Plan {
    provider: String,
    /// What differs from the provider's preset, or from what the config already says.
    settings: ProviderConfig,
    /// As `provider/model`.
    model: String,
    key: Key,
}

enum Key {
    /// It is in the environment, or none is needed.
    Settled,
    Pasted {
        variable: String,
        value: String,
    },
    /// The user will set this variable later.
    Promised(String),
}

pub(super) fn set_up(terminal: &mut Terminal, invocation: &Invocation) -> Result<SetUp, Failure> {
    let path = UserConfig::path(&invocation.environment);
    let shown = invocation.environment.shown(&path);
    terminal.say("Welcome to shepherd. It needs a model, and none is set up yet.");
    let Some((plan, ready)) = settle_on_plan(terminal, invocation).map_err(lost_terminal)? else {
        terminal.say("Nothing was saved.");
        return Ok(SetUp::Left(Exit::Interrupted));
    };
    let config = plan.merged_into(read_json(&path, &invocation.environment)?);
    // Through a link, such as a dotfiles manager makes.
    replace_file(&path.canonicalize().unwrap_or(path), format!("{config:#}\n").as_bytes())
        .map_err(|error| Failure::new(format!("cannot write {shown}: {error}"), None))?;
    terminal.confirm(&format!("Saved in {shown}."));
    let advice = |variable: &str| {
        format!("The key is not saved. Add this to your shell's profile:\n  export {variable}=…")
    };
    match &plan.key {
        Key::Settled => {}
        Key::Pasted { variable, .. } => terminal.say(&advice(variable)),
        Key::Promised(variable) => {
            terminal.say(&format!("Set the key, and run shepherd again:\n  export {variable}=…"));
            return Ok(SetUp::Left(Exit::Done));
        }
    }
    Ok(SetUp::Ready(Box::new(ready)))
}

/// What follows the test of a plan.
#[derive(Clone, Copy)]
enum Next {
    Save,
    TestAgain,
    ChangeModel,
    StartOver,
}

/// Asks and tests until there is a plan to save. `None` if the user backs out.
fn settle_on_plan(
    terminal: &mut Terminal,
    invocation: &Invocation,
) -> io::Result<Option<(Plan, Invocation)>> {
    while let Some(mut plan) = questions::ask(terminal, invocation)? {
        while let Ok(ready) =
            plan.applied_to(invocation).map_err(|it| terminal.complain(&problem(it)))
        {
            match try_out(terminal, &plan, &ready)? {
                Next::Save => return Ok(Some((plan, ready))),
                Next::TestAgain => {}
                Next::ChangeModel => questions::change_model(terminal, invocation, &mut plan)?,
                Next::StartOver => break,
            }
        }
    }
    Ok(None)
}

fn try_out(terminal: &mut Terminal, plan: &Plan, ready: &Invocation) -> io::Result<Next> {
    if matches!(plan.key, Key::Promised(_)) {
        return Ok(Next::Save);
    }
    let label = format!("Testing {}", plan.model);
    let test = |cancel: &Cancel| {
        test_call(&ready.models.providers, &plan.model, &Budget::unlimited(), cancel)
    };
    let Err(failure) = terminal.wait(&label, test)? else {
        terminal.confirm(&format!("{} answers.", plan.model));
        return Ok(Next::Save);
    };
    terminal.complain(&problem(failure));
    let choices = vec![
        Choice::new("Test it again", "", Next::TestAgain),
        Choice::new("Change the model's name", "", Next::ChangeModel),
        Choice::new("Start over", "", Next::StartOver),
        Choice::new("Save it anyway", "", Next::Save),
    ];
    let next = terminal.pick(Picker::new("What now?", choices, Typing::Filters))?;
    Ok(next.unwrap_or(Next::StartOver))
}

impl Plan {
    /// The invocation as it will be once the config is written.
    fn applied_to(&self, invocation: &Invocation) -> Result<Invocation, Failure> {
        let Invocation { mut environment, mut config, models } = invocation.clone();
        if let Key::Pasted { variable, value } = &self.key {
            environment.variables.retain(|(name, _)| name != variable.as_str());
            environment.variables.push((variable.into(), value.into()));
        }
        if self.settings != ProviderConfig::default() {
            let provider = config.providers.entry(self.provider.clone()).or_default();
            let ProviderConfig { api, base_url, api_key_env, .. } = self.settings.clone();
            provider.api = api.or(provider.api);
            provider.base_url = base_url.or(provider.base_url.take());
            provider.api_key_env = api_key_env.or(provider.api_key_env.take());
        }
        config.model = Some(self.model.clone());
        let models = Models::new(&models.flags, &config, &environment)?;
        Ok(Invocation { environment, config, models })
    }

    /// Every other setting stays as it was written.
    fn merged_into(&self, config: Map<String, Value>) -> Value {
        let mut config = Value::Object(config);
        config["model"] = json!(self.model);
        for (field, value) in json!(self.settings).as_object().into_iter().flatten() {
            config["providers"][&self.provider][field] = value.clone();
        }
        config
    }
}
