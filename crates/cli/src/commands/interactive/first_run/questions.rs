//! What the set-up asks.

use std::io;

use shepherd_model::{Api, ProviderConfig, ProviderInfo};
use shepherd_tui::{Choice, Picker, Problem, Terminal, Typing};

use super::{Key, Plan};
use crate::invocation::Invocation;

const USUAL_URL: &str = "http://127.0.0.1:8080/v1";

/// `None` if the user backs out of the first question. Backing out of a later one starts again.
pub(super) fn ask(terminal: &mut Terminal, invocation: &Invocation) -> io::Result<Option<Plan>> {
    let providers = invocation.models.providers.list();
    loop {
        let Some(provider) = terminal.pick(provider_picker(&providers))? else { return Ok(None) };
        let mut interview = Interview { terminal, invocation, failure: None };
        let plan = match provider {
            Some(provider) => interview.about_known(provider),
            None => interview.about_new(&providers),
        };
        if let Some(error) = interview.failure {
            return Err(error);
        }
        if plan.is_some() {
            return Ok(plan);
        }
    }
}

/// Asks for the model alone. Backing out keeps the one that the plan has.
pub(super) fn change_model(
    terminal: &mut Terminal,
    invocation: &Invocation,
    plan: &mut Plan,
) -> io::Result<()> {
    let mut interview = Interview { terminal, invocation, failure: None };
    if let Some(model) = interview.model(&plan.provider, Vec::new()) {
        plan.model = model;
    }
    interview.failure.map_or(Ok(()), Err)
}

/// Providers whose key is already set come first.
fn provider_picker(providers: &[ProviderInfo]) -> Picker<Option<&ProviderInfo>> {
    let mut sorted: Vec<_> = providers.iter().filter(|it| it.has_address).collect();
    sorted.sort_by_key(|it| {
        (
            !it.ready || it.key_variable.is_none(),
            it.key_variable.is_none(),
            it.default_model.is_none(),
        )
    });
    let choices = sorted.into_iter().map(|provider| {
        let detail = match &provider.key_variable {
            Some(variable) if provider.ready => format!("{variable} is set"),
            Some(variable) => format!("key in {variable}"),
            None => "your own server, no key".to_owned(),
        };
        Choice::new(&provider.name, detail, Some(provider))
    });
    let other = Choice::new("another server", "a gateway, or any other", None);
    Picker::new("Where does the model run?", choices.chain([other]).collect(), Typing::Filters)
}

/// Each question gives `None` if the user backs out or the terminal fails.
struct Interview<'a> {
    terminal: &'a mut Terminal,
    invocation: &'a Invocation,
    failure: Option<io::Error>,
}

impl Interview<'_> {
    fn about_known(&mut self, provider: &ProviderInfo) -> Option<Plan> {
        let mut settings = ProviderConfig::default();
        if provider.key_variable.is_none() {
            settings.base_url =
                Some(self.url(&provider.base_url)?).filter(|url| *url != provider.base_url);
        }
        let mut known: Vec<_> = provider.models.iter().collect();
        known.sort_by_key(|model| Some(&model.id) != provider.default_model.as_ref());
        let model =
            self.model(&provider.name, known.into_iter().map(Choice::for_model).collect())?;
        let key = self.key(provider.key_variable.as_deref().filter(|_| !provider.ready))?;
        Some(Plan { provider: provider.name.clone(), settings, model, key })
    }

    fn about_new(&mut self, taken: &[ProviderInfo]) -> Option<Plan> {
        let mut names =
            ["custom".to_owned()].into_iter().chain((2..).map(|number| format!("custom{number}")));
        let provider = names.find(|name| taken.iter().all(|other| other.name != *name))?;
        let base_url = Some(self.url(USUAL_URL)?);
        let formats = vec![
            Choice::new("chat", "OpenAI Chat Completions; nearly every server", Api::Chat),
            Choice::new("responses", "OpenAI Responses", Api::Responses),
            Choice::new("messages", "Anthropic Messages", Api::Messages),
        ];
        let api =
            Some(self.pick(Picker::new("Which API does it speak?", formats, Typing::Filters))?);
        let model = self.model(&provider, Vec::new())?;
        let api_key_env = self.variable()?;
        let is_unset = |name: &&str| self.invocation.environment.variable(name).is_none();
        let key = self.key(api_key_env.as_deref().filter(is_unset))?;
        Some(Plan {
            provider,
            settings: ProviderConfig { api, base_url, api_key_env, ..Default::default() },
            model,
            key,
        })
    }

    fn url(&mut self, usual: &str) -> Option<String> {
        let masker = self.invocation.models.masker(&self.invocation.environment);
        loop {
            let choices = vec![Choice::new(usual, "", usual.to_owned())];
            let url = self.pick(Picker::new(
                "The server's base URL",
                choices,
                Typing::Answers(String::from),
            ))?;
            if masker.mask(&url) == url {
                return Some(url);
            }
            self.terminal.complain(&Problem::new(
                "that URL holds a credential",
                "give it without one".to_owned(),
            ));
        }
    }

    /// As `provider/model`, whether or not the user wrote the provider.
    fn model(&mut self, provider: &str, known: Vec<Choice<String>>) -> Option<String> {
        let title = if known.is_empty() {
            "The model's name, as the server knows it"
        } else {
            "Which model?"
        };
        let name = self.pick(Picker::new(title, known, Typing::FiltersOrNames(String::from)))?;
        let prefix = format!("{provider}/");
        Some(if name.starts_with(&prefix) { name } else { prefix + &name })
    }

    fn variable(&mut self) -> Option<Option<String>> {
        loop {
            let (title, none) = (
                "The name of the variable that holds its key",
                Choice::new("It needs no key", "", None),
            );
            let name = self.pick(Picker::new(title, vec![none], Typing::Answers(Some)))?;
            // A key can be a valid name, and a name is saved.
            let is_name = |name: &String| {
                let looks_so =
                    name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
                looks_so || self.invocation.environment.variable(name).is_some()
            };
            if name.as_ref().is_none_or(is_name) {
                return Some(name);
            }
            let hint = "give a name such as MY_API_KEY, and not the key itself";
            self.terminal
                .complain(&Problem::new("that is not the name of a variable", hint.to_owned()));
        }
    }

    /// `unset` is the variable that should hold the key and does not.
    fn key(&mut self, unset: Option<&str>) -> Option<Key> {
        let Some(variable) = unset.map(str::to_owned) else { return Some(Key::Settled) };
        let title = format!(
            "{variable} is not set. A key given here is used for this session and never saved."
        );
        let later =
            Choice::new(format!("Save the set-up untested; I will set {variable}"), "", None);
        Some(match self.pick(Picker::new(title, vec![later], Typing::Secret(Some)))? {
            Some(value) => Key::Pasted { variable, value },
            None => Key::Promised(variable),
        })
    }

    fn pick<T: Clone>(&mut self, picker: Picker<T>) -> Option<T> {
        self.terminal.pick(picker).map_err(|error| self.failure = Some(error)).ok()?
    }
}
