//! What reviews have cost, and what became of their findings.

mod repeated;
mod sources;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::repeated::Repeated;
pub use self::sources::{of_local_runs, of_pulls};
use crate::base::entry::LoggedFinding;
use crate::log::{DAY, Spent, timestamp};
use crate::report::Cost;

/// The row for findings that no model made.
const NO_MODEL: &str = "(checks and scans)";

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Stats {
    /// Runs, or pull requests.
    pub counted: usize,
    pub total: Row,
    /// Roles that only spend, such as `verifier`, are here too.
    pub by_lens: BTreeMap<String, Row>,
    pub by_model: BTreeMap<String, Row>,
    /// Under the date of each Monday.
    pub by_week: BTreeMap<String, Row>,
    pub dismissed_repeatedly: Vec<Repeated>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Row {
    pub cost: Cost,
    pub found: usize,
    pub fixed: usize,
    pub dismissed: usize,
    pub refuted: usize,
    pub ignored: usize,
    pub open: usize,
    pub gone: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    Fixed,
    /// By a person.
    Dismissed,
    /// By a model.
    Refuted,
    Ignored,
    Open,
    /// Its code left the change before anyone judged it.
    Gone,
}

/// One bug, however many runs reported it.
struct Counted {
    at: u64,
    finding: LoggedFinding,
    fate: Fate,
}

impl Stats {
    fn spend(&mut self, at: u64, Spent { role, model, cost }: &Spent) {
        self.rows(at, role, model).into_iter().for_each(|row| row.cost += *cost);
    }

    fn count(&mut self, findings: &[Counted]) {
        for Counted { at, finding, fate } in findings {
            for row in self.rows(*at, &finding.lens, finding.model.as_deref().unwrap_or(NO_MODEL)) {
                row.found += 1;
                *match fate {
                    Fate::Fixed => &mut row.fixed,
                    Fate::Dismissed => &mut row.dismissed,
                    Fate::Refuted => &mut row.refuted,
                    Fate::Ignored => &mut row.ignored,
                    Fate::Open => &mut row.open,
                    Fate::Gone => &mut row.gone,
                } += 1;
            }
        }
        self.dismissed_repeatedly = repeated::among(findings.iter().map(|it| &it.finding));
    }

    fn rows(&mut self, at: u64, lens: &str, model: &str) -> [&mut Row; 4] {
        [
            &mut self.total,
            self.by_lens.entry(lens.to_owned()).or_default(),
            self.by_model.entry(model.to_owned()).or_default(),
            self.by_week.entry(monday(at)).or_default(),
        ]
    }
}

fn monday(at: u64) -> String {
    // 1970 began on a Thursday.
    let since_monday = (at / DAY + 3) % 7;
    format!("{:.10}", timestamp(at.saturating_sub(since_monday * DAY)))
}
