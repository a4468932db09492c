//! Names that promise a secret.

/// The sort of secret that a name promises.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Promise {
    /// People choose these, so they may be short and made of words.
    Password,
    Key,
    /// As `STRIPE_KEY` or `TOKEN_FOR_CI`: only a random value is a secret.
    Perhaps,
    /// As `key` or `cacheKey`: a random value is as often a hash.
    Hardly,
}

const PASSWORDS: [&str; 6] =
    ["password", "passwd", "passphrase", "dbpass", "requirepass", "authident"];
/// These count only as a word of their own: `smtp_pass`, and not `bypass`.
const PASSWORD_WORDS: [&str; 4] = ["pass", "pwd", "pw", "storepass"];
const KEYS: [&str; 15] = [
    "secret",
    "token",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "authkey",
    "subscriptionkey",
    "secretkeybase",
    "clientkeydata",
    "authorization",
];
const LOOSE_WORDS: [&str; 6] = ["key", "auth", "credential", "pat", "sig", "salt"];
/// A token for paging or against forgery, or the half of a key that is published.
const HARMLESS: [&str; 8] =
    ["page", "next", "continuation", "public", "pub", "publishable", "csrf", "sync"];
/// Words that make a name one of something derived from a secret, or stored under a key.
const DERIVED: [&str; 14] = [
    "hash",
    "hashed",
    "digest",
    "sha",
    "id",
    "fingerprint",
    "cache",
    "primary",
    "foreign",
    "gpg",
    "idempotency",
    "address",
    "test",
    "expected",
];

/// What a name in code or configuration promises, mostly by how it ends: `token_count` is a number.
pub(crate) fn promise_of(name: &str) -> Option<Promise> {
    let words =
        words(name.strip_suffix(['s', 'S']).filter(|it| !it.ends_with(['s', 'S'])).unwrap_or(name));
    let (joined, last) = (words.concat(), words.last()?.as_str());
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| joined.ends_with(ending));
    let is_harmless =
        words.iter().rev().skip(1).take(2).any(|word| HARMLESS.contains(&word.as_str()));
    // npm's `_auth` is a login in base64. `$PWD` is a folder, which no value will pass for.
    if ends_with(&PASSWORDS)
        || PASSWORD_WORDS.contains(&last)
        || name.ends_with("_auth") && words.len() == 1
    {
        Some(Promise::Password)
    } else if is_harmless {
        None
    } else if ends_with(&KEYS) {
        Some(Promise::Key)
    } else if LOOSE_WORDS.contains(&last)
        || has(&PASSWORDS)
        || has(&KEYS)
        || joined.contains("apikey")
    {
        let is_constant = !name.contains(|c: char| c.is_ascii_lowercase());
        Some(if words.len() > 1 && is_constant && !has(&DERIVED) {
            Promise::Perhaps
        } else {
            Promise::Hardly
        })
    } else {
        None
    }
}

/// The letters of a name in any case style, word by word and in lower case.
pub(crate) fn words(name: &str) -> Vec<String> {
    let is_one_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let words = name.as_bytes().chunk_by(is_one_word).filter(|word| word[0].is_ascii_alphabetic());
    words
        .map(|word| word.iter().map(|byte| char::from(byte.to_ascii_lowercase())).collect())
        .collect()
}

/// Whether the environment variable `name` is likely to hold a credential or to give access to one.
///
/// This errs towards yes: a build rarely misses such a variable, and a leaked one cannot be taken back.
pub fn is_credential_variable(name: &str) -> bool {
    const WORDS: [&str; 16] = [
        "KEY",
        "APIKEY",
        "TOKEN",
        "SECRET",
        "SECRETS",
        "PASSWORD",
        "PASSWD",
        "PASS",
        "PASSPHRASE",
        "CREDENTIAL",
        "CREDENTIALS",
        "AUTH",
        "PAT",
        "COOKIE",
        "ASKPASS",
        "JWT",
    ];
    // `GIT_CONFIG_KEY_0` names a setting, and git fails if it goes missing while `GIT_CONFIG_COUNT` stays.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let capitals = name.to_ascii_uppercase();
    capitals == "MYSQL_PWD"
        || (name != "PWD"
            && !capitals.ends_with('S')
            && matches!(promise_of(name), Some(Promise::Password | Promise::Key)))
        || capitals.split(['_', '-', '.']).any(|word| WORDS.contains(&word))
}
