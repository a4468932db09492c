//! Keeps every finding that a reviewer handed in, also from submissions that were not accepted.

use serde_json::Value;

use super::{Claim, Delegation, Reviewed, is_finding};
use crate::runner::lenient::{Fields, unquoted};
use crate::runner::{Answer, Draft, Fragment, fragments};

/// All that the models on one job reported.
#[derive(Debug, Default)]
pub(in crate::review) struct Gathered {
    /// Each with the model that made it.
    pub(in crate::review) claims: Vec<(String, Claim)>,
    pub(in crate::review) delegations: Vec<Delegation>,
    pub(in crate::review) rechecks: Vec<String>,
}

impl Gathered {
    /// `drafts` are in the order in which they were written.
    pub(in crate::review) fn new(drafts: &[Draft], accepted: Option<&Answer<Reviewed>>) -> Self {
        let mut gathered = Self::default();
        for draft in drafts {
            let mut reviewed = Reviewed::default();
            reviewed.salvage_text(&draft.text, false);
            gathered.add(&draft.model, reviewed);
        }
        if let Some(Answer { value, model }) = accepted {
            // It is among the drafts too, and a later one may have corrected it.
            let mut rest = value.clone();
            rest.claims.retain(|claim| {
                let covers = |kept: &Claim| kept == claim || claim.is_replaced_by(kept);
                !gathered.claims.iter().any(|(by, kept)| by == model && covers(kept))
            });
            gathered.add(model, rest);
        }
        gathered
    }

    fn add(&mut self, model: &str, later: Reviewed) {
        // One finding replaces at most one, since two may share a title.
        for claim in &later.claims {
            let own = self.claims.iter().enumerate().filter(|(_, (by, _))| by == model);
            let replaced = own
                .filter(|(_, (_, earlier))| earlier == claim || earlier.is_replaced_by(claim))
                .min_by_key(|(_, (_, it))| {
                    (it != claim, it.path != claim.path, it.line != claim.line)
                });
            if let Some((index, _)) = replaced {
                self.claims.remove(index);
            }
        }
        add_new(&mut self.claims, later.claims.into_iter().map(|it| (model.to_owned(), it)));
        add_new(&mut self.delegations, later.delegations);
        add_new(&mut self.rechecks, later.rechecks);
    }
}

/// Adds the items that an earlier submission did not already give.
fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    let new: Vec<_> = items.into_iter().filter(|item| !list.contains(item)).collect();
    list.extend(new);
}

impl Claim {
    /// A malformed finding gives way to a later one of the same title, unless that loses its file.
    fn is_replaced_by(&self, later: &Self) -> bool {
        self.is_malformed
            && self.title == later.title
            && (self.path.is_empty() || !later.path.is_empty())
    }
}

impl Reviewed {
    fn salvage_text(&mut self, text: &str, is_in_findings: bool) {
        // Without this sign, the JSON is something that the model quotes.
        let names_findings = is_in_findings || text.to_lowercase().contains("findings");
        for Fragment { value, is_broken } in fragments(text) {
            let before = self.claims.len();
            self.salvage(&value, names_findings);
            for claim in &mut self.claims[before..] {
                claim.is_malformed |= is_broken;
            }
        }
    }

    /// Takes the findings from wherever in `value` they are.
    fn salvage(&mut self, value: &Value, names_findings: bool) {
        let value = unquoted(value);
        match (&value, Fields::of(&value)) {
            (_, Ok(fields)) if let Some(findings) = fields.get("findings") => {
                self.add_fields(fields);
                if let Some(text) = super::broken_json(findings) {
                    self.salvage_text(text, true);
                }
            }
            (_, Ok(fields))
                if is_finding(fields) && (names_findings || fields.get("severity").is_some()) =>
            {
                self.add_findings(&value);
            }
            (_, Ok(fields)) => fields.given().for_each(|(_, it)| self.salvage(it, names_findings)),
            (Value::Array(items), _) => {
                items.iter().for_each(|it| self.salvage(it, names_findings))
            }
            _ => {}
        }
    }
}
