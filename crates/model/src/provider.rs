//! One provider, put together from its preset, the user's config and the environment.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use shepherd_http::ProxySettings;

use crate::address::BaseUrl;
use crate::catalogue::{PRESETS, Preset, describe};
use crate::headers::{self, Headers, KEY_HEADERS};
use crate::key::{Key, KeySource};
use crate::server::Server;
use crate::transport::Pool;
use crate::{Auth, KeyCommandRunner, ModelInfo, ProviderConfig, ProviderInfo, SetupError};

/// Reasoning models can be silent for minutes, and a local server reading a long prompt for longer.
const REMOTE_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Provider {
    pub config: ProviderConfig,
    pub preset: Option<&'static Preset>,
    /// The config names models that no preset has.
    pub own_models: Vec<String>,
    /// A bad variable is no error until the provider is used.
    url: Result<BaseUrl, SetupError>,
    pub headers: Result<Headers, SetupError>,
    key: Option<KeySource>,
    needs_key: bool,
    server: OnceLock<Result<Arc<Server>, SetupError>>,
}

impl Provider {
    pub(crate) fn new(
        name: &str,
        user: ProviderConfig,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let at = format!("providers.{name}");
        if name.is_empty() || name.contains('/') {
            return Err(SetupError::invalid(at, "not a provider name", "use a name without `/`"));
        }
        user.validate(&at)?;
        // A cloud has several APIs, and an address of the user's own may be for any of them.
        let preset = PRESETS.get(name).filter(|it| it.cloud.is_none() || user.base_url.is_none());
        let known = preset.map(|preset| preset.config.clone()).unwrap_or_default();
        let names_key = user.api_key_env.is_some() || user.api_key_command.is_some();
        let needs_key = names_key || (user.base_url.is_none() && known.api_key_env.is_some());
        // A key that the config ties to a URL must not follow a variable to another host, and what
        // the variables hold for that host must not go to this one.
        let has_own_login = names_key || !user.headers.is_empty() || known.api_key_env.is_none();
        let sdk = preset.filter(|_| user.base_url.is_none() || !has_own_login);
        let own_models = user.models.keys().filter(|it| !known.models.contains_key(*it));
        let own_models = own_models.cloned().collect();
        let headers = headers::gather(&at, &user.headers, sdk, variable);

        let mut config = user.or(known);
        let url = match (preset.and_then(|preset| preset.cloud), &config.base_url) {
            (Some(cloud), _) => cloud.url(variable),
            (None, Some(text)) => {
                let configured = BaseUrl::parse(text, &format!("{at}.baseUrl"))?;
                let gateway = sdk.and_then(|preset| preset.base_url_env.as_ref());
                gateway
                    .and_then(|name| Some(BaseUrl::parse(&variable(name)?, name)))
                    .unwrap_or(Ok(configured))
            }
            (None, None) => {
                let presets = PRESETS.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                let hint = format!(
                    "add one, such as http://127.0.0.1:8080/v1; only these have their own: {presets}"
                );
                return Err(SetupError::invalid(at, "`baseUrl` is missing", &hint));
            }
        };
        let held_by = |name: &String| {
            Some(KeySource::Variable { name: name.clone(), value: variable(name)? })
        };
        let mut key = config.api_key_env.as_ref().and_then(held_by).or_else(|| {
            let text = config.api_key_command.clone()?;
            Some(KeySource::Command { setting: format!("{at}.apiKeyCommand"), text })
        });
        if let (None, false, Some(name)) =
            (&key, names_key, preset.and_then(|preset| preset.token_env.as_ref()))
        {
            key = held_by(name);
            config.auth = config.auth.or(Some(Auth::Bearer));
        }
        Ok(Self {
            config,
            preset,
            own_models,
            url,
            headers,
            key,
            needs_key,
            server: OnceLock::new(),
        })
    }

    /// A Chat Completions server that is sent no key.
    pub(crate) fn at(url: BaseUrl) -> Self {
        Self {
            config: ProviderConfig::default(),
            preset: None,
            own_models: Vec::new(),
            url: Ok(url),
            headers: Ok(Headers::new()),
            key: None,
            needs_key: false,
            server: OnceLock::new(),
        }
    }

    pub(crate) fn has_key(&self) -> bool {
        let holds_key = |headers: &Headers| KEY_HEADERS.iter().any(|it| headers.contains_key(*it));
        self.key.is_some() || self.headers.as_ref().is_ok_and(holds_key)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.has_key() || !self.needs_key
    }

    /// Makes no request. All of a provider's models share it.
    pub(crate) fn server(
        &self,
        proxies: &ProxySettings,
        runner: Option<&KeyCommandRunner>,
    ) -> Result<Arc<Server>, SetupError> {
        let make = || {
            let url = self.url.clone()?;
            let usual_timeout =
                if url.is_loopback() { LOCAL_IDLE_TIMEOUT } else { REMOTE_IDLE_TIMEOUT };
            let idle_timeout =
                self.config.idle_timeout_seconds.map_or(usual_timeout, Duration::from_secs_f64);
            Ok(Arc::new(Server {
                key: self.key.clone().map(|key| Key::new(key, runner.cloned())).transpose()?,
                pool: Pool::new(url.proxy(proxies)?, idle_timeout),
                url,
                auth: self.config.auth,
                headers: self.headers.clone()?,
                dialect: self.config.dialect.unwrap_or_default(),
                max_retries: self.config.max_retries,
                session: fastrand::u64(..),
            }))
        };
        self.server.get_or_init(make).clone()
    }

    pub(crate) fn info(&self, name: &str) -> ProviderInfo {
        let models = self.config.models.keys().map(|model| {
            let known = describe(&self.config, self.preset, model);
            let mut aliases = self.preset.into_iter().flat_map(|preset| &preset.aliases);
            ModelInfo {
                id: format!("{name}/{model}"),
                alias: aliases.find(|(_, target)| *target == model).map(|(alias, _)| alias.clone()),
                context: known.context,
                price: known.price,
                thinking: known.thinking.unwrap_or_default(),
            }
        });
        let key_variable = match &self.key {
            Some(KeySource::Variable { name, .. }) => Some(name.clone()),
            Some(KeySource::Command { .. }) | None => self.config.api_key_env.clone(),
        };
        ProviderInfo {
            name: name.to_owned(),
            api: self.config.api.unwrap_or_default(),
            base_url: self.url.as_ref().map_or_else(ToString::to_string, BaseUrl::shown),
            has_address: self.url.is_ok(),
            key_variable,
            ready: self.is_ready(),
            models: models.collect(),
            default_model: (self.preset)
                .and_then(|preset| Some(format!("{name}/{}", preset.default_model.as_ref()?))),
        }
    }
}
