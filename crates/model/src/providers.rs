//! Turns model ids into models, given the presets, the user's config and the environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use shepherd_http::ProxySettings;

use crate::address::BaseUrl;
use crate::catalogue::{PRESETS, describe};
use crate::id::{aliases, likely_meant, split};
use crate::server::{Key, Server};
use crate::transport::Pool;
use crate::{Api, Effort, Model, ModelConfig, Price, ProviderConfig, SetupError};

/// Reasoning models can be silent for minutes, and a local server reading a long prompt for longer.
const REMOTE_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_RETRIES: u32 = 4;

/// Every provider the user could use. Building it contacts none of them.
pub struct Providers {
    named: BTreeMap<String, Provider>,
    /// The servers given by `--base-url`, under the id of the model that each serves.
    direct: BTreeMap<String, Provider>,
    proxies: ProxySettings,
    key_variables: BTreeSet<String>,
    key_values: BTreeSet<String>,
    /// Each id resolves once, so that all its users share what is learned about it.
    resolved: Mutex<BTreeMap<String, Model>>,
}

struct Provider {
    config: ProviderConfig,
    /// A bad URL in the environment is no error until the provider is used.
    url: Result<BaseUrl, SetupError>,
    key: Option<Key>,
    needs_key: bool,
    server: OnceLock<Result<Arc<Server>, SetupError>>,
}

/// A provider, for a listing or a picker.
#[derive(Debug, Clone, PartialEq)]
pub struct ProviderInfo {
    pub name: String,
    pub api: Api,
    pub base_url: String,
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
        // A preset's variable stays secret even where the config names another.
        let all = PRESETS.values().map(|preset| &preset.config).chain(config.values());
        let key_variables: BTreeSet<_> =
            all.filter_map(|provider| provider.api_key_env.clone()).collect();
        Ok(Self {
            named,
            direct: BTreeMap::new(),
            proxies: ProxySettings::read(&variable),
            key_values: key_variables.iter().filter_map(|name| variable(name)).collect(),
            key_variables,
            resolved: Mutex::default(),
        })
    }

    /// Serves the id `model` from a Chat Completions server. The id goes on the wire as written,
    /// even if it looks like an alias or `provider/model`, and no key goes with it.
    pub fn add_server(&mut self, base_url: &str, model: &str) -> Result<(), SetupError> {
        let url = Ok(BaseUrl::parse(base_url, "--base-url")?);
        let config = ProviderConfig::default();
        self.direct.insert(
            model.to_owned(),
            Provider { config, url, key: None, needs_key: false, server: OnceLock::new() },
        );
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
            let description = describe(&provider.config, PRESETS.get(provider_name), name);
            (format!("{provider_name}/{name}"), provider, name, description)
        };
        if !provider.is_ready() {
            return Err(SetupError::MissingKey {
                id,
                variable: provider.config.api_key_env.clone().unwrap_or_default(),
            });
        }
        let server = provider.server.get_or_init(|| provider.connect(&self.proxies)).clone()?;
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

    /// The one model that the user's own providers list, if they list exactly one.
    fn only_own_model(&self) -> Option<String> {
        let own = self.named.iter().filter(|(name, _)| !PRESETS.contains_key(*name));
        let mut ids = own.flat_map(|(name, provider)| {
            provider.config.models.keys().map(move |model| format!("{name}/{model}"))
        });
        ids.next().filter(|_| ids.next().is_none())
    }

    fn default_provider(&self) -> Option<&str> {
        let with_line_up = PRESETS.iter().filter(|(_, preset)| !preset.ladder.is_empty());
        with_line_up
            .map(|(name, _)| name.as_str())
            .find(|name| self.named.get(*name).is_some_and(|it| it.key.is_some()))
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

impl Provider {
    fn new(
        name: &str,
        user: ProviderConfig,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let at = format!("providers.{name}");
        if name.is_empty() || name.contains('/') {
            return Err(SetupError::invalid(at, "not a provider name", "use a name without `/`"));
        }
        user.validate(&at)?;
        let preset = PRESETS.get(name);
        let needs_key = user.api_key_env.is_some()
            || (user.base_url.is_none()
                && preset.is_some_and(|preset| preset.config.api_key_env.is_some()));
        // A key that the config ties to a URL must not follow a variable to another host.
        let is_tied = user.base_url.is_some() && user.api_key_env.is_some();
        let gateway = (preset.and_then(|preset| preset.base_url_env.as_ref()).filter(|_| !is_tied))
            .and_then(|name| Some(BaseUrl::parse(&variable(name)?, name)));

        let config = user.or(preset.map(|preset| preset.config.clone()).unwrap_or_default());
        let Some(base_url) = &config.base_url else {
            let presets = PRESETS.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let hint = format!(
                "add one, such as http://127.0.0.1:8080/v1; only these have their own: {presets}"
            );
            return Err(SetupError::invalid(at, "`baseUrl` is missing", &hint));
        };
        let url = gateway.unwrap_or(Ok(BaseUrl::parse(base_url, &format!("{at}.baseUrl"))?));
        let key =
            config.api_key_env.as_ref().and_then(|name| Some(Key::new(name, variable(name)?)));
        Ok(Self { config, url, key, needs_key, server: OnceLock::new() })
    }

    fn is_ready(&self) -> bool {
        self.key.is_some() || !self.needs_key
    }

    fn connect(&self, proxies: &ProxySettings) -> Result<Arc<Server>, SetupError> {
        let url = self.url.clone()?;
        self.key.iter().try_for_each(Key::validate)?;
        let usual_timeout =
            if url.is_loopback() { LOCAL_IDLE_TIMEOUT } else { REMOTE_IDLE_TIMEOUT };
        let idle_timeout =
            self.config.idle_timeout_seconds.map_or(usual_timeout, Duration::from_secs_f64);
        Ok(Arc::new(Server {
            pool: Pool::new(url.proxy(proxies)?, idle_timeout),
            url,
            key: self.key.clone(),
            dialect: self.config.dialect.unwrap_or_default(),
            max_retries: self.config.max_retries.unwrap_or(DEFAULT_RETRIES),
            session: fastrand::u64(..),
        }))
    }

    fn info(&self, name: &str) -> ProviderInfo {
        let preset = PRESETS.get(name);
        let models = self.config.models.keys().map(|model| {
            let known = describe(&self.config, preset, model);
            let alias = preset
                .into_iter()
                .flat_map(|preset| &preset.aliases)
                .find(|(_, target)| *target == model);
            ModelInfo {
                id: format!("{name}/{model}"),
                alias: alias.map(|(alias, _)| alias.clone()),
                context: known.context,
                price: known.price,
                thinking: known.thinking.unwrap_or_default(),
            }
        });
        ProviderInfo {
            name: name.to_owned(),
            api: self.config.api.unwrap_or_default(),
            base_url: self.url.as_ref().map_or_else(ToString::to_string, BaseUrl::shown),
            key_variable: self.config.api_key_env.clone(),
            ready: self.is_ready(),
            models: models.collect(),
            default_model: preset
                .and_then(|preset| Some(format!("{name}/{}", preset.default_model.as_ref()?))),
        }
    }
}
