//! One provider's server and its key. This is the only place that reads a key.

use shepherd_text::{one_line, short_hash};

use crate::address::BaseUrl;
use crate::transport::{Exchange, Pool};
use crate::{Api, Dialect, SetupError};

/// The version that every Messages server knows, Anthropic's imitators included.
const ANTHROPIC_VERSION: &str = "2023-06-01";
const LONGEST_QUOTE: usize = 600;

/// Not `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub(crate) struct Key {
    pub variable: String,
    value: String,
}

impl Key {
    pub(crate) fn new(variable: &str, value: String) -> Self {
        Self { variable: variable.to_owned(), value }
    }

    pub(crate) fn validate(&self) -> Result<(), SetupError> {
        if self.value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(());
        }
        Err(SetupError::invalid(
            &self.variable,
            "holds a character that no key has",
            "copy the key again",
        ))
    }
}

pub(crate) struct Server {
    pub url: BaseUrl,
    pub key: Option<Key>,
    pub dialect: Dialect,
    pub max_retries: u32,
    pub pool: Pool,
    /// Stands in for a conversation's id where a request has no cache key.
    pub session: u64,
}

impl Server {
    pub(crate) fn post(&self, api: Api, cache_key: Option<&str>, body: Vec<u8>) -> Exchange {
        let mut headers = vec![("content-type", "application/json".to_owned())];
        if api == Api::Messages {
            headers.push(("anthropic-version", ANTHROPIC_VERSION.to_owned()));
        }
        if let Some(Key { value, .. }) = &self.key {
            if api == Api::Messages {
                headers.push(("x-api-key", value.clone()));
            }
            // Messages gateways differ in which of the two they read.
            if api != Api::Messages || self.dialect != Dialect::Anthropic {
                headers.push(("authorization", format!("Bearer {value}")));
            }
        }
        if self.dialect == Dialect::OpenCode {
            let session = cache_key.map_or_else(|| format!("{:016x}", self.session), short_hash);
            headers.push(("x-opencode-session", session));
        }
        self.pool.post(self.url.endpoint_with_query(api), headers, body)
    }

    /// The server's words made fit for a terminal or a log: one short line, without the key.
    pub(crate) fn quote(&self, text: &str) -> String {
        // Local servers take placeholders such as `x`, which would riddle the text.
        let key = self.key.as_ref().filter(|key| key.value.len() >= 4);
        let masked = key.map_or_else(|| text.to_owned(), |key| text.replace(&key.value, "[key]"));
        let mut line = one_line(&masked);
        if line.len() > LONGEST_QUOTE {
            line.truncate(line.floor_char_boundary(LONGEST_QUOTE));
            line.push('…');
        }
        line
    }
}
