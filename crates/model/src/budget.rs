//! The one allowance that a whole run draws on.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::Usage;

/// `None` is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Limits {
    pub usd: Option<f64>,
    /// The user gave `usd` for this very run, so a model that it cannot count is not called.
    pub needs_prices: bool,
    /// Input and output tokens, not counting cache reads.
    pub tokens: Option<u64>,
    pub deadline: Option<Instant>,
}

/// What has been charged so far.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    /// The cost of the calls that have a price.
    pub usd: f64,
    pub usage: Usage,
    /// Calls whose cost is unknown, and so missing from `usd`.
    pub unpriced_calls: u64,
}

/// The limit that was reached.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Exhausted {
    #[error("the budget of ${limit} is spent")]
    Usd { limit: f64 },
    #[error("the budget of {limit} tokens is spent")]
    Tokens { limit: u64 },
    #[error("the time limit has passed")]
    Deadline,
}

/// Clones share one account. It is checked before every attempt of every call; calls that are
/// already under way finish, so spending can pass a limit by that much.
#[derive(Debug, Clone, Default)]
pub struct Budget {
    limits: Limits,
    account: Arc<Mutex<Account>>,
}

#[derive(Debug, Default)]
struct Account {
    spent: Spent,
    /// One entry of USD and tokens for each live [`SetAside`].
    held: Vec<(f64, u64)>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, account: Arc::default() }
    }

    pub fn unlimited() -> Self {
        Self::default()
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn spent(&self) -> Spent {
        self.account.lock().spent
    }

    /// Whether another call may start.
    pub fn check(&self) -> Result<(), Exhausted> {
        let account = self.account.lock();
        let (usd, tokens) = (account.held.iter()).fold(
            (account.spent.usd, account.spent.usage.fresh_tokens()),
            |(usd, tokens), held| (usd + held.0, tokens.saturating_add(held.1)),
        );
        if let Some(limit) = self.limits.usd.filter(|&limit| usd >= limit) {
            return Err(Exhausted::Usd { limit });
        }
        if let Some(limit) = self.limits.tokens.filter(|&limit| tokens >= limit) {
            return Err(Exhausted::Tokens { limit });
        }
        self.check_deadline()
    }

    pub(crate) fn check_deadline(&self) -> Result<(), Exhausted> {
        match self.limits.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Exhausted::Deadline),
            _ => Ok(()),
        }
    }

    /// Records spending. [`Model::complete`](crate::Model::complete) does this for its own calls.
    pub fn charge(&self, usage: Usage, usd: Option<f64>) {
        let spent = &mut self.account.lock().spent;
        spent.usage += usage;
        match usd {
            Some(usd) => spent.usd += usd,
            None => spent.unpriced_calls += 1,
        }
    }

    /// Keeps an amount out of everyone's reach until the returned value is dropped, so that an
    /// early step cannot starve a later one.
    pub fn set_aside(&self, usd: f64, tokens: u64) -> SetAside {
        let amount = (usd.max(0.0), tokens);
        self.account.lock().held.push(amount);
        SetAside { budget: self.clone(), amount }
    }
}

/// Part of a budget that is held back. Drop it to release the amount.
#[derive(Debug)]
#[must_use = "the amount is released when this is dropped"]
pub struct SetAside {
    budget: Budget,
    amount: (f64, u64),
}

impl Drop for SetAside {
    fn drop(&mut self) {
        let held = &mut self.budget.account.lock().held;
        if let Some(index) = held.iter().position(|amount| *amount == self.amount) {
            held.swap_remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cache_reads_do_not_count_against_the_token_limit() {
        let budget = Budget::new(Limits { tokens: Some(100), ..Limits::default() });
        budget.charge(
            Usage { input_tokens: 1000, cached_tokens: 950, output_tokens: 49, ..Usage::default() },
            None,
        );
        assert_eq!(budget.check(), Ok(()));
        budget.clone().charge(Usage { output_tokens: 1, ..Usage::default() }, None);
        assert_eq!(budget.check(), Err(Exhausted::Tokens { limit: 100 }));
        assert_eq!(budget.spent().unpriced_calls, 2);
    }

    #[test]
    fn an_amount_set_aside_is_out_of_reach_until_released() {
        let budget = Budget::new(Limits { usd: Some(1.0), ..Limits::default() });
        budget.charge(Usage::default(), Some(0.75));
        let held = budget.set_aside(0.25, 0);
        assert_eq!(budget.check(), Err(Exhausted::Usd { limit: 1.0 }));
        drop(held);
        assert_eq!(budget.check(), Ok(()));
    }

    #[test]
    fn zero_allows_nothing() {
        assert!(Budget::new(Limits { usd: Some(0.0), ..Limits::default() }).check().is_err());
        let now = Limits { deadline: Some(Instant::now()), ..Limits::default() };
        assert_eq!(Budget::new(now).check(), Err(Exhausted::Deadline));
    }
}
