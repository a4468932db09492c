//! Files whose whole purpose is to hold secrets.

use std::path::Path;

use crate::credential::find_credentials;
use crate::mask::MASK;

const NAMES: [&str; 34] = [
    ".vault_pass",
    ".vault_pass.txt",
    ".credentials",
    ".databrickscfg",
    ".terraformrc",
    "credentials.tfrc.json",
    "msal_token_cache.json",
    "pip.ini",
    "pub-credentials.json",
    "rclone.conf",
    "service_principal_entries.json",
    "settings-security.xml",
    "terraform.rc",
    ".envrc",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".my.cnf",
    ".pypirc",
    "pip.conf",
    ".git-credentials",
    ".htpasswd",
    ".s3cfg",
    ".boto",
    ".dockercfg",
    ".vault-token",
    ".dev.vars",
    ".secrets",
    "credentials.json",
    ".credentials.json",
    "master.key",
    "application_default_credentials.json",
    "kubeconfig",
    "secring.gpg",
];
const ENDINGS: [&str; 14] = [
    ".dockerconfigjson",
    ".kubeconfig",
    ".publishsettings",
    ".env",
    ".pem",
    ".key",
    ".p12",
    ".pfx",
    ".p8",
    ".ppk",
    ".jks",
    ".keystore",
    ".tfstate",
    ".tfstate.backup",
];
const IN_FOLDER: [(&str, &str); 23] = [
    // Composer's. Deeper in a project, the name is most often that of a translation.
    ("", "auth.json"),
    (".aws", "credentials"),
    (".bundle", "config"),
    (".cargo", "credentials"),
    (".cargo", "credentials.toml"),
    (".composer", "auth.json"),
    (".docker", "config.json"),
    (".gem", "credentials"),
    (".kube", "config"),
    ("composer", "auth.json"),
    ("gem", "credentials"),
    ("gcloud", "credentials.db"),
    ("gh", "hosts.yml"),
    (".azure", "accesstokens.json"),
    (".fly", "config.yml"),
    (".hex", "hex.config"),
    (".oci", "config"),
    (".streamlit", "secrets.toml"),
    ("containers", "auth.json"),
    ("doctl", "config.yaml"),
    ("gcloud", "access_tokens.db"),
    ("glab-cli", "config.yml"),
    ("pypoetry", "auth.toml"),
];
/// A tool's settings, which a project needs and reviewers must read, and in which it also saves logins.
const SETTINGS_WITH_LOGINS: [&str; 15] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    "nuget.config",
    "settings.xml",
    "gradle.properties",
    "local.properties",
    ".gemrc",
    "uv.toml",
    ".condarc",
    ".sentryclirc",
    "local.settings.json",
    ".cargo/config.toml",
    ".aws/config",
];
/// A name with one of these words is a template or a public half, meant to be committed.
const PUBLIC_WORDS: [&str; 14] = [
    "example",
    "sample",
    "template",
    "tmpl",
    "tpl",
    "dist",
    "defaults",
    "schema",
    "pub",
    "public",
    "cert",
    "cacert",
    "chain",
    "fullchain",
];
/// `.env.ts` and its like are code or prose about the environment.
const SOURCE_EXTENSIONS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "rs", "go", "rb", "md"];

/// Whether the file at `path` exists to hold secrets, judged by its name alone and in any letter case.
pub fn is_secret_file(path: impl AsRef<Path>) -> bool {
    let mut parts =
        path.as_ref().iter().rev().map(|part| part.to_string_lossy().to_ascii_lowercase());
    let (name, folder) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let name = name.trim_end_matches('~');
    let name = [".bak", ".old", ".orig"]
        .iter()
        .find_map(|backup| name.strip_suffix(backup))
        .unwrap_or(name);
    let is_source =
        name.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension));
    let has_word = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    // `cert.key` and `cert-key.pem` are the private half, whatever else they are called.
    let is_private_half =
        has_word(&["key", "p12", "pfx"]) && !has_word(&["pub", "public", "example", "sample"]);
    if is_source || (has_word(&PUBLIC_WORDS) && !is_private_half) {
        return false;
    }
    let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    NAMES.contains(&name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || IN_FOLDER.contains(&(folder.as_str(), name))
        || starts_with(&[".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"])
        || (folder == "secrets" && name.ends_with(".txt") && name != "readme.txt")
        || (folder == ".ssh" && !starts_with(&["config", "known_hosts", "authorized_keys"]))
        || (starts_with(&["client_secret", "service-account", "service_account"])
            && name.ends_with(".json"))
}

/// Whether the file mixes settings with logins. Nothing may read it but with its credentials masked.
pub fn may_hold_login(path: &Path) -> bool {
    let path = format!("/{}", path.to_string_lossy().to_ascii_lowercase());
    let is_named = |name: &&str| path.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'));
    SETTINGS_WITH_LOGINS.iter().any(is_named) || path.ends_with(".tfvars")
}

/// Masks every value and comment of a secret file, and keeps the names and the line count.
pub fn mask_secret_file(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut open_quote = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_end();
        let kept = match open_quote {
            Some(quote) => {
                open_quote = open_quote.filter(|_| !content.contains(quote));
                0
            }
            None => {
                let kept = harmless_start(content);
                let value = &content[kept..];
                open_quote = ['"', '\'']
                    .into_iter()
                    .find(|&quote| value.starts_with(quote) && !value[1..].contains(quote));
                kept
            }
        };
        let mask = if kept < content.len() { MASK } else { "" };
        masked.extend([&content[..kept], mask, &line[content.len()..]]);
    }
    masked
}

/// How much of the start of `line` is layout or a name.
fn harmless_start(line: &str) -> usize {
    let rest = line.trim_start_matches(['\u{feff}', ' ', '\t', '#', '{', '}', ',']);
    let rest = rest.strip_prefix("export ").unwrap_or(rest);
    let is_section =
        rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).is_some_and(is_name);
    if is_section {
        return line.len();
    }
    line.len() - value_of(rest).unwrap_or(rest).len()
}

/// The value in `name=value` or `name: value`.
fn value_of(entry: &str) -> Option<&str> {
    let (name, value) = entry.split_once(['=', ':'])?;
    let is_entry = if entry[name.len()..].starts_with(':') {
        // `user:password` is one secret, not an entry.
        name.ends_with('"') || value.is_empty() || value.starts_with(' ')
    } else {
        // Nor is base64 that ends in padding.
        !value.trim_matches(['=', '"']).is_empty()
            || !name.bytes().any(|byte| byte.is_ascii_lowercase())
    };
    (is_entry && is_name(name.trim_end().trim_matches('"'))).then(|| value.trim_start())
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
        && find_credentials(name).is_empty()
}
