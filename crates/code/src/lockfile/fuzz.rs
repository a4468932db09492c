//! Properties of comparing lockfiles.

use shepherd_fuzz::{Inputs, parts, target};

use super::LockChange;
use super::tests::SAMPLES;

target!(
    fuzz_lockfile,
    |input| {
        let [old, new] = parts(input);
        for (name, _) in SAMPLES {
            let same = LockChange::between(name, &old, &old);
            assert!(same.alarms().is_empty() && same.summary().is_none_or(|rows| rows.is_empty()));
            let change = LockChange::between(name, &old, &new);
            assert!(
                change.alarms().is_empty() || change.summary().is_none_or(|rows| !rows.is_empty())
            );
        }
    },
    Inputs {
        seeds: &[
            &format!("{0}\x1f{0}", SAMPLES[0].1),
            &format!("{0}\x1f{0}", SAMPLES[1].1),
            &format!("{0}\x1f{0}", SAMPLES[2].1),
        ],
        words: &["@", "\n", "\n  ", "\"", "version", "://", "sha512-", "(", "é", "#"],
    }
);
