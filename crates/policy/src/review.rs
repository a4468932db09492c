//! How deep a review goes, and how much of it is said aloud.

use serde::Serialize;

use crate::Sourced;

/// Cheapest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Depth {
    /// The correctness lens and the verifiers.
    Quick,
    /// Also the router, and the lenses that it or the policy asks for.
    Standard,
    /// Also a second look, and a sweep of the files that drew no finding.
    Thorough,
}

impl Depth {
    pub const ALL: [Self; 3] = [Self::Quick, Self::Standard, Self::Thorough];
}

/// The least severity to which a setting applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Threshold {
    Low,
    Medium,
    High,
    Critical,
}

impl Threshold {
    pub(crate) const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];
    /// No verifier looks at most low findings, so those cannot be made to block.
    pub(crate) const VERIFIED: [Self; 3] = [Self::Medium, Self::High, Self::Critical];
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Findings {
    /// Lesser findings get no thread, and are counted and folded.
    pub post: Sourced<Threshold>,
    pub block: Sourced<Threshold>,
    /// The most threads that one review opens.
    pub max_comments: Sourced<u64>,
}

impl Default for Findings {
    fn default() -> Self {
        Self {
            post: Sourced::built_in(Threshold::Medium),
            block: Sourced::built_in(Threshold::High),
            max_comments: Sourced::built_in(10),
        }
    }
}
