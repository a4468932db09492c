//! The environment of a sandboxed command: an allow-list of the user's, plus our own settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::{Draft, credentials};
use crate::{Command, Environment, Tier};

const ALLOWED: &[&str] = &[
    "AR",
    "CARGO_INCREMENTAL",
    "CC",
    "CFLAGS",
    "CGO_CFLAGS",
    "CGO_ENABLED",
    "CGO_LDFLAGS",
    "CI",
    "CPATH",
    "CPPFLAGS",
    "CXX",
    "CXXFLAGS",
    "DEVELOPER_DIR",
    "GOARCH",
    "GOEXPERIMENT",
    "GOFLAGS",
    "GOOS",
    "GOPRIVATE",
    "GOTOOLCHAIN",
    "LANG",
    "LANGUAGE",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "LOGNAME",
    "NODE_ENV",
    "NODE_OPTIONS",
    "NODE_PATH",
    "PATH",
    "PKG_CONFIG_PATH",
    "PYENV_VERSION",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONPATH",
    "PYTHONUNBUFFERED",
    "RBENV_VERSION",
    "RUSTDOCFLAGS",
    "RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
    "RUST_BACKTRACE",
    "SDKROOT",
    "SHELL",
    "TZ",
    "USER",
];
const ALLOWED_PREFIXES: &[&str] = &["CARGO_PROFILE_", "LC_"];

/// Proxies and mirrors, in either case. Without the network they would only misdirect loopback tests.
const ALLOWED_WITH_NETWORK: &[&str] = &[
    "ALL_PROXY",
    "COREPACK_NPM_REGISTRY",
    "GOPROXY",
    "GOSUMDB",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
];

/// Nobody is there to answer a prompt or read a colour.
const DEFAULTS: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("TERM", "dumb"),
    ("npm_config_update_notifier", "false"),
];

pub(super) fn build(draft: &Draft<'_>, command: &Command<'_>, network: bool) -> Environment {
    let mut env: BTreeMap<_, _> =
        DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let users = &draft.host.env;
    env.extend(users.iter().filter(|(name, value)| is_allowed(name, value, network)).cloned());
    env.extend(draft.env.iter().cloned());

    let has_own_tmp = draft.tier == Tier::Full && draft.workspace != std::path::Path::new("/tmp");
    let temp = if has_own_tmp { "/tmp".into() } else { draft.private.temp() };
    env.insert("TMPDIR".into(), temp.into());
    env.insert("HOME".into(), draft.private.home().into());
    env.extend(command.env.iter().filter(|variable| !users.contains(variable)).cloned());
    env.into_iter().collect()
}

pub(super) fn is_allowed(name: &OsStr, value: &OsStr, network: bool) -> bool {
    let name = name.to_string_lossy();
    let is_listed = ALLOWED.contains(&&*name)
        || ALLOWED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (network && ALLOWED_WITH_NETWORK.contains(&&*name.to_ascii_uppercase()));
    // A proxy may be written as `user:password@host`, with no scheme.
    let value = value.to_string_lossy();
    let has_login = credentials::is_in_url(&value)
        || (name.to_ascii_uppercase().ends_with("PROXY") && value.contains('@'));
    is_listed && !credentials::is_name(&name) && !has_login
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_variables_without_a_login_pass() {
        for (name, value, offline, online) in [
            ("PATH", "/opt/node@20/bin", true, true),
            ("LC_ALL", "C", true, true),
            ("LC_API_TOKEN", "x", false, false),
            ("DATABASE_URL", "postgres://db", false, false),
            ("https_proxy", "http://proxy:3128", false, true),
            ("https_proxy", "me:pw@proxy:3128", false, false),
            ("PIP_INDEX_URL", "https://me:pw@index/simple", false, false),
        ] {
            let allowed =
                [false, true].map(|network| is_allowed(name.as_ref(), value.as_ref(), network));
            assert_eq!(allowed, [offline, online], "{name}={value}");
        }
    }
}
