//! The further headers that a provider is sent, from the config and from its SDK's variables.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;
use ureq::http::{HeaderName, HeaderValue};

use crate::SetupError;
use crate::catalogue::Preset;

/// By name, in lower case.
pub(crate) type Headers = BTreeMap<String, String>;

pub(crate) const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}"));

/// The variables that `configured` values refer to.
pub(crate) fn variables(configured: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    configured.values().flat_map(|value| REFERENCE.captures_iter(value)).map(|it| it[1].to_owned())
}

/// Of two with one name, the config's wins. `at` is the provider's path in the config.
pub(crate) fn gather(
    at: &str,
    configured: &BTreeMap<String, String>,
    preset: Option<&Preset>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Headers, SetupError> {
    let mut headers = Headers::new();
    // Neither part is echoed: either may be a key in the wrong place.
    let mut add = |setting: &str, name: &str, value: &str| {
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
        if HeaderName::try_from(&name).is_err() || HeaderValue::try_from(value).is_err() {
            let hint = "give each header a name such as x-team, and a value on one line";
            return Err(SetupError::invalid(setting, "holds something that is no header", hint));
        }
        headers.insert(name, value.to_owned());
        Ok(())
    };
    for (name, source) in preset.iter().flat_map(|preset| &preset.header_envs) {
        variable(source).map_or(Ok(()), |value| add(source, name, &value))?;
    }
    if let Some(source) = preset.and_then(|preset| preset.headers_env.as_ref()) {
        let lines = variable(source).unwrap_or_default();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').unwrap_or_default();
            add(source, name, value)?;
        }
    }
    let setting = format!("{at}.headers");
    if let Some(missing) = variables(configured).find(|name| variable(name).is_none()) {
        let problem = format!("{missing} is not set");
        return Err(SetupError::invalid(setting, &problem, &format!("export {missing}")));
    }
    for (name, value) in configured {
        let filled = |found: &regex::Captures| variable(&found[1]).unwrap_or_default();
        add(&setting, name, &REFERENCE.replace_all(value, filled))?;
    }
    Ok(headers)
}

/// The parts of `headers` that must not be shown: the values of those that are named like a key,
/// less a scheme such as `Bearer`.
pub(crate) fn secrets(headers: &Headers) -> impl Iterator<Item = String> {
    let is_secret = |name: &str| {
        ["auth", "key", "token", "secret", "cookie", "pass"].iter().any(|word| name.contains(word))
    };
    let values = headers.iter().filter(move |(name, _)| is_secret(name));
    values.filter_map(|(_, value)| value.rsplit(' ').next()).map(str::to_owned)
}
