//! What is listed and counted of a run. It is kept for longer than the transcript.

use serde::{Deserialize, Serialize};
use shepherd_text::shorten;

use crate::base::entry::{End, Entry, Line, LoggedFinding, Start};
use crate::report::Cost;

const MAX_FINDINGS: usize = 200;
const MAX_TEXT_CHARS: usize = 300;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub start: Start,
    pub ms: u64,
    /// `None` while it runs, and if it was killed.
    pub end: Option<End>,
    pub spent: Vec<Spent>,
    /// Without their histories.
    pub findings: Vec<LoggedFinding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub role: String,
    pub model: String,
    pub cost: Cost,
}

impl Summary {
    pub fn of(lines: &[Line]) -> Self {
        let mut summary = Self::default();
        lines.iter().for_each(|line| summary.add(line));
        summary
    }

    pub(super) fn add(&mut self, line: &Line) {
        self.ms = self.ms.max(line.ms);
        match &line.entry {
            Entry::Started(start) => self.start = start.clone(),
            Entry::Ended(end) => self.end = Some(end.clone()),
            Entry::Call(call) => {
                let (role, model, cost) = (call.role.clone(), call.model.clone(), Cost::of([call]));
                match self.spent.iter_mut().find(|it| it.role == role && it.model == model) {
                    Some(spent) => spent.cost += cost,
                    None => self.spent.push(Spent { role, model, cost }),
                }
            }
            Entry::Finding(finding) if self.findings.len() < MAX_FINDINGS => {
                self.findings.push(LoggedFinding {
                    title: shorten(&finding.title, MAX_TEXT_CHARS),
                    dismissal: finding.dismissal.as_ref().map(|it| shorten(it, MAX_TEXT_CHARS)),
                    history: Vec::new(),
                    ..finding.clone()
                });
            }
            _ => {}
        }
    }

    pub fn cost(&self) -> Cost {
        let mut total = Cost::default();
        self.spent.iter().for_each(|it| total += it.cost);
        total
    }

    /// `failed` if an error stopped it, and `unfinished` if it is still running or was killed.
    pub fn outcome(&self) -> &str {
        self.end.as_ref().map_or("unfinished", |end| end.outcome.as_deref().unwrap_or("failed"))
    }
}
