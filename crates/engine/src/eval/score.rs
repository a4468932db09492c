//! Sums up each configuration's reviews, and chooses among the configurations.

use std::fmt;

use serde::Serialize;
use shepherd_text::count;

use super::results::{CaseResult, Reviewed};
use super::statistics::{Interval, is_more_than_chance};

/// With fewer, an interval of recall is over 40 points wide, and nearly anything is within noise.
const FEWEST_CASES: usize = 20;

/// The headings of [`Score::cells`].
pub const COLUMNS: [&str; 6] = [
    "Configuration",
    "Found",
    "Recall",
    "Findings a review",
    "Cost a review",
    "Reported on the fix",
];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Configuration {
    pub ladder: Vec<String>,
    pub depth: String,
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.ladder.join(","), self.depth)
    }
}

/// One configuration's figures, over the cases whose review it finished.
#[derive(Serialize)]
pub struct Score {
    #[serde(flatten)]
    pub configuration: Configuration,
    pub cases: usize,
    pub hits: usize,
    pub recall: Option<Interval>,
    /// For one review of a culprit, as is `usd`.
    pub findings: Option<Interval>,
    /// `None` if some call had no known price.
    pub usd: Option<Interval>,
    pub fixes: usize,
    /// The fixes on which the bug was still reported.
    pub false_alarms: usize,
    pub false_alarm_rate: Option<Interval>,
}

impl Score {
    /// For the configuration at `index`.
    pub(super) fn of(configuration: Configuration, index: usize, cases: &[CaseResult]) -> Self {
        let reviews = || cases.iter().filter_map(|case| case.reviews.get(index));
        let culprits = Vec::from_iter(reviews().filter_map(|it| it.culprit.reviewed()));
        let fixes = Vec::from_iter(reviews().filter_map(|it| it.fix.as_ref()?.reviewed()));
        let (hits, false_alarms) = (hits(&culprits), hits(&fixes));
        Self {
            configuration,
            cases: culprits.len(),
            hits,
            recall: Interval::of_share(hits, culprits.len()),
            findings: Interval::of_mean(&Vec::from_iter(
                culprits.iter().map(|it| it.shown() as f64),
            )),
            usd: price(&culprits),
            fixes: fixes.len(),
            false_alarms,
            false_alarm_rate: Interval::of_share(false_alarms, fixes.len()),
        }
    }

    pub fn cells(&self) -> [String; 6] {
        let cell = |interval: Option<Interval>, number: fn(f64) -> String| {
            interval.map_or("unknown".to_owned(), |it| it.describe(number))
        };
        [
            self.configuration.to_string(),
            format!("{} of {}", self.hits, self.cases),
            cell(self.recall, percent),
            cell(self.findings, |number| format!("{number:.1}")),
            cell(self.usd, dollars),
            format!("{} of {}", self.false_alarms, self.fixes),
        ]
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// With enough digits to tell two cheap models apart.
pub(super) fn dollars(usd: f64) -> String {
    let digits = if usd > 0.0 && usd < 0.1 { 4 } else { 2 };
    let text = format!("${usd:.digits$}");
    text.strip_suffix("00").filter(|_| digits == 4).unwrap_or(&text).to_owned()
}

fn hits(reviews: &[&Reviewed]) -> usize {
    reviews.iter().filter(|review| review.has_hit()).count()
}

fn price(reviews: &[&Reviewed]) -> Option<Interval> {
    let known = reviews.iter().map(|it| (it.cost.unpriced_calls == 0).then_some(it.cost.usd));
    Interval::of_mean(&known.collect::<Option<Vec<_>>>()?)
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Choice {
    /// The cheapest that is within noise of the best, if the cases allow a choice.
    pub configuration: Option<Configuration>,
    /// A sentence or two.
    pub reason: String,
}

/// One configuration's record on the cases that all of them finished.
struct Contender<'a> {
    configuration: &'a Configuration,
    found: Vec<bool>,
    usd: Option<f64>,
}

impl Choice {
    pub(super) fn among(configurations: &[Configuration], cases: &[CaseResult]) -> Self {
        let finished = cases.iter().map(|case| case.reviews.iter().map(|it| it.culprit.reviewed()));
        let shared: Vec<Vec<&Reviewed>> = finished.filter_map(Iterator::collect).collect();
        let contenders = configurations.iter().enumerate().map(|(index, configuration)| {
            let own = Vec::from_iter(shared.iter().filter_map(|case| case.get(index).copied()));
            let found = own.iter().map(|review| review.has_hit()).collect();
            Contender { configuration, found, usd: price(&own).map(|it| it.value) }
        });
        match choose(&Vec::from_iter(contenders)) {
            Ok((configuration, reason)) => Self { configuration: Some(configuration), reason },
            Err(why) => Self { configuration: None, reason: format!("No choice: {why}.") },
        }
    }
}

impl Contender<'_> {
    fn hits(&self) -> usize {
        self.found.iter().filter(|found| **found).count()
    }

    fn beats(&self, other: &Self) -> bool {
        let only = |first: &Self, second: &Self| {
            first.found.iter().zip(&second.found).filter(|(a, b)| **a && !**b).count()
        };
        is_more_than_chance(only(self, other), only(other, self))
    }
}

fn choose(all: &[Contender]) -> Result<(Configuration, String), String> {
    let Some(best) = all.iter().max_by_key(|it| it.hits()).filter(|_| all.len() > 1) else {
        return Err("there is one configuration; repeat --ladder or --depth to compare".to_owned());
    };
    let (cases, most) = (best.found.len(), best.hits());
    if cases < FEWEST_CASES {
        let cases = count(cases, "case");
        return Err(format!(
            "too few cases. Every configuration finished {cases}, and it takes {FEWEST_CASES}"
        ));
    }
    if most == 0 {
        return Err("no configuration found a bug".to_owned());
    }
    let is_close = |one: &&Contender| !all.iter().any(|it| it.hits() == most && it.beats(one));
    let close = Vec::from_iter(all.iter().filter(is_close));
    if let Some(unpriced) = close.iter().find(|it| it.usd.is_none() && close.len() > 1) {
        return Err(format!(
            "{} is within noise of the best, and has no known price",
            unpriced.configuration
        ));
    }
    let order = |a: &&Contender, b: &&Contender| {
        (a.usd.unwrap_or_default().total_cmp(&b.usd.unwrap_or_default()))
            .then(b.hits().cmp(&a.hits()))
    };
    let chosen = close.iter().copied().min_by(order).unwrap_or(best);
    let (name, hits) = (chosen.configuration, chosen.hits());
    let reason = match hits == most {
        true => format!(
            "Choose {name}: it found {hits} of {cases}, and nothing cheaper is within noise of it."
        ),
        false => format!(
            "Choose {name}: it is the cheapest within noise of the best. It found {hits} of {cases} and {} \
             found {most}, which these cases cannot tell from chance.",
            best.configuration
        ),
    };
    Ok((name.clone(), reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each contender is its name, the bugs that it found of `cases`, and its price.
    fn check(cases: usize, all: &[(&str, std::ops::Range<usize>, Option<f64>)]) -> String {
        let named = |name: &str| Configuration { ladder: vec![name.into()], depth: "quick".into() };
        let names = Vec::from_iter(all.iter().map(|it| named(it.0)));
        let contenders = all.iter().zip(&names).map(|((_, found, usd), configuration)| Contender {
            configuration,
            found: (0..cases).map(|case| found.contains(&case)).collect(),
            usd: *usd,
        });
        choose(&Vec::from_iter(contenders)).map_or_else(|why| why, |(it, _)| it.ladder.concat())
    }

    #[test]
    fn the_cheapest_within_noise_of_the_best_is_chosen() {
        let (dear, poor) = (("dear", 0..18, Some(9.0)), ("poor", 0..5, Some(0.1)));
        assert_eq!(check(20, &[dear.clone(), ("mid", 0..14, Some(1.0)), poor.clone()]), "mid");
        assert_eq!(check(20, &[dear, ("mid", 0..13, Some(1.0)), poor]), "dear");
        assert_eq!(check(20, &[("less", 0..9, Some(0.0)), ("more", 0..10, Some(0.0))]), "more");
    }

    #[test]
    fn the_same_gap_is_noise_if_each_found_bugs_that_the_other_missed() {
        assert_eq!(check(20, &[("dear", 0..15, Some(9.0)), ("other", 10..20, Some(1.0))]), "other");
    }

    #[test]
    fn nothing_is_chosen_on_few_cases_no_hits_or_an_unknown_price() {
        let (good, bad) = (("good", 0..19, Some(1.0)), ("bad", 0..0, Some(0.1)));
        assert!(check(19, &[good.clone(), bad.clone()]).starts_with("too few cases"));
        assert!(check(30, std::slice::from_ref(&good)).starts_with("there is one configuration"));
        assert_eq!(check(30, &[bad.clone(), bad.clone()]), "no configuration found a bug");
        assert!(check(30, &[good, ("own", 0..19, None)]).ends_with("has no known price"));
        assert_eq!(check(30, &[bad, ("own", 0..19, None)]), "own");
    }
}
