//! Where a provider is, and whether a proxy stands in between.

use shepherd_http::{ProxySettings, UnusableProxy};
use ureq::Proxy;
use ureq::http::Uri;

use crate::{Api, SetupError};

/// An `http` or `https` URL with no password in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct BaseUrl(Uri);

impl BaseUrl {
    /// `setting` says where the text came from. The text is never echoed, as it may hold a secret.
    pub(crate) fn parse(text: &str, setting: &str) -> Result<Self, SetupError> {
        let is_web = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.host() != Some("")
        };
        let Some(uri) = text.trim().parse::<Uri>().ok().filter(is_web) else {
            let hint = "write the whole URL, such as http://127.0.0.1:8080/v1";
            return Err(SetupError::invalid(setting, "not an http or https URL", hint));
        };
        if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            let hint = "put the key in a variable, and name it in the provider's `apiKeyEnv`";
            return Err(SetupError::invalid(
                setting,
                "the URL holds a user name or password",
                hint,
            ));
        }
        Ok(Self(uri))
    }

    /// Without the query, so safe to print.
    pub(crate) fn shown(&self) -> String {
        let authority = self.0.authority().map_or("", |authority| authority.as_str());
        format!(
            "{}://{authority}{}",
            self.0.scheme_str().unwrap_or_default(),
            self.0.path().trim_end_matches('/')
        )
    }

    /// Where `api` is served, without the query.
    pub(crate) fn endpoint(&self, api: Api) -> String {
        let base = self.shown();
        if base.ends_with(api.path()) {
            return base;
        }
        // Anthropic's SDKs add the version themselves, so gateways publish their URLs without it.
        let version = if api == Api::Messages && !base.ends_with("/v1") { "/v1" } else { "" };
        format!("{base}{version}{}", api.path())
    }

    pub(crate) fn with_query(&self, endpoint: String) -> String {
        self.0.query().map(|query| format!("{endpoint}?{query}")).unwrap_or(endpoint)
    }

    /// Those that are long enough to be a key.
    pub(crate) fn query_values(&self) -> impl Iterator<Item = String> {
        let pairs = self.0.query().unwrap_or_default().split('&');
        let values = pairs.filter_map(|pair| Some(pair.split_once('=')?.1));
        values.filter(|value| value.len() >= 20).map(str::to_owned)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        shepherd_http::is_loopback(&self.0)
    }

    pub(crate) fn proxy(&self, settings: &ProxySettings) -> Result<Option<Proxy>, SetupError> {
        settings.proxy_for(&self.0).map_err(|UnusableProxy { variable }| {
            SetupError::invalid(variable, "not an HTTP proxy", UnusableProxy::HINT)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> BaseUrl {
        BaseUrl::parse(text, "test").unwrap()
    }

    #[test]
    fn base_urls_work_as_people_write_them() {
        for (base, api, expected) in [
            ("http://h.test/v1/", Api::Chat, "http://h.test/v1/chat/completions"),
            ("http://h.test/v1/chat/completions", Api::Chat, "http://h.test/v1/chat/completions"),
            ("https://h.test", Api::Messages, "https://h.test/v1/messages"),
            ("https://h.test/v1", Api::Messages, "https://h.test/v1/messages"),
            (
                "https://h.test/ai?api-version=2",
                Api::Responses,
                "https://h.test/ai/responses?api-version=2",
            ),
        ] {
            assert_eq!(url(base).with_query(url(base).endpoint(api)), expected);
        }
    }
}
