//! A model that is ready to be called.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::abilities::Abilities;
use crate::call::ModelCall;
use crate::server::Server;
use crate::{Api, Budget, Cancel, Event, ModelConfig, ModelError, Price, Reply, Request};

/// Cheap to clone. Clones share connections and whatever the server has taught about the model.
#[derive(Clone)]
pub struct Model(Arc<Profile>);

pub(crate) struct Profile {
    pub id: String,
    /// The name on the wire.
    pub name: String,
    pub api: Api,
    pub price: Option<Price>,
    pub server: Arc<Server>,
    pub memory: Mutex<Memory>,
}

/// What earlier calls found out.
pub(crate) struct Memory {
    pub abilities: Abilities,
    pub notices_given: BTreeSet<String>,
    /// When a call last ran out of retries, unless one has succeeded since.
    pub gave_up: Option<Instant>,
}

impl Model {
    pub(crate) fn new(id: String, name: &str, server: Arc<Server>, known: ModelConfig) -> Self {
        let (api, price) = (known.api.unwrap_or_default(), known.price);
        let abilities = Abilities::new(known, server.url.is_loopback());
        let memory =
            Mutex::new(Memory { abilities, notices_given: BTreeSet::new(), gave_up: None });
        Self(Arc::new(Profile { id, name: name.to_owned(), api, price, server, memory }))
    }

    /// `provider/model`, with any alias spelled out.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn api(&self) -> Api {
        self.0.api
    }

    /// Where requests go. Safe to print.
    pub fn url(&self) -> String {
        self.0.server.url.endpoint(self.0.api)
    }

    /// In tokens, prompt and reply together. It shrinks if an overflow error names a smaller size.
    pub fn context_window(&self) -> u64 {
        self.0.memory.lock().abilities.context
    }

    /// The room to leave for a reply, in tokens. Never more than half of the context window.
    pub fn max_output(&self) -> u64 {
        self.0.memory.lock().abilities.assumed_output()
    }

    pub fn price(&self) -> Option<Price> {
        self.0.price
    }

    /// Sends `request` and waits for the whole reply, retrying what may pass. Every attempt is
    /// checked against `budget` first and charged to it afterwards.
    pub fn complete(
        &self,
        request: &Request<'_>,
        budget: &Budget,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Reply, ModelError> {
        ModelCall { model: &self.0, request, budget, cancel, events }.run()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.0.id).finish()
    }
}
