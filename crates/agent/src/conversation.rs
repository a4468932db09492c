//! The messages so far, with a running estimate of their size.

use std::ops::Deref;

use shepherd_model::Message;

/// A step measures only what it adds, however long the conversation has become.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Conversation {
    messages: Vec<Message>,
    tokens: u64,
}

impl Conversation {
    pub(crate) fn push(&mut self, message: Message) {
        self.tokens += message.estimate_tokens();
        self.messages.push(message);
    }

    /// Changes earlier messages, and measures all of them again.
    pub(crate) fn rewrite<T>(&mut self, change: impl FnOnce(&mut Vec<Message>) -> T) -> T {
        let result = change(&mut self.messages);
        self.tokens = estimate_tokens(&self.messages);
        result
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }
}

impl Deref for Conversation {
    type Target = [Message];

    fn deref(&self) -> &[Message] {
        &self.messages
    }
}

pub(crate) fn estimate_tokens(messages: &[Message]) -> u64 {
    messages.iter().map(Message::estimate_tokens).sum()
}
