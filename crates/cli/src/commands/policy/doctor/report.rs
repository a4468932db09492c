//! Prints each result as it arrives, and keeps the score.

use std::fmt::Display;

use shepherd_secrets::Masker;
use shepherd_text::count;

use crate::failure::{Exit, Failure};
use crate::terminal::{self, BAD, CAUTION, GOOD, HINT, inert};

/// The width of the health and topic columns together.
const MARGIN: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Health {
    Fine,
    /// Runs work, with a limit that the user should know.
    Warning,
    /// Some run cannot finish.
    Fault,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Item {
    health: Health,
    message: String,
    /// One to a line.
    hint: Option<String>,
}

impl Item {
    pub(super) fn fine(message: impl Display) -> Self {
        Self { health: Health::Fine, message: message.to_string(), hint: None }
    }

    pub(super) fn warning(message: impl Display, hint: Option<String>) -> Self {
        Self { health: Health::Warning, message: message.to_string(), hint }
    }

    pub(super) fn fault(message: impl Display, hint: Option<String>) -> Self {
        Self { health: Health::Fault, message: message.to_string(), hint }
    }
}

pub(super) struct Report {
    seen: Vec<Health>,
    /// The report is what users paste when they ask for help.
    masker: Masker,
}

impl Report {
    pub(super) fn new(masker: Masker) -> Self {
        Self { seen: Vec::new(), masker }
    }

    pub(super) fn add(
        &mut self,
        topic: &str,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<(), Failure> {
        let hung = |text: &str| inert(text).replace('\n', &format!("\n{:MARGIN$}", ""));
        for Item { health, message, hint } in items {
            self.seen.push(health);
            let (message, hint) =
                (self.masker.mask(&message), hint.as_ref().map(|it| self.masker.mask(it)));
            let (style, word) = match health {
                Health::Fine => (GOOD, "ok"),
                Health::Warning => (CAUTION, "warn"),
                Health::Fault => (BAD, "FAIL"),
            };
            terminal::out(format_args!("{style}{word:<6}{style:#}{topic:<9}{}\n", hung(&message)))?;
            for hint in hint.iter().flat_map(|hints| hints.lines()) {
                terminal::out(format_args!("{:MARGIN$}{HINT}hint{HINT:#}: {}\n", "", inert(hint)))?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Exit, Failure> {
        let number = |health| self.seen.iter().filter(|seen| **seen == health).count();
        let (faults, warnings) = (number(Health::Fault), number(Health::Warning));
        terminal::out(format_args!(
            "\n{}, {}.\n",
            count(faults, "failure"),
            count(warnings, "warning")
        ))?;
        Ok(if faults == 0 { Exit::Done } else { Exit::Blocked })
    }
}
