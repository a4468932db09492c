//! The smallest request that shows whether a model's address, key and name are right.

use std::cell::Cell;

use shepherd_model::{Budget, Cancel, Event, Message, Providers, Request, Thinking};

use crate::failure::Failure;

pub(crate) fn test_call(providers: &Providers, id: &str, cancel: &Cancel) -> Result<(), Failure> {
    let model = providers.resolve(id)?;
    let messages = [Message::user("Reply with the one word: ready")];
    let request = Request {
        messages: &messages,
        thinking: Thinking::Off,
        max_output: Some(64),
        ..Request::default()
    };
    // Someone is watching, so the first fault is the answer: retries would only delay it.
    let (attempt, fault) = (cancel.child(), Cell::new(None));
    let reply = model.complete(&request, &Budget::unlimited(), &attempt, &|event| {
        if let Event::Retrying { reason, .. } = event {
            fault.set(Some(Failure::new(reason, format!("is the server at {} up?", model.url()))));
            attempt.cancel();
        }
    });
    reply
        .map(drop)
        .map_err(|error| fault.take().unwrap_or_else(|| Failure::new(&error, error.hint())))
}
