//! Numbers, as short as they can be and still be read at a glance.

use std::time::Duration;

use shepherd_text::count;

pub(crate) fn tokens(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        1_000..99_950 => format!("{:.1}k", number as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{}%", part.saturating_mul(100).div_ceil(whole.max(1)))
}

pub(crate) fn elapsed(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}

pub(crate) fn age(time: Duration) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let largest = units.into_iter().find(|(seconds, _)| time.as_secs() >= *seconds);
    largest.map_or("just now".to_owned(), |(seconds, unit)| {
        format!("{} ago", count((time.as_secs() / seconds) as usize, unit))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!([999, 1_250, 99_999, 999_999].map(tokens), ["999", "1.2k", "100k", "1.0M"]);
        assert_eq!([59, 61].map(Duration::from_secs).map(elapsed), ["59s", "1m 01s"]);
        assert_eq!(
            [5, 3_600, 200_000].map(Duration::from_secs).map(age),
            ["just now", "1 hour ago", "2 days ago"]
        );
    }
}
