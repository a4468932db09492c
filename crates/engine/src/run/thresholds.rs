//! Which findings the policy wants said aloud, and which block.

use shepherd_ledger::{Finding, Severity};
use shepherd_policy::{Findings, Threshold};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Thresholds {
    pub post: Severity,
    pub block: Severity,
}

impl Thresholds {
    pub fn blocks(self, finding: &Finding) -> bool {
        finding.is_open_at(self.block)
    }

    /// Whether it is only counted, until someone asks for it.
    pub fn folds(self, finding: &Finding) -> bool {
        finding.severity < self.post
    }
}

impl From<&Findings> for Thresholds {
    fn from(policy: &Findings) -> Self {
        let [post, block] = [&policy.post, &policy.block].map(|it| match it.value {
            Threshold::Low => Severity::Low,
            Threshold::Medium => Severity::Medium,
            Threshold::High => Severity::High,
            Threshold::Critical => Severity::Critical,
        });
        // What blocks is never hidden.
        Self { post: post.min(block), block }
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        Self::from(&Findings::default())
    }
}
