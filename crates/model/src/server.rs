//! One provider's server: where a request goes, and the headers that go with it.

use shepherd_text::{one_line, short_hash};

use crate::address::BaseUrl;
use crate::headers::{self, Headers, KEY_HEADERS};
use crate::key::Key;
use crate::transport::{Exchange, Pool};
use crate::{Api, Auth, Dialect};

/// The version that every Messages server knows, Anthropic's imitators included.
const ANTHROPIC_VERSION: &str = "2023-06-01";
const LONGEST_QUOTE: usize = 600;

pub(crate) struct Server {
    pub url: BaseUrl,
    pub key: Option<Key>,
    /// `None` if the config does not say.
    pub auth: Option<Auth>,
    pub headers: Headers,
    pub dialect: Dialect,
    pub max_retries: Option<u32>,
    pub pool: Pool,
    /// Stands in for a conversation's id where a request has no cache key.
    pub session: u64,
}

/// What differs between the requests to one server.
pub(crate) struct Post<'a> {
    pub api: Api,
    pub model: &'a str,
    pub key: Option<(Auth, &'a str)>,
    pub cache_key: Option<&'a str>,
    pub body: Vec<u8>,
}

impl Server {
    /// Where the model's requests go, without the query.
    pub(crate) fn endpoint(&self, api: Api, model: &str) -> String {
        if (self.dialect, api) != (Dialect::Vertex, Api::Messages) {
            return self.url.endpoint(api);
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "@._-".contains(c);
        let model = model.replace(|c| !is_plain(c), "_");
        format!("{}/publishers/anthropic/models/{model}:streamRawPredict", self.url.shown())
    }

    /// Whether a key that is refused as `x-api-key` is worth sending as a bearer token. Messages
    /// gateways differ in which they read, and some refuse a request that has both.
    pub(crate) fn may_want_bearer(&self, api: Api) -> bool {
        let is_open = |key: &Key| self.dialect != Dialect::Anthropic || key.is_from_command();
        api == Api::Messages && self.auth.is_none() && self.key.as_ref().is_some_and(is_open)
    }

    /// Where the user would mend a refused key.
    pub(crate) fn key_origin(&self) -> Option<String> {
        let from_headers =
            || (!self.headers.is_empty()).then(|| "the provider's `headers`".to_owned());
        self.key.as_ref().map(|key| key.origin().to_owned()).or_else(from_headers)
    }

    pub(crate) fn post(&self, Post { api, model, key, cache_key, body }: Post<'_>) -> Exchange {
        let mut headers = Headers::from([("content-type".into(), "application/json".into())]);
        let mut set = |name: &str, value: String| headers.insert(name.to_owned(), value);
        if api == Api::Messages && self.dialect != Dialect::Vertex {
            set("anthropic-version", ANTHROPIC_VERSION.to_owned());
        }
        if let Some((auth, key)) = key {
            let [bearer, x_api_key, api_key] = KEY_HEADERS;
            match auth {
                Auth::Bearer => set(bearer, format!("Bearer {key}")),
                Auth::XApiKey => set(x_api_key, key.to_owned()),
                Auth::ApiKey => set(api_key, key.to_owned()),
            };
        }
        if self.dialect == Dialect::OpenCode {
            let session = cache_key.map_or_else(|| format!("{:016x}", self.session), short_hash);
            set("x-opencode-session", session);
        }
        headers.extend(self.headers.clone());
        self.pool.post(self.url.with_query(self.endpoint(api, model)), headers, body)
    }

    /// The server's words made fit for a terminal or a log: one short line, without any key.
    pub(crate) fn quote(&self, text: &str) -> String {
        // Any header may be a gateway's secret, whatever it is called.
        let words = self.headers.values().flat_map(|value| value.split([' ', ';', ',', '=']));
        let words = words.filter(|word| word.len() >= 8).map(str::to_owned);
        let keys = self
            .key
            .iter()
            .flat_map(Key::values)
            .chain(words)
            .chain(headers::secrets(&self.headers));
        // Local servers take placeholders such as `x`, which would riddle the text.
        let keys = keys.chain(self.url.query_values()).filter(|key| key.len() >= 4);
        let mut line =
            one_line(&keys.fold(text.to_owned(), |text, key| text.replace(&key, "[key]")));
        if line.len() > LONGEST_QUOTE {
            line.truncate(line.floor_char_boundary(LONGEST_QUOTE));
            line.push('…');
        }
        line
    }
}
