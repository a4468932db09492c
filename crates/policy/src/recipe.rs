//! Steps, fix modes, and the rules that make a list of steps a recipe.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::problem::{choices, quoted};

/// How far fixing goes, from least to most.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FixMode {
    /// Change no code.
    Suggest,
    /// Fix in the working tree; never commit, push or resolve a thread.
    Local,
    /// Fix, commit and push.
    Push,
}

impl FixMode {
    pub const ALL: [Self; 3] = [Self::Suggest, Self::Local, Self::Push];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The recipe that runs when none is named.
    pub fn default_recipe(self) -> &'static str {
        match self {
            Self::Suggest => "review",
            Self::Local => "fix",
            Self::Push => "pr",
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    Swarm,
    Triage,
    Simplify,
    CiRepair,
    Stamp,
    Incident,
}

impl Step {
    pub const ALL: [Self; 6] =
        [Self::Swarm, Self::Triage, Self::Simplify, Self::CiRepair, Self::Stamp, Self::Incident];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the step changes code. Every other step reviews.
    pub fn fixes(self) -> bool {
        match self {
            Self::Triage | Self::Simplify | Self::CiRepair | Self::Incident => true,
            Self::Swarm | Self::Stamp => false,
        }
    }
}

pub(crate) const BUILT_IN_RECIPES: [(&str, &[Step]); 4] = {
    use Step::{CiRepair, Incident, Simplify, Stamp, Swarm, Triage};
    [
        ("review", &[Swarm]),
        ("fix", &[Swarm, Triage, Simplify, Swarm]),
        ("pr", &[Swarm, Triage, Simplify, Swarm, CiRepair, Stamp]),
        ("incident", &[Incident, Swarm, Triage, Simplify, Swarm, CiRepair, Stamp]),
    ]
};

/// A rule that a list of steps breaks. `at` is the position of the offending step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokenRule {
    #[error("there are no steps")]
    Empty,
    #[error("`triage` comes before any `swarm`, so it has no findings to work on")]
    TriageBeforeSwarm { at: usize },
    #[error("`stamp` must be the last step")]
    StampNotLast { at: usize },
    #[error("`incident` must be the first step")]
    IncidentNotFirst { at: usize },
    #[error("nothing reviews the change after `{step}`")]
    Unreviewed { at: usize, step: Step },
    #[error("fix mode `suggest` changes no code, which rules out {}", quoted(steps))]
    FixesUnderSuggest { at: usize, steps: Vec<Step> },
    #[error("only `stamp` reviews after `{step}`, and stamp sees the pushed head, not local fixes")]
    OnlyStampReviews { at: usize, step: Step },
}

impl BrokenRule {
    /// Every rule that `steps` break under `mode`.
    pub fn find(steps: &[Step], mode: FixMode) -> Vec<Self> {
        if steps.is_empty() {
            return vec![Self::Empty];
        }
        let mut broken = Vec::new();
        let mut swarmed = false;
        let mut fixes: Vec<(usize, Step)> = Vec::new();
        for (at, &step) in steps.iter().enumerate() {
            match step {
                Step::Swarm => swarmed = true,
                Step::Triage if !swarmed => broken.push(Self::TriageBeforeSwarm { at }),
                Step::Stamp if at + 1 < steps.len() => broken.push(Self::StampNotLast { at }),
                Step::Incident if at > 0 => broken.push(Self::IncidentNotFirst { at }),
                _ => {}
            }
            if step.fixes() {
                fixes.push((at, step));
            }
        }
        if let Some(&(at, step)) = fixes.last() {
            let followed_by = |review| steps.iter().skip(at).any(|&later| later == review);
            match (followed_by(Step::Swarm), followed_by(Step::Stamp)) {
                (false, false) => broken.push(Self::Unreviewed { at, step }),
                (false, true) if mode == FixMode::Local => {
                    broken.push(Self::OnlyStampReviews { at, step });
                }
                _ => {}
            }
        }
        if let (FixMode::Suggest, Some(&(at, _))) = (mode, fixes.first()) {
            let mut distinct = Vec::new();
            for (_, step) in fixes {
                if !distinct.contains(&step) {
                    distinct.push(step);
                }
            }
            broken.push(Self::FixesUnderSuggest { at, steps: distinct });
        }
        broken
    }

    pub(crate) fn position(&self) -> Option<usize> {
        match self {
            Self::Empty => None,
            Self::TriageBeforeSwarm { at }
            | Self::StampNotLast { at }
            | Self::IncidentNotFirst { at }
            | Self::Unreviewed { at, .. }
            | Self::FixesUnderSuggest { at, .. }
            | Self::OnlyStampReviews { at, .. } => Some(*at),
        }
    }

    pub fn hint(&self) -> String {
        match self {
            Self::Empty => "list the steps, such as `steps: [swarm, triage, swarm]`".into(),
            Self::TriageBeforeSwarm { .. } => "put `swarm` before it".into(),
            Self::StampNotLast { .. } => "keep one `stamp`, at the end".into(),
            Self::IncidentNotFirst { .. } => "keep one `incident`, at the start".into(),
            Self::Unreviewed { step, .. } => format!("add `swarm` after `{step}`"),
            Self::FixesUnderSuggest { .. } => {
                "drop the steps that fix, or set `fixes.mode` to `local` or `push`".into()
            }
            Self::OnlyStampReviews { step, .. } => {
                format!("add `swarm` after `{step}`, or set `fixes.mode` to `push`")
            }
        }
    }
}

/// Steps that obey every ordering rule under a fix mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Recipe {
    name: String,
    steps: Vec<Step>,
    mode: FixMode,
}

impl Recipe {
    pub fn new(name: &str, steps: &[Step], mode: FixMode) -> Result<Self, Unavailable> {
        let name = name.to_owned();
        let broken = BrokenRule::find(steps, mode);
        if broken.is_empty() {
            Ok(Self { name, steps: steps.to_vec(), mode })
        } else {
            let runs_under = FixMode::ALL.into_iter();
            let runs_under = runs_under.filter(|&mode| BrokenRule::find(steps, mode).is_empty());
            Err(Unavailable::RuledOut { name, broken, runs_under: runs_under.collect() })
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Never empty.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn mode(&self) -> FixMode {
        self.mode
    }

    /// Whether any step changes code.
    pub fn fixes(&self) -> bool {
        self.steps.iter().any(|step| step.fixes())
    }
}

/// Why a recipe cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("unknown recipe `{name}`")]
    Unknown { name: String, known: Vec<String> },
    #[error("recipe `{name}` is unavailable: {}", reasons(broken))]
    RuledOut { name: String, broken: Vec<BrokenRule>, runs_under: Vec<FixMode> },
}

impl Unavailable {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Unknown { name, known } => Some(choices(name, "recipes", known)),
            Self::RuledOut { runs_under, broken, .. } if runs_under.is_empty() => {
                broken.first().map(BrokenRule::hint)
            }
            Self::RuledOut { runs_under, .. } => {
                let modes: Vec<_> = runs_under.iter().map(|mode| mode.name()).collect();
                Some(format!("it runs under fix mode `{}`", modes.join("` or `")))
            }
        }
    }
}

fn reasons(broken: &[BrokenRule]) -> String {
    broken.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}
