//! Which fault strikes which call. It is a pure function of the seed, so the order in which threads
//! make their calls does not change it.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::SCENARIOS;

const FIRST_SLOW_SEED: u64 = 100;

/// From here on a seed gives a run one fault, in one git call. Among many, one that went unnoticed
/// is mostly hidden by another that ends the run.
pub(super) const FIRST_AIMED_SEED: u64 = 600_000;
/// As many as any run makes.
const AIMED_CALLS: u64 = 150;
const AIMED_KINDS: [Kind; 4] = [Kind::Nonsense, Kind::ErrorBefore, Kind::ErrorAfter, Kind::Kill];

/// From here on a person edits the flagged code between runs, and models make mistakes.
pub(super) const FIRST_EDITING_SEED: u64 = 700_000;
/// From here on some of those runs suffer faults too.
pub(super) const FIRST_STORMY_EDITING_SEED: u64 = 701_000;

/// No setting shortens the product's waits for a forge: a minute of silence, twenty seconds for a
/// dead run's turn to post, and the pauses between four attempts. Other seeds steer clear of them.
pub(super) fn may_be_slow(seed: u64) -> bool {
    (FIRST_SLOW_SEED..FIRST_EDITING_SEED).contains(&seed)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Site {
    Model,
    /// The forge's API and its store of logs.
    Forge,
    /// The server that git fetches from and pushes to.
    Remote,
    /// A git process.
    Git,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Timeout,
    RateLimit,
    /// The call fails, and has no effect.
    ErrorBefore,
    /// The call takes effect, and then fails.
    ErrorAfter,
    Cut,
    Nonsense,
    /// A person pushes a commit or edits a file, and then the call goes through.
    Person,
    FullDisk,
    Kill,
    /// A fixer does its work, and makes a forbidden change too.
    Cheat,
}

impl Site {
    pub(super) const ALL: [Self; 4] = [Self::Model, Self::Forge, Self::Remote, Self::Git];

    /// One call in this many is struck. Writes are few and have most to lose, so they get more.
    fn odds(self, name: &str) -> u32 {
        let is_read =
            name.starts_with("GET") || name.starts_with("GraphQL") && name != "GraphQL Resolve";
        match self {
            Self::Model => 4,
            Self::Forge if is_read => 12,
            Self::Forge => 3,
            Self::Remote if name == "POST git-receive-pack" => 2,
            Self::Remote => 30,
            Self::Git => 50,
        }
    }

    pub(super) fn suffers(self, kind: Kind) -> bool {
        match kind {
            Kind::Cheat => self == Self::Model,
            Kind::RateLimit => self != Self::Git,
            _ => true,
        }
    }
}

impl Kind {
    pub(super) const ALL: [Self; 10] = [
        Self::Timeout,
        Self::RateLimit,
        Self::ErrorBefore,
        Self::ErrorAfter,
        Self::Cut,
        Self::Nonsense,
        Self::Person,
        Self::FullDisk,
        Self::Kill,
        Self::Cheat,
    ];
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Fault {
    pub(super) kind: Kind,
    /// It also strikes every later call of the same name in this run, so no retry gets past it.
    pub(super) lasts: bool,
    variant: usize,
}

impl Fault {
    /// One of the forms that this kind of fault can take.
    pub(super) fn pick<T, const N: usize>(self, forms: [T; N]) -> T {
        forms.into_iter().nth(self.variant % N).unwrap()
    }
}

/// The faults of one run.
#[derive(Debug, Clone, Copy, Hash)]
pub(super) struct Schedule {
    pub(super) seed: u64,
    pub(super) run: usize,
}

impl Schedule {
    /// What strikes the `nth` call of this name.
    pub(super) fn fault(self, site: Site, name: &str, nth: usize) -> Option<Fault> {
        if let Some((call, kind)) = self.aim() {
            let fault = Fault { kind, lasts: false, variant: self.dice(nth).usize(..) };
            return (site == Site::Git && nth == call).then_some(fault);
        }
        // Most faults end a run. Sparing a site now and then lets the others' late calls be reached.
        let is_spared = self.dice(site).u32(..5) < 2;
        let mut dice = self.dice((site, name, nth));
        if is_spared || dice.u32(..site.odds(name)) != 0 {
            return None;
        }
        let kinds =
            Kind::ALL.into_iter().filter(|kind| site.suffers(*kind) && *kind != Kind::Cheat);
        // An editing seed's person waits for the run to end.
        let kinds = kinds.filter(|kind| self.seed < FIRST_EDITING_SEED || *kind != Kind::Person);
        let kind = dice.choice(kinds.collect::<Vec<_>>())?;
        let may_last = match (site, kind) {
            (Site::Git, _) | (_, Kind::Timeout | Kind::Person | Kind::FullDisk | Kind::Kill) => {
                false
            }
            (Site::Forge, Kind::ErrorBefore | Kind::ErrorAfter | Kind::Cut) => {
                may_be_slow(self.seed)
            }
            _ => true,
        };
        Some(Fault { kind, lasts: may_last && dice.u32(..3) == 0, variant: dice.usize(..) })
    }

    /// The number of the one git call to strike, and how. Seeds go through each scenario, then each
    /// call, then each kind.
    fn aim(self) -> Option<(usize, Kind)> {
        let turn =
            self.seed.checked_sub(FIRST_AIMED_SEED).filter(|_| self.seed < FIRST_EDITING_SEED)?
                / SCENARIOS.len() as u64;
        let kind = AIMED_KINDS[(turn / AIMED_CALLS) as usize % AIMED_KINDS.len()];
        Some(((turn % AIMED_CALLS) as usize + 1, kind))
    }

    /// Whether the `nth` patch of this run is a forbidden one.
    pub(super) fn cheat(self, nth: usize) -> Option<Fault> {
        let mut dice = self.dice(("cheat", nth));
        (self.aim().is_none() && dice.u32(..5) == 0).then(|| Fault {
            kind: Kind::Cheat,
            lasts: false,
            variant: dice.usize(..),
        })
    }

    pub(super) fn dice(self, question: impl Hash) -> fastrand::Rng {
        let mut hasher = DefaultHasher::new();
        (self, question).hash(&mut hasher);
        fastrand::Rng::with_seed(hasher.finish())
    }
}
