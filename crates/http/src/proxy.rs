//! Decides whether a request goes through a proxy.

use std::net::IpAddr;

use ureq::Proxy;
use ureq::http::Uri;

/// A proxy is set but cannot be used. Connecting directly instead would go against the setting.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{variable}: not an HTTP proxy")]
pub struct UnusableProxy {
    pub variable: &'static str,
}

impl UnusableProxy {
    pub const HINT: &str = "write http://host:port, or unset the variable";
}

/// The conventional proxy variables. Not `Debug`: their values may hold passwords.
#[derive(Clone, Default)]
pub struct ProxySettings {
    /// Each is a variable's name and its value.
    https: Option<(&'static str, String)>,
    http: Option<(&'static str, String)>,
    exempt: String,
}

impl ProxySettings {
    pub fn read(variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let first =
            |names: &[&'static str]| names.iter().find_map(|&name| Some((name, variable(name)?)));
        Self {
            https: first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            http: first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            exempt: first(&["no_proxy", "NO_PROXY"])
                .map(|(_, list)| list.to_ascii_lowercase())
                .unwrap_or_default(),
        }
    }

    /// `None` means a direct connection, as for loopback and the hosts in `NO_PROXY`.
    pub fn proxy_for(&self, url: &Uri) -> Result<Option<Proxy>, UnusableProxy> {
        let setting = if url.scheme_str() == Some("https") { &self.https } else { &self.http };
        let Some((name, value)) =
            setting.as_ref().filter(|_| !is_loopback(url) && !self.exempts(url))
        else {
            return Ok(None);
        };
        match Proxy::new(value) {
            Ok(proxy) if !value.to_ascii_lowercase().starts_with("socks") => Ok(Some(proxy)),
            _ => Err(UnusableProxy { variable: name }),
        }
    }

    fn exempts(&self, url: &Uri) -> bool {
        let host = host_of(url);
        let with_port = url.port_u16().map(|port| format!("{host}:{port}"));
        self.exempt.split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
            let domain = entry.trim_start_matches(['*', '.']);
            entry == "*"
                || is_within(&host, domain)
                || with_port.as_ref().is_some_and(|host| is_within(host, domain))
        })
    }
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Uri) -> bool {
    let host = host_of(url);
    let is_own = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    is_within(&host, "localhost") || host.parse().is_ok_and(is_own)
}

fn host_of(url: &Uri) -> String {
    let host = url.host().unwrap_or_default();
    host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}

fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Uri {
        text.parse().unwrap()
    }

    #[test]
    fn a_proxy_skips_loopback_and_exempt_hosts() {
        let settings = ProxySettings::read(&|name| match name {
            "HTTPS_PROXY" => Some("http://secure.test:3128".into()),
            "all_proxy" => Some("plain.test:3128".into()),
            "NO_PROXY" => Some(".corp.test, box.test:8080".into()),
            _ => None,
        });
        for (base, expected) in [
            ("https://api.test", Some("secure.test")),
            ("http://notcorp.test", Some("plain.test")),
            ("http://box.test:9", Some("plain.test")),
            ("http://localhost.evil.test", Some("plain.test")),
            ("https://llm.CORP.test", None),
            ("http://box.test:8080", None),
            ("http://localhost:11434", None),
            ("http://127.0.0.2", None),
            ("http://[::1]:8080", None),
        ] {
            assert_eq!(
                settings.proxy_for(&url(base)).unwrap().as_ref().map(Proxy::host),
                expected,
                "{base}"
            );
        }
    }

    #[test]
    fn an_unusable_proxy_is_an_error_and_not_a_direct_connection() {
        let settings = ProxySettings::read(&|name| {
            (name == "ALL_PROXY").then(|| "socks5://me:pw@p.test".into())
        });
        let error = settings.proxy_for(&url("https://api.test")).unwrap_err();
        assert_eq!(error.to_string(), "ALL_PROXY: not an HTTP proxy");
    }
}
