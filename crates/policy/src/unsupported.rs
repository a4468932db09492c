//! Keys that policies written for jagreehal/shepherd have, and that mean nothing here.

use crate::Source;
use crate::fields::Record;
use crate::problem::Problems;

pub(crate) const KEYS: [&str; 3] = ["branding", "ci", "review"];
const BRANDING: [&str; 3] = ["name", "avatar", "emoji"];
const CI: [&str; 7] =
    ["label", "aws_region", "notify_on", "audit", "max_commits", "push_deny", "incident_paths"];

/// The keys under `ci` and `review` that limit nothing. The others do, or may.
const HARMLESS: [&str; 6] =
    ["ci.label", "ci.aws_region", "ci.notify_on", "ci.audit", "review.model", "review.pricing"];

/// Warns of each. Gives the first that is a restriction, which then goes unenforced.
pub(crate) fn warn(top: &Record, problems: &mut Problems) -> Option<Source> {
    if let Some((entry, field)) = top.entry("branding").zip(top.get("branding")) {
        field.record(&BRANDING, problems);
        no_effect("branding", &entry.key_source, problems);
    }
    if let Some(field) = top.get("ci") {
        field.record(&CI, problems);
    }
    if let Some(field) = top.get("review").filter(|field| !field.is_map()) {
        field.mismatch::<()>("a mapping", "remove it: it has no effect", problems);
    }
    let mut unenforced = None;
    for (entry, field) in
        ["ci", "review"].iter().filter_map(|key| top.get(key)).flat_map(|it| it.entries())
    {
        let (key, at) = (field.path.as_str(), &entry.key_source);
        if HARMLESS.contains(&key) {
            no_effect(key, at, problems);
        } else if !key.starts_with("ci.") || CI.contains(&&*entry.key) {
            let message =
                format!("`{key}` is a restriction that is not enforced, so runs change no code");
            let hint = "remove it; `escalate.paths`, `budget` and `stamp` set the limits here";
            problems.warn(at, message, hint);
            unenforced.get_or_insert_with(|| at.clone());
        }
    }
    unenforced
}

pub(crate) fn no_effect(key: &str, at: &Source, problems: &mut Problems) {
    let hint = "remove it, unless another program reads this file";
    problems.warn(at, format!("`{key}` has no effect, and restricts nothing"), hint);
}
