//! Which harnesses the user allows, and which model ids go to them.

use serde::Deserialize;
use shepherd_model::{Providers, SetupError};
use strum::{Display, IntoStaticStr};

use super::adapter::Adapter;
use super::{claude, codex, opencode};

/// Not `fable`, which a subscription may bill as extra usage without asking.
const CLAUDE_LADDER: [&str; 3] = ["haiku", "sonnet", "opus"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Harness {
    Claude,
    Codex,
    OpenCode,
}

impl Harness {
    pub(super) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::OpenCode];

    /// Its name in a model id, which is also its program's.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Reads `harness:model`, or a bare `harness`, which leaves the model to the harness.
    pub fn named_in(id: &str) -> Option<(Self, Option<&str>)> {
        let (name, model) =
            id.split_once(':').map_or((id, None), |(name, rest)| (name, Some(rest)));
        let harness = Self::ALL.into_iter().find(|harness| harness.name() == name)?;
        (model != Some("")).then_some((harness, model))
    }

    /// Its own rungs, cheapest first.
    pub fn ladder(self) -> Vec<String> {
        match self {
            Self::Claude => CLAUDE_LADDER.iter().map(|model| format!("{self}:{model}")).collect(),
            Self::Codex | Self::OpenCode => vec![self.to_string()],
        }
    }

    /// Whether it always says what its calls cost.
    pub fn reports_cost(self) -> bool {
        self == Self::Claude
    }

    pub(super) fn adapter(self) -> &'static Adapter {
        match self {
            Self::Claude => &claude::ADAPTER,
            Self::Codex => &codex::ADAPTER,
            Self::OpenCode => &opencode::ADAPTER,
        }
    }
}

/// The harnesses that the user's flags and config allow, in order. A policy has no say in this.
#[derive(Debug, Clone, Default)]
pub struct Harnesses(pub Vec<Harness>);

/// Who does the thinking for a model id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route<'a> {
    /// Shepherd's own agent.
    Own,
    /// This harness, if it is allowed, with `model` as written or else its own default.
    Harness { harness: Harness, model: Option<&'a str> },
}

impl Harnesses {
    pub(super) fn allows(&self, harness: Harness) -> bool {
        self.0.contains(&harness)
    }

    pub fn route<'a>(&self, id: &'a str, providers: &Providers) -> Route<'a> {
        match (providers.resolve(id), Harness::named_in(id), self.0.first()) {
            // A provider that is set up wrongly is to be fixed, not worked around.
            (Ok(_) | Err(SetupError::Invalid { .. }), ..) | (_, None, None) => Route::Own,
            (_, Some((harness, model)), _) => Route::Harness { harness, model },
            (_, None, Some(&harness)) => Route::Harness { harness, model: Some(id) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Harness::{Claude, Codex, OpenCode};
    use super::*;

    #[test]
    fn an_id_goes_to_the_harness_it_names_or_without_a_key_to_the_first_allowed() {
        let key = |name: &str| (name == "OPENAI_API_KEY").then(|| "made-up".to_owned());
        let providers = Providers::new(&Default::default(), &key).unwrap();
        let to = |harness, model| Route::Harness { harness, model };
        for (id, expected) in [
            ("codex:gpt-6-luna", to(Codex, Some("gpt-6-luna"))),
            ("opencode:ollama/qwen3:8b", to(OpenCode, Some("ollama/qwen3:8b"))),
            ("codex", to(Codex, None)),
            ("haiku", to(Claude, Some("haiku"))),
            ("opencode/glm-5.3", to(Claude, Some("opencode/glm-5.3"))),
            ("theirs/big", to(Claude, Some("theirs/big"))),
            ("openai/gpt-6-luna", Route::Own),
            ("ollama/qwen3:8b", Route::Own),
        ] {
            assert_eq!(Harnesses(vec![Claude, Codex]).route(id, &providers), expected, "{id}");
        }
        assert_eq!(Harnesses::default().route("haiku", &providers), Route::Own);
    }
}
