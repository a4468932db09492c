//! Turns model ids into models, given the presets, the user's config and the environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use parking_lot::Mutex;
use shepherd_http::ProxySettings;

use crate::address::BaseUrl;
use crate::catalogue::{PRESETS, describe};
use crate::id::{aliases, likely_meant, split};
use crate::provider::Provider;
use crate::{
    Api, Effort, KeyCommandRunner, Model, ModelConfig, Price, ProviderConfig, SetupError, headers,
};

/// Every provider the user could use. Building it contacts none of them.
pub struct Providers {
    named: BTreeMap<String, Provider>,
    /// The servers given by `--base-url`, under the id of the model that each serves.
    direct: BTreeMap<String, Provider>,
    proxies: ProxySettings,
    key_commands: Option<KeyCommandRunner>,
    key_variables: BTreeSet<String>,
    key_values: BTreeSet<String>,
    /// Each id resolves once, so that all its users share what is learned about it.
    resolved: Mutex<BTreeMap<String, Model>>,
}

/// A provider, for a listing or a picker.
#[derive(Debug, Clone, PartialEq)]
pub struct ProviderInfo {
    pub name: String,
    pub api: Api,
    /// Or why there is none.
    pub base_url: String,
    pub has_address: bool,
    pub key_variable: Option<String>,
    /// Its key is set, or it needs none. Says nothing of whether the server is up.
    pub ready: bool,
    /// Those in the catalogue or the config. Any other name may work too.
    pub models: Vec<ModelInfo>,
    /// The id of the mid-priced model that an agent starts on.
    pub default_model: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ModelInfo {
    pub id: String,
    pub alias: Option<String>,
    pub context: Option<u64>,
    pub price: Option<Price>,
    pub thinking: Vec<Effort>,
}

impl Providers {
    /// `config` is the `providers` section of the user's config, and `env` looks up a variable.
    pub fn new(
        config: &BTreeMap<String, ProviderConfig>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let variable = |name: &str| {
            env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let mut named = BTreeMap::new();
        for name in PRESETS.keys().chain(config.keys()).collect::<BTreeSet<_>>() {
            named.insert(
                name.clone(),
                Provider::new(name, config.get(name).cloned().unwrap_or_default(), &variable)?,
            );
        }
        // A preset's variables stay secret even where the config names others.
        let all = PRESETS.values().map(|preset| &preset.config).chain(config.values());
        let keys: BTreeSet<_> = (all.filter_map(|provider| provider.api_key_env.clone()))
            .chain(PRESETS.values().filter_map(|preset| preset.token_env.clone()))
            .chain(config.values().flat_map(|provider| headers::variables(&provider.headers)))
            .collect();
        let sent = named.values().filter_map(|provider| provider.headers.as_ref().ok());
        let key_values =
            keys.iter().filter_map(|name| variable(name)).chain(sent.flat_map(headers::secrets));
        let lists = PRESETS.values().filter_map(|preset| preset.headers_env.clone());
        Ok(Self {
            key_values: key_values.collect(),
            key_variables: keys.into_iter().chain(lists).collect(),
            named,
            direct: BTreeMap::new(),
            proxies: ProxySettings::read(&variable),
            key_commands: None,
            resolved: Mutex::default(),
        })
    }

    /// Without this, a provider with an `apiKeyCommand` fails on its first call.
    pub fn run_key_commands_with(&mut self, runner: KeyCommandRunner) {
        self.key_commands = Some(runner);
    }

    /// Serves the id `model` from a Chat Completions server. The id goes on the wire as written,
    /// even if it looks like an alias or `provider/model`, and no key goes with it.
    pub fn add_server(&mut self, base_url: &str, model: &str) -> Result<(), SetupError> {
        self.direct.insert(model.to_owned(), Provider::at(BaseUrl::parse(base_url, "--base-url")?));
        self.resolved.get_mut().remove(model);
        Ok(())
    }

    /// The model for an alias or `provider/model`. Whether the provider has it shows on first use.
    pub fn resolve(&self, id: &str) -> Result<Model, SetupError> {
        let (id, provider, name, description) = if let Some(provider) = self.direct.get(id) {
            (id.to_owned(), provider, id, ModelConfig::default())
        } else {
            let (provider_name, name) = split(id).ok_or_else(|| SetupError::MalformedId {
                id: id.to_owned(),
                aliases: aliases().map(|(alias, ..)| alias.to_owned()).collect(),
                meant: likely_meant(id, &self.list()),
            })?;
            let provider =
                self.named.get(provider_name).ok_or_else(|| SetupError::UnknownProvider {
                    id: id.to_owned(),
                    provider: provider_name.to_owned(),
                    known: self.named.keys().cloned().collect(),
                    meant: likely_meant(id, &self.list()),
                })?;
            let description = describe(&provider.config, provider.preset, name);
            (format!("{provider_name}/{name}"), provider, name, description)
        };
        if !provider.is_ready() {
            return Err(SetupError::MissingKey {
                id,
                variable: provider.config.api_key_env.clone().unwrap_or_default(),
            });
        }
        let server = provider.server(&self.proxies, self.key_commands.as_ref())?;
        let mut resolved = self.resolved.lock();
        Ok(resolved
            .entry(id.clone())
            .or_insert_with(|| Model::new(id, name, server, description))
            .clone())
    }

    /// The ids of the ladder when no policy gives one, cheapest first: the line-up of the chosen
    /// model's provider if it has one, or else that model alone. With nothing chosen, the line-up
    /// of the first provider whose key is set, or else the only configured model, or no rungs.
    pub fn default_ladder(&self, chosen: Option<&str>) -> Vec<String> {
        let provider = match chosen {
            Some(id) if self.direct.contains_key(id) => None,
            Some(id) => split(id).map(|(provider, _)| provider),
            None => self.default_provider(),
        };
        match provider
            .and_then(|name| PRESETS.get_key_value(name))
            .filter(|(_, preset)| !preset.ladder.is_empty())
        {
            Some((name, preset)) => {
                preset.ladder.iter().map(|model| format!("{name}/{model}")).collect()
            }
            None => Vec::from_iter(chosen.map(str::to_owned).or_else(|| self.only_own_model())),
        }
    }

    /// The id for an agent when the user chose none: a mid-priced model whose key is set, or else
    /// the only configured model.
    pub fn default_model(&self) -> Option<String> {
        let Some(provider) = self.default_provider() else { return self.only_own_model() };
        Some(format!("{provider}/{}", PRESETS.get(provider)?.default_model.as_ref()?))
    }

    /// The one model that the config adds, if it adds exactly one.
    fn only_own_model(&self) -> Option<String> {
        let mut ids = self.named.iter().flat_map(|(name, provider)| {
            provider.own_models.iter().map(move |model| format!("{name}/{model}"))
        });
        ids.next().filter(|_| ids.next().is_none())
    }

    fn default_provider(&self) -> Option<&str> {
        let with_line_up = PRESETS.iter().filter(|(_, preset)| !preset.ladder.is_empty());
        with_line_up
            .map(|(name, _)| name.as_str())
            .find(|name| self.named.get(*name).is_some_and(Provider::has_key))
    }

    /// The presets and the configured providers, by name.
    pub fn list(&self) -> Vec<ProviderInfo> {
        self.named.iter().map(|(name, provider)| provider.info(name)).collect()
    }

    /// Every provider key in the environment, to be masked wherever it turns up.
    pub fn key_values(&self) -> Vec<String> {
        self.key_values.iter().cloned().collect()
    }

    /// Every variable that may hold a provider key, to be kept from child processes.
    pub fn key_variables(&self) -> Vec<String> {
        self.key_variables.iter().cloned().collect()
    }
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.named.keys()).entries(self.direct.keys()).finish()
    }
}
