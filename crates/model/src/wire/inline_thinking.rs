//! A server with no reasoning parser leaves a model's thinking at the start of its text, in tags.

use super::stream::append;
use crate::Event;

const TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
];

#[derive(Default, Clone, Copy)]
enum Place {
    #[default]
    Start,
    /// Until this tag.
    Thinking(&'static str),
    AfterThinking,
    Text,
}

/// Sorts text into thinking and reply as it arrives. A tag may be split between pieces.
#[derive(Default)]
pub(super) struct InlineThinking {
    place: Place,
    /// What may yet turn out to be part of a tag.
    held: String,
    thinking: String,
    text: String,
}

impl InlineThinking {
    pub(super) fn push(&mut self, piece: &str, emit: &dyn Fn(Event)) {
        let mut rest = std::mem::take(&mut self.held) + piece;
        loop {
            let start = rest.trim_start();
            let (used, place) = match self.place {
                Place::Start => match TAGS.iter().find(|(open, _)| start.starts_with(open)) {
                    Some((open, close)) => {
                        (rest.len() - start.len() + open.len(), Place::Thinking(close))
                    }
                    None if TAGS.iter().any(|(open, _)| open.starts_with(start)) => break,
                    None => (0, Place::Text),
                },
                Place::Thinking(close) => {
                    let end = rest.find(close);
                    let sure = rest.floor_char_boundary(rest.len().saturating_sub(close.len()));
                    append(
                        &mut self.thinking,
                        &rest[..end.unwrap_or(sure)],
                        Event::Reasoning,
                        emit,
                    );
                    let Some(end) = end else {
                        rest.drain(..sure);
                        break;
                    };
                    (end + close.len(), Place::AfterThinking)
                }
                Place::AfterThinking if start.is_empty() => return,
                Place::AfterThinking => (rest.len() - start.len(), Place::Text),
                Place::Text => return append(&mut self.text, &rest, Event::Text, emit),
            };
            rest.drain(..used);
            self.place = place;
        }
        self.held = rest;
    }

    /// The thinking and the reply. Thinking that never ends leaves no reply. With `may_be_open`,
    /// the server has set no reasoning apart itself.
    pub(super) fn finish(mut self, may_be_open: bool, emit: &dyn Fn(Event)) -> (String, String) {
        match self.place {
            Place::Thinking(_) => append(&mut self.thinking, &self.held, Event::Reasoning, emit),
            _ => append(&mut self.text, &self.held, Event::Text, emit),
        }
        // Some chat templates write the opening tag themselves, as the end of the prompt.
        match self.text.split_once("\n</think>\n\n") {
            Some((thinking, text))
                if may_be_open
                    && self.thinking.is_empty()
                    && !thinking.contains("<think>")
                    && !thinking.contains("```") =>
            {
                (thinking.to_owned(), text.trim_start().to_owned())
            }
            _ => (self.thinking, self.text),
        }
    }
}

/// A whole text, less the thinking that it starts with.
pub(super) fn spoken(text: &str) -> String {
    let mut sorter = InlineThinking::default();
    sorter.push(text, &|_| {});
    sorter.finish(false, &|_| {}).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_told_from_the_reply_however_the_text_is_split() {
        for (whole, thinking, text) in [
            ("\n<think>Hmm é.</think>\n\nFix it", "Hmm é.", "Fix it"),
            ("[THINK]a[/THINK]b", "a", "b"),
            ("<think>never ends", "never ends", ""),
            ("Hmm.\n</think>\n\nFix it", "Hmm.", "Fix it"),
            ("Strip <think>a</think> tags", "", "Strip <think>a</think> tags"),
            ("End with\n</think>\nalone", "", "End with\n</think>\nalone"),
            ("<thin", "", "<thin"),
        ] {
            let chars: Vec<char> = whole.chars().collect();
            for size in 1..=chars.len() {
                let mut sorter = InlineThinking::default();
                chars.chunks(size).for_each(|it| sorter.push(&String::from_iter(it), &|_| {}));
                assert_eq!(
                    sorter.finish(true, &|_| {}),
                    (thinking.to_owned(), text.to_owned()),
                    "{size}"
                );
            }
        }
    }
}
