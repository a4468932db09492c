//! The smallest request that shows whether a model's address, key and name are right.

use std::cell::{Cell, RefCell};

use shepherd_model::{
    Budget, Cancel, Event, Message, Model, ModelError, Providers, Reply, Request, Thinking,
};

use crate::failure::Failure;

pub(crate) fn test_call(
    providers: &Providers,
    id: &str,
    budget: &Budget,
    cancel: &Cancel,
) -> Result<(), Failure> {
    let model = providers.resolve(id)?;
    let messages = [Message::user("Reply with the one word: ready")];
    let request = Request {
        messages: &messages,
        thinking: Thinking::Off,
        max_output: Some(64),
        ..Request::default()
    };
    call_once(&model, &request, budget, cancel).map(drop)
}

/// A reply, and how its request had to be changed. Someone is watching, so the first fault is the
/// answer: retries would only delay it.
pub(crate) fn call_once(
    model: &Model,
    request: &Request<'_>,
    budget: &Budget,
    cancel: &Cancel,
) -> Result<(Reply, Vec<String>), Failure> {
    let (attempt, fault, notices) = (cancel.child(), Cell::new(None), RefCell::new(Vec::new()));
    let reply = model.complete(request, budget, &attempt, &|event| match event {
        Event::Retrying { reason, .. } => {
            let (model, url) = (model.id().to_owned(), model.url());
            let hint = ModelError::Outage { model, url, message: reason.clone() }.hint();
            fault.set(Some(Failure::new(reason, hint)));
            attempt.cancel();
        }
        Event::Notice(text) => notices.borrow_mut().push(text),
        _ => {}
    });
    let failed =
        |error: ModelError| fault.take().unwrap_or_else(|| Failure::new(&error, error.hint()));
    Ok((reply.map_err(failed)?, notices.into_inner()))
}
