//! The environment of a sandboxed command: an allow-list of the user's, plus our own settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::Draft;
use crate::credentials;
use crate::{Command, Confinement, Environment, Host};

/// Nobody is there to answer a prompt. Tests of terminal programs fail under a `dumb` terminal.
const DEFAULTS: &[(&str, &str)] =
    &[("GIT_TERMINAL_PROMPT", "0"), ("PATH", "/usr/local/bin:/usr/bin:/bin"), ("TERM", "xterm")];

pub(super) fn build(
    draft: &Draft<'_>,
    command: &Command<'_>,
    confinement: &Confinement,
) -> Environment {
    let network = confinement.network;
    let mut env: BTreeMap<_, _> =
        DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let users = &draft.host.env;
    env.extend(
        users.iter().filter(|(name, value)| is_allowed(draft.host, name, value, network)).cloned(),
    );
    env.extend(draft.env.iter().cloned());

    env.insert("TMPDIR".into(), draft.temp_folder().into());
    env.insert("HOME".into(), draft.private.home().into());
    env.extend(command.env.iter().filter(|variable| !users.contains(variable)).cloned());
    env.extend(confinement.variables.iter().cloned());
    env.into_iter().collect()
}

pub(super) fn is_allowed(host: &Host, name: &OsStr, value: &OsStr, network: bool) -> bool {
    let name = name.to_string_lossy();
    let is_named = |listed: &&str| match listed.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *listed,
    };
    // Without the network, a proxy or a mirror would only misdirect loopback tests.
    let is_listed = host.all_tools().any(|tool| {
        tool.variables.iter().any(is_named)
            || network && tool.mirrors.contains(&&*name.to_ascii_uppercase())
    });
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
        let [launcher, home, cache] = Default::default();
        let host = Host { launcher, home, cache, env: Vec::new(), tools: Vec::new() };
        for (name, value, offline, online) in [
            ("PATH", "/opt/node@20/bin", true, true),
            ("LC_ALL", "C", true, true),
            ("LC_API_TOKEN", "x", false, false),
            ("DATABASE_URL", "postgres://db", false, false),
            ("https_proxy", "http://proxy:3128", false, true),
            ("https_proxy", "me:pw@proxy:3128", false, false),
            ("HTTP_PROXY", "https://me:pw@proxy/", false, false),
        ] {
            let allowed = [false, true]
                .map(|network| is_allowed(&host, name.as_ref(), value.as_ref(), network));
            assert_eq!(allowed, [offline, online], "{name}={value}");
        }
    }
}
