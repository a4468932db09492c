//! Properties of the stored state: it comes back whole, and a damaged one is never believed.

use shepherd_fuzz::{Inputs, parts, target};

use super::{State, decode};
use crate::base::stored::Versioned;

target!(
    fuzz_state,
    |input| {
        let [note, damage] = parts(input);
        let state = State { notes: vec![note], ..State::default() };
        let summary = state.encode().unwrap().summary;
        let read = |summary: &str| match decode(summary, |index| (index < 2).then_some(&damage)) {
            Ok(Versioned::Current(state)) => Some(state),
            _ => None,
        };
        assert_eq!(read(&summary).as_ref(), Some(&state));

        let start = input.len() % summary.len();
        let mut damaged = summary.clone();
        damaged.replace_range(start..summary.len().min(start + damage.len()), &damage);
        for summary in [&damaged, &summary[..start], &damage] {
            assert!(read(summary).is_none_or(|read| read == state), "{summary}");
        }
    },
    Inputs {
        seeds: &["\x1f1", "a note, é\x1f1.2.digest.AAAA", "\"\x1f."],
        words: &["\x1f", ".", "0", "18446744073709551615", "+", "-", "_", "=", "é", "\0"],
    }
);
