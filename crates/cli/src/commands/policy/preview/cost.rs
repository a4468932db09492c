//! What the first review would cost. Later steps depend on what it finds, so only their cap is known.

use shepherd_engine::review::{LensPreview, Preview};
use shepherd_model::{Price, Usage};
use shepherd_policy::{Budget, Role};
use shepherd_text::count;

use crate::commands::policy::table::{Table, listed};

/// An assumption: a reviewer's thinking and a few findings.
const REPLY_TOKENS: u64 = 1_500;

#[derive(Debug, Default, PartialEq)]
pub(in crate::commands) struct Estimate {
    requests: usize,
    input_tokens: u64,
    /// Of the priced requests.
    pub(in crate::commands) usd: f64,
    unpriced: Vec<String>,
}

impl Estimate {
    /// Adds `role` being sent what `load` is sent.
    pub(in crate::commands) fn add(
        &mut self,
        role: &Role,
        load: &LensPreview,
        price: Option<Price>,
    ) {
        let Some(each) = load.input_tokens.checked_div(load.requests as u64) else { return };
        self.requests += load.requests;
        self.input_tokens += load.input_tokens;
        // Some prices rise with the length of one request, so each is priced alone.
        let usage = Usage { input_tokens: each, output_tokens: REPLY_TOKENS, ..Usage::default() };
        match price {
            Some(price) => self.usd += price.cost(&usage) * load.requests as f64,
            None if self.unpriced.contains(&role.to_string()) => {}
            None => self.unpriced.push(role.to_string()),
        }
    }

    pub(in crate::commands) fn describe(&self) -> String {
        let size = format!(
            "{}, about {} input tokens",
            count(self.requests, "request"),
            self.input_tokens
        );
        match (self.unpriced.as_slice(), self.usd) {
            ([], usd) => format!("{} for {size}", dollars(usd)),
            (_, 0.0) => format!("{size}; no price is known"),
            (roles, usd) => format!(
                "{} for {size}, not counting {}, with no known price",
                dollars(usd),
                listed(roles)
            ),
        }
    }
}

fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { "under $0.01".to_owned() } else { format!("${usd:.2}") }
}

/// As planned, and if the router gave every lens that it can all that it reads itself.
fn estimates(preview: &Preview, price: &dyn Fn(&Role) -> Option<Price>) -> [Estimate; 2] {
    let router = preview.lenses.iter().find(|lens| lens.role == Role::Router);
    let [mut planned, mut widest] = <[Estimate; 2]>::default();
    for lens in &preview.lenses {
        let price = price(&lens.role);
        planned.add(&lens.role, lens, price);
        widest.add(&lens.role, router.filter(|_| lens.takes_delegation).unwrap_or(lens), price);
    }
    [planned, widest]
}

pub(super) fn table(
    review: Option<&Preview>,
    price: &dyn Fn(&Role) -> Option<Price>,
    budget: &Budget,
    usd: f64,
) -> Table {
    let mut table = Table::indented();
    if let Some(preview) = review {
        let [planned, widest] = estimates(preview, price);
        table.row("first review", planned.describe(), "");
        if widest != planned {
            table.row("with every lens", widest.describe(), "");
        }
        table.row("not counted", "files that reviewers open, verifying, and later steps", "");
    }
    let (tokens, minutes) = (budget.tokens.value, budget.minutes.value);
    table.row("a run stops at", format!("${usd:.2}, {tokens} tokens or {minutes} min"), "");
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lens_is_priced_at_its_own_model_and_an_unpriced_one_is_named() {
        let lens = |role, requests: usize, takes_delegation| LensPreview {
            role,
            files: Vec::new(),
            takes_delegation,
            input_tokens: requests as u64 * 10_000,
            requests,
        };
        let lenses = vec![
            lens(Role::Router, 2, false),
            lens(Role::Lens("security".into()), 1, true),
            lens(Role::Lens("unpriced".into()), 0, true),
        ];
        let price = |role: &Role| {
            let (input, output) = match role.name() {
                "router" => (1, 10),
                "security" => (10, 100),
                _ => return None,
            };
            serde_json::from_value(serde_json::json!({"input": input, "output": output})).ok()
        };
        let estimates = estimates(&Preview { lenses, unread: Vec::new(), parts: 2 }, &price);
        // The router's requests cost $0.025 each, and security's $0.25.
        assert_eq!(
            estimates.map(|estimate| estimate.describe()),
            [
                "$0.30 for 3 requests, about 30000 input tokens",
                "$0.55 for 6 requests, about 60000 input tokens, not counting unpriced, with no known price",
            ]
        );
    }
}
