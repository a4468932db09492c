//! The built-in providers and what is known of their models, read from `catalogue.json`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::cloud::{Cloud, makers_name};
use crate::{Api, Dialect, ModelConfig, ProviderConfig};

/// A built-in provider: what a user could have configured, and a few things that only presets have.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Preset {
    pub config: ProviderConfig,
    /// The current line-up, cheapest first.
    pub ladder: Vec<String>,
    /// What the agent runs on when the user has a key and has chosen nothing.
    pub default_model: Option<String>,
    pub aliases: BTreeMap<String, String>,
    /// The variable with which the provider's own SDKs are pointed at a gateway.
    pub base_url_env: Option<String>,
    /// Its address comes from the variables of this cloud's SDK.
    pub cloud: Option<Cloud>,
    /// The SDK's variable for a bearer token, which is used where there is no key.
    pub token_env: Option<String>,
    /// The SDK's variable with a `name: value` header on each line.
    pub headers_env: Option<String>,
    /// Headers, each with the SDK's variable for its value.
    pub header_envs: BTreeMap<String, String>,
    /// The format of the models whose names start so.
    pub routes: BTreeMap<String, Api>,
}

#[expect(
    clippy::expect_used,
    reason = "the file is compiled in, and every test of `Providers` parses it"
)]
pub(crate) static PRESETS: LazyLock<BTreeMap<String, Preset>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("catalogue.json")).expect("the catalogue is valid")
});

/// Everything known of the model `name` at a provider, with its format always filled in.
pub(crate) fn describe(
    provider: &ProviderConfig,
    preset: Option<&Preset>,
    name: &str,
) -> ModelConfig {
    let listed = provider.models.get(name).cloned().unwrap_or_default();
    let family = provider.models.get(without_date(name)).cloned().unwrap_or_default();
    let (own, defaults) = (listed.or(family), provider.defaults.clone().unwrap_or_default());
    let routed = preset
        .into_iter()
        .flat_map(|preset| &preset.routes)
        .find(|(start, _)| name.starts_with(*start));
    let api = own
        .api
        .or(routed.map(|(_, api)| *api))
        .or(defaults.api)
        .or(provider.api)
        .unwrap_or_default();
    let is_cloud = preset.is_some_and(|preset| preset.cloud.is_some());
    let resold =
        resold(name, api, provider.dialect.unwrap_or_default(), is_cloud).unwrap_or_default();
    ModelConfig { api: Some(api), ..own.or(resold).or(defaults) }
}

/// A gateway's model has the limits and thinking levels of its maker's. A cloud's has the price too.
fn resold(name: &str, api: Api, dialect: Dialect, is_cloud: bool) -> Option<ModelConfig> {
    let plain = |name: &str| without_date(name).replace('.', "-");
    let name = name.rsplit('/').next().unwrap_or(name);
    let renamed = makers_name(name);
    let wanted = plain(renamed.as_deref().unwrap_or(name));
    let is_cloud = is_cloud || renamed.is_some();
    let (maker, model) = PRESETS.values().filter(|it| !it.ladder.is_empty()).find_map(|maker| {
        let (_, model) = maker.config.models.iter().find(|(known, _)| plain(known) == wanted)?;
        Some((maker, model))
    })?;
    let model = ModelConfig { price: model.price.filter(|_| is_cloud), ..model.clone() };
    // Only OpenRouter translates a maker's features into another format.
    if maker.config.api == Some(api) || dialect == Dialect::OpenRouter {
        return Some(model);
    }
    let ModelConfig { context, max_output, price, .. } = model;
    is_cloud.then(|| ModelConfig { context, max_output, price, ..ModelConfig::default() })
}

/// `claude-haiku-4-5-20251001` is a snapshot of `claude-haiku-4-5`.
fn without_date(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((family, date))
            if date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            family
        }
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_is_valid_and_its_line_up_is_priced_cheapest_first() {
        for (name, preset) in PRESETS.iter() {
            assert_eq!(preset.config.validate(name), Ok(()));
            let prices =
                preset.ladder.iter().map(|model| preset.config.models[model].price.unwrap().output);
            assert!(prices.is_sorted(), "{name}");
            assert!(
                preset
                    .aliases
                    .values()
                    .chain(&preset.default_model)
                    .all(|model| preset.ladder.contains(model))
            );
        }
    }
}
