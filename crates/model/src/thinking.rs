//! The user's five thinking levels, and the nearest that each model accepts.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// How much a model should deliberate, in the same words for every provider.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Thinking {
    Off,
    Low,
    #[default]
    Medium,
    High,
    /// The most that the model accepts.
    Max,
}

impl Thinking {
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The effort that stands for this level. Between two equally near, the higher wins, and a
    /// request to think never turns thinking off while any other effort is left.
    pub(crate) fn nearest(self, accepted: impl Iterator<Item = Effort>) -> Option<Effort> {
        let wanted = match self {
            Self::Off => Effort::None,
            Self::Low => Effort::Low,
            Self::Medium => Effort::Medium,
            Self::High => Effort::High,
            Self::Max => Effort::Max,
        };
        accepted.min_by_key(|&effort| {
            (
                effort.is_off() != wanted.is_off(),
                (effort as u8).abs_diff(wanted as u8),
                effort < wanted,
            )
        })
    }

    /// The output tokens to ask for, thinking included, until a reply shows that it needs more.
    pub(crate) fn usual_output(self) -> u64 {
        match self {
            Self::Off | Self::Low => 16_000,
            Self::Medium | Self::High => 32_000,
            Self::Max => 64_000,
        }
    }

    /// Whether `effort` is what a user who asked for this level expects.
    pub(crate) fn is_met_by(self, effort: Effort) -> bool {
        match self {
            Self::Off => effort.is_off(),
            Self::Max => !effort.is_off(),
            Self::Low | Self::Medium | Self::High => self.as_str() == effort.as_str(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown thinking level `{0}`; use one of {levels}", levels = Thinking::ALL.map(Thinking::as_str).join(", "))]
pub struct UnknownThinking(String);

impl FromStr for Thinking {
    type Err = UnknownThinking;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|level| level.as_str() == text)
            .ok_or_else(|| UnknownThinking(text.to_owned()))
    }
}

/// A level in the providers' own words, least first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effort {
    None,
    /// The closest to off that some Claude models come.
    BetweenTools,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_off(self) -> bool {
        self < Self::Low
    }

    /// The token budget for models that take one, or `None` if thinking is off or cannot fit.
    pub(crate) fn budget(self, max_output: u64) -> Option<u64> {
        const SMALLEST: u64 = 1024;
        let percent = match self {
            Self::None | Self::BetweenTools => return None,
            Self::Low => 10,
            Self::Medium => 30,
            Self::High => 60,
            Self::Xhigh | Self::Max => 90,
        };
        Some((max_output.saturating_mul(percent) / 100).max(SMALLEST))
            .filter(|&budget| budget < max_output)
    }
}

#[cfg(test)]
mod tests {
    use super::Effort::{High, Low, Max, Medium, Xhigh};
    use super::*;

    fn mapped(accepted: &[Effort]) -> [&'static str; 5] {
        Thinking::ALL
            .map(|level| level.nearest(accepted.iter().copied()).map_or("-", Effort::as_str))
    }

    #[test]
    fn each_level_maps_to_the_nearest_accepted_effort() {
        assert_eq!(
            mapped(&[Effort::None, Low, Medium, High, Xhigh]),
            ["none", "low", "medium", "high", "xhigh"]
        );
        assert_eq!(mapped(&[Low, High, Max]), ["low", "low", "high", "high", "max"]);
        assert_eq!(mapped(&[Effort::None, Max]), ["none", "max", "max", "max", "max"]);
        assert_eq!(mapped(&[]), ["-"; 5]);
    }

    #[test]
    fn budgets_are_shares_of_the_output_limit() {
        assert_eq!(
            [Low, Medium, High, Max].map(|effort| effort.budget(64_000)),
            [6400, 19_200, 38_400, 57_600].map(Some)
        );
        assert_eq!(
            [Low.budget(4096), Low.budget(1024), Effort::None.budget(64_000)],
            [Some(1024), None, None]
        );
    }

    #[test]
    fn an_unknown_level_lists_the_valid_ones() {
        assert_eq!("max".parse(), Ok(Thinking::Max));
        let error = "turbo".parse::<Thinking>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "unknown thinking level `turbo`; use one of off, low, medium, high, max"
        );
    }
}
