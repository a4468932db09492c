//! The jobs that a matrix stands for, and the values by which a forge tells them apart.

use serde_json::{Map, Value};

use super::expression;

/// GitHub refuses a larger matrix.
const MOST_JOBS: usize = 256;

pub(super) type Combination = Map<String, Value>;

/// A job with no matrix has one, which is empty. `None` if only a runner could list them.
pub(super) fn combinations(matrix: &Value) -> Option<Vec<Combination>> {
    if matrix.is_null() {
        return Some(vec![Combination::new()]);
    }
    let entries = |key: &str| match &matrix[key] {
        Value::Null => Some(Vec::new()),
        list => list.as_array()?.iter().take(MOST_JOBS).map(Value::as_object).collect(),
    };
    let mut axes = matrix.as_object()?.clone();
    axes.retain(|key, _| key != "include" && key != "exclude");
    let mut all = if axes.is_empty() { Vec::new() } else { vec![Combination::new()] };
    for (key, values) in &axes {
        let values = values.as_array()?;
        let grown = all.iter().flat_map(|known| {
            values.iter().map(move |value| {
                known.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
            })
        });
        all = grown.take(4 * MOST_JOBS).collect();
    }
    for unwanted in entries("exclude")? {
        all.retain(|known| !holds_all(known, unwanted));
    }
    let mut apart = Vec::new();
    for extra in entries("include")? {
        let agrees = |known: &&mut Combination| {
            let mut own = extra.iter().filter(|(key, _)| axes.contains_key(*key));
            own.all(|(key, value)| known.get(key).is_some_and(|it| matches(it, value)))
        };
        let mut agreeing = all.iter_mut().filter(agrees).peekable();
        if agreeing.peek().is_none() {
            apart.push(extra.clone());
        }
        for known in agreeing {
            let added = extra.iter().filter(|(key, _)| !axes.contains_key(*key));
            known.extend(added.map(|(key, value)| (key.clone(), value.clone())));
        }
    }
    all.extend(apart);
    Some(all)
}

fn holds_all(known: &Combination, wanted: &Combination) -> bool {
    wanted.iter().all(|(key, value)| known.get(key).is_some_and(|it| matches(it, value)))
}

fn matches(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (Value::Object(known), Value::Object(wanted)) => holds_all(known, wanted),
        _ => {
            value == wanted
                || expression::text(value).is_some_and(|it| Some(it) == expression::text(wanted))
        }
    }
}

/// How closely the values in a job's name fit a combination, the loosest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// The name shows no value, or has them filled in.
    Unlisted,
    /// It has them all, in some order. Gitea sorts them by key.
    HasThem,
    /// GitHub may leave out what an `include` adds, and cuts a long name short.
    StartsWithThem,
    IsThem,
}

/// `listed` is what follows the bracket in `test (3.12, linux)`.
pub(super) fn likeness(combination: &Combination, listed: &str) -> Option<Likeness> {
    let mut values = Vec::new();
    combination.values().for_each(|value| flatten(value, &mut values));
    let own = values.join(", ");
    let Some(listed) = listed.strip_suffix(')') else {
        return own.starts_with(listed.strip_suffix("...")?).then_some(Likeness::StartsWithThem);
    };
    let shown = Vec::from_iter(listed.split(", ").filter(|it| !it.is_empty()));
    let mut own = Vec::from_iter(own.split(", "));
    if own.starts_with(&shown) {
        return Some(if own == shown { Likeness::IsThem } else { Likeness::StartsWithThem });
    }
    for value in shown {
        own.remove(own.iter().position(|it| *it == value)?);
    }
    Some(Likeness::HasThem)
}

fn flatten(value: &Value, values: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| flatten(it, values)),
        Value::Object(members) => members.values().for_each(|it| flatten(it, values)),
        _ => values.extend(expression::text(value).filter(|text| !text.is_empty())),
    }
}
