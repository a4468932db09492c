//! Finds what has become of each unit of test code, through moves, renames and edits.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use crate::identifiers;
use crate::suite::{Role, Unit};
use crate::syntax::Shape;

/// The share of names and values that an edited and renamed unit must have kept.
const ALIKE: f64 = 0.6;
/// Comparing is quadratic, so each unit is held against no more than this many.
const MOST_CANDIDATES: usize = 400;

/// A unit, and the index of its file.
pub type Placed<'s, 'a> = (usize, &'s Unit<'a>);

/// What two units must have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trait {
    Place,
    Name,
    Code,
}

/// From the surest sign that two units are the same to the weakest.
const SIGNS: [&[Trait]; 5] = [
    &[Trait::Place, Trait::Name, Trait::Code],
    &[Trait::Place, Trait::Name],
    &[Trait::Name, Trait::Code],
    &[Trait::Code],
    &[Trait::Name],
];

/// Equal for units that have `traits` in common. `None` if those cannot tell this unit from others.
fn key<'s>(&(file, unit): &Placed<'s, '_>, traits: &[Trait]) -> Option<impl Hash + Eq + use<'s>> {
    let place = traits.contains(&Trait::Place).then_some((file, unit.scope.as_str()));
    let name = traits.contains(&Trait::Name).then_some(unit.name.as_str());
    let code = traits.contains(&Trait::Code).then_some(unit.code.digest);
    (code.is_some() || !unit.name.is_empty()).then_some((unit.role, place, name, code))
}

/// For each of `old`, the index in `new` of the unit that it became.
pub fn pair<'s>(old: &[Placed<'s, '_>], new: &[Placed<'s, '_>]) -> Vec<Option<usize>> {
    let mut partners = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    for traits in SIGNS {
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for index in (0..new.len()).filter(|&index| !is_taken[index]) {
            free.entry(key(&new[index], traits)).or_default().push_back(index);
        }
        free.remove(&None);
        for (placed, partner) in old.iter().zip(&mut partners).filter(|(_, it)| it.is_none()) {
            *partner = free.get_mut(&key(placed, traits)).and_then(VecDeque::pop_front);
            partner.iter().for_each(|&index| is_taken[index] = true);
        }
    }
    if partners.iter().all(Option::is_some) {
        return partners;
    }
    let free = (0..new.len()).filter(|&index| !is_taken[index]);
    let mut free: Vec<_> = free.map(|index| (index, Vocabulary::of(&new[index].1.code))).collect();
    for ((_, unit), partner) in old.iter().zip(&mut partners).filter(|(_, it)| it.is_none()) {
        let words = Vocabulary::of(&unit.code);
        let is_named = unit.role == Role::Test || !unit.name.is_empty();
        let candidates =
            free.iter().enumerate().filter(|(_, (index, _))| new[*index].1.role == unit.role);
        let scored = candidates.take(MOST_CANDIDATES).map(|(at, (_, other))| {
            // Without a name to go by, a statement that has grown is still the same one.
            (at, if is_named { words.likeness(other) } else { words.kept_in(other) })
        });
        let best = scored.filter(|(_, score)| *score >= ALIKE).min_by(|a, b| b.1.total_cmp(&a.1));
        *partner = best.map(|(at, _)| free.remove(at).0);
    }
    partners
}

/// The names and values in a piece of code.
pub struct Vocabulary(HashSet<u64>);

impl Vocabulary {
    pub fn of(code: &Shape) -> Self {
        // A keyword or an operator is its own kind.
        let leaves = code.all().filter(|shape| shape.parts.is_empty() && shape.kind != shape.text);
        let (lines, tokens): (Vec<_>, Vec<_>) = leaves.partition(|leaf| leaf.kind == "line");
        let words = lines.into_iter().flat_map(|line| identifiers(line.text));
        let words = words.map(|word| Shape::leaf("", word, 0, 0).digest);
        Self(tokens.into_iter().map(|token| token.digest).chain(words).collect())
    }

    /// From 0, for nothing in common, to 1.
    pub fn likeness(&self, other: &Self) -> f64 {
        let shared = self.0.intersection(&other.0).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }

    /// The share of these that `other` has too.
    pub fn kept_in(&self, other: &Self) -> f64 {
        self.0.intersection(&other.0).count() as f64 / self.0.len().max(1) as f64
    }
}
