//! Masks a run's entries and writes them, within a size.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::mpsc::Receiver;
use std::time::Instant;

use serde_json::Value;
use shepherd_secrets::Masker;
use shepherd_text::{Digest, ending, shorten, without_escapes};

use super::{Logs, Summary};
use crate::base::entry::{Entry, Line, MessageKind, millis};

pub(super) const MAX_RUN_BYTES: usize = 8 << 20;
/// From here on texts are cut short, so that the rest of the run still shows.
const NEARLY_FULL: usize = 6 << 20;
/// From here on only the ending is written.
const FULL: usize = MAX_RUN_BYTES - (256 << 10);
const MAX_TEXT_CHARS: usize = 100_000;
const SHORT_TEXT_CHARS: usize = 400;
const IS_FULL: &str = "the record is full, and leaves out the rest of this run";

/// Writes until the run hangs up. Each line goes out at once, so a killed run leaves what it did.
pub(super) fn write(
    logs: &Logs,
    id: &str,
    masker: &Masker,
    began: Instant,
    entries: Receiver<(Instant, Entry)>,
) -> io::Result<()> {
    logs.make_room()?;
    let mut writer = Writer::new(logs.create(&logs.transcript(id))?, masker);
    for (at, entry) in entries {
        writer.add(Line { ms: millis(at.saturating_duration_since(began)), entry })?;
    }
    logs.create(&logs.summary_file(id))?.write_all(&serde_json::to_vec(&writer.summary)?)
}

struct Writer<'a, W> {
    file: W,
    masker: &'a Masker,
    written: usize,
    is_full: bool,
    /// For each prompt, the first runner that was sent it.
    prompts: BTreeMap<Digest, u64>,
    summary: Summary,
}

impl<'a, W: Write> Writer<'a, W> {
    fn new(file: W, masker: &'a Masker) -> Self {
        let (prompts, summary) = Default::default();
        Self { file, masker, written: 0, is_full: false, prompts, summary }
    }

    fn add(&mut self, mut line: Line) -> io::Result<()> {
        if let Entry::Message { runner, kind, text, same_as } = &mut line.entry {
            if text.is_empty() || self.is_full {
                return Ok(());
            }
            if matches!(kind, MessageKind::System | MessageKind::Prompt) {
                let first = *self.prompts.entry(Digest::of([&*text])).or_insert(*runner);
                if first != *runner {
                    (*text, *same_as) = (String::new(), Some(first));
                }
            }
        }
        let mut value = serde_json::to_value(&line)?;
        let most = if self.written < NEARLY_FULL { MAX_TEXT_CHARS } else { SHORT_TEXT_CHARS };
        self.clean(&mut value, most);
        let json = format!("{value}\n");
        if let Ok(masked) = serde_json::from_value(value) {
            self.summary.add(&masked);
        }

        let fits = |most| self.written + json.len() <= most;
        let is_end = matches!(line.entry, Entry::Ended(_));
        if (is_end && fits(MAX_RUN_BYTES)) || (!self.is_full && fits(FULL)) {
            self.put(&json)
        } else if !std::mem::replace(&mut self.is_full, true) {
            line.entry = Entry::Note { text: IS_FULL.to_owned() };
            self.put(&(serde_json::to_string(&line)? + "\n"))
        } else {
            Ok(())
        }
    }

    fn put(&mut self, json: &str) -> io::Result<()> {
        self.written += json.len();
        self.file.write_all(json.as_bytes())
    }

    /// Masks every text in `value`, so that a new field cannot be forgotten, and only then cuts it.
    fn clean(&self, value: &mut Value, most: usize) {
        match value {
            Value::String(text) => {
                // An escape inside a credential would hide it from the masker.
                let plain = text.contains('\x1b').then(|| without_escapes(text));
                let masked = self.masker.mask(plain.as_ref().unwrap_or(text));
                *text = match masked.chars().nth(most) {
                    Some(_) => {
                        format!("{}\n{}", shorten(&masked, most / 2), ending(&masked, most / 2))
                    }
                    None => masked.into_owned(),
                };
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item, most)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.clean(field, most)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Call;
    use crate::base::entry::End;

    /// What is written for `entries` once the record has `written` bytes.
    fn record(written: usize, entries: Vec<Entry>) -> (String, Summary) {
        let masker = Masker::new(["a-key-of-ours"]);
        let mut writer = Writer { written, ..Writer::new(Vec::new(), &masker) };
        entries.into_iter().for_each(|entry| writer.add(Line { ms: 0, entry }).unwrap());
        assert!(writer.written <= MAX_RUN_BYTES);
        (String::from_utf8(writer.file).unwrap(), writer.summary)
    }

    fn result(text: String) -> Entry {
        Entry::message(0, MessageKind::Result, text)
    }

    #[test]
    fn a_credential_is_masked_though_a_cut_or_a_colour_runs_through_it() {
        let cut = format!("{} a-key-of-ours {}", "x".repeat(192), "y".repeat(900));
        let (text, _) =
            record(NEARLY_FULL, vec![result(cut), result("a-key\x1b[0m-of-ours".into())]);
        assert!(!text.contains("a-key") && text.len() < 700, "{text}");
        assert_eq!(text.lines().count(), 2);
    }

    #[test]
    fn a_full_record_says_so_once_and_still_has_its_ending_and_its_cost() {
        let call = Call {
            step: "swarm".into(),
            role: "router".into(),
            model: "m".into(),
            input_tokens: 1,
            cached_tokens: 0,
            output_tokens: 1,
            usd: Some(0.5),
        };
        let end = End { outcome: Some("ready".into()), reasons: Vec::new() };
        let entries = vec![result("word ".repeat(50)), Entry::Call(call), Entry::Ended(end)];
        let (text, summary) = record(FULL - 100, entries);
        let lines: Vec<_> = text.lines().collect();
        assert!(lines.len() == 2 && lines[0].contains(IS_FULL) && lines[1].contains("ready"));
        assert_eq!((summary.cost().usd, summary.outcome()), (0.5, "ready"));
    }

    #[test]
    fn a_prompt_that_runners_share_is_stored_once() {
        let prompt = |runner| Entry::message(runner, MessageKind::Prompt, "the diff".into());
        let (text, _) = record(0, vec![prompt(3), prompt(4)]);
        assert_eq!(
            (text.matches("the diff").count(), text.matches("\"same_as\":3").count()),
            (1, 1)
        );
    }
}
