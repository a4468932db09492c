//! The five presets of thinking, capability and step cap.

use shepherd_model::Thinking;
use strum::IntoStaticStr;

use crate::name::spelled_by_name;

/// A preset. It is a constant, so an override can only ever change a copy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Variant {
    #[default]
    Default,
    Quick,
    Deep,
    Plan,
    Review,
}

spelled_by_name!(Variant, "agent");

impl Variant {
    pub const ALL: [Self; 5] = [Self::Default, Self::Quick, Self::Deep, Self::Plan, Self::Review];

    /// What the variant is for, in a few words for a picker.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Default => "everyday work",
            Self::Quick => "a small edit, without deliberation",
            Self::Deep => "a hard problem or an unclear cause",
            Self::Plan => "investigate and propose, read-only",
            Self::Review => "critique a change, read-only",
        }
    }

    pub fn thinking(self) -> Thinking {
        match self {
            Self::Quick => Thinking::Off,
            Self::Default => Thinking::Medium,
            Self::Plan | Self::Review => Thinking::High,
            Self::Deep => Thinking::Max,
        }
    }

    /// How many model calls one turn may make, unless the user says otherwise.
    pub fn max_steps(self) -> u32 {
        match self {
            Self::Quick => 12,
            Self::Default | Self::Plan | Self::Review => 50,
            Self::Deep => 80,
        }
    }

    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Plan | Self::Review)
    }
}
