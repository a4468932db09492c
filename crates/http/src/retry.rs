//! Reads the `Retry-After` header.

use std::time::{Duration, SystemTime};

/// The wait that a `Retry-After` value asks for, whether it gives seconds or a date.
pub fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let value = value.trim();
    // Whole seconds come first, since the largest do not survive a trip through `f64`.
    let whole = value.parse().ok().map(Duration::from_secs);
    let fraction = || Duration::try_from_secs_f64(value.parse().ok()?).ok();
    let date = || httpdate::parse_http_date(value).ok();
    whole.or_else(fraction).or_else(|| Some(date()?.duration_since(now).unwrap_or_default()))
}
