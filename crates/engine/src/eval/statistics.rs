//! Intervals at 95%, and whether one configuration finds more than another.

use serde::Serialize;

const Z: f64 = 1.96;
/// Student's t for 1 to 9 degrees of freedom. From there on, `Z + 2.7 / n` is within 0.01 of it.
const T: [f64; 9] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];

/// An estimate, and the range in which the true value likely is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Wilson's interval, which stays honest at 0 of 5 and at 5 of 5.
    pub(super) fn of_share(hits: usize, tries: usize) -> Option<Self> {
        let (value, n) = (hits as f64 / tries as f64, tries as f64);
        let centre = value + Z * Z / (2.0 * n);
        let reach = Z * (value * (1.0 - value) / n + Z * Z / (4.0 * n * n)).sqrt();
        let [low, high] = [centre - reach, centre + reach].map(|end| end / (1.0 + Z * Z / n));
        (tries > 0).then(|| Self {
            value,
            low: low.clamp(0.0, value),
            high: high.clamp(value, 1.0),
        })
    }

    /// For amounts that cannot be negative. One sample has no spread to go by, and gives only itself.
    pub(super) fn of_mean(samples: &[f64]) -> Option<Self> {
        let freedom = samples.len().checked_sub(1)?;
        let n = samples.len() as f64;
        let value = samples.iter().sum::<f64>() / n;
        let squares: f64 = samples.iter().map(|sample| (sample - value).powi(2)).sum();
        let reach = freedom.checked_sub(1).map_or(0.0, |index| {
            let t = T.get(index).copied().unwrap_or(Z + 2.7 / freedom as f64);
            t * (squares / freedom as f64 / n).sqrt()
        });
        Some(Self { value, low: (value - reach).max(0.0), high: value + reach })
    }

    /// Such as "62% (43%–78%)".
    pub(super) fn describe(self, number: impl Fn(f64) -> String) -> String {
        let [value, low, high] = [self.value, self.low, self.high].map(number);
        if low == high { value } else { format!("{value} ({low}–{high})") }
    }
}

/// A one-sided sign test on the cases that only one of two configurations found: 5 against 0 is
/// more than chance, and 4 against 0 is not.
pub(super) fn is_more_than_chance(only_first: usize, only_second: usize) -> bool {
    let tosses = only_first + only_second;
    // In logarithms, since the chance of one run of 1,100 tosses is too small for a float.
    let mut log_chance = -(tosses as f64) * 2f64.ln();
    let mut chance = 0.0;
    for heads in 0..=only_second {
        chance += log_chance.exp();
        log_chance += ((tosses - heads) as f64 / (heads + 1) as f64).ln();
    }
    chance < 0.05
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(interval: Option<Interval>) -> Option<String> {
        interval.map(|it| it.describe(|number| format!("{number:.3}")))
    }

    #[test]
    fn a_share_has_wilsons_interval_and_no_tries_give_none() {
        let share = |hits, tries| shown(Interval::of_share(hits, tries));
        assert_eq!(share(15, 20).unwrap(), "0.750 (0.531–0.888)");
        assert_eq!(share(0, 5).unwrap(), "0.000 (0.000–0.434)");
        assert_eq!(share(5, 5).unwrap(), "1.000 (0.566–1.000)");
        assert_eq!(share(0, 0), None);
    }

    #[test]
    fn a_mean_has_students_interval_and_is_never_negative() {
        let mean = |samples: &[f64]| shown(Interval::of_mean(samples));
        assert_eq!(mean(&[4.0, 5.0, 6.0]).unwrap(), "5.000 (2.517–7.483)");
        assert_eq!(mean(&[0.0, 2.0]).unwrap(), "1.000 (0.000–13.710)");
        assert_eq!(mean(&[3.0]).unwrap(), "3.000");
        assert_eq!(mean(&[]), None);
    }

    #[test]
    fn a_lead_counts_only_if_a_coin_would_rarely_give_it() {
        for (first, second) in [(5, 0), (7, 1), (15, 5), (1_100, 1_000)] {
            assert!(is_more_than_chance(first, second), "{first} {second}");
        }
        for (first, second) in [(0, 0), (4, 0), (6, 1), (14, 6), (0, 9), (1_050, 1_000)] {
            assert!(!is_more_than_chance(first, second), "{first} {second}");
        }
    }
}
