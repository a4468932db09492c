//! Whether to try a failed call again, and after how long.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use shepherd_http::retry_after;
use shepherd_text::pattern;
use ureq::http::HeaderMap;

use crate::fault::Kind;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// All the waiting that one call may do. A server that asks for more is taken at its word, and the
/// call fails at once.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

const USUAL_RETRIES: u32 = 4;
/// A busy server that keeps asking for short waits is not asked for ever.
const MOST_RETRIES_WHEN_BUSY: u32 = 30;

const AMOUNT: &str = r"([0-9]+(?:\.[0-9]+)?) ?(ms|milli|s|m|h)";
static AMOUNTS: LazyLock<Regex> = LazyLock::new(|| pattern(AMOUNT));
static STATED_WAIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?:try again|retry|wait|resets?)(?: in| after| for)?:? ((?:{AMOUNT}[a-z]* ?)+)"
    ))
});

/// The wait that an error's words name. `text` is in lower case.
pub(crate) fn wait_in(text: &str) -> Option<Duration> {
    duration(&STATED_WAIT.captures(text)?[1])
}

/// Reads `1m30s`, `250ms` or `20 seconds`.
pub(crate) fn duration(text: &str) -> Option<Duration> {
    let parts = AMOUNTS.captures_iter(text).map(|part| {
        let unit = match &part[2] {
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => 0.001,
        };
        part[1].parse().unwrap_or(f64::NAN) * unit
    });
    Duration::try_from_secs_f64(parts.reduce(|sum, part| sum + part)?).ok()
}

/// What a response's headers say about trying again.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Advice {
    pub should_retry: Option<bool>,
    pub after: Option<Duration>,
}

impl Advice {
    pub(crate) fn read(headers: &HeaderMap, now: SystemTime) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let milliseconds = header("retry-after-ms").and_then(|value| value.parse::<f64>().ok());
        let precise = milliseconds.and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok());
        let refill =
            |left, reset| header(left).filter(|it| *it == "0").and(duration(header(reset)?));
        let refills = refill("x-ratelimit-remaining-requests", "x-ratelimit-reset-requests")
            .max(refill("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"));
        Self {
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
            after: precise.or_else(|| retry_after(header("retry-after")?, now)).or(refills),
        }
    }
}

/// The retries of one call.
#[derive(Debug)]
pub(crate) struct Retries {
    /// `None` unless the config or a recent outage sets a number.
    allowed: Option<u32>,
    pub made: u32,
    waited: Duration,
    /// A dead address or a stall is unlikely to pass and slow to find out, so it gets one retry.
    saw_silence: bool,
}

impl Retries {
    pub(crate) fn new(allowed: Option<u32>) -> Self {
        Self { allowed, made: 0, waited: Duration::ZERO, saw_silence: false }
    }

    /// The wait before the next attempt, or `None` to give up. `jitter` is from 0 to 1.
    pub(crate) fn next(&mut self, kind: Kind, advice: Advice, jitter: f64) -> Option<Duration> {
        let may_pass = match kind {
            Kind::RateLimited | Kind::Overloaded | Kind::Outage => {
                advice.should_retry.unwrap_or(true)
            }
            Kind::Unreachable | Kind::Stalled => !std::mem::replace(&mut self.saw_silence, true),
            Kind::Invalid | Kind::WrongEndpoint => advice.should_retry.unwrap_or(false),
            Kind::UnknownModel
            | Kind::BadKey
            | Kind::NoMoney
            | Kind::Overflow(_)
            | Kind::Refusal => false,
        };
        let backoff =
            FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.made)).min(LONGEST_BACKOFF);
        let delay = advice.after.unwrap_or(backoff.mul_f64(0.5 + jitter / 2.0));
        // A server that asks for no wait and refuses again is not going to be helped by waiting.
        let is_busy = matches!(kind, Kind::RateLimited | Kind::Overloaded) && !delay.is_zero();
        let allowed =
            self.allowed.unwrap_or(if is_busy { MOST_RETRIES_WHEN_BUSY } else { USUAL_RETRIES });
        if !may_pass || self.made >= allowed || self.waited.saturating_add(delay) > PATIENCE {
            return None;
        }
        self.made += 1;
        self.waited += delay;
        Some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(kind: Kind, advice: Advice) -> Vec<f64> {
        let mut retries = Retries::new(Some(6));
        std::iter::from_fn(|| retries.next(kind, advice, 1.0))
            .map(|delay| delay.as_secs_f64())
            .collect()
    }

    #[test]
    fn waits_double_up_to_a_ceiling() {
        assert_eq!(waits(Kind::Outage, Advice::default()), [0.5, 1.0, 2.0, 4.0, 8.0, 8.0]);
        assert_eq!(waits(Kind::Stalled, Advice::default()), [0.5]);
        assert!(waits(Kind::NoMoney, Advice::default()).is_empty());
    }

    #[test]
    fn a_busy_server_is_waited_for_until_patience_runs_out() {
        let waited = |kind| {
            let mut retries = Retries::new(None);
            std::iter::from_fn(|| retries.next(kind, Advice::default(), 1.0))
                .sum::<Duration>()
                .as_secs()
        };
        assert_eq!([Kind::RateLimited, Kind::Overloaded, Kind::Outage].map(waited), [119, 119, 7]);
    }

    #[test]
    fn the_servers_advice_is_followed_within_bounds() {
        let after =
            |seconds| Advice { should_retry: None, after: Some(Duration::from_secs(seconds)) };
        assert_eq!(waits(Kind::RateLimited, after(50)), [50.0, 50.0]);
        assert!(waits(Kind::RateLimited, after(u64::MAX)).is_empty());
        assert!(waits(Kind::Outage, Advice { should_retry: Some(false), after: None }).is_empty());
    }

    #[test]
    fn retry_after_is_read_in_all_its_forms() {
        let read = |pairs: &[(&str, &str)]| {
            let headers = pairs
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            Advice::read(&headers, SystemTime::UNIX_EPOCH).after.map(|after| after.as_secs_f64())
        };
        assert_eq!(read(&[("retry-after", "3")]), Some(3.0));
        assert_eq!(read(&[("retry-after", "3"), ("retry-after-ms", "250")]), Some(0.25));
        let spent = [("x-ratelimit-remaining-tokens", "0"), ("x-ratelimit-reset-tokens", "1m2s")];
        assert_eq!([read(&spent), read(&spent[1..])], [Some(62.0), None]);
        assert_eq!(read(&[("retry-after", "Thu, 01 Jan 1970 00:00:30 GMT")]), Some(30.0));
        assert_eq!(
            ["-1", "NaN", "1e999", "soon"].map(|value| read(&[("retry-after", value)])),
            [None; 4]
        );
    }
}
